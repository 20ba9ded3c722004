"""What MaskablePPO's update is given in place of its usual buffer and policy: a rollout's decisions, and any module.

The module is in evaluation mode in play and in updates alike. With dropout or batch statistics the two would differ,
and PPO's probability ratios would be wrong before any weight had changed.
"""

from collections import defaultdict
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor, nn

from fatfish_agents.inputs.columns import first_lines
from fatfish_agents.networks.module_agent import as_tensors, run_module
from fatfish_env.errors import AgentError, shown
from fatfish_env.utils.arrays import Array

Arrays = dict[str, Array]


class Decisions(NamedTuple):
    """Some of the learner's decisions. Each array has a row for each, except the inputs with one for each legal action.

    Attributes:
        inputs: The keyword arguments of the module's `forward`.
        critic_inputs: Those of its `critic`, if it has one that sees hidden cards.
        columns: The ``mask``, ``action``, ``log_prob``, ``value``, ``advantage`` and ``return``, and the ``magnet``'s
            log-probabilities if there is one.
    """

    inputs: Arrays
    critic_inputs: Arrays
    columns: Arrays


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


class DecisionBuffer(MaskableRolloutBuffer):
    """A flat list of decisions. The usual grid would run advantages down a game, across its seats."""

    def fill(self, decisions: Decisions, per_legal_action: tuple[str, ...], minibatches: list[Array]) -> None:
        """Hold one rollout, the names of its inputs with a row for each legal action, and who is in each minibatch."""
        self._decisions = decisions
        self._per_legal_action = per_legal_action
        self._minibatches = minibatches
        self.values = decisions.columns["value"]
        self.returns = decisions.columns["return"]

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        """Yield the minibatches, each with its `Decisions` in the place of the observations."""
        inputs, critic_inputs, columns = self._decisions
        starts = first_lines(columns["mask"])
        for chosen in self._minibatches:
            actions = _action_rows(chosen, starts) if self._per_legal_action else chosen
            own_inputs = {
                name: array.take(actions if name in self._per_legal_action else chosen, 0)
                for name, array in inputs.items()
            }
            batch = Decisions(own_inputs, rows(critic_inputs, chosen), rows(columns, chosen))
            names = ("action", "value", "log_prob", "advantage", "return")
            tensors = [self.to_torch(batch.columns[name], copy=False) for name in names]
            yield MaskableRolloutBufferSamples._make([batch, *tensors, None])


def _action_rows(decisions: Array, starts: Array) -> Array:
    """Return the rows of the legal actions of some decisions, given where those of each decision start."""
    counts = starts[decisions + 1] - starts[decisions]
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts[decisions] + counts - counts.cumsum(), counts))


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


class Policy(MaskableActorCriticPolicy):
    """`Heads` behind the one method that MaskablePPO's update calls. It builds no slow `Categorical`."""

    def __init__(self, *arguments: Any, heads: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        super().__init__(*arguments)
        self.heads = heads
        self.optimizer = optimiser

    def _build(self, lr_schedule: Any) -> None:
        """Make none of the usual layers."""

    def set_training_mode(self, mode: bool) -> None:
        """Leave the module in the mode in which it played."""

    def begin_update(self, kl_weight: float, ratio_error: float) -> None:
        """Set the weight of the pull towards the magnet, and the error that the next minibatch's ratios may have."""
        self.kl_weight = kl_weight
        self.ratio_error: float | None = ratio_error
        self.statistics: dict[str, list[float]] = defaultdict(list)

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
