"""Means with their 95% intervals, as columns of a table."""

import numpy as np
from numpy.typing import ArrayLike

from fatfish_agents.arena.statistics import Interval, mean_interval, rate_interval, sample_interval


def mean_of(name: str, samples: ArrayLike) -> dict[str, float]:
    """Return `name`, `name_low` and `name_high` for the mean of independent samples."""
    values = np.asarray(samples, float)
    return columns(name, values.mean(), sample_interval(values))


def rate_of(name: str, shares: ArrayLike) -> dict[str, float]:
    """Return the same for shares from 0 to 1."""
    values = np.asarray(shares, float)
    return columns(name, values.mean(), rate_interval(len(values), values.sum(), values @ values))


def interval_around(mean: float, error: float, count: int, is_rate: bool = False) -> Interval:
    """Return the interval for a mean of `count` playouts, given its standard error."""
    squares = count * (mean**2 + (count - 1) * error**2)
    return (rate_interval if is_rate else mean_interval)(count, count * mean, squares)


def columns(name: str, estimate: float, interval: Interval) -> dict[str, float]:
    """Return a figure and its interval under the names that all tables use."""
    return {name: float(estimate), f"{name}_low": float(interval[0]), f"{name}_high": float(interval[1])}
