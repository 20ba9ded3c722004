"""The features that `ppo-v2` adds to the scorer's: after each action, what could be caught, and by whom.

They are means over 64 likely hands of the next seat, and over as many of the seat's own hands after its draw. The hands
are spread evenly over the cards' probabilities, so no generator is needed. No game is played on.

The `RACE` says who is due to make each catch: the seat that would lay the catching card, were every seat to lay one
card a turn from now on.
"""

from typing import Any

import numpy as np

from fatfish_agents.compiler import inner, kernel
from fatfish_agents.inputs.columns import NUMBER, first_entries, group
from fatfish_agents.inputs.hand_reader import Clues, played_row_first
from fatfish_agents.inputs.likely_hands import (
    HAND_COUNT,
    HANDS,
    REACH,
    SUMMARY,
    begin_table,
    fill_slot,
    fix_slot,
    mark_beaten,
    spread,
    write_reach,
    write_summary,
)
from fatfish_agents.inputs.standing import squash
from fatfish_env import END_TURN, View
from fatfish_env.actions import ACTIONS, decode_action
from fatfish_env.cards import CARDS, COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF, VALUES
from fatfish_env.engine.compiled import (
    STATE,
    Struct,
    catch_of,
    clear_row,
    count_unseen,
    ends_with,
    engine_arrays,
    extend_row,
    int64,
    is_on_turn,
    may_follow,
    run_split,
    seat_after,
    split,
    uint8,
    worth_change,
)
from fatfish_env.rules import NO_ROW, NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_MAX_HELD = SLOTS - 1
"""The most cards that a hand has after an action. They are listed by value, the highest first."""
ROW_AHEAD = group(
    ("theirs", REACH),  # what the next seat could do with the row
    ("own", REACH),  # and the seat itself, at its next turn
    "length",
    "worth",
    "follower_gain",  # the mean gain of the next seat's cards that may go on it
    "any_gain",  # and of all its cards
    "followers",  # the share that may
    "has_own_colour",  # whether some colour may go on no other row
    ("held_follows", NUMBER, _MAX_HELD),
    ("held_gain", NUMBER, _MAX_HELD),
)
DUE = group(
    "is_own",  # whether it is this seat
    "lead",  # over the seat that is due; over the best other seat, if it is this one
    "lead_after",  # the same once the row is caught, steep near 0
    "is_best",  # whether it is the best other seat
)
RACE = group(
    ("rows", DUE, ROWS),  # if all cards went on this row
    ("last", DUE),  # for the game's last card, and the open row with the least worth
    "last_alone",  # how many cards that seat is due to lay after all others have finished
    "lead_without_last",  # over the best seat but that one
    "lead",  # over the best other seat
    "close_lead",
    "finished_lead",  # over the best seat that has no cards left
    "place",  # how many seats are ahead
    "last_card",  # whether the seat has no cards left
)
AHEAD = group(
    ("rows", ROW_AHEAD, ROWS),  # the row that is played on, then the others, longest first
    ("theirs", SUMMARY),
    ("own", SUMMARY),
    ("held_value", NUMBER, _MAX_HELD),
    ("held_pair", NUMBER, _MAX_HELD),  # whether the card has the colour of the next one, counted round
    ("held_share", NUMBER, _MAX_HELD),  # the share of its colour in the next seat's hand
    ("race", RACE),
    "laid_share",  # the share of the laid card's colour in the next seat's hand
    "their_mean_value",
)
NOTES = np.dtype(
    [
        ("theirs", HANDS),
        ("own", HANDS),
        ("unseen", "f8", (CARDS + 1,)),  # copies of each card
        ("likely", "f8", (CARDS,)),  # the same times the reader's odds
        ("drawn", "i1", (HAND_COUNT,)),  # cards spread by `unseen`
        ("kept", "i1", (HAND_COUNT,)),  # and by `likely`
        ("share", "f8", (NO_COLOUR + 1,)),  # of each colour in the next seat's hand
        ("gain", "f8", (NO_COLOUR, VALUES + 1)),  # that share times its mean gain on a row, for each top value
        ("held", "u1", (SLOTS,)),  # the seat's cards after the action at hand
    ],
    align=True,
)
"""Scratch space for one game."""
_FAR_BEHIND = -1000
_TINY = 1e-9
_NO_CARD: Any = np.int8(NO_CARD)  # of the type of a hand's cards
_SLOT_AND_ROW = np.array([*map(decode_action, range(END_TURN)), (SLOTS, NO_ROW)])


def look_ahead(view: View, clues: Clues, odds: Array) -> Array:
    """Return an `AHEAD` for each legal action, game after game.

    Args:
        view: The games.
        clues: Their clues, which name the next seat.
        odds: float32 (games, 30): how much likelier than another a copy of each card is among those that it kept.
    """
    starts = first_entries(view.action_mask())
    states, packed_rules = engine_arrays(view)
    found = np.zeros((starts[-1], AHEAD["numbers"].shape[0]), np.float32)
    batched = states, clues.seat, clues.kept, odds, starts[:-1]
    run_split(_look_ahead, 64, batched, found.view(AHEAD)[:, 0], packed_rules)
    return found


@kernel
def _look_ahead(
    states: Array, next_seats: Array, kept: Array, odds: Array, starts: Array, found: Array, packed_rules: Array
) -> None:
    rules = packed_rules[0]
    scratch = np.zeros(1, NOTES)
    after = np.empty(1, STATE)
    for index in range(len(states)):
        game = states[index]
        notes = scratch[0]
        entry = starts[index]
        noted_slot = -1
        if not is_on_turn(game):
            continue
        their_cards = 0 if next_seats[index] == NOBODY else min(game.left[next_seats[index]], rules.hand_size)
        _note_their_hands(notes, game, odds[index], kept[index], their_cards)
        for action in range(ACTIONS):
            if game.legal >> action & 1:
                slot, row = _SLOT_AND_ROW[action]
                card = _NO_CARD if action == END_TURN else game.hands[game.seat, slot]
                left = game.left[game.seat] - (action != END_TURN)
                if slot != noted_slot:
                    _note_own_hands(notes, game, slot, min(left, rules.hand_size))
                    noted_slot = slot
                after[0] = game
                _write_action(
                    found[entry], after[0], rules, notes, int64(game.row) if action == END_TURN else row, card
                )
                entry += 1


@inner
def _note_their_hands(notes: Struct, game: Struct, odds: Array, kept: int, cards: int) -> None:
    count_unseen(game, notes.unseen)
    for card in range(CARDS):
        notes.likely[card] = notes.unseen[card] * odds[card]
    all_unseen = spread(notes.drawn, notes.unseen)
    all_likely = spread(notes.kept, notes.likely)
    for slot in range(SLOTS):
        if slot < cards:
            fill_slot(notes.theirs, slot, notes.kept if slot < kept else notes.drawn)
        else:
            fix_slot(notes.theirs, slot, uint8(NO_CARD))
    mark_beaten(notes.theirs)
    kept_share = kept / max(cards, 1)
    per_likely = kept_share / (all_likely + _TINY)
    per_unseen = (1 - kept_share) / (all_unseen + _TINY)
    for colour in range(NO_COLOUR):
        notes.share[colour] = 0
        for top in range(VALUES + 1):
            notes.gain[colour, top] = 0
        for value in range(1, VALUES + 1):
            card = VALUES * colour + value - 1
            probability = per_likely * notes.likely[card] + per_unseen * notes.unseen[card]
            notes.share[colour] += probability
            for top in range(VALUES + 1):
                notes.gain[colour, top] += probability * worth_change(top, value)


@inner
def _note_own_hands(notes: Struct, game: Struct, used_slot: int, cards: int) -> None:
    held = notes.held
    for slot in range(SLOTS):
        held[slot] = NO_CARD if slot == used_slot else game.hands[game.seat, slot]
        for place in range(slot, 0, -1):
            if VALUE_OF[held[place]] > VALUE_OF[held[place - 1]]:
                held[place], held[place - 1] = held[place - 1], held[place]
    for place in range(SLOTS):
        if held[place] == NO_CARD and place < cards:
            fill_slot(notes.own, SLOTS - 1 - place, notes.drawn)
        else:
            fix_slot(notes.own, SLOTS - 1 - place, held[place])
    mark_beaten(notes.own)


@inner
def _write_action(out: Struct, table: Struct, rules: Struct, notes: Struct, played: int, card: int) -> None:
    """Lay a card, or NO_CARD, on `table`, and describe the result. A caught row looks closed."""
    if card != NO_CARD:
        table.left[table.seat] -= 1
        out.laid_share = _share_of_colour(notes, uint8(card))
        if table.length[played] == rules.catch_size - 1:
            table.scores[table.seat] += split(catch_of(table.rows[played], card)).worth
            clear_row(table, played)
        else:
            extend_row(table, played, int64(card))
    begin_table(notes.theirs)
    begin_table(notes.own)
    rows = played_row_first(table, played)
    for place, row in enumerate(rows):
        if table.length[row]:
            _write_row(out.rows[place], table, rules, notes, row)
    write_summary(out.theirs, out.rows[0].theirs, out.rows[1].theirs, out.rows[2].theirs, notes.theirs, rows)
    write_summary(out.own, out.rows[0].own, out.rows[1].own, out.rows[2].own, notes.own, rows)
    for place in range(_MAX_HELD):
        held = notes.held[place]
        if held != NO_CARD:
            out.held_value[place] = VALUE_OF[held] / 4
            out.held_pair[place] = COLOUR_OF[held] == COLOUR_OF[notes.held[(place + 1) % _MAX_HELD]]
            out.held_share[place] = _share_of_colour(notes, held)
    mean_value = 0.0
    for colour in range(NO_COLOUR):
        mean_value += notes.gain[colour, 0]
    _write_race(out.race, table, rules, rows)
    out.their_mean_value = (mean_value - 3.5) * 1.5


@inner
def _share_of_colour(notes: Struct, card: int) -> float:
    return float(notes.share[uint8(COLOUR_OF[card])] - 1 / NO_COLOUR) * 8


@inner
def _write_row(out: Struct, table: Struct, rules: Struct, notes: Struct, row: int) -> None:
    ends = ends_with(table, NO_ROW, NO_COLOUR)
    following = 0
    followers = 0.0
    follower_gain = 0.0
    any_gain = 0.0
    for colour in range(NO_COLOUR):
        rows = may_follow(ends, colour)
        gain = notes.gain[colour, uint8(table.highest[row, colour])]
        goes = rows >> row & 1
        following |= goes << colour
        followers += goes * notes.share[colour]
        follower_gain += goes * gain
        any_gain += gain
        out.has_own_colour = max(out.has_own_colour, rows == 1 << row)
    missing = rules.catch_size - table.length[row]
    write_reach(out.theirs, notes.theirs, table, row, missing, following)
    write_reach(out.own, notes.own, table, row, missing, following)
    out.length = table.length[row] / 3
    out.worth = table.worth[row] / 8
    out.follower_gain = follower_gain / max(followers, 1e-3) / 2
    out.any_gain = any_gain / 2
    out.followers = (followers - 0.6) * 5
    for place in range(_MAX_HELD):
        card = notes.held[place]
        if card != NO_CARD:
            colour = uint8(COLOUR_OF[card])
            out.held_follows[place] = following >> colour & 1
            out.held_gain[place] = worth_change(table.highest[row, colour], VALUE_OF[card]) / 4


@inner
def _write_race(out: Struct, table: Struct, rules: Struct, rows: tuple[int, int, int]) -> None:
    """Write the `RACE` for the seat on turn, if its turn ends now. `rows` is their order in the features."""
    score = table.scores[table.seat]
    best = _best_other(table, rules, NOBODY)
    finished = _FAR_BEHIND
    ahead = 0
    last = int64(table.seat)
    most = 0
    second_most = 0
    for place in range(1, rules.players + 1):
        seat = seat_after(rules, table.seat, place)
        left = int64(table.left[seat])
        ahead += table.scores[seat] > score
        if left == 0 and seat != table.seat:
            finished = max(finished, table.scores[seat])
        if left >= most:
            second_most = most
            most = left
            last = seat
        else:
            second_most = max(second_most, left)
    least_worth = -_FAR_BEHIND
    for place, row in enumerate(rows):
        if table.length[row]:
            due = _due_after(table, rules, rules.catch_size - table.length[row])
            _write_due(out.rows[place], table, due, best, int64(table.worth[row]))
            least_worth = min(least_worth, table.worth[row])
    if table.reserve <= 1 and most > 0:
        _write_due(out.last, table, last, best, least_worth * (table.reserve == 0))
        out.last_alone = min(most - second_most, 4) / 2
        out.lead_without_last = squash((score - _best_other(table, rules, last)) / 4)
    out.lead = max(min((score - best) / 12, 2), -2)
    out.close_lead = squash((score - best) / 3)
    out.finished_lead = squash((score - finished) / 4) - 1
    out.place = min(ahead, 3) / 2
    out.last_card = table.left[table.seat] == 0


@inner
def _best_other(table: Struct, rules: Struct, skipped: int) -> int:
    best = _FAR_BEHIND
    for seat in range(rules.players):
        if seat != table.seat and seat != skipped:
            best = max(best, table.scores[seat])
    return best


@inner
def _due_after(table: Struct, rules: Struct, cards: int) -> int:
    """Return the seat that is due to lay the last of so many cards."""
    for laid_each in range(cards):
        for place in range(1, rules.players + 1):
            seat = seat_after(rules, table.seat, place)
            cards -= table.left[seat] > laid_each
            if cards == 0:
                return int64(seat)
    return int64(table.seat)


@inner
def _write_due(out: Struct, table: Struct, due: int, best: int, worth: int) -> None:
    is_own = due == table.seat
    lead = table.scores[table.seat] - (best if is_own else table.scores[due])
    out.is_own = is_own
    out.is_best = not is_own and table.scores[due] == best
    out.lead = squash(lead / 10)
    out.lead_after = squash((lead + (worth if is_own else -worth)) / 4)
