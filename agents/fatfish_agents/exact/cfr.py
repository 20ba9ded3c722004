"""CFR+ on the sequence form of a two-player game."""

import numpy as np
from scipy.sparse import csr_array

from fatfish_agents.exact.tree import Decisions, Tree
from fatfish_env.utils.arrays import Array

_NEGLIGIBLE = 1e-40


class CfrPlus:
    """Regret matching+ with alternating updates. In the average, an iteration weighs the square of its number.

    A strategy is held as a *realisation plan*: for each sequence, the product of the probabilities of its actions.
    """

    def __init__(self, tree: Tree) -> None:
        self.decisions = tree.decisions
        counts = tree.decisions[0].count, tree.decisions[1].count
        self._wins = csr_array((tree.payoffs, tuple(tree.sequences.T.astype(np.int32))), counts)
        self._wins.eliminate_zeros()
        self._seats = [_Learner(decisions) for decisions in tree.decisions]
        self.iterations = 0

    def iterate(self) -> None:
        """Let each seat in turn learn against the other's present strategy."""
        self.iterations += 1
        first, second = self._seats
        first.learn(self._wins @ second.plan, self.iterations**2)
        second.learn(-(first.plan @ self._wins), self.iterations**2)

    def average_plans(self) -> list[Array]:
        """Return each seat's average strategy, which approaches an equilibrium."""
        return [seat.plan_sum / seat.plan_sum[0] for seat in self._seats]

    def first_seats_wins(self) -> Array:
        """Return seat 0's wins with the average strategies: against a best response, as they are, and as one."""
        first, second = self.average_plans()
        payoffs = self._wins @ second
        least = -self.decisions[1].best_values(-(first @ self._wins))[0]
        return np.array([least, first @ payoffs, self.decisions[0].best_values(payoffs)[0]])


class _Learner:
    """One seat's regrets, with the strategy that they give. It starts out playing uniformly."""

    def __init__(self, decisions: Decisions) -> None:
        self._levels = decisions.levels
        self._regrets, self._strategy = np.zeros(decisions.count), np.ones(decisions.count)
        self.plan = np.ones(decisions.count)
        self._match_regrets()
        self.plan_sum = self.plan.copy()

    def learn(self, values: Array, weight: float) -> None:
        """Update the regrets from the payoffs that end with each sequence. They are added up in place."""
        for level in reversed(self._levels):
            of_actions, regrets = values[level.sequences], self._regrets[level.sequences]
            expected = np.add.reduceat(of_actions * self._strategy[level.sequences], level.starts)
            np.add.at(values, level.parents, expected)
            np.maximum(regrets + of_actions - expected.repeat(level.sizes), 0, out=regrets)
        self._match_regrets()
        self.plan_sum += weight * self.plan

    def _match_regrets(self) -> None:
        for level in self._levels:
            strategy = normalised(self._regrets[level.sequences], level.starts, level.sizes)
            self._strategy[level.sequences] = strategy
            self.plan[level.sequences] = strategy * self.plan[level.parents].repeat(level.sizes)


def normalised(weights: Array, starts: Array, sizes: Array) -> Array:
    """Return probabilities in proportion to the weights within each information set; even ones if all are 0."""
    weights = weights + _NEGLIGIBLE
    return np.asarray(weights / np.add.reduceat(weights, starts).repeat(sizes))
