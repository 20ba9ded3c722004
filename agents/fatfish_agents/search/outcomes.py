"""Kernels for what both searches need: playing a whole turn, valuing a game, and solving its end."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from fatfish_env import Games
from fatfish_env.actions import NO_ACTION
from fatfish_env.engine.compiled import (
    MAX_TURNS,
    POINTS_PER_REWARD,
    STATE,
    TURN,
    Compiler,
    Struct,
    act,
    list_turns,
    run_split,
    win_share,
)
from fatfish_env.rules import MAX_PLAYERS, NOBODY, OWN_CARDS
from fatfish_env.utils.arrays import Array

SOURCE = Path(__file__)
_compiler = Compiler(SOURCE)
inner, kernel = _compiler.inner, _compiler.kernel

MARGIN_WEIGHT, WIN_WEIGHT = 0.5, 1.5
"""A game's utility mixes the two rewards as the shipped network's training did, so its values can stand in for it."""


@inner
def play_turn(game: Struct, rules: Struct, actions: Array) -> None:
    """Take the actions of a whole turn."""
    for action in actions:
        if action != NO_ACTION:
            act(game, rules, action + 0)


@inner
def utility(game: Struct, rules: Struct, seat: int) -> float:
    """Return what a seat has earned so far: its margin, and at the end its share of the win."""
    lead = 0
    for other in range(rules.players):
        lead += game.scores[seat] - game.scores[other]
    win = win_share(game, rules, seat) - 1 / rules.players if game.seat == NOBODY else 0.0
    return float(MARGIN_WEIGHT * lead / (POINTS_PER_REWARD * (rules.players - 1)) + WIN_WEIGHT * win)


def utilities(games: Games, seat: int) -> Array:
    """Return a seat's `utility` in each game."""
    found = np.empty(len(games))
    _utilities(*games._engine_arrays(), seat, found)
    return found


@kernel
def _utilities(states: Array, packed_rules: Array, seat: int, found: Array) -> None:
    for index in range(len(states)):
        found[index] = utility(states[index], packed_rules[0], seat)


def rate(rater: Callable[..., None], worlds: Games, candidates: Array, *settings: int) -> Array:
    """Return the utility (worlds, candidates) that a kernel gives to each candidate's actions."""
    (states, packed_rules), found = worlds._engine_arrays(), np.empty((len(worlds), len(candidates)))
    run_split(rater, 16, (states, found), packed_rules, candidates, *settings)
    return found


@kernel
def solve(worlds: Array, found: Array, packed_rules: Array, candidates: Array) -> None:
    """Write the utility (worlds, candidates) of each turn, if all seats then play their best with open cards.

    The work grows steeply with the cards to come. The walk keeps its own stack, one level a turn.
    """
    rules, levels = packed_rules[0], OWN_CARDS * packed_rules[0].players - worlds["played"].min() + 1
    games, turns = np.empty(levels, STATE), np.empty((levels, MAX_TURNS), TURN)
    waiting, best = np.empty((levels, 2), np.int64), np.empty((levels, MAX_PLAYERS))
    for world in range(len(worlds)):
        for candidate in range(len(candidates)):
            games[0] = worlds[world]
            play_turn(games[0], rules, candidates[candidate])
            _walk(games, rules, turns, waiting, best)
            found[world, candidate] = best[0, worlds[world].seat]


@inner
def _walk(games: Array, rules: Struct, turns: Array, waiting: Array, best: Array) -> None:
    """Leave every seat's utility under best play from ``games[0]`` in ``best[0]``."""
    level, is_new = 0, True
    while True:
        game = games[level]
        if is_new:
            is_over = game.seat == NOBODY
            waiting[level, 0], waiting[level, 1] = (0, 0) if is_over else list_turns(game, rules, turns[level])
            for seat in range(rules.players):
                best[level, seat] = utility(game, rules, seat + 0) if is_over else -np.inf
        is_new = waiting[level, 0] < waiting[level, 1]
        if is_new:
            games[level + 1] = game
            play_turn(games[level + 1], rules, turns[level, waiting[level, 0]].actions)
            waiting[level, 0] += 1
            level += 1
        elif level == 0:
            return
        else:
            level -= 1
            if best[level + 1, games[level].seat] > best[level, games[level].seat]:
                for seat in range(rules.players):
                    best[level, seat] = best[level + 1, seat]
