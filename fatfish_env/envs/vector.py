"""``FatFish-v0`` for many games at once, as a native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fatfish_env.actions import ACTIONS
from fatfish_env.envs.common import (
    NOT_RESET,
    EnvSettings,
    Fixed,
    checked_seed,
    draw,
    first_seed,
    fresh_seed,
    observation_box,
    render_metadata,
    reseed,
    reset_options,
    result_info,
)
from fatfish_env.envs.opponents import Opponents, OpponentsLike
from fatfish_env.errors import ActionError, ArgumentError, shown
from fatfish_env.game import Game
from fatfish_env.games import Games, Reward
from fatfish_env.rules import RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import Selection, flag, one_of, selected, whole_number

Infos = dict[str, Any]


class FatFishVectorEnv(EnvSettings, VectorEnv[Array, Any, Array]):
    """The learner plays one seat of each game, and the opponents play theirs in batches.

    It takes the arguments of `FatFishEnv`, and `autoreset_mode`: an `AutoresetMode` or its name.

    Attributes:
        games: The games under way, hidden cards included.
    """

    metadata = render_metadata()
    num_envs = Fixed()
    autoreset_mode = Fixed()
    same_info_keys = False

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = None,
        *,
        opponents: OpponentsLike = "greedy",
        seat: int | None = None,
        reward: Reward = "margin",
        engine: str | None = None,
        licence_block: bool | None = None,
        render_mode: str | None = None,
        same_info_keys: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **rule_fields: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.rules = resolve_rules(rules, **rule_fields)
        self.render_mode = render_mode
        self.same_info_keys = flag("same_info_keys", same_info_keys, False)
        self.autoreset_mode = _checked_mode(autoreset_mode)
        self.metadata = render_metadata() | {"autoreset_mode": self.autoreset_mode}
        self._options = {"engine": engine, "reward": reward, "licence_block": licence_block}
        self.games = Games(self.rules, self.num_envs, **self._options)
        self.single_observation_space = observation_box(self.games.licence_block)
        self.single_action_space = spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._opponents = Opponents(opponents, seat, self.games)
        self._is_seeded = False
        self._awaits_actions = False
        self._every = np.arange(self.num_envs)
        self._owed = np.zeros(self.num_envs)  # what the opponents' moves before the learner's first one brought it

    @property
    def _batch(self) -> Games:
        return self.games

    @property
    def seat(self) -> Array:
        """The learner's seat in each game. A seat, or None to draw one, can be set for all games' next deals."""
        return self._opponents.seats.copy()

    @seat.setter
    def seat(self, seat: int | None) -> None:
        self._opponents.choose_seats([seat], slice(None))

    @property
    def opponents(self) -> Any:
        """The agents of each game's next deal. Setting it calls `set_opponents`."""
        return [self._opponents.next_agents(game) for game in range(self.num_envs)]

    @opponents.setter
    def opponents(self, opponents: OpponentsLike) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: OpponentsLike, *, where: Selection | None = None) -> None:
        """Play against other opponents from each game's next deal on. `where` picks some games, by default all."""
        games = selected(slice(None) if where is None else where, self.num_envs)
        self._opponents.choose_agents([opponents], games)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute once for each game, as Gymnasium's `SyncVectorEnv` does."""
        if name in ("seat", "opponents"):
            return tuple(self.seat.tolist() if name == "seat" else self.opponents)
        is_space = name in ("observation_space", "action_space")
        return tuple([getattr(self, f"single_{name}" if is_space else name)] * self.num_envs)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute as Gymnasium's `SyncVectorEnv` does: a list or a tuple has one value for each game."""
        if not isinstance(values, list | tuple):
            values = [values]
        elif len(values) != self.num_envs:
            problem = f"a list must have one value for each of {self.num_envs} games, not {len(values)}"
            if name == "opponents":
                problem += "; set_opponents takes one agent for each other seat"
            raise ArgumentError(problem)
        self._set(name, values, self._every)

    def _set(self, name: str, values: Sequence[Any], games: Array) -> None:
        """Set an attribute of some games, to one value for all or one for each."""
        if name == "opponents":
            self._opponents.choose_agents(values, games)
        elif name == "seat":
            self._opponents.choose_seats(values, games)
        elif len(set(games.tolist())) == self.num_envs and all(np.array_equal(each, values[0]) for each in values[1:]):
            setattr(self, name, values[0])
        else:
            raise ArgumentError(f"the games are one batch, so {name!r} can be set only for all of them alike")

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, Infos]:
        """Deal anew: all games, or those of ``options["reset_mask"]``.

        One seed gives the deals of ``Games(rules, num_envs, seed=seed)``. A list gives each game the deals and seats
        of a single environment with its seed.
        """
        chosen = self._reset_mask(options)
        seeds = self._checked_seeds(seed)
        if not chosen.all():
            if not self._awaits_actions:
                raise ActionError(f"{NOT_RESET}, without a reset_mask")
            self._redeal(chosen, seeds)
        elif self._is_seeded and (seeds is None or (isinstance(seeds, list) and None in seeds)):
            self._redeal(chosen, seeds)
        else:
            self._start_afresh(seeds)
        self._owed[chosen] = self._play_opponents()[chosen]
        return self._observe(), self._infos(chosen)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Infos]:
        """Take one action in each game, and play until the learner is on turn again or the game is over."""
        if not self._awaits_actions:
            raise ActionError(NOT_RESET)
        games = self.games
        opponents = self._opponents
        was_over = games.done
        if self.autoreset_mode == AutoresetMode.DISABLED and was_over.any():
            raise ActionError(f'game {was_over.argmax()} is over: call reset(options={{"reset_mask": ...}}) first')
        rewards = games.step(actions)[self._every, opponents.seats] + self._owed
        self._redeal(was_over)
        rewards += self._play_opponents()
        self._owed = np.where(was_over, rewards, 0.0)
        rewards = np.where(was_over, 0.0, rewards)

        ended = games.done
        infos = self._end(ended) if ended.any() else {}
        if infos and self.autoreset_mode == AutoresetMode.SAME_STEP:
            infos = self._final(ended, infos)
            self._redeal(ended)
            self._owed = self._play_opponents()
        infos |= self._infos(np.ones(self.num_envs, bool))
        return self._observe(), rewards, ended, np.zeros(self.num_envs, bool), infos

    def action_masks(self) -> Array:
        """Return bool (games, 13): the legal actions. A finished game allows only action 12."""
        return self.games.action_mask()

    def render(self) -> tuple[Any, ...]:
        """Draw each table as `render_mode` says."""
        seats = enumerate(self._opponents.seats.tolist())
        return tuple(draw(Game.from_games(self.games, index), seat, self.render_mode) for index, seat in seats)

    def _start_afresh(self, seeds: int | list[int | None] | None) -> None:
        """Drop all that earlier games left behind, so that the seeds alone decide what follows."""
        if isinstance(seeds, int):
            super().reset(seed=seeds)
            seed = seeds
        elif seeds is None:
            seed = first_seed(self)
        else:
            if None not in seeds:
                self.np_random = np.random.default_rng([each or 0 for each in seeds])
            seed = fresh_seed(self.np_random)
        self.games = Games(self.rules, self.num_envs, seed=seed, **self._options)
        self._opponents.forget()
        self._is_seeded = True
        if isinstance(seeds, list):
            self._redeal(np.ones(self.num_envs, bool), seeds)
        else:
            self._opponents.sit_down(self.games, self._every)

    def _redeal(self, mask: Array, seeds: int | list[int | None] | None = None) -> None:
        chosen = np.flatnonzero(mask)
        if isinstance(seeds, int):
            reseed(self.games, chosen, [seeds], chosen)
        elif seeds is not None:
            given = {index: seed for index, seed in enumerate(seeds) if mask[index] and seed is not None}
            reseed(self.games, np.array(list(given), np.intp), list(given.values()), 0)
        if len(chosen):
            self.games.reset(mask)
            self._opponents.sit_down(self.games, chosen)

    def _play_opponents(self) -> Array:
        """Return the learner's rewards."""
        opponents = self._opponents
        self._awaits_actions = False  # if an opponent raises, the learner must not go on in its seat
        rewards = opponents.seating.play(self.games, opponents.line_up, self.np_random)
        self._awaits_actions = True
        return np.asarray(rewards[self._every, opponents.seats], np.float64)

    def _observe(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self.games.observe(self._opponents.seats)

    def _infos(self, where: Array) -> Infos:
        infos = {"action_mask": self.action_masks().view(np.int8), "seat": self.seat}
        if self.same_info_keys:
            infos |= result_info(self.games.scores, self.games.win_shares[self._every, self.seat].astype(float))
        return _flagged(infos, where)

    def _end(self, ended: Array) -> Infos:
        """Tell the opponents which games have just ended, and return the results."""
        self._opponents.seating.end(self.games, self._opponents.line_up, ended)
        over = self.games[ended]
        seats = self._opponents.seats[ended]
        scores = np.zeros((self.num_envs, self.rules.players), np.int64)
        win_share = np.zeros(self.num_envs)
        scores[ended] = over.scores
        win_share[ended] = over.win_shares[np.arange(len(over)), seats]
        return _flagged(result_info(scores, win_share), ended)

    def _final(self, ended: Array, results: Infos) -> Infos:
        """Return what same-step mode keeps of the games that it is about to deal anew."""
        observations = np.full(self.num_envs, None, object)
        last = self.games[ended].observe(self._opponents.seats[ended])
        observations[ended] = np.fromiter(last, object, len(last))
        return _flagged({"final_obs": observations, "final_info": self._infos(ended) | results}, ended)

    def _reset_mask(self, options: dict[str, Any] | None) -> Array:
        given = reset_options(options, ["reset_mask"]).get("reset_mask", np.ones(self.num_envs, bool))
        mask = np.asarray(given)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ArgumentError(f"reset_mask must be {self.num_envs} booleans, not {shown(given)}")
        return mask

    def _checked_seeds(self, seed: object) -> int | list[int | None] | None:
        if isinstance(seed, np.ndarray):
            seed = seed.tolist()
        if not isinstance(seed, list | tuple | range):
            return checked_seed(seed)
        seeds = [checked_seed(each) for each in seed]
        if len(seeds) != self.num_envs:
            raise ArgumentError(f"seed must be one number, or {self.num_envs}: one for each game, not {len(seeds)}")
        return seeds


def _flagged(entries: Infos, where: Array) -> Infos:
    """Return vector infos: beside each entry, under ``_key``, the games that have it."""
    return entries | {f"_{key}": where.copy() for key in entries}


def _checked_mode(mode: object) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {name.lower(): each for each in AutoresetMode for name in (each.name, each.value)}
    return modes[one_of("autoreset_mode", mode, modes)]
