"""The learner's decisions of one rollout, and the minibatches that MaskablePPO's update draws from them."""

from collections.abc import Generator
from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from fatfish_agents.inputs.columns import first_lines
from fatfish_env.errors import AgentError
from fatfish_env.utils.arrays import Array

Arrays = dict[str, Array]


class ArrayLog:
    """Named arrays that grow along their first axis. Later axes that differ are padded with zeros.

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
            lines = self._store(name, array, shape)[start : shape[0]]
            if lines.shape != array.shape:
                lines[:] = 0
            lines[_corner(array.shape)] = array
            self._shapes[name] = shape

    def arrays(self) -> Arrays:
        """Return all that was appended. It is valid until the log is cleared."""
        return {name: np.ascontiguousarray(self._stores[name][_corner(shape)]) for name, shape in self._shapes.items()}

    def _store(self, name: str, like: Array, shape: tuple[int, ...]) -> Array:
        """Return the memory for a name, with room for this shape."""
        old = self._stores.get(name, like[:0])
        if not np.can_cast(like.dtype, old.dtype, "same_kind"):
            raise AgentError(f"its array {name!r} was {old.dtype} at first, and then {like.dtype}: give it one type")
        if name not in self._stores or any(needed > size for needed, size in zip(shape, old.shape, strict=True)):
            sizes = [size if needed <= size else needed * 3 // 2 for needed, size in zip(shape, old.shape, strict=True)]
            self._stores[name] = np.zeros(sizes, like.dtype)
            if name in self._shapes:
                self._stores[name][_corner(self._shapes[name])] = old[_corner(self._shapes[name])]
        return self._stores[name]


def _corner(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(map(slice, shape))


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
