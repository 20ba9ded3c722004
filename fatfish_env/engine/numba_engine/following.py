"""Following colour: which card may go on which row."""

import numpy as np

from fatfish_env.cards import COLOUR_OF, NO_COLOUR
from fatfish_env.engine.compiler import inner, kernel
from fatfish_env.engine.state import ACTIONS, END_TURN, NO_ROW, ROWS, SLOTS, Array, Record

ROW_ZERO_ACTIONS = 0b001_001_001_001


@inner
def may_follow(ends: tuple[int, int, int], colour: int) -> int:
    """Return one bit for each row on which a card of this colour may go, given the rows' ends."""
    is_open = (ends[0] != NO_COLOUR) | (ends[1] != NO_COLOUR) << 1 | (ends[2] != NO_COLOUR) << 2
    matches = (ends[0] == colour) | (ends[1] == colour) << 1 | (ends[2] == colour) << 2
    return is_open & (matches if matches else 0b111) if colour != NO_COLOUR else 0


@inner
def ends_with(game: Record, row: int, colour: int) -> tuple[int, int, int]:
    """Return the rows' ends as they would be if one row, or NO_ROW, ended in this colour."""
    end = game.end
    return colour if row == 0 else end[0], colour if row == 1 else end[1], colour if row == 2 else end[2]


@inner
def update_legal(game: Record) -> None:
    """Work out the legal actions of the seat on turn."""
    ends, legal = (game.end[0], game.end[1], game.end[2]), 0
    for slot in range(SLOTS):
        legal |= may_follow(ends, COLOUR_OF[game.hands[game.seat, slot]]) << (ROWS * slot)
    if game.row != NO_ROW:
        legal = legal & (ROW_ZERO_ACTIONS << game.row) | 1 << END_TURN
    game.legal = legal


@kernel
def _action_mask(states: Array, masks: Array) -> None:
    for index in range(len(states)):
        legal = states[index].legal
        for action in range(ACTIONS):
            masks[index, action] = legal >> action & 1


def action_mask(states: Array) -> Array:
    """Return which actions are legal."""
    masks = np.empty((len(states), ACTIONS), bool)
    _action_mask(states, masks)
    return masks
