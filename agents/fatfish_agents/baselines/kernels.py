"""The scripted agents' inner loops, compiled. Tests hold each to its NumPy definition."""

from itertools import combinations, product

import numpy as np

from fatfish_agents.baselines.weights import CARD, FINAL_LICENCE, GROWTH, LICENCE, PIP, POINT, REACH
from fatfish_agents.compiler import inner, kernel
from fatfish_env import View
from fatfish_env.actions import END_TURN
from fatfish_env.cards import COLOUR_OF, VALUE_OF
from fatfish_env.engine.compiled import (
    FINAL,
    MAX_TURNS,
    TURN,
    Shortcut,
    Struct,
    choose,
    engine_arrays,
    following_slots,
    int64,
    is_on_turn,
    list_turns,
    lowest,
    split,
    uint8,
)
from fatfish_env.rules import CATCH, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_NO_CATCH = -128


def _fillings() -> tuple[Array, Array]:
    """For a set of slots, as bits, and a row's length: how many ways fill it up to four cards, and their slots."""
    ways = np.zeros((1 << SLOTS, CATCH), np.uint8)
    fillings = np.zeros((1 << SLOTS, CATCH, 6, CATCH - 1), np.uint8)
    for bits, length in product(range(1 << SLOTS), range(1, CATCH)):
        for slots in combinations((slot for slot in range(SLOTS) if bits >> slot & 1), CATCH - 1 - length):
            fillings[bits, length, ways[bits, length], length:] = slots
            ways[bits, length] += 1
    return ways, fillings


_WAYS, _FILLINGS = _fillings()


def random_actions(view: View, keys: Array) -> Array:
    """Return the actions of `random`."""
    actions = np.empty(len(keys), np.int64)
    _random_actions(engine_arrays(view)[0], keys, actions)
    return actions


@kernel
def _random_actions(states: Array, keys: Array, actions: Array) -> None:
    for index in range(len(states)):
        actions[index] = choose(states[index].legal, keys[index], 0) if is_on_turn(states[index]) else END_TURN


def greedy_actions(view: View, keys: Array) -> Array:
    """Return the actions of `greedy`."""
    actions = np.empty(len(keys), np.int64)
    states, packed_rules = engine_arrays(view)
    (_greedy_for_one.call if len(keys) == 1 else _greedy_actions)(states, packed_rules, keys, actions)
    return actions


@kernel
def _greedy_actions(states: Array, packed_rules: Array, keys: Array, actions: Array) -> None:
    for index in range(len(states)):
        game = states[index]
        actions[index] = _greedy_action(game, packed_rules[0], keys[index]) if is_on_turn(game) else END_TURN


_greedy_for_one = Shortcut(_greedy_actions)


@inner
def _greedy_action(game: Struct, rules: Struct, key: np.uint64) -> int:
    best_worth = _NO_CATCH
    best_rank = -(2**31)
    best_action = END_TURN
    catches_nothing = 0
    waiting = game.legal & ~(1 << END_TURN)
    while waiting:
        action = lowest(waiting)
        waiting &= waiting - 1
        slot = int64(uint8(action) // uint8(ROWS))
        row = int64(uint8(action) % uint8(ROWS))
        catches_nothing |= (game.length[row] < rules.catch_size - 1) << action
        worth = _best_catch(game, rules, slot, row)
        rank = (worth * CATCH + game.length[row]) * ROWS - row  # Equal catches go in the order of `View.turns`.
        if rank > best_rank:
            best_worth = worth
            best_rank = rank
            best_action = action
    if best_worth > 0:
        return best_action
    if game.laid > 0:
        return END_TURN
    return choose(catches_nothing, key, 0) if catches_nothing else best_action


@inner
def _best_catch(game: Struct, rules: Struct, slot: int, row: int) -> int:
    """Return the highest worth of a catch that begins with this card.

    Any cards that may each go next can all be laid, in some order, and no other can. So sets are tried, not orders.
    """
    hand = game.hands[uint8(game.seat)]
    lying = game.rows[row]
    length = uint8(game.length[row] + CATCH - rules.catch_size)  # A shorter catch is filled up with empty places.
    others = uint8(following_slots(game, row, COLOUR_OF[uint8(hand[slot])]) & ~(1 << slot))
    best = _NO_CATCH
    for way in range(_WAYS[others, length]):
        slots = _FILLINGS[others, length, way]
        second = lying[1] if length > 1 else hand[slots[1]]
        third = lying[2] if length > 2 else hand[slots[2]]
        fourth = lying[3] if length > 3 else hand[slots[3]]
        best = max(best, split((lying[0], second, third, fourth, hand[slot])).worth)
    return best


def heuristic_actions(view: View, licences: bool) -> Array:
    """Return the actions of `heuristic`."""
    actions = np.empty(len(view), np.int64)
    _heuristic_actions(*engine_arrays(view), licences, actions)
    return actions


@kernel
def _heuristic_actions(states: Array, packed_rules: Array, licences: bool, actions: Array) -> None:
    turns = np.empty(MAX_TURNS, TURN)
    for index in range(len(states)):
        actions[index] = END_TURN
        if is_on_turn(states[index]):
            actions[index] = turns[heuristic_turn(states[index], packed_rules[0], licences, turns)].actions[0]


@inner
def heuristic_turn(game: Struct, rules: Struct, licences: bool, turns: Array) -> int:
    """List the turns, and return the place of the one that `heuristic` plays."""
    first, stop = list_turns(game, rules, turns, np.bool_(True))  # Its values do not depend on the order.
    best = first
    best_value = -(2**31)
    for place in range(first, stop):
        value = heuristic_value(game, rules, licences, turns[place])
        if value > best_value:
            best = place
            best_value = value
    return best


@inner
def heuristic_value(game: Struct, rules: Struct, licences: bool, turn: Struct) -> int:
    """Return what `heuristic` thinks of a turn."""
    missing = rules.catch_size - turn.length
    value = _promise(missing + turn.count, int64(game.worth[turn.row])) - _promise(missing, int64(turn.worth))
    for place in range(turn.length - turn.count, turn.length):
        value -= CARD + PIP * VALUE_OF[turn.cards[place]]
    if missing == 0:
        value += POINT * turn.worth + licences * LICENCE * turn.licence_gain
        for licence in range(rules.licence_count * licences):
            entry = game.licences[licence]
            value += FINAL_LICENCE * (rules.kind[entry] == FINAL) * rules.direction[entry] * rules.points[entry]
    return value


@inner
def _promise(missing: int, worth: int) -> int:
    return int(REACH[missing] * max(worth + GROWTH[missing], 0))
