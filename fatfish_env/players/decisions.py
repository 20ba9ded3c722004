"""Played games as training data: one line for each decision, with the rewards credited to the seat that made it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from numbers import Real
from typing import NamedTuple

import numpy as np

from fatfish_env.actions import ACTIONS, NO_ACTION
from fatfish_env.engine.state import REWARDS
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.reading import FilePath
from fatfish_env.formats.record_files import records_in
from fatfish_env.formats.records import Record, RecordBatch, batches
from fatfish_env.games import Games
from fatfish_env.layout import observation_size
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number

NO_LINE = -1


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


class StepLog:
    """Steps a batch of freshly dealt games, and notes who was on turn, the masks, the actions and the rewards.

    Args:
        dealt: The games before their first action. They are not changed.
        weights: The weight of each kind of reward, such as ``{"margin": 1}``.

    Attributes:
        games: The games as they are now.
    """

    def __init__(self, dealt: Games, weights: Mapping[str, float]) -> None:
        self.dealt, self.weights = dealt, weights
        self._games_by_reward = {kind: dealt.copy() for kind in weights}
        for kind, games in self._games_by_reward.items():
            games.reward = kind
        self.games = games
        self.seats: list[Array] = []
        self.masks: list[Array] = []
        self.actions: list[Array] = []
        self.rewards: list[Array] = []

    def step(self, actions: Array) -> None:
        """Take one int8 action in each game. A game that gets NO_ACTION must get no further action."""
        self.seats.append(self.games.current_player)
        self.masks.append(self.games.action_mask())
        self.actions.append(actions)
        paid = (self.weights[kind] * games._apply(actions) for kind, games in self._games_by_reward.items())
        self.rewards.append(reduce(np.add, paid))


class Decisions:
    """The steps in a log as one line for each decision. This is the one place where rewards are credited to seats.

    Attributes:
        game, seat, mask, action, reward, terminal: As in `Transitions`.
        next: The line of the seat's next decision, or NO_LINE.
        first_lines: Where each game's lines begin.
        ended: The games after their last action.
        weights: Of the kinds of reward.
    """

    def __init__(self, log: StepLog) -> None:
        self._dealt, self.ended, self.weights = log.dealt, log.games, log.weights
        count, players = len(self.ended), self.ended.rules.players
        # The log makes grids of (steps, games), and `cells` has each line's place in such a grid.
        self._actions = np.array(log.actions, np.int8).reshape(-1, count)
        seats, is_taken = np.array(log.seats, np.int64).reshape(-1, count), self._actions != NO_ACTION
        lengths = is_taken.sum(0)
        self.first_lines = lengths.cumsum() - lengths
        self.game = np.arange(count).repeat(lengths)
        cells = (np.arange(len(self.game)) - self.first_lines.repeat(lengths)) * count + self.game
        self.seat, self.action = seats.take(cells), self._actions.take(cells).astype(np.int64)
        self.mask = np.array(log.masks, bool).reshape(-1, ACTIONS).take(cells, axis=0)

        # An episode is one seat of one game. Cells without an action go to a spare episode.
        spare = count * players
        episodes = np.where(is_taken, np.arange(count) * players + seats, spare)
        owed, next_lines = np.zeros(spare + 1), np.full(spare + 1, NO_LINE)
        rewards, nexts = np.empty(seats.shape), np.empty(seats.shape, np.int64)
        for step in reversed(range(len(seats))):
            owed[:spare] += log.rewards[step].ravel()
            acting = episodes[step]
            rewards[step], nexts[step] = owed[acting], next_lines[acting]
            owed[acting], next_lines[acting] = 0, self.first_lines + step
        reward, decided = rewards.take(cells), np.flatnonzero(next_lines[:spare] != NO_LINE)
        reward[next_lines[decided]] += owed[decided]  # what came before the episode's first decision
        self.reward, self.next = reward.astype(np.float32), nexts.take(cells)
        self.terminal = (self.next == NO_LINE) & self.ended.done.repeat(lengths)

    def observations(self) -> Array:
        """Return what the seat saw at each decision. The games are replayed for it."""
        observations = np.empty((len(self.game), observation_size(self._dealt.licence_block)), np.float32)
        self._dealt._observe_replay(np.ascontiguousarray(self._actions.T), self.first_lines, observations)
        return observations


def replayed(
    records: list[Record], weights: Mapping[str, float], licence_block: bool | None, engine: str | None
) -> Decisions:
    """Return the decisions in records with equal rules, once a replay has confirmed their scores."""
    batch = RecordBatch(records, engine=engine, licence_block=licence_block)
    log = StepLog(batch.games.copy(), weights)
    batch.finish()
    for actions in np.ascontiguousarray(batch.actions.T):
        log.step(actions)
    return Decisions(log)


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
