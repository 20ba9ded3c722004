"""Who plays whom on which deals, the blocks in which those are played, and how the blocks add up.

A block's games depend on nothing outside it, so any worker can play any block, and a resumed contest the missing ones.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fatfish_agents.arena.entrants import Entrant
from fatfish_agents.arena.referee import COUNTS, FIGURES, GROUPS, MOMENTS, WIN_RATE, Referee, Tally
from fatfish_agents.arena.statistics import Interval, difference_interval, is_precise, rate_interval, reach
from fatfish_env import Games, Rules
from fatfish_env.contracts import is_batched
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import mix, stream_key

MAX_DEALS = 10**12
MAX_BLOCK_SIZE = 100_000
_SCRIPTED_GAMES = 8192
_BATCHED_GAMES = 256
_OTHER_GAMES = 1024
"""The most games in a block of the usual size: between scripted agents, with a `batched` one, and otherwise."""
_FEWEST_BLOCKS = 16
_FEWEST_BLOCKS_PER_MATCHUP = 4
"""Other agents' games are split into at least so many blocks, so that workers can share them."""


@dataclass(frozen=True)
class Matchup:
    """Who plays whom, on which deals. Each deal is played once for each seat, with all agents moved on by one.

    Attributes:
        agents: Indices of entrants. The first sits alone against copies of the last, unless `mixed` says otherwise.
        block_size: The deals of one block.
        stream: Keeps these deals apart from those of training.
        mixed: Each deal draws its own line-up from `agents`, as varied as their number allows.
        rated: The tally compares all pairs of seats.
        paired: There are three agents, and the second plays every deal too, in place of the first.
    """

    rules: Rules
    agents: tuple[int, ...]
    deals: int
    block_size: int
    stream: str = "match"
    mixed: bool = False
    rated: bool = False
    paired: bool = False

    def empty_tally(self) -> Tally:
        """Return the tally of no deals."""
        agents = len(self.agents)
        ahead = np.zeros((GROUPS if self.rated else 0, agents, agents))
        return Tally(np.zeros((agents, len(FIGURES), len(MOMENTS))), np.zeros((agents, len(COUNTS))), ahead)

    def line_up(self, deals: Array, seed: int) -> Array:
        """Return (deals * players, players): for each seat of each game, a place among the agents that meet."""
        seats = np.arange(self.rules.players)
        if self.mixed:
            keys = mix(np.full(len(deals), stream_key(seed, f"{self.stream} line-ups")), deals)
            drawn = mix(keys[:, None], np.arange(len(self.agents))).argsort(1)[:, seats % len(self.agents)]
        else:
            drawn = np.tile(np.minimum(seats, 1), (len(deals), 1))
        return np.asarray(drawn[:, seats - seats[:, None]].reshape(-1, len(seats)))


class Block(NamedTuple):
    """The deals from `first` up to but excluding `stop`, of the matchup with this index."""

    matchup: int
    first: int
    stop: int

    @property
    def deals(self) -> int:
        """The number of deals in the block."""
        return self.stop - self.first


class PlayedBlock(NamedTuple):
    """A finished block. The games and who had each seat come along only if they are to be recorded."""

    block: Block
    tally: Tally
    games: Games | None = None
    names: list[list[str]] | None = None


@dataclass(frozen=True)
class Contest:
    """A match, a comparison or a tournament: all that a worker needs to play any of its blocks.

    A contest of one matchup may have a `precision`, which ends it once its headline figure is known so well.
    """

    entrants: Sequence[Entrant]
    matchups: Sequence[Matchup]
    seed: int
    move_timeout: float | None = None
    precision: float | None = None
    keeps_games: bool = False

    def blocks(self) -> Iterator[Block]:
        """Yield all blocks, taking the matchups in turn so that an interrupted contest has some of each."""
        for number in range(max(math.ceil(matchup.deals / matchup.block_size) for matchup in self.matchups)):
            for index, matchup in enumerate(self.matchups):
                if (first := number * matchup.block_size) < matchup.deals:
                    yield Block(index, first, min(first + matchup.block_size, matchup.deals))

    def trial_blocks(self) -> list[Block]:
        """Return one deal for each of the rules, if there are several, to find early an agent that fails under one."""
        rules = [matchup.rules for matchup in self.matchups]
        trials = [Block(rules.index(each), 0, 1) for each in dict.fromkeys(rules)]
        return trials if len(trials) > 1 else []

    def deal(self, block: Block) -> Games:
        """Return a block's games before their first move."""
        matchup = self.matchups[block.matchup]
        deal_ids = np.arange(block.first, block.stop).repeat(matchup.rules.players)
        return Games(matchup.rules, deal_ids=deal_ids, seed=self.seed, stream=matchup.stream)

    def play(self, block: Block) -> PlayedBlock:
        """Play one block."""
        matchup = self.matchups[block.matchup]
        entrants = [self.entrants[index] for index in matchup.agents]
        deals = np.arange(block.first, block.stop)
        key = int(stream_key(self.seed, f"{matchup.stream} choices"))
        tally = matchup.empty_tally()
        means = []
        for places in [[0, 2], [1, 2]] if matchup.paired else [list(range(len(entrants)))]:
            # Paired agents get equal generators, and so does their opponent both times, which cancels more luck.
            rngs = {
                place: np.random.Generator(np.random.PCG64([key, role, block.first]))
                for role, place in enumerate(places)
            }
            games = self.deal(block)
            line_up = np.array(places)[matchup.line_up(deals, self.seed)]
            Referee(entrants, games, line_up, self.move_timeout, tally).play(rngs)
            means.append(tally.add_games(games, line_up, deals.repeat(matchup.rules.players))[..., places[0]])
        if matchup.paired:
            tally.add_differences(means[0] - means[1])
        if not self.keeps_games:
            return PlayedBlock(block, tally)
        names = np.array([entrant.name for entrant in entrants], object)
        return PlayedBlock(block, tally, games, names[line_up].tolist())


def usual_block_size(entrants: Sequence[Entrant], players: int, deals: int, matchups: int = 1) -> int:
    """Return a size that never depends on the workers: large for scripted agents, else small enough to share out."""
    if all(entrant.is_scripted for entrant in entrants):
        return min(deals, _SCRIPTED_GAMES // players)
    if any(is_batched(entrant.agent) for entrant in entrants):
        return min(deals, _BATCHED_GAMES // players)
    blocks = max(_FEWEST_BLOCKS / matchups, _FEWEST_BLOCKS_PER_MATCHUP)
    return min(math.ceil(deals / blocks), _OTHER_GAMES // players)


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
        matchup = played.block.matchup
        counted = []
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
        if self.contest.matchups[0].paired:
            deals, total, squares = self.tallies[0].differences[WIN_RATE].tolist()
            return total / deals, difference_interval(deals, total, squares)
        deals, total, squares = self.tallies[0].moments[0, WIN_RATE].tolist()
        return total / deals, rate_interval(deals, total, squares)

    def progress(self) -> tuple[float, str]:
        """Return the share of the work that is done, and a note for a progress bar."""
        waiting = sum(played.block.deals for played in self._waiting.values())
        share = (sum(self.deals) + waiting) / sum(matchup.deals for matchup in self.contest.matchups)
        note = f"{sum(self.deals):,} deals"
        first = self.contest.matchups[0]
        if len(self.deals) == 1 and self.deals[0] and not first.rated:
            estimate, interval = self.headline()
            distance = reach(estimate, interval)
            note += f", {'difference' if first.paired else 'win rate'} {estimate:.1%} +- {distance:.1%}"
            if self.contest.precision is not None:  # An interval narrows with the root of the deals.
                share = max(share, min(0.99, (self.contest.precision / distance) ** 2))
        return 1.0 if self.is_precise else share, note

    def _count(self, key: tuple[int, int]) -> PlayedBlock:
        played = self._waiting.pop(key)
        self.tallies[played.block.matchup] += played.tally
        self.deals[played.block.matchup] += played.block.deals
        return played
