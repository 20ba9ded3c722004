"""`heuristic`: a rule-based evaluation of whole turns."""

import numpy as np

from fatfish_agents.scripted.base import ScriptedAgent, kernels
from fatfish_agents.scripted.weights import CARD, FINAL_LICENCE, GROWTH, LICENCE, PIP, POINT, REACH
from fatfish_env import View
from fatfish_env.cards import VALUE_OF
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag


class HeuristicAgent(ScriptedAgent):
    """Weighs the catch and its licences against the cards spent and the row left to the next players.

    With ``licences=False`` it ignores licences.
    """

    name = "heuristic"

    def __init__(self, licences: bool = True) -> None:
        self.licences = flag("licences", licences, True)

    def _choose(self, view: View, keys: Array) -> Array:
        turns = view.turns()
        row_before = view.rows[turns.game, turns.row]
        catch = POINT * turns.worth
        if self.licences:
            catch += LICENCE * turns.licence_gain + FINAL_LICENCE * _final_licence_pull(view)[turns.game]
        pips = VALUE_OF[turns.cards].sum(1) - VALUE_OF[row_before].sum(1)
        spent = CARD * turns.count + PIP * pips
        worth_before = view._field("worth")[turns.game, turns.row]
        left_behind = _promise(turns.length, turns.worth) - _promise(turns.length - turns.count, worth_before)
        return np.asarray(turns.actions[turns.best(turns.catches * catch - spent - left_behind), 0])

    def _choose_compiled(self, states: Array, packed_rules: Array, keys: Array, actions: Array) -> None:
        kernels().heuristic_actions(states, packed_rules, self.licences, actions)


def _promise(length: Array, worth: Array) -> Array:
    """Return what the next players can expect from a row."""
    return np.asarray(REACH[length] * np.maximum(worth + GROWTH[length], 0))


def _final_licence_pull(view: View) -> Array:
    """Return the points of final licences that a catch brings nearer, less those that it puts further off."""
    sign = {"most": 1, "fewest": -1, None: 0}
    pull = np.array([licence.points * sign[licence.goes_to] for licence in view.rules.licence_pool], np.int64)
    return np.asarray(pull[view.licences].sum(1))
