"""A checkpoint is a folder: ``model.json`` describes the network, and ``model.safetensors`` holds its weights.

Reading one runs no code, and the weights' shapes are checked before any memory is allocated for them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from fatfish_agents.networks.shapes import MAX_WIDTH, POLICIES, layer_sizes
from fatfish_env.errors import AgentError, FormatError, error_context, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.formats.storage import read_json, write_atomically, write_json
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number

FORMAT, VERSION = "fatfish-checkpoint", 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
_KEYS = ("policy", "width", "licence_block")


@dataclass(frozen=True, eq=False)
class Network:
    """A network as plain arrays. `licence_block` says whether it reads the licences."""

    policy: str
    width: int
    licence_block: bool
    weights: dict[str, Array]

    @property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The inputs and outputs of each layer."""
        return layer_sizes(self.policy, self.width, self.licence_block)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape that each array of weights must have."""
        shapes: dict[str, tuple[int, ...]] = {}
        for name, (inputs, outputs) in self.sizes.items():
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (outputs, inputs), (outputs,)
        return shapes


def save_network(network: Network, folder: Path) -> None:
    """Write a checkpoint. A run's description never changes, so replacing the weights is the one step that counts."""
    require_finite(network.weights, "the network")
    write_json(folder / DESCRIPTION, FORMAT, VERSION, {key: getattr(network, key) for key in _KEYS})
    write_atomically(folder / WEIGHTS, safetensors.numpy.save(network.weights))


def load_network(folder: Path) -> Network:
    """Read a checkpoint."""
    path = folder / DESCRIPTION
    description = read_json(path, {FORMAT: VERSION})
    with error_context(path):
        description = keyed(description.items(), ("format", "version", *_KEYS), required=_KEYS)
        policy = one_of("policy", description["policy"], POLICIES, FormatError)
        width = whole_number("width", description["width"], 1, MAX_WIDTH, FormatError)
        if not isinstance(licence_block := description["licence_block"], bool):
            raise FormatError(f"licence_block must be true or false, not {shown(licence_block)}")
    network = Network(policy, width, licence_block, {})
    network.weights.update(read_arrays(folder / WEIGHTS, network.shapes))
    return network


def read_arrays(path: Path, shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    """Read a safetensors file that must hold finite float32 arrays of exactly these names and shapes."""
    with open_arrays(path) as stored:
        for name in sorted(set(stored.keys()) ^ set(shapes)):
            raise FormatError(
                f"{path} is damaged: {shown(name)} {'is missing' if name in shapes else 'is not expected'}"
            )
        for name, shape in shapes.items():
            entry = stored.get_slice(name)
            if (found := (entry.get_dtype(), tuple(entry.get_shape()))) != ("F32", shape):
                raise FormatError(f"{path} is damaged: {name} is {shown(found)}, and must be {('F32', shape)}")
        arrays = {name: stored.get_tensor(name) for name in shapes}
    require_finite(arrays, str(path))
    return arrays


def open_arrays(path: Path) -> Any:
    """Open a safetensors file, reading only its header."""
    if not path.is_file():
        raise FormatError(f"{path} is missing")
    try:
        return safe_open(path, "numpy")
    except (SafetensorError, OSError, MemoryError) as cause:
        raise FormatError(f"{path} is damaged: {cause}") from None


def require_finite(arrays: dict[str, Array], owner: str) -> None:
    """Refuse weights with NaN or infinity."""
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise AgentError(f"{owner} has NaN or infinite weights in {name}")
