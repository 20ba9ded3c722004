"""Telling views apart, so that each is looked up, or shown to an agent, only once."""

from collections.abc import Callable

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
    history = view.history
    columns = np.column_stack(
        [view.hand, view.laid, view.licences, view.starters, history.card, history.row, history.turn, *more]
    )
    return np.asarray(columns.view(np.uint64) @ mix(np.zeros(1, np.uint64), np.arange(columns.shape[1])))


def ask_once(policy: Policy, view: View) -> Array:
    """Return the policy's probabilities for each game, asking it only about the distinct views among them."""
    keys = view_keys(view, view.fiasco, view.mistakes)
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(policy(view[firsts])[places])
