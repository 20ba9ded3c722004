"""The scorer network's forward pass, compiled, one game at a time.

Sums run in a fixed order without BLAS, so a game's result is the same in any batch, thread or machine.
"""

from pathlib import Path

import numpy as np

from fatfish_agents.ppo import features
from fatfish_agents.ppo.checkpoint import Network
from fatfish_agents.ppo.features import NOTES, write_features
from fatfish_agents.ppo.shapes import ACTION_FEATURES, FEATURES, MAX_WIDTH, TABLE_FEATURES
from fatfish_env.engine.compiler import Compiler
from fatfish_env.engine.state import ACTIONS, MAX_TURNS, NOBODY, TURN, Array, Record
from fatfish_env.engine.threads import run_split

_compiler = Compiler(Path(__file__), *features.SOURCES)
inner, kernel = _compiler.inner, _compiler.kernel

Layers = tuple[Array, ...]
"""The layers in the order of `layer_sizes`, each (inputs + 1, outputs) with the bias as its last line."""


def pack(network: Network) -> Layers:
    """Return a scorer's weights as the kernels read them."""
    weights = network.weights
    return tuple(np.vstack([weights[f"{name}.weight"].T, weights[f"{name}.bias"]]).copy() for name in network.sizes)


def score(layers: Layers, states: Array, books: Array) -> tuple[Array, Array]:
    """Return the logits (games, 13), minus infinity for illegal actions, and the values, for the seats on turn."""
    logits, values = np.full((len(states), ACTIONS), -np.inf, np.float32), np.zeros(len(states), np.float32)
    run_split(_score, 32, (states, logits, values), books, layers)
    return logits, values


@kernel
def _score(states: Array, logits: Array, values: Array, books: Array, layers: Layers) -> None:
    turns, notes = np.empty(MAX_TURNS, TURN), np.empty(1, NOTES)
    inputs, work = np.empty(FEATURES, np.float32), np.empty((5, 2 * MAX_WIDTH), np.float32)
    places = np.empty(2 * MAX_WIDTH, np.uint32)
    for index in range(len(states)):
        game = states[index]
        if game.seat != NOBODY and game.legal != 0:
            for place in range(FEATURES):
                inputs[place] = 0
            write_features(inputs, game, books[0], turns, notes[0])
            values[index] = _forward(layers, inputs, game, logits[index], work, places)


@inner
def _forward(layers: Layers, inputs: Array, game: Record, logits: Array, work: Array, places: Array) -> float:
    trunk_in, trunk_hidden, to_context, to_value, head_in, head_hidden, head_out = layers
    first, second, context, result, added = work[0], work[1], work[2], work[3], work[4]
    _linear(trunk_in, inputs, -np.inf, first, places)
    _linear(trunk_hidden, first, 0.0, second, places)
    _linear(to_context, second, 0.0, context, places)
    value, top = _output(to_value, second, 0), -np.inf
    for action in range(ACTIONS):
        if game.legal >> action & 1:
            _linear(head_in, inputs[TABLE_FEATURES + ACTION_FEATURES * action :], -np.inf, first, places)
            for place in range(head_in.shape[1]):
                first[place] += context[place]
            _linear(head_hidden, first, 0.0, result, places)
            logits[action], added[action] = _output(head_out, result, 0), _output(head_out, result, 1)
            top = max(top, logits[action])
    total = weighted = 0.0
    for action in range(ACTIONS):
        if game.legal >> action & 1:
            weight = np.exp(logits[action] - top)
            total, weighted = total + weight, weighted + weight * added[action]
    return value + weighted / total


@inner
def _linear(layer: Array, inputs: Array, floor: float, out: Array, places: Array) -> None:
    """Apply a layer to the inputs above `floor`: a floor of 0 is a ReLU. Zeros are skipped; the rest go by fours."""
    size, width, count = layer.shape[0] - 1, layer.shape[1], 0
    for place in range(size):
        places[count] = place
        count += (inputs[place] > floor) & (inputs[place] != 0)
    for unit in range(width):
        out[unit] = layer[size, unit]
    for start in range(0, count - 3, 4):
        a, b, c, d = places[start], places[start + 1], places[start + 2], places[start + 3]
        w, x, y, z = inputs[a], inputs[b], inputs[c], inputs[d]
        for unit in range(width):
            out[unit] += (w * layer[a, unit] + x * layer[b, unit]) + (y * layer[c, unit] + z * layer[d, unit])
    for start in range(count - count % 4, count):
        a = places[start]
        w = inputs[a]
        for unit in range(width):
            out[unit] += w * layer[a, unit]


@inner
def _output(layer: Array, inputs: Array, unit: int) -> float:
    """Return one output of a layer that follows a ReLU."""
    total = layer[-1, unit]
    for place in range(len(layer) - 1):
        total += max(inputs[place], np.float32(0)) * layer[place, unit]
    return float(total)
