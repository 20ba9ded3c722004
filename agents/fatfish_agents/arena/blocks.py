"""Tables, and the blocks of deals in which they are played. A block's games depend on nothing outside it."""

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
_BLOCKS, _BLOCKS_A_TABLE = 16, 4


@dataclass(frozen=True)
class Table:
    """Who plays whom, on which deals. Each deal is played once for each seat, with all agents moved on by one.

    Attributes:
        rules: The rules.
        agents: Indices of entrants. The first sits alone against copies of the second, unless the table is mixed.
        deals: How many.
        block_size: The deals of one block.
        stream: Keeps these deals apart from those of training.
        mixed: Each deal draws its own line-up from `agents`, as varied as their number allows.
        rated: The tally compares all pairs of seats.
    """

    rules: Rules
    agents: tuple[int, ...]
    deals: int
    block_size: int
    stream: str = "match"
    mixed: bool = False
    rated: bool = False

    def empty_tally(self) -> Tally:
        """Return the tally of no deals."""
        return Tally.empty(len(self.agents), self.rated)

    def line_up(self, deals: Array, seed: int) -> Array:
        """Return (deals * players, players): places in `agents`, for each seat of each game."""
        seats = np.arange(self.rules.players)
        if self.mixed:
            keys = mix(np.full(len(deals), stream_key(seed, f"{self.stream} line-ups")), deals)
            drawn = mix(keys[:, None], np.arange(len(self.agents))).argsort(1)[:, seats % len(self.agents)]
        else:
            drawn = np.tile(np.minimum(seats, 1), (len(deals), 1))
        return np.asarray(drawn[:, seats - seats[:, None]].reshape(-1, len(seats)))


class Block(NamedTuple):
    """The deals from `first` up to but excluding `stop`, at the table with this index."""

    table: int
    first: int
    stop: int


class Played(NamedTuple):
    """A finished block. The games and who had each seat come along only if they are to be recorded."""

    block: Block
    tally: Tally
    games: Games | None = None
    names: list[list[str]] | None = None


@dataclass(frozen=True)
class Contest:
    """All that a worker needs to play any block of a match or a tournament."""

    entrants: Sequence[Entrant]
    tables: Sequence[Table]
    seed: int
    move_timeout: float | None = None
    keeps_games: bool = False

    def blocks(self) -> Iterator[Block]:
        """Yield all blocks, taking the tables in turn so that an interrupted contest has some of each."""
        for number in range(max(math.ceil(table.deals / table.block_size) for table in self.tables)):
            for index, table in enumerate(self.tables):
                if (first := number * table.block_size) < table.deals:
                    yield Block(index, first, min(first + table.block_size, table.deals))

    def play(self, block: Block) -> Played:
        """Play one block."""
        table = self.tables[block.table]
        entrants, deals = [self.entrants[index] for index in table.agents], np.arange(block.first, block.stop)
        deal_ids, line_up = deals.repeat(table.rules.players), table.line_up(deals, self.seed)
        games = Games(table.rules, deal_ids=deal_ids, seed=self.seed, stream=table.stream)
        key = int(stream_key(self.seed, f"{table.stream} choices"))
        rngs = [np.random.Generator(np.random.PCG64([key, place, block.first])) for place in range(len(entrants))]
        tally = table.empty_tally()
        Referee(entrants, games, line_up, self.move_timeout).play(rngs, tally.counts)
        tally.add_games(games, line_up, deal_ids)
        if not self.keeps_games:
            return Played(block, tally)
        return Played(block, tally, games, np.array([entrant.name for entrant in entrants], object)[line_up].tolist())


def usual_block_size(entrants: Sequence[Entrant], players: int, deals: int, tables: int = 1) -> int:
    """Return a size that never depends on the workers: large for scripted agents, else small enough to share out."""
    if all(entrant.is_scripted for entrant in entrants):
        return min(deals, _SCRIPTED_GAMES // players)
    return min(math.ceil(deals / max(_BLOCKS / tables, _BLOCKS_A_TABLE)), _OTHER_GAMES // players)
