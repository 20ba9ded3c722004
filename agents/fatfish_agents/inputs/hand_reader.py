"""What `ppo-v2` reads of the history: the next seat's last turns, each with the table that the seat then faced.

A turn is described once for each colour, by what a card of that colour could have done in it. So the reader that
judges these clues treats all colours alike.
"""

from typing import NamedTuple

import numpy as np

from fatfish_agents.compiler import inner, kernel
from fatfish_agents.inputs.columns import NUMBER, group
from fatfish_env import View
from fatfish_env.cards import NO_COLOUR
from fatfish_env.engine.compiled import (
    STATE,
    Struct,
    clear_row,
    ends_with,
    engine_arrays,
    extend_row,
    int64,
    may_follow,
    run_split,
    seat_after,
    worth_change,
)
from fatfish_env.layout import TOKEN_COLUMNS
from fatfish_env.rules import CATCH, NO_ROW, NOBODY, ROWS
from fatfish_env.utils.arrays import Array

TURNS_READ = 4
"""Older turns say little of the hand that a seat holds now."""
PAST_ROW = group(
    ("length", NUMBER, CATCH - 1),  # one-hot
    "worth",
    "may_follow",  # whether the colour could go on it
    "top",  # the colour's top value in it
    "has_colour",
    "ends_in_colour",
    "temptation",  # about what catching it with the colour would have paid
)
CLUE = group(
    ("rows", PAST_ROW, ROWS),  # before the turn: the row that was played on, then the others, longest first
    "happened",  # 0 where the seat has had fewer turns
    "further_cards",  # laid beyond the first
    "caught",
    "laid_since",  # by this seat, in its later turns
    "age",  # how many turns it has had since
    "cards_before",  # in its hand and pile
    "pile_now",
    "players",
    "licences",
    "to_come",  # cards of all seats, before the turn
    "laid_of_colour",
    "value_of_colour",  # of the last such card
    "worth_after",
    "gain",
    "mean_value",  # of the cards laid
    "may_follow_after",  # whether the colour could have gone on in that row
    "ends_in_colour_after",
    "cards_over_mean",  # the seat's cards against the other seats', before the turn
)
_TOKEN = np.dtype([(name, np.int64) for name in TOKEN_COLUMNS])
_NEW_COLOUR_GAIN = 3
_OLD_COLOUR_GAIN = -2
_CARD_COST = 3
"""Rough points for `temptation`: what a card adds to a row, and what each further card of a catch costs."""


class Clues(NamedTuple):
    """The clues to one seat's hand in each game.

    Attributes:
        turns: float32 (games, turns, colours, columns): a `CLUE` for each turn, the latest first, and each colour.
        seat: The next seat that has cards, or -1.
        kept: How many cards of its hand it already held during its last turn. It has drawn the others since.
    """

    turns: Array
    seat: Array
    kept: Array


def read_clues(view: View) -> Clues:
    """Return the clues to the hand of the next seat after the view's own that has cards."""
    tokens, lengths = view.history_tokens()
    states, packed_rules = engine_arrays(view)
    turns = np.zeros((len(view), TURNS_READ, NO_COLOUR, CLUE["numbers"].shape[0]), np.float32)
    clues = Clues(turns, np.full(len(view), NOBODY), np.zeros(len(view), np.int64))
    if len(view):
        batched = states, view.seat, tokens.view(_TOKEN)[..., 0], lengths, turns.view(CLUE)[..., 0], *clues[1:]
        run_split(_read_clues, 512, batched, packed_rules)
    return clues


@kernel
def _read_clues(
    states: Array,
    observers: Array,
    tokens: Array,
    lengths: Array,
    clues: Array,
    seats: Array,
    kept: Array,
    packed_rules: Array,
) -> None:
    rules = packed_rules[0]
    past = np.empty(1, STATE)
    for index in range(len(states)):
        game = states[index]
        for place in range(1, rules.players):
            seat = seat_after(rules, observers[index], place)
            if game.left[seat] > 0:
                history = tokens[index, : lengths[index]]
                left = int64(game.left[seat])
                seats[index] = seat
                kept[index] = _replay(clues[index], history, rules, place, left, past[0])
                break


@inner
def _replay(clues: Array, history: Array, rules: Struct, seat: int, left_now: int, past: Struct) -> int:
    """Lay the history's cards on the rows of `past`, write a seat's clues on the way, and return the cards it kept."""
    age = 0
    left = int64(rules.cards_each)
    to_come = rules.cards_each * rules.players
    kept = 0
    for nth in range(len(history)):
        age += (history[nth].seat == seat) & (history[nth].laid == 1)
    for row in range(ROWS):
        clear_row(past, row)
    for nth in range(len(history)):
        token = history[nth]
        if token.seat == seat and token.laid == 1:
            count = 1
            age = age - 1
            while nth + count < len(history) and history[nth + count].laid > 1:
                count += 1
            if age < TURNS_READ:
                _write_rows(clues[age], past, rules, token.row)
                _write_turn(clues[age], past, history[nth : nth + count])
                _write_stage(clues[age], rules, age, left, left - count - left_now, left_now, to_come)
            kept = min(left, rules.hand_size) - count
        left -= token.seat == seat
        to_come -= token.laid > 0
        if token.catches:
            clear_row(past, token.row)
        else:
            extend_row(past, token.row, token.card)
    return kept


@inner
def played_row_first(table: Struct, played: int) -> tuple[int, int, int]:
    """Return the rows: the one that is played on, then the others, the longer or else the worthier one first."""
    first = (played + 1) % ROWS
    second = (played + 2) % ROWS
    if (table.length[second], table.worth[second]) > (table.length[first], table.worth[first]):
        return played, second, first
    return played, first, second


@inner
def _write_rows(clues: Array, past: Struct, rules: Struct, played: int) -> None:
    ends = ends_with(past, NO_ROW, NO_COLOUR)
    for place, row in enumerate(played_row_first(past, played)):
        missing = rules.catch_size - past.length[row]
        worth = past.worth[row]
        for colour in range(NO_COLOUR if past.length[row] else 0):
            out = clues[colour].rows[place]
            top = past.highest[row, colour]
            goes = may_follow(ends, colour) >> row & 1
            gain = _OLD_COLOUR_GAIN if top else _NEW_COLOUR_GAIN
            out.length[CATCH - 1 - missing] = 1
            out.worth = worth / 8
            out.may_follow = goes
            out.top = top / 4
            out.has_colour = top > 0
            out.ends_in_colour = past.end[row] == colour
            out.temptation = goes * (missing <= 2) * (worth + gain - _CARD_COST * (missing - 1)) / 8


@inner
def _write_turn(clues: Array, past: Struct, turn: Array) -> None:
    last = turn[-1]
    gain = 0
    total = 0
    for nth in range(len(turn)):
        token = turn[nth]
        top = int64(past.highest[token.row, token.colour])
        for earlier in range(nth):
            top = max(top, turn[earlier].value * (turn[earlier].colour == token.colour))
        gain += worth_change(top, token.value)
        total += token.value
        clues[token.colour].laid_of_colour += 1
        clues[token.colour].value_of_colour = token.value / 4
    ends = ends_with(past, last.row, last.colour)
    for colour in range(NO_COLOUR):
        out = clues[colour]
        out.further_cards = len(turn) - 1
        out.caught = last.catches
        out.worth_after = (past.worth[last.row] + gain) / 8
        out.gain = gain / 4
        out.mean_value = (total / len(turn) - 3.5) / 2
        out.may_follow_after = may_follow(ends, colour) >> last.row & 1
        out.ends_in_colour_after = colour == last.colour


@inner
def _write_stage(clues: Array, rules: Struct, age: int, left: int, since: int, left_now: int, to_come: int) -> None:
    for colour in range(NO_COLOUR):
        out = clues[colour]
        out.happened = 1
        out.age = age / 2
        out.laid_since = since / 2
        out.cards_before = min(left, 8) / 4
        out.pile_now = min(left_now - rules.hand_size, 2) / 2
        out.players = (rules.players - 2) / 2
        out.licences = rules.licence_count / 3
        out.to_come = to_come / (6 * rules.players)
        out.cards_over_mean = (left - to_come / rules.players) / 2
