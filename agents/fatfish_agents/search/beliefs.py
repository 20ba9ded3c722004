"""`posterior`: what the other seats' turns tell of their hands, by importance sampling.

A *particle* is a random deal that agrees with the view. The game so far is replayed on each, and for each other seat
the particle is weighted by how likely its hands make that seat's latest turns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fatfish_agents.search.guides import DEFAULT_AGENT, Guide, actions_for, make_guide, take_turns
from fatfish_env import Games, View
from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import CARDS, NO_CARD, count_copies
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.players.registry import AgentLike
from fatfish_env.public import PublicState
from fatfish_env.rules import MAX_PLAYERS, NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import below, draw_keys
from fatfish_env.utils.checks import real_number, selected, whole_number

Seed = int | np.random.Generator

_SLIP = 0.02
"""Added to the plausibility of every turn, so that one odd turn rules out no hand."""
_STRANGER_ODDS, _STRANGER_PROBABILITY = 0.3, 0.2
"""A seat's turns may also say nothing of its hand: the prior odds of that, and the probability of each turn then."""
_TIE_BREAK = 1e-12
"""Added to every weight, so that turns which no particle explains give the blind guess."""
_PARTICLES_AT_ONCE, _MAX_PARTICLES = 2**13, 2**16
_STORED_HANDS = 512
_TRIES = 8
"""How often the hands of several seats are drawn until the unseen cards suffice for all of them."""


class PastTurns(NamedTuple):
    """The turns so far, in order, including one that is under way.

    Attributes:
        seat, row: (games, turns), padded with -1.
        cards: (games, turns, 4), padded with -1.
    """

    seat: Array
    row: Array
    cards: Array

    @classmethod
    def of(cls, games: PublicState) -> "PastTurns":
        """Return the turns in the history of a `Games` or a `View`; none if it began at a described table."""
        history = games.history
        owners, entries = np.nonzero((history.seat != NOBODY) & (history.turn[:, :1] == 0))
        numbers = history.turn[owners, entries]
        begins_turn = np.diff(history.turn, prepend=-1) > 0
        firsts = np.maximum.accumulate(begins_turn * np.arange(begins_turn.shape[1]), axis=1)

        shape = (len(games), numbers.max(initial=-1) + 1)
        turns = cls(np.full(shape, NOBODY), np.full(shape, -1), np.full((*shape, SLOTS), -1))
        turns.seat[owners, numbers] = history.seat[owners, entries]
        turns.row[owners, numbers] = history.row[owners, entries]
        turns.cards[owners, numbers, entries - firsts[owners, entries]] = history.card[owners, entries]
        return turns


@dataclass(frozen=True, eq=False, repr=False)
class Belief:
    """What the seat of a view should expect in each hand. `posterior` makes it.

    Attributes:
        view: The games.
        hands: (games, players, 30): the copies of each card to expect in each hand, the seat's own included.
    """

    view: View
    hands: Array
    _kept: Array
    """(games, draws, players, 4): equally likely sets of the cards that each seat kept at its latest turn."""
    _particles: Array
    """(games, draws, players): the particle that each of those sets comes from, or -1 for an empty set."""

    def sample(self, rng: np.random.Generator, games: ArrayLike | None = None) -> Games:
        """Return complete games, as `View.sample` does, whose present hands follow this belief.

        Args:
            rng: Deals the cards.
            games: Places in the view, which may repeat; by default each game once.
        """
        return self.sample_with_particles(rng, games)[0]

    def sample_with_particles(self, rng: np.random.Generator, games: ArrayLike | None = None) -> tuple[Games, Array]:
        """Return what `sample` does, and (games, players): the particle behind each hand, or -1 if there is none."""
        owners = selected(slice(None) if games is None else np.asarray(games), len(self.view))
        view = self.view[owners]
        unseen = view.unseen
        seats = np.arange(view.rules.players)
        hands = np.full((len(owners), len(seats), SLOTS), NO_CARD)
        particles = np.full((len(owners), len(seats)), -1)
        waiting = np.arange(len(owners))
        for _ in range(_TRIES):
            draws = below(draw_keys(rng, len(waiting))[:, None], seats, self._kept.shape[1])
            drawn = self._kept[owners[waiting, None], draws, seats]
            fits = (count_copies(drawn) <= unseen[waiting]).all(1)
            hands[waiting[fits]] = drawn[fits]
            particles[waiting[fits]] = self._particles[owners[waiting, None], draws, seats][fits]
            if not len(waiting := waiting[~fits]):
                break
        return view.sample(rng, hands=hands), particles

    def __repr__(self) -> str:
        return f"<Belief about {len(self.view)} games, {self.view.rules}>"


@dataclass(frozen=True)
class Inference:
    """The settings of `posterior`, for a search that infers hands only in the games where it has a choice.

    It reads the latest `turns` of the next `seats`. Older turns say little of a hand, and leave few particles likely.
    """

    guide: Guide
    particles: int
    doubt: float = 1.0
    seats: int = MAX_PLAYERS
    turns: int = 3

    def belief(self, view: View, rng: np.random.Generator) -> Belief:
        """Return the posterior for each game of a view."""
        draws = min(self.particles, _STORED_HANDS)
        hands = np.empty((len(view), view.rules.players, CARDS))
        kept = np.empty((len(view), draws, view.rules.players, SLOTS), np.int8)
        particles = np.empty(kept.shape[:3], np.int32)
        at_once = max(_PARTICLES_AT_ONCE // self.particles, 1)
        for first in range(0, len(view), at_once):
            part = slice(first, first + at_once)
            cards, weights = self._weigh(view[part], rng)
            hands[part] = _expected_hands(view[part], cards, weights)
            particles[part] = _resampled(weights, draws, rng)
            kept[part] = np.take_along_axis(cards, particles[part, :, :, None], axis=1)
        particles[(kept == NO_CARD).all(3)] = -1
        return Belief(view, hands, kept, particles)

    def _weigh(self, view: View, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the cards (games, particles, players, 4) that each seat kept, and their weights, which add up to 1."""
        past = PastTurns.of(view)
        is_open = (past.seat != NOBODY).sum(1, keepdims=True) - 1 == np.arange(past.seat.shape[1])
        is_open &= view.laid[:, None] > 0
        is_watched, is_read = self._turns_to_read(view, past, is_open)

        shape = (len(view), self.particles, view.rules.players)
        owners = np.arange(len(view)).repeat(self.particles)
        kept = np.full((len(owners), view.rules.players, SLOTS), NO_CARD, np.int8)
        exact, rough = np.ones((2, *kept.shape[:2]))
        games = view[owners].sample(rng).rewound()
        for number in range(past.seat.shape[1] if is_read.any() else 0):
            seats = past.seat[owners, number]
            hands = games.hands[np.arange(len(games)), seats]
            cards = past.cards[owners, number]
            actions = actions_for(hands, past.row[owners, number], cards)
            actions[is_open[owners, number, None] & (actions == END_TURN)] = NO_ACTION
            is_possible = (exact[np.arange(len(games)), seats] > 0) | (self.doubt > 0)
            if len(read := np.flatnonzero(is_read[owners, number] & is_possible & (games.current_player == seats))):
                ways = _ways_to_lay(hands[read], cards[read])
                if self.doubt < 1:
                    exact[read, seats[read]] *= self.guide.probability(games[read], actions[read], rng) / ways
                if self.doubt > 0:
                    rough[read, seats[read]] *= self.guide.plausibility(games[read], actions[read], rng) / ways + _SLIP
            if len(watched := np.flatnonzero(is_watched[owners, number])):
                is_laid = (actions[watched, :, None] // ROWS == np.arange(SLOTS)).any(1)
                kept[watched, seats[watched]] = np.where(is_laid, NO_CARD, hands[watched])
            take_turns(games, actions)

        turns_read = (is_read[..., None] & (past.seat[..., None] == np.arange(view.rules.players))).sum(1)
        stranger = _STRANGER_ODDS * _STRANGER_PROBABILITY ** turns_read[:, None]
        weights = (1 - self.doubt) * exact.reshape(shape) + self.doubt * (rough.reshape(shape) + stranger) + _TIE_BREAK
        # Truncation (Ionides, 2008) keeps a few lucky particles from passing for certainty.
        weights = np.minimum(weights, weights.mean(1, keepdims=True) * self.particles**0.5)

        cards = np.where(turns_read[:, None, :, None] > 0, kept.reshape(*shape, SLOTS), NO_CARD)
        return cards, weights / weights.sum(1, keepdims=True)

    def _turns_to_read(self, view: View, past: PastTurns, is_open: Array) -> tuple[Array, Array]:
        """Return two masks (games, turns): the latest turns of the seats to read, and the finished ones among them."""
        seats = np.arange(view.rules.players)
        distance = (seats - view.seat[:, None]) % len(seats)
        holds_cards = (view.cards_left > 0) & (distance > 0)
        nearer = (holds_cards[:, None] & (distance[:, None] < distance[..., None])).sum(2)
        by_seat = (past.seat[..., None] == seats) & (holds_cards & (nearer < self.seats))[:, None]
        from_last = (by_seat & ~is_open[..., None])[:, ::-1].cumsum(1)[:, ::-1]
        is_watched = (by_seat & (from_last <= self.turns)).any(2)
        return is_watched, is_watched & ~is_open


def posterior(
    view: View,
    agent: AgentLike = DEFAULT_AGENT,
    *,
    particles: int = 2048,
    doubt: float = 0.1,
    seed: Seed = 0,
) -> Belief:
    """Return what to expect in the other seats' hands, if they play like `agent`.

    Each seat's last three turns are read. The view's seat need not be on turn.

    Args:
        view: Any number of games.
        agent: Anything that `make_agent` takes.
        particles: How many random deals are weighed for each game. The time grows in proportion.
        doubt: The prior probability that a seat plays only roughly like the agent, or not at all. It keeps a seat
            that plays otherwise from misleading the belief. With 0 the result tends to the exact posterior.
        seed: Fixes the deals. A NumPy generator may stand here.
    """
    particles = whole_number("particles", particles, 1, _MAX_PARTICLES)
    inference = Inference(make_guide(agent), particles, real_number("doubt", doubt, 0, 1))
    return inference.belief(checked_view(view), generator(seed))


def checked_view(view: object) -> View:
    """Return the argument if it is a view. Games would show the hidden cards."""
    if not isinstance(view, View):
        raise ArgumentError(f"view must be a View, such as games.view(), not {shown(view)}")
    return view


def generator(seed: Seed) -> np.random.Generator:
    """Return a generator as it is, or a new one for a seed."""
    return seed if isinstance(seed, np.random.Generator) else np.random.default_rng(whole_number("seed", seed, 0))


def _ways_to_lay(hands: Array, cards: Array) -> Array:
    """Return how many choices of slots lay these cards. A random deal favours hands with copies by just this factor."""
    held = (hands[:, None] == cards[..., None]).sum(2)
    laid_before = np.tril(cards[:, None] == cards[..., None], -1).sum(2)
    return np.asarray(np.maximum(held - laid_before, 1).prod(1))


def _expected_hands(view: View, cards: Array, weights: Array) -> Array:
    """Add to the kept cards those that were drawn afterwards, which are a blind draw from the rest."""
    by_seat = cards.swapaxes(1, 2).reshape(len(view) * view.rules.players, -1)
    slot_weights = weights.swapaxes(1, 2).repeat(SLOTS, axis=2).reshape(by_seat.shape)
    kept = count_copies(by_seat, slot_weights).reshape(len(view), -1, CARDS)
    rest = np.maximum(view.unseen - kept.sum(1), 0)
    shares = rest / np.maximum(rest.sum(1, keepdims=True), 1)
    hands = kept + np.rint(view.hand_sizes - kept.sum(2))[..., None] * shares[:, None]
    hands[np.arange(len(view)), view.seat] = count_copies(view.hand)
    return np.asarray(hands)


def _resampled(weights: Array, draws: int, rng: np.random.Generator) -> Array:
    """Return (games, draws, players): equally likely particles for each seat, by systematic resampling."""
    games, particles, players = weights.shape
    offsets = (draw_keys(rng, games * players) >> np.uint64(12)).reshape(games, 1, players) / 2**52
    reached = np.floor(weights.cumsum(1) * draws + offsets).clip(max=draws).astype(np.int64)
    reached[:, -1] = draws
    repeats = np.diff(reached, axis=1, prepend=0).swapaxes(1, 2).ravel()
    chosen = np.tile(np.arange(particles), games * players).repeat(repeats)
    return chosen.reshape(games, players, draws).swapaxes(1, 2)
