"""The card game Fat Fish as a reinforcement-learning environment."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from fatfish_env import migrations
from fatfish_env.actions import END_TURN, decode_action, encode_action
from fatfish_env.cards import NO_CARD, Card
from fatfish_env.contracts import Agent
from fatfish_env.errors import (
    ActionError,
    AgentError,
    ArgumentError,
    CardError,
    FatFishError,
    FormatError,
    IllegalActionError,
    RulesError,
)
from fatfish_env.formats.records import RecordWriter, read_records, write_records
from fatfish_env.games import Game, Games, Record, View
from fatfish_env.layout import TOKEN_COLUMNS, observation_layout
from fatfish_env.licences import Licence
from fatfish_env.players.collecting import collect
from fatfish_env.players.mixture import Mixture
from fatfish_env.players.registry import make_agent
from fatfish_env.players.rollout import Rollout, transitions
from fatfish_env.rules import Rules
from fatfish_env.turns import Turns

if TYPE_CHECKING:
    from fatfish_env.envs.aec import aec_env
    from fatfish_env.envs.jax import jax_env
    from fatfish_env.envs.parallel import parallel_env
    from fatfish_env.envs.sb3 import sb3_env
    from fatfish_env.envs.selfplay import SelfPlayEnv

__version__ = "2.0.0"
__all__ = [
    "END_TURN",
    "NO_CARD",
    "TOKEN_COLUMNS",
    "ActionError",
    "Agent",
    "AgentError",
    "ArgumentError",
    "Card",
    "CardError",
    "FatFishError",
    "FormatError",
    "Game",
    "Games",
    "IllegalActionError",
    "Licence",
    "Mixture",
    "Record",
    "RecordWriter",
    "Rollout",
    "Rules",
    "RulesError",
    "SelfPlayEnv",
    "Turns",
    "View",
    "aec_env",
    "collect",
    "decode_action",
    "encode_action",
    "jax_env",
    "make_agent",
    "observation_layout",
    "parallel_env",
    "read_records",
    "sb3_env",
    "transitions",
    "write_records",
]

migrations.register_old_modules(migrations.MOVED)
gymnasium.register(
    "FatFish-v0",
    entry_point="fatfish_env.envs.single:FatFishEnv",
    vector_entry_point="fatfish_env.envs.vector:FatFishVectorEnv",
)

# Imported on first use, so that `import fatfish_env` loads neither torch nor PettingZoo.
_ENVS = {"SelfPlayEnv": "selfplay", "aec_env": "aec", "jax_env": "jax", "parallel_env": "parallel", "sb3_env": "sb3"}


def __getattr__(name: str) -> Any:
    if name not in _ENVS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.envs.{_ENVS[name]}"), name)
