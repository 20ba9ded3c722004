"""A run with all its names resolved: what any process needs in order to train it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fatfish_agents.networks.architectures import Architecture
from fatfish_agents.networks.checkpoint import save_network
from fatfish_agents.networks.module_agent import ModuleAgent, new_probe
from fatfish_agents.networks.player import POLICIES, Network, NetworkAgent, PolicyAgent, Weights
from fatfish_agents.training.optimiser import OptimiserFactory
from fatfish_agents.training.settings import Settings
from fatfish_env import Agent

Callback = Callable[[dict[str, float], PolicyAgent], object]


@dataclass(frozen=True)
class Plan:
    """The settings of a run, the objects that they name, and how `train` was asked to carry it out.

    Attributes:
        agents: The opponents of the league and of the curve, by their names in the settings.
        fingerprints: How those opponents played when the run began, apart from the shipped ones.
        start: The weights to begin with, if not new ones.
    """

    settings: Settings
    architecture: Architecture
    optimiser: OptimiserFactory
    agents: dict[str, Agent]
    fingerprints: dict[str, str | None]
    start: Weights | None
    folder: Path
    resume: bool
    device: str
    deals: int
    progress: bool
    callback: Callback | None

    def network(self, weights: Weights) -> Network:
        """Return the run's network with these weights."""
        policy = self.settings.policy
        return Network(
            policy, self.settings.width if policy in POLICIES else 0, bool(self.settings.licence_block), weights
        )

    def agent(self, weights: Weights, name: str | None = None, temperature: float = 0.0) -> PolicyAgent:
        """Return the run's agent with these weights, as its checkpoint would play."""
        network, name = self.network(weights), name or str(self.folder)
        agent: PolicyAgent
        if network.policy in POLICIES:
            agent = NetworkAgent(network, name, temperature=temperature)
        else:
            agent = ModuleAgent(network, self.architecture, name, temperature=temperature)
        agent.win_weight = self.settings.win_weight
        return agent

    def save_checkpoint(self, weights: Weights) -> None:
        """Write the run's checkpoint with these weights."""
        probe = "" if self.architecture.is_shipped else new_probe(self.agent(weights), self.settings.rules[0])
        save_network(replace(self.network(weights), probe=probe), self.folder)
