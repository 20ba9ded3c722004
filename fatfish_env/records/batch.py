"""Replaying many records at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from fatfish_env.actions import NO_ACTION
from fatfish_env.errors import ArgumentError, FormatError, shown
from fatfish_env.games import Games
from fatfish_env.records.record import Record
from fatfish_env.rules import Rules
from fatfish_env.utils.arrays import Array


def each_record(records: Iterable[Record] | Record) -> Iterator[Record]:
    """Yield one record or many, and refuse anything else."""
    if isinstance(records, str | bytes) or not isinstance(records, Record | Iterable):
        raise ArgumentError(f"expected records, such as games.records(), not {shown(records)}")
    for record in [records] if isinstance(records, Record) else records:
        if not isinstance(record, Record):
            raise ArgumentError(f"expected a Record, such as game.record(), not {shown(record)}")
        yield record


def batches(records: Iterable[Record] | Record, size: int) -> Iterator[tuple[Array, list[Record]]]:
    """Take `size` records at a time, and yield those with equal rules together, with their places among all."""
    stream = enumerate(each_record(records))
    while chunk := list(islice(stream, size)):
        groups: dict[Rules, list[tuple[int, Record]]] = {}
        last_rules = None
        for place, record in chunk:
            if record.rules is not last_rules:  # Hashing rules is slow, and most neighbours share theirs.
                last_rules, group = record.rules, groups.setdefault(record.rules, [])
            group.append((place, record))
        for group in groups.values():
            yield np.array([place for place, _ in group]), [record for _, record in group]


class RecordBatch:
    """Records with equal rules, dealt as a batch of `games` that `steps` plays through."""

    def __init__(
        self,
        records: Sequence[Record],
        *,
        engine: str | None = None,
        reward: str = "margin",
        licence_block: bool | None = None,
    ) -> None:
        codes = bytes([card.code for record in records for card in record.deck])
        licences = [record.licences for record in records]
        self.games = Games.from_decks(
            records[0].rules,
            np.frombuffer(codes, np.int8).reshape(len(records), -1),
            licences=licences[0] if len(set(licences)) == 1 else licences,
            engine=engine,
            reward=reward,
            licence_block=licence_block,
        )
        self._scores = np.array([record.scores for record in records])
        lengths = np.array([len(record.actions) for record in records])
        self.actions = np.full((len(records), lengths.max()), NO_ACTION, np.int8)
        """(games, steps), padded with NO_ACTION."""
        taken = np.frombuffer(b"".join(bytes(record.actions) for record in records), np.int8)
        self.actions[np.arange(lengths.max()) < lengths[:, None]] = taken

    def steps(self) -> Iterator[tuple[Array, Array]]:
        """Take one step at a time, and yield the mask of the games that took it and their rewards.

        At the end, compare the scores with the records.
        """
        for step, actions in enumerate(self.actions.T):
            acts = actions != NO_ACTION
            if (acts & self.games.done).any():
                raise FormatError(f"the game is over after {step} actions, but more follow")
            yield acts, self.games.step(actions, where=acts)
        scores = self.games.scores
        for game in np.flatnonzero((scores != self._scores).any(1))[:1]:
            raise FormatError(
                f"the scores are {self._scores[game].tolist()}, but the actions give {scores[game].tolist()}"
            )

    def finish(self) -> Games:
        """Take all steps, and return the games."""
        for _ in self.steps():
            pass
        return self.games
