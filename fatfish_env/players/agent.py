"""What an agent is."""

import os
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.errors import AgentError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import integers
from fatfish_env.view import View


@runtime_checkable
class Agent(Protocol):
    """Anything with `act` is an agent.

    One with memory adds ``spawn()``, which returns a fresh agent and is called once for each seat that it plays, and
    ``end(view)``, which is called with that seat's view of the games that have just finished.
    """

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""


class FunctionAgent:
    """A plain function ``(observation, mask) -> action`` as an agent. It is not asked about finished games."""

    def __init__(self, function: Callable[[Array, Array], Any]) -> None:
        self.function = function

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Call the function once for each game."""
        games = zip(view.observe(), view.action_mask(), view.current_player == view.seat, strict=True)
        actions = [self.function(observation, mask) if on_turn else END_TURN for observation, mask, on_turn in games]
        return integers(f"the actions of {agent_name(self)}", actions, len(view), AgentError)


def agent_name(agent: object) -> str:
    """Return what to call an agent, or the text that names one, in messages and results."""
    if isinstance(agent, str | os.PathLike):
        return str(os.fspath(agent))
    if isinstance(agent, FunctionAgent):
        agent = agent.function
    name = getattr(agent, "name", None) or getattr(agent, "__name__", None)
    return name if isinstance(name, str) else type(agent).__name__


def ask(agent: Agent, view: View, rng: np.random.Generator) -> Array:
    """Return an agent's actions for a view, once they are known to be one of the 13 for each game."""
    actions, count = agent.act(view, rng), len(view._states)
    if type(actions) is not np.ndarray or actions.shape != (count,) or actions.dtype.kind not in "iu":
        actions = integers(f"the actions of {agent_name(agent)}", actions, count, AgentError)
    low, high = (actions.item(),) * 2 if count == 1 else (actions.min(initial=0), actions.max(initial=0))
    if low < 0 or high > END_TURN:
        raise AgentError(f"{agent_name(agent)} chose {low if low < 0 else high}, which is not an action from 0 to 12")
    return actions
