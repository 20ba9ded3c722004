"""From the steps of a batch of games to one entry for each decision: its reward, and what `decide` returned.

Only here are rewards credited to seats.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fatfish_env.actions import ACTIONS, NO_ACTION
from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.games import Games
from fatfish_env.utils.arrays import Array
from fatfish_env.view import View

NO_DECISION = -1


class StepLog:
    """Steps a batch of freshly dealt games, and notes who was on turn, the masks, the actions and the rewards.

    Attributes:
        dealt: The games before their first action.
        games: The games as they are now.
    """

    def __init__(self, dealt: Games) -> None:
        self.dealt = dealt
        self.games = dealt.copy()
        self.seats: list[Array] = []
        self.masks: list[Array] = []
        self.actions: list[Array] = []
        self.rewards: list[Array] = []

    def step(self, actions: Array) -> None:
        """Take one int8 action in each game. A game that gets NO_ACTION must get no further action."""
        self.seats.append(self.games.current_player)
        self.masks.append(self.games.action_mask())
        self.actions.append(actions)
        self.rewards.append(self.games._apply(actions))


class Decisions:
    """The decisions in a log, by game and then in the order of play.

    Attributes:
        game, seat, mask, action, reward, terminal: As in `Rollout`.
        ahead: How many decisions later the same seat decides again, or 0 if it does not.
        counts: (games,): how many decisions each game has.
        ended: The games after their last action.
    """

    def __init__(self, log: StepLog) -> None:
        self._dealt = log.dealt
        self.ended = log.games
        games = len(self.ended)
        # The log makes grids of (steps, games), and `cells` has each decision's place in such a grid.
        self._actions = np.array(log.actions, np.int8).reshape(-1, games)
        seats = np.array(log.seats, np.int64).reshape(-1, games)
        is_taken = self._actions != NO_ACTION
        self.counts = is_taken.sum(0)
        self.game = np.arange(games).repeat(self.counts)
        steps = np.arange(len(self.game)) - first_entries(self.counts).repeat(self.counts)
        cells = steps * games + self.game

        self.seat = seats.take(cells)
        self.action = self._actions.take(cells).astype(np.int64)
        self.mask = np.array(log.masks, bool).reshape(-1, ACTIONS).take(cells, axis=0)
        rewards, next_steps = _credit(log.rewards, seats, is_taken, self.ended.rules.players)
        self.reward = rewards.take(cells).astype(np.float32)
        self.ahead = np.maximum(next_steps.take(cells) - steps, 0)
        self.terminal = (self.ahead == 0) & self.ended.done.repeat(self.counts)

    def write_observations(self, starts: Array, out: Array) -> None:
        """Replay the games, and write what the seat saw at each decision into `out`, each game from its start on."""
        self._dealt._observe_replay(np.ascontiguousarray(self._actions.T), starts, out)

    def write_states(self, read: Callable[[Games], Array], starts: Array, out: Array) -> None:
        """Replay the games, and write what `read` finds before each decision, as `write_observations` does."""
        games = self._dealt.copy()
        for step, actions in enumerate(self._actions):
            deciding = np.flatnonzero(actions != NO_ACTION)
            found = read(games[deciding])
            out[starts[deciding] + step, : found.shape[1]] = found
            games._apply(actions)


def first_entries(counts: Array) -> Array:
    """Return where each game begins in an array that has `counts` entries for one game after the other."""
    return np.asarray(counts.cumsum() - counts)


def _credit(paid: list[Array], seats: Array, is_taken: Array, players: int) -> tuple[Array, Array]:
    """Return for each step and game what the seat on turn gets until its next decision, and that decision's step.

    Args:
        paid: For each step, (games, players): what it brought each seat.
        seats: (steps, games): who was on turn.
        is_taken: (steps, games): whether the game took that step.
        players: How many seats a game has.
    """
    # An episode is one seat of one game. Steps that a game did not take go to a spare episode.
    spare = seats.shape[1] * players
    episodes = np.where(is_taken, np.arange(0, spare, players) + seats, spare)
    owed = np.zeros(spare + 1)
    upcoming = np.full(spare + 1, NO_DECISION)
    rewards = np.empty(seats.shape)
    next_steps = np.empty(seats.shape, np.int64)
    for step in reversed(range(len(seats))):
        owed[:spare] += paid[step].ravel()
        acting = episodes[step]
        rewards[step] = owed[acting]
        next_steps[step] = upcoming[acting]
        owed[acting] = 0
        upcoming[acting] = step
    # What is still owed came before an episode's first decision, which gets it.
    begun = np.flatnonzero(upcoming[:spare] != NO_DECISION)
    rewards[upcoming[begun], begun // players] += owed[begun]
    return rewards, next_steps


class AgentExtras(NamedTuple):
    """The indices of one agent's decisions in a whole rollout, in rising order, and its extras at them."""

    entries: Array
    arrays: dict[str, Array]

    def find(self, entries: Array) -> tuple[Array, Array]:
        """Return which of some decisions are this agent's, and where those are in its arrays."""
        places = np.searchsorted(self.entries, entries).clip(max=len(self.entries) - 1)
        is_own = self.entries[places] == entries
        return is_own, places[is_own]


class ExtrasLog:
    """Checks and keeps the extras of one agent, call by call."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._calls: list[tuple[Array, Array | int]] = []
        self._parts: dict[str, list[Array]] = {}

    def add(self, extras: Mapping[str, Any], view: View, step: Array | int) -> None:
        """Keep the extras that `decide` returned for a view, after so many actions in its games."""
        if self._calls and extras.keys() != self._parts.keys():
            raise AgentError(f"{self.name} gave the extras {list(self._parts)} at first, and then {list(extras)}")
        for key, values in extras.items():
            self._parts.setdefault(key, []).append(self._checked(key, values, len(view)))
        self._calls.append((view.game_id, step))

    def _checked(self, key: str, values: Any, games: int) -> Array:
        what = f"the extra {shown(key)} of {self.name}"
        try:
            array = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as cause:
            raise AgentError(f"{what} is no array: {cause}") from None
        if array.shape[:1] != (games,):
            raise AgentError(f"{what} must have the {games} games as its first axis, but its shape is {array.shape}")
        if array.dtype.kind not in "biuf":
            raise AgentError(f"{what} must hold numbers, not {array.dtype}")
        if (earlier := self._parts[key]) and earlier[0].ndim != array.ndim:
            raise AgentError(f"{what} had the shape {earlier[0].shape} at first, and then {array.shape}")
        return array.copy()  # The agent may write to its array again.

    def by_decision(self, starts: Array) -> AgentExtras:
        """Sort the extras by decision, given where each game starts. This empties the log."""
        called = [starts[games] + step for games, step in self._calls]
        entries = np.concatenate([np.empty(0, np.int64), *called])
        order = np.argsort(entries)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        places = np.split(ranks, np.cumsum([len(each) for each in called[:-1]], dtype=int))
        arrays = {key: _merged(self._parts.pop(key), places, len(entries)) for key in list(self._parts)}
        return AgentExtras(entries[order], arrays)


class Extras(Mapping[str, Array]):
    """The extras at some decisions of a rollout, by name. Each array is put together when it is first read."""

    def __init__(self, agents: Sequence[AgentExtras], entries: Array) -> None:
        self._entries = entries
        self._agents = [each for each in agents if each.arrays and (not len(entries) or each.find(entries)[0].any())]
        self._read: dict[str, Array] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(key for agent in self._agents for key in agent.arrays))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, key: object) -> bool:
        return any(key in agent.arrays for agent in self._agents)

    def __repr__(self) -> str:
        return f"<Extras {list(self)}>"

    def __getitem__(self, key: str) -> Array:
        if key not in self:
            raise KeyError(f"no agent here returned {shown(key)} from decide; the extras are {list(self)}")
        if key not in self._read:
            self._read[key] = self._gather(key)
        return self._read[key]

    def _gather(self, key: str) -> Array:
        parts = []
        places = []
        for agent in self._agents:
            if key in agent.arrays:
                if np.array_equal(agent.entries, self._entries):
                    return agent.arrays[key]
                is_own, found = agent.find(self._entries)
                parts.append(agent.arrays[key][found])
                places.append(np.flatnonzero(is_own))
        if len({part.ndim for part in parts}) > 1:
            raise ArgumentError(
                f"the agents' extras {shown(key)} have different numbers of axes:"
                " select one agent first, as in rollout[rollout.agent == 0]"
            )
        return _merged(parts, places, len(self._entries))


def _merged(parts: Sequence[Array], places: Sequence[Array], count: int) -> Array:
    """Return `count` entries with each part at its places, and later axes padded with zeros to the widest part.

    Entries that no part fills are NaN, so that they cannot pass for data, or zero if the parts hold no floats.
    """
    widths = np.max([part.shape for part in parts], axis=0)[1:]
    merged = np.zeros((count, *widths), np.result_type(*{part.dtype for part in parts}))
    is_missing = np.ones(count, bool)
    for part, place in zip(parts, places, strict=True):
        corner: tuple[Any, ...] = (place, *map(slice, part.shape[1:]))
        merged[corner] = part
        is_missing[place] = False
    if merged.dtype.kind == "f":
        merged[is_missing] = np.nan
    return merged
