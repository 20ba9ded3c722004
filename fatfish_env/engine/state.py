"""The arrays that both engines work on: one `STATE` record a game, and one `PACKED_RULES` for the rules."""

from functools import lru_cache
from math import perm
from typing import Any, NamedTuple

import numpy as np

from fatfish_env.actions import ACTIONS
from fatfish_env.cards import CARDS, COLOURS, NO_CARD, Card
from fatfish_env.layout import AT, LICENCE_TRAITS, SCALES
from fatfish_env.licences import CATCH_MEASURES, KINDS, MAX_BOUND, MAX_POOL, TALLIES, Licence
from fatfish_env.rules import (
    CATCH,
    DEALT_PER_PLAYER,
    MAX_COPIES,
    MAX_LICENCES,
    MAX_PLAYERS,
    OWN_CARDS,
    PRINTED_SIZES,
    ROWS,
    SLOTS,
    Rules,
)
from fatfish_env.utils.arrays import Array

Struct = Any
"""One element of a structured array, as compiled code sees it: its fields are attributes."""

DECK = DEALT_PER_PLAYER * MAX_PLAYERS
MAX_BOX = CARDS * MAX_COPIES
NO_LICENCE = -1
HAND_ORDERS = perm(SLOTS)
MAX_ATTEMPTS = 4096
"""How often the unseen cards are dealt to find a hand with which a seat in the middle of its turn can go on."""

REWARDS = ("margin", "score", "win")
MARGIN, SCORE, WIN = range(3)
POINTS_PER_REWARD = 10

INSTANT, ROAMING, FINAL = range(len(KINDS))
WORTH, TOTAL, COLOUR_COUNT, LAID, COUNT = range(len(CATCH_MEASURES))
CATCHES, PLUS_CARDS, MINUS_CARDS, PLUS_POINTS, MINUS_POINTS = range(len(TALLIES))

HISTORY_ENTRY = (SLOTS, MAX_PLAYERS, ROWS, CARDS)
"""A history entry is a flat index into this shape: cards laid before it in its turn, seat, row, card."""

STATE = np.dtype(
    [
        ("legal", "i2"),  # bit a is set if action a is legal
        ("steps", "i2"),  # actions taken so far; secret, since it counts the uses of action 12
        ("scores", "i2", (MAX_PLAYERS,)),
        ("seat", "i1"),  # on turn, or NOBODY once the game is over
        ("row", "i1"),  # where this turn's cards go, or NO_ROW
        ("laid", "i1"),  # cards laid in this turn
        ("mistakes", "i1"),  # made in this turn
        ("fiasco", "i1"),  # the holder, or NOBODY
        ("reserve", "i1"),  # cards left in it
        ("played", "i1"),  # entries in the history
        ("left", "i1", (MAX_PLAYERS,)),  # cards in hand and pile
        ("hands", "i1", (MAX_PLAYERS, SLOTS)),
        ("rows", "i1", (ROWS, CATCH - 1)),
        ("length", "i1", (ROWS,)),  # 0 for a closed row
        ("end", "i1", (ROWS,)),  # the colour of the last card, or NO_COLOUR
        ("worth", "i1", (ROWS,)),  # of the cards that lie in the row
        ("highest", "i1", (ROWS, len(COLOURS))),  # the top value of each colour in the row, or 0
        ("face_down", "i1", (CARDS,)),  # copies of each card in hands, piles, the reserve and the box
        ("licences", "i1", (MAX_LICENCES,)),  # places in the pool, or NO_LICENCE
        ("holders", "i1", (MAX_LICENCES,)),  # bit s is set if seat s holds it
        ("figure", "i1", (MAX_LICENCES,)),  # the measure of the catch that won it
        ("deck", "i1", (DECK,)),  # the deal, never changed by play
        ("spare", "i1"),  # always 0; unnamed padding would hold stray bytes after a copy
        ("tallies", "i2", (MAX_PLAYERS, len(TALLIES))),
        ("history", "i2", (OWN_CARDS * MAX_PLAYERS,)),
    ],
    align=True,
)

TURN = np.dtype(
    [
        ("game", "i4"),  # its place in the batch
        ("licence_gain", "i2"),
        ("actions", "i1", (SLOTS,)),  # padded with NO_ACTION
        ("cards", "i1", (CATCH,)),  # the resulting row, padded with NO_CARD
        ("row", "i1"),
        ("length", "i1"),
        ("worth", "i1"),
        ("count", "i1"),  # cards that these actions lay
        ("slots", "i1"),  # bit s is set if they come from slot s
    ],
    align=True,
)
MAX_TURNS = ROWS * sum(perm(SLOTS, count) for count in range(SLOTS + 1))
"""Room for every ordered choice of up to four cards on every row."""

LEAST_FIGURE = min(low for low, _ in CATCH_MEASURES.values())
_FIGURES = np.arange(LEAST_FIGURE, max(high for _, high in CATCH_MEASURES.values()) + 1)
_SIZES = ("players", *PRINTED_SIZES, "catches", "reserve_size", "deal_size", "licence_count")
PACKED_RULES = np.dtype(
    [
        # For a measure and a figure less LEAST_FIGURE: bit p is set if that meets the bounds of licence p of the pool.
        ("met", "i8", (len(CATCH_MEASURES), len(_FIGURES))),
        ("box_size", "i2"),
        *((name, "i1") for name in _SIZES),  # as in `Rules`
        ("drawn", "?"),  # whether each deal draws its own licences
        ("pool_size", "i1"),
        ("named", "i1", (MAX_LICENCES,)),  # the licences of every game, unless they are drawn
        ("copies", "i1", (CARDS,)),
        ("box", "i1", (MAX_BOX,)),  # every card, sorted
        # One entry for each licence of the pool. `direction` is 1 for highest or most, -1 for lowest or fewest.
        *((name, "i1", (MAX_POOL,)) for name in ("kind", "measure", "low", "high", "points")),
        ("direction", "i1", (MAX_POOL,)),
        ("counted", "i1", (MAX_POOL, CARDS + 1)),  # 1 for the cards that the measure `count` counts
        ("traits", "f4", (MAX_POOL, LICENCE_TRAITS)),  # the licence as the observation shows it
    ],
    align=True,
)

MASKS = (np.arange(1 << ACTIONS)[:, None] >> np.arange(ACTIONS) & 1).astype(bool)
"""For every set of actions, as bits: which of the actions it has."""

LOG_BITS = 4
"""An action log is a uint8 array (games, width) with two actions a byte, the earlier one in the low bits."""

_BYTES = np.dtype((np.void, STATE.itemsize))


Deals = tuple[np.uint64, Array, Array]
"""What decides a batch's deals: its key, and each game's deal id and episode."""


class Outputs(NamedTuple):
    """The arrays that `advance` fills: those of `SelfPlayEnv`'s `Step`, and the legal actions as bits."""

    observation: Array
    action_mask: Array
    seat: Array
    rewards: Array
    done: Array
    final_scores: Array
    legal: Array

    @classmethod
    def empty(cls, count: int, observation_size: int, players: int) -> "Outputs":
        """Return room for some games."""
        return cls(
            observation=np.empty((count, observation_size), np.float32),
            action_mask=np.empty((count, ACTIONS), bool),
            seat=np.empty(count, np.int64),
            rewards=np.empty((count, players), np.float32),
            done=np.empty(count, bool),
            final_scores=np.empty((count, players), np.int32),
            legal=np.empty(count, np.int16),
        )


def new_states(count: int) -> Array:
    """Return room for some games. `np.empty` would spend microseconds on the fields."""
    return np.ndarray(count, STATE, np.empty(count, _BYTES))


def as_bytes(states: Array) -> Array:
    """Return the same games as plain bytes, which NumPy moves many times faster than field by field."""
    return np.ndarray(len(states), _BYTES, states)


def take(states: Array, indices: Array) -> Array:
    """Return a copy of some games."""
    return np.ndarray(len(indices), STATE, as_bytes(states).take(indices))


@lru_cache(maxsize=256)
def pack_rules(rules: Rules) -> Array:
    """Return the rules as the engines read them: a read-only array of one `PACKED_RULES`."""
    packed_rules = np.zeros(1, PACKED_RULES)
    packed = packed_rules[0]
    for name in _SIZES:
        packed[name] = getattr(rules, name)
    packed["copies"] = rules.card_copies
    box = np.repeat(np.arange(CARDS), packed["copies"])
    packed["box_size"] = len(box)
    packed["box"] = NO_CARD
    packed["box"][: len(box)] = box
    packed["pool_size"] = len(rules.licence_pool)
    packed["named"] = NO_LICENCE
    if isinstance(rules.licences, int):
        packed["drawn"] = True
    else:
        names = [licence.name for licence in rules.licence_pool]
        packed["named"][: rules.licence_count] = [names.index(name) for name in rules.licences]
    for place, licence in enumerate(rules.licence_pool):
        for column, entry in _entries(licence).items():
            packed[column][place] = entry
        if licence.kind != "final":
            meets = (packed["low"][place] <= _FIGURES) & (packed["high"][place] >= _FIGURES)
            packed["met"][packed["measure"][place]] |= meets.astype(np.int64) << place
    packed["met"][COUNT] = np.bitwise_or.reduce(packed["met"][COUNT])  # Each counts other cards, so any may be met.
    packed_rules.flags.writeable = False
    return packed_rules


def _entries(licence: Licence) -> dict[str, Any]:
    low, high = licence.bounds
    direction = {None: 0, "highest": 1, "most": 1, "lowest": -1, "fewest": -1}[licence.record or licence.goes_to]
    return {
        "kind": KINDS.index(licence.kind),
        "measure": (TALLIES if licence.kind == "final" else tuple(CATCH_MEASURES)).index(licence.measure),
        "low": -MAX_BOUND if licence.at_least is None else licence.at_least,  # Short catches fall below `bounds`.
        "high": high,
        "points": licence.points,
        "direction": direction,
        "counted": [licence.counts(Card(code)) for code in range(CARDS)] + [False],
        "traits": SCALES[AT.licences :][:LICENCE_TRAITS]
        * [
            *(kind == licence.kind for kind in KINDS),
            *(measure == licence.measure for measure in (*CATCH_MEASURES, *TALLIES)),
            *(colour == licence.colour for colour in COLOURS),
            *(direction, licence.value or 0, low, high, licence.points),
        ],
    }
