"""The agents with fixed rules: `random`, `greedy` and `heuristic`. Published figures rest on their exact choices.

Each is defined here in NumPy, on the view, and has a compiled twin in `kernels`.
"""

from abc import ABC, abstractmethod
from functools import cache
from types import ModuleType

import numpy as np

from fatfish_agents.baselines.weights import CARD, FINAL_LICENCE, GROWTH, LICENCE, PIP, POINT, REACH
from fatfish_env import END_TURN, View
from fatfish_env.actions import ACTIONS
from fatfish_env.cards import VALUE_OF
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose, draw_keys
from fatfish_env.utils.checks import flag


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


class RandomAgent(ScriptedAgent):
    """Plays uniformly among the legal actions."""

    name = "random"

    def _options(self, view: View) -> Array:
        legal = view.action_mask()
        legal[:, END_TURN] |= view.current_player != view.seat
        return legal

    def _act_compiled(self, view: View, keys: Array) -> Array:
        return np.asarray(_kernels().random_actions(view, keys))


class GreedyAgent(ScriptedAgent):
    """Takes the best catch of positive worth, and otherwise lays a single card at random. It ignores licences."""

    name = "greedy"

    def _options(self, view: View) -> Array:
        turns = view.turns()
        best_catch = _one_hot(view.best_actions(turns, np.where(turns.catches, turns.worth, -np.inf)))
        can_gain = np.zeros(len(view), bool)
        can_gain[turns.game[turns.catches & (turns.worth > 0)]] = True
        is_quiet = (turns.count == 1) & ~turns.catches
        quiet_actions = np.zeros((len(view), ACTIONS), bool)
        quiet_actions[turns.game[is_quiet], turns.actions[is_quiet, 0]] = True
        cases = [can_gain[:, None], view.laid[:, None] > 0, quiet_actions.any(1, keepdims=True)]
        options = [best_catch, np.arange(ACTIONS) == END_TURN, quiet_actions]
        return np.asarray(np.select(cases, options, default=best_catch))

    def _act_compiled(self, view: View, keys: Array) -> Array:
        actions: Array = _kernels().greedy_actions(view, keys)
        return actions


class HeuristicAgent(ScriptedAgent):
    """Weighs the catch and its licences against the cards spent and the row left to the next players.

    With ``licences=False`` it ignores licences.
    """

    name = "heuristic"

    def __init__(self, licences: bool = True) -> None:
        self.licences = flag("licences", licences, True)

    def _options(self, view: View) -> Array:
        turns = view.turns()
        row_before = view.rows[turns.game, turns.row]
        catch = POINT * turns.worth
        if self.licences:
            catch += LICENCE * turns.licence_gain + FINAL_LICENCE * _final_licence_pull(view)[turns.game]
        pips = VALUE_OF[turns.cards].sum(1) - VALUE_OF[row_before].sum(1)
        spent = CARD * turns.count + PIP * pips
        worth_before = view.row_worths[turns.game, turns.row]
        missing = view.rules.catch_size - turns.length
        left_behind = _promise(missing, turns.worth) - _promise(missing + turns.count, worth_before)
        return _one_hot(view.best_actions(turns, turns.catches * catch - spent - left_behind))

    def _act_compiled(self, view: View, keys: Array) -> Array:
        return np.asarray(_kernels().heuristic_actions(view, self.licences))


def _promise(missing: Array, worth: Array) -> Array:
    """Return what the next players can expect from a row that lacks so many cards."""
    return np.asarray(REACH[missing] * np.maximum(worth + GROWTH[missing], 0))


def _final_licence_pull(view: View) -> Array:
    """Return the points of final licences that a catch brings nearer, less those that it puts further off."""
    sign = {"most": 1, "fewest": -1, None: 0}
    pull = np.array([licence.points * sign[licence.goes_to] for licence in view.rules.licence_pool], np.int64)
    return np.asarray(pull[view.licences].sum(1))


def _one_hot(actions: Array) -> Array:
    return np.asarray(actions[:, None] == np.arange(ACTIONS))


@cache
def _kernels() -> ModuleType:
    """Return the compiled twins. They are imported this late because they need Numba."""
    from fatfish_agents.baselines import kernels

    return kernels
