"""The two yardsticks, `random` and `greedy`. Published figures rest on them, so they never change."""

import numpy as np

from fatfish_agents.scripted.base import ScriptedAgent, kernels, only
from fatfish_env import END_TURN, View
from fatfish_env.actions import ACTIONS
from fatfish_env.utils.arrays import Array


class RandomAgent(ScriptedAgent):
    """Plays uniformly among the legal actions."""

    name = "random"

    def _options(self, view: View) -> Array:
        legal = view.action_mask()
        legal[:, END_TURN] |= view.current_player != view.seat
        return legal

    def _act_compiled(self, view: View, keys: Array) -> Array:
        return np.asarray(kernels().random_actions(view, keys))


class GreedyAgent(ScriptedAgent):
    """Takes the best catch of positive worth, and otherwise lays a single card at random. It ignores licences."""

    name = "greedy"

    def _options(self, view: View) -> Array:
        turns = view.turns()
        best_catch = only(view.best_actions(turns, np.where(turns.catches, turns.worth, -np.inf)))
        gains = np.zeros(len(view), bool)
        gains[turns.game[turns.catches & (turns.worth > 0)]] = True
        quiet, catches_nothing = (turns.count == 1) & ~turns.catches, np.zeros((len(view), ACTIONS), bool)
        catches_nothing[turns.game[quiet], turns.actions[quiet, 0]] = True
        cases = list(np.stack([gains, view.laid > 0, catches_nothing.any(1)])[..., None])
        options = [best_catch, np.arange(ACTIONS) == END_TURN, catches_nothing]
        return np.asarray(np.select(cases, options, default=best_catch))

    def _act_compiled(self, view: View, keys: Array) -> Array:
        actions: Array = kernels().greedy_actions(view, keys)
        return actions
