"""`search`: Monte Carlo search that learns nothing."""

import numpy as np

from fatfish_agents.scripted.weights import POINT
from fatfish_agents.search.halving import HalvingSearch, distinct
from fatfish_env import Games, View
from fatfish_env.engine.state import Array
from fatfish_env.view import Turns

_SHORTLIST = 16
_PLAYOUTS_PER_CANDIDATE = 40
_TRUST = 2.0
"""A point in the heuristic's eyes is a head start of this utility, divided by the budget of playouts."""


class SearchAgent(HalvingSearch):
    """Plays the heuristic's favourite turns out to the end, with `heuristic` in every seat."""

    name = "search"
    usual_playouts = 2000

    def _shortlist(self, view: View, turns: Turns, rng: np.random.Generator) -> tuple[Array, Array]:
        from fatfish_agents.search.playouts import first_impressions

        values = np.empty(len(turns))
        first_impressions(*view._engine_arrays(), values)
        size = min(max(self.playouts // _PLAYOUTS_PER_CANDIDATE, 2), _SHORTLIST)
        chosen = distinct(turns, np.argsort(-values, kind="stable"))[:size]
        return chosen, values[chosen] / POINT * _TRUST / self.playouts

    def _play_out(self, worlds: Games, candidates: Array) -> Array:
        from fatfish_agents.search.outcomes import rate
        from fatfish_agents.search.playouts import play_out

        return rate(play_out, worlds, candidates)
