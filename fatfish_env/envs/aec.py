"""Every seat of one game, as a PettingZoo AEC environment. Importing this registers ``FatFish-v0`` with PettingZoo."""

import os
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from fatfish_env.actions import ACTIONS
from fatfish_env.envs.common import NOT_RESET, checked_render_mode, draw, observation_box, render_metadata, result_info
from fatfish_env.envs.seeds import checked_seed
from fatfish_env.errors import ActionError, ArgumentError, shown, unknown
from fatfish_env.full_state import full_state_bounds
from fatfish_env.game import Game
from fatfish_env.rules import NOBODY, Rules, resolve_rules
from fatfish_env.utils.arrays import Array


class FatFishAECEnv(pettingzoo.AECEnv):  # type: ignore[misc]
    """The seats are the agents ``player_0``, ``player_1`` and so on. All of them end together, with the game.

    Attributes:
        game: The game under way, hidden cards included.
    """

    metadata = render_metadata() | {"name": "fat_fish_v0", "is_parallelizable": False}

    def __init__(
        self,
        rules: Rules | str | os.PathLike[str] | None = None,
        *,
        reward: str = "margin",
        engine: str | None = None,
        licence_block: bool | None = None,
        render_mode: str | None = None,
        **rule_fields: Any,
    ) -> None:
        super().__init__()
        self.rules = resolve_rules(rules, **rule_fields)
        self.render_mode = checked_render_mode(render_mode)
        self._options: dict[str, Any] = {"engine": engine, "reward": reward, "licence_block": licence_block}
        self.game = Game(self.rules, **self._options)
        self._seats = {f"player_{seat}": seat for seat in range(self.rules.players)}
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        has_block = self.game._games.licence_block
        self.observation_spaces = {agent: _observation_space(has_block) for agent in self._seats}
        self.action_spaces = {agent: spaces.Discrete(ACTIONS) for agent in self._seats}
        self.state_space = spaces.Box(*full_state_bounds(has_block), dtype=np.float32)

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return the space of ``observation`` and ``action_mask``."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return the space of the 13 actions."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal anew."""
        if seed is None:
            self.game.reset()
        else:
            self.game = Game(self.rules, seed=checked_seed(seed), **self._options)
        self.agents = list(self.possible_agents)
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
        self.rewards = dict(zip(self.possible_agents, rewards, strict=True))
        self._cumulative_rewards[self.agent_selection] = 0.0
        if any(rewards):
            self._accumulate_rewards()
        if (seat := self.game.current_player) == NOBODY:
            self._end()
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

    def state(self) -> Array:
        """Return the full state, hidden cards included: for a critic, and never for an agent."""
        return np.asarray(self.game._games.full_state()[0])

    def render(self) -> Any:
        """Draw the table, with every hand open, as `render_mode` says."""
        return draw(self.game, None, self.render_mode)

    def close(self) -> None:
        """Do nothing: there is no window to close."""

    def _end(self) -> None:
        shares = zip(self.agents, self.game.win_shares, strict=True)
        self.infos = {agent: result_info(np.array(self.game.scores), share) for agent, share in shares}
        self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = self.agents[0]


def aec_env(rules: Rules | str | os.PathLike[str] | None = None, **options: Any) -> FatFishAECEnv:
    """Return a PettingZoo AEC environment. It takes the arguments of `FatFishEnv`, less `opponents` and `seat`."""
    return FatFishAECEnv(rules, **options)


def _observation_space(licence_block: bool) -> spaces.Dict:
    mask = spaces.Box(0, 1, (ACTIONS,), np.int8)
    return spaces.Dict({"observation": observation_box(licence_block), "action_mask": mask})


if hasattr(pettingzoo, "register"):  # older releases have no registry
    pettingzoo.register("aec", "FatFish-v0", entry_point=aec_env)
