"""The sizes of the networks' inputs and layers."""

from fatfish_env.engine.layout import observation_size
from fatfish_env.engine.state import ACTIONS

POLICIES = ("scorer", "mlp")
MAX_WIDTH = 1024
TABLE_FEATURES = 128
ACTION_FEATURES = 72
FEATURES = TABLE_FEATURES + ACTIONS * ACTION_FEATURES


def input_size(policy: str, licence_block: bool) -> int:
    """Return how many numbers a policy reads."""
    return FEATURES if policy == "scorer" else observation_size(licence_block)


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
