"""A setting that reaches an environment after it was made either takes effect or is refused."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from fatfish_env.envs.common import checked_render_mode
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.rules import Rules

KEYWORDS = (
    *(field.name for field in fields(Rules)),
    *("rules", "engine", "reward", "licence_block", "render_mode"),
    *("opponents", "seat", "autoreset_mode", "same_info_keys"),
)


class Fixed:
    """A setting that can be read as an attribute and not changed.

    `keeper` names the environment's attribute that has the value. Without one, the first value assigned is kept.
    """

    def __init__(self, keeper: str | None = None) -> None:
        self._keeper = keeper

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        if env is None:
            return self
        if self._keeper is not None:
            return getattr(getattr(env, self._keeper), self._name)
        if self._name not in vars(env):
            raise AttributeError(self._name)
        return vars(env)[self._name]

    def __set__(self, env: Any, value: Any) -> None:
        if self._keeper is None and self._name not in vars(env):
            vars(env)[self._name] = value
        elif hasattr(env, self._name) and value != self.__get__(env):
            raise ArgumentError(f"{self._name} cannot be changed: make a new environment with {self._name}=...")


class _RenderMode:
    """Checks what is assigned. It has no ``__get__``, so each step reads the mode as fast as a plain attribute."""

    def __set__(self, env: object, mode: str | None) -> None:
        vars(env)["render_mode"] = checked_render_mode(mode)


class EnvSettings:
    """The settings that all environments have, as attributes. Only `render_mode` can be changed."""

    _options: dict[str, Any]
    """The keywords that the games are made with."""

    rules = Fixed()
    players = Fixed("rules")
    copies = Fixed("rules")
    illegal = Fixed("rules")
    licences = Fixed("rules")
    licence_pool = Fixed("rules")
    colours = Fixed("rules")
    cards_each = Fixed("rules")
    hand_size = Fixed("rules")
    rows = Fixed("rules")
    catch_size = Fixed("rules")
    engine = Fixed("_batch")
    reward = Fixed("_batch")
    licence_block = Fixed("_batch")
    render_mode: Any = _RenderMode()


def check_setting_name(env: object, name: str) -> None:
    """Refuse to set an attribute that looks like a setting and would do nothing. Any other name is the user's own."""
    if name == "seed":
        raise ArgumentError("seed is no attribute: seed the environment when you reset it")
    if name in ("observation_space", "action_space"):
        raise ArgumentError(f"{name} cannot be changed: use a wrapper")
    if not hasattr(env, name) and (meant := _nearest(name, KEYWORDS)):
        raise ArgumentError(
            f"this environment has no setting {name!r}" + f": did you mean {meant!r}?" * (meant != name)
        )


def reset_options(options: object, known: Collection[str]) -> Mapping[str, Any]:
    """Return the argument ``options=`` of `reset`. Keys that may be a wrapper's pass, and ours must be `known` here."""
    if not isinstance(options, Mapping | None):
        raise ArgumentError(f"options must be a dict, not {shown(options)}")
    for key in options or ():
        if key not in known and _nearest(key, (*KEYWORDS, "position", "reset_mask")):
            takes = f"only {' and '.join(map(repr, known))}" if known else "none"
            raise ArgumentError(f"reset has no option {key!r} here: this environment takes {takes}")
    return options or {}


def _nearest(name: object, known: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(str(name).lower(), known, 1, cutoff=0.85)), None)
