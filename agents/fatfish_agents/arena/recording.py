"""A match's games as a file of records, which a resumed match continues."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from fatfish_agents.arena.blocks import Block, Contest, Played
from fatfish_env import FormatError, Record, RecordWriter, read_records


class Recorder:
    """Writes a match's blocks in the order of their deals."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self._has_warned = False

    @contextmanager
    def opened(self, contest: Contest, saved: Sequence[Block], is_resumed: bool) -> Iterator[list[Block]]:
        """Open the file, and yield those of the `saved` blocks whose games it has. The others must be played again."""
        players, unbroken = contest.matchups[0].rules.players, _unbroken(saved)
        found = self._count_games(contest, players * unbroken[-1].stop if unbroken else 1) if is_resumed else 0
        kept = [block for block in unbroken if players * block.stop <= found]
        keep = players * kept[-1].stop if kept else 0
        with RecordWriter(self.path, overwrite=self.overwrite or found > 0, keep=keep) as self._writer:
            if lacking := sum(block.deals for block in saved[len(kept) :]):
                warnings.warn(f"{self.path} lacks {lacking:,} of the saved deals, which are played again", stacklevel=1)
            yield kept

    def write(self, played: Played) -> None:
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

    def _count_games(self, contest: Contest, limit: int) -> int:
        """Return how many readable games the file begins with, up to `limit`; 0 if it is not this match's file."""
        deck, count = contest.deal(Block(0, 0, 1)).records()[0].deck, 0
        agent, opponent = (entrant.name for entrant in contest.entrants)
        with suppress(FormatError):
            for record in islice(read_records(self.path), limit):
                if count == 0 and (record.deck != deck or tuple(record.agents or ())[:2] != (agent, opponent)):
                    break
                count += 1
        return count


def _unbroken(blocks: Sequence[Block]) -> list[Block]:
    """Return the blocks, which are in order, up to the first gap in their deals."""
    return [block for number, block in enumerate(blocks) if block.first == number * blocks[0].deals]


def _mostly_repeated(records: list[Record], players: int) -> bool:
    """Return whether most deals have two games with the same actions."""
    deals = [records[first : first + players] for first in range(0, len(records), players)]
    return 2 * sum(len({game.actions for game in games}) < players for games in deals) > len(deals)
