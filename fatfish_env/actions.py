"""The 13 actions: one for each hand slot and row, and one that ends the turn."""

import numpy as np

from fatfish_env.errors import ActionError
from fatfish_env.rules import ROWS, SLOTS
from fatfish_env.utils.checks import whole_number

END_TURN = SLOTS * ROWS
"""The action that ends the turn. It is legal once a card has been laid."""
ACTIONS = END_TURN + 1
NO_ACTION = -1


def encode_action(slot: int | np.integer, row: int | np.integer) -> int:
    """Return the action that lays the card in a hand slot (0 to 3) on a row (0 to 2)."""
    slot = whole_number("slot", slot, 0, SLOTS - 1, ActionError)
    return ROWS * slot + whole_number("row", row, 0, ROWS - 1, ActionError)


def decode_action(action: int | np.integer) -> tuple[int, int]:
    """Return the hand slot and the row of an action that lays a card. `END_TURN` has neither, and is refused."""
    return divmod(whole_number("an action that lays a card", action, 0, END_TURN - 1, ActionError), ROWS)
