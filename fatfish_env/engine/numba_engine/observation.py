"""The observation of one seat in each game; `layout` names its parts.

A branch that goes either way costs more than many sums, and a flag turned into a float is such a branch.
"""

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, COLOUR_OF, VALUE_OF
from fatfish_env.engine.compiler import Shortcut, inner, int64, lean_kernel, uint8
from fatfish_env.engine.numba_engine.catches import catch_of, licence_gain, split, worth_change
from fatfish_env.engine.numba_engine.chance import lowest
from fatfish_env.engine.numba_engine.following import ROW_ZERO_ACTIONS
from fatfish_env.engine.state import FINAL, Struct
from fatfish_env.engine.threads import run_split
from fatfish_env.layout import AT, CARD_SIZE, LICENCE_TRAITS, SCALES, WHAT_IF_SIZE, observation_size
from fatfish_env.rules import CATCH, MAX_PLAYERS, NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_SCALED_VALUES = VALUE_OF * SCALES[AT.hand + CARD_SIZE - 1]


def observe(states: Array, packed_rules: Array, seats: Array, licence_block: bool) -> Array:
    """Return the observation of one seat in each game."""
    observations = np.empty((len(states), observation_size(licence_block)), np.float32)
    if len(states) == 1:
        _observe_one.call(states, seats, observations, packed_rules)
    else:
        run_split(_observe, 4096, (states, seats, observations), packed_rules)
    return observations


@lean_kernel
def _observe(states: Array, seats: Array, observations: Array, packed_rules: Array) -> None:
    for index in range(len(states)):
        write_observation(observations[index], states[index], packed_rules[0], int64(uint8(seats[index])))


_observe_one = Shortcut(_observe)


@inner
def write_observation(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    """Write a seat's observation. The length of `out` says whether it has the licence block."""
    for place in range(len(out)):
        out[place] = 0
    _write_table(out, game, rules, seat)
    if game.seat == seat:
        _write_what_if(out, game, rules, seat)
    if len(out) > AT.licences:
        _write_licences(out, game, rules, seat)


@inner
def _put(out: Array, start: int, offset: int, number: int) -> None:
    """Write a whole number at an offset from `start`, scaled like the number at `start`."""
    out[np.uint64(start + offset)] = np.float32(number) * SCALES[np.uint64(start)]


@inner
def _write_table(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    for card in range(min(CARDS, len(out))):  # A bound that is no constant gets vectorised, and not unrolled.
        out[AT.unseen + card] = np.float32(game.face_down[card]) * SCALES[AT.unseen]
    for slot in range(SLOTS):
        card = game.hands[seat, slot]
        _write_card(out, AT.hand + CARD_SIZE * slot, card)
        out[AT.unseen + uint8(card)] -= SCALES[AT.unseen]  # NO_CARD falls on the first of the seats, set below
    for row in range(ROWS):
        length = game.length[row]
        for place in range(CATCH - 1):  # from the end; counting on round the row gives its empty places
            card = game.rows[row, uint8(length - 1 - place) % uint8(CATCH - 1)]
            _write_card(out, AT.rows + CARD_SIZE * ((CATCH - 1) * row + place), card)
        _put(out, AT.row_length, row, length)
        _put(out, AT.row_worth, row, game.worth[row])
    _put(out, AT.turn_row, max(game.row, 0), min(game.laid, 1))
    _put(out, AT.laid, int64(0), game.laid)
    _put(out, AT.mistakes, int64(0), game.mistakes)
    _put(out, AT.reserve, int64(0), game.reserve)
    for place in range(rules.players):
        other = uint8(seat_after(rules, seat, place))
        out[AT.seats + place] = 1
        _put(out, AT.cards_left, place, game.left[other])
        _put(out, AT.scores, place, game.scores[other])
    if game.seat != NOBODY:
        out[AT.on_turn + seat_after(rules, int64(game.seat), rules.players - seat)] = 1
    if game.fiasco != NOBODY:
        out[AT.fiasco + seat_after(rules, int64(game.fiasco), rules.players - seat)] = 1


@inner
def seat_after(rules: Struct, seat: int, places: int) -> int:
    """Return the seat that sits some places, at most once round the table, after this one."""
    return int(seat + places - rules.players * (seat + places >= rules.players))


@inner
def _write_card(out: Array, start: int, card: int) -> None:
    """Write a card over zeros. The flag of NO_COLOUR falls on the value, which wipes it out."""
    out[np.uint64(start + COLOUR_OF[uint8(card)])] = 1
    out[np.uint64(start + CARD_SIZE - 1)] = _SCALED_VALUES[uint8(card)]


@inner
def _write_what_if(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    waiting, catching = game.legal & ~(1 << END_TURN), 0
    for row in range(ROWS):
        catching |= (game.length[row] == rules.catch_size - 1) * (waiting & ROW_ZERO_ACTIONS << row)
    while waiting:
        action = lowest(waiting)
        waiting &= waiting - 1
        out[np.uint64(AT.what_if + WHAT_IF_SIZE * action)] = 1
        _put(out, AT.what_if + 1, WHAT_IF_SIZE * action, _laying(game, seat, action)[2])
    while catching:
        action = lowest(catching)
        catching &= catching - 1
        (card, row, change), offset = _laying(game, seat, action), WHAT_IF_SIZE * action
        # Without licences, a fifth card counts as any other does, unless the catch has one colour.
        if (rules.licence_count > 0) | (rules.catch_size < CATCH) | _is_all(game.rows[row], COLOUR_OF[uint8(card)]):
            cards = catch_of(game.rows[row], card)
            catch = split(cards)
            change = catch.worth - game.worth[row]
            _put(out, AT.what_if + 1, offset, change)
            _put(out, AT.what_if + 4, offset, licence_gain(game, rules, cards, catch, game.laid + 1))
        out[np.uint64(AT.what_if + 2 + offset)] = 1
        _put(out, AT.what_if + 3, offset, game.worth[row] + change)


@inner
def _laying(game: Struct, seat: int, action: int) -> tuple[int, int, int]:
    """Return an action's card and row, and what it adds to the row's worth, short of a catch."""
    card, row = game.hands[seat, uint8(action) // uint8(ROWS)], uint8(action) % uint8(ROWS)
    return card, row, worth_change(game.highest[row, uint8(COLOUR_OF[uint8(card)])], VALUE_OF[uint8(card)])


@inner
def _is_all(cards: Array, colour: int) -> bool:
    """Return whether all four places of a row hold cards of this colour."""
    differences = 0
    for place in range(CATCH - 1):
        differences |= COLOUR_OF[uint8(cards[place])] ^ colour
    return differences == 0


@inner
def _write_licences(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    for licence in range(rules.licence_count):
        entry = game.licences[licence]
        for trait in range(LICENCE_TRAITS):
            _put(out, AT.licences + trait, LICENCE_TRAITS * licence, rules.traits[entry, trait])
        _put(out, AT.licence_figures, licence, game.figure[licence])
        for place in range(rules.players):
            other, offset = seat_after(rules, seat, place), MAX_PLAYERS * licence + place
            out[AT.licence_holders + offset] = game.holders[licence] >> other & 1
            if rules.kind[entry] == FINAL:
                _put(out, AT.licence_tallies, offset, game.tallies[other, rules.measure[entry]])
