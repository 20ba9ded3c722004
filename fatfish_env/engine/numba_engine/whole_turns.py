"""Every legal way to finish the turn."""

import numpy as np

from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF
from fatfish_env.engine.compiler import inner, lean_kernel, uint8
from fatfish_env.engine.numba_engine.bits import lowest
from fatfish_env.engine.numba_engine.catches import catch_of, licence_gain, split, worth_change
from fatfish_env.engine.numba_engine.following import following_slots
from fatfish_env.engine.numba_engine.table import is_on_turn
from fatfish_env.engine.state import MAX_TURNS, TURN, Struct
from fatfish_env.rules import CATCH, NO_ROW, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_VALUE_IN = VALUE_OF * np.equal.outer(np.arange(NO_COLOUR + 1), COLOUR_OF)
"""For a colour and a card: the card's value if it has that colour, and otherwise 0."""


def turns(states: Array, packed_rules: Array) -> Array:
    """Return a `TURN` for every way to finish the turn: by game, number of cards, row and slots."""
    parts: list[Array] = []
    done = 0
    while done < len(states) or not parts:
        out = np.zeros(min(len(states) - done, 4096) * 32 + MAX_TURNS, TURN)
        done, count = _turns(states, packed_rules, done, out, np.zeros(MAX_TURNS, TURN))
        parts.append(out[:count].view(f"V{TURN.itemsize}"))
    return np.concatenate(parts).view(TURN)


@lean_kernel
def _turns(states: Array, packed_rules: Array, index: int, out: Array, found: Array) -> tuple[int, int]:
    """List the turns of the games from `index` on while `out` has room. Return the next game and the count."""
    count = 0
    while index < len(states) and count + MAX_TURNS <= len(out):
        if is_on_turn(states[index]):
            first, stop = list_turns(states[index], packed_rules[0], found)
            for place in range(first, stop):
                out[count] = found[place]
                out[count].game = index
                count += 1
        index += 1
    return index, count


@inner
def list_turns(game: Struct, rules: Struct, turns: Array, one_order: bool | np.bool_ = False) -> tuple[int, int]:
    """Write the turns of the seat on turn into `turns` (MAX_TURNS), and return the range that they take up.

    With `one_order`, only the first is listed of those that lay the same slots on the same row, which is much quicker.
    """
    stop = listed = 0
    for row in range(ROWS):
        if game.length[row] > 0 and (game.row == NO_ROW or game.row == row):
            turn = turns[stop]
            turn.row, turn.length, turn.worth = row, game.length[row], game.worth[row]
            turn.count = turn.slots = turn.licence_gain = 0
            for place in range(SLOTS):
                turn.actions[place], turn.cards[place] = NO_ACTION, game.rows[row, place]
            turn.cards[CATCH - 1] = NO_CARD
            stop += 1
    first, parent = 0 if game.laid else stop, 0
    while parent < stop:
        if turns[np.uint64(parent)].length < rules.catch_size:
            stop, listed = _one_card_more(game, rules, turns, parent, stop, listed if one_order else 0)
        parent += 1
    return first, stop


@inner
def _one_card_more(game: Struct, rules: Struct, turns: Array, parent: int, stop: int, listed: int) -> tuple[int, int]:
    """Append the turns that add a card to `parent`, which must then be ended by an action.

    `listed` has a bit for each row and set of slots that is to be skipped. Return the new stop, and those bits.
    """
    shorter = turns[np.uint64(parent)]
    row, length, count = shorter.row, uint8(shorter.length), uint8(shorter.count)
    waiting = following_slots(game, row, COLOUR_OF[uint8(shorter.cards[uint8(length - 1)])]) & ~shorter.slots
    last_action = END_TURN if waiting else NO_ACTION
    while waiting:
        slot = lowest(waiting)
        waiting &= waiting - 1
        bit = 1 << (row << SLOTS | shorter.slots | 1 << slot)
        if listed & bit:
            continue
        listed |= bit
        card = game.hands[uint8(game.seat), slot]
        turns[np.uint64(stop)] = shorter
        turn = turns[np.uint64(stop)]
        stop += 1
        turn.actions[count], turn.cards[length] = ROWS * slot + row, card
        turn.length, turn.count, turn.slots = length + 1, count + 1, shorter.slots | 1 << slot
        if length == rules.catch_size - 1:
            cards = catch_of(shorter.cards, card)
            catch = split(cards)
            turn.worth = catch.worth
            turn.licence_gain = licence_gain(game, rules, cards, catch, game.laid + shorter.count + 1)
        else:
            highest = highest_in(shorter.cards, COLOUR_OF[uint8(card)])
            turn.worth = shorter.worth + worth_change(highest, VALUE_OF[uint8(card)])
    shorter.actions[count] = last_action
    return stop, listed


@inner
def highest_in(cards: Array, colour: int) -> int:
    """Return the top value of a colour among the first four cards of a row, or 0."""
    highest = 0
    for place in range(CATCH - 1):
        highest = max(highest, _VALUE_IN[uint8(colour), uint8(cards[place])])
    return highest
