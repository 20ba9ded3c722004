"""`champion`: search guided by the shipped network."""

import numpy as np

from fatfish_agents.ppo.player import shipped_agent
from fatfish_agents.search.halving import HalvingSearch, distinct
from fatfish_env import Games, View
from fatfish_env.engine.state import NO_ACTION, Array
from fatfish_env.view import Turns

_SHORTLIST = 4
_MAX_GAP = 6.0
"""A turn whose log chance is this far below the favourite's is not tried."""
_TRUST = 3.0
"""A unit of log chance is a head start of this utility, divided by the budget of playouts."""


class ChampionAgent(HalvingSearch):
    """The network proposes turns, plays every seat in the playouts, and values the positions that they reach."""

    name = "champion"

    def __init__(self, playouts: int | None = None, ms: float | None = None) -> None:
        super().__init__(playouts, ms)
        self.layers = shipped_agent().layers

    def _shortlist(self, view: View, turns: Turns, rng: np.random.Generator) -> tuple[Array, Array]:
        from fatfish_agents.ppo.inference import score

        # Any sample will do: until the turn ends, the seat sees nothing that it did not see before.
        games, log_chances = view.sample(rng)[np.zeros(len(turns), int)], np.zeros(len(turns))
        for actions in turns.actions.T:
            if (goes_on := actions != NO_ACTION).any():
                logits = score(self.layers, games.view(where=goes_on))[0].astype(float)
                log_chances[goes_on] += logits[np.arange(len(logits)), actions[goes_on]] - np.logaddexp.reduce(
                    logits, 1
                )
                games.step(actions, where=goes_on)
        chosen = distinct(turns, np.argsort(-log_chances, kind="stable"))[:_SHORTLIST]
        chosen = chosen[log_chances[chosen] >= log_chances[chosen[0]] - _MAX_GAP]
        return chosen, log_chances[chosen] * _TRUST / self.playouts

    def _play_out(self, worlds: Games, candidates: Array) -> Array:
        from fatfish_agents.ppo.inference import score
        from fatfish_agents.search.outcomes import utilities

        seat, games = int(worlds.current_player[0]), worlds[np.repeat(np.arange(len(worlds)), len(candidates))]
        for actions in np.tile(candidates, (len(worlds), 1)).T:
            games.step(actions, where=actions != NO_ACTION)
        to_come, actions, goes_on = np.zeros(len(games)), np.zeros(len(games), int), np.ones(len(games), bool)
        while (live := goes_on & ~games.done).any():
            view = games.view(where=live)
            logits, values = score(self.layers, view)
            is_back = view.seat == seat  # From here the network's value stands for the rest of the game.
            actions[live], to_come[live], goes_on[live] = logits.argmax(1), values * is_back, ~is_back
            games.step(actions, where=goes_on)
        return np.asarray(utilities(games, seat) + to_come).reshape(len(worlds), len(candidates))
