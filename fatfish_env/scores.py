"""The margin: how a seat's score compares with the other seats' scores."""

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.utils.arrays import Array


def margins(scores: ArrayLike) -> Array:
    """Return each seat's score less the mean of the other seats' scores. The seats are the last axis."""
    scores = np.asarray(scores, np.float64)
    players = scores.shape[-1]
    total = scores @ np.ones(players)  # many times faster than `sum` along so short an axis
    return np.asarray((players * scores - total[..., None]) / (players - 1))
