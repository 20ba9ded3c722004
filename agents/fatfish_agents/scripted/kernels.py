"""The scripted agents' inner loops, compiled. Tests hold each to its NumPy definition."""

from pathlib import Path

import numpy as np

from fatfish_agents.scripted.weights import CARD, FINAL_LICENCE, GROWTH, LICENCE, PIP, POINT, REACH
from fatfish_env.cards import VALUE_OF
from fatfish_env.engine.compiler import Compiler, Shortcut
from fatfish_env.engine.numba_engine.chance import choose
from fatfish_env.engine.numba_engine.whole_turns import list_turns
from fatfish_env.engine.state import CATCH, END_TURN, FINAL, MAX_TURNS, NOBODY, TURN, Array, Record

SOURCES = (Path(__file__), Path(__file__).with_name("weights.py"))
_compiler = Compiler(*SOURCES)
inner, kernel = _compiler.inner, _compiler.kernel


@inner
def is_on_turn(game: Record) -> bool:
    """Return whether the seat whose view this is has to act."""
    return bool(game.seat != NOBODY and game.legal != 0)


@kernel
def random_actions(states: Array, keys: Array, actions: Array) -> None:
    """Write the actions of `random`."""
    for index in range(len(states)):
        actions[index] = choose(states[index].legal, keys[index], 0) if is_on_turn(states[index]) else END_TURN


@kernel
def greedy_actions(states: Array, books: Array, keys: Array, actions: Array) -> None:
    """Write the actions of `greedy`."""
    turns = np.empty(MAX_TURNS, TURN)
    for index in range(len(states)):
        game = states[index]
        actions[index] = _greedy_action(game, books[0], keys[index], turns) if is_on_turn(game) else END_TURN


greedy_action = Shortcut(greedy_actions)
"""The same for a batch of one, as a single environment has."""


@inner
def _greedy_action(game: Record, book: Record, key: np.uint64, turns: Array) -> int:
    first, stop = list_turns(game, book, turns)
    best_worth, best_action, catches_nothing = -128, END_TURN, 0
    for place in range(first, stop):
        turn = turns[place]
        if turn.length < CATCH:
            catches_nothing |= (turn.count == 1) << turn.actions[0]
        elif turn.worth > best_worth:
            best_worth, best_action = turn.worth, turn.actions[0]
    if best_worth > 0:
        return best_action
    if game.laid > 0:
        return END_TURN
    return choose(catches_nothing, key, 0) if catches_nothing else best_action


@kernel
def heuristic_actions(states: Array, books: Array, licences: bool, actions: Array) -> None:
    """Write the actions of `heuristic`."""
    turns = np.empty(MAX_TURNS, TURN)
    for index in range(len(states)):
        actions[index] = END_TURN
        if is_on_turn(states[index]):
            actions[index] = turns[heuristic_turn(states[index], books[0], licences, turns)].actions[0]


@inner
def heuristic_turn(game: Record, book: Record, licences: bool, turns: Array) -> int:
    """List the turns, and return the place of the one that `heuristic` plays."""
    first, stop = list_turns(game, book, turns)
    best, best_value = first, -(2**31)
    for place in range(first, stop):
        value = heuristic_value(game, book, licences, turns[place])
        if value > best_value:
            best, best_value = place, value
    return best


@inner
def heuristic_value(game: Record, book: Record, licences: bool, turn: Record) -> int:
    """Return what `heuristic` thinks of a turn."""
    before = turn.length - turn.count
    value = _promise(before, game.worth[turn.row] + 0) - _promise(turn.length + 0, turn.worth + 0)
    for place in range(before, turn.length):
        value -= CARD + PIP * VALUE_OF[turn.cards[place]]
    if turn.length == CATCH:
        value += POINT * turn.worth + licences * LICENCE * turn.licence_gain
        for licence in range(book.licence_count * licences):
            entry = game.licences[licence]
            value += FINAL_LICENCE * (book.kind[entry] == FINAL) * book.direction[entry] * book.points[entry]
    return value


@inner
def _promise(length: int, worth: int) -> int:
    return int(REACH[length] * max(worth + GROWTH[length], 0))
