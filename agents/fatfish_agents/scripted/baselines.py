"""The two yardsticks, `random` and `greedy`. Published figures rest on them, so they never change."""

import numpy as np

from fatfish_agents.scripted.base import ScriptedAgent, kernels
from fatfish_env import View
from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose


class RandomAgent(ScriptedAgent):
    """Plays uniformly among the legal actions."""

    name = "random"

    def _choose(self, view: View, keys: Array) -> Array:
        return choose(view.action_mask(), keys)

    def _choose_compiled(self, states: Array, packed_rules: Array, keys: Array, actions: Array) -> None:
        kernels().random_actions(states, keys, actions)


class GreedyAgent(ScriptedAgent):
    """Takes the best catch of positive worth, and otherwise lays a single card at random. It ignores licences."""

    name = "greedy"

    def _choose(self, view: View, keys: Array) -> Array:
        turns = view.turns()
        best = turns.best(np.where(turns.catches, turns.worth, -np.inf))
        catches_nothing = np.zeros((len(view), ACTIONS), bool)
        quiet = (turns.count == 1) & ~turns.catches
        catches_nothing[turns.game[quiet], turns.actions[quiet, 0]] = True
        return np.select(
            [turns.catches[best] & (turns.worth[best] > 0), view.laid > 0, catches_nothing.any(1)],
            [turns.actions[best, 0], END_TURN, choose(catches_nothing, keys)],
            default=turns.actions[best, 0],
        )

    def _choose_compiled(self, states: Array, packed_rules: Array, keys: Array, actions: Array) -> None:
        choose_all = kernels().greedy_action.call if len(states) == 1 else kernels().greedy_actions
        choose_all(states, keys, actions)
