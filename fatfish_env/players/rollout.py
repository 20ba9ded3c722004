"""Whole games as arrays with one line for each decision, and the returns and advantages along each seat's lines."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.reading import FilePath
from fatfish_env.formats.record_files import records_in
from fatfish_env.formats.records import Record, batches
from fatfish_env.players.decisions import NO_LINE, Decisions, replayed, reward_weights
from fatfish_env.players.extras import AgentExtras, Extras
from fatfish_env.rules import MAX_PLAYERS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import Selection, flag, real_number, selected


@dataclass(eq=False)
class Played:
    """What a rollout and all its selections share: the games behind their lines.

    Attributes:
        batches: The decisions of games with equal rules, and the place of each of those games among all.
        line_ups: (games, seats): the agent at each seat, as `Rollout.agent` numbers them.
        records: Makes the record of every game.
        extras: Those of each agent that has `decide`.
    """

    batches: Sequence[tuple[Array, Decisions]]
    line_ups: Array
    records: Callable[[], list[Record]]
    extras: Sequence[AgentExtras] = ()

    def rollout(self) -> "Rollout":
        """Return the rollout of all lines."""
        names = ("seat", "mask", "action", "reward", "terminal")
        columns: dict[str, Any] = {
            name: self._in_order([getattr(made, name) for _, made in self.batches]) for name in names
        }
        game = self._in_order([places[made.game] for places, made in self.batches])
        agent = self.line_ups[game, columns["seat"]]
        return Rollout(game=game, agent=agent, **columns, _played=self, _lines=np.arange(len(game)))

    @cached_property
    def observations(self) -> Array:
        """Of all lines."""
        return self._in_order([made.observations() for _, made in self.batches])

    @cached_property
    def next(self) -> Array:
        """Of all lines. A game's lines stay together, so the distance to the next one is the same as in its batch."""
        distances = [
            np.where(made.next == NO_LINE, 0, made.next - np.arange(len(made.next))) for _, made in self.batches
        ]
        distance = self._in_order(distances)
        return np.where(distance == 0, NO_LINE, np.arange(len(distance)) + distance)

    def _in_order(self, parts: list[Array]) -> Array:
        """Join one array for each batch into one that is sorted by game."""
        if len(parts) == 1:
            return parts[0]
        game = np.concatenate([places[made.game] for places, made in self.batches])
        return np.asarray(np.concatenate(parts)[np.argsort(game, kind="stable")])


@dataclass(eq=False, repr=False)
class Rollout:
    """Whole games with one line for each decision, by game and then in the order of play.

    `collect` and `Rollout.from_records` make one. The lines are the first axis of each array, and indexing selects
    some: ``rollout[rollout.agent == 0]``. An *episode* is the decisions of one seat in one game.

    Attributes:
        game: The game's place among those played, from 0.
        seat: The seat that decided.
        agent: The place in the line-up of the agent that decided.
        mask: Bool (lines, 13): the legal actions.
        action: The action taken.
        reward: What the seat gets until its next decision. Its first decision also gets what came before it.
        terminal: Whether this is the seat's last decision in a finished game.
    """

    game: Array
    seat: Array
    agent: Array
    mask: Array
    action: Array
    reward: Array
    terminal: Array
    _played: Played
    _lines: Array
    _is_selection: bool = False

    @classmethod
    def from_records(
        cls,
        records: Iterable[Record] | Record | FilePath,
        *,
        reward: str | Mapping[str, float] = "margin",
        licence_block: bool | None = None,
        engine: str | None = None,
    ) -> "Rollout":
        """Return the rollout of stored games, which may have different rules. It has no extras.

        `agent` numbers the names in the records in the order in which they first appear.

        Args:
            records: Records, or the path of a file of them.
            reward: As in `collect`.
            licence_block: Whether observations have the licence block; by default, if any game has licences.
            engine: ``"numba"`` (the default) or ``"numpy"``.
        """
        weights, stored = reward_weights(reward), list(records_in(records))
        if not stored:
            raise ArgumentError("there are no records to make a rollout of")
        block = flag("licence_block", licence_block, any(record.licences for record in stored))
        made = [(places, replayed(batch, weights, block, engine)) for places, batch in batches(stored, len(stored))]
        numbers: dict[str, int] = {}
        line_ups = np.zeros((len(stored), MAX_PLAYERS), np.int64)
        for line_up, record in zip(line_ups, stored, strict=True):
            line_up[: len(record.agents)] = [numbers.setdefault(name, len(numbers)) for name in record.agents]
        return Played(made, line_ups, partial(list, stored)).rollout()

    def __len__(self) -> int:
        return len(self._lines)

    def __repr__(self) -> str:
        return f"<Rollout of {len(self)} decisions in {len(np.unique(self.game))} games>"

    def __getitem__(self, selection: Selection) -> "Rollout":
        """Return the lines that an index, a slice, a list of indices or a mask selects."""
        try:
            chosen = selected(selection, len(self))
        except ArgumentError:
            raise ArgumentError(f"cannot select {shown(selection)} from a rollout of {len(self)} lines") from None
        names = ("game", "seat", "agent", "mask", "action", "reward", "terminal", "_lines")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names}, _is_selection=True)

    @cached_property
    def observation(self) -> Array:
        """Float32 (lines, size): what the seat saw. It takes no time or memory until it is first read."""
        return self._played.observations[self._lines] if self._is_selection else self._played.observations

    @cached_property
    def extras(self) -> Mapping[str, Array]:
        """What the agents' `decide` returned, by name.

        Arrays whose later axes differ between calls are padded with zeros. On the lines of an agent that did not
        return a name, its floats are NaN and its other numbers zero.
        """
        return Extras(self._played.extras, self._lines)

    @cached_property
    def next(self) -> Array:
        """The line of the seat's next decision, or -1 if there is none or a selection has left it out."""
        places = np.full(len(self._played.next) + 1, NO_LINE)  # NO_LINE indexes the spare last entry.
        places[self._lines] = np.arange(len(self))
        return np.asarray(places[self._played.next[self._lines]])

    def returns(self, gamma: float = 1.0) -> Array:
        """Return float32 (lines,): the seat's rewards from each decision on, discounted by `gamma` a decision."""
        return self._discounted_sums(self.reward, real_number("gamma", gamma, 0, 1))

    def advantages(self, values: ArrayLike, gamma: float = 1.0, gae_lambda: float = 0.8) -> Array:
        """Return float32 (lines,): generalised advantage estimates along each seat's own decisions.

        Args:
            values: One for each line: the critic's estimate of that seat's return.
            gamma: The discount from one decision of a seat to its next.
            gae_lambda: 0 gives one-step temporal differences, and 1 the returns less the values.
        """
        gamma = real_number("gamma", gamma, 0, 1)
        gae_lambda = real_number("gae_lambda", gae_lambda, 0, 1)
        try:
            values = np.asarray(values).astype(np.float64)
        except (ValueError, TypeError, RuntimeError) as cause:
            raise ArgumentError(f"values must be an array of numbers: {cause}") from None
        if values.shape != (len(self),):
            raise ArgumentError(f"values must have shape ({len(self)},), one for each line, not {values.shape}")
        next_values = np.where(self.next == NO_LINE, 0, values[self.next])
        return self._discounted_sums(self.reward + gamma * next_values - values, gamma * gae_lambda)

    def episodes(self) -> Array:
        """Return (episodes, longest): the lines of each seat of each game in the order of play, padded with -1."""
        self._refuse_cut_episodes()
        order = np.lexsort((self._lines, self.seat, self.game))
        if (np.diff(self._lines[order]) == 0).any():
            raise ArgumentError("this selection repeats lines, so they make no episodes")
        lengths = np.diff(np.flatnonzero(self.next[order] == NO_LINE), prepend=-1)
        episodes = np.full((len(lengths), lengths.max(initial=0)), NO_LINE)
        episodes[np.arange(episodes.shape[1]) < lengths[:, None]] = order
        return episodes

    def records(self) -> list[Record]:
        """Return the record of each game, in the order of `game`. A selection gives the games that it has lines of."""
        records = self._played.records()
        return [records[game] for game in np.unique(self.game)] if self._is_selection else records

    def to_minari(self, dataset_id: str, **metadata: Any) -> Any:
        """Write a Minari dataset with one episode for each seat of each game, and return it.

        The masks are in ``infos["action_mask"]``. It needs the extra ``minari``.

        Args:
            dataset_id: Such as ``"fatfish/ppo-v0"``. It must not exist yet.
            **metadata: For ``minari.create_dataset_from_buffers``, such as `author` and `description`.
        """
        from fatfish_env.players.minari_dataset import write_dataset

        return write_dataset(self, self._played, dataset_id, metadata)

    def _discounted_sums(self, terms: Array, discount: float) -> Array:
        """Return for each line its term, plus the discounted terms of the later lines of its episode."""
        self._refuse_cut_episodes()
        if ((self.next == NO_LINE) & ~self.terminal).any():
            warnings.warn("some games are unfinished: nothing is counted after their last action", stacklevel=3)
        sums, ahead = terms.astype(np.float64), self.next.copy()
        # Each round doubles the number of terms in every sum; `ahead` is the first line that a sum still lacks.
        while len(open_lines := np.flatnonzero(ahead != NO_LINE)):
            sums[open_lines] += discount * sums[ahead[open_lines]]
            ahead[open_lines] = ahead[ahead[open_lines]]
            discount *= discount
        return sums.astype(np.float32)

    def _refuse_cut_episodes(self) -> None:
        for line in np.flatnonzero((self.next == NO_LINE) & (self._played.next[self._lines] != NO_LINE))[:1]:
            raise ArgumentError(
                f"this selection leaves out later decisions of seat {self.seat[line]} in game {self.game[line]}:"
                " select by game, seat or agent, or compute on the whole rollout and select from the result"
            )
