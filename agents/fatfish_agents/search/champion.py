"""`champion`: search guided by the shipped network."""

from functools import partial

import numpy as np

from fatfish_agents.networks.player import shipped_agent
from fatfish_agents.search.halving import HalvingSearch, Sampler, distinct
from fatfish_env import Games, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.utils.arrays import Array
from fatfish_env.view import Turns

_SHORTLIST = 8
_PLAYOUTS_PER_CANDIDATE = 25
_MAX_GAP = 8.0
"""A turn whose log chance is this far below the favourite's is not tried."""
_TRUST = 3.0
"""A unit of log chance is a head start of this utility, divided by the budget of playouts."""
_ROUNDS = 2
"""Until late in the game, a playout is worth the mean of the network's values at the seat's next so many turns."""
_LATE_CARDS, _LATE_CARDS_A_SEAT = 6, 3
"""With so many cards still to be laid, or fewer, playouts run to the end."""
_WIN_BONUS = 3.0
"""What a win counts beyond its utility, in those late playouts."""
_MIN_HANDS = 32
"""Drawing from fewer hands of a seat would add more noise than knowledge."""
_HANDS_PER_PLAYOUT, _HANDS_PER_SECOND, _MAX_HANDS = 0.5, 3000, 20_000
"""How many hands of other seats are weighed."""


class ChampionAgent(HalvingSearch):
    """The network proposes turns, plays every seat in the playouts, and values the positions that they reach."""

    name = "champion"
    solved_cards = 4  # Earlier, the network predicts the others better than a solution in which they see all cards.

    def __init__(self, playouts: int | None = None, ms: float | None = None) -> None:
        super().__init__(playouts, ms)
        self.layers = shipped_agent().layers
        self._size = min(max(self.playouts // _PLAYOUTS_PER_CANDIDATE, 2), _SHORTLIST)

    def _budget(self, candidates: int) -> int:
        return self.playouts * candidates // self._size

    def _sampler(self, view: View, rng: np.random.Generator) -> Sampler:
        from fatfish_agents.search.beliefs import Beliefs

        hands = self.playouts * _HANDS_PER_PLAYOUT if self.seconds is None else self.seconds * _HANDS_PER_SECOND
        if (count := int(min(hands, _MAX_HANDS)) // (view.rules.players - 1)) < _MIN_HANDS:
            return super()._sampler(view, rng)
        return partial(Beliefs(self.layers, view, count, rng).sample, rng=rng)

    def _shortlist(self, view: View, turns: Turns, rng: np.random.Generator) -> tuple[Array, Array]:
        from fatfish_agents.networks.inference import log_policy

        # Any sample will do: until the turn ends, the seat sees nothing that it did not see before.
        games, log_probs = view.sample(rng)[np.zeros(len(turns), int)], np.zeros(len(turns))
        for actions in turns.actions.T:
            if (goes_on := actions != NO_ACTION).any():
                policy = log_policy(self.layers, games.view(where=goes_on))
                log_probs[goes_on] += policy[np.arange(len(policy)), actions[goes_on]]
                games.step(actions, where=goes_on)
        chosen = distinct(turns, np.argsort(-log_probs, kind="stable"))[: self._size]
        chosen = chosen[log_probs[chosen] >= log_probs[chosen[0]] - _MAX_GAP]
        return chosen, log_probs[chosen] * _TRUST / self.playouts

    def _play_out(self, worlds: Games, candidates: Array) -> Array:
        from fatfish_agents.networks.inference import score
        from fatfish_agents.search.outcomes import utilities

        seat, games = int(worlds.current_player[0]), worlds[np.repeat(np.arange(len(worlds)), len(candidates))]
        for actions in np.tile(candidates, (len(worlds), 1)).T:
            games.step(actions, where=actions != NO_ACTION)
        is_late = worlds[0].cards_left.sum() <= _LATE_CARDS + _LATE_CARDS_A_SEAT * games.rules.players
        actions, goes_on = np.zeros(len(games), int), np.ones(len(games), bool)
        rounds, sums = np.zeros(len(games), int), np.zeros(len(games))
        while (live := goes_on & ~games.done).any():
            view = games.view(where=live)
            logits, values = score(self.layers, view)
            actions[live] = logits.argmax(1)
            if not is_late:
                is_back = (view.seat == seat) & (view.laid == 0)
                sums[live] += is_back * (utilities(games, seat)[live] + values)
                rounds[live] += is_back
                goes_on = rounds < _ROUNDS
            games.step(actions, where=goes_on)
        results = utilities(games, seat) + is_late * _WIN_BONUS * games.win_shares[:, seat]
        return np.asarray((sums + (_ROUNDS - rounds) * results) / _ROUNDS).reshape(len(worlds), len(candidates))
