"""From the steps of batches of games to one entry for each decision. Only here are rewards credited to seats."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from fatfish_env.actions import ACTIONS, NO_ACTION
from fatfish_env.batch import full_state_bounds
from fatfish_env.cards import NO_CARD, SLOTS
from fatfish_env.games import Games, Record
from fatfish_env.layout import observation_size
from fatfish_env.players.extras import AgentExtras
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory

NO_DECISION = -1
BYTES_PER_DECISION = 100
"""About what a decision takes beside its observation: its mask, its numbers, and those that are only worked with."""


class StepLog:
    """Steps a batch of freshly dealt `games`, and notes who was on turn, the masks, the actions and the rewards."""

    def __init__(self, games: Games) -> None:
        self.games = games
        self._seats: list[Array] = []
        self._masks: list[Array] = []
        self._actions: list[Array] = []
        self._paid: list[Array] = []

    def step(self, actions: Array) -> None:
        """Take one int8 action in each game. A game that gets NO_ACTION waits."""
        self._seats.append(self.games.current_player)
        self._masks.append(self.games.action_mask())
        self._actions.append(actions)
        self._paid.append(self.games._apply(actions))

    def decisions(self, places: Array) -> dict[str, Array]:
        """Return the arrays of a `Rollout`, with `places` for its games.

        ``ahead`` is how many decisions later the same seat decides again, or 0 if it does not.
        """
        actions = np.array(self._actions, np.int8).reshape(-1, len(places))
        seats = np.array(self._seats, np.int64).reshape(actions.shape)
        is_taken = actions != NO_ACTION
        # These are grids of (steps, games), and `cells` has each decision's place in such a grid.
        cells = np.arange(actions.size).reshape(actions.shape).T[is_taken.T]
        rewards, ahead = self._credit(seats, is_taken, cells)
        counts = self.games.steps
        return {
            "game": places.repeat(counts),
            "seat": seats.take(cells),
            "mask": np.array(self._masks, bool).reshape(-1, ACTIONS).take(cells, axis=0),
            "action": actions.take(cells).astype(np.int64),
            "reward": rewards.astype(np.float32),
            "terminal": (ahead == 0) & self.games.done.repeat(counts),
            "ahead": ahead,
        }

    def _credit(self, seats: Array, is_taken: Array, cells: Array) -> tuple[Array, Array]:
        """Return for each decision what its seat gets until its next one, and how far ahead that is."""
        players = self.games.rules.players
        # An episode is one seat of one game. Steps that a game did not take go to a spare episode.
        spare = len(self.games) * players
        episodes = np.where(is_taken, np.arange(0, spare, players) + seats, spare)
        entries = self.games.steps.cumsum()  # in each game, the index of the decision that the loop has reached
        owed = np.zeros(spare + 1)
        upcoming = np.full(spare + 1, NO_DECISION)
        rewards = np.empty(seats.shape)
        following = np.empty(seats.shape, np.int64)
        for step in reversed(range(len(seats))):
            owed[:spare] += self._paid[step].ravel()
            acting = episodes[step]
            rewards[step] = owed[acting]
            following[step] = upcoming[acting]
            owed[acting] = 0
            entries -= is_taken[step]
            upcoming[acting] = entries
        credited = rewards.take(cells)
        # What is still owed came before an episode's first decision, which gets it.
        begun = np.flatnonzero(upcoming[:spare] != NO_DECISION)
        credited[upcoming[begun]] += owed[begun]
        return credited, np.maximum(following.take(cells) - np.arange(len(cells)), 0)


class Played:
    """What a rollout and all its selections share: their games, and the decisions of all of them.

    Args:
        logs: For each batch of games with equal rules, the places of those among all, and its finished log.
        numbers: (games,): what `Rollout.game` calls each game, in rising order.
        line_ups: (games, seats): the agent at each seat, as `Rollout.agent` numbers them.
        names: What each of those agents is called.
        sources: The text from which `make_agent` makes an agent again, for each that has one.
        extras: The extras of each agent that has `decide`.
    """

    def __init__(
        self,
        logs: Iterable[tuple[Array, StepLog]],
        numbers: Array,
        line_ups: Array,
        names: Mapping[int, str],
        sources: Mapping[int, str],
        extras: Sequence[AgentExtras] = (),
    ) -> None:
        self.numbers = numbers
        self.line_ups = line_ups
        self.names = names
        self.sources = sources
        self.extras = extras
        self.batches: list[tuple[Array, Games]] = []
        parts = []
        for places, log in logs:
            self.batches.append((places, log.games))
            parts.append(log.decisions(places))
        self.columns = parts[0] if len(parts) == 1 else _by_game(parts)
        self._starts = np.searchsorted(self.columns["game"], np.arange(len(numbers)))
        self._has_licence_block = log.games.licence_block
        self._ahead = self.columns.pop("ahead")
        self.columns["agent"] = line_ups[self.columns["game"], self.columns["seat"]]
        self.columns["game"] = numbers[self.columns["game"]]
        for each in extras:
            each.sort(self._starts)

    def __len__(self) -> int:
        return len(self._ahead)

    @cached_property
    def next(self) -> Array:
        """For each decision, the index of the seat's next one, or NO_DECISION."""
        return np.where(self._ahead == 0, NO_DECISION, np.arange(len(self)) + self._ahead)

    @cached_property
    def observations(self) -> Array:
        """What the seat saw at each decision."""
        observations = self._allocate("observations", [observation_size(self._has_licence_block)], np.float32)
        for places, ended in self.batches:
            ended._observe_past(self._starts[places], observations)
        return observations

    @cached_property
    def hands(self) -> Array:
        """Every seat's hand at each decision."""
        hands = self._allocate("hands", [max(ended.rules.players for _, ended in self.batches), SLOTS], np.int64)
        hands.fill(NO_CARD)
        return self._replay_into(hands, lambda games: games.hands)

    @cached_property
    def full_states(self) -> Array:
        """The full state at each decision."""
        lowest, _ = full_state_bounds(self._has_licence_block)
        return self._replay_into(self._allocate("full states", [len(lowest)], np.float32), Games.full_state)

    def records(self) -> dict[int, Record]:
        """Return the record of each game, by its number."""
        records: dict[int, Record] = {}
        for places, ended in self.batches:
            line_ups = self.line_ups[places, : ended.rules.players].tolist()
            names = [[self.names[agent] for agent in line_up] for line_up in line_ups]
            records.update(zip(self.numbers[places].tolist(), ended.records(names), strict=True))
        return records

    def _allocate(self, what: str, shape: list[int], dtype: type) -> Array:
        fits_in_memory(f"the {what} of {len(self):,} decisions", len(self) * np.empty(shape, dtype).nbytes)
        return np.empty((len(self), *shape), dtype)

    def _replay_into(self, out: Array, read: Callable[[Games], Array]) -> Array:
        """Fill `out` with what `read` finds in the games before each decision."""
        for places, ended in self.batches:
            games = ended.rewound()
            for step, actions in enumerate(np.ascontiguousarray(ended._logged_actions().T)):
                deciding = np.flatnonzero(actions != NO_ACTION)
                found = read(games[deciding])
                out[self._starts[places[deciding]] + step, : found.shape[1]] = found
                games._apply(actions)
        return out


def _by_game(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    order = np.argsort(np.concatenate([part["game"] for part in parts]), kind="stable")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
