"""MaskablePPO's update, unchanged, with a rollout's decisions and any module in place of its usual buffer and policy.

The module is in evaluation mode in play and in updates alike. With dropout or batch statistics the two would differ,
and PPO's probability ratios would be wrong before any weight had changed.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Discrete
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from fatfish_agents.inputs.columns import first_entries
from fatfish_agents.networks.module_agent import as_tensors, run_module
from fatfish_agents.training.config import Config, scheduled
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import AgentError, shown
from fatfish_env.utils.arrays import Array

Arrays = dict[str, Array]
_STATISTICS = ("value_loss", "explained_variance", "approx_kl", "clip_fraction", "learning_rate")


class Decisions(NamedTuple):
    """Some of the learner's decisions. Each array has a row for each, except the inputs `per_legal_action`."""

    inputs: Arrays  # the keyword arguments of the module's `forward`
    critic_inputs: Arrays  # those of its `critic`, if it has one that sees hidden cards
    columns: Arrays  # mask, action, log_prob, value, advantage, return, and any magnet's log-probabilities
    per_legal_action: tuple[str, ...]

    def minibatches(self, selections: list[Array]) -> Iterator["Decisions"]:
        """Yield the decisions of each array of indices."""
        starts = first_entries(self.columns["mask"])
        for chosen in selections:
            actions = _action_rows(chosen, starts) if self.per_legal_action else chosen
            inputs = {
                name: array.take(actions if name in self.per_legal_action else chosen, 0)
                for name, array in self.inputs.items()
            }
            yield Decisions(inputs, rows(self.critic_inputs, chosen), rows(self.columns, chosen), self.per_legal_action)


def _action_rows(decisions: Array, starts: Array) -> Array:
    """Return the rows of the legal actions of some decisions, given where those of each decision start."""
    counts = starts[decisions + 1] - starts[decisions]
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts[decisions] + counts - counts.cumsum(), counts))


def rows(arrays: Arrays, chosen: Array) -> Arrays:
    """Return the chosen rows of each array."""
    return {name: array.take(chosen, 0) for name, array in arrays.items()}


class ArrayLog:
    """Named arrays that grow along their first axis. Later axes are padded with zeros, and types widen, as needed.

    It keeps its memory from one rollout to the next, since fresh pages cost more than the copying.
    """

    def __init__(self) -> None:
        self._stores: Arrays = {}
        self._shapes: dict[str, tuple[int, ...]] = {}

    def clear(self) -> None:
        """Forget what was appended."""
        self._shapes = {}

    def append(self, arrays: Arrays) -> None:
        """Add a copy of each array to those of its name."""
        if self._shapes and arrays.keys() != self._shapes.keys():
            raise AgentError("its arrays must have the same names at every call")
        for name, array in arrays.items():
            start, *later_axes = self._shapes.get(name, (0, *array.shape[1:]))
            shape = (start + len(array), *map(max, zip(later_axes, array.shape[1:], strict=True)))
            added = self._store(name, array, shape)[start : shape[0]]
            if added.shape != array.shape:
                added[:] = 0
            added[_corner(array.shape)] = array
            self._shapes[name] = shape

    def arrays(self) -> Arrays:
        """Return all that was appended. It is valid until the log is cleared."""
        return {name: np.ascontiguousarray(self._stores[name][_corner(shape)]) for name, shape in self._shapes.items()}

    def _store(self, name: str, array: Array, shape: tuple[int, ...]) -> Array:
        """Return the memory for a name, with room for this shape and a type that holds the array's values."""
        old = self._stores.get(name, array[:0])
        dtype = np.promote_types(old.dtype, array.dtype) if name in self._shapes else array.dtype
        if dtype == np.float64:  # of integers and floats together; modules compute in float32
            dtype = np.dtype(np.float32)
        sizes = tuple(size if need <= size else need * 3 // 2 for need, size in zip(shape, old.shape, strict=True))
        if name not in self._stores or (sizes, dtype) != (old.shape, old.dtype):
            self._stores[name] = np.zeros(sizes, dtype)
            if name in self._shapes:
                self._stores[name][_corner(self._shapes[name])] = old[_corner(self._shapes[name])]
        return self._stores[name]


def _corner(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(map(slice, shape))


class Heads(nn.Module):
    """All that an update asks of a module, in one `forward`, which is how `DistributedDataParallel` needs it."""

    def __init__(self, module: nn.Module, device: torch.device, value_weight: float) -> None:
        super().__init__()
        self.module: Any = module
        self.device = device
        self.value_weight = value_weight
        self._use_evaluation_mode()

    def forward(self, batch: Decisions) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Return the logits, the values, and by their names the losses to add to PPO's."""
        logits, values, extra_loss = run_module(self.module, batch.inputs, batch.columns["mask"], self.device)
        losses = {} if extra_loss is None else {"extra_loss": extra_loss.float()}
        if batch.critic_inputs:
            # The critic's values replace these, which still learn: `evaluate` and the searches have no others.
            returns = torch.from_numpy(batch.columns["return"]).to(self.device)
            losses["blind_value_loss"] = self.value_weight * nn.functional.mse_loss(values, returns)
            values = self.critic_values(batch.critic_inputs)
        return logits, values, losses

    def critic_values(self, inputs: Arrays) -> Tensor:
        """Return the values of the module's critic, which may see hidden cards."""
        values = self.module.critic(**as_tensors(self.module, inputs, self.device))
        count = len(next(iter(inputs.values())))
        if not torch.is_tensor(values) or values.shape != (count,):
            raise AgentError(f"its critic must return a tensor of the shape (decisions,), not {shown(values)}")
        return values.float()

    @torch.no_grad()
    def update_running_statistics(self, batch: Decisions) -> None:
        """Between two rollouts, show a batch to the layers with buffers, such as batch norm, in training mode."""
        if layers := [layer for layer in self.module.modules() if list(layer.buffers(recurse=False))]:
            for layer in layers:
                layer.training = True
            self(batch)
            self._use_evaluation_mode()

    def refuse_loss_of_training_mode(self, batch: Decisions) -> None:
        """Refuse a module whose extra loss would silently be left out."""
        has_loss = []
        for training in (False, True):
            self.module.train(training)
            loss = self(batch)[2].get("extra_loss")
            has_loss.append(loss is not None and loss.requires_grad)
        self._use_evaluation_mode()
        if has_loss == [False, True]:
            raise AgentError(
                "it has an extra loss only if self.training, which is never so: test torch.is_grad_enabled()"
            )

    def _use_evaluation_mode(self) -> None:
        for layer in self.module.eval().modules():
            if isinstance(layer, nn.RNNBase):  # cuDNN has their gradients only in training mode.
                layer.train().dropout = 0.0


class Policy:
    """`Heads` behind the members that one update of MaskablePPO uses. It builds no slow `Categorical`."""

    def __init__(
        self, heads: nn.Module, optimiser: torch.optim.Optimizer, kl_weight: float, ratio_error: float
    ) -> None:
        self.heads = heads
        self.parameters = heads.parameters
        self.optimizer = optimiser
        self.kl_weight = kl_weight
        self.ratio_error: float | None = ratio_error
        self.statistics: dict[str, list[float]] = defaultdict(list)

    def set_training_mode(self, mode: bool) -> None:
        """Leave the module in the mode in which it played."""

    def evaluate_actions(self, obs: Any, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the values, the log-probabilities of the actions, and the entropies, for the `Decisions` in `obs`."""
        logits, values, losses = self.heads(obs)
        by_action = logits.T.contiguous()  # A softmax along a last axis this short is many times slower.
        log_probs = by_action.log_softmax(0)
        chosen = log_probs.gather(0, actions[None]).squeeze(0)
        probabilities = by_action.softmax(0)
        if self.ratio_error is not None:
            if np.abs(chosen.numpy(force=True) - obs.columns["log_prob"]).mean() > self.ratio_error:
                raise AgentError(
                    "it gives other outputs in an update than in play, so PPO's ratios would be wrong. A game's "
                    "outputs must not depend on chance, on the other games of its batch (try batch_first=True), on "
                    "earlier calls, on targets, or on the zeros that pad its inputs (use the lengths, or "
                    "history_tokens with a width)"
                )
            self.ratio_error = None  # From here on the weights differ.
        for name, loss in losses.items():
            self.statistics[name].append(loss.item())
        added = list(losses.values())
        if "magnet" in obs.columns:
            magnet = torch.from_numpy(obs.columns["magnet"]).to(actions.device).T
            divergence = (probabilities * (log_probs - magnet)).sum(0).mean()
            self.statistics["magnet_kl"].append(divergence.item())
            added.append(self.kl_weight * divergence)
        if added:
            chosen = _WithExtraLoss.apply(chosen, sum(added))  # type: ignore[no-untyped-call]
        return values, chosen, -(probabilities * log_probs).sum(0)


class _WithExtraLoss(torch.autograd.Function):
    """Passes a tensor on, and gives a loss the gradient 1. That adds it to the loss of the unchanged update."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, loss: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, gradient.new_ones(())


def update(
    config: Config, progress: float, policy: Policy, decisions: Decisions, selections: list[Array]
) -> dict[str, float]:
    """Take a gradient step for each selection of the decisions, and return the update's statistics."""
    device = next(policy.parameters()).device

    def samples(batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        for batch in decisions.minibatches(selections):  # Each takes the place of the observations.
            names = ("action", "value", "log_prob", "advantage", "return")
            tensors = [torch.as_tensor(batch.columns[name], device=device) for name in names]
            yield MaskableRolloutBufferSamples._make([batch, *tensors, None])

    sb3: Any = MaskablePPO(
        "MlpPolicy",
        env=None,  # type: ignore[arg-type]
        n_epochs=1,  # The selections are those of all epochs.
        clip_range=lambda _: config.clip_range,
        ent_coef=scheduled(config.entropy, progress),
        vf_coef=config.value_weight,
        max_grad_norm=config.max_grad_norm,
        device=device,
        _init_setup_model=False,
    )
    sb3.action_space = Discrete(ACTIONS)
    sb3.policy = policy
    sb3.rollout_buffer = SimpleNamespace(
        get=samples, values=decisions.columns["value"], returns=decisions.columns["return"]
    )
    sb3.lr_schedule = lambda _: scheduled(config.learning_rate, progress)
    sb3.set_logger(Logger(None, []))
    sb3.train()
    logged = sb3.logger.name_to_value
    statistics = {"entropy": -float(logged["train/entropy_loss"])}
    statistics |= {name: float(logged[f"train/{name}"]) for name in _STATISTICS}
    return statistics | {name: fmean(values) for name, values in policy.statistics.items()}
