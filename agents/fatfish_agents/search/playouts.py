"""The compiled playouts of `search`, in which every seat plays as `heuristic`."""

from pathlib import Path

import numpy as np

from fatfish_agents.baselines import kernels as scripted
from fatfish_agents.baselines.kernels import heuristic_turn, heuristic_value
from fatfish_agents.baselines.weights import CARD, POINT
from fatfish_agents.networks.player import WIN_WEIGHT
from fatfish_agents.search import outcomes
from fatfish_agents.search.outcomes import play_turn, utility
from fatfish_env import View
from fatfish_env.engine.compiled import (
    MAX_TURNS,
    POINTS_PER_REWARD,
    STATE,
    TURN,
    Compiler,
    engine_arrays,
    int64,
    list_turns,
)
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

kernel = Compiler(Path(__file__), *outcomes.SOURCES, *scripted.SOURCES).kernel


def heuristic_values(view: View, turns: int) -> Array:
    """Return what `heuristic` thinks of each of the turns of a view of one game."""
    values = np.empty(turns)
    _heuristic_values(*engine_arrays(view), values)
    return values


@kernel
def _heuristic_values(states: Array, packed_rules: Array, values: Array) -> None:
    turns = np.empty(MAX_TURNS, TURN)
    first, stop = list_turns(states[0], packed_rules[0], turns)
    for place in range(first, stop):
        values[place - first] = heuristic_value(states[0], packed_rules[0], True, turns[place])


@kernel
def play_out(worlds: Array, found: Array, packed_rules: Array, candidates: Array, turns_ahead: int) -> None:
    """Write the utility (worlds, candidates) of playing each turn and then up to `turns_ahead` more.

    If the game is not over by then, each card that the seat has saved on the others counts as it does for `heuristic`.
    """
    rules, games, turns = packed_rules[0], np.empty(1, STATE), np.empty(MAX_TURNS, TURN)
    for world in range(len(worlds)):
        for candidate in range(len(candidates)):
            games[0] = worlds[world]
            game, seat, saved = games[0], int64(worlds[world].seat), 0
            play_turn(game, rules, candidates[candidate])
            for _ in range(turns_ahead):
                if game.seat == NOBODY:
                    break
                play_turn(game, rules, turns[heuristic_turn(game, rules, True, turns)].actions)
            for other in range(rules.players):
                saved += game.left[seat] - game.left[other]
            points = CARD / POINT * saved / (rules.players - 1)
            saving = (1 - WIN_WEIGHT) * points / POINTS_PER_REWARD
            found[world, candidate] = utility(game, rules, seat, WIN_WEIGHT) + saving
