"""The local best response: an agent that searches against one known policy."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fatfish_agents.exact.candidates import Candidates, shortlist
from fatfish_agents.exact.playouts import Playouts, policy_of
from fatfish_agents.exact.posterior import Posterior
from fatfish_agents.exact.tree import walk
from fatfish_agents.exact.views import Policy
from fatfish_env import Agent, Games, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.utils.arrays import Array


class Phase(NamedTuple):
    """How a part of the game is searched.

    Attributes:
        cards_a_seat: It lasts while the seats have more cards left than this, on average.
        effort: The share of the worlds that it gets. Most is to be gained late.
        trust: How many playouts the network's opinion of a turn is worth.
    """

    cards_a_seat: int
    effort: float
    trust: int


_PHASES = (Phase(9, 0.25, 44), Phase(6, 0.5, 25), Phase(0, 1.0, 7))
_SOLVED_CARDS, _SOLVING_EFFORT = 6, 0.3
"""With so many cards still to be laid, or fewer, the responder tries all its later turns too."""
_WINS_A_NAT = 0.007
"""The network's opinion of a turn: this share of a win for each unit of its log probability."""
_TIE_BREAK = 1e-6
_USUAL_VARIANCE, _USUAL_PLAYOUTS = 0.06, 4
"""The difference between two turns' results is taken to have shown this variance in so many playouts beforehand."""
_FIRST_ROUND = 8
_LEAST_GAIN = 0.7
"""A turn is dropped once knowing its true worth would gain less than this share of a win, divided by the worlds."""
_WORLDS_AT_ONCE = 2**15


class LocalBestResponse:
    """Plays each turn as a best response to `opponent`, as far as a search can tell. It sees only its own view.

    Args:
        opponent: The agent in all other seats.
        worlds: The most deals of the hidden cards on which a turn is tried.
    """

    name = "local best response"

    def __init__(self, opponent: Agent, worlds: int) -> None:
        self.opponent, self.worlds = opponent, worlds
        self._plans: dict[int, Array] = {}

    def spawn(self) -> "LocalBestResponse":
        """Return a copy for one seat. It remembers the turn that it has begun in each game."""
        return LocalBestResponse(self.opponent, self.worlds)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view, in all of which the same seat is on turn."""
        beginning, at_once = np.flatnonzero(view.laid == 0), max(_WORLDS_AT_ONCE // self.worlds, 1)
        for first in range(0, len(beginning), at_once):
            some = view[beginning[first : first + at_once]]
            self._plans.update(zip(some.game_id.tolist(), self._best_turns(some, rng), strict=True))
        return np.array([self._plans[game][laid] for game, laid in zip(view.game_id, view.laid, strict=True)])

    def _best_turns(self, view: View, rng: np.random.Generator) -> Array:
        others, cards = policy_of(self.opponent, rng), view.cards_left.sum(1)
        playouts = Playouts(view.rules, others, rng)
        candidates = shortlist(view, playouts.network, rng)
        best, is_open = np.zeros(len(view), int), np.isfinite(candidates.log_probabilities[:, 1])

        def search(games: Array, effort: float) -> _Search:
            tried = Candidates(*(array[games] for array in candidates))
            return _Search(view[games], tried, others, max(round(effort * self.worlds), 1), rng)

        if (games := is_open & (cards <= _SOLVED_CARDS)).any():
            best[games], is_open = search(games, _SOLVING_EFFORT).solve(), is_open & ~games
        for phase in _PHASES:
            if (games := is_open & (cards > phase.cards_a_seat * view.rules.players)).any():
                trust = 0 if playouts.network is None else phase.trust
                best[games] = search(games, phase.effort).race(playouts, trust, _LEAST_GAIN / self.worlds)
                is_open &= ~games
        return np.asarray(candidates.actions[np.arange(len(view)), best])


class _Search:
    """Tries the candidate turns of some games on worlds from the posterior. Its methods return each game's best."""

    def __init__(self, view: View, candidates: Candidates, others: Policy, worlds: int, rng: np.random.Generator):
        self._seat, self._candidates, self._others, self._worlds = int(view.seat[0]), candidates, others, worlds
        self._posterior = Posterior(view, others, worlds, rng)

    def solve(self) -> Array:
        """Choose by the exact best response on the sampled worlds, which tries every later turn as well."""
        is_tried, worlds = np.isfinite(self._candidates.log_probabilities), self._worlds
        games, roots = self._after_turns(is_tried, worlds), np.arange(is_tried.sum())
        tree = walk(games, np.full(len(games), 1 / worlds), [self._seat], self._others, roots.repeat(worlds))
        wins = _TIE_BREAK * self._candidates.log_probabilities
        wins[is_tried] += tree.best_response()[roots]
        return np.asarray(wins.argmax(1))

    def race(self, playouts: Playouts, trust: int, least_gain: float) -> Array:
        """Choose by playouts, in rounds. A turn is dropped once it is unlikely to prove much better than the leader."""
        is_tried = np.isfinite(self._candidates.log_probabilities)
        priors = _WINS_A_NAT * np.where(is_tried, self._candidates.log_probabilities, 0)
        wins, leaders = np.zeros((*is_tried.shape, self._worlds)), np.zeros(len(is_tried), int)
        played, games = 0, np.arange(len(is_tried))
        while played < self._worlds and len(games):
            count = min(max(played // 2, _FIRST_ROUND), self._worlds - played)
            results = playouts.wins(self._after_turns(is_tried, count), self._seat)
            wins[is_tried, played : played + count] = results.reshape(-1, count)
            played += count
            means = np.where(is_tried, (wins.sum(2) + trust * priors) / (played + trust), -1)
            leaders[games] = means[games].argmax(1)
            differences = wins[games, :, :played] - wins[games, leaders[games], None, :played]
            variances = (played * differences.var(2) + _USUAL_PLAYOUTS * _USUAL_VARIANCE) / (played + _USUAL_PLAYOUTS)
            gaps = means[games].max(1, keepdims=True) - means[games]
            is_tried[games] &= _expected_gain(gaps, np.sqrt(variances / (played + trust))) > least_gain
            is_tried[games, leaders[games]] = True
            is_tried[is_tried.sum(1) == 1] = False
            games = np.flatnonzero(is_tried.any(1))
        return leaders

    def _after_turns(self, is_tried: Array, count: int) -> Games:
        """Return `count` worlds after each tried turn. The turns of one game share their worlds."""
        games, places = np.unique(is_tried.nonzero()[0], return_inverse=True)
        worlds = self._posterior.sample(games, count)[(count * places[:, None] + np.arange(count)).ravel()]
        for actions in self._candidates.actions[is_tried].repeat(count, axis=0).T:
            worlds.step(actions, where=actions != NO_ACTION)
        return worlds


def _expected_gain(gaps: Array, errors: Array) -> Array:
    """Return by how much a turn is expected to beat the leader, if it trails by a gap with this standard error."""
    scores = gaps / errors
    return np.asarray(errors * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) - gaps * ndtr(-scores))
