"""One of our agents as an OpenSpiel policy."""

import warnings
from typing import Any

import numpy as np
from open_spiel.python.policy import Policy

from fatfish_env.actions import ACTIONS
from fatfish_env.envs.openspiel.game import FatFishGame
from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.utils.chance import stream_key


class AgentPolicy(Policy):  # type: ignore[misc]
    """An agent as an OpenSpiel ``Policy`` for all players. It is shown only the view of the player on turn.

    An agent that draws at random without ``probabilities(view)`` gives one sample of its play, which is fixed by the
    information state. That can be played against, but it is more exploitable than the agent, and a warning says so.

    Args:
        game: A ``python_fat_fish`` game.
        agent: Anything that `make_agent` takes, except an agent with memory.
    """

    def __init__(self, game: Any, agent: AgentLike) -> None:
        if not isinstance(game, FatFishGame):
            raise ArgumentError(f"game must be a python_fat_fish game without a wrapper, not {shown(game)}")
        super().__init__(game, list(range(game.num_players())))
        self.name, self.agent = agent_name(agent), make_agent(agent)
        if hasattr(self.agent, "spawn") or hasattr(self.agent, "end"):
            raise AgentError(f"agent {self.name} has memory, and a policy is asked about states in any order")

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        """Return the probability of each legal action; none unless the player is on turn."""
        if state.current_player() < 0 or player_id not in (None, state.current_player()):
            return {}
        view, legal = state.game.view(), state.legal_actions()
        if hasattr(self.agent, "probabilities"):
            probabilities = call(self.agent, "probabilities", view)[0]
        else:
            rng = np.random.default_rng(stream_key(0, state.information_state_string()))
            before, probabilities = rng.bit_generator.state, np.eye(ACTIONS)[ask(self.agent, view, rng)[0]]
            if rng.bit_generator.state != before:
                problem = "draws at random without giving its probabilities, so this policy is one sample of its play"
                warnings.warn(f"agent {self.name} {problem}", stacklevel=1)
        if np.delete(probabilities, legal).any():
            raise AgentError(f"agent {self.name} makes a mistake, which OpenSpiel does not allow. Position: {state}")
        return dict(zip(legal, (probabilities[legal] / probabilities.sum()).tolist(), strict=True))
