"""The name of each feature that the scorer reads, in the order of the columns.

Kernels write the features through these record types, and `docs/features.md` says what each one means. Stored
checkpoints depend on the order and on every value, so a change needs a new policy name.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fatfish_env.rules import CATCH, MAX_PLAYERS, MIN_PLAYERS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

Columns = np.dtype[Any]


class Inputs(NamedTuple):
    """What the scorer reads. Only legal actions have an entry in `actions`, game after game."""

    table: Array
    actions: Array
    masks: Array


def first_entries(masks: Array) -> Array:
    """Return where each game's entries start in `Inputs.actions`, and last their number."""
    starts = np.zeros(len(masks) + 1, np.int64)
    np.cumsum(np.einsum("ij->i", masks.view(np.uint8)), out=starts[1:])  # `sum` is slow along so short an axis
    return starts


def group(*fields: str | tuple[str, Columns] | tuple[str, Columns, int]) -> Columns:
    """Return a record type of float32 columns. A field is a name, or a name with a type and perhaps a count.

    The further field ``numbers`` lies over all the others, for kernels that treat them alike.
    """
    named = np.dtype([(field, NUMBER) if isinstance(field, str) else field for field in fields])
    everything = np.dtype((NUMBER, (named.itemsize // NUMBER.itemsize,)))
    placed: Any = named.fields
    columns: Columns = np.dtype(placed | {"numbers": (everything, 0)}, align=True)
    return columns


def column_names(columns: Columns, name: str = "") -> Iterator[str]:
    """Yield the full name of each column, such as ``rows[0].worth``."""
    if columns.shape:
        for index in range(columns.shape[0]):
            yield from column_names(columns.base, f"{name}[{index}]")
    elif columns.names:
        for field in columns.names:
            if field != "numbers":
                yield from column_names(columns[field], f"{name}.{field}".lstrip("."))
    else:
        yield name


NUMBER = np.dtype(np.float32)
ROW = group(
    ("length", NUMBER, CATCH - 1),
    "worth",
    "colours",
    "may_follow",
    "must_follow",
    "new_colours",
    "mean_gain",
    "reach",
    "threat",
    "own_cards",
    "own_catch",
)
HAND_CARD = group("held", "same_colour", "shortest_row", "value", "new_to_rows", "colour_share")
SEATS = group(
    ("others_cards", NUMBER, MAX_PLAYERS - 1),
    ("leads", NUMBER, MAX_PLAYERS - 1),
    ("next_cards", NUMBER, SLOTS + 1),
    "cards_over_next",
    ("own_cards", NUMBER, 2 * SLOTS),
    ("players", NUMBER, MAX_PLAYERS - MIN_PLAYERS + 1),
    ("reserve", NUMBER, ROWS + 1),
    "own_count",
    "reserve_count",
    "to_come",
    "cards_over_most",
    "cards_over_mean",
    "margin",
    "lead_over_rival",
    "prospect_over_rival",
    "rival_cards",
    "in_turn",
    "laid",
    "alone",
    "one_other",
    "others_count",
    "others_remainder",
)
LICENCES = group(
    "final",
    "own_roaming",
    "free_instant",
    "free_roaming",
    "others_roaming",
    "for_worth",
    ("for_total", NUMBER, 2),
    ("for_colours", NUMBER, 2),
    "for_laid",
    "for_count",
    "own_final",
    "rival_final",
)
TABLE = group(("rows", ROW, ROWS), ("hand", HAND_CARD, SLOTS), ("seats", SEATS), ("licences", LICENCES))

CARD = group("ends_turn", "value", "gain", "same_colour", "new_to_row", "matches_end", "colour_share", "turn_stops")
CATCH_MADE = group("made", "worth", "instant", "roaming", "taken", "final", "closes_row")
PLAN = group("longest", "leaves_one_short", "catches", "appeal", "cards", "lasting", "roaming", "taken")
AFTER = group("threat", "others_safe", "own_safe", "hand_total", "hand_highest", "hand_colours", "last_card")
ACTION = group(
    ("row", ROW), ("other_rows", ROW, ROWS - 1), ("card", CARD), ("catch", CATCH_MADE), ("plan", PLAN), ("after", AFTER)
)
TABLE_FEATURES = TABLE["numbers"].shape[0]
ACTION_FEATURES = ACTION["numbers"].shape[0]
