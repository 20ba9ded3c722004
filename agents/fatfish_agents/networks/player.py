"""A network as plain arrays, and as an agent. The scorer and the MLP play here without torch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fatfish_agents.inputs.columns import ACTION_FEATURES, TABLE_FEATURES
from fatfish_env import View
from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.layout import observation_size
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_actions
from fatfish_env.utils.checks import real_number
from fatfish_env.utils.machine import require_numba

POLICIES = ("scorer", "mlp")
"""The networks that PPO trains without being given a module."""
MAX_WIDTH = 1024
WIN_SCALE = 3
"""Makes the `win` reward vary about as much as `margin` does, where training and the searches mix the two."""
WIN_WEIGHT = 0.5
"""The share of `win` in the reward on which `ppo` was trained, and which its values therefore predict."""

Weights = dict[str, Array]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Network:
    """What a checkpoint holds.

    Attributes:
        policy: One of the checkpoints' `KINDS`, such as ``scorer``, or the name of a torch module's `Architecture`.
        width: The size of the hidden layers, or 0 for a torch module.
        licence_block: Whether it reads the licences.
        weights: The parameters and buffers, by their names in torch.
        probe: What a user's module answered in one game when these weights were saved, as `new_probe` wrote it.
    """

    policy: str
    width: int
    licence_block: bool
    weights: Weights
    probe: str = ""


def layer_sizes(policy: str, width: int, licence_block: bool) -> dict[str, tuple[int, int]]:
    """Return the numbers of inputs and outputs of each linear layer of the scorer or the MLP, by name."""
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


class PolicyAgent(ABC):
    """Plays the action that a network likes best, or with a `temperature` above 0 draws from its policy."""

    network: Network
    win_weight = WIN_WEIGHT
    """The share of `win` in the reward that its values predict."""

    def __init__(self, name: str, temperature: float) -> None:
        self.name = name
        self.temperature = real_number("temperature", temperature, 0, 100)

    @property
    def weights(self) -> Weights:
        """The arrays that decide how it plays. A result names their hash."""
        return self.network.weights

    @abstractmethod
    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Return the logits (games, 13), with minus infinity for the actions that are not legal, and the values."""

    def logits(self, view: View) -> Array:
        """Return (games, 13), with minus infinity for the actions that are not legal."""
        return self.logits_and_values(view)[0]

    def evaluate(self, view: View) -> tuple[Array, Array]:
        """Return the network's policy (games, 13), whatever the temperature, and its values (games,).

        A value is the training reward that the seat still expects. Where the seat is not on turn it is 0, and the
        policy is action 12.
        """
        logits, values = self.logits_and_values(view)
        return softmax(_on_turn(logits, view)), np.where(view.current_player == view.seat, values, 0)

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): the probability with which `act` takes each action."""
        logits = _on_turn(self.logits(view), view)
        return softmax(logits / self.temperature) if self.temperature else np.eye(ACTIONS)[logits.argmax(1)]

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        logits = self.logits(view)
        actions = draw_actions(logits / self.temperature, rng) if self.temperature else logits.argmax(1)
        return np.where(view.current_player == view.seat, actions, END_TURN)


class NetworkAgent(PolicyAgent):
    """Plays the scorer or the MLP."""

    def __init__(self, network: Network, name: str = "network", *, temperature: float = 0.0) -> None:
        super().__init__(name, temperature)
        self.network = network
        if network.policy == "scorer":
            require_numba(f"agent {name}")
            from fatfish_agents.networks.inference import stack_layers

            self.layers = stack_layers(network.weights)

    @staticmethod
    def weight_shapes(network: Network) -> Shapes:
        """Return the shape that each array of weights must have, for a network of this policy and width."""
        shapes: Shapes = {}
        for name, (inputs, outputs) in layer_sizes(network.policy, network.width, network.licence_block).items():
            shapes[f"{name}.weight"] = (outputs, inputs)
            shapes[f"{name}.bias"] = (outputs,)
        return shapes

    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Run the network."""
        if self.network.policy == "scorer":
            from fatfish_agents.networks.inference import score

            return score(self.layers, view)
        return self.logits(view), self._perceptron("critic", view)[:, 0]

    def logits(self, view: View) -> Array:
        """Return the logits alone, which spares the MLP's critic."""
        if self.network.policy == "scorer":
            return super().logits(view)
        return np.where(view.action_mask(), self._perceptron("actor", view), -np.inf)

    def _perceptron(self, role: str, view: View) -> Array:
        weights = self.network.weights
        signal = view.observe(licence_block=self.network.licence_block)
        for layer in (f"{role}_in", f"{role}_hidden"):
            signal = np.tanh(signal @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"])
        return np.asarray(signal @ weights[f"{role}_out.weight"].T + weights[f"{role}_out.bias"])


def _on_turn(logits: Array, view: View) -> Array:
    """Return float64 logits that leave only action 12 where the seat is not on turn."""
    waiting = np.where(np.arange(ACTIONS) == END_TURN, 0.0, -np.inf)
    return np.where((view.current_player == view.seat)[:, None], logits, waiting)


def softmax(logits: Array) -> Array:
    """Return the probabilities for each game's logits."""
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))
