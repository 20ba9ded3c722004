"""OpenSpiel's own information-set Monte Carlo tree search, as a yardstick from outside."""

from typing import Any

import numpy as np

from fatfish_env import Game, View
from fatfish_env.actions import END_TURN
from fatfish_env.errors import AgentError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys
from fatfish_env.utils.checks import fits_in_memory, whole_number

EXPLORATION = 0.7
"""UCT's constant, for returns that span a range of one."""
_NODE_BYTES = 4096


class IsmctsAgent:
    """OpenSpiel's Python `ISMCTSBot` with one random playout a simulation. It needs the extra ``openspiel``.

    Every world that it searches is sampled from the view.

    Args:
        simulations: How many for each action that it chooses.
    """

    name = "ismcts"

    def __init__(self, simulations: int = 200) -> None:
        self.simulations = whole_number("simulations", simulations, 2)  # the first only opens the root
        fits_in_memory(f"a tree of {self.simulations} simulations", self.simulations * _NODE_BYTES)
        try:
            import pyspiel  # noqa: F401
        except ImportError:
            raise AgentError('agent ismcts needs OpenSpiel: pip install "fatfish-env[openspiel]"') from None

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view; 12 off turn."""
        actions = np.full(len(view), END_TURN)
        keys = draw_keys(rng, len(view))
        for index in np.flatnonzero(view.current_player == view.seat).tolist():
            actions[index] = self._search(view[index], int(keys[index]))
        return actions

    def _search(self, view: View, key: int) -> int:
        from open_spiel.python.algorithms.ismcts import ISMCTSBot

        from fatfish_env.envs.openspiel import FatFishGame

        game = FatFishGame.with_rules(view.rules)
        rng = np.random.default_rng(key)

        def sample_world(*_: object) -> Any:
            return game.new_initial_state().begin(Game.from_games(view.sample(rng)))

        # RandomState, unlike Generator, promises the same numbers in every NumPy release.
        choices = np.random.RandomState(key >> 32)
        bot = ISMCTSBot(game, _RandomPlayout(rng), EXPLORATION, self.simulations, random_state=choices)
        bot.set_resampler(sample_world)
        return int(bot.step(sample_world()))


class _RandomPlayout:
    """What OpenSpiel's `RandomRolloutEvaluator` does, with the engine playing the game out."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def prior(self, state: Any) -> list[tuple[int, float]]:
        actions = state.legal_actions()
        return [(action, 1 / len(actions)) for action in actions]

    def evaluate(self, state: Any) -> Array:
        games = state.game.to_games()
        games.play_out(self.rng)
        return np.asarray(games.win_shares[0] - 1 / games.rules.players)
