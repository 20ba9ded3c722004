"""Fat Fish for OpenSpiel. Importing this registers the game ``python_fat_fish``."""

import pyspiel

from fatfish_env import migrations
from fatfish_env.envs.openspiel.game import GAME_TYPE, FatFishGame, FatFishState
from fatfish_env.envs.openspiel.players import AgentPolicy

__all__ = ["GAME_TYPE", "AgentPolicy", "FatFishGame", "FatFishState"]

migrations.register_old_modules(migrations.MOVED_IN_OPENSPIEL)
pyspiel.register_game(GAME_TYPE, FatFishGame)
