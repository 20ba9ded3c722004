"""Kernels for what both searches need: playing a whole turn, valuing a game, and solving its end."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from fatfish_agents.networks import player
from fatfish_agents.networks.player import WIN_SCALE, WIN_WEIGHT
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
    engine_arrays,
    int64,
    list_turns,
    margin,
    run_split,
    win_share,
)
from fatfish_env.rules import MAX_PLAYERS, NOBODY
from fatfish_env.utils.arrays import Array

SOURCES = Path(__file__), Path(player.__file__)
_compiler = Compiler(*SOURCES)
inner, kernel = _compiler.inner, _compiler.kernel


@inner
def play_turn(game: Struct, rules: Struct, actions: Array) -> None:
    """Take the actions of a whole turn."""
    for action in actions:
        if action != NO_ACTION:
            act(game, rules, int64(action))


@inner
def utility(game: Struct, rules: Struct, seat: int, win_weight: float) -> float:
    """Return what a seat has earned so far: its margin, and at the end its share of the win."""
    others = rules.players - 1
    total_lead = round(margin(game, rules, seat) * others)  # Seeded games depend on how the next sum is rounded.
    win = win_share(game, rules, seat) - 1 / rules.players if game.seat == NOBODY else 0.0
    return float((1 - win_weight) * total_lead / (POINTS_PER_REWARD * others) + WIN_SCALE * win_weight * win)


def utilities(games: Games, seat: int, win_weight: float = WIN_WEIGHT) -> Array:
    """Return a seat's `utility` in each game."""
    found = np.empty(len(games))
    _utilities(*engine_arrays(games), seat, win_weight, found)
    return found


@kernel
def _utilities(states: Array, packed_rules: Array, seat: int, win_weight: float, found: Array) -> None:
    for index in range(len(states)):
        found[index] = utility(states[index], packed_rules[0], seat, win_weight)


def rate(playout: Callable[..., None], worlds: Games, candidates: Array, *settings: int) -> Array:
    """Return the utility (worlds, candidates) that a kernel gives to each candidate's actions."""
    (states, packed_rules), found = engine_arrays(worlds), np.empty((len(worlds), len(candidates)))
    run_split(playout, 16, (states, found), packed_rules, candidates, *settings)
    return found


@kernel
def solve(worlds: Array, found: Array, packed_rules: Array, candidates: Array) -> None:
    """Write the utility (worlds, candidates) of each turn, if all seats then play their best with open cards.

    The work grows steeply with the cards to come. The minimax keeps its own stack, one level a turn, since Numba
    cannot cache a recursive function.
    """
    rules = packed_rules[0]
    levels = rules.cards_each * rules.players - worlds["played"].min() + 1
    games, turns = np.empty(levels, STATE), np.empty((levels, MAX_TURNS), TURN)
    untried, best = np.empty((levels, 2), np.int64), np.empty((levels, MAX_PLAYERS))
    for world in range(len(worlds)):
        for candidate in range(len(candidates)):
            games[0] = worlds[world]
            play_turn(games[0], rules, candidates[candidate])
            _minimax(games, rules, turns, untried, best)
            found[world, candidate] = best[0, worlds[world].seat]


@inner
def _minimax(games: Array, rules: Struct, turns: Array, untried: Array, best: Array) -> None:
    """Leave every seat's utility under best play from ``games[0]`` in ``best[0]``.

    For each level, `untried` is the range of its `turns` that are still to be tried.
    """
    level, is_new = 0, True
    while True:
        game = games[level]
        if is_new:
            is_over = game.seat == NOBODY
            untried[level, 0], untried[level, 1] = (0, 0) if is_over else list_turns(game, rules, turns[level])
            for seat in range(rules.players):
                best[level, seat] = utility(game, rules, int64(seat), WIN_WEIGHT) if is_over else -np.inf
        is_new = untried[level, 0] < untried[level, 1]
        if is_new:
            games[level + 1] = game
            play_turn(games[level + 1], rules, turns[level, untried[level, 0]].actions)
            untried[level, 0] += 1
            level += 1
        elif level == 0:
            return
        else:
            level -= 1
            if best[level + 1, games[level].seat] > best[level, games[level].seat]:
                for seat in range(rules.players):
                    best[level, seat] = best[level + 1, seat]
