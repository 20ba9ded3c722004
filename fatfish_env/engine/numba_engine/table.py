"""Moving cards on and off the rows, and counting round the table."""

import numpy as np

from fatfish_env.cards import COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF
from fatfish_env.engine.compiler import inner, int64, uint8
from fatfish_env.engine.numba_engine.catches import worth_change
from fatfish_env.engine.state import Struct
from fatfish_env.rules import CATCH, MAX_PLAYERS

_AROUND = (np.arange(2 * MAX_PLAYERS) % np.maximum(np.arange(MAX_PLAYERS + 1), 1)[:, None]).astype(np.uint8)
"""By the number of players: the seats, twice round the table."""


@inner
def seat_after(rules: Struct, seat: int, places: int) -> int:
    """Return the seat that sits some places, at most once round the table, after this one."""
    return int64(_AROUND[uint8(rules.players), np.uint64(seat + places)])


@inner
def extend_row(game: Struct, row: int, card: int) -> None:
    """Put a card, which does not catch it, at the end of a row."""
    line, code = uint8(row), uint8(card)
    colour, value = uint8(COLOUR_OF[code]), VALUE_OF[code]
    highest = game.highest[line, colour]
    game.rows[line, uint8(game.length[line])] = card
    game.length[line] += 1
    game.end[line] = colour
    game.worth[line] += worth_change(highest, value)
    game.highest[line, colour] = max(highest, value)


@inner
def clear_row(game: Struct, row: int) -> None:
    """Empty a row."""
    for place in range(CATCH - 1):
        game.rows[row, place] = NO_CARD
    for colour in range(NO_COLOUR):
        game.highest[row, colour] = 0
    game.end[row], game.length[row], game.worth[row] = NO_COLOUR, 0, 0


@inner
def start_row(game: Struct, row: int, place: int) -> None:
    """Turn up the card at a place of the deck to start an empty row."""
    card = game.deck[place]
    game.face_down[card] -= 1
    extend_row(game, row, card)


@inner
def sort_hand(game: Struct, seat: int) -> None:
    """Sort a hand, gaps last."""
    hands = game.hands
    a, b, c, d = hands[seat, 0], hands[seat, 1], hands[seat, 2], hands[seat, 3]
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    hands[seat, 0], hands[seat, 1], hands[seat, 2], hands[seat, 3] = a, min(b, c), max(b, c), d
