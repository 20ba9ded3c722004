"""Plays a contest's blocks, wherever they run, and adds them up in one fixed order."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing

from fatfish_agents.arena.blocks import Block, Contest, Played
from fatfish_agents.parallel.workers import run_tasks
from fatfish_env.errors import ArgumentError, shown

Results = Generator[tuple[int, Played], None, None]


class Run:
    """A contest in progress. `tallies` has one entry for each table, and `deals` says how many each has counted.

    Blocks are counted in the order of their deals, however they arrive, so that sums, records and the moment at which
    a stopping rule fires are the same for any number of workers.
    """

    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        self.tallies = [table.empty_tally() for table in contest.tables]
        self.deals = [0] * len(contest.tables)
        self._early: dict[tuple[int, int], Played] = {}

    def restore(self, saved: Iterable[Played]) -> None:
        """Take blocks that were played before."""
        for played in saved:
            self._take(played, lambda played: False)

    @property
    def share_done(self) -> float:
        """The share of all deals that has been played."""
        early = sum(played.block.stop - played.block.first for played in self._early.values())
        return (sum(self.deals) + early) / sum(table.deals for table in self.contest.tables)

    def start(self, workers: int, ray: str | None) -> Results:
        """Check the settings and return the missing blocks' results, which are played as they are drawn."""
        missing = (block for block in self.contest.blocks() if self._is_missing(block))
        isolate = self.contest.move_timeout is not None
        return run_tasks(self.contest.play, missing, workers=workers, ray=ray, isolate=isolate)

    def collect(
        self,
        results: Results,
        arrived: Callable[[Played], object] = lambda played: None,
        counted: Callable[[Played], bool] = lambda played: False,
    ) -> None:
        """Add up the results. `arrived` hears of each block at once, `counted` in order; its True ends the run.

        After an error, the blocks that were waiting for an earlier one are counted too.
        """
        with closing(results):
            while True:
                try:
                    result = next(results, None)
                except BaseException:
                    for key in sorted(self._early):
                        counted(self._count(key))
                    raise
                if result is None:
                    return
                arrived(result[1])
                if self._take(result[1], counted):
                    return

    def _is_missing(self, block: Block) -> bool:
        return block.first >= self.deals[block.table] and (block.table, block.first) not in self._early

    def _take(self, played: Played, counted: Callable[[Played], bool]) -> bool:
        table = played.block.table
        if self._is_missing(played.block):
            self._early[table, played.block.first] = played
        while (key := (table, self.deals[table])) in self._early:
            if counted(self._count(key)):
                return True
        return False

    def _count(self, key: tuple[int, int]) -> Played:
        played = self._early.pop(key)
        self.tallies[played.block.table] += played.tally
        self.deals[played.block.table] += played.block.stop - played.block.first
        return played


def positive_number(what: str, value: object, below: float = math.inf) -> float | None:
    """Return an optional setting, if it is None or a number above 0 and under `below`."""
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < below:
        return float(value)
    limit = f" and below {below:g}" if below < math.inf else ""
    raise ArgumentError(f"{what} must be a number above 0{limit}, not {shown(value)}")
