"""What cards are worth, and which licences a catch or the end of the game awards."""

from typing import NamedTuple

import numpy as np

from fatfish_env.cards import COLOUR_OF, COLOURS, VALUE_OF, VALUES
from fatfish_env.engine.compiler import inner, int64, uint8
from fatfish_env.engine.numba_engine.bits import bit_count, lowest
from fatfish_env.engine.state import (
    CATCHES,
    COLOUR_COUNT,
    COUNT,
    FINAL,
    LAID,
    LEAST_FIGURE,
    MINUS_CARDS,
    MINUS_POINTS,
    PLUS_CARDS,
    PLUS_POINTS,
    ROAMING,
    TOTAL,
    WORTH,
    Struct,
)
from fatfish_env.licences import CATCH_MEASURES, MAX_POOL
from fatfish_env.rules import MAX_LICENCES, MAX_PLAYERS
from fatfish_env.utils.arrays import Array

PIPS = (2 ** VALUE_OF.astype(np.int64) - 1) << VALUES * COLOUR_OF.astype(np.int64)
"""A card as bits: one for each pip, in the six bits of its colour. Several cards together set as many bits of a colour
as the highest has pips, and as many twice as the second highest has."""
FIRST_PIPS = sum(1 << VALUES * colour for colour in range(len(COLOURS)))
_MEASURE_WEIGHTS = np.eye(len(CATCH_MEASURES), dtype=np.int8)
"""Picks a measure by multiplying. A branch on it would be mispredicted whenever the licences are drawn."""

Catch = tuple[int, int, int, int, int]
"""The cards of a catch. In a smaller game some of the places, any of them, hold NO_CARD."""


class Split(NamedTuple):
    """How a catch divides into plus and minus."""

    colours: int
    total: int
    plus_cards: int
    plus_points: int
    worth: int


@inner
def worth_change(highest: int, value: int) -> int:
    """Return what a card adds to a row whose top value in that colour is `highest`, short of a catch."""
    return 2 * max(value - highest, 0) - value


@inner
def catch_of(cards: Array, last: int) -> Catch:
    """Return the four places of a row with one more card."""
    return cards[0], cards[1], cards[2], cards[3], last


@inner
def split(cards: Catch) -> Split:
    """Divide a catch: the top card of each colour is plus, or the top two if there is one colour."""
    once = twice = total = 0
    for card in cards:
        twice |= once & PIPS[uint8(card)]
        once |= PIPS[uint8(card)]
        total += VALUE_OF[uint8(card)]
    colours = bit_count(once & FIRST_PIPS)
    plus_points = bit_count(once) + (colours == 1) * bit_count(twice)
    return Split(colours, total, max(colours, 2), plus_points, 2 * plus_points - total)


@inner
def figure_of(rules: Struct, place: int, cards: Catch, catch: Split, laid: int) -> int:
    """Return what a catch shows on the measure of a licence."""
    weights = _MEASURE_WEIGHTS[uint8(rules.measure[uint8(place)])]
    figure = weights[WORTH] * catch.worth + weights[TOTAL] * catch.total
    figure += weights[COLOUR_COUNT] * catch.colours + weights[LAID] * laid
    for card in cards:
        figure += rules.counted[uint8(place), uint8(card)]
    return int(figure)


@inner
def wins_licence(game: Struct, rules: Struct, licence: int, figure: int) -> bool:
    """Return whether a catch that shows this figure wins a licence of the game."""
    place = uint8(game.licences[licence])
    kind = rules.kind[place]
    direction = rules.direction[place]
    meets = (kind != FINAL) & (rules.low[place] <= figure) & (figure <= rules.high[place])
    beats = (direction == 0) | (direction * (figure - game.figure[licence]) > 0)
    return bool(meets & ((game.holders[licence] == 0) | (kind == ROAMING) & beats))


@inner
def _licences_in_reach(game: Struct, rules: Struct, catch: Split, laid: int) -> int:
    """Return one bit for each licence of the game whose bounds a catch may meet. The others need no closer look."""
    met = rules.met[WORTH, uint8(catch.worth - LEAST_FIGURE)] | rules.met[TOTAL, uint8(catch.total - LEAST_FIGURE)]
    met |= rules.met[COLOUR_COUNT, uint8(catch.colours - LEAST_FIGURE)] | rules.met[LAID, uint8(laid - LEAST_FIGURE)]
    met |= rules.met[COUNT, 0]
    in_reach = 0
    for licence in range(MAX_LICENCES):
        in_reach |= (met >> (game.licences[licence] & MAX_POOL - 1) & 1) << licence
    return int(in_reach & (1 << rules.licence_count) - 1)


@inner
def licence_gain(game: Struct, rules: Struct, cards: Catch, catch: Split, laid: int) -> int:
    """Return the licence points that a catch would add to the score of the seat on turn."""
    gain = 0
    waiting = _licences_in_reach(game, rules, catch, laid) if rules.licence_count else 0
    while waiting:
        licence = lowest(waiting)
        waiting &= waiting - 1
        place = game.licences[licence]
        is_new = ~game.holders[licence] >> game.seat & 1
        wins = wins_licence(game, rules, licence, figure_of(rules, place, cards, catch, laid))
        gain += rules.points[uint8(place)] * (wins & is_new)
    return gain


@inner
def score_catch(game: Struct, rules: Struct, cards: Catch) -> None:
    """Give a catch and the licences that it wins to the seat on turn."""
    seat = game.seat
    catch = split(cards)
    game.scores[seat] += catch.worth
    game.tallies[seat, CATCHES] += 1
    game.tallies[seat, PLUS_CARDS] += catch.plus_cards
    game.tallies[seat, MINUS_CARDS] += rules.catch_size - catch.plus_cards
    game.tallies[seat, PLUS_POINTS] += catch.plus_points
    game.tallies[seat, MINUS_POINTS] += catch.total - catch.plus_points
    waiting = _licences_in_reach(game, rules, catch, int64(game.laid)) if rules.licence_count else 0
    while waiting:
        licence = lowest(waiting)
        waiting &= waiting - 1
        figure = figure_of(rules, game.licences[licence], cards, catch, int64(game.laid))
        if wins_licence(game, rules, licence, figure):
            game.figure[licence] = figure
            _hand_over(game, rules, licence, 1 << seat)


@inner
def score_final_licences(game: Struct, rules: Struct) -> None:
    """Give each final licence to the seats with the most or the fewest."""
    for licence in range(rules.licence_count):
        place = game.licences[licence]
        if rules.kind[place] == FINAL:
            best = leaders = 0
            for seat in range(rules.players):
                standing = game.tallies[seat, rules.measure[place]] * rules.direction[place]
                if seat == 0 or standing > best:
                    best = standing
                    leaders = 0
                leaders |= (standing == best) << seat
            _hand_over(game, rules, licence, leaders)


@inner
def _hand_over(game: Struct, rules: Struct, licence: int, holders: int) -> None:
    """Pass a licence and its points to the seats whose bits are given."""
    before = int64(game.holders[licence])
    points = int64(rules.points[uint8(game.licences[licence])])
    for seat in range(MAX_PLAYERS):
        game.scores[seat] += ((holders >> seat & 1) - (before >> seat & 1)) * points
    game.holders[licence] = holders
