"""Moving cards on and off the rows."""

import numpy as np

from fatfish_env.cards import COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF
from fatfish_env.engine.numpy_engine.catches import worth_change
from fatfish_env.engine.numpy_engine.lines import set_lines
from fatfish_env.utils.arrays import Array


def extend_row(states: Array, games: Array, rows: Array, cards: Array) -> None:
    """Put a card, which does not catch it, at the end of one row in each of these games."""
    colour = COLOUR_OF.take(cards).astype(np.intp)
    value = VALUE_OF.take(cards)
    length = states["length"][games, rows]
    highest = states["highest"][games, rows, colour]
    states["rows"][games, rows, length] = cards
    states["length"][games, rows] = length + 1
    states["end"][games, rows] = colour
    states["worth"][games, rows] += worth_change(highest, value)
    states["highest"][games, rows, colour] = np.maximum(highest, value)


def clear_row(states: Array, games: Array, rows: Array) -> None:
    """Empty one row in each of these games."""
    set_lines(states["rows"], (games, rows), NO_CARD)
    set_lines(states["highest"], (games, rows), 0)
    states["end"][games, rows] = NO_COLOUR
    states["length"][games, rows] = 0
    states["worth"][games, rows] = 0


def start_row(states: Array, games: Array, rows: Array, places: Array | int) -> None:
    """Turn up the card at a place of the deck to start an empty row."""
    cards = states["deck"][games, places]
    states["face_down"][games, cards] -= 1
    extend_row(states, games, rows, cards)


def sort_hands(hands: Array) -> Array:
    """Return hands (..., SLOTS) sorted, gaps last. Five comparisons beat a general sort."""
    a, b, c, d = hands.T.copy()
    a, b, c, d = np.minimum(a, b), np.maximum(a, b), np.minimum(c, d), np.maximum(c, d)
    a, c, b, d = np.minimum(a, c), np.maximum(a, c), np.minimum(b, d), np.maximum(b, d)
    return np.array([a, np.minimum(b, c), np.maximum(b, c), d]).T
