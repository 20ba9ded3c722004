"""`analyse`: Monte Carlo search over whole turns. The searching agents, advice, reviews and `exploit` all use it.

A *world* is a complete game that agrees with the view. All candidate turns of a game are tried in the same worlds.
The best is chosen by sequential halving (Karnin, Koren and Somekh, 2013): each round drops the worse half. The
winner of many noisy trials looks better than it is, so the figures that are reported come from fresh worlds.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fatfish_agents.search.beliefs import Belief, Inference, Seed, checked_view, generator
from fatfish_agents.search.guides import (
    DEFAULT_AGENT,
    SEARCH_WIN_WEIGHT,
    Guide,
    find_turns,
    has_opinion,
    make_guide,
    take_turns,
    utility,
)
from fatfish_agents.search.playouts import Playouts
from fatfish_env import Agent, Games, View
from fatfish_env.actions import ACTIONS, END_TURN, NO_ACTION
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import SLOTS
from fatfish_env.turns import Turn, Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import real_number, whole_number

if TYPE_CHECKING:
    import pandas as pd

Candidates = Callable[[View, Turns, Array], Array]
"""Takes the distinct turns and the agent's utility of each, and returns the mask of those to try.

It may return numbers instead: a head start in utility for each turn, and minus infinity for one that is not tried.
"""
Sampler = Callable[[View, np.random.Generator], Games]
"""Returns a complete game for each one in a view, as `View.sample` does."""
Evaluator = Callable[[Games, Array, np.random.Generator], tuple[Array, ...]]
"""Takes games just after a turn and the seat that played it, and returns that seat's win chance and final margin.

It may play the games on. A third array, if it returns one, is maximised in place of the mix of the first two.
"""

USUAL_CANDIDATES = 8
MAX_PLAYOUTS = 10**9
_GAP_CARDS = (9, 12, 16)
_MAX_GAPS = (0.5, 0.25, 0.1)
"""With so many cards to come, a turn that the agent rates this much utility below its favourite is no candidate.

A network errs most near the end, where playouts are exact.
"""
_PRIOR_PLAYOUTS = 16
"""In the choice between candidates, the agent's own opinion counts as much as so many playouts."""
_POLICY_TEMPERATURE = 0.03
_FEWEST_PARTICLES, _MOST_PARTICLES = 64, 4096
_GAMES_AT_ONCE = 256
_WORLDS_AT_ONCE = 1024
_PLAYOUTS_AT_ONCE = 2**14
_PLAYOUTS_BETWEEN_CLOCKS = 64
_ROUNDING = 1e-3
"""How far an evaluator's win chances may lie outside 0 to 1."""


@dataclass(frozen=True)
class Budget:
    """How much `analyse` spends on each game.

    Attributes:
        choosing: The playouts for choosing the best turn, for each candidate. The close contenders get most of them.
        rating: The fresh playouts behind each candidate's figures. With 0 the figures are the agent's own opinion,
            and the search stops as soon as the first action is settled.
        limit: The most playouts for choosing, over all candidates.
        ms: Choose for so many milliseconds instead. The result then depends on the machine.
    """

    choosing: int = 0
    rating: int = 0
    limit: int = MAX_PLAYOUTS
    ms: float | None = None

    def __post_init__(self) -> None:
        whole_number("choosing", self.choosing, 0, MAX_PLAYOUTS)
        whole_number("limit", self.limit, 1, MAX_PLAYOUTS)
        if whole_number("rating", self.rating, 0, MAX_PLAYOUTS) == 1:
            raise ArgumentError("one playout gives a figure without an error: ask for none, or for at least 2")
        if self.ms is not None:
            real_number("ms", self.ms, 0.01, 1e9)

    @property
    def chooses(self) -> bool:
        """Whether playouts choose the best turn, and not the agent's opinion alone."""
        return self.choosing > 0 or self.ms is not None


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyse` found. An *entry* is an index into `turns`, and into the arrays from `win` to `playouts`.

    Attributes:
        view: The games.
        turns: Their distinct turns.
        win, margin: The seat's chance of the win, and its final margin in points, after each turn.
        behind: How many points of margin each turn gives up against the best one. Chance can make it negative.
        win_error, margin_error, behind_error: Their standard errors; NaN for a turn without playouts.
        playouts: How many playouts each turn's figures rest on. A turn with none has the agent's own opinion, moved
            by as much as the playouts moved the game's candidates on average.
        best: (games,): the entry of each game's best turn, or -1 where the seat is not on turn.
        policy: (games, 13): a probability for each first action, which falls with how far its turns trail the best.
        value: (games,): the utility of the best turn, or NaN where the seat is not on turn.
        order: All entries, by game. The best turn comes first, and the others follow by falling utility.
    """

    view: View
    turns: Turns
    win: Array
    margin: Array
    behind: Array
    win_error: Array
    margin_error: Array
    behind_error: Array
    playouts: Array
    best: Array
    policy: Array
    value: Array
    order: Array

    @property
    def action(self) -> Array:
        """(games,): the first action of each game's best turn, or 12 where the seat is not on turn."""
        return np.append(self.turns.actions[:, 0], END_TURN)[self.best]

    def entry(self, game: int, actions: Sequence[int] | Array) -> int:
        """Return where any legal turn is listed, given its game's place in the view and its actions."""
        game = whole_number("game", game, 0, len(self.view) - 1)
        taken = [whole_number("each action", action, NO_ACTION, END_TURN) for action in np.ravel(actions)]
        if 0 < len(taken) <= SLOTS:
            entries = np.flatnonzero(self.turns.game == game)
            its_turns = replace(self.turns[entries], game=np.zeros(len(entries), np.int64))
            padded = np.array([taken + [NO_ACTION] * (SLOTS - len(taken))])
            (found,) = find_turns(self.view[game], its_turns, np.zeros(1, np.int64), padded)
            if found >= 0:
                return int(entries[found])
        raise ArgumentError(f"the actions {taken} are no legal turn in game {game}")

    def table(self) -> "pd.DataFrame":
        """Return a row for each entry, which is its index, in `order`."""
        import pandas as pd

        names = ("win", "win_error", "margin", "margin_error", "behind", "behind_error", "playouts")
        columns = {
            "game": self.turns.game,
            "turn": [str(Turn.from_turns(self.turns, entry)) for entry in range(len(self.turns))],
            "catch": pd.Series(self.turns.worth, dtype="Int64").where(self.turns.catches),
            **{name: getattr(self, name) for name in names},
        }
        return pd.DataFrame(columns).iloc[self.order]

    def __repr__(self) -> str:
        return f"<Analysis of {len(self.turns)} turns in {len(self.view)} games, {self.view.rules}>"


def analyse(
    view: View,
    agent: AgentLike | Guide = DEFAULT_AGENT,
    *,
    playouts: int = 256,
    candidates: int | Candidates = USUAL_CANDIDATES,
    belief: AgentLike | Belief | Inference | Sampler | None = None,
    evaluator: Evaluator | None = None,
    budget: Budget | None = None,
    win_weight: float = SEARCH_WIN_WEIGHT,
    seed: Seed = 0,
) -> Analysis:
    """Rate the turns of each seat on turn and find the best, knowing no more than that seat does.

    Args:
        view: Any number of games, at the start of a turn or in the middle of one.
        agent: Proposes the candidates, and plays and values the playouts. An agent with neither `rate_turns` nor
            `evaluate` has all turns tried, and plays them to the end.
        playouts: How many stand behind each candidate's figures. Half as many others choose the best turn. With 0 the
            result is the agent's own opinion.
        candidates: The most turns to try, of those that the agent rates near its favourite; or a function
            ``(view, turns, utilities) -> mask``.
        belief: How the hidden cards are dealt. ``"uniform"``; an agent that the other seats are taken to play like, by
            default `agent`; a `posterior` of this view; or a function ``(view, rng) -> games``.
        evaluator: A function ``(games, seats, rng) -> (win, margin)`` that values the games after a turn, in place of
            the agent's playouts.
        budget: A `Budget`, in place of `playouts`.
        win_weight: Turns are ranked by the reward of `train` with this setting: 0 for the margin, 1 for the win.
        seed: Fixes the worlds and the playouts. A NumPy generator may stand here.
    """
    view = checked_view(view)
    guide = make_guide(agent)
    if budget is None:
        playouts = whole_number("playouts", playouts, 0, MAX_PLAYOUTS)
        budget = Budget(choosing=(playouts + 1) // 2, rating=playouts)
    elif not isinstance(budget, Budget):
        raise ArgumentError(f"budget must be a Budget, not {shown(budget)}")
    if not budget.chooses and not has_opinion(guide.agent):
        raise ArgumentError(f"{agent_name(guide.agent)} has neither rate_turns nor evaluate, so it needs playouts")
    if evaluator is not None and not callable(evaluator):
        raise ArgumentError(f"evaluator must be a function of games, seats and rng, not {shown(evaluator)}")
    if evaluator is not None and not (budget.chooses or budget.rating):
        raise ArgumentError("an evaluator needs playouts: with none, the result is the agent's own opinion")
    if not callable(candidates):
        candidates = partial(favourites, count=whole_number("candidates", candidates, 1))
    belief = _checked_belief(guide if belief is None else belief, view, budget)
    evaluator = Playouts(guide) if evaluator is None else evaluator
    win_weight = real_number("win_weight", win_weight, 0, 1)
    search = partial(_Search, guide, candidates, belief, evaluator, budget, win_weight, generator(seed))
    at_once = _GAMES_AT_ONCE if budget.ms is None else 1
    if len(view) <= at_once:
        return search(view, 0).run()
    firsts = range(0, len(view), at_once)
    return _joined(view, [search(view[first : first + at_once], first).run() for first in firsts])


def favourites(view: View, turns: Turns, utilities: Array, count: int = USUAL_CANDIDATES) -> Array:
    """Return the mask of each game's best `count` turns, as far as they are near the best. All, if none is rated."""
    order = np.lexsort((-utilities, turns.game))
    firsts = np.searchsorted(turns.game, turns.game)
    is_favourite = np.isnan(utilities)
    max_gaps = np.interp(view.cards_left.sum(1), _GAP_CARDS, _MAX_GAPS)[turns.game]
    is_near = utilities[order] >= utilities[order[firsts]] - max_gaps
    is_favourite[order] |= is_near & (np.arange(len(turns)) - firsts < count)
    return np.asarray(is_favourite)


def _checked_belief(belief: Any, view: View, budget: Budget) -> Belief | Inference | Sampler:
    if isinstance(belief, Belief):
        if belief.view is not view and not np.array_equal(belief.view.observe(), view.observe()):
            raise ArgumentError("belief is the posterior of another view")
        return belief
    if isinstance(belief, str) and belief == "uniform":
        return View.sample
    if isinstance(belief, Inference) or (callable(belief) and not isinstance(belief, Agent)):
        return belief
    particles = min(max(budget.choosing + budget.rating, _FEWEST_PARTICLES), _MOST_PARTICLES)
    return Inference(make_guide(belief), particles)


@dataclass(eq=False)
class _Search:
    """The analysis of the games of the caller's view from `first` on. Arrays of entries are ordered by game."""

    guide: Guide
    propose: Candidates
    belief: Belief | Inference | Sampler
    evaluator: Evaluator
    budget: Budget
    win_weight: float
    rng: np.random.Generator
    view: View
    first: int

    def __post_init__(self) -> None:
        self.started = time.perf_counter()
        self.turns, self.win, self.margin = self.guide.rate(self.view)
        self.game = self.turns.game
        self.opinion = self._utility(self.win, self.margin)
        self.head_start, self.prior_weight = self._head_starts()
        ranked = np.lexsort((-self.head_start, self.game))
        self.candidates = ranked[np.isfinite(self.head_start[ranked])]
        if set(self.game[self.candidates].tolist()) != set(self.game.tolist()):
            raise ArgumentError("candidates must leave at least one turn in each game")

    def run(self) -> Analysis:
        """Choose the best turns, rate the candidates, and put the results together."""
        best, gaps = self._choose()
        errors = np.full((3, len(self.turns)), np.nan)
        playouts = np.zeros(len(self.turns), np.int64)
        if self.budget.rating and len(self.candidates):
            means, errors[:, self.candidates] = self._rate(best)
            playouts[self.candidates] = self.budget.rating
            self.win = self._corrected(self.win, means[0]).clip(0, 1)
            self.margin = self._corrected(self.margin, means[1])

        utilities = self._utility(self.win, self.margin)
        policy = np.zeros((len(self.view), ACTIONS))
        np.add.at(policy, (self.game, self.turns.actions[:, 0]), np.exp(-gaps / _POLICY_TEMPERATURE))
        policy[best < 0, END_TURN] = 1
        return Analysis(
            self.view,
            self.turns,
            self.win,
            self.margin,
            self.margin[best[self.game]] - self.margin,
            win_error=errors[0],
            margin_error=errors[1],
            behind_error=errors[2],
            playouts=playouts,
            best=best,
            policy=policy / policy.sum(1, keepdims=True),
            value=np.append(utilities, np.nan)[best],
            order=np.lexsort((-utilities, best[self.game] != np.arange(len(self.turns)), self.game)),
        )

    def _utility(self, win: Array, margin: Array) -> Array:
        return utility(win, margin, self.view.rules.players, self.win_weight)

    def _head_starts(self) -> tuple[Array, float]:
        """Return what each turn adds to its mean in the playouts, and the weight of the agent's opinion in that.

        A turn that is not tried has minus infinity.
        """
        chosen = np.asarray(self.propose(self.view, self.turns, self.opinion.copy()))
        if chosen.shape != self.game.shape or chosen.dtype.kind not in "bf":
            raise ArgumentError(f"candidates must return a mask of the {len(self.game)} turns, not {shown(chosen)}")
        if chosen.dtype != bool:
            return chosen, 0
        weight = _PRIOR_PLAYOUTS / self.budget.choosing if self.budget.choosing else 1
        return np.where(chosen, weight * np.nan_to_num(self.opinion), -np.inf), weight

    def _choose(self) -> tuple[Array, Array]:
        """Return each game's best entry, and by how much utility each turn trailed the leader when it was dropped."""
        best = np.full(len(self.view), -1)
        gaps = np.full(len(self.turns), np.inf)
        sums = np.zeros(len(self.turns))
        worlds = np.zeros(len(self.view), np.int64)
        counts = np.bincount(self.game[self.candidates], minlength=len(self.view))
        rounds = np.ceil(np.log2(np.maximum(counts, 2))).astype(np.int64)
        per_round = np.minimum(self.budget.choosing * counts, self.budget.limit) // rounds

        # Until playouts say more, the candidates stand as the head starts rank them, and trail as the agent thinks.
        racing = self.candidates
        leaders = self._leaders(racing)
        best[self.game[racing]] = leaders
        gaps[racing] = np.fmax(self.opinion[leaders] - self.opinion[racing], 0)
        number = 0
        while self.budget.chooses and len(racing := self._undecided(racing)):
            number += 1
            games = self.game[racing]
            counts = np.bincount(games, minlength=len(self.view))
            for batch in self._round(per_round, counts, number / rounds.max()):
                for entries, values, _ in self._trials(racing, batch):
                    sums += np.bincount(entries, values[2], len(sums))
                worlds += batch
            scores = np.zeros(len(self.turns))
            scores[racing] = sums[racing] / worlds[games] + self.head_start[racing]
            racing = racing[np.lexsort((-scores[racing], games))]
            leaders = self._leaders(racing)
            best[games] = leaders
            gaps[racing] = (scores[leaders] - scores[racing]) / (1 + self.prior_weight)
            ranks = np.arange(len(racing)) - games.searchsorted(games)
            racing = racing[ranks < (counts[games] + 1) // 2]
        return best, gaps

    def _leaders(self, entries: Array) -> Array:
        """Return for each of some entries the first among them of its game."""
        games = self.game[entries]
        return np.asarray(entries[games.searchsorted(games)])

    def _undecided(self, racing: Array) -> Array:
        """Return the entries of those games in which there is still something to choose."""
        leaders = self._leaders(racing)
        first_actions = self.turns.actions[:, 0]
        differs = racing != leaders if self.budget.rating else first_actions[racing] != first_actions[leaders]
        return np.asarray(racing[np.bincount(self.game[racing], differs)[self.game[racing]] > 0])

    def _round(self, playouts: Array, counts: Array, share: float) -> Iterator[Array]:
        """Yield how many worlds to try in each game, until its `playouts`, or this `share` of the time, are spent."""
        if self.budget.ms is None:
            yield from _batches(np.maximum(playouts // np.maximum(counts, 1), 1) * (counts > 0))
            return
        deadline = self.started + share * self.budget.ms / 1000
        while True:
            began = time.perf_counter()
            yield np.maximum(_PLAYOUTS_BETWEEN_CLOCKS // counts, 1)
            if 2 * time.perf_counter() - began >= deadline:  # Another batch would overrun.
                return

    def _rate(self, best: Array) -> tuple[Array, Array]:
        """Return the means and the standard errors, (3, candidates), of win, margin and points behind the best.

        Worlds from the same particle of a belief are not independent, so their covariance adds to the errors.
        """
        count = self.budget.rating
        sums = np.zeros((3, len(self.turns)))
        squares = np.zeros_like(sums)
        products = np.zeros_like(sums)
        pairs = 0
        for batch in _batches(count * (best >= 0)):
            pairs += int(batch.max() * (batch.max() - 1))
            for entries, values, particles in self._trials(np.sort(self.candidates), batch):
                tried = entries[:: batch.max()]
                win, margin = values[:2].reshape(2, len(tried), -1)
                figures = np.array([win, margin, margin[np.searchsorted(tried, best[self.game[tried]])] - margin])
                sums[:, tried] += figures.sum(2)
                squares[:, tried] += (figures**2).sum(2)
                products[:, tried] += _shared_products(figures, particles)
        means = sums[:, self.candidates] / count
        variances = np.maximum(squares[:, self.candidates] / count - means**2, 0)
        covariances = np.maximum(products[:, self.candidates] / pairs, 0)
        return means, np.sqrt(variances / (count - 1) + covariances)

    def _corrected(self, opinion: Array, means: Array) -> Array:
        """Return the candidates' means, and for the other turns the opinion, moved by the candidates' mean change."""
        games = self.game[self.candidates]
        changes = np.bincount(games, means - opinion[self.candidates])
        figures = opinion + changes[self.game] / np.bincount(games)[self.game]
        figures[self.candidates] = means
        return np.asarray(figures)

    def _trials(self, entries: Array, worlds: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Try each entry in its game's number of new `worlds`, a few games at a time.

        Yield the entry of each playout; (3, playouts): its win chance, margin and utility; and its world's particles.
        """
        entries = entries[worlds[self.game[entries]] > 0]
        games = self.game[entries]
        before = worlds[games].cumsum() - worlds[games]
        groups = before[games.searchsorted(games)] // _PLAYOUTS_AT_ONCE
        for group in dict.fromkeys(groups.tolist()):
            some = entries[groups == group]
            its_games = self.game[some]
            distinct_games = np.bincount(its_games).nonzero()[0]
            owners = distinct_games.repeat(worlds[distinct_games])  # the game of each world
            sampled, particles = self._sample(owners)
            repeats = worlds[its_games]
            first_worlds = owners.searchsorted(its_games)
            tried = some.repeat(repeats)
            its_world = np.arange(len(tried)) + (first_worlds - repeats.cumsum() + repeats).repeat(repeats)
            after = sampled[its_world]
            take_turns(after, self.turns.actions[tried])
            yield tried, self._evaluate(after, self.view.seat[self.game[tried]]), particles[its_world]

    def _sample(self, games: Array) -> tuple[Games, Array]:
        """Return a world for each of some games, and (games, seats): the particles behind its hands, if it has any."""
        if isinstance(self.belief, Belief):
            return self.belief.sample_with_particles(self.rng, self.first + games)
        if isinstance(self.belief, Inference):
            inferred, its_games = self._posterior
            return inferred.sample_with_particles(self.rng, np.searchsorted(its_games, games))
        view = self.view[games]
        worlds = self.belief(view, self.rng)
        if not isinstance(worlds, Games) or len(worlds) != len(games):
            raise ArgumentError(f"belief must return {len(games)} games, one for each in its view, not {shown(worlds)}")
        if self.belief is not View.sample and not _agrees(worlds, view):
            raise ArgumentError("belief must return games with the rules, rows and own hand of its view")
        return worlds, np.empty((len(games), 0), np.int64)

    @cached_property
    def _posterior(self) -> tuple[Belief, Array]:
        """The belief about the games that need worlds, and their places in the view."""
        assert isinstance(self.belief, Inference)
        entries = self.candidates if self.budget.rating else self._undecided(self.candidates)
        games = np.unique(self.game[entries])
        return self.belief.belief(self.view[games], self.rng), games

    def _evaluate(self, games: Games, seats: Array) -> Array:
        answer = self.evaluator(games, seats, self.rng)
        shapes = [np.shape(each) for each in answer] if isinstance(answer, tuple | list) else []
        if len(shapes) not in (2, 3) or set(shapes) != {seats.shape} or not np.isfinite(answer).all():
            raise ArgumentError(f"evaluator must return win and margin for {len(seats)} games, not {shown(answer)}")
        if not -_ROUNDING <= np.min(answer[0]) <= np.max(answer[0]) <= 1 + _ROUNDING:
            raise ArgumentError(f"evaluator must return win chances from 0 to 1 first, not {shown(answer[0])}")
        return np.array(answer if len(answer) == 3 else [*answer, self._utility(*map(np.asarray, answer))], float)


def _agrees(worlds: Games, view: View) -> bool:
    """Return whether the turns of a view can be played in these worlds."""
    if worlds.rules != view.rules:
        return False
    seen = worlds.view(view.seat)
    return all(np.array_equal(getattr(seen, name), getattr(view, name)) for name in ("rows", "hand", "current_player"))


def _batches(worlds: Array) -> Iterator[Array]:
    """Cut each game's number of worlds into parts that fit in memory."""
    for done in range(0, worlds.max(), _WORLDS_AT_ONCE):
        yield np.minimum(np.maximum(worlds - done, 0), _WORLDS_AT_ONCE)


def _shared_products(figures: Array, particles: Array) -> Array:
    """Return (3, turns): the sum, over the pairs of playouts that share a particle, of the product of their deviations.

    Args:
        figures: (3, turns, playouts).
        particles: (turns * playouts, seats), with -1 for none.
    """
    _, turns, playouts = figures.shape
    deviations = (figures - figures.mean(2, keepdims=True)).reshape(3, -1)
    products = np.zeros(deviations.shape)
    for its_particles in particles.T:
        shared = np.flatnonzero(its_particles >= 0)
        _, groups = np.unique(its_particles[shared] * turns + shared // playouts, return_inverse=True)
        for figure, own in enumerate(deviations[:, shared]):
            products[figure, shared] += own * (np.bincount(groups, own)[groups] - own)
    return np.asarray(products.reshape(figures.shape).sum(2))


def _joined(view: View, parts: Sequence[Analysis]) -> Analysis:
    """Return the analysis of a view from those of its parts, in order."""
    games = np.cumsum([0, *(len(part.view) for part in parts[:-1])])
    entries = np.cumsum([0, *(len(part.turns) for part in parts[:-1])])
    turns = {name: np.concatenate([vars(part.turns)[name] for part in parts]) for name in vars(parts[0].turns)}
    turns["game"] = np.concatenate([first + part.turns.game for first, part in zip(games, parts, strict=True)])
    arrays = {field.name: np.concatenate([vars(part)[field.name] for part in parts]) for field in fields(Analysis)[2:]}
    arrays["order"] += entries.repeat([len(part.turns) for part in parts])
    arrays["best"] += entries.repeat([len(part.view) for part in parts]) * (arrays["best"] >= 0)
    return Analysis(view, Turns(**turns), **arrays)
