"""What is kept of played games: a few sums for each agent, whose size does not grow with the number of deals."""

from dataclasses import dataclass

import numpy as np

from fatfish_env import Games
from fatfish_env.utils.arrays import Array

FIGURES = ("win_rate", "margin", "score")
COUNTS = ("games", "mistakes", "moves", "seconds")
GAMES, MISTAKES, MOVES, SECONDS = range(len(COUNTS))
GROUPS = 256
"""The ratings' bootstrap draws among this many groups of deals. A deal's group is its number modulo this."""


@dataclass(frozen=True)
class Tally:
    """Sums over some deals of one table. Its agents are numbered by their places in the table's list.

    Attributes:
        moments: (agents, FIGURES, 3): over the deals that an agent played, their count, and the sum and the sum of
            squares of its mean figure in each.
        counts: (agents, COUNTS). A game counts once for each seat that the agent had in it.
        ahead: (GROUPS, agents, agents): how often a seat of one agent finished ahead of a seat of another, a tie
            counting half. It has no groups unless the table is rated.
    """

    moments: Array
    counts: Array
    ahead: Array

    @classmethod
    def empty(cls, agents: int, rated: bool) -> "Tally":
        """Return the tally of no deals."""
        shapes = (agents, len(FIGURES), 3), (agents, len(COUNTS)), (GROUPS * rated, agents, agents)
        return cls(*(np.zeros(shape) for shape in shapes))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.moments + other.moments, self.counts + other.counts, self.ahead + other.ahead)

    def add_games(self, games: Games, line_up: Array, deal_ids: Array) -> None:
        """Count finished games. Those of a deal lie together, and there are as many of them as seats."""
        players, agents, scores = games.rules.players, len(self.counts), games.scores
        margins = (players * scores - (scores @ np.ones(players))[:, None]) / (players - 1)
        cells = (line_up.reshape(-1, players**2) + agents * np.arange(len(games) // players)[:, None]).ravel()
        size = agents * len(games) // players
        seats = np.bincount(cells, minlength=size).reshape(-1, agents)
        for figure, values in enumerate((games.win_shares, margins, scores)):
            means = np.bincount(cells, values.ravel(), size).reshape(-1, agents) / np.maximum(seats, 1)
            self.moments[:, figure] += np.stack([(seats > 0).sum(0), means.sum(0), (means**2).sum(0)], axis=1)
        self.counts[:, GAMES] += seats.sum(0)
        if len(self.ahead):
            leads = (np.sign(scores[:, :, None] - scores[:, None, :]) + 1) / 2
            cells = ((deal_ids % GROUPS)[:, None, None] * agents + line_up[:, :, None]) * agents + line_up[:, None, :]
            pairs = np.bincount(cells.ravel(), leads.ravel(), self.ahead.size).reshape(self.ahead.shape)
            self.ahead[:] += pairs * (1 - np.eye(agents))
