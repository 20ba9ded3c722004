"""`solve`: an equilibrium of a small game, by CFR+ (Tammelin, 2014) on its sequence form."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from fatfish_agents.exact.equilibrium import EquilibriumAgent
from fatfish_agents.exact.tree import AllDeals, Decisions, Level, Tree, walk
from fatfish_agents.runs.folder import rules_data
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import Rules
from fatfish_env.rules import RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import real_number, whole_number

if TYPE_CHECKING:
    import pandas as pd

USUAL_PRECISION = 0.0001
_CHECK_GROWTH = 1.15
"""The exploitability is measured each time that the number of iterations has grown by this factor."""
_LEAST_PROBABILITY = 1e-30
"""No action of a stored strategy is less likely than this, so that float32 keeps it above 0."""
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

    def win_rates(self) -> Array:
        """Return seat 0's win rate if seat 1 plays a best response, if neither does, and if seat 0 does.

        A seat that plays no best response plays its average strategy.
        """
        first, second = self.average_plans()
        payoffs = self._wins @ second
        least = -self.decisions[1].best_values(-(first @ self._wins))[0]
        return np.array([least, first @ payoffs, self.decisions[0].best_values(payoffs)[0]])


class _Learner:
    """One seat's regrets, with the strategy that they give. It starts out playing uniformly."""

    def __init__(self, decisions: Decisions) -> None:
        self._levels = decisions.levels
        self._regrets = np.zeros(decisions.count)
        self._strategy = np.ones(decisions.count)
        self.plan = np.ones(decisions.count)
        self._match_regrets()
        self.plan_sum = self.plan.copy()

    def learn(self, values: Array, weight: float) -> None:
        """Update the regrets from the payoffs that end with each sequence. They are added up in place."""
        for level in reversed(self._levels):
            action_values = values[level.sequences]
            regrets = self._regrets[level.sequences]
            expected = np.add.reduceat(action_values * self._strategy[level.sequences], level.starts)
            np.add.at(values, level.parents, expected)
            np.maximum(regrets + action_values - expected.repeat(level.sizes), 0, out=regrets)
        self._match_regrets()
        self.plan_sum += weight * self.plan

    def _match_regrets(self) -> None:
        for level in self._levels:
            strategy = _normalised(self._regrets[level.sequences], level.starts, level.sizes)
            self._strategy[level.sequences] = strategy
            self.plan[level.sequences] = strategy * self.plan[level.parents].repeat(level.sizes)


def _normalised(weights: Array, starts: Array, sizes: Array) -> Array:
    """Return probabilities in proportion to the weights within each information set; even ones if all are 0."""
    weights = weights + _NEGLIGIBLE
    return np.asarray(weights / np.add.reduceat(weights, starts).repeat(sizes))


@dataclass(frozen=True)
class Solution:
    """An approximate equilibrium.

    Attributes:
        agent: An agent that plays it, in either seat. ``agent.save(path)`` writes it to a file.
        value: Seat 0's win rate when the agent plays itself.
        value_bounds: The game's true value lies between these: each is what a best response leaves to seat 0.
        exploitability: The agent's exact exploitability.
        iterations: How many iterations of CFR+ were made.
        ends: The number of terminal histories, each a deal together with a legal line of play.
    """

    agent: EquilibriumAgent
    value: float
    value_bounds: tuple[float, float]
    exploitability: float
    iterations: int
    ends: int
    _checks: list[tuple[int, float, float, float]] = field(repr=False, compare=False)

    @property
    def curve(self) -> "pd.DataFrame":
        """The solver's progress: ``iterations``, ``seconds`` since the call, ``exploitability`` and ``value``."""
        import pandas as pd

        return pd.DataFrame(self._checks, columns=["iterations", "seconds", "exploitability", "value"])

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish solve --json`` prints."""
        figures = {name: getattr(self, name) for name in ("value", "exploitability", "iterations", "ends")}
        more = {"value_bounds": list(self.value_bounds), "rules": rules_data(self.agent.rules)}
        return {"format": "fatfish-solution", "version": 1} | figures | more

    def __str__(self) -> str:
        low, high = self.value_bounds
        return (
            f"The game has {self.ends:,} terminal histories. After {self.iterations:,} iterations of CFR+, "
            f"the strategy is exploitable by {self.exploitability:z.6f}.\n"
            f"Seat 0 wins {self.value:.4%} with it; in an exact equilibrium, between {low:.4%} and {high:.4%}."
        )


def solve(
    rules: RulesLike, *, precision: float | None = None, iterations: int | None = None, progress: bool = False
) -> Solution:
    """Find an equilibrium of a small two-player game by CFR+. The seats play for the win, and make no mistakes.

    Args:
        rules: `Rules`, ``"tiny"``, ``"small"`` or a file of rules.
        precision: Stop once the exploitability is at most this: by default 0.0001, unless `iterations` is given.
        iterations: Stop after so many iterations at the latest.
        progress: Show a progress bar on standard error.

    Raises:
        ArgumentError: The game is too large, or has more than two players.
    """
    began = time.perf_counter()
    rules = resolve_rules(rules)
    last = math.inf if iterations is None else whole_number("iterations", iterations, 1)
    usual = USUAL_PRECISION if iterations is None else 0.0
    goal = usual if precision is None else real_number("precision", precision, 1e-9, 0.5)
    parts, histories = _walk_all(rules, progress)
    checks: list[tuple[int, float, float, float]] = []
    done = 0
    with progress_bar("CFR+", progress) as show:
        while True:
            low, value, high = np.sum([part.win_rates() for part in parts], axis=0).tolist()
            reached = (high - low) / 2
            checks.append((done, time.perf_counter() - began, reached, value))
            is_finished = reached <= goal or done == last
            show(1 if is_finished else max(done / last, math.sqrt(goal / reached)), f"exploitability {reached:.6f}")
            if is_finished:
                return Solution(_agent(rules, parts), value, (low, high), reached, done, histories, checks)
            done = int(min(math.ceil(done * _CHECK_GROWTH) or 1, last))
            for part in parts:
                while part.iterations < done:
                    part.iterate()


def _walk_all(rules: Rules, progress: bool) -> tuple[list[CfrPlus], int]:
    """Return a solver for each part of the game, and the number of its terminal histories."""
    deals = AllDeals(rules, keeps_trees=True)
    parts = []
    histories = 0
    with progress_bar("Tree", progress) as show:
        for games, probabilities in deals:
            tree = walk(games, probabilities, [0, 1], {})
            parts.append(CfrPlus(tree))
            histories += len(tree.payoffs)
            show(len(parts) / len(deals), f"{histories:,} terminal histories")
    return parts, histories


def _agent(rules: Rules, parts: list[CfrPlus]) -> EquilibriumAgent:
    tables = [(np.zeros(0, np.uint64), np.zeros(0, int), np.zeros(0))]  # A game may have no choices at all.
    for part in parts:
        for decisions, plan in zip(part.decisions, part.average_plans(), strict=True):
            tables += [_by_view(level, plan[level.sequences]) for level in decisions.levels]
    keys, sizes, weights = map(np.concatenate, zip(*tables, strict=True))
    return EquilibriumAgent(rules, keys, sizes, weights)


def _by_view(level: Level, plan: Array) -> tuple[Array, Array, Array]:
    """Return the keys, sizes and probabilities of a strategy that needs no memory, and plays the same games as `plan`.

    Information sets with one view differ only in when the seat drew which of its cards, and that has no bearing on
    the future. So their strategies can be averaged, each weighted by how often the seat gets there.
    """
    keys, firsts, views = np.unique(level.keys, return_index=True, return_inverse=True)
    sizes = level.sizes[firsts]
    starts = sizes.cumsum() - sizes
    places = np.arange(len(plan)) + (starts[views] - level.starts).repeat(level.sizes)
    visits = np.bincount(places, plan * level.weights.repeat(level.sizes))
    return keys, sizes, _normalised(visits, starts, sizes).clip(_LEAST_PROBABILITY, 1)
