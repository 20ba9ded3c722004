"""Short hashes that tell whether an agent is still the same one."""

import hashlib
import inspect
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from fatfish_agents.arena.entrants import Entrant
from fatfish_env import Agent, Games, Rules
from fatfish_env.errors import ArgumentError
from fatfish_env.players.agent import ask
from fatfish_env.players.registry import is_code_reference, registered, split_options
from fatfish_env.players.seating import Seating
from fatfish_env.utils.chance import choose, draw_keys

_LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_MAX_DEPTH = 30
_GAMES = 32


def digest(parts: Iterable[bytes]) -> str:
    """Return one hash of some byte strings."""
    hashed = hashlib.blake2b(digest_size=12)
    for part in parts:
        hashed.update(len(part).to_bytes(8))
        hashed.update(part)
    return hashed.hexdigest()


def behaviour(agent: Agent, positions: int) -> str:
    """Return a hash of an agent's actions in so many fixed positions of each of six kinds of table."""
    chosen = []
    for rules in (Rules(players, licences=licences) for players in (2, 4, 6) for licences in (0, 3)):
        games, rng = Games(rules, positions, seed=0, stream="fingerprint"), np.random.Generator(np.random.PCG64(0))
        stops = np.arange(positions) * (steps := 12 * rules.players) // positions
        for step in range(steps):
            games.step(choose(games.action_mask(), draw_keys(rng, positions)), where=step < stops)
        chosen.append(ask(agent, games.view(), rng).astype(np.int8).tobytes())
    return digest(chosen)


def fingerprint(agent: Agent, rules: Rules) -> str | None:
    """Return a hash of some fixed games of an agent against itself, or None if it does not play them alike twice."""
    if not getattr(agent, "repeatable", True):
        return None
    first, second = (_self_play(agent, rules) for _ in range(2))
    return first if first == second else None


def refuse_changed(name: str, agent: Agent, rules: Rules, saved: str | None) -> None:
    """Raise unless an agent still has the `fingerprint` that was saved. Warn if that cannot be told."""
    if saved is None or (present := fingerprint(agent, rules)) is None:
        warn_unchecked([name])
    elif present != saved:
        raise ArgumentError(changed([name]))


def changed(names: Sequence[str]) -> str:
    """Return the message that one of these agents has changed."""
    return f"the code, weights or settings of agent {' or '.join(names)} have changed: it plays differently now"


def warn_unchecked(names: Sequence[str]) -> None:
    """Warn that these agents are resumed on trust."""
    warnings.warn(
        f"cannot check that agent {' and '.join(names)} is unchanged: the same deals do not give the same games twice. "
        "If it has changed, the result mixes two agents",
        stacklevel=2,
    )


def _self_play(agent: Agent, rules: Rules) -> str:
    games, seating = Games(rules, _GAMES, seed=0, stream="fingerprint"), Seating([agent])
    line_up, rng = np.zeros((_GAMES, rules.players), np.int64), np.random.Generator(np.random.PCG64(0))
    seating.play(games, line_up, rng)
    seating.end(games, line_up, games.done)
    return digest(bytes(record.actions) for record in games.records())


def old_fingerprint(entrant: Entrant) -> str:
    """Return a hash of an agent's code, checkpoint files, weights and settings, as far as they can be seen."""
    if entrant.is_scripted and entrant.source is not None:
        return behaviour(entrant.agent, 256)  # which outlasts new releases
    files = [] if entrant.source is None else _named_files(split_options(entrant.source)[0])
    # A named agent's settings are in its name, and its other small attributes may be such things as a starting time.
    contents = _Walk(with_scalars=entrant.source is None).parts(entrant.agent, 0)
    return digest([*(path.read_bytes() for path in files), digest(contents).encode()])


def _named_files(name: str) -> list[Path]:
    if name.lower() in registered():
        return _module_file(sys.modules.get(registered()[name.lower()].module))
    if is_code_reference(name):
        where = name.rpartition(":")[0]
        return [Path(where).expanduser()] if where.endswith(".py") else _module_file(sys.modules.get(where))
    path = Path(name).expanduser()
    return [path] if path.is_file() else sorted(path.glob("model.*"))


def _module_file(module: ModuleType | None) -> list[Path]:
    path = Path(getattr(module, "__file__", None) or "")
    return [path] if path.is_file() else []


def _is_library(module: str | None) -> bool:
    if (module or "").partition(".")[0] in (*sys.stdlib_module_names, "fatfish_env", "fatfish_agents"):
        return True
    files = _module_file(sys.modules.get(module or ""))
    return any(file.resolve().is_relative_to(folder) for file in files for folder in _LIBRARY_FOLDERS)


class _Walk:
    """Lists what an object is made of. Unlike its pickle, the list is the same in every process."""

    def __init__(self, with_scalars: bool) -> None:
        self._with_scalars = with_scalars
        self._seen: dict[int, object] = {}

    def parts(self, thing: Any, depth: int) -> Iterator[bytes]:
        if isinstance(thing, bool | int | float | str | bytes | np.generic | PurePath | None):
            yield repr(thing).encode(errors="backslashreplace") if self._with_scalars else b""
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            yield thing.tobytes()
        elif id(thing) not in self._seen and depth < _MAX_DEPTH:
            self._seen[id(thing)] = thing
            if isinstance(thing, CodeType):
                yield thing.co_code + repr(thing.co_names).encode()
                constants = (each for each in thing.co_consts if not isinstance(each, CodeType | frozenset))
                yield repr(list(constants)).encode(errors="backslashreplace")
            elif isinstance(thing, ModuleType) and not _is_library(thing.__name__):
                yield from (path.read_bytes() for path in _module_file(thing))
            elif isinstance(thing, type | FunctionType):
                yield thing.__qualname__.encode()
                if (thing.__module__ or "").startswith("fatfish_agents."):
                    yield from (path.read_bytes() for path in _module_file(sys.modules[thing.__module__]))
            for member in _members(thing):
                yield from self.parts(member, depth + 1)


def _members(thing: Any) -> list[Any]:
    """Return what an object holds. Of a library's objects, only containers and weights are looked into."""
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, dict):
        return list(thing.values())
    if isinstance(thing, CodeType):
        return [each for each in thing.co_consts if isinstance(each, CodeType)]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, ModuleType) or (isinstance(thing, type | FunctionType) and _is_library(thing.__module__)):
        return []
    if isinstance(thing, type):
        return [
            *thing.__bases__,
            *(each for name, each in vars(thing).items() if not name.endswith("__")),
            *_dunders(thing),
        ]
    if isinstance(thing, FunctionType):
        used = [thing.__globals__[name] for name in _names(thing.__code__) if name in thing.__globals__]
        cells = inspect.getclosurevars(thing).nonlocals
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, *used]
    kind, attributes = type(thing), getattr(thing, "__dict__", {})
    if kind.__module__.startswith("torch") and hasattr(thing, "detach"):
        return [thing.detach().cpu().double().numpy()]
    if kind.__module__.startswith("fatfish_") or kind is SimpleNamespace or not _is_library(kind.__module__):
        return [kind, attributes]
    if hasattr(kind, "named_parameters"):
        return [thing.state_dict()]
    return [kind, attributes.get("policy"), getattr(thing, "__wrapped__", None)]


def _dunders(kind: type) -> list[Any]:
    return [vars(kind).get(name) for name in ("__init__", "__call__")]


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]
