"""The part of the observation that says what each action would bring."""

import numpy as np

from fatfish_env.cards import COLOUR_OF, VALUE_OF, VALUES
from fatfish_env.engine.compiler import inner, int8, int64, uint8
from fatfish_env.engine.numba_engine.bits import bit_count, lowest
from fatfish_env.engine.numba_engine.catches import FIRST_PIPS, PIPS, catch_of, licence_gain, split
from fatfish_env.engine.numba_engine.following import ROW_ZERO_ACTIONS
from fatfish_env.engine.numba_engine.vectors import copy_numbers, put
from fatfish_env.engine.numpy_engine.catches import worth_change
from fatfish_env.engine.state import Struct
from fatfish_env.layout import AT, SCALES, WHAT_IF_SIZE
from fatfish_env.rules import CATCH, MAX_COPIES, ROWS
from fatfish_env.utils.arrays import Array

_LEGAL, _CHANGE, _CATCHES, _WORTH, _LICENCE_GAIN = range(AT.what_if, AT.what_if + WHAT_IF_SIZE)
_TABULATED = _LICENCE_GAIN - _LEGAL
_ROW_WORTHS = np.arange(-(CATCH - 1) * VALUES, (CATCH - 1) * VALUES + 1)

# An action's outcome: it is illegal, it lays a card, or it catches a row. Catches are told apart by the row's worth.
_ILLEGAL = 0
_LAYS = 1
_CATCHES_WORTH_ZERO = _LAYS + 1 - int(_ROW_WORTHS[0])


def _tabulate() -> Array:
    """Return an action's numbers, without the licence gain, by its outcome and by VALUES plus the change in worth."""
    outcome, change = np.ix_(np.arange(_LAYS + 1 + len(_ROW_WORTHS)), np.arange(-VALUES, VALUES + 1))
    legal = outcome != _ILLEGAL
    catches = outcome > _LAYS
    numbers = np.broadcast_arrays(legal, legal * change, catches, catches * (outcome - _CATCHES_WORTH_ZERO + change))
    return np.asarray(np.stack(numbers, axis=-1) * SCALES[_LEGAL:_LICENCE_GAIN], np.float32)


_NUMBERS = _tabulate()
_CHANGES = (VALUES + worth_change(np.arange(MAX_COPIES + 1), VALUE_OF[:, None])).astype(np.uint8)
"""By a card and the row's top value in its colour. For an empty slot that value is read from just past the row's
colours, where a count of copies may lie; the action is illegal, so any entry will do."""


@inner
def write_what_if(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    """Write every action as if its card counted like any other, and then correct the catches where it may not."""
    legal = int64(game.legal)
    catching = 0
    hands = game.hands
    hand = uint8(hands[seat, 0]), uint8(hands[seat, 1]), uint8(hands[seat, 2]), uint8(hands[seat, 3])
    for row in range(ROWS):
        catches = game.length[row] == rules.catch_size - 1
        outcome = _LAYS + catches * (_CATCHES_WORTH_ZERO + game.worth[row] - _LAYS)
        catching |= catches * (legal & ROW_ZERO_ACTIONS << row)
        for slot, card in enumerate(hand):
            action = ROWS * slot + row
            change = _CHANGES[card, uint8(game.highest[row, uint8(COLOUR_OF[card])])]
            numbers = _NUMBERS[np.uint64(outcome * (legal >> action & 1)), change]
            copy_numbers(out, AT.what_if + WHAT_IF_SIZE * action, numbers, _TABULATED)
    waiting = catching if rules.licence_count else catching & _on_one_colour(game)
    while waiting:
        action = lowest(waiting)
        waiting &= waiting - 1
        slot = uint8(action) // uint8(ROWS)
        row = uint8(action) % uint8(ROWS)
        offset = WHAT_IF_SIZE * action
        cards = catch_of(game.rows[row], int8(hands[seat, slot]))
        catch = split(cards)
        put(out, _CHANGE, offset, catch.worth - game.worth[row])
        put(out, _WORTH, offset, catch.worth)
        put(out, _LICENCE_GAIN, offset, licence_gain(game, rules, cards, catch, game.laid + 1))


@inner
def _on_one_colour(game: Struct) -> int:
    """Return one bit for each action on a row whose cards all have one colour."""
    actions = 0
    for row in range(ROWS):
        pips = 0
        for place in range(CATCH - 1):
            pips |= PIPS[uint8(game.rows[row, place])]
        actions |= (bit_count(pips & FIRST_PIPS) == 1) * (ROW_ZERO_ACTIONS << row)
    return actions
