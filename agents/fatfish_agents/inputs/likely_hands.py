"""Kernels that hold 64 hands of one seat side by side, and find what they could do on a table.

Each loop over the hands is free of branches, so that it compiles to vector instructions.
"""

import numpy as np

from fatfish_agents.compiler import inner
from fatfish_agents.inputs.columns import group
from fatfish_env.cards import CARDS, COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF, VALUES
from fatfish_env.engine.compiled import Struct, int64, worth_change
from fatfish_env.rules import ROWS, SLOTS
from fatfish_env.utils.arrays import Array

HAND_COUNT = 64
HANDS = np.dtype(
    [
        ("colour", "i2", (SLOTS, HAND_COUNT)),
        ("value", "i2", (SLOTS, HAND_COUNT)),
        ("beaten", "i2", (SLOTS, HAND_COUNT)),  # VALUES if the hand has a higher card of the colour, else 0
        # For the table at hand:
        ("profit", "i2", (HAND_COUNT,)),  # of the hand's best catch, less the cost of its cards
        ("refuge", "i2", (HAND_COUNT,)),  # the least `rank` among the rows on which it can lay a card
        ("rank", "i2", (ROWS,)),  # orders the rows by length, then by worth
    ],
    align=True,
)
REACH = group(
    "can_catch",  # the share of the hands that can catch the row
    "cheap_profit",  # the mean worth of their best catch above one point a card
    "profit",  # and above three points a card
    "profit_later",  # the same above two points a card, if somebody first adds an average card
    "refuge",  # the share that have no profitable catch, and can lay on no lesser row than this
)
SUMMARY = group(
    "profit",  # the mean profit of the best catch on any row
    "has_profit",
    "no_safe_card",  # the share that must leave a row one short, or catch
    "must_catch",
)
_LATTICE = (np.array([[1], [19], [29], [11]]) * np.arange(HAND_COUNT) + np.array([[0], [7], [21], [40]])) % HAND_COUNT
"""For each slot and hand, the quantile of its card: a rank-1 lattice, which covers the pairs of slots evenly."""
_BARRED = -100
_CARD_COST = 3
_RANKS_PER_CARD = 64
"""More than the range of a row's worth."""
_BITS_PER_TOP = 4


@inner
def spread(cards: Array, weights: Array) -> float:
    """Write the cards at evenly spaced quantiles of their weights, and return the sum of the weights."""
    total = 0.0
    for card in range(CARDS):
        total += weights[card]
    filled = 0
    so_far = 0.0
    for card in range(CARDS):
        so_far += weights[card]
        while filled < HAND_COUNT and (filled + 0.5) * total < so_far * HAND_COUNT:
            cards[filled] = card
            filled += 1
    for place in range(filled, HAND_COUNT):
        cards[place] = NO_CARD
    return total


@inner
def fill_slot(hands: Struct, slot: int, cards: Array) -> None:
    """Share out the cards that `spread` wrote, one to this slot of each hand."""
    for hand in range(HAND_COUNT):
        card = np.uint8(cards[np.uint8(_LATTICE[slot, hand])])
        hands.colour[slot, hand] = COLOUR_OF[card]
        hands.value[slot, hand] = VALUE_OF[card]


@inner
def fix_slot(hands: Struct, slot: int, card: int) -> None:
    """Put the same card, or NO_CARD, in this slot of each hand."""
    colour = COLOUR_OF[card]
    value = VALUE_OF[card]
    for hand in range(HAND_COUNT):
        hands.colour[slot, hand] = colour
        hands.value[slot, hand] = value


@inner
def mark_beaten(hands: Struct) -> None:
    """Mark all but the highest card of each colour in a hand, since only that one can be plus."""
    for slot in range(SLOTS):
        for hand in range(HAND_COUNT):
            hands.beaten[slot, hand] = 0
        for other in range(slot):
            for hand in range(HAND_COUNT):
                is_alike = hands.colour[other, hand] == hands.colour[slot, hand]
                is_higher = hands.value[slot, hand] > hands.value[other, hand]
                hands.beaten[other, hand] |= VALUES * (is_alike & is_higher)
                hands.beaten[slot, hand] |= VALUES * (is_alike & ~is_higher)


@inner
def begin_table(hands: Struct) -> None:
    """Forget the rows of the last table."""
    for hand in range(HAND_COUNT):
        hands.profit[hand] = _BARRED
        hands.refuge[hand] = _RANKS_PER_CARD
    for row in range(ROWS):
        hands.rank[row] = _RANKS_PER_CARD + 1


@inner
def _gain(hands: Struct, slot: int, hand: int, tops: int, following: int) -> int:
    """Return what a card would add to a row, or _BARRED if it may not go there."""
    colour = hands.colour[slot, hand] & 7
    top = max(tops >> _BITS_PER_TOP * colour & 7, hands.beaten[slot, hand])
    gain = worth_change(top, hands.value[slot, hand])
    return gain if following >> colour & 1 else _BARRED


@inner
def write_reach(out: Struct, hands: Struct, table: Struct, row: int, missing: int, following: int) -> None:
    """Write the `REACH` of the hands on a row. `following` has a bit for each colour that may go on it.

    A hand's best catch is taken to be that with its cards of the highest gains.
    """
    tops = 0  # all in one number, since a shift is a vector instruction and a look-up is not
    for colour in range(NO_COLOUR):
        tops |= table.highest[row, colour] << _BITS_PER_TOP * colour
    worth = int64(table.worth[row])
    hands.rank[row] = rank = worth + _RANKS_PER_CARD // 2 - _RANKS_PER_CARD * missing
    can_catch = cheap = profit = later = 0
    for hand in range(HAND_COUNT):
        first, second, third, fourth = _descending(
            _gain(hands, int64(0), hand, tops, following),
            _gain(hands, int64(1), hand, tops, following),
            _gain(hands, int64(2), hand, tops, following),
            _gain(hands, int64(3), hand, tops, following),
        )
        best = worth + first + (missing > 1) * second + (missing > 2) * third + (missing > 3) * fourth
        best_later = worth + (missing > 1) * first + (missing > 2) * second + (missing > 3) * third
        can_catch += best > _BARRED // 2
        cheap += max(best - missing, 0)
        profit += max(best - _CARD_COST * missing, 0)
        later += max(best_later - 2 * (missing - 1), 0)
        hands.profit[hand] = max(hands.profit[hand], best - _CARD_COST * missing + 1)
        hands.refuge[hand] = min(hands.refuge[hand], rank if first > _BARRED else _RANKS_PER_CARD)
    out.can_catch = 1.5 * can_catch / HAND_COUNT
    out.cheap_profit = cheap / HAND_COUNT / 3
    out.profit = profit / HAND_COUNT / 2
    out.profit_later = later / HAND_COUNT / 4


@inner
def _descending(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    """Sort four numbers by a network of five comparisons."""
    a, b, c, d = max(a, b), min(a, b), max(c, d), min(c, d)
    a, c, b, d = max(a, c), min(a, c), max(b, d), min(b, d)
    return a, max(b, c), min(b, c), d


@inner
def write_summary(
    out: Struct, first: Struct, second: Struct, third: Struct, hands: Struct, rows: tuple[int, int, int]
) -> None:
    """Write the `SUMMARY` of the hands on all rows, and the refuges in the three `REACH` of these rows."""
    profit = has_profit = unsafe = must_catch = 0
    for hand in range(HAND_COUNT):
        profit += max(hands.profit[hand], 0)
        has_profit += hands.profit[hand] > 0
        unsafe += hands.refuge[hand] >= -2 * _RANKS_PER_CARD
        must_catch += hands.refuge[hand] >= -_RANKS_PER_CARD
    out.profit = profit / HAND_COUNT / 2
    out.has_profit = 2 * has_profit / HAND_COUNT
    out.no_safe_card = 2 * unsafe / HAND_COUNT
    out.must_catch = 3 * must_catch / HAND_COUNT
    first.refuge = _refuges(hands, rows[0])
    second.refuge = _refuges(hands, rows[1])
    third.refuge = _refuges(hands, rows[2])


@inner
def _refuges(hands: Struct, row: int) -> float:
    count = 0
    rank = hands.rank[row]
    for hand in range(HAND_COUNT):
        count += (hands.refuge[hand] == rank) & (hands.profit[hand] <= 0)
    return 2 * count / HAND_COUNT
