"""What cards are worth, and which licences a catch or the end of the game awards."""

from typing import NamedTuple

from fatfish_env.cards import COLOUR_OF, VALUE_OF
from fatfish_env.engine.compiler import inner, int64, uint8
from fatfish_env.engine.state import (
    ANY,
    CATCHES,
    COUNT,
    FINAL,
    MINUS_CARDS,
    MINUS_POINTS,
    PLUS_CARDS,
    PLUS_POINTS,
    ROAMING,
    Struct,
)
from fatfish_env.utils.arrays import Array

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
    tops = colours = total = plus_points = second = 0  # `tops` has four bits for each colour
    for card in cards:
        shift, value = 4 * COLOUR_OF[uint8(card)], VALUE_OF[uint8(card)]
        top = tops >> shift & 15
        rise = max(value - top, 0)
        tops += rise << shift
        plus_points += rise
        total += value
        colours += (top == 0) & (value > 0)
        second = max(second, min(top, value))
    if colours == 1:
        plus_points += second
    return Split(colours, total, max(colours, 2), plus_points, 2 * plus_points - total)


@inner
def figure_of(rules: Struct, place: int, cards: Catch, catch: Split, laid: int) -> int:
    """Return what a catch shows on the measure of a licence."""
    measure = rules.measure[place]
    if measure != COUNT:
        return (catch.worth, catch.total, catch.colours, laid)[measure]
    colour, value, count = rules.colour[place], rules.value[place], 0
    for card in cards:
        count += (colour == ANY or colour == COLOUR_OF[card]) and (value == ANY or value == VALUE_OF[card])
    return count


@inner
def wins_licence(game: Struct, rules: Struct, licence: int, figure: int) -> bool:
    """Return whether a catch that shows this figure wins a licence of the game."""
    place = game.licences[licence]
    kind, direction = rules.kind[place], rules.direction[place]
    if kind == FINAL or not rules.low[place] <= figure <= rules.high[place]:
        return False
    beats = direction == 0 or direction * (figure - game.figure[licence]) > 0
    return bool(game.holders[licence] == 0 or (kind == ROAMING and beats))


@inner
def licence_gain(game: Struct, rules: Struct, cards: Catch, catch: Split, laid: int) -> int:
    """Return the licence points that a catch would add to the score of the seat on turn."""
    gain = 0
    for licence in range(rules.licence_count):
        place, is_held = game.licences[licence], game.holders[licence] >> game.seat & 1
        if not is_held and wins_licence(game, rules, licence, figure_of(rules, place, cards, catch, laid)):
            gain += rules.points[place]
    return gain


@inner
def score_catch(game: Struct, rules: Struct, cards: Catch) -> None:
    """Give a catch and the licences that it wins to the seat on turn."""
    seat, catch = game.seat, split(cards)
    game.scores[seat] += catch.worth
    game.tallies[seat, CATCHES] += 1
    game.tallies[seat, PLUS_CARDS] += catch.plus_cards
    game.tallies[seat, MINUS_CARDS] += rules.catch_size - catch.plus_cards
    game.tallies[seat, PLUS_POINTS] += catch.plus_points
    game.tallies[seat, MINUS_POINTS] += catch.total - catch.plus_points
    for licence in range(rules.licence_count):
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
                    best, leaders = standing, 0
                leaders |= (standing == best) << seat
            _hand_over(game, rules, licence, leaders)


@inner
def _hand_over(game: Struct, rules: Struct, licence: int, holders: int) -> None:
    """Pass a licence and its points to the seats whose bits are given."""
    for seat in range(rules.players):
        change = (holders >> seat & 1) - (game.holders[licence] >> seat & 1)
        game.scores[seat] += change * rules.points[game.licences[licence]]
    game.holders[licence] = holders
