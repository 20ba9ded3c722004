"""The compiled parts of `search`: the opinion of `heuristic`, playouts with it in every seat, and an endgame solver."""

import numpy as np

from fatfish_agents.baselines.kernels import heuristic_turn, heuristic_value
from fatfish_agents.baselines.weights import CARD, POINT
from fatfish_agents.compiler import inner, kernel
from fatfish_agents.networks.player import WIN_SCALE, WIN_WEIGHT
from fatfish_env import Games, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import COLOUR_OF
from fatfish_env.engine.compiled import (
    MAX_TURNS,
    POINTS_PER_REWARD,
    STATE,
    TURN,
    Struct,
    act,
    engine_arrays,
    int64,
    list_turns,
    margin,
    run_split,
    win_share,
)
from fatfish_env.rules import MAX_PLAYERS, NOBODY, SLOTS
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array

_GAMES_PER_THREAD = 128
_WIN, _MARGIN, _UTILITY = range(3)


def heuristic_values(view: View, turns: Turns) -> Array:
    """Return what `heuristic` thinks of some turns of a view of one game, in the order of `View.turns`."""
    values = np.empty(len(turns))
    _heuristic_values(*engine_arrays(view), turns.actions, values)
    return values


@kernel
def _heuristic_values(states: Array, packed_rules: Array, actions: Array, values: Array) -> None:
    turns = np.empty(MAX_TURNS, TURN)
    first, stop = list_turns(states[0], packed_rules[0], turns)
    done = 0
    for turn in turns[first:stop]:
        is_wanted = done < len(values)
        for place in range(SLOTS):
            is_wanted = is_wanted and turn.actions[place] == actions[done, place]
        if is_wanted:
            values[done] = heuristic_value(states[0], packed_rules[0], True, turn)
            done += 1


def play_out(games: Games, seats: Array, rng: np.random.Generator, *, turns: int) -> tuple[Array, ...]:
    """Let `heuristic` play so many turns, and return the win, the margin and the utility of one seat of each game.

    If a game is not over by then, each card that the seat has saved on the others counts as it does for `heuristic`.
    """
    states, packed_rules = engine_arrays(games)
    found = np.empty((len(games), 3))
    run_split(_play_out, _GAMES_PER_THREAD, (states, seats, found), packed_rules, turns)
    return tuple(found.T)


@kernel
def _play_out(states: Array, seats: Array, found: Array, packed_rules: Array, turns_ahead: int) -> None:
    rules = packed_rules[0]
    turns = np.empty(MAX_TURNS, TURN)
    for index in range(len(states)):
        game = states[index]
        seat = seats[index]
        for _ in range(turns_ahead):
            if game.seat == NOBODY:
                break
            _play_turn(game, rules, turns[heuristic_turn(game, rules, True, turns)].actions)
        saved = 0
        for other in range(rules.players):
            saved += game.left[seat] - game.left[other]
        points = CARD / POINT * saved / (rules.players - 1)
        _write_result(game, rules, seat, found[index])
        found[index, _MARGIN] += points
        found[index, _UTILITY] += (1 - WIN_WEIGHT) * points / POINTS_PER_REWARD


def solve(games: Games, seats: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    """Return the same if all seats play their best with open cards. The work grows steeply with the cards to come."""
    states, packed_rules = engine_arrays(games)
    found = np.empty((len(games), 3))
    run_split(_solve, _GAMES_PER_THREAD, (states, seats, found), packed_rules)
    return tuple(found.T)


@kernel
def _solve(states: Array, seats: Array, found: Array, packed_rules: Array) -> None:
    """The minimax keeps its own stack, one level a turn, since Numba cannot cache a recursive function."""
    rules = packed_rules[0]
    levels = rules.cards_each * rules.players - states["played"].min() + 2  # One turn may end without a card.
    games = np.empty(levels, STATE)
    turns = np.empty((levels, MAX_TURNS), TURN)
    untried = np.empty((levels, 2), np.int64)
    best = np.empty((levels, MAX_PLAYERS, 3))
    for index in range(len(states)):
        games[0] = states[index]
        _minimax(games, rules, turns, untried, best)
        for figure in range(3):
            found[index, figure] = best[0, seats[index], figure]


@inner
def _minimax(games: Array, rules: Struct, turns: Array, untried: Array, best: Array) -> None:
    """Leave every seat's result under best play from ``games[0]`` in ``best[0]``.

    For each level, `untried` is the range of its `turns` that are still to be tried.
    """
    level = 0
    is_new = True
    while True:
        game = games[level]
        if is_new and game.seat == NOBODY:
            untried[level, 0] = untried[level, 1] = 0
            for seat in range(rules.players):
                _write_result(game, rules, int64(seat), best[level, seat])
        elif is_new:
            untried[level, 0], untried[level, 1] = list_turns(game, rules, turns[level])
            best[level, game.seat, _UTILITY] = -np.inf
        while untried[level, 0] < untried[level, 1] and _repeats(turns[level], untried[level, 0], rules):
            untried[level, 0] += 1
        is_new = untried[level, 0] < untried[level, 1]
        if is_new:
            games[level + 1] = game
            _play_turn(games[level + 1], rules, turns[level, untried[level, 0]].actions)
            untried[level, 0] += 1
            level += 1
        elif level == 0:
            return
        else:
            level -= 1
            if best[level + 1, games[level].seat, _UTILITY] > best[level, games[level].seat, _UTILITY]:
                for seat in range(rules.players):
                    for figure in range(3):
                        best[level, seat, figure] = best[level + 1, seat, figure]


@inner
def _repeats(turns: Array, place: int, rules: Struct) -> bool:
    """Return whether a turn leaves the same table and hand as an earlier one, which lays the cards in another order."""
    turn = turns[place]
    end = turn.length - 1
    while turn.count > 1 and turns[place - 1].count == turn.count and turns[place - 1].row == turn.row:
        place -= 1
        ends_alike = turn.length == rules.catch_size or COLOUR_OF[turns[place].cards[end]] == COLOUR_OF[turn.cards[end]]
        if turns[place].slots == turn.slots and ends_alike:
            return True
    return False


@inner
def _play_turn(game: Struct, rules: Struct, actions: Array) -> None:
    for action in actions:
        if action != NO_ACTION:
            act(game, rules, int64(action))


@inner
def _write_result(game: Struct, rules: Struct, seat: int, result: Array) -> None:
    """Write what a seat has earned so far. Until the game is over, its share of the win counts as par."""
    others = rules.players - 1
    par = 1 / rules.players
    result[_WIN] = win_share(game, rules, seat) if game.seat == NOBODY else par
    result[_MARGIN] = margin(game, rules, seat)
    total_lead = round(result[_MARGIN] * others)  # Seeded games depend on how the next sum is rounded.
    margin_reward = (1 - WIN_WEIGHT) * total_lead / (POINTS_PER_REWARD * others)
    result[_UTILITY] = margin_reward + WIN_SCALE * WIN_WEIGHT * (result[_WIN] - par)
