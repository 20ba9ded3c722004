"""`heuristic`: a rule-based evaluation of whole turns."""

import numpy as np

from fatfish_agents.scripted.base import ScriptedAgent, kernels, only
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
        return only(view.best_actions(turns, turns.catches * catch - spent - left_behind))

    def _act_compiled(self, view: View, keys: Array) -> Array:
        return np.asarray(kernels().heuristic_actions(view, self.licences))


def _promise(missing: Array, worth: Array) -> Array:
    """Return what the next players can expect from a row that lacks so many cards."""
    return np.asarray(REACH[missing] * np.maximum(worth + GROWTH[missing], 0))


def _final_licence_pull(view: View) -> Array:
    """Return the points of final licences that a catch brings nearer, less those that it puts further off."""
    sign = {"most": 1, "fewest": -1, None: 0}
    pull = np.array([licence.points * sign[licence.goes_to] for licence in view.rules.licence_pool], np.int64)
    return np.asarray(pull[view.licences].sum(1))
