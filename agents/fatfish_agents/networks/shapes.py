"""What our two networks read and predict, and the sizes of their layers."""

from fatfish_agents.inputs.columns import ACTION_FEATURES, TABLE_FEATURES
from fatfish_env.actions import ACTIONS
from fatfish_env.layout import observation_size

POLICIES = ("scorer", "mlp")
MAX_WIDTH = 1024
WIN_SCALE = 3
"""Makes the `win` reward vary about as much as `margin` does, where training and the searches mix the two."""
WIN_WEIGHT = 0.5
"""The setting with which `ppo` was trained. The searches' utility is the same reward, so its values predict that."""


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
