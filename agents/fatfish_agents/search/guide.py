"""The network that guides `champion`."""

import os

import numpy as np

from fatfish_agents.networks.player import PolicyAgent
from fatfish_env import View, make_agent
from fatfish_env.errors import ArgumentError
from fatfish_env.players.agent import agent_name, call
from fatfish_env.players.registry import AgentLike, takes_trust
from fatfish_env.utils.arrays import Array

_LEAST_PROBABILITY = 1e-30


class Guide:
    """Any agent with `evaluate`, as a search consults it."""

    def __init__(self, network: AgentLike, trust: bool = False) -> None:
        is_trusted = trust and isinstance(network, str | os.PathLike) and takes_trust(agent_name(network))
        self.agent = make_agent(network, trust=True) if is_trusted else make_agent(network)
        if not hasattr(self.agent, "evaluate"):
            raise ArgumentError(
                f"network must be an agent with evaluate(view), such as ppo-v2 or a run's folder; "
                f"{agent_name(network)} has no such method"
            )

    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Return the logits (games, 13), with minus infinity for illegal actions, and the values (games,)."""
        if isinstance(self.agent, PolicyAgent):  # Its own logits are more exact than the log of its policy.
            logits, values = call(self.agent, "logits_and_values", view)
            return logits, values
        policy, values = call(self.agent, "evaluate", view)
        if not np.isfinite(values).all():
            raise ArgumentError(f"the values of the network {agent_name(self.agent)} are NaN or infinite")
        return np.where(view.action_mask(), np.log(np.maximum(policy, _LEAST_PROBABILITY)), -np.inf), values

    def log_policy(self, view: View) -> Array:
        """Return (games, 13): the log-probability of each action."""
        if not len(view):  # A user's network need not take an empty batch.
            return np.empty(view.action_mask().shape)
        logits = self.logits_and_values(view)[0].astype(float)
        return np.asarray(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
