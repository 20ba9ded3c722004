"""Who plays Fat Fish, and how players are trained and compared. Each command is also a function."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fatfish_agents.analysis.advice import advise
    from fatfish_agents.arena.matches import match
    from fatfish_agents.arena.tournaments import tournament
    from fatfish_agents.ppo.exploiting import exploit
    from fatfish_agents.ppo.training import train

__all__ = ["advise", "exploit", "match", "tournament", "train"]

# Imported on first use, so that `fatfish --help` and playing an agent load neither torch nor pandas.
_HOMES = {
    "advise": "analysis.advice",
    "exploit": "ppo.exploiting",
    "match": "arena.matches",
    "tournament": "arena.tournaments",
    "train": "ppo.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
