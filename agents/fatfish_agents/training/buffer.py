"""The learner's decisions of one rollout, and the minibatches that MaskablePPO's update draws from them."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from fatfish_agents.inputs.columns import first_lines
from fatfish_env.errors import AgentError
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
