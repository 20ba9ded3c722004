"""95% intervals whose unit is the deal. Each takes the count, sum and sum of squares of one value per deal."""

import math
from collections.abc import Sequence

from scipy.special import stdtrit

Interval = tuple[float, float]

_FEWEST_TO_STOP = 30
_PRIOR_SPREAD = 0.5
"""The squared deviations of two imagined deals, one won and one lost in every seat."""


def mean_interval(deals: float, total: float, squares: float) -> Interval:
    """Return Student's interval for a mean. One deal bounds nothing."""
    if deals < 2:
        return -math.inf, math.inf
    mean = total / deals
    half = _quantile(deals) * math.sqrt(max(squares - total * mean, 0) / (deals - 1) / deals)
    return mean - half, mean + half


def rate_interval(deals: float, total: float, squares: float) -> Interval:
    """Return Agresti and Coull's interval for a mean of shares from 0 to 1, at the effective sample size.

    A deal whose games are not all won or all lost varies less than a coin, so it counts as several tosses. Until the
    deals have shown that, each counts as one, which keeps the interval open at 0% and 100%.
    """
    if deals < 2:
        return 0.0, 1.0
    rate, quantile = total / deals, _quantile(deals)
    spread, coin_spread = max(squares - total * rate, 0), max(total * (1 - rate), 0)
    tosses = deals * (coin_spread + _PRIOR_SPREAD) / (spread + _PRIOR_SPREAD)
    centre = (tosses * rate + quantile**2 / 2) / (tosses + quantile**2)
    half = quantile * math.sqrt(centre * (1 - centre) / (tosses + quantile**2))
    return max(centre - half, 0.0), min(centre + half, 1.0)


def paired_interval(deals: float, total: float, squares: float, size: float) -> Interval:
    """Return the interval for a mean of paired differences between two agents.

    It is Student's interval after adding two imagined deals, one in which each agent leads by `size`. Similar agents
    differ in few deals, and without those two the interval would be too narrow, or closed.
    """
    return mean_interval(deals + 2, total, squares + 2 * size**2) if deals >= 2 else (-math.inf, math.inf)


def difference_interval(deals: float, total: float, squares: float) -> Interval:
    """Return the `paired_interval` of two agents' shares of the win, which differ by at most 1."""
    low, high = paired_interval(deals, total, squares, size=1)
    return max(low, -1.0), min(high, 1.0)


def reach(estimate: float, interval: Interval) -> float:
    """Return how far an interval extends from its estimate, on its longer side."""
    return max(estimate - interval[0], interval[1] - estimate)


def is_precise(deals: int, distance: float, precision: float) -> bool:
    """Return whether the stopping rule fires. It waits for enough deals that a calm start cannot mislead it."""
    return deals >= _FEWEST_TO_STOP and distance <= precision


def average_interval(estimates: Sequence[float], intervals: Sequence[Interval]) -> Interval:
    """Return the interval for the mean of independent estimates: each side's distances add in squares."""
    below = math.hypot(*(estimate - low for estimate, (low, _) in zip(estimates, intervals, strict=True)))
    above = math.hypot(*(high - estimate for estimate, (_, high) in zip(estimates, intervals, strict=True)))
    return (sum(estimates) - below) / len(estimates), (sum(estimates) + above) / len(estimates)


def _quantile(deals: float) -> float:
    return float(stdtrit(deals - 1, 0.975))
