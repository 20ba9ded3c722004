"""Fat Fish for OpenSpiel. Importing this registers the game ``python_fat_fish``."""

import pyspiel

from fatfish_env.envs.openspiel.game import GAME_TYPE, FatFishGame
from fatfish_env.envs.openspiel.policy import AgentPolicy
from fatfish_env.envs.openspiel.state import FatFishState

__all__ = ["GAME_TYPE", "AgentPolicy", "FatFishGame", "FatFishState"]

pyspiel.register_game(GAME_TYPE, FatFishGame)
