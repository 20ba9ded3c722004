"""What cards are worth, and which licences a catch or the end of the game awards."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.cards import COLOUR_OF, NO_CARD, VALUE_OF
from fatfish_env.engine.numpy_engine.lines import batch_last, get_lines, set_lines
from fatfish_env.engine.state import FINAL, ROAMING, Struct
from fatfish_env.utils.arrays import Array


class Split(NamedTuple):
    """How each of some catches divides into plus and minus."""

    colours: Array
    total: Array
    plus_cards: Array
    plus_points: Array
    worth: Array


def worth_change(highest: Array, values: Array) -> Array:
    """Return what a card adds to a row whose top value in that colour is `highest`, short of a catch."""
    return np.asarray(2 * (np.maximum(values, highest) - highest) - values)


def _plus_when_sorted(cards: Array) -> tuple[Array, Array]:
    """Return which cards of sorted catches (places, n) are plus, and how many colours each catch has."""
    colour = COLOUR_OF.take(cards)
    plus = cards != NO_CARD
    plus[:-1] &= colour[:-1] != colour[1:]
    colours = plus.sum(0, dtype=np.int16)
    plus[:-1] |= plus[1:] & (colours == 1)
    return plus, colours


def is_plus(catch: ArrayLike) -> Array:
    """Return which cards of a catch, given as codes along the last axis, go to the plus pile."""
    cards = np.asarray(catch)
    order = cards.argsort(-1)
    plus = np.empty(cards.shape, bool)
    np.put_along_axis(plus, order, _plus_when_sorted(np.sort(cards).T)[0].T, axis=-1)
    return plus


def split(cards: Array) -> Split:
    """Divide catches (n, CATCH): the top card of each colour is plus, or the top two if there is one colour.

    In a smaller game some of the places, any of them, hold NO_CARD.
    """
    cards = batch_last(np.sort(cards, axis=1)).astype(np.intp)
    plus, colours = _plus_when_sorted(cards)
    value = VALUE_OF.take(cards)
    total = value.sum(0, dtype=np.int16)
    plus_points = (value * plus).sum(0, dtype=np.int16)
    return Split(colours, total, plus.sum(0, dtype=np.int16), plus_points, 2 * plus_points - total)


def licences_won(states: Array, rules: Struct, games: Array, cards: Array, laid: Array) -> tuple[Array, Array]:
    """Return (n, licences): whether each catch wins each licence of its game, and the figure that it shows."""
    count = rules["licence_count"]
    places = states["licences"][games, :count]
    kind = rules["kind"][places]
    direction = rules["direction"][places]
    counted = rules["counted"][places[..., None], cards[:, None]].sum(2)
    catch = split(cards)
    measures = [measure[:, None] for measure in (catch.worth, catch.total, catch.colours, laid)]
    figure = np.choose(rules["measure"][places], [*measures, counted])

    meets = (kind != FINAL) & (rules["low"][places] <= figure) & (figure <= rules["high"][places])
    is_free = states["holders"][games, :count] == 0
    beats = (direction == 0) | (direction * (figure - states["figure"][games, :count]) > 0)
    return meets & (is_free | (kind == ROAMING) & beats), figure


def licence_gain(states: Array, rules: Struct, games: Array, cards: Array, laid: Array) -> Array:
    """Return the licence points that each catch would add to the score of the seat on turn."""
    count = rules["licence_count"]
    won, _ = licences_won(states, rules, games, cards, laid)
    is_held = states["holders"][games, :count] >> states["seat"][games, None] & 1 == 1
    return np.asarray((rules["points"][states["licences"][games, :count]] * (won & ~is_held)).sum(1))


def score_catch(states: Array, rules: Struct, games: Array, cards: Array) -> None:
    """Give catches (n, CATCH) and the licences that they win to the seats on turn."""
    seats = states["seat"][games]
    catch = split(cards)
    states["scores"][games, seats] += catch.worth
    minus_cards = rules["catch_size"] - catch.plus_cards
    minus_points = catch.total - catch.plus_points
    tallies = [np.ones_like(minus_cards), catch.plus_cards, minus_cards, catch.plus_points, minus_points]
    set_lines(states["tallies"], (games, seats), get_lines(states["tallies"], games, seats) + np.array(tallies).T)
    if count := rules["licence_count"]:
        won, figure = licences_won(states, rules, games, cards, states["laid"][games])
        states["figure"][games, :count] = np.where(won, figure, states["figure"][games, :count])
        _hand_over(states, rules, games, won, 1 << seats[:, None])


def score_final_licences(states: Array, rules: Struct, games: Array) -> None:
    """Give each final licence to the seats with the most or the fewest."""
    players = rules["players"]
    places = states["licences"][games, : rules["licence_count"]]
    tallies = states["tallies"][games[:, None], :players, rules["measure"][places]]
    standing = tallies * rules["direction"][places][..., None]
    leads = standing == standing.max(2, keepdims=True)
    _hand_over(states, rules, games, rules["kind"][places] == FINAL, leads @ (1 << np.arange(players)))


def _hand_over(states: Array, rules: Struct, games: Array, moves: Array, holders: Array) -> None:
    """Where `moves` (n, licences) is set, pass the licence and its points to the seats whose bits are given."""
    count = rules["licence_count"]
    seats = np.arange(rules["players"])
    before = states["holders"][games, :count]
    after = np.where(moves, holders, before)
    change = (after[..., None] >> seats & 1) - (before[..., None] >> seats & 1)
    points = rules["points"][states["licences"][games, :count]]
    states["scores"][games, : len(seats)] += (change * points[..., None]).sum(1)
    states["holders"][games, :count] = after
