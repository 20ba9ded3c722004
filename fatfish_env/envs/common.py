"""What the environments share: spaces, infos and drawing, settings, what a seed decides, and playing one game."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from fatfish_env.actions import ACTIONS
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.game import Game
from fatfish_env.games import Games, Reward, full_state_bounds
from fatfish_env.layout import HIGH, LOW, observation_size
from fatfish_env.rules import Rules, RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import GOLDEN, LICENCE_COUNTER, below, draw_keys, mix, mix_one, stream_key
from fatfish_env.utils.checks import one_of, whole_number

RENDER_MODES = ("ansi", "rgb_array", "human")
NOT_RESET = "the environment has no game under way: call reset() first"
KEYWORDS = (
    *(field.name for field in fields(Rules)),
    *("rules", "engine", "reward", "licence_block", "render_mode"),
    *("opponents", "seat", "autoreset_mode", "same_info_keys"),
)
"""The settings that an environment is made with. One that is assigned later takes effect or is refused."""
_SEAT_COUNTER = 2 * LICENCE_COUNTER
"""Beyond the counters that a deal uses, so that the seat tells nothing of the cards."""
_PER_GOLDEN = np.uint64(pow(int(GOLDEN), -1, 2**64))


def render_metadata() -> dict[str, Any]:
    """Return the entries of ``metadata`` that describe drawing."""
    return {"render_modes": list(RENDER_MODES), "render_fps": 2}


def observation_box(licence_block: bool) -> spaces.Box:
    """Return the space of one seat's observation."""
    size = observation_size(licence_block)
    return spaces.Box(LOW[:size], HIGH[:size], dtype=np.float32)


def draw(game: Game, seat: int | None, render_mode: str | None) -> Any:
    """Return the table as text (``ansi``) or as a picture (``rgb_array``), or print it (``human``)."""
    if render_mode is None:
        return None
    if render_mode == "rgb_array":
        from fatfish_env.render.raster import draw_rgb

        return draw_rgb(game, seat)
    from fatfish_env.render.text import draw_text

    text = draw_text(game, seat)
    if render_mode == "ansi":
        return text
    print(text, end="\n\n", flush=True)
    return None


def result_info(scores: Array, win_share: Any) -> dict[str, Any]:
    """Return the entries that an info gains at the end of a game."""
    return {"scores": scores, "win_share": win_share}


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


def reset_options(options: object, known: Collection[str]) -> Mapping[str, Any]:
    """Return the argument ``options=`` of `reset`. Keys that may be a wrapper's pass, and ours must be `known` here."""
    if not isinstance(options, Mapping | None):
        raise ArgumentError(f"options must be a dict, not {shown(options)}")
    for key in options or ():
        if key not in known and key in (*KEYWORDS, "position", "reset_mask"):
            takes = f"only {' and '.join(map(repr, known))}" if known else "none"
            raise ArgumentError(f"reset has no option {key!r} here: this environment takes {takes}")
    return options or {}


def checked_seed(seed: object) -> int | None:
    """Return the argument ``seed=`` as an int, or None."""
    return None if seed is None else whole_number("seed", seed, 0)


def fresh_seed(rng: np.random.Generator) -> int:
    """Return a seed that is drawn from `rng`."""
    return int(draw_keys(rng, 1)[0])


def first_seed(env: Any) -> int:
    """Seed a Gymnasium environment that was given no seed, so that its ``np_random_seed`` repeats what follows."""
    if env.np_random_seed == -1:  # The user has set a generator, whose seed is unknown.
        return fresh_seed(env.np_random)
    env._np_random, seed = seeding.np_random(env.np_random_seed)
    return seed


def drawn_seats(games: Games, chosen: Array) -> Array:
    """Return a seat for each chosen game. Like its deal, it depends only on seed, index and episode."""
    if len(games) == 1:  # Plain integers are ten times quicker than arrays of one.
        key = mix_one(mix_one(int(games._key), games._deal_ids.item()), games._episodes.item())
        return np.array([(mix_one(key, _SEAT_COUNTER) >> 32) * games.rules.players >> 32])
    keys = mix(mix(np.array([games._key]), games._deal_ids[chosen]), games._episodes[chosen])
    return below(keys, _SEAT_COUNTER, games.rules.players)


def reseed(games: Games, chosen: Array, seeds: list[int], indices: Array | int) -> None:
    """Make the next `reset` of the chosen games start the deals that other seeds give at `indices`.

    A deal is hashed from ``key + deal_id * GOLDEN``, modulo 2**64, where the key comes from the seed. A batch has only
    one key, so each game gets the deal id that makes this sum what the other seed's key would have made it.
    """
    keys = np.array([stream_key(seed, "play") for seed in seeds], np.uint64)
    games._deal_ids[chosen] = ((keys - games._key) * _PER_GOLDEN).view(np.int64) + indices
    games._episodes[chosen] = -1


class OneGame(EnvSettings):
    """An environment that plays one game at a time.

    Attributes:
        game: The game under way, hidden cards included.
    """

    _set_aside: Game | None = None
    """While a position is played, the dealt game from which the seed's deals go on."""
    _is_seeded = True
    """False until the first reset. Copies that are made before it must each draw a seed of their own."""

    def __init__(
        self,
        rules: RulesLike = None,
        *,
        reward: Reward = "margin",
        engine: str | None = None,
        licence_block: bool | None = None,
        render_mode: str | None = None,
        **rule_fields: Any,
    ) -> None:
        self.rules = resolve_rules(rules, **rule_fields)
        self.render_mode = render_mode
        self._options = {"engine": engine, "reward": reward, "licence_block": licence_block}
        self.game = Game(self.rules, **self._options)
        self._is_seeded = False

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


class EverySeat(OneGame):
    """What PettingZoo's two interfaces share. The seats are the agents ``player_0``, ``player_1`` and so on."""

    observation_spaces: dict[str, Any]

    def __init__(self, rules: RulesLike = None, **options: Any) -> None:
        super().__init__(rules, **options)
        self._seats = {f"player_{seat}": seat for seat in range(self.rules.players)}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        self.observation_spaces = {agent: self._new_observation_space() for agent in self._seats}
        self.action_spaces: dict[str, spaces.Space[Any]] = {agent: spaces.Discrete(ACTIONS) for agent in self._seats}
        self.state_space = spaces.Box(*full_state_bounds(self.game.licence_block), dtype=np.float32)

    def observation_space(self, agent: str) -> Any:
        """Return the space of an agent's observations."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return the space of the 13 actions."""
        return self.action_spaces[agent]

    def state(self) -> Array:
        """Return the full state, hidden cards included: for a critic, and never for an agent."""
        return self.game.full_state()

    def render(self) -> Any:
        """Draw the table, with every hand open, as `render_mode` says."""
        return draw(self.game, None, self.render_mode)

    def close(self) -> None:
        """Do nothing: there is no window to close."""

    def _new_observation_space(self) -> spaces.Space[Any]:
        raise NotImplementedError

    def _begin(self, seed: int | None, options: object) -> None:
        self._deal(checked_seed(seed), self._position(options))
        self.agents = list(self.possible_agents)

    def _results(self) -> dict[str, dict[str, Any]]:
        shares = zip(self.possible_agents, self.game.win_shares, strict=True)
        return {agent: result_info(np.array(self.game.scores), share) for agent, share in shares}
