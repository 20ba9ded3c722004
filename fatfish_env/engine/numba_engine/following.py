"""Following colour: which card may go on which row."""

import numpy as np

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.cards import COLOUR_OF, NO_COLOUR
from fatfish_env.engine.compiler import inner, lean_kernel, uint8
from fatfish_env.engine.numba_engine.vectors import copy_numbers
from fatfish_env.engine.state import MASKS, Struct
from fatfish_env.rules import NO_ROW, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

ROW_ZERO_ACTIONS = 0b001_001_001_001


def _may_follow(ends: tuple[int, ...], colour: int) -> int:
    """Return one bit for each row on which a card of this colour may go, given the rows' ends."""
    is_open = (ends[0] != NO_COLOUR) | (ends[1] != NO_COLOUR) << 1 | (ends[2] != NO_COLOUR) << 2
    matches = (ends[0] == colour) | (ends[1] == colour) << 1 | (ends[2] == colour) << 2
    return is_open & (matches if matches else 0b111) if colour != NO_COLOUR else 0


may_follow = inner(_may_follow)

# The rule, tabulated: for the three ends and a card, one bit for each row.
_SHAPE = (NO_COLOUR + 1,) * (ROWS + 1)
_BY_COLOUR = np.array([_may_follow(key[:-1], key[-1]) for key in np.ndindex(_SHAPE)], np.int8).reshape(_SHAPE)
_ROW_BITS = _BY_COLOUR.take(COLOUR_OF, axis=-1)


@inner
def ends_with(game: Struct, row: int, colour: int) -> tuple[int, int, int]:
    """Return the rows' ends as they would be if one row, or NO_ROW, ended in this colour."""
    end = game.end
    return colour if row == 0 else end[0], colour if row == 1 else end[1], colour if row == 2 else end[2]


@inner
def following_slots(game: Struct, row: int, colour: int) -> int:
    """Return one bit for each slot of the seat on turn whose card may go on a row, once it ends in this colour."""
    first, second, third = ends_with(game, row, colour)
    slots = 0
    for slot in range(SLOTS):
        card = uint8(game.hands[uint8(game.seat), slot])
        slots |= (_ROW_BITS[uint8(first), uint8(second), uint8(third), card] >> row & 1) << slot
    return slots


@inner
def update_legal(game: Struct) -> None:
    """Work out the legal actions of the seat on turn."""
    seat = uint8(game.seat)
    legal = 0
    ends = uint8(game.end[0]), uint8(game.end[1]), uint8(game.end[2])
    for slot in range(SLOTS):
        legal |= _ROW_BITS[ends[0], ends[1], ends[2], uint8(game.hands[seat, slot])] << (ROWS * slot)
    legal = legal if game.row == NO_ROW else legal & (ROW_ZERO_ACTIONS << (game.row & 3)) | 1 << END_TURN
    game.legal = legal


@inner
def write_mask(mask: Array, game: Struct) -> None:
    """Write which actions are legal."""
    copy_numbers(mask, 0, MASKS[np.uint16(game.legal)], ACTIONS)


@lean_kernel
def _action_mask(states: Array, masks: Array) -> None:
    for index in range(len(states)):
        write_mask(masks[index], states[index])


def action_mask(states: Array) -> Array:
    """Return which actions are legal."""
    masks = np.empty((len(states), ACTIONS), bool)
    _action_mask(states, masks)
    return masks
