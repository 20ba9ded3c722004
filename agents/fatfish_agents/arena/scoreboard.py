"""Adds up a contest's blocks in one fixed order, and applies its stopping rule."""

from collections.abc import Iterator

from fatfish_agents.arena.blocks import Block, Contest, PlayedBlock
from fatfish_agents.arena.intervals import Interval, difference_interval, is_precise, rate_interval, reach
from fatfish_agents.arena.tallies import WIN_RATE


class Scoreboard:
    """The sums of a contest so far. `tallies` has an entry for each matchup, and `deals` says how many each counts.

    Blocks are counted in the order of their deals, however they arrive, so that sums, records and the moment at which
    the stopping rule fires are the same for any number of workers.
    """

    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        self.tallies = [matchup.empty_tally() for matchup in contest.matchups]
        self.deals = [0] * len(contest.matchups)
        self.is_precise = False
        self._waiting: dict[tuple[int, int], PlayedBlock] = {}

    def missing(self) -> Iterator[Block]:
        """Yield the blocks that have not arrived."""
        for block in self.contest.blocks():
            if block.first >= self.deals[block.matchup] and (block.matchup, block.first) not in self._waiting:
                yield block

    def add(self, played: PlayedBlock) -> list[PlayedBlock]:
        """Take a block, and return those that can now be counted, up to the one at which the stopping rule fires."""
        matchup, counted = played.block.matchup, []
        self._waiting[matchup, played.block.first] = played
        while not self.is_precise and (key := (matchup, self.deals[matchup])) in self._waiting:
            counted.append(self._count(key))
            if (precision := self.contest.precision) is not None:
                self.is_precise = is_precise(self.deals[0], reach(*self.headline()), precision)
        return counted

    def count_waiting(self) -> list[PlayedBlock]:
        """After an error, count and return the blocks that were waiting for an earlier one."""
        return [self._count(key) for key in sorted(self._waiting)]

    def headline(self) -> tuple[float, Interval]:
        """Return the first matchup's win rate with its interval; for paired agents, the difference of theirs."""
        tally, is_paired = self.tallies[0], self.contest.matchups[0].paired
        deals, total, squares = (tally.differences if is_paired else tally.moments[0])[WIN_RATE].tolist()
        return total / deals, (difference_interval if is_paired else rate_interval)(deals, total, squares)

    def progress(self) -> tuple[float, str]:
        """Return the share of the work that is done, and a note for a progress bar."""
        waiting = sum(played.block.deals for played in self._waiting.values())
        share = (sum(self.deals) + waiting) / sum(matchup.deals for matchup in self.contest.matchups)
        note, first = f"{sum(self.deals):,} deals", self.contest.matchups[0]
        if len(self.deals) == 1 and self.deals[0] and not first.rated:
            estimate, interval = self.headline()
            distance = reach(estimate, interval)
            note += f", {'difference' if first.paired else 'win rate'} {estimate:.1%} +- {distance:.1%}"
            share = max(share, min(0.99, ((self.contest.precision or 0) / distance) ** 2), self.is_precise)
        return share, note

    def _count(self, key: tuple[int, int]) -> PlayedBlock:
        played = self._waiting.pop(key)
        self.tallies[played.block.matchup] += played.tally
        self.deals[played.block.matchup] += played.block.deals
        return played
