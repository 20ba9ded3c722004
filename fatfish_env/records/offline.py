"""Played games as training data: one line for each decision, with the rewards credited to the seat that made it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from fatfish_env.actions import ACTIONS, NO_ACTION
from fatfish_env.engine.layout import observation_size
from fatfish_env.engine.state import REWARDS
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.reading import FilePath
from fatfish_env.games import Games
from fatfish_env.records.batch import RecordBatch, batches
from fatfish_env.records.reader import records_in
from fatfish_env.records.record import Record
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number

NO_LINE = -1

_GAMES_IN_CACHE = 1024
"""How many games are observed at a time, so that an observation is still in the cache when it is copied to its line."""


class Transitions(NamedTuple):
    """The decisions of some games, by game and then in the order of play. They are each array's first axis.

    Attributes:
        game: The place of the game among the records.
        seat: The seat that decided.
        observation: What that seat saw.
        mask: Its legal actions.
        action: The action that it took.
        reward: What the seat gets until its next decision. Its first decision also gets what came before it.
        terminal: Whether this is the seat's last decision in a finished game.
    """

    game: Array
    seat: Array
    observation: Array
    mask: Array
    action: Array
    reward: Array
    terminal: Array


class Decisions:
    """Replays a batch of games into one line for each decision. This is where rewards are credited to seats.

    Args:
        dealt: The games before their first action. They are not changed.
        actions: int8 (games, steps), padded with NO_ACTION.
        weights: The weight of each kind of reward, such as ``{"margin": 1}``.

    Attributes:
        game, seat, mask, action, reward, terminal: As in `Transitions`.
        next: The line of the seat's next decision, or NO_LINE.
        first_lines: Where each game's lines begin.
        ended: The games after their last action.
    """

    def __init__(self, dealt: Games, actions: Array, weights: Mapping[str, float]) -> None:
        self._dealt, self._actions, self.weights = dealt, np.asfortranarray(actions), weights
        is_taken = actions != NO_ACTION
        lengths = is_taken.sum(1)
        self.first_lines = lengths.cumsum() - lengths
        self.game, self.action = np.arange(len(dealt)).repeat(lengths), actions[is_taken].astype(np.int64)
        self.seat, self.mask = np.empty(len(self.game), np.int64), np.empty((len(self.game), ACTIONS), bool)
        self._credit()

    def _credit(self) -> None:
        """Fill in seats, masks, rewards, `next` and `terminal`. An episode is one seat of one game."""
        replays = {kind: self._dealt.copy() for kind in self.weights}
        for kind, games in replays.items():
            games.reward = kind
        count, players = len(self.game), games.rules.players
        earned = np.zeros(len(games) * players)  # by each episode so far
        earned_before = np.empty(count)  # by each line's episode, before that decision
        latest = np.full(len(earned), NO_LINE)  # each episode's latest line
        previous = np.empty(count, np.int64)
        for step, actions in enumerate(self._actions.T):
            acting = np.flatnonzero(actions != NO_ACTION)
            lines, seats = self.first_lines[acting] + step, games.current_player[acting]
            episodes = acting * players + seats
            self.seat[lines], earned_before[lines], previous[lines] = seats, earned[episodes], latest[episodes]
            _copy_rows(games.action_mask(), acting, self.mask, lines)
            latest[episodes] = lines
            for kind, replay in replays.items():
                earned += self.weights[kind] * replay._apply(actions).ravel()

        following = np.flatnonzero(previous != NO_LINE)
        self.next = np.full(count, NO_LINE)
        self.next[previous[following]] = following
        is_last = self.next == NO_LINE
        earned_after = np.where(is_last, earned[self.game * players + self.seat], earned_before[self.next])
        self.reward = (earned_after - np.where(previous == NO_LINE, 0, earned_before)).astype(np.float32)
        self.terminal, self.ended = is_last & games.done[self.game], games

    def observations(self) -> Array:
        """Return what the seat saw at each decision. The games are replayed for it."""
        observations = np.empty((len(self.game), observation_size(self._dealt.licence_block)), np.float32)
        for first in range(0, len(self._dealt), _GAMES_IN_CACHE):
            part = slice(first, first + _GAMES_IN_CACHE)
            games, first_lines = self._dealt[part], self.first_lines[part]
            for step, actions in enumerate(self._actions[part].T):
                acting = np.flatnonzero(actions != NO_ACTION)
                _copy_rows(games.observe(), acting, observations, first_lines[acting] + step)
                games._apply(actions)
        return observations


def _copy_rows(source: Array, rows: Array, target: Array, lines: Array) -> None:
    """Do ``target[lines] = source[rows]`` with each row as one block of bytes, which NumPy moves much faster."""
    row = np.dtype((np.void, source[0].nbytes))
    blocks = np.ascontiguousarray(source).view(row).ravel()
    target.view(row).put(lines, blocks if len(rows) == len(source) else blocks.take(rows))


def replayed(
    records: list[Record], weights: Mapping[str, float], licence_block: bool | None, engine: str | None
) -> Decisions:
    """Return the decisions in records with equal rules, once a replay has confirmed their scores."""
    replay = RecordBatch(records, engine=engine, licence_block=licence_block)
    dealt = replay.games.copy()
    replay.finish()
    return Decisions(dealt, replay.actions, weights)


def reward_weights(reward: str | Mapping[str, float]) -> dict[str, float]:
    """Return the checked weight of each kind of reward, for the name of one or a mix such as ``{"win": 2}``."""
    if not isinstance(reward, Mapping) or not reward:
        return {one_of("reward", reward, REWARDS): 1}
    if not all(isinstance(weight, Real) and math.isfinite(weight) for weight in reward.values()):
        raise ArgumentError(f"the weights of the rewards must be finite numbers, not {shown(reward)}")
    return {one_of("reward", kind, REWARDS): float(weight) for kind, weight in reward.items()}


def transitions(
    records: Iterable[Record] | Record | FilePath,
    *,
    games_per_batch: int = 256,
    reward: str = "margin",
    licence_block: bool | None = None,
    engine: str | None = None,
) -> Iterator[Transitions]:
    """Yield every decision of stored games, a batch at a time, so that a file of any size fits in memory.

    Args:
        records: Records, or the path of a file of them.
        games_per_batch: At most this many games make a batch. The games of one batch have the same rules.
        reward: ``"margin"``, ``"score"`` or ``"win"``.
        licence_block: Whether observations have the licence block; by default, if a batch's rules have licences.
        engine: ``"numba"`` (the default) or ``"numpy"``.
    """
    size, weights = whole_number("games_per_batch", games_per_batch, 1, 2**20), reward_weights(reward)
    for places, batch in batches(records_in(records), size):
        made = replayed(batch, weights, licence_block, engine)
        if len(made.game):
            yield Transitions(
                places[made.game], made.seat, made.observations(), made.mask, made.action, made.reward, made.terminal
            )
