"""What our two networks read and predict, and the sizes of their layers."""

from typing import NamedTuple

import numpy as np

from fatfish_env.actions import ACTIONS
from fatfish_env.layout import observation_size
from fatfish_env.utils.arrays import Array

POLICIES = ("scorer", "mlp")
MAX_WIDTH = 1024
TABLE_FEATURES = 128
ACTION_FEATURES = 72
WIN_SCALE = 3
"""Makes the `win` reward vary about as much as `margin` does, where training and the searches mix the two."""
WIN_WEIGHT = 0.5
"""The setting with which `ppo` was trained. The searches' utility is the same reward, so its values predict that."""


class Inputs(NamedTuple):
    """What the scorer reads. Only legal actions have a line in `actions`, game after game."""

    table: Array
    actions: Array
    masks: Array


def first_lines(masks: Array) -> Array:
    """Return where each game's lines start in `Inputs.actions`, and last their number."""
    starts = np.zeros(len(masks) + 1, np.int64)
    np.cumsum(np.einsum("ij->i", masks.view(np.uint8)), out=starts[1:])  # `sum` is slow along so short an axis
    return starts


def layer_sizes(policy: str, width: int, licence_block: bool) -> dict[str, tuple[int, int]]:
    """Return the inputs and outputs of each linear layer, by name."""
    trunk = 2 * width
    if policy == "mlp":
        size = observation_size(licence_block)
        actor = {"actor_in": (size, trunk), "actor_hidden": (trunk, trunk), "actor_out": (trunk, ACTIONS)}
        return actor | {"critic_in": (size, trunk), "critic_hidden": (trunk, trunk), "critic_out": (trunk, 1)}
    return {
        "trunk_in": (TABLE_FEATURES, trunk),
        "trunk_hidden": (trunk, trunk),
        "context": (trunk, width),
        "value": (trunk, 1),
        "head_in": (ACTION_FEATURES, width),
        "head_hidden": (width, width),
        "head_out": (width, 2),  # the action's logit, and what it adds to the value
    }
