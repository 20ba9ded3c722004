"""A trained network as an agent. Playing needs no torch."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from fatfish_agents.networks.checkpoint import DESCRIPTION, WEIGHTS, Network, load_network
from fatfish_agents.requirements import real_number, require_numba
from fatfish_env import View
from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys, mix

SHIPPED = Path(__file__).parents[1] / "models" / "ppo-v1"


class NetworkAgent:
    """Plays the action that a network likes best, or with a `temperature` above 0 draws from its policy."""

    def __init__(self, network: Network, name: str = "network", *, temperature: float = 0.0) -> None:
        self.network, self.name = network, name
        self.temperature = real_number("temperature", temperature, 0, 100)
        if network.policy == "scorer":
            require_numba(f"agent {name}")
            from fatfish_agents.networks.inference import pack

            self.layers = pack(network)

    def logits(self, view: View) -> Array:
        """Return (games, 13), with minus infinity for the actions that are not legal."""
        if self.network.policy == "scorer":
            from fatfish_agents.networks.inference import score

            return score(self.layers, view)[0]
        signal, weights = view.observe(licence_block=self.network.licence_block), self.network.weights
        for layer in ("actor_in", "actor_hidden"):
            signal = np.tanh(signal @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"])
        return np.where(view.action_mask(), signal @ weights["actor_out.weight"].T + weights["actor_out.bias"], -np.inf)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        logits = self.logits(view)
        actions = draw_actions(logits / self.temperature, rng) if self.temperature else logits.argmax(1)
        return np.where(view.current_player == view.seat, actions, END_TURN)


def draw_actions(logits: Array, rng: np.random.Generator) -> Array:
    """Draw from the softmax of each line, by adding Gumbel noise."""
    bits = mix(draw_keys(rng, len(logits))[:, None], np.arange(ACTIONS)) >> np.uint64(12)
    return np.asarray((logits - np.log(-np.log((bits + 0.5) / 2**52))).argmax(1))


@cache
def shipped_network() -> Network:
    """Return the network that comes with the package."""
    return load_network(SHIPPED)


def shipped_agent(*, temperature: float = 0.0) -> NetworkAgent:
    """Return the agent `ppo`."""
    return NetworkAgent(shipped_network(), "ppo", temperature=temperature)


def checkpoint_loader(path: Path) -> Callable[..., NetworkAgent] | None:
    """Return what makes the agent of a run's folder, or of one of its two model files; None for other paths."""
    folder = path.parent if path.name in (DESCRIPTION, WEIGHTS) else path
    if not any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS)):
        return None
    return partial(NetworkAgent, load_network(folder), str(path))
