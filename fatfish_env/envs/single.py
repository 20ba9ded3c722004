"""``FatFish-v0``: one seat of one game, as a Gymnasium environment."""

import os
from typing import Any

import gymnasium
import numpy as np

from fatfish_env.actions import ACTIONS
from fatfish_env.envs.common import NOT_RESET, checked_render_mode, draw, observation_box, render_metadata, result_info
from fatfish_env.envs.opponents import Opponents, OpponentsLike
from fatfish_env.envs.seeds import checked_seed, fresh_seed
from fatfish_env.errors import ActionError
from fatfish_env.game import Game
from fatfish_env.games import ONLY_GAME
from fatfish_env.rules import Rules, resolve_rules
from fatfish_env.utils.arrays import Array


class FatFishEnv(gymnasium.Env[Array, Any]):
    """The learner plays one seat, and the opponents play inside `reset` and `step`.

    Args:
        rules: A `Rules` object or a file's path. The fields of `Rules`, as keywords, change it.
        opponents: One agent, or one for each other seat in playing order after the learner.
        seat: The learner's seat; by default it is drawn with each episode.
        reward: ``"margin"``, ``"score"`` or ``"win"``.
        engine: ``"numba"`` (the default) or ``"numpy"``.
        licence_block: Whether observations have the licence block; by default, if the rules have licences.
        render_mode: ``"ansi"``, ``"rgb_array"`` or ``"human"``. The table is drawn as the learner sees it.

    Attributes:
        game: The game under way, hidden cards included.
        seat: The learner's seat in it.
    """

    metadata = render_metadata()

    def __init__(
        self,
        rules: Rules | str | os.PathLike[str] | None = None,
        *,
        opponents: OpponentsLike = "greedy",
        seat: int | None = None,
        reward: str = "margin",
        engine: str | None = None,
        licence_block: bool | None = None,
        render_mode: str | None = None,
        **rule_fields: Any,
    ) -> None:
        self.rules = resolve_rules(rules, **rule_fields)
        self.render_mode = checked_render_mode(render_mode)
        self._options: dict[str, Any] = {"engine": engine, "reward": reward, "licence_block": licence_block}
        self.game = Game(self.rules, **self._options)
        self.seat = 0
        self.observation_space = observation_box(self.game._games.licence_block)
        self.action_space = gymnasium.spaces.Discrete(ACTIONS)
        self._opponents = Opponents(opponents, seat, self.game._games)
        self._is_seeded = self._awaits_action = False
        self._owed = 0.0  # what the opponents' moves before the learner's first one brought it

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        """Deal anew, and play until the learner is on turn."""
        seed = checked_seed(seed)
        super().reset(seed=seed)
        if seed is None and self._is_seeded:
            self.game.reset()
        else:
            self.game = Game(self.rules, seed=fresh_seed(self.np_random) if seed is None else seed, **self._options)
            self._opponents.forget()
            self._is_seeded = True
        self._opponents.sit_down(self.game._games, ONLY_GAME)
        self.seat = self._opponents.seats.item()
        self._owed = self._play_opponents()
        return self._observe()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Take an action, and play until the learner is on turn again or the game is over."""
        if not self._awaits_action:
            raise ActionError(NOT_RESET)
        reward = self.game.step(action).item(self.seat) + self._owed + self._play_opponents()
        self._owed = 0.0
        observation, info = self._observe()
        if not self._awaits_action:
            self._opponents.seating.end(self.game._games, self._opponents.line_up, np.ones(1, bool))
            info |= result_info(np.array(self.game.scores), self.game.win_shares[self.seat])
        return observation, reward, not self._awaits_action, False, info

    def action_masks(self) -> Array:
        """Return bool (13,): the legal actions. A finished game allows only action 12."""
        return self.game.action_mask()

    def render(self) -> Any:
        """Draw the table as `render_mode` says."""
        return draw(self.game, self.seat, self.render_mode)

    def _play_opponents(self) -> float:
        """Return the learner's reward."""
        if self.game.current_player == self.seat:
            self._awaits_action = True
            return 0.0
        self._awaits_action = False  # if an opponent raises, the learner must not go on in its seat
        rewards = self._opponents.seating.play(self.game._games, self._opponents.line_up, self.np_random)
        self._awaits_action = self.game.current_player == self.seat
        return float(rewards.item(self.seat))

    def _observe(self) -> tuple[Array, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self.game.observe(self.seat), {"action_mask": self.game.action_mask().view(np.int8), "seat": self.seat}
