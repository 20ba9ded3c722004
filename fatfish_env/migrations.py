"""All that exists only so that the pickles which earlier releases stored still open.

`fatfish_agents.migrations` does the same for agents, runs and results.
"""

import importlib
import sys

MOVED = {
    "fatfish_env.records": "fatfish_env.formats.records",
    "fatfish_env.records.record": "fatfish_env.formats.records",
    "fatfish_env.seating": "fatfish_env.players.seating",
}
"""For each module that a stored pickle names and that is gone, the one that has its classes today."""


def register_old_modules() -> None:
    """Put today's modules where `pickle` looks for the old ones."""
    for old, new in MOVED.items():
        sys.modules[old] = importlib.import_module(new)
