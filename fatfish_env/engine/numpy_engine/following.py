"""Following colour: which card may go on which row."""

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, COLOUR_OF, NO_COLOUR
from fatfish_env.engine.numpy_engine.lines import batch_last, get_lines
from fatfish_env.engine.state import MASKS
from fatfish_env.rules import NO_ROW, ROWS, SLOTS
from fatfish_env.utils.arrays import Array


def may_follow(ends: Array, colours: Array) -> Array:
    """Return (..., ROWS): may a card of each colour (...) go on each row, given the rows' ends (..., ROWS)?"""
    is_open = ends != NO_COLOUR
    matches = ends == colours[..., None]
    at_no_end = ~matches.any(-1, keepdims=True)
    return np.asarray(is_open & (matches | at_no_end) & (colours != NO_COLOUR)[..., None])


# The rule, tabulated: for the three ends and a card, one bit for each row.
_SIDES = NO_COLOUR + 1
_ENDS = np.moveaxis(np.indices((_SIDES,) * ROWS), 0, -1)
_ROW_BITS = np.ascontiguousarray(may_follow(_ENDS[..., None, :], COLOUR_OF) @ (1 << np.arange(ROWS)), np.int16)

# By the turn's row, NO_ROW last: the actions on that row, and whether the turn may end.
_ROW_ACTIONS = np.array([*(0b001_001_001_001 << row for row in range(ROWS)), (1 << END_TURN) - 1], np.int16)
_SLOT_BITS = 1 << ROWS * np.arange(SLOTS, dtype=np.int16)[:, None]


def update_legal(states: Array, games: Array) -> Array:
    """Work out the legal actions of the seats on turn in these games, and return them as bits."""
    row = states["row"][games]
    ends = batch_last(get_lines(states["end"], games))
    hand = batch_last(get_lines(states["hands"], games, states["seat"][games]))
    offset = ((ends[0].astype(np.intp) * _SIDES + ends[1]) * _SIDES + ends[2]) * (CARDS + 1)
    legal: Array = np.bitwise_or.reduce(_ROW_BITS.take(offset + hand) * _SLOT_BITS)
    legal &= _ROW_ACTIONS.take(row)
    legal |= (row != NO_ROW).astype(np.int16) << END_TURN
    states["legal"][games] = legal
    return legal


def action_mask(states: Array) -> Array:
    """Return which actions are legal."""
    return MASKS.take(states["legal"], axis=0)
