"""The card game Fat Fish as a reinforcement-learning environment."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from fatfish_env.agent import Agent
from fatfish_env.cards import NO_CARD, Card
from fatfish_env.engine.layout import observation_layout
from fatfish_env.errors import FatFishError
from fatfish_env.game import Game
from fatfish_env.games import Games
from fatfish_env.licences import Licence
from fatfish_env.registry import make_agent
from fatfish_env.rules import Rules
from fatfish_env.view import View

if TYPE_CHECKING:
    from fatfish_env.envs.aec import aec_env
    from fatfish_env.envs.sb3 import sb3_env
    from fatfish_env.records import Record, read_records, transitions, write_records

__version__ = "1.0.0"
__all__ = [
    "NO_CARD",
    "Agent",
    "Card",
    "FatFishError",
    "Game",
    "Games",
    "Licence",
    "Record",
    "Rules",
    "View",
    "aec_env",
    "make_agent",
    "observation_layout",
    "read_records",
    "sb3_env",
    "transitions",
    "write_records",
]

gymnasium.register(
    "FatFish-v0",
    entry_point="fatfish_env.envs.single:FatFishEnv",
    vector_entry_point="fatfish_env.envs.vector:FatFishVectorEnv",
)

# Imported on first use, so that `import fatfish_env` loads neither torch nor PettingZoo.
_HOMES = {
    "aec_env": "envs.aec",
    "sb3_env": "envs.sb3",
    **dict.fromkeys(("Record", "read_records", "transitions", "write_records"), "records"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
