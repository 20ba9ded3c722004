"""The local best response: an agent that searches against one known policy."""

import math

import numpy as np
from scipy.special import ndtr

from fatfish_agents.analysis.candidates import Candidates, shortlist
from fatfish_agents.analysis.posterior import Posterior
from fatfish_agents.analysis.response_playouts import Playouts, policy_of
from fatfish_agents.exact.tree import Policy, walk
from fatfish_env import Agent, Games, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.utils.arrays import Array

_TRUST = ((5, 8, 11), (7, 25, 44))
"""With the first numbers of cards left to each seat, the network's opinion of a turn is worth so many playouts."""
_WINS_A_NAT = 0.007
"""That opinion: this share of a win for each unit of the turn's log probability."""
_USUAL_VARIANCE, _USUAL_PLAYOUTS = 0.06, 4
"""The difference between two turns' results is taken to have shown this variance in so many playouts beforehand."""
_FIRST_ROUND, _GROWTH = 13, 1.5
"""Each later round has this many times the worlds of all rounds before it."""
_LEAST_GAIN = 0.22
"""A turn is dropped once a playout is expected to gain less than this share of a win, over ``worlds ** 1.5``."""
_SOLVED_CARDS, _SOLVED_ONE_IN = 6, 4
"""Without the network, the last cards are solved, on this part of the worlds."""
_WORLDS_AT_ONCE, _SOLVED_AT_ONCE = 2**17, 2**12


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
        for games in _batches(np.flatnonzero(view.laid == 0), _WORLDS_AT_ONCE // self.worlds):
            some = view[games]
            self._plans.update(zip(some.game_id.tolist(), self._best_turns(some, rng), strict=True))
        return np.array([self._plans[game][laid] for game, laid in zip(view.game_id, view.laid, strict=True)])

    def _best_turns(self, view: View, rng: np.random.Generator) -> Array:
        others = policy_of(self.opponent, rng)
        playouts = Playouts(view.rules, others, rng)
        candidates = shortlist(view, playouts.network, rng)
        search = _Search(view, candidates, others, rng)
        has_choice = np.isfinite(candidates.log_probabilities[:, 1])
        is_solved = (view.cards_left.sum(1) <= _SOLVED_CARDS) & (playouts.network is None)
        best = search.race(has_choice & ~is_solved, playouts, self.worlds)
        solved, worlds = np.flatnonzero(has_choice & is_solved), math.ceil(self.worlds / _SOLVED_ONE_IN)
        for games in _batches(solved, _SOLVED_AT_ONCE // worlds):
            best[games] = search.solve(games, worlds)
        return np.asarray(candidates.actions[np.arange(len(view)), best])


class _Search:
    """Tries the candidate turns of some games on worlds from the posterior. Its methods return each game's best."""

    def __init__(self, view: View, candidates: Candidates, others: Policy, rng: np.random.Generator) -> None:
        self._view, self._seat, self._candidates, self._others = view, int(view.seat[0]), candidates, others
        self._is_candidate, self._posterior = np.isfinite(candidates.log_probabilities), Posterior(view, others, rng)

    def solve(self, games: Array, worlds: int) -> Array:
        """Choose by the exact best response on sampled worlds, which tries every later turn as well."""
        is_tried = self._is_candidate & np.isin(np.arange(len(self._view)), games)[:, None]
        after, roots = self._after_turns(is_tried, worlds), np.arange(is_tried.sum())
        tree = walk(after, np.ones(len(after)), [self._seat], self._others, roots.repeat(worlds))
        wins = np.full(is_tried.shape, -1.0)
        wins[is_tried] = tree.best_response()[roots]
        return np.asarray(wins[games].argmax(1))

    def race(self, chosen: Array, playouts: Playouts, worlds: int) -> Array:
        """Choose by playouts, in rounds. A turn is dropped once it is unlikely to prove much better than the leader."""
        is_tried, games = self._is_candidate & chosen[:, None], np.flatnonzero(chosen)
        priors = _WINS_A_NAT * np.where(is_tried, self._candidates.log_probabilities, 0)
        trust = np.interp(self._view.cards_left.mean(1, keepdims=True), *_TRUST) * (playouts.network is not None)
        wins, leaders, played = np.zeros((*is_tried.shape, worlds)), np.zeros(len(is_tried), int), 0
        while played < worlds and len(games):
            count = min(math.ceil(played * _GROWTH) or _FIRST_ROUND, worlds - played)
            results = playouts.wins(self._after_turns(is_tried, count), self._seat)
            wins[is_tried, played : played + count] = results.reshape(-1, count)
            played += count
            means = np.where(is_tried, (wins.sum(2) + trust * priors) / (played + trust), -1)
            leaders[games] = means[games].argmax(1)
            differences = wins[games, :, :played] - wins[games, leaders[games], None, :played]
            variances = (played * differences.var(2) + _USUAL_PLAYOUTS * _USUAL_VARIANCE) / (played + _USUAL_PLAYOUTS)
            gaps = means[games].max(1, keepdims=True) - means[games]
            evidence = played + trust[games]
            gains = _expected_gain(gaps, np.sqrt(variances / evidence))
            is_tried[games] &= gains / evidence > _LEAST_GAIN / worlds**1.5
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


def _batches(games: Array, size: int) -> list[Array]:
    return [games[first : first + max(size, 1)] for first in range(0, len(games), max(size, 1))]


def _expected_gain(gaps: Array, errors: Array) -> Array:
    """Return by how much a turn is expected to beat the leader, if it trails by a gap with this standard error."""
    scores = gaps / errors
    return np.asarray(errors * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) - gaps * ndtr(-scores))
