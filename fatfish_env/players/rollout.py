"""Whole games as arrays with one entry for each decision, and the returns and advantages along each seat's own."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.cards import NO_CARD
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.reading import FilePath
from fatfish_env.formats.record_files import records_in
from fatfish_env.formats.records import Record, RecordBatch, batches
from fatfish_env.games import Games, Reward, checked_reward, full_state_bounds
from fatfish_env.layout import observation_size
from fatfish_env.players.decisions import NO_DECISION, AgentExtras, Decisions, Extras, StepLog, first_entries
from fatfish_env.players.minari_dataset import Episode, write_dataset
from fatfish_env.players.registry import is_plain_name
from fatfish_env.rules import MAX_PLAYERS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import Selection, fits_in_memory, flag, real_number, selected, whole_number

BYTES_PER_DECISION = 100
"""About what a decision takes beside its observation: its mask, its numbers, and those that are only worked with."""
_REPLAYED_AT_ONCE = 1024
"""Stored games. Each is padded to the longest among them."""
_COLUMNS = ("game", "seat", "agent", "mask", "action", "reward", "terminal")


@dataclass(eq=False)
class Played:
    """What a rollout and all its selections share: the games behind their decisions.

    Attributes:
        batches: The decisions of games with equal rules, and the place of each of those games among all.
        line_ups: (games, seats): the agent at each seat, as `Rollout.agent` numbers them.
        sources: The text from which `make_agent` makes an agent again, by the number of each that has one.
        numbers: (games,): what `Rollout.game` calls each game, in rising order.
        records: Makes the record of every game.
        extras: The extras of each agent that has `decide`.
    """

    batches: Sequence[tuple[Array, Decisions]]
    line_ups: Array
    sources: Mapping[int, str]
    numbers: Array
    records: Callable[[], list[Record]]
    extras: Sequence[AgentExtras] = ()

    def rollout(self) -> "Rollout":
        """Return the rollout of all decisions."""
        places = np.arange(len(self.numbers)).repeat(self._counts)
        seat = self._joined("seat")
        return Rollout(
            game=self.numbers[places],
            seat=seat,
            agent=self.line_ups[places, seat],
            mask=self._joined("mask"),
            action=self._joined("action"),
            reward=self._joined("reward"),
            terminal=self._joined("terminal"),
            _played=self,
            _entries=np.arange(len(seat)),
        )

    @cached_property
    def next(self) -> Array:
        """For each decision, the index of the seat's next one, or NO_DECISION."""
        ahead = self._joined("ahead")
        return np.where(ahead == 0, NO_DECISION, np.arange(len(ahead)) + ahead)

    @cached_property
    def observations(self) -> Array:
        """What the seat saw at each decision."""
        observations = self._allocate("observations", [observation_size(self._has_licence_block)], np.float32)
        for places, made in self.batches:
            made.write_observations(first_entries(self._counts)[places], observations)
        return observations

    @cached_property
    def hands(self) -> Array:
        """Every seat's hand at each decision."""
        players = max(made.ended.rules.players for _, made in self.batches)
        hands = self._allocate("hands", [players, SLOTS], np.int64)
        hands.fill(NO_CARD)
        return self._filled(hands, lambda games: games.hands)

    @cached_property
    def full_states(self) -> Array:
        """The full state at each decision."""
        lowest, _ = full_state_bounds(self._has_licence_block)
        return self._filled(self._allocate("full states", [len(lowest)], np.float32), Games.full_state)

    @cached_property
    def _counts(self) -> Array:
        counts = np.empty(len(self.numbers), np.int64)
        for places, made in self.batches:
            counts[places] = made.counts
        return counts

    @property
    def _has_licence_block(self) -> bool:
        return self.batches[0][1].ended.licence_block

    def _allocate(self, what: str, shape: list[int], dtype: type) -> Array:
        count = int(self._counts.sum())
        fits_in_memory(f"the {what} of {count:,} decisions", count * np.empty(shape, dtype).nbytes)
        return np.empty((count, *shape), dtype)

    def _filled(self, out: Array, read: Callable[[Games], Array]) -> Array:
        for places, made in self.batches:
            made.write_states(read, first_entries(self._counts)[places], out)
        return out

    def _joined(self, column: str) -> Array:
        """Return a column of all batches as one array that is sorted by game."""
        parts: list[Array] = [getattr(made, column) for _, made in self.batches]
        if len(parts) == 1:
            return parts[0]
        game = np.concatenate([places[made.game] for places, made in self.batches])
        return np.asarray(np.concatenate(parts)[np.argsort(game, kind="stable")])


@dataclass(eq=False, repr=False)
class Rollout:
    """Whole games as arrays with one entry for each decision, by game and then in the order of play.

    `collect` and `Rollout.from_records` make one. Indexing selects some decisions: ``rollout[rollout.agent == 0]``.
    An *episode* is the decisions of one seat in one game. The properties cost nothing until they are first read.

    Attributes:
        game: The game's place among those played, from 0.
        seat: The seat that decided.
        agent: The place in the line-up of the agent that decided.
        mask: Bool (decisions, 13): the legal actions.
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
    _entries: Array
    _is_selection: bool = False

    @classmethod
    def from_records(
        cls,
        records: Iterable[Record] | Record | FilePath,
        *,
        reward: Reward = "margin",
        licence_block: bool | None = None,
        engine: str | None = None,
    ) -> "Rollout":
        """Return the rollout of stored games, which may have different rules. It has no extras.

        `agent` numbers the names in the records in the order in which they first appear.

        Args:
            records: Records, or the path of a file of them.
            reward: As in `collect`.
            licence_block: Whether observations also describe the licences. By default they do if a game has any.
            engine: ``"numba"`` (the default) or ``"numpy"``.
        """
        reward = checked_reward(reward)
        stored = list(records_in(records))
        if not stored:
            raise ArgumentError("there are no records to make a rollout of")
        return _replayed(stored, np.arange(len(stored)), {}, reward, licence_block, engine)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<Rollout of {len(self)} decisions in {len(np.unique(self.game))} games>"

    def __getitem__(self, selection: Selection) -> "Rollout":
        """Return the decisions that an index, a slice, a list of indices or a mask selects."""
        try:
            chosen = selected(selection, len(self))
        except ArgumentError:
            raise ArgumentError(f"cannot select {shown(selection)} from a rollout of {len(self)} decisions") from None
        columns = {name: getattr(self, name)[chosen] for name in _COLUMNS}
        return replace(self, **columns, _entries=self._entries[chosen], _is_selection=True)

    @cached_property
    def observation(self) -> Array:
        """Float32 (decisions, size): what the seat saw."""
        return self._own_part(self._played.observations)

    @cached_property
    def hands(self) -> Array:
        """(decisions, players, 4): `Games.hands` at each decision, for a critic or a target and never for a policy.

        Among games of several sizes, the seats that a game lacks hold NO_CARD.
        """
        return self._own_part(self._played.hands)

    @cached_property
    def full_state(self) -> Array:
        """Float32 (decisions, size): `Games.full_state` at each decision, for a critic and never for a policy."""
        return self._own_part(self._played.full_states)

    @cached_property
    def extras(self) -> Mapping[str, Array]:
        """What the agents' `decide` returned, by name.

        Arrays whose later axes differ between calls are padded with zeros. At the decisions of an agent that did not
        return a name, its floats are NaN and its other numbers zero.
        """
        return Extras(self._played.extras, self._entries)

    @cached_property
    def next(self) -> Array:
        """The index of the seat's next decision, or -1 if there is none or a selection has left it out."""
        places = np.full(len(self._played.next) + 1, NO_DECISION)  # NO_DECISION indexes the spare last place.
        places[self._entries] = np.arange(len(self))
        return np.asarray(places[self._played.next[self._entries]])

    def returns(self, gamma: float = 1.0) -> Array:
        """Return float32 (decisions,): the seat's rewards from each decision on, discounted by `gamma` a decision."""
        return self._discounted_sums(self.reward, real_number("gamma", gamma, 0, 1))

    def advantages(self, values: ArrayLike, gamma: float = 1.0, gae_lambda: float = 0.8) -> Array:
        """Return float32 (decisions,): generalised advantage estimates along each seat's own decisions.

        Args:
            values: One for each decision: the critic's estimate of that seat's return.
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
            raise ArgumentError(f"values must have shape ({len(self)},), one for each decision, not {values.shape}")
        next_values = np.where(self.next == NO_DECISION, 0, values[self.next])
        return self._discounted_sums(self.reward + gamma * next_values - values, gamma * gae_lambda)

    def episodes(self) -> Array:
        """Return (episodes, longest): the indices of each seat's decisions in each game, padded with -1."""
        self._refuse_cut_episodes()
        order = np.lexsort((self._entries, self.seat, self.game))
        if (np.diff(self._entries[order]) == 0).any():
            raise ArgumentError("this selection repeats decisions, so they make no episodes")
        lengths = np.diff(np.flatnonzero(self.next[order] == NO_DECISION), prepend=-1)
        episodes = np.full((len(lengths), lengths.max(initial=0)), NO_DECISION)
        episodes[np.arange(episodes.shape[1]) < lengths[:, None]] = order
        return episodes

    def records(self) -> list[Record]:
        """Return the record of each game, in the order of `game`. A selection gives only the games that it touches."""
        records = self._played.records()
        if not self._is_selection:
            return records
        return [records[place] for place in np.searchsorted(self._played.numbers, np.unique(self.game))]

    def to_minari(self, dataset_id: str, **metadata: Any) -> Any:
        """Write a Minari dataset with one episode for each seat of each game, and return it.

        The masks are in ``infos["action_mask"]``. The dataset has an environment if all its episodes were played under
        the same rules against the same opponents, and those were given by name. It needs the extra ``minari``.

        Args:
            dataset_id: Such as ``"fatfish/ppo-v0"``. It must not exist yet.
            **metadata: For ``minari.create_dataset_from_buffers``, such as `author` and `description`.
        """
        played = self._played
        endings = {
            place: game for places, made in played.batches for place, game in zip(places, made.ended, strict=True)
        }
        episodes = []
        for padded in self.episodes():
            own = self[padded[padded != NO_DECISION]]
            place = int(np.searchsorted(played.numbers, own.game[0]))
            ended = endings[place]
            seat = int(own.seat[0])
            others = np.roll(played.line_ups[place, : ended.rules.players], -seat)[1:]
            opponents = tuple(played.sources.get(agent) for agent in others)
            episodes.append(Episode(own.observation, own.mask, own.action, own.reward, seat, opponents, ended))
        return write_dataset(dataset_id, episodes, metadata)

    def _own_part(self, of_all: Array) -> Array:
        return of_all[self._entries] if self._is_selection else of_all

    def _discounted_sums(self, terms: Array, discount: float) -> Array:
        """Return for each decision its term, plus the discounted terms of the later decisions of its episode."""
        self._refuse_cut_episodes()
        is_unfinished = (self.next == NO_DECISION) & ~self.terminal
        if is_unfinished.any():
            raise ArgumentError(
                f"game {self.game[is_unfinished.argmax()]} is unfinished, so its returns are unknown: select the "
                "finished games, as in rollout[np.isin(rollout.game, rollout.game[rollout.terminal])]"
            )
        sums = terms.astype(np.float64)
        # Each round doubles the number of terms in every sum; `ahead` is the first decision that a sum still lacks.
        ahead = self.next.copy()
        while len(incomplete := np.flatnonzero(ahead != NO_DECISION)):
            sums[incomplete] += discount * sums[ahead[incomplete]]
            ahead[incomplete] = ahead[ahead[incomplete]]
            discount *= discount
        return sums.astype(np.float32)

    def _refuse_cut_episodes(self) -> None:
        is_cut = (self.next == NO_DECISION) & (self._played.next[self._entries] != NO_DECISION)
        if is_cut.any():
            first = is_cut.argmax()
            raise ArgumentError(
                f"this selection leaves out later decisions of seat {self.seat[first]} in game {self.game[first]}:"
                " select by game, seat or agent, or compute on the whole rollout and select from the result"
            )


def transitions(
    records: Iterable[Record] | Record | FilePath,
    *,
    games_per_batch: int = 256,
    reward: Reward = "margin",
    licence_block: bool | None = None,
    engine: str | None = None,
) -> Iterator[Rollout]:
    """Yield stored games as one `Rollout` after the other, so that a file of any size fits in memory.

    The games of one rollout have the same rules. `game` and `agent` count through all of them.

    Args:
        games_per_batch: The most games in a rollout.
        licence_block: As in `collect`, for each rollout by its own rules.

    The other arguments are those of `Rollout.from_records`.
    """
    size = whole_number("games_per_batch", games_per_batch, 1, 2**20)
    reward = checked_reward(reward)
    agent_numbers: dict[str, int] = {}
    for places, batch in batches(records_in(records), size):
        rollout = _replayed(batch, places, agent_numbers, reward, licence_block, engine)
        if len(rollout):
            yield rollout


def _replayed(
    records: list[Record],
    game_numbers: Array,
    agent_numbers: dict[str, int],
    reward: Reward,
    licence_block: bool | None,
    engine: str | None,
) -> Rollout:
    """Return the rollout of records whose scores a replay has confirmed. New names join `agent_numbers`."""
    has_block = flag("licence_block", licence_block, any(record.licences for record in records))
    decisions = sum(len(record.actions) for record in records)
    fits_in_memory(f"a rollout of {decisions:,} decisions", decisions * BYTES_PER_DECISION)
    made = []
    for places, group in batches(records, _REPLAYED_AT_ONCE):
        batch = RecordBatch(group, engine=engine, reward=reward, licence_block=has_block)
        log = StepLog(batch.games.copy())
        batch.finish()
        for actions in np.ascontiguousarray(batch.actions.T):
            log.step(actions)
        made.append((places, Decisions(log)))
    line_ups = np.zeros((len(records), MAX_PLAYERS), np.int64)
    for line_up, record in zip(line_ups, records, strict=True):
        line_up[: len(record.agents)] = [agent_numbers.setdefault(name, len(agent_numbers)) for name in record.agents]
    names = {name for record in records for name in record.agents}
    sources = {agent_numbers[name]: name for name in names if is_plain_name(name)}
    return Played(made, line_ups, sources, game_numbers, partial(list, records)).rollout()
