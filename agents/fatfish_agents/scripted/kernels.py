"""The scripted agents' inner loops, compiled. Tests hold each to its NumPy definition."""

from pathlib import Path

import numpy as np

from fatfish_env.engine.compiler import Compiler
from fatfish_env.engine.numba_engine.chance import choose
from fatfish_env.engine.numba_engine.whole_turns import list_turns
from fatfish_env.engine.state import CATCH, END_TURN, MAX_TURNS, NOBODY, TURN, Array, Record

_compiler = Compiler(Path(__file__))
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
