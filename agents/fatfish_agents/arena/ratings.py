"""Ratings on the Elo scale: a Bradley-Terry fit to who finished ahead of whom, with a bootstrap over deals."""

import math

import choix
import numpy as np

from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import mix, stream_key

ANCHOR_RATING = 1000.0
_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 400
_LEAST_WEIGHT = 0.02
"""A floor under the imagined results' random weights, which keeps every fit finite and quick."""


def fit_ratings(ahead: Array, anchor: int) -> tuple[Array, Array]:
    """Return each agent's rating and (agents, 2) 95% intervals, for a `Tally.ahead` over all agents.

    Only sums enter, so the order of games cannot matter. Each pair also gets one imagined tie, so that an agent that
    won or lost everything has a finite rating. The bootstrap gives every group of deals, and both halves of each
    imagined tie, a random exponential weight; the latter keeps such an agent's interval from closing.
    """
    groups, agents = ahead.shape[:2]
    tie = (1 - np.eye(agents)) / 2
    best = _fit(ahead.sum(0) + tie, None)
    keys = mix(np.full(_RESAMPLES, stream_key(0, "bootstrap")), np.arange(_RESAMPLES))
    uniform = ((mix(keys[:, None], np.arange(groups + agents**2)) >> np.uint64(12)) + 0.5) / 2**52
    fits = []
    for weights in -np.log(uniform):
        ties = tie * np.maximum(weights[groups:], _LEAST_WEIGHT).reshape(agents, agents)
        fits.append(_fit(np.tensordot(weights[:groups], ahead, 1) + ties, best))
    logits = np.array([best, *fits])
    ratings = ANCHOR_RATING + _ELO_PER_LOGIT * (logits - logits[:, [anchor]])
    return ratings[0].round(1), np.quantile(ratings[1:], [0.025, 0.975], axis=0).T.round(1)


def _fit(ahead: Array, start: Array | None) -> Array:
    return np.asarray(choix.ilsr_pairwise_dense(ahead, initial_params=start, max_iter=100_000, tol=1e-5))
