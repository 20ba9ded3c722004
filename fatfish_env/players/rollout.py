"""Whole games as arrays with one entry for each decision, and the returns and advantages along each seat's own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.batch import Reward, checked_reward
from fatfish_env.errors import ArgumentError
from fatfish_env.formats.reading import FilePath
from fatfish_env.formats.records import RecordBatch, batches, records_in
from fatfish_env.games import Record
from fatfish_env.players.extras import Extras
from fatfish_env.players.minari_dataset import write_dataset
from fatfish_env.players.played import BYTES_PER_DECISION, NO_DECISION, Played, StepLog
from fatfish_env.players.registry import is_plain_name
from fatfish_env.rules import MAX_PLAYERS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import Selection, fits_in_memory, flag, real_number, selected, whole_number

_REPLAYED_AT_ONCE = 1024
"""How many stored games make a batch. Each is padded to the longest among them."""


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
    _is_selection: bool

    @classmethod
    def from_records(
        cls,
        records: Iterable[Record] | Record | FilePath,
        *,
        reward: Reward = "margin",
        licence_block: bool | None = None,
        engine: str | None = None,
    ) -> "Rollout":
        """Return the rollout of stored games, or of a file of them. They may have different rules. It has no extras.

        `agent` numbers the names in the records in the order in which they first appear. By default the observations
        describe the licences if any game has some. The other arguments are those of `collect`.
        """
        reward = checked_reward(reward)
        stored = list(records_in(records))
        if not stored:
            raise ArgumentError("there are no records to make a rollout of")
        return _replayed(stored, np.arange(len(stored)), {}, licence_block, reward=reward, engine=engine)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<Rollout of {len(self)} decisions in {len(np.unique(self.game))} games>"

    def __getitem__(self, selection: Selection) -> "Rollout":
        """Return the decisions that an index, a slice, a list of indices or a mask selects."""
        chosen = selected(selection, len(self), "decisions")
        columns = {name: getattr(self, name)[chosen] for name in self._played.columns}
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
        places = np.full(len(self._played) + 1, NO_DECISION)  # NO_DECISION indexes the spare last place.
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
        return [records[number] for number in (np.unique(self.game) if self._is_selection else self._played.numbers)]

    def to_minari(self, dataset_id: str, **metadata: Any) -> Any:
        """Write a Minari dataset with one episode for each seat of each game, and return it.

        The masks are in ``infos["action_mask"]``. The dataset has an environment if all its episodes were played under
        the same rules against the same opponents, and those were given by name. It needs the extra ``minari``.
        The id, such as ``"fatfish/ppo-v0"``, must be new. `metadata`, such as ``author``, is passed on to Minari.
        """
        episodes = [self[padded[padded != NO_DECISION]] for padded in self.episodes()]
        return write_dataset(dataset_id, episodes, self._played, metadata)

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

    A rollout has up to `games_per_batch` games, with the same rules, which decide the default of `licence_block`.
    `game` and `agent` count through all rollouts. The other arguments are those of `Rollout.from_records`.
    """
    size = whole_number("games_per_batch", games_per_batch, 1, 2**20)
    agent_numbers: dict[str, int] = {}
    for places, batch in batches(records_in(records), size):
        rollout = _replayed(batch, places, agent_numbers, licence_block, reward=reward, engine=engine)
        if len(rollout):
            yield rollout


def _replayed(
    records: list[Record], numbers: Array, agent_numbers: dict[str, int], licence_block: bool | None, **options: Any
) -> Rollout:
    """Return the rollout of records, which `numbers` names. New agents join `agent_numbers`."""
    options["licence_block"] = flag("licence_block", licence_block, any(record.licences for record in records))
    decisions = sum(len(record.actions) for record in records)
    fits_in_memory(f"a rollout of {decisions:,} decisions", decisions * BYTES_PER_DECISION)
    line_ups = np.zeros((len(records), MAX_PLAYERS), np.int64)
    for line_up, record in zip(line_ups, records, strict=True):
        line_up[: len(record.agents)] = [agent_numbers.setdefault(name, len(agent_numbers)) for name in record.agents]
    names = {agent_numbers[name]: name for record in records for name in record.agents}
    sources = {agent: name for agent, name in names.items() if is_plain_name(name)}
    logs = ((places, _log(RecordBatch(group, **options))) for places, group in batches(records, _REPLAYED_AT_ONCE))
    return whole_rollout(Played(logs, numbers, line_ups, names, sources))


def _log(batch: RecordBatch) -> StepLog:
    log = StepLog(batch.games.copy())
    batch.finish()  # This confirms the actions and the scores.
    for actions in np.ascontiguousarray(batch.actions.T):
        log.step(actions)
    return log


def whole_rollout(played: Played) -> Rollout:
    """Return the rollout of all decisions in some games."""
    return Rollout(_played=played, _entries=np.arange(len(played)), _is_selection=False, **played.columns)
