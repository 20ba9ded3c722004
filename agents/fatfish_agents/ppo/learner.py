"""MaskablePPO with self-play rollouts. The update itself is sb3-contrib's, unchanged."""

from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from stable_baselines3.common.logger import Logger

from fatfish_agents.ppo import rollouts
from fatfish_agents.ppo.league import Table
from fatfish_agents.ppo.player import draw_actions
from fatfish_agents.ppo.policy import Policy
from fatfish_agents.ppo.rollouts import Decisions
from fatfish_agents.ppo.settings import Settings, scheduled
from fatfish_agents.ppo.shapes import input_size
from fatfish_env import View
from fatfish_env.engine.state import ACTIONS, Array


class DecisionBuffer(MaskableRolloutBuffer):
    """A flat list of decisions. The usual grid would run advantages down a game, across its seats."""

    def fill(self, ticks: list[Decisions], advantages: Array, rng: np.random.Generator) -> None:
        """Hold one rollout."""
        columns = (np.concatenate(column) for column in zip(*ticks, strict=True))
        self.observations, self.action_masks, self.actions, self.log_probs, self.values = columns
        self.advantages, self.returns, self._rng = advantages, advantages + self.values, rng

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        """Yield shuffled minibatches of nearly equal size."""
        order = self._rng.permutation(len(self.actions))
        columns = self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns
        for chosen in np.array_split(order, max(len(order) // (batch_size or len(order)), 1)):
            yield MaskableRolloutBufferSamples(
                *(self.to_torch(column.take(chosen, axis=0), copy=False) for column in (*columns, self.action_masks))
            )


class SelfPlayPPO(MaskablePPO):
    """Learns from tables that it is handed, in place of a `VecEnv`."""

    policy: Policy
    rollout_buffer: DecisionBuffer

    def __init__(self, settings: Settings, device: str = "cpu") -> None:
        self.settings = settings
        network: dict[str, Any] = {"kind": settings.policy, "width": settings.width, "seed": settings.seed}
        super().__init__(
            Policy,
            env=None,  # type: ignore[arg-type]
            learning_rate=lambda remaining: scheduled(settings.learning_rate, 1 - remaining),
            n_steps=1,
            batch_size=settings.minibatch,
            n_epochs=1,
            gamma=1.0,
            rollout_buffer_class=DecisionBuffer,
            policy_kwargs=network | {"licence_block": settings.licence_block},
            device=device,
            _init_setup_model=False,
        )
        self.observation_space = spaces.Box(-np.inf, np.inf, (input_size(settings.policy, settings.licence_block),))
        self.action_space, self.n_envs = spaces.Discrete(ACTIONS), 1
        self._setup_model()
        self.set_logger(Logger(None, []))

    def learn_from(self, tables: list[Table], progress: float, rng: np.random.Generator) -> dict[str, float]:
        """Play the tables, update the network once, and return the update's statistics."""
        settings = self.settings
        decisions, ticks = rollouts.play(tables, lambda views: self._decide(views, rng), settings.win_weight, rng)
        self.rollout_buffer.fill(decisions, rollouts.advantages(ticks, settings.gae_lambda), rng)
        self.num_timesteps += len(self.rollout_buffer.actions)
        self._current_progress_remaining, self.ent_coef = 1 - progress, scheduled(settings.entropy, progress)
        self.train()
        logged = self.logger.name_to_value
        names = ("value_loss", "explained_variance", "approx_kl", "clip_fraction", "learning_rate")
        return {"entropy": -float(logged["train/entropy_loss"])} | {
            name: float(logged[f"train/{name}"]) for name in names
        }

    @torch.no_grad()
    def _decide(self, views: list[View], rng: np.random.Generator) -> Decisions:
        parts = [self.inputs(view) for view in views]
        inputs = parts[0] if len(parts) == 1 else np.concatenate(parts)
        masks = np.concatenate([view.action_mask() for view in views])
        logits, values = self.policy.logits_and_values(
            *(torch.as_tensor(x, device=self.device) for x in (inputs, masks))
        )
        log_chances = logits.log_softmax(1).cpu().numpy()
        actions = draw_actions(log_chances, rng)
        return Decisions(inputs, masks, actions, log_chances[np.arange(len(actions)), actions], values.cpu().numpy())

    def inputs(self, view: View) -> Array:
        """Return what the policy reads."""
        if self.settings.policy == "mlp":
            return view.observe(licence_block=self.settings.licence_block)
        from fatfish_agents.ppo.features import features

        return features(view)
