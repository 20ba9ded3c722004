"""MaskablePPO with self-play rollouts. The update itself is sb3-contrib's, unchanged."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from stable_baselines3.common.logger import Logger
from threadpoolctl import threadpool_limits

from fatfish_agents.networks.player import draw_actions
from fatfish_agents.networks.shapes import Inputs, first_lines, joined
from fatfish_agents.training import rollouts
from fatfish_agents.training.league import Table
from fatfish_agents.training.policy import Policy
from fatfish_agents.training.rollouts import Decisions
from fatfish_agents.training.settings import Settings, scheduled
from fatfish_env import View
from fatfish_env.actions import ACTIONS
from fatfish_env.utils.arrays import Array


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch and BLAS to one thread. More gain little on so small a network, and they change how sums round."""
    usual = torch.get_num_threads()
    with threadpool_limits(1, "blas"):
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(usual)


class DecisionBuffer(MaskableRolloutBuffer):
    """A flat list of decisions. The usual grid would run advantages down a game, across its seats."""

    def fill(self, ticks: list[Decisions], advantages: Array, rng: np.random.Generator) -> None:
        """Hold one rollout."""
        inputs, *columns = zip(*ticks, strict=True)
        self._inputs = joined(list(inputs))
        self.actions, self.log_probs, self.values = map(np.concatenate, columns)
        self.advantages, self.returns, self._rng = advantages, advantages + self.values, rng

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        """Yield shuffled minibatches of nearly equal size."""
        order = self._rng.permutation(len(self.actions))
        columns = self.actions, self.values, self.log_probs, self.advantages, self.returns
        starts = first_lines(self._inputs.masks)
        for chosen in np.array_split(order, max(len(order) // (batch_size or len(order)), 1)):
            inputs: Any = self._inputs.take(chosen, starts)
            tensors: list[Any] = [self.to_torch(column[chosen], copy=False) for column in columns]
            yield MaskableRolloutBufferSamples._make([inputs, *tensors, inputs.masks])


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
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))  # The policy takes its sizes from `layer_sizes`.
        self.action_space, self.n_envs = spaces.Discrete(ACTIONS), 1
        with one_thread():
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
        inputs = joined([self.inputs(view) for view in views])
        logits, values = self.policy.logits_and_values(inputs)
        log_probs = logits.log_softmax(1).cpu().numpy()
        actions = draw_actions(log_probs, rng)
        return Decisions(inputs, actions, log_probs[np.arange(len(actions)), actions], values.cpu().numpy())

    def inputs(self, view: View) -> Inputs:
        """Return what the policy reads."""
        if self.settings.policy == "mlp":
            masks = view.action_mask()
            return Inputs(view.observe(licence_block=self.settings.licence_block), np.empty((masks.sum(), 0)), masks)
        from fatfish_agents.networks.features import features

        return features(view)
