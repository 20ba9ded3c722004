"""All that exists only so that the pickles which earlier releases stored still open.

`fatfish_agents.migrations` does the same for agents, runs and results.
"""

import importlib
import sys
from typing import Any

import numpy as np

MOVED = {
    "fatfish_env.formats.notation": "fatfish_env.turns",
    "fatfish_env.game": "fatfish_env.games",
    "fatfish_env.records": "fatfish_env.games",
    "fatfish_env.records.record": "fatfish_env.games",
    "fatfish_env.seating": "fatfish_env.players.seating",
    "fatfish_env.view": "fatfish_env.games",
}
"""For each module that a stored pickle names and that is gone, the one that has its classes today."""
MOVED_IN_OPENSPIEL = {
    "fatfish_env.envs.openspiel.policy": "fatfish_env.envs.openspiel.players",
    "fatfish_env.envs.openspiel.state": "fatfish_env.envs.openspiel.game",
}
"""The same for the modules that need OpenSpiel. Their package registers them."""


def register_old_modules(moved: dict[str, str]) -> None:
    """Put today's modules where `pickle` looks for the old ones."""
    for old, new in moved.items():
        sys.modules[old] = importlib.import_module(new)


def upgrade_rules(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of pickled `Rules`. The first release had only the printed sizes."""
    if "colours" in state:
        return state
    return state | {"colours": 5, "cards_each": 12, "hand_size": 4, "rows": 3, "catch_size": 5}


def upgrade_opponents(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of pickled `Opponents`. In the first release all games shared one line-up and seat."""
    if "_line_ups" in state:
        games = len(state["seats"])
        seat = state.pop("_seat")
        state["_next_seats"] = np.full(games, -1 if seat is None else seat)
        state["_next_line_up"] = np.tile(state.pop("_line_ups")[0], (games, 1))
    return state
