"""Every seat of one game, through PettingZoo's parallel API. Importing this registers it as ``FatFish-v0``."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pettingzoo

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.envs.common import METADATA, NOT_RESET, EverySeat
from fatfish_env.errors import ActionError, shown, unknown
from fatfish_env.rules import RulesLike
from fatfish_env.utils.arrays import Array

Observations = dict[str, Array]
Infos = dict[str, dict[str, Any]]

_OFF_TURN_MASK = (np.arange(ACTIONS) == END_TURN).astype(np.int8)
"""As in a finished game, one action is allowed, so that a softmax over the mask stays finite."""


class FatFishParallelEnv(EverySeat, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """All agents step together, and only the action of the one on turn counts. `parallel_env` makes it."""

    metadata = METADATA | {"name": "fat_fish_v0"}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Deal anew, or start from ``options["position"]``, a text that `Game.to_text` wrote."""
        self._begin(seed, options)
        return self._observe()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Take the action of the agent on turn. Those of the others are ignored, and may be left out."""
        if not self.agents:
            raise ActionError(NOT_RESET)
        agents = self.possible_agents
        on_turn = agents[self.game.current_player]
        if not isinstance(actions, Mapping) or on_turn not in actions:
            raise ActionError(f"actions must be a dict with one for {on_turn!r}, who is on turn, not {shown(actions)}")
        if strangers := actions.keys() - self._seats.keys():
            raise ActionError(unknown("agent", strangers.pop(), agents))
        rewards = dict(zip(agents, self.game.step(actions[on_turn]).tolist(), strict=True))
        observations, infos = self._observe()
        if self.game.done:
            infos = {agent: infos[agent] | result for agent, result in self._results().items()}
            self.agents = []
        return observations, rewards, dict.fromkeys(agents, self.game.done), dict.fromkeys(agents, False), infos

    def _observe(self) -> tuple[Observations, Infos]:
        if self.render_mode == "human":
            self.render()
        observations = {}
        infos = {}
        for agent, seat in self._seats.items():
            is_on_turn = seat == self.game.current_player
            mask = self.game.action_mask().view(np.int8) if is_on_turn else _OFF_TURN_MASK.copy()
            observations[agent] = self.game.observe(seat)
            infos[agent] = {"action_mask": mask, "on_turn": is_on_turn}
        return observations, infos


def parallel_env(rules: RulesLike = None, **options: Any) -> FatFishParallelEnv:
    """Return a PettingZoo parallel environment, with the masks in its infos. The arguments are those of `aec_env`."""
    return FatFishParallelEnv(rules, **options)


with suppress(AttributeError):  # Older releases have no registry.
    pettingzoo.register("parallel", "FatFish-v0", entry_point=parallel_env)
