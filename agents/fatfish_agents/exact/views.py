"""Telling views apart, so that each is looked up, or shown to an agent, only once."""

from collections.abc import Callable
from functools import cache

import numpy as np

from fatfish_env import View
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import mix

Policy = Callable[[View], Array]
"""Returns (games, 13): the probability of each action, for views of seats on turn."""


def view_keys(view: View, *more: Array) -> Array:
    """Return a 64-bit hash of all that each seat on turn knows, mistakes apart, and of any further columns.

    Saved equilibria hold these keys, so they must not change.
    """
    tokens = view.history_tokens(view.rules.deal_size)[0].reshape(len(view), -1).view(np.uint64)
    others = np.column_stack([view.hand, view.laid, view.licences, *more]).view(np.uint64)
    factors = _factors(tokens.shape[1] + others.shape[1])
    return np.asarray(tokens @ factors[: tokens.shape[1]] + others @ factors[tokens.shape[1] :])


@cache
def _factors(count: int) -> Array:
    return mix(np.zeros(1, np.uint64), np.arange(count))


def ask_once(policy: Policy, view: View) -> Array:
    """Return the policy's probabilities for each game, asking it only about the distinct views among them."""
    keys = view_keys(view, view.fiasco, view.mistakes)
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(policy(view[firsts])[places])
