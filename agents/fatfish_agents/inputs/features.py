"""What the scorer network reads: the table, and for each legal action the table that it would leave."""

from typing import NamedTuple

import numpy as np

from fatfish_agents.inputs.columns import ACTION, TABLE, Inputs, column_names
from fatfish_env import View
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.machine import require_numba


class Features(NamedTuple):
    """The scorer's features for a batch of games.

    Attributes:
        table: float32 (games, 128), whose columns are named by `table_columns`.
        actions: float32 (games, 13, 72), whose columns are named by `action_columns`. Illegal actions have zeros.
        mask: bool (games, 13): the legal actions.
    """

    table: Array
    actions: Array
    mask: Array

    @property
    def table_columns(self) -> list[str]:
        """The name of each column of `table`, such as ``rows[0].worth``."""
        return list(column_names(TABLE))

    @property
    def action_columns(self) -> list[str]:
        """The name of each column of `actions`, such as ``catch.worth``."""
        return list(column_names(ACTION))


def features(view: View) -> Features:
    """Return what the scorer network reads, as padded arrays with named columns.

    No feature names a colour, a row or a slot, so swapping those changes nothing. A game in which the view's seat is
    not on turn has only zeros. This needs Numba.

    Args:
        view: Any number of games, as `Games.view` returns them.
    """
    if not isinstance(view, View):
        raise ArgumentError(f"features needs a View, such as games.view(), not {shown(view)}")
    require_numba("features")
    table, legal_actions, mask = scorer_inputs(view)
    actions = np.zeros((*mask.shape, legal_actions.shape[1]), np.float32)
    actions[mask] = legal_actions
    return Features(table, actions, mask)


def scorer_inputs(view: View) -> Inputs:
    """Return the same features without the padding: only the legal actions have an entry."""
    from fatfish_agents.inputs.scorer import compute_features

    return compute_features(view)
