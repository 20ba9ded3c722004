"""A match's games as a file of records, which a resumed match continues."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fatfish_agents.arena.blocks import Block, Contest, PlayedBlock
from fatfish_env import FormatError, Record, RecordWriter, read_records
from fatfish_env.utils.arrays import Array

_FOREIGN = -1
"""No hash has this value."""


class MatchRecorder:
    """Writes a match's blocks in the order of their deals."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self._has_warned = False

    @contextmanager
    def opened(self, contest: Contest, saved: Sequence[Block], is_resumed: bool) -> Iterator[list[Block]]:
        """Open the file, and yield those of the `saved` blocks whose games it has. The others must be played again."""
        found = np.fromiter(self._deals_in_file(contest) if is_resumed and self.path.is_file() else (), np.int64)
        may_replace = self.overwrite or _is_own(found, contest, saved)
        kept = list(_leading_blocks(found, contest, set(saved))) if may_replace else []
        keep = contest.matchups[0].rules.players * sum(block.deals for block in kept)
        with RecordWriter(self.path, overwrite=may_replace, keep=keep) as self._writer:
            if lacking := sum(block.deals for block in saved[len(kept) :]):
                warnings.warn(f"{self.path} lacks {lacking:,} of the saved deals, which are played again", stacklevel=1)
            yield kept

    def write(self, played: PlayedBlock) -> None:
        """Add a block's games, unless it was saved by an earlier run."""
        if played.games is None:
            return
        records = played.games.records(played.names)
        self._writer.write(records)
        if not self._has_warned and _mostly_repeated(records, played.games.rules.players):
            self._has_warned = True
            warnings.warn(
                f"{self.path} gets the same game several times: a match plays each deal once for each seat, and these "
                "agents play alike. As data, such copies leak between training and test sets. For distinct games, use "
                "fatfish_env.collect(...).records()",
                stacklevel=1,
            )

    def _deals_in_file(self, contest: Contest) -> Iterator[int]:
        """Yield a hash of each game's deal, or `_FOREIGN` for other rules or agents and for what cannot be read."""
        rules, names = contest.matchups[0].rules, {entrant.name for entrant in contest.entrants}
        try:
            for record in read_records(self.path):
                yield _deal_hash(record) if record.rules == rules and set(record.agents) == names else _FOREIGN
        except FormatError:
            yield _FOREIGN


def _deal_hash(record: Record) -> int:
    return hash(bytes(card.code for card in record.deck))


def _deal_hashes(contest: Contest, block: Block) -> list[int]:
    return [_deal_hash(record) for record in contest.deal(block).records()]


def _is_own(found: Array, contest: Contest, saved: Sequence[Block]) -> bool:
    """Return whether a file holds only what this match writes. It begins with whichever block was finished first."""
    (matchup,) = contest.matchups
    if not 0 < len(found) <= matchup.deals * matchup.rules.players or _FOREIGN in found:
        return False
    firsts = (0, *(block.first for block in saved))
    return any(found[0] in _deal_hashes(contest, Block(0, first, first + 1)) for first in firsts)


def _leading_blocks(found: Array, contest: Contest, saved: set[Block]) -> Iterator[Block]:
    """Yield the match's blocks for as long as each is saved and in its place in the file.

    With several workers, an interruption can leave gaps in the file, so counting its games would not do.
    """
    players = contest.matchups[0].rules.players
    for block in contest.blocks():
        in_file = found[players * block.first : players * block.stop].tolist()
        if block not in saved or in_file != _deal_hashes(contest, block):
            return
        yield block


def _mostly_repeated(records: list[Record], players: int) -> bool:
    """Return whether most deals have two games with the same actions."""
    deals = [records[first : first + players] for first in range(0, len(records), players)]
    return 2 * sum(len({game.actions for game in games}) < players for games in deals) > len(deals)
