"""Matchups, and the blocks of deals in which they are played. A block's games depend on nothing outside it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fatfish_agents.arena.entrants import Entrant
from fatfish_agents.arena.referee import Referee
from fatfish_agents.arena.tallies import Tally
from fatfish_env import Games, Rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import mix, stream_key

MAX_DEALS = 10**12
MAX_BLOCK_SIZE = 100_000
_SCRIPTED_GAMES, _OTHER_GAMES = 8192, 1024
"""The most games in a block of the usual size: between scripted agents, and between any others."""
_BLOCKS, _BLOCKS_A_MATCHUP = 16, 4
"""The fewest blocks that unscripted agents' games are split into: in all, and in each matchup."""


@dataclass(frozen=True)
class Matchup:
    """Who plays whom, on which deals. Each deal is played once for each seat, with all agents moved on by one.

    Attributes:
        rules: The rules.
        agents: Indices of entrants. The first sits alone against copies of the last, unless `mixed` says otherwise.
        deals: How many.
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
        return Tally.empty(len(self.agents), self.rated)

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
        """How many it has."""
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
        first_under = {matchup.rules: index for index, matchup in reversed(list(enumerate(self.matchups)))}
        return [Block(index, 0, 1) for index in sorted(first_under.values())] if len(first_under) > 1 else []

    def deal(self, block: Block) -> Games:
        """Return a block's games before their first move."""
        matchup = self.matchups[block.matchup]
        deal_ids = np.arange(block.first, block.stop).repeat(matchup.rules.players)
        return Games(matchup.rules, deal_ids=deal_ids, seed=self.seed, stream=matchup.stream)

    def play(self, block: Block) -> PlayedBlock:
        """Play one block."""
        matchup, deals = self.matchups[block.matchup], np.arange(block.first, block.stop)
        entrants, tally = [self.entrants[index] for index in matchup.agents], matchup.empty_tally()
        key, means = int(stream_key(self.seed, f"{matchup.stream} choices")), []
        for places in [[0, 2], [1, 2]] if matchup.paired else [list(range(len(entrants)))]:
            # Paired agents get equal generators, and so does their opponent both times, which cancels more luck.
            rngs = {
                place: np.random.Generator(np.random.PCG64([key, role, block.first]))
                for role, place in enumerate(places)
            }
            games, line_up = self.deal(block), np.array(places)[matchup.line_up(deals, self.seed)]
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
    return min(math.ceil(deals / max(_BLOCKS / matchups, _BLOCKS_A_MATCHUP)), _OTHER_GAMES // players)
