"""A trained network as an agent. Playing needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from fatfish_agents.networks.checkpoint import (
    RUN_FORMAT,
    RUN_SETTINGS,
    RUN_VERSION,
    Network,
    checkpoint_folder,
    load_network,
)
from fatfish_agents.networks.shapes import POLICIES, WIN_WEIGHT
from fatfish_env import View
from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.errors import FatFishError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_actions
from fatfish_env.utils.checks import real_number
from fatfish_env.utils.files import read_json
from fatfish_env.utils.machine import require_numba

SHIPPED = Path(__file__).parents[1] / "models" / "ppo-v1"


class PolicyAgent(ABC):
    """Plays the action that a network likes best, or with a `temperature` above 0 draws from its policy."""

    network: Network
    win_weight = WIN_WEIGHT
    """Of the reward that its values predict, as `champion` assumes it."""

    def __init__(self, name: str, temperature: float) -> None:
        self.name, self.temperature = name, real_number("temperature", temperature, 0, 100)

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
    """The scorer or the MLP, computed without torch."""

    def __init__(self, network: Network, name: str = "network", *, temperature: float = 0.0) -> None:
        super().__init__(name, temperature)
        self.network = network
        if network.policy == "scorer":
            require_numba(f"agent {name}")
            from fatfish_agents.networks.inference import pack

            self.layers = pack(network)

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
        signal, weights = view.observe(licence_block=self.network.licence_block), self.network.weights
        for layer in (f"{role}_in", f"{role}_hidden"):
            signal = np.tanh(signal @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"])
        return np.asarray(signal @ weights[f"{role}_out.weight"].T + weights[f"{role}_out.bias"])


def _on_turn(logits: Array, view: View) -> Array:
    """Return float64 logits that leave only action 12 where the seat is not on turn."""
    waiting = np.where(np.arange(ACTIONS) == END_TURN, 0.0, -np.inf)
    return np.where((view.current_player == view.seat)[:, None], logits, waiting)


def softmax(logits: Array) -> Array:
    """Return the probabilities for each line of logits."""
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))


@cache
def shipped_network() -> Network:
    """Return the network that comes with the package."""
    return load_network(SHIPPED)


def shipped_agent(*, temperature: float = 0.0) -> NetworkAgent:
    """Return the agent `ppo`."""
    return NetworkAgent(shipped_network(), "ppo", temperature=temperature)


def checkpoint_loader(path: Path) -> Callable[..., PolicyAgent] | None:
    """Return what makes the agent of a run's folder, or of one of its two model files; None for other paths."""
    if (folder := checkpoint_folder(path)) is None:
        return None
    network = load_network(folder)

    def module_agent(*, temperature: float = 0.0, trust: bool = False, policy: object = None) -> PolicyAgent:
        from fatfish_agents.networks.module_agent import checkpoint_agent

        agent = checkpoint_agent(network, folder, str(path), temperature=temperature, trust=trust, policy=policy)
        return _with_win_weight(agent, folder)

    def network_agent(*, temperature: float = 0.0, trust: bool = False) -> PolicyAgent:
        """Any run may be opened with `trust`, though this one needs none."""
        return _with_win_weight(NetworkAgent(network, str(path), temperature=temperature), folder)

    return network_agent if network.policy in POLICIES else module_agent


def _with_win_weight(agent: PolicyAgent, folder: Path) -> PolicyAgent:
    """Give an agent the `win_weight` of its run, if the run's settings lie beside the checkpoint."""
    with suppress(FatFishError, KeyError, TypeError):
        settings = read_json(folder / RUN_SETTINGS, {RUN_FORMAT: RUN_VERSION})["settings"]
        agent.win_weight = real_number("win_weight", settings["win_weight"], 0, 1)
    return agent
