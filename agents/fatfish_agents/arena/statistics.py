"""95% intervals. Most take the count, the sum and the sum of squares of one value for each deal.

The games of one deal are not independent, which is why the deal is the unit. Similar agents differ in few deals, and a
short match may have none of them. So every interval counts two imagined deals as well, which keep it open.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

Interval = tuple[float, float]

UNBOUNDED = (-math.inf, math.inf)
_FEWEST_TO_STOP = 30
_PRIOR_SPREAD = 0.5
"""The squared deviations of two imagined deals, one won and one lost in every seat."""


def mean_interval(deals: float, total: float, squares: float, size: float = 1.0) -> Interval:
    """Return Student's interval for a mean, with two imagined deals that lie `size` above and below it.

    `size` is how far a rare deal may be from the usual ones. If all deals came out alike, the interval reaches about
    ``3 * size / deals`` to each side: an outcome that was never seen can have a chance of up to ``3 / deals``. With
    a `size` of 0 there are no imagined deals.
    """
    if deals < 2:
        return UNBOUNDED
    mean = total / deals
    spread = max(squares - total * mean, 0) + 2 * size**2
    count = deals + 2 if size else deals
    half = _quantile(count - 1) * math.sqrt(spread / (count - 1) / deals)
    return mean - half, mean + half


def sample_interval(values: np.ndarray) -> Interval:
    """Return the `mean_interval` of independent values. A rare one may be as far out as the farthest, or 1."""
    size = np.abs(values - values.mean()).max(initial=1)
    return mean_interval(len(values), float(values.sum()), float(values @ values), float(size))


def rate_interval(deals: float, total: float, squares: float) -> Interval:
    """Return Agresti and Coull's interval for a mean of shares from 0 to 1, at the effective sample size.

    A deal whose games are not all won or all lost varies less than a coin, so it counts as several tosses. Until the
    deals have shown that, each counts as one, which keeps the interval open at 0% and 100%.
    """
    if deals < 2:
        return 0.0, 1.0
    rate = total / deals
    quantile = _quantile(deals - 1)
    spread = max(squares - total * rate, 0)
    coin_spread = max(total * (1 - rate), 0)
    tosses = deals * (coin_spread + _PRIOR_SPREAD) / (spread + _PRIOR_SPREAD)
    centre = (tosses * rate + quantile**2 / 2) / (tosses + quantile**2)
    half = quantile * math.sqrt(centre * (1 - centre) / (tosses + quantile**2))
    return clipped((centre - half, centre + half), 0, 1)


def difference_interval(deals: float, total: float, squares: float) -> Interval:
    """Return the interval for a mean of paired differences between two agents' shares of the win."""
    return clipped(mean_interval(deals, total, squares, size=1), -1, 1)


def average_interval(estimates: Sequence[float], intervals: Sequence[Interval]) -> Interval:
    """Return the interval for the mean of independent estimates: each side's distances add in squares."""
    below = math.hypot(*(estimate - low for estimate, (low, _) in zip(estimates, intervals, strict=True)))
    above = math.hypot(*(high - estimate for estimate, (_, high) in zip(estimates, intervals, strict=True)))
    return (sum(estimates) - below) / len(estimates), (sum(estimates) + above) / len(estimates)


def widened_for_seeds(over_deals: Interval, cells: np.ndarray) -> Interval:
    """Return an interval over both seeds and deals, which is never narrower than the one `over_deals` alone.

    `cells` has an axis for each agent, and an estimate for each combination of their seeds, from deals of its own. So
    the means of an agent's seeds differ by the luck of both training and deals. This is Student's interval for them,
    or Welch's if several agents have seeds.
    """
    variances, freedoms = [], []
    for axis, seeds in enumerate(cells.shape):
        if seeds > 1:
            means = np.moveaxis(cells, axis, 0).reshape(seeds, -1).mean(1)
            variances.append(means.var(ddof=1) / seeds)
            freedoms.append(seeds - 1)
    if not any(variances):
        return over_deals
    shares = np.array(variances) / sum(variances)
    half = _quantile(1 / (shares**2 / freedoms).sum()) * math.sqrt(sum(variances))
    mean = float(cells.mean())
    return min(over_deals[0], mean - half), max(over_deals[1], mean + half)


def clipped(interval: Interval, low: float, high: float) -> Interval:
    """Return the part of an interval that lies from `low` to `high`."""
    return float(max(interval[0], low)), float(min(interval[1], high))


def reach(estimate: float, interval: Interval) -> float:
    """Return how far an interval extends from its estimate, on its longer side."""
    return max(estimate - interval[0], interval[1] - estimate)


def is_precise(deals: int, distance: float, precision: float) -> bool:
    """Return whether the stopping rule fires. It waits for enough deals that a calm start cannot mislead it."""
    return deals >= _FEWEST_TO_STOP and distance <= precision


def _quantile(degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))
