"""The learner's decisions of one rollout, and the minibatches that MaskablePPO's update draws from them."""

from collections.abc import Generator
from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from fatfish_agents.networks.shapes import first_lines
from fatfish_env.errors import AgentError
from fatfish_env.utils.arrays import Array

Arrays = dict[str, Array]


def joined(parts: list[Arrays]) -> Arrays:
    """Join the arrays of each name along their first axis. Later axes that differ are padded with zeros."""
    if len(parts) == 1:
        return parts[0]
    if any(part.keys() != parts[0].keys() for part in parts):
        raise AgentError("a module's inputs must have the same names at every call")
    return {name: _concatenated([part[name] for part in parts]) for name in parts[0]}


def _concatenated(arrays: list[Array]) -> Array:
    if len(shapes := {array.shape[1:] for array in arrays}) > 1:
        widest = np.max(list(shapes), axis=0)
        arrays = [np.pad(array, [(0, 0), *((0, gap) for gap in widest - array.shape[1:])]) for array in arrays]
    return np.concatenate(arrays)


class DecisionBuffer(MaskableRolloutBuffer):
    """A flat list of decisions. The usual grid would run advantages down a game, across its seats."""

    def fill(self, inputs: Arrays, ragged: tuple[str, ...], decisions: Arrays, minibatches: list[Array]) -> None:
        """Hold one rollout.

        Args:
            inputs: The keyword arguments of the module, for all decisions.
            ragged: The names of those with a line for each legal action.
            decisions: The ``mask``, ``action``, ``log_prob``, ``value`` and ``advantage`` of each.
            minibatches: The decisions of each gradient step, for all epochs.
        """
        self._inputs, self._ragged, self._decisions, self._minibatches = inputs, ragged, decisions, minibatches
        self.values, self.returns = decisions["value"], decisions["value"] + decisions["advantage"]

    def get(self, batch_size: int | None = None) -> Generator[MaskableRolloutBufferSamples, None, None]:  # type: ignore[override]
        """Yield the minibatches."""
        decisions, starts = self._decisions, first_lines(self._decisions["mask"])
        columns = decisions["action"], self.values, decisions["log_prob"], decisions["advantage"], self.returns
        for chosen in self._minibatches:
            lines = _action_lines(chosen, starts) if self._ragged else chosen
            inputs: Any = {
                name: array.take(lines if name in self._ragged else chosen, 0) for name, array in self._inputs.items()
            }
            tensors = [self.to_torch(column[chosen], copy=False) for column in columns]
            yield MaskableRolloutBufferSamples._make([inputs, *tensors, decisions["mask"].take(chosen, 0)])


def _action_lines(decisions: Array, starts: Array) -> Array:
    """Return the lines of the legal actions of some decisions, given where those of each decision start."""
    counts = starts[decisions + 1] - starts[decisions]
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts[decisions] + counts - counts.cumsum(), counts))
