"""Moving cards on and off the rows, counting them, and counting round the table."""

import numpy as np

from fatfish_env.cards import CARDS, COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF
from fatfish_env.engine.compiler import inner, int64, uint8
from fatfish_env.engine.numba_engine.catches import worth_change
from fatfish_env.engine.state import Struct
from fatfish_env.rules import CATCH, MAX_PLAYERS, NOBODY, SLOTS
from fatfish_env.utils.arrays import Array

_SEATS_TWICE_ROUND = (np.arange(2 * MAX_PLAYERS) % np.maximum(np.arange(MAX_PLAYERS + 1), 1)[:, None]).astype(np.uint8)
"""By the number of players: the seats, twice round the table."""


@inner
def seat_after(rules: Struct, seat: int, places: int) -> int:
    """Return the seat that sits some places, at most once round the table, after this one."""
    return int64(_SEATS_TWICE_ROUND[uint8(rules.players), np.uint64(seat + places)])


@inner
def is_on_turn(game: Struct) -> bool:
    """Return whether somebody has to act, and in a view whether that is its seat."""
    return bool(game.seat != NOBODY and game.legal != 0)


@inner
def count_unseen(game: Struct, copies: Array) -> None:
    """Write how many copies of each card the seat on turn cannot see. `copies` needs a spare place for NO_CARD."""
    for card in range(CARDS):
        copies[card] = game.face_down[card]
    for slot in range(SLOTS):
        copies[game.hands[game.seat, slot]] -= 1


@inner
def extend_row(game: Struct, row: int, card: int) -> None:
    """Put a card, which does not catch it, at the end of a row."""
    row_index = uint8(row)
    code = uint8(card)
    colour = uint8(COLOUR_OF[code])
    value = VALUE_OF[code]
    highest = game.highest[row_index, colour]
    game.rows[row_index, uint8(game.length[row_index])] = card
    game.length[row_index] += 1
    game.end[row_index] = colour
    game.worth[row_index] += worth_change(highest, value)
    game.highest[row_index, colour] = max(highest, value)


@inner
def clear_row(game: Struct, row: int) -> None:
    """Empty a row."""
    for place in range(CATCH - 1):
        game.rows[row, place] = NO_CARD
    for colour in range(NO_COLOUR):
        game.highest[row, colour] = 0
    game.end[row] = NO_COLOUR
    game.length[row] = 0
    game.worth[row] = 0


@inner
def start_row(game: Struct, row: int, place: int) -> None:
    """Turn up the card at a place of the deck to start an empty row."""
    card = game.deck[place]
    game.face_down[card] -= 1
    extend_row(game, row, card)


@inner
def sort_hand(game: Struct, seat: int) -> None:
    """Sort a hand, gaps last, by a sorting network of five comparisons."""
    hands = game.hands
    a = hands[seat, 0]
    b = hands[seat, 1]
    c = hands[seat, 2]
    d = hands[seat, 3]
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    hands[seat, 0] = a
    hands[seat, 1] = min(b, c)
    hands[seat, 2] = max(b, c)
    hands[seat, 3] = d
