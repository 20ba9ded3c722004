"""`champion`: search guided by a network."""

from functools import cached_property, partial

import numpy as np

from fatfish_agents.networks.player import WIN_WEIGHT
from fatfish_agents.search.guide import Guide
from fatfish_agents.search.halving import HalvingSearch, Sampler, distinct
from fatfish_env import Games, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.players.registry import AgentLike
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, real_number

_SHORTLIST = 8
_PLAYOUTS_PER_CANDIDATE = 25
_MAX_GAP = 8.0
"""A turn whose log-probability is this far below the favourite's is not tried."""
_PRIOR_WEIGHT = 3.0
"""A unit of log-probability is a head start of this utility, divided by the budget of playouts."""
_TURNS_VALUED = 2
"""Until late in the game, a playout is worth the mean of the network's values at the seat's next so many turns."""
_LATE_CARDS, _LATE_CARDS_PER_SEAT = 6, 3
"""With so many cards still to be laid, or fewer, playouts run to the end."""
_WIN_BONUS = 3.0
"""What a win counts beyond its utility, in those late playouts."""
_MIN_HANDS = 32
"""Drawing from fewer weighted hands of a seat would add more noise than knowledge."""
_HANDS_PER_PLAYOUT, _HANDS_PER_SECOND, _MAX_HANDS = 0.5, 3000, 20_000
"""How many hands of other seats are weighed."""


class ChampionAgent(HalvingSearch):
    """A network proposes turns, plays every seat in the playouts, and values the positions that they reach.

    Args:
        playouts: The budget for one action. With it the choice depends only on the view and the generator.
        ms: Or a budget of time for one action, in milliseconds.
        network: Any agent with ``evaluate``, or its name or folder; by default `ppo`.
        win_weight: That of the reward which the network's values predict, as in `train`. By default it is the
            network's own attribute of this name, which a run has, or else 0.5.
        trust: Allow the code that the network's checkpoint names.
    """

    name = "champion"
    solved_cards = 4  # Earlier, the network predicts the others better than a solution in which they see all cards.
    win_weight = WIN_WEIGHT

    def __init__(
        self,
        playouts: int | None = None,
        ms: float | None = None,
        *,
        network: AgentLike | None = None,
        win_weight: float | None = None,
        trust: bool = False,
    ) -> None:
        super().__init__(playouts, ms)
        self._size = min(max(self.playouts // _PLAYOUTS_PER_CANDIDATE, 2), _SHORTLIST)
        if network is not None:
            self.guide = Guide(network, flag("trust", trust, False))
        if win_weight is None:
            win_weight = getattr(self.guide.agent, "win_weight", WIN_WEIGHT)
        self.win_weight = real_number("win_weight", win_weight, 0, 1)

    @cached_property
    def guide(self) -> Guide:
        """The network. A champion that was pickled without one has `ppo` too."""
        return Guide("ppo")

    def _budget(self, candidates: int) -> int:
        return self.playouts * candidates // self._size

    def _sampler(self, view: View, rng: np.random.Generator) -> Sampler:
        from fatfish_agents.search.beliefs import Beliefs

        hands = self.playouts * _HANDS_PER_PLAYOUT if self.seconds is None else self.seconds * _HANDS_PER_SECOND
        if (count := int(min(hands, _MAX_HANDS)) // (view.rules.players - 1)) < _MIN_HANDS:
            return super()._sampler(view, rng)
        return partial(Beliefs(self.guide, view, count, rng).sample, rng=rng)

    def _shortlist(self, view: View, turns: Turns, rng: np.random.Generator) -> tuple[Array, Array]:
        # Any sample will do: until the turn ends, the seat sees nothing that it did not see before.
        games, log_probs = view.sample(rng)[np.zeros(len(turns), int)], np.zeros(len(turns))
        for actions in turns.actions.T:
            if (goes_on := actions != NO_ACTION).any():
                policy = self.guide.log_policy(games.view(where=goes_on))
                log_probs[goes_on] += policy[np.arange(len(policy)), actions[goes_on]]
                games.step(actions, where=goes_on)
        chosen = distinct(turns, np.argsort(-log_probs, kind="stable"))[: self._size]
        chosen = chosen[log_probs[chosen] >= log_probs[chosen[0]] - _MAX_GAP]
        return chosen, log_probs[chosen] * _PRIOR_WEIGHT / self.playouts

    def _play_out(self, worlds: Games, candidates: Array) -> Array:
        from fatfish_agents.search.outcomes import utilities

        seat, games = int(worlds.current_player[0]), worlds[np.repeat(np.arange(len(worlds)), len(candidates))]
        for actions in np.tile(candidates, (len(worlds), 1)).T:
            games.step(actions, where=actions != NO_ACTION)
        is_late = worlds[0].cards_left.sum() <= _LATE_CARDS + _LATE_CARDS_PER_SEAT * games.rules.players
        win_weight = WIN_WEIGHT if is_late else self.win_weight
        actions, goes_on = np.zeros(len(games), int), np.ones(len(games), bool)
        valued, sums = np.zeros(len(games), int), np.zeros(len(games))
        while (live := goes_on & ~games.done).any():
            view = games.view(where=live)
            logits, values = self.guide.logits_and_values(view)
            actions[live] = logits.argmax(1)
            if not is_late:
                is_back = (view.seat == seat) & (view.laid == 0)
                sums[live] += is_back * (utilities(games, seat, win_weight)[live] + values)
                valued[live] += is_back
                goes_on = valued < _TURNS_VALUED
            games.step(actions, where=goes_on)
        results = utilities(games, seat, win_weight) + is_late * _WIN_BONUS * games.win_shares[:, seat]
        means = (sums + (_TURNS_VALUED - valued) * results) / _TURNS_VALUED
        return np.asarray(means).reshape(len(worlds), len(candidates))
