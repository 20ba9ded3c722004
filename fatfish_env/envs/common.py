"""What the environments share: their settings, seeds and drawing, and holding one game or many."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from gymnasium import spaces

from fatfish_env.actions import ACTIONS
from fatfish_env.batch import full_state_bounds
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.games import Game, Games
from fatfish_env.layout import HIGH, LOW, observation_size
from fatfish_env.rules import Rules, RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number

RENDER_MODES = ("ansi", "rgb_array", "human")
METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 2}
"""Each class takes a copy, since Gymnasium's vector environments write into it."""
NOT_RESET = "the environment has no game under way: call reset() first"
_RULE_FIELDS = tuple(field.name for field in fields(Rules))
_GAME_OPTIONS = ("engine", "reward", "licence_block")
_ONE_SEAT_OPTIONS = ("opponents", "seat", "same_info_keys", "autoreset_mode")
KEYWORDS = ("rules", "render_mode", *_RULE_FIELDS, *_GAME_OPTIONS, *_ONE_SEAT_OPTIONS)
"""The settings that an environment is made with. One that is assigned later takes effect or is refused."""


class Fixed:
    """A setting that can be read as an attribute and not changed.

    `keeper` names the environment's attribute that has the value. Without one, the first value assigned is kept.
    """

    def __init__(self, name: str, keeper: str | None = None) -> None:
        self._name = name
        self._keeper = keeper

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        if env is None:
            return self
        return vars(env)[self._name] if self._keeper is None else getattr(getattr(env, self._keeper), self._name)

    def __set__(self, env: Any, value: Any) -> None:
        if self._keeper is None:
            vars(env).setdefault(self._name, value)
        if value != self.__get__(env):
            raise ArgumentError(f"{self._name} cannot be changed: make a new environment with {self._name}=...")


class _RenderMode:
    """Checks what is assigned. It has no ``__get__``, so each step reads the mode as fast as a plain attribute."""

    def __set__(self, env: object, mode: str | None) -> None:
        vars(env)["render_mode"] = None if mode is None else one_of("render_mode", mode, RENDER_MODES)


class Environment:
    """Takes the arguments that all environments have, and shows them as attributes. Only `render_mode` can be set."""

    rules = Fixed("rules")
    engine = Fixed("engine", "_batch")
    reward = Fixed("reward", "_batch")
    licence_block = Fixed("licence_block", "_batch")
    render_mode: Any = _RenderMode()
    _is_seeded = True
    """Without a seed, False until the first reset. Copies that are made before it must each draw their own."""

    def __init__(self, rules: RulesLike = None, *, render_mode: str | None = None, **options: Any) -> None:
        self._options = {name: options.pop(name) for name in _GAME_OPTIONS if name in options}
        self.rules = resolve_rules(rules, **options)
        self.render_mode = render_mode
        self._is_seeded = False

    def _observation_box(self) -> spaces.Box:
        size = observation_size(self.licence_block)
        return spaces.Box(LOW[:size], HIGH[:size], dtype=np.float32)

    def _draw(self, game: Game, seat: int | None) -> Any:
        """Return the table as text (``ansi``) or as a picture (``rgb_array``), or print it (``human``)."""
        from fatfish_env.render.text import draw_text

        if self.render_mode == "rgb_array":
            from fatfish_env.render.raster import draw_rgb

            return draw_rgb(game, seat)
        if self.render_mode == "human":
            print(draw_text(game, seat), end="\n\n", flush=True)
        return draw_text(game, seat) if self.render_mode == "ansi" else None


for _name in _RULE_FIELDS:
    setattr(Environment, _name, Fixed(_name, "rules"))


def reset_options(options: object, known: Collection[str]) -> Mapping[str, Any]:
    """Return the argument ``options=`` of `reset`. Keys that may be a wrapper's pass, and ours must be `known` here."""
    if not isinstance(options, Mapping | None):
        raise ArgumentError(f"options must be a dict, not {shown(options)}")
    for key in options or ():
        if key not in known and key in (*KEYWORDS, "position", "reset_mask"):
            raise ArgumentError(f"reset has no option {key!r} here: this environment takes {list(known) or 'none'}")
    return options or {}


def checked_seed(seed: object) -> int | None:
    """Return the argument ``seed=`` as an int, or None."""
    return None if seed is None else whole_number("seed", seed, 0)


class ManyGames(Environment):
    """An environment that plays a batch of games."""

    num_envs = Fixed("num_envs")

    def __init__(self, num_envs: int, rules: RulesLike, seed: int | None, /, **options: Any) -> None:
        super().__init__(rules, **options)
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.games = Games(self.rules, self.num_envs, seed=seed, **self._options)
        self.single_observation_space: spaces.Space[Any] = self._observation_box()
        self.single_action_space: spaces.Space[Any] = spaces.Discrete(ACTIONS)

    @property
    def _batch(self) -> Games:
        return self.games

    def _draw_each(self, seats: Array) -> tuple[Any, ...]:
        return tuple(self._draw(Game.from_games(self.games, index), seat) for index, seat in enumerate(seats.tolist()))


class OneGame(Environment):
    """An environment that plays one game at a time. Its `game` is the one under way, hidden cards included."""

    _set_aside: Game | None = None
    """While a position is played, the dealt game from which the seed's deals go on."""

    def __init__(self, rules: RulesLike = None, **options: Any) -> None:
        super().__init__(rules, **options)
        self.game = Game(self.rules, **self._options)

    @property
    def _batch(self) -> Games:
        return self.game._games

    def _position(self, options: object) -> Game | None:
        """Return the game at the position among the options of `reset`, if there is one."""
        if options is None or (text := reset_options(options, ["position"]).get("position")) is None:
            return None
        game = Game.from_text(text, **self._options)
        for name, own in vars(self.rules).items():
            if (its := getattr(game.rules, name)) != own:
                raise ArgumentError(
                    f"the position has {name}={shown(its)}, and the environment {name}={shown(own)}: "
                    "make the environment with rules=Game.from_text(text).rules"
                )
        if game.done:
            raise ArgumentError("the game of this position is over")
        return game

    def _deal(self, seed: int | None, position: Game | None) -> None:
        """Start a seed's first deal, or without one the next deal. A position is played in place of that deal."""
        if seed is None and self._is_seeded:
            dealt = self._set_aside or self.game
            dealt.reset()
        else:
            dealt = Game(self.rules, seed=seed, **self._options)
        self._is_seeded = True
        self.game = dealt if position is None else position
        self._set_aside = None if position is None else dealt

    def _result(self, win_share: float) -> dict[str, Any]:
        """Return the entries that a seat's info gains at the end of the game."""
        return {"scores": np.array(self.game.scores), "win_share": win_share}


class EverySeat(OneGame):
    """What PettingZoo's two interfaces share. The seats are the agents ``player_0``, ``player_1`` and so on."""

    def __init__(self, rules: RulesLike = None, **options: Any) -> None:
        super().__init__(rules, **options)
        self._seats = {f"player_{seat}": seat for seat in range(self.rules.players)}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._new_observation_space() for agent in self._seats}
        self.action_spaces: dict[str, spaces.Space[Any]] = {agent: spaces.Discrete(ACTIONS) for agent in self._seats}
        self.state_space = spaces.Box(*full_state_bounds(self.licence_block), dtype=np.float32)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> Array:
        """Return the full state, hidden cards included: for a critic, and never for an agent."""
        return self.game.full_state()

    def render(self) -> Any:
        """Draw the table, with every hand open, as `render_mode` says."""
        return self._draw(self.game, None)

    def close(self) -> None:
        """Do nothing: there is no window to close."""

    def _new_observation_space(self) -> spaces.Space[Any]:
        return self._observation_box()

    def _results(self) -> dict[str, dict[str, Any]]:
        return dict(zip(self.possible_agents, map(self._result, self.game.win_shares), strict=True))

    def _begin(self, seed: int | None, options: object) -> None:
        self._deal(checked_seed(seed), self._position(options))
        self.agents = list(self.possible_agents)
