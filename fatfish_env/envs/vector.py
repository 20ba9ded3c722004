"""``FatFish-v0`` for many games at once, as a native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fatfish_env.envs.common import METADATA, NOT_RESET, Fixed, ManyGames, checked_seed, reset_options
from fatfish_env.envs.opponents import Opponents, OpponentsLike, first_seed
from fatfish_env.errors import ActionError, ArgumentError, shown
from fatfish_env.games import Games
from fatfish_env.rules import RulesLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import GOLDEN, draw_keys, stream_key
from fatfish_env.utils.checks import Selection, flag, one_of, selected

Infos = dict[str, Any]
Seeds = int | list[int | None] | None
_MODES = {name.lower(): mode for mode in AutoresetMode for name in (mode.name, mode.value)}
_INVERSE_OF_GOLDEN = np.uint64(pow(int(GOLDEN), -1, 2**64))


class FatFishVectorEnv(ManyGames, VectorEnv[Array, Any, Array]):
    """The learner plays one seat of each game, and the opponents play theirs in batches.

    It takes the arguments of `FatFishEnv`, and `autoreset_mode`: an `AutoresetMode` or its name.
    """

    metadata = METADATA.copy()
    autoreset_mode = Fixed("autoreset_mode")
    same_info_keys = False

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = None,
        *,
        opponents: OpponentsLike = "greedy",
        seat: int | None = None,
        same_info_keys: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        super().__init__(num_envs, rules, None, **options)
        self.same_info_keys = flag("same_info_keys", same_info_keys, False)
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = _MODES[one_of("autoreset_mode", mode, _MODES)]
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._opponents = Opponents(opponents, seat, self.games)
        self._awaits_actions = False
        self._every = np.arange(self.num_envs)
        self._owed = np.zeros(self.num_envs)  # what the opponents' moves before the learner's first one brought it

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
            hint = "; set_opponents takes one agent for each other seat" if name == "opponents" else ""
            raise ArgumentError(f"a list needs one value for each of {self.num_envs} games, not {len(values)}{hint}")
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
        if not chosen.all() and not self._awaits_actions:
            raise ActionError(f"{NOT_RESET}, without a reset_mask")
        lacks_a_seed = None in seeds if isinstance(seeds, list) else seeds is None
        if not chosen.all() or (self._is_seeded and lacks_a_seed):
            if seeds is not None:
                self._reseed(chosen, seeds)
            self._redeal(chosen)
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
            self._redeal(ended)
            self._owed = self._play_opponents()
        infos |= self._infos(np.ones(self.num_envs, bool))
        return self._observe(), rewards, ended, np.zeros(self.num_envs, bool), infos

    def action_masks(self) -> Array:
        """Return bool (games, 13): the legal actions. A finished game allows only action 12."""
        return self.games.action_mask()

    def render(self) -> tuple[Any, ...]:
        """Draw each table as `render_mode` says, and as the learner sees it."""
        return self._draw_each(self.seat)

    def _start_afresh(self, seeds: Seeds) -> None:
        """Drop all that earlier games left behind, so that the seeds alone decide what follows."""
        if isinstance(seeds, list):
            if None not in seeds:
                self.np_random = np.random.default_rng([each or 0 for each in seeds])
            seed = int(draw_keys(self.np_random, 1)[0])
        else:
            super().reset(seed=seeds)
            seed = first_seed(self) if seeds is None else seeds
        self.games = Games(self.rules, self.num_envs, seed=seed, **self._options)
        self._is_seeded = True
        if isinstance(seeds, list):
            self._reseed(np.ones(self.num_envs, bool), seeds)
            self.games.reset()
        self._opponents.forget()
        self._opponents.sit_down(self.games, self._every)

    def _reseed(self, mask: Array, seeds: int | list[int | None]) -> None:
        """Make the next deal of some games the first that a batch with one seed, or a game with its own, would have.

        A deal is hashed from ``key + deal_id * GOLDEN``, modulo 2**64, where the key comes from the seed. A batch has
        only one key, so each game gets the deal id that makes this sum what the other seed's key would have made it.
        """
        is_shared = not isinstance(seeds, list)
        each_seed = seeds if isinstance(seeds, list) else [seeds] * self.num_envs
        given = {index: seed for index, seed in enumerate(each_seed) if seed is not None and mask[index]}
        chosen = np.array(list(given), np.intp)
        keys = np.array([stream_key(seed, "play") for seed in given.values()], np.uint64)
        first_ids = ((keys - self.games._key) * _INVERSE_OF_GOLDEN).view(np.int64)
        self.games._deal_ids[chosen] = first_ids + (chosen if is_shared else 0)
        self.games._episodes[chosen] = -1

    def _redeal(self, mask: Array) -> None:
        if len(chosen := np.flatnonzero(mask)):
            self.games.reset(mask)
            self._opponents.sit_down(self.games, chosen)

    def _play_opponents(self) -> Array:
        """Let the opponents play until the learner is on turn in all open games, and return the learner's rewards."""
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
        return _flagged(infos | self._results() if self.same_info_keys else infos, where)

    def _results(self) -> Infos:
        return {"scores": self.games.scores, "win_share": self.games.win_shares[self._every, self._opponents.seats]}

    def _end(self, ended: Array) -> Infos:
        """Tell the opponents which games have just ended, and return what the infos say of them."""
        self._opponents.seating.end(self.games, self._opponents.line_up, ended)
        results = _flagged(self._results(), ended)
        results["scores"] *= ended[:, None]
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            return results
        observations = np.full(self.num_envs, None, object)
        observations[ended] = np.fromiter(self.games[ended].observe(self.seat[ended]), object)
        return _flagged({"final_obs": observations, "final_info": self._infos(ended) | results}, ended)

    def _reset_mask(self, options: dict[str, Any] | None) -> Array:
        given = reset_options(options, ["reset_mask"]).get("reset_mask", np.ones(self.num_envs, bool))
        mask = np.asarray(given)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ArgumentError(f"reset_mask must be {self.num_envs} booleans, not {shown(given)}")
        return mask

    def _checked_seeds(self, seed: object) -> Seeds:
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
