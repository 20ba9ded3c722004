"""What is kept of played games: a few sums for each agent, whose size does not grow with the number of deals."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fatfish_env import Games
from fatfish_env.utils.arrays import Array

FIGURES = ("win_rate", "margin", "score")
WIN_RATE, MARGIN, SCORE = range(len(FIGURES))
COUNTS = ("games", "mistakes", "moves", "seconds")
GAMES, MISTAKES, MOVES, SECONDS = range(len(COUNTS))
MOMENTS = ("deals", "sum", "sum of squares")
SQUARES = MOMENTS.index("sum of squares")
GROUPS = 256
"""The ratings' bootstrap draws among this many groups of deals. A deal's group is its number modulo this."""


@dataclass(frozen=True)
class Tally:
    """Sums over some deals of one matchup. Its agents are numbered by their places in the matchup's list.

    Attributes:
        moments: (agents, FIGURES, MOMENTS), of an agent's mean figure in each deal that it played.
        counts: (agents, COUNTS). A game counts once for each seat that the agent had in it.
        ahead: (GROUPS, agents, agents): how often a seat of one agent finished ahead of a seat of another, a tie
            counting half. It has no groups unless the matchup is rated.
        differences: (FIGURES, MOMENTS), of the first agent's figure less the second's. Zero unless they are paired.
        reported: What the agents' `reported_counts` grew by, by place and name.
    """

    moments: Array
    counts: Array
    ahead: Array
    differences: Array = field(default_factory=lambda: np.zeros((len(FIGURES), len(MOMENTS))))
    reported: Counter[tuple[int, str]] = field(default_factory=Counter)

    @classmethod
    def empty(cls, agents: int, rated: bool) -> "Tally":
        """Return the tally of no deals."""
        moments, counts = np.zeros((agents, len(FIGURES), len(MOMENTS))), np.zeros((agents, len(COUNTS)))
        return cls(moments, counts, np.zeros((GROUPS if rated else 0, agents, agents)))

    def __add__(self, other: "Tally") -> "Tally":
        reported = self.reported.copy()
        reported.update(other.reported)  # Unlike +, this keeps a count of zero.
        moments, counts, ahead = self.moments + other.moments, self.counts + other.counts, self.ahead + other.ahead
        return Tally(moments, counts, ahead, self.differences + other.differences, reported)

    def has_same_games(self, other: "Tally") -> bool:
        """Return whether two tallies agree in every sum that the agents' actions decide."""
        same_counts = np.array_equal(self.counts[:, :SECONDS], other.counts[:, :SECONDS])
        return same_counts and np.allclose(self.moments, other.moments, rtol=1e-12, atol=1e-8)

    def add_games(self, games: Games, line_up: Array, deal_ids: Array) -> Array:
        """Count finished games, and return (FIGURES, deals, agents): each agent's mean figures in each deal.

        The games of a deal lie together, and there are as many of them as seats.
        """
        players, agents, scores = games.rules.players, len(self.counts), games.scores
        deals = len(games) // players
        cells = (line_up.reshape(deals, -1) + agents * np.arange(deals)[:, None]).ravel()

        def by_deal_and_agent(values: Array | None) -> Array:
            return np.bincount(cells, None if values is None else values.ravel(), deals * agents).reshape(deals, agents)

        seats = by_deal_and_agent(None)
        means = np.stack([by_deal_and_agent(values) for values in (games.win_shares, games.margins, scores)])
        means /= np.maximum(seats, 1)
        for figure, values in enumerate(means):
            self.moments[:, figure] += np.stack([(seats > 0).sum(0), values.sum(0), (values**2).sum(0)], axis=1)
        self.counts[:, GAMES] += seats.sum(0)
        if len(self.ahead):
            leads = (np.sign(scores[:, :, None] - scores[:, None, :]) + 1) / 2
            pairs = ((deal_ids % GROUPS)[:, None, None] * agents + line_up[:, :, None]) * agents + line_up[:, None, :]
            ahead = np.bincount(pairs.ravel(), leads.ravel(), self.ahead.size).reshape(self.ahead.shape)
            self.ahead[:] += ahead * (1 - np.eye(agents))
        return means

    def add_differences(self, differences: Array) -> None:
        """Count (FIGURES, deals): how much better the first of two paired agents did in each deal."""
        self.differences[:] += [[len(values), values.sum(), (values**2).sum()] for values in differences]
