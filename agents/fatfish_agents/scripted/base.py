"""What the scripted agents share."""

from abc import ABC, abstractmethod
from functools import cache
from types import ModuleType

import numpy as np

from fatfish_env import View
from fatfish_env.actions import END_TURN
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys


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
        states, packed_rules = view._engine_arrays()
        keys, actions = draw_keys(rng, len(states)), np.empty(len(states), np.int64)
        if view.engine == "numba":
            self._choose_compiled(states, packed_rules, keys, actions)
        else:
            on_turn = view.current_player == view.seat
            actions[:] = END_TURN
            if on_turn.any():
                actions[on_turn] = self._choose(view if on_turn.all() else view[on_turn], keys[on_turn])
        return actions

    @abstractmethod
    def _choose(self, view: View, keys: Array) -> Array:
        """Return the actions for games in which the seat is on turn. `keys` are their only source of chance."""

    @abstractmethod
    def _choose_compiled(self, states: Array, packed_rules: Array, keys: Array, actions: Array) -> None:
        """Write the same actions."""
