"""The scorer network's forward pass, compiled, one game at a time.

Sums run in a fixed order without BLAS, so a game's result is the same in any batch, thread or machine.
"""

import numpy as np

from fatfish_agents.compiler import inner, kernel
from fatfish_agents.inputs.columns import first_entries
from fatfish_agents.inputs.features import scorer_inputs
from fatfish_env import View
from fatfish_env.engine.compiled import run_split
from fatfish_env.utils.arrays import Array

Layers = tuple[Array, ...]
"""The layers in the order of `_LAYERS`, each (inputs + 1, outputs) with the bias last."""
_LAYERS = ("trunk_in", "trunk_hidden", "context", "value", "head_in", "head_hidden", "head_out")


def stack_layers(weights: dict[str, Array]) -> Layers:
    """Return a scorer's weights as the kernels read them."""
    return tuple(np.vstack([weights[f"{name}.weight"].T, weights[f"{name}.bias"]]).copy() for name in _LAYERS)


def score(layers: Layers, view: View) -> tuple[Array, Array]:
    """Return the logits (games, 13), minus infinity for illegal actions, and the values, for the seats on turn."""
    table, actions, masks = scorer_inputs(view)
    starts = first_entries(masks)
    scores = np.empty((len(actions), 2), np.float32)
    values = np.empty(len(table), np.float32)
    run_split(_forward, 32, (table, starts[:-1], starts[1:], values), actions, scores, layers)
    logits = np.full(masks.shape, -np.inf, np.float32)
    logits[masks] = scores[:, 0]
    return logits, values


@kernel
def _forward(
    table: Array, starts: Array, stops: Array, values: Array, actions: Array, scores: Array, layers: Layers
) -> None:
    trunk_in, trunk_hidden, to_context, to_value, head_in, head_hidden, head_out = layers
    work = np.empty((3, trunk_in.shape[1]), np.float32)
    places = np.empty(len(trunk_in) + len(trunk_hidden), np.uint32)
    first = work[0]
    second = work[1]
    context = work[2]
    for index in range(len(table)):
        _linear(trunk_in, table[index], -np.inf, first, places)
        _linear(trunk_hidden, first, 0.0, second, places)
        _linear(to_context, second, 0.0, context, places)
        value = _output(to_value, second, 0)
        top = -np.inf
        for entry in range(starts[index], stops[index]):
            _linear(head_in, actions[entry], -np.inf, first, places)
            for place in range(head_in.shape[1]):
                first[place] += context[place]
            _linear(head_hidden, first, 0.0, second, places)
            scores[entry, 0] = _output(head_out, second, 0)
            scores[entry, 1] = _output(head_out, second, 1)
            top = max(top, scores[entry, 0])
        total = weighted = 0.0
        for entry in range(starts[index], stops[index]):
            weight = np.exp(scores[entry, 0] - top)
            total += weight
            weighted += weight * scores[entry, 1]
        values[index] = value + weighted / max(total, 1.0)


@inner
def _linear(layer: Array, inputs: Array, floor: float, out: Array, places: Array) -> None:
    """Apply a layer to the inputs above `floor`: a floor of 0 is a ReLU. Zeros are skipped; the rest go by fours."""
    size = layer.shape[0] - 1
    width = layer.shape[1]
    count = 0
    for place in range(size):
        places[count] = place
        count += (inputs[place] > floor) & (inputs[place] != 0)
    for unit in range(width):
        out[unit] = layer[size, unit]
    for start in range(0, count - 3, 4):
        i0, i1, i2, i3 = places[start], places[start + 1], places[start + 2], places[start + 3]
        x0, x1, x2, x3 = inputs[i0], inputs[i1], inputs[i2], inputs[i3]
        for unit in range(width):
            out[unit] += (x0 * layer[i0, unit] + x1 * layer[i1, unit]) + (x2 * layer[i2, unit] + x3 * layer[i3, unit])
    for start in range(count - count % 4, count):
        i0 = places[start]
        x0 = inputs[i0]
        for unit in range(width):
            out[unit] += x0 * layer[i0, unit]


@inner
def _output(layer: Array, inputs: Array, unit: int) -> float:
    """Return one output of a layer that follows a ReLU."""
    total = layer[-1, unit]
    for place in range(len(layer) - 1):
        total += max(inputs[place], np.float32(0)) * layer[place, unit]
    return float(total)
