"""Every seat of one game, as a PettingZoo AEC environment. Importing this registers ``FatFish-v0`` with PettingZoo."""

from contextlib import suppress
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from fatfish_env.actions import ACTIONS
from fatfish_env.envs.common import METADATA, NOT_RESET, EverySeat
from fatfish_env.errors import ActionError, ArgumentError, shown, unknown
from fatfish_env.rules import NOBODY, RulesLike
from fatfish_env.utils.arrays import Array


class FatFishAECEnv(EverySeat, pettingzoo.AECEnv):  # type: ignore[misc]
    """The agents take turns, and all of them end together, with the game. `aec_env` makes it."""

    metadata = METADATA | {"name": "fat_fish_v0", "is_parallelizable": False}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal anew, or start from ``options["position"]``, a text that `Game.to_text` wrote."""
        self._begin(seed, options)
        self.agent_selection = self.agents[self.game.current_player]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        """Take the selected agent's action. Once the game is over, each agent takes one last step with None."""
        if not self.agents:
            raise ActionError(NOT_RESET)
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            if action is not None:
                raise ActionError(f"the game is over, so the only action is None, not {shown(action)}")
            self._was_dead_step(action)
            return
        rewards = self.game.step(action).tolist()
        self._cumulative_rewards[self.agent_selection] = 0.0
        if any(rewards):
            self.rewards = dict(zip(self.possible_agents, rewards, strict=True))
            self._accumulate_rewards()
        else:  # as after most steps, and quicker to make
            self.rewards = dict.fromkeys(self.possible_agents, 0.0)
        if (seat := self.game.current_player) == NOBODY:
            self.infos = self._results()
            self.terminations = dict.fromkeys(self.agents, True)
            self.agent_selection = self.agents[0]
        else:
            self.agent_selection = self.possible_agents[seat]
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, Array]:
        """Return any agent's observation and mask. The mask is all zeros unless the agent is on turn."""
        if (seat := self._seats.get(agent)) is None:
            raise ArgumentError(unknown("agent", agent, self._seats))
        game = self.game
        mask = game.action_mask().view(np.int8) if seat == game.current_player else np.zeros(ACTIONS, np.int8)
        return {"observation": game.observe(seat), "action_mask": mask}

    def _new_observation_space(self) -> spaces.Dict:
        mask = spaces.Box(0, 1, (ACTIONS,), np.int8)
        return spaces.Dict({"observation": self._observation_box(), "action_mask": mask})


def aec_env(rules: RulesLike = None, **options: Any) -> FatFishAECEnv:
    """Return a PettingZoo AEC environment, in which you play every seat of one game.

    The `options` are ``reward``, ``engine``, ``licence_block``, ``render_mode`` and the fields of `Rules`.
    """
    return FatFishAECEnv(rules, **options)


with suppress(AttributeError):  # Older releases have no registry.
    pettingzoo.register("aec", "FatFish-v0", entry_point=aec_env)
