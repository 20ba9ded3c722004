"""What the scripted agents share."""

from abc import ABC, abstractmethod
from functools import cache
from types import ModuleType

import numpy as np

from fatfish_env import View
from fatfish_env.actions import ACTIONS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose, draw_keys


@cache
def kernels() -> ModuleType:
    """Return the compiled twins, which need Numba."""
    from fatfish_agents.scripted import kernels

    return kernels


class ScriptedAgent(ABC):
    """An agent that plays alike on both engines. Off turn and in finished games its action is 12."""

    name: str

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        keys = draw_keys(rng, len(view))
        return self._act_compiled(view, keys) if view.engine == "numba" else choose(self._options(view), keys)

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): the probability with which `act` takes each action."""
        options = self._options(view)
        return np.asarray(options / options.sum(1, keepdims=True))

    @abstractmethod
    def _options(self, view: View) -> Array:
        """Return bool (games, 13): the actions among which the agent chooses uniformly."""

    @abstractmethod
    def _act_compiled(self, view: View, keys: Array) -> Array:
        """Return the same choices as `act` makes from the options. `keys` are their only source of chance."""


def only(actions: Array) -> Array:
    """Return the options of an agent that is sure of these actions."""
    return np.asarray(actions[:, None] == np.arange(ACTIONS))
