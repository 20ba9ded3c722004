"""What `td` expects in the next seat's hand, from that seat's latest turns.

This is a Bayesian filter with learned likelihoods. Each card has odds of being in the hand, relative to its share of
the unseen cards. A turn multiplies them by how well the card fits that turn: a seat that passed over a rich row
probably held no card that could catch it. The cards drawn afterwards pull the odds back towards 1.
"""

import numpy as np

from fatfish_agents.compiler import inner
from fatfish_env.cards import CARDS, CATCH, COLOUR_OF, NO_COLOUR, ROWS, VALUE_OF, VALUES
from fatfish_env.engine.compiled import (
    Struct,
    clear_row,
    count_unseen,
    ends_with,
    extend_row,
    history_entry,
    int64,
    may_follow,
    seat_after,
    worth_change,
)
from fatfish_env.rules import NO_ROW, NOBODY
from fatfish_env.utils.arrays import Array

TURNS_READ = 3
"""How many of the next seat's latest turns the filter uses."""

_WORTH_LEVELS = 12
_ON_ROW = np.arange(2 * CATCH * (_WORTH_LEVELS + 1)).reshape(2, CATCH, -1)
"""By whether the turn chose the row, the cards that it lacked, and its worth with this card (last: may not follow)."""
_OPTIONS = _ON_ROW.size + np.arange(1 << CATCH - 1)
"""By the rows on which the card could go, with one bit for each number of cards that they lacked."""
_BESIDE_LAID = _OPTIONS[-1] + 1 + np.arange(2 * VALUES * VALUES).reshape(2, VALUES, VALUES)
"""By whether the card has the colour of the turn's last card, that card's value, and its own."""
_CLUES_PER_CARD = ROWS + 2
CLUES_SHAPE = (2 * 3 * 4, int(_BESIDE_LAID.max()) + 1)
"""Of the learned log-likelihoods: by `_kind_of_turn`, and by a clue from the three tables above."""

READING = np.dtype(
    [
        ("seat", "i8"),  # the next seat that has cards, or NOBODY
        ("held", "i8"),  # the size of its hand
        ("unseen", "f4", (CARDS + 1,)),  # each card's share of those that the seat on turn cannot see
        ("chance", "f4", (CARDS,)),  # that a given card of the hand is this one
        # Of the latest turn that was read, for learning:
        ("kind", "i8"),  # its `_kind_of_turn`, or -1 if there is none
        ("kept_share", "f4"),  # of the hand, which the seat already held then
        ("kept_chance", "f4", (CARDS,)),
        ("clues", "u2", (CARDS, _CLUES_PER_CARD)),
    ],
    align=True,
)


@inner
def bucket(number: int, low: int, high: int) -> int:
    """Return an index: 0 for `low` or less, and one more for each number up to `high`."""
    return int64(min(max(number, low), high) - low)


@inner
def read_next_hand(game: Struct, rules: Struct, log_likelihoods: Array, reading: Struct, tables: Array) -> None:
    """Fill in a `READING` from what the seat on turn may know. The history is replayed in `tables`, two states."""
    _share_unseen(game, reading)
    reading.seat = NOBODY
    reading.held = 0
    reading.kind = -1
    for places in range(rules.players - 1, 0, -1):
        seat = seat_after(rules, int64(game.seat), places)
        if game.left[seat] > 0:
            reading.seat = seat
            reading.held = min(game.left[seat], rules.hand_size)
    if reading.seat != NOBODY:
        _replay(game, rules, log_likelihoods, reading, tables)


@inner
def _share_unseen(game: Struct, reading: Struct) -> None:
    count_unseen(game, reading.unseen)
    total = np.float32(0)
    for card in range(CARDS):
        total += reading.unseen[card]
    for card in range(CARDS):
        reading.unseen[card] /= max(total, np.float32(1))
        reading.chance[card] = reading.unseen[card]


@inner
def _replay(game: Struct, rules: Struct, log_likelihoods: Array, reading: Struct, tables: Array) -> None:
    """Lay the history out again, and weigh each of the seat's latest turns against the rows that it faced."""
    turns_to_come = 0
    for nth in range(game.played):
        laid_before, seat, _, _ = history_entry(game, nth)
        turns_to_come += (seat == reading.seat) & (laid_before == 0)
    turns_read = min(turns_to_come, TURNS_READ)  # The cards of a described table belong to no turn, and tell nothing.
    table = tables[0]
    starter = rules.cards_each * rules.players
    for row in range(ROWS):
        clear_row(table, row)
        if row < rules.rows:
            extend_row(table, row, game.deck[starter])
            starter += 1
    left = int64(rules.cards_each)
    for nth in range(game.played):
        laid_before, seat, row, card = history_entry(game, nth)
        if seat == reading.seat and laid_before == 0:
            turns_to_come -= 1
            tables[1] = table
        worth = table.worth[row] + worth_change(table.highest[row, COLOUR_OF[card]], VALUE_OF[card])
        lacks = rules.catch_size - table.length[row] - 1
        if lacks > 0:
            extend_row(table, row, card)
        else:
            clear_row(table, row)
            if starter < rules.deal_size:
                extend_row(table, row, game.deck[starter])
                starter += 1
        if seat == reading.seat:
            left -= 1
            ends_turn = nth + 1 == game.played or history_entry(game, nth + 1)[0] == 0
            if ends_turn and turns_to_come < turns_read:
                laid = laid_before + 1
                reading.kind = _kind_of_turn(laid, lacks, worth)
                reading.kept_share = (min(left + laid, rules.hand_size) - laid) / min(left, rules.hand_size)
                _find_clues(tables[1], rules, row, card, reading.clues)
                _update(reading, log_likelihoods[reading.kind])
        if turns_to_come == 0 and left == game.left[reading.seat]:
            return


@inner
def _kind_of_turn(laid: int, lacks: int, worth: int) -> int:
    """Class a turn by the cards that its catch took or that its row still lacks, and by the row's worth."""
    outcome = min(laid, 3) - 1 if lacks == 0 else 2 + lacks
    return 4 * outcome + bucket((worth + 1) // 4, 0, 3)


@inner
def _find_clues(table: Struct, rules: Struct, chosen_row: int, last_card: int, clues: Array) -> None:
    """Write for each card what it could have done on this table."""
    ends = ends_with(table, NO_ROW, NO_COLOUR)
    for colour in range(NO_COLOUR):
        rows = may_follow(ends, colour)
        first = VALUES * colour
        options = 0
        for row in range(ROWS):
            follows = rows >> row & 1
            lacks = rules.catch_size - table.length[row] if table.length[row] else 0
            options |= follows << lacks >> 1
            first_clue = _ON_ROW[int64(row == chosen_row), lacks, 0]
            for place in range(VALUES):
                worth = table.worth[row] + worth_change(table.highest[row, colour], place + 1)
                level = bucket(worth >> 1, -2, _WORTH_LEVELS - 3) if follows else _WORTH_LEVELS
                clues[first + place, row] = first_clue + level
        first_clue = _BESIDE_LAID[int64(colour == COLOUR_OF[last_card]), VALUE_OF[last_card] - 1, 0]
        for place in range(VALUES):
            clues[first + place, ROWS] = _OPTIONS[options]
            clues[first + place, ROWS + 1] = first_clue + place


@inner
def _update(reading: Struct, log_likelihoods: Array) -> None:
    """Weigh the cards by the clues of one turn, and mix in those that were drawn after it."""
    total = np.float32(1e-30)
    for card in range(CARDS):
        evidence = np.float32(0)
        for clue in range(_CLUES_PER_CARD):
            evidence += log_likelihoods[reading.clues[card, clue]]
        reading.kept_chance[card] = reading.chance[card] * np.exp(evidence)
        total += reading.kept_chance[card]
    for card in range(CARDS):
        reading.kept_chance[card] /= total
        change = reading.kept_chance[card] - reading.unseen[card]
        reading.chance[card] = reading.unseen[card] + reading.kept_share * change


@inner
def add_reading_gradient(reading: Struct, hand: Array, gradient: Array) -> None:
    """Add the gradient of the true hand's negative log-likelihood, through the latest turn that was read."""
    if reading.kind < 0:
        return
    kept = np.float32(0)
    for slot in range(reading.held):
        card = hand[slot]
        was_kept = reading.kept_share * reading.kept_chance[card] / max(reading.chance[card], np.float32(1e-30))
        kept += was_kept
        for clue in range(_CLUES_PER_CARD):
            gradient[reading.kind, reading.clues[card, clue]] -= was_kept
    for card in range(CARDS):
        for clue in range(_CLUES_PER_CARD):
            gradient[reading.kind, reading.clues[card, clue]] += kept * reading.kept_chance[card]
