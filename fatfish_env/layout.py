"""The parts of the observation. The engines write whole numbers, and divide them by `DIVISORS` at the end."""

from collections import namedtuple
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, COLOUR_OF, COLOURS, NO_CARD, NO_COLOUR, VALUE_OF, VALUES
from fatfish_env.licences import CATCH_MEASURES, KINDS, MAX_POINTS, MAX_WORTH, MIN_WORTH, TALLIES
from fatfish_env.rules import CATCH, MAX_COPIES, MAX_LICENCES, MAX_PLAYERS, MAX_RESERVE, OWN_CARDS, ROWS, SLOTS, Rules
from fatfish_env.utils.arrays import Array


@dataclass(frozen=True)
class Part:
    """A named stretch of the observation. Divisors and bounds are one for all, or one for each of the last axis."""

    shape: tuple[int, ...]
    divisor: int | tuple[int, ...] = 1
    low: int | tuple[int, ...] = 0
    high: int | tuple[int, ...] = 1


CARD_SIZE = len(COLOURS) + 1
"""A card is its colour, one-hot, and its value."""
WHAT_IF_SIZE = 5
"""Is the action legal; the change in the row's worth; does it catch; the catch's worth; the licence points won."""

_FLAGS = (1,) * len(COLOURS)
_LICENCE_POINTS = MAX_LICENCES * MAX_POINTS
_CATCH_POINTS = OWN_CARDS * CATCH * VALUES
_TRAIT_FLAGS = len(KINDS) + len(CATCH_MEASURES) + len(TALLIES) + len(COLOURS)
_TRAIT_DIVISORS = (1,) * _TRAIT_FLAGS + (1, 4, 16, 16, 8)
LICENCE_TRAITS = len(_TRAIT_DIVISORS)
"""A licence is its kind, measure and colour, one-hot, then its direction, value, lower and upper bound, and points."""

# Divisors are powers of two, so that no value is rounded and both engines agree to the bit.
BASE_PARTS = {
    "hand": Part((SLOTS, CARD_SIZE), (*_FLAGS, 4), 0, (*_FLAGS, VALUES)),
    "rows": Part((ROWS, CATCH - 1, CARD_SIZE), (*_FLAGS, 4), 0, (*_FLAGS, VALUES)),
    "row_length": Part((ROWS,), 4, 0, CATCH - 1),
    "row_worth": Part((ROWS,), 8, MIN_WORTH, (CATCH - 1) * VALUES),
    "on_turn": Part((MAX_PLAYERS,)),
    "turn_row": Part((ROWS,)),
    "laid": Part((1,), 4, 0, SLOTS),
    "mistakes": Part((1,), 2, 0, 2),
    "unseen": Part((CARDS,), 4, 0, MAX_COPIES),
    "seats": Part((MAX_PLAYERS,)),
    "cards_left": Part((MAX_PLAYERS,), 8, 0, OWN_CARDS),
    "reserve": Part((1,), 8, 0, MAX_RESERVE),
    "scores": Part((MAX_PLAYERS,), 32, -_CATCH_POINTS, _CATCH_POINTS + _LICENCE_POINTS),
    "fiasco": Part((MAX_PLAYERS,)),
    "what_if": Part(
        (END_TURN, WHAT_IF_SIZE),
        (1, 4, 1, 8, 8),
        (0, -VALUES, 0, MIN_WORTH, 0),
        (1, 2 * VALUES - 1, 1, MAX_WORTH, _LICENCE_POINTS),
    ),
}
LICENCE_PARTS = {
    "licences": Part(
        (MAX_LICENCES, LICENCE_TRAITS),
        _TRAIT_DIVISORS,
        (0,) * _TRAIT_FLAGS + (-1, 0, MIN_WORTH, MIN_WORTH, 0),
        (1,) * _TRAIT_FLAGS + (1, VALUES, MAX_WORTH, MAX_WORTH, MAX_POINTS),
    ),
    "licence_holders": Part((MAX_LICENCES, MAX_PLAYERS)),
    "licence_figures": Part((MAX_LICENCES,), 16, MIN_WORTH, MAX_WORTH),
    "licence_tallies": Part((MAX_LICENCES, MAX_PLAYERS), 16, 0, _CATCH_POINTS),
}
PARTS = BASE_PARTS | LICENCE_PARTS

_STARTS = list(accumulate((prod(part.shape) for part in PARTS.values()), initial=0))
_BASE_SIZE = _STARTS[len(BASE_PARTS)]
_make_tuple: Any = namedtuple
AT = _make_tuple("Starts", PARTS)(*_STARTS[:-1])
"""Where each part starts, in a form that compiled code can read."""

TOKEN_COLUMNS = {
    "card": CARDS + 1,
    "colour": len(COLOURS) + 1,
    "value": VALUES + 1,
    "seat": MAX_PLAYERS + 1,
    "row": ROWS,
    "place": CATCH,
    "laid": SLOTS + 1,
    "catches": 2,
}
"""The columns of `View.history_tokens`, each with the size that an embedding of it needs."""
STARTER_SEAT = MAX_PLAYERS
"""The seat of a token that nobody laid."""
PADDING_TOKEN = np.array([NO_CARD, NO_COLOUR, 0, STARTER_SEAT, 0, 0, 0, 0])


def _spread(field: str) -> Array:
    parts = [np.broadcast_to(getattr(part, field), part.shape).ravel() for part in PARTS.values()]
    return np.concatenate(parts).astype(np.float32)


DIVISORS = _spread("divisor")
SCALES = 1 / DIVISORS
LOW = _spread("low") * SCALES
HIGH = _spread("high") * SCALES
CARD_NUMBERS = np.column_stack([COLOUR_OF[:, None] == np.arange(len(COLOURS)), VALUE_OF]) * SCALES[:CARD_SIZE]
"""Each card, and NO_CARD, as the observation shows it."""


def observation_size(licence_block: bool) -> int:
    """Return the length of the observation."""
    return _STARTS[-1] if licence_block else _BASE_SIZE


def observation_layout(rules: Rules | None = None, *, licence_block: bool | None = None) -> dict[str, slice]:
    """Return where each named part lies in the observation.

    The licence block is included if `rules` have licences, unless `licence_block` decides otherwise.
    """
    if licence_block is None:
        licence_block = rules is not None and rules.licence_count > 0
    names = PARTS if licence_block else BASE_PARTS
    return {name: slice(_STARTS[place], _STARTS[place + 1]) for place, name in enumerate(names)}
