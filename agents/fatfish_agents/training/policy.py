"""A torch module in its two roles: as MaskablePPO's policy, and as the agent that `collect` seats."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from fatfish_agents.networks.module_agent import finite_arrays, per_legal_action, read_inputs, run_module
from fatfish_agents.training.buffer import ArrayLog, Arrays
from fatfish_agents.training.settings import Settings
from fatfish_env import View
from fatfish_env.errors import AgentError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_actions


class ModulePolicy(MaskableActorCriticPolicy):
    """A module behind the one method that MaskablePPO's update calls. It builds no slow `Categorical`."""

    def __init__(self, *args: Any, module: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        super().__init__(*args)
        self.module, self.optimizer = module, optimiser
        self.extra_losses: list[float] = []

    def _build(self, lr_schedule: Schedule) -> None:
        """Make none of the usual layers."""

    def evaluate_actions(self, obs: Any, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the values, the log-probabilities of the actions, and the entropies. `obs` are the module's inputs."""
        logits, values, extra_loss = run_module(self.module, obs, action_masks, actions.device)
        by_action = logits.T.contiguous()  # A softmax along a last axis this short is many times slower.
        log_probs = by_action.log_softmax(0)
        chosen = log_probs.gather(0, actions[None]).squeeze(0)
        if extra_loss is not None:
            self.extra_losses.append(extra_loss.item())
            chosen = _WithExtraLoss.apply(chosen, extra_loss)  # type: ignore[no-untyped-call]
        return values, chosen, -(by_action.softmax(0) * log_probs).sum(0)


class _WithExtraLoss(torch.autograd.Function):
    """Passes a tensor on, and gives a loss the gradient 1. That adds it to the loss of the unchanged update."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, loss: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, gradient.new_ones(())


class Explorer:
    """Draws actions from a module's policy, and logs the module's inputs for the update.

    The extra ``index`` of a decision is its place in that log.
    """

    def __init__(self, module: nn.Module, settings: Settings, device: torch.device, log: ArrayLog) -> None:
        self.module, self.name, self.licence_block = module.eval(), settings.policy, bool(settings.licence_block)
        self.device, self._log, self._count = device, log, 0
        log.clear()

    @torch.no_grad()
    def decide(self, view: View, rng: np.random.Generator) -> tuple[Array, Arrays]:
        """Return the actions, with the ``index``, ``log_prob`` and ``value`` of each."""
        inputs, masks = read_inputs(self.module, view, self.licence_block), view.action_mask()
        for name in per_legal_action(self.module):
            if len(inputs[name]) != np.count_nonzero(masks):
                raise AgentError(f"its input {name!r} must have one line for each legal action")
        outputs = run_module(self.module, inputs, masks, self.device)
        log_probs, values = finite_arrays(outputs._replace(logits=outputs.logits.T.log_softmax(0).T))
        actions, games = draw_actions(log_probs, rng), np.arange(len(view))
        extras = {"index": self._count + games, "log_prob": log_probs[games, actions], "value": values}
        self._log.append(inputs)
        self._count += len(view)
        return actions, extras

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return the actions alone."""
        return self.decide(view, rng)[0]
