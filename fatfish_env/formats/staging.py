"""From a table as a player describes it to views that agents can play on.

A description does not say how the table came about, and it need not be one that legal play reaches. So a past is made
up: a real deal, whose cards the engine's own `lay` puts on the rows without asking whether they follow colour.
Those cards begin no turn: `History.turn` is -1 for them, so there is no turn from which an agent could read a hand.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fatfish_env.actions import encode_action
from fatfish_env.cards import CARDS, NO_CARD, Card
from fatfish_env.engine.numpy_engine.dealing import start
from fatfish_env.engine.numpy_engine.following import update_legal
from fatfish_env.engine.numpy_engine.play import lay
from fatfish_env.engine.state import DECK
from fatfish_env.games import Games, View
from fatfish_env.licences import Licence
from fatfish_env.rules import MAX_LICENCES, NO_ROW, SLOTS, Rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys


@dataclass(frozen=True)
class Situation:
    """The start of a turn of seat 0, as that seat knows it. Its counts must agree with each other.

    Attributes:
        rows: A closed row is empty.
        left: Each seat's cards in hand and pile.
        seen: Those of the caught cards that are known.
        catches: How many rows have been caught.
        holders: For each licence that is held, the seat and the figure that won it.
        assumptions: A sentence for everything that the player did not say.
    """

    rules: Rules
    hand: list[Card]
    rows: list[list[Card]]
    left: list[int]
    seen: list[Card]
    catches: int
    scores: list[int]
    licences: list[Licence]
    holders: dict[str, tuple[int, int]]
    assumptions: list[str]


class _Laid(NamedTuple):
    """A card of the made-up past: who laid it, on which row, and its place in the deal."""

    seat: int
    row: int
    place: int


def stage(situation: Situation, count: int, rng: np.random.Generator) -> View:
    """Return seat 0's view of some games in this situation. They differ in the caught cards that were not named."""
    rules = situation.rules
    past = _make_up_past(situation)
    games = Games.from_decks(rules, _deals(situation, past, count, rng), licences=situation.licences, seed=0)
    _lay_past(games, past)
    states = games._states
    states["seat"] = 0
    states["hands"][:, 0] = [card.code for card in situation.hand] + [NO_CARD] * (SLOTS - len(situation.hand))
    states["scores"][:, : rules.players] = situation.scores
    for place, licence in enumerate(situation.licences):
        holder, figure = situation.holders.get(licence.name, (None, 0))
        states["holders"][:, place] = 0 if holder is None else 1 << holder
        states["figure"][:, place] = figure
    update_legal(states, np.arange(count))
    return games.view(0)


def _make_up_past(situation: Situation) -> list[_Laid]:
    """Return the cards laid so far: first those that were caught, evenly by all seats, then those that still lie."""
    rules = situation.rules
    per_catch = rules.catch_size - 1
    closed = [row for row, cards in enumerate(situation.rows) if not cards]
    caught_rows = [nth % rules.rows for nth in range(situation.catches - len(closed))] + closed
    rows = [row for row in caught_rows for _ in range(per_catch)]
    rows += [row for row, cards in enumerate(situation.rows) for _ in cards[1:]]

    laid = [rules.cards_each - left for left in situation.left]
    in_rounds = [seat for nth in range(rules.cards_each) for seat, count in enumerate(laid) if nth < count]
    catchers = in_rounds[: situation.catches]
    seats = in_rounds[situation.catches :]
    for nth, catcher in enumerate(catchers, 1):
        seats.insert(per_catch * nth - 1, catcher)
    places = [rules.cards_each * seat + seats[:nth].count(seat) for nth, seat in enumerate(seats)]
    return list(map(_Laid, seats, rows, places))


def _lay_past(games: Games, past: list[_Laid]) -> None:
    states = games._states
    every = np.arange(len(games))
    for seat, row, place in past:
        states["seat"] = seat
        states["hands"][:, seat, 0] = states["deck"][:, place]
        states["laid"] = 1  # Only a card that is laid first begins a turn.
        lay(states, games._packed_rules[0], every, np.full(len(games), encode_action(0, row)))
        states["row"] = NO_ROW
        states["laid"] = 0


def _starter_places(rules: Rules, past: list[_Laid]) -> tuple[list[int], list[int]]:
    """Return the places in the deal of the starter of each catch, and of the one in each open row.

    The engine shows them, on a deal in which the code of each starter is its number.
    """
    first = rules.deal_size - rules.catches
    trial = Games(rules, 1, seed=0)
    deck = ((np.arange(DECK) - first) % CARDS).astype(np.int8)
    start(trial._states, trial._packed_rules, np.arange(1), deck[None], np.zeros((1, MAX_LICENCES), np.int8))
    _lay_past(trial, past)
    caught = trial.catches().cards[0, :, 0]
    lying = trial.rows[0, :, 0]
    return (first + caught[caught != NO_CARD]).tolist(), (first + lying[lying != NO_CARD]).tolist()


def _deals(situation: Situation, past: list[_Laid], count: int, rng: np.random.Generator) -> Array:
    """Return deals in which the past leaves the situation's rows and hand, and has caught its cards seen."""
    rules = situation.rules
    per_catch = rules.catch_size - 1
    caught_starters, lying_starters = _starter_places(rules, past)
    caught = []
    for nth, starter in enumerate(caught_starters):
        caught += [starter, *(laid.place for laid in past[per_catch * nth : per_catch * (nth + 1)])]
    still_lying = past[per_catch * situation.catches :]
    open_rows = [row for row, cards in enumerate(situation.rows) if cards]
    visible = []
    for row, starter in zip(open_rows, lying_starters, strict=True):
        visible += [starter, *(laid.place for laid in still_lying if laid.row == row)]
    visible += [rules.cards_each - situation.left[0] + slot for slot in range(len(situation.hand))]
    hidden = np.setdiff1d(np.arange(rules.deal_size), [*visible, *caught])

    named = np.array([card.code for cards in (*situation.rows, situation.hand, situation.seen) for card in cards])
    spare = np.repeat(np.arange(CARDS), rules.card_copies - np.bincount(named, minlength=CARDS))
    cards = np.hstack([np.tile(named, (count, 1)), _shuffled(spare, count, rng)])
    caught_places = _shuffled(np.array(caught, int), count, rng)
    places = np.hstack([np.tile(visible, (count, 1)), caught_places, np.tile(hidden, (count, 1))])
    return np.take_along_axis(cards, places.argsort(1), 1)


def _shuffled(items: Array, count: int, rng: np.random.Generator) -> Array:
    return np.asarray(items[draw_keys(rng, count * len(items)).reshape(count, len(items)).argsort(1)])
