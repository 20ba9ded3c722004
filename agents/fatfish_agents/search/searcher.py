"""`search`: Monte Carlo search that learns nothing."""

import numpy as np

from fatfish_agents.baselines.weights import POINT
from fatfish_agents.search.halving import HalvingSearch, distinct
from fatfish_env import Games, View
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array

_SHORTLIST = 16
_PLAYOUTS_PER_CANDIDATE = 40
_CARDS_PLAYED_OUT = 6
"""With this many cards a seat still to come, playouts run to the end. Earlier, the end would add mostly noise."""
_ROUNDS = 2
"""How many times round the table the earlier playouts run."""
_PRIOR_WEIGHT = 2.0
"""A point in the heuristic's eyes is a head start of this utility, divided by the budget of playouts."""


class SearchAgent(HalvingSearch):
    """Plays the heuristic's favourite turns out, with `heuristic` in every seat."""

    name = "search"
    solved_cards = 6

    def _shortlist(self, view: View, turns: Turns, rng: np.random.Generator) -> tuple[Array, Array]:
        from fatfish_agents.search.playouts import heuristic_values

        values = heuristic_values(view, len(turns))
        size = min(max(self.playouts // _PLAYOUTS_PER_CANDIDATE, 2), _SHORTLIST)
        chosen = distinct(turns, np.argsort(-values, kind="stable"))[:size]
        return chosen, values[chosen] / POINT * _PRIOR_WEIGHT / self.playouts

    def _play_out(self, worlds: Games, candidates: Array) -> Array:
        from fatfish_agents.search.outcomes import rate
        from fatfish_agents.search.playouts import play_out

        players, to_come = worlds.rules.players, int(worlds[0].cards_left.sum())
        turns_ahead = to_come if to_come <= _CARDS_PLAYED_OUT * players else _ROUNDS * players
        return rate(play_out, worlds, candidates, turns_ahead)
