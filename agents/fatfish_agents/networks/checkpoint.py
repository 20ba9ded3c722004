"""A checkpoint is a folder: ``model.json`` describes the network, and ``model.safetensors`` holds its weights.

Reading one runs no code. Version 1 holds the scorer or the MLP, and version 2 any torch module, which it only names.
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
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of, whole_number
from fatfish_env.utils.files import read_json, write_atomically, write_json

FORMAT, VERSION = "fatfish-checkpoint", 2
DESCRIPTION, WEIGHTS, PICKLED = "model.json", "model.safetensors", "policy.pickle"
RUN_FORMAT, RUN_VERSION, RUN_SETTINGS = "fatfish-run", 2, "run.json"
"""Of the file that a training run keeps beside its checkpoint."""
PICKLED_MARK = " (pickled)"
"""Ends the name of a policy that no import leads to. Its class is then in the file `PICKLED`."""

Weights = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Network:
    """A network as plain arrays.

    Attributes:
        policy: ``scorer``, ``mlp``, or the name of a torch module's `Architecture`.
        width: Of the scorer or the MLP; 0 for a module.
        licence_block: Whether it reads the licences.
        weights: The parameters and buffers, by their names in torch.
        probe: What a user's module answered at one position when these weights were saved, as `new_probe` wrote it.
    """

    policy: str
    width: int
    licence_block: bool
    weights: Weights
    probe: str = ""

    @property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The inputs and outputs of each layer of the scorer or the MLP."""
        return layer_sizes(self.policy, self.width, self.licence_block)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape that each array of weights of the scorer or the MLP must have."""
        shapes: dict[str, tuple[int, ...]] = {}
        for name, (inputs, outputs) in self.sizes.items():
            shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (outputs, inputs), (outputs,)
        return shapes


def save_network(network: Network, folder: Path) -> None:
    """Write a checkpoint. A run's network keeps its shapes, so replacing the weights is the one step that counts."""
    require_finite(network.weights, "the network", allow_infinity=network.policy not in POLICIES)
    version = 1 if network.policy in POLICIES else VERSION
    write_json(folder / DESCRIPTION, FORMAT, version, {key: getattr(network, key) for key in _keys(version)})
    metadata = {"probe": network.probe} if network.probe else None
    write_atomically(folder / WEIGHTS, safetensors.numpy.save(network.weights, metadata))


def load_network(folder: Path) -> Network:
    """Read a checkpoint."""
    path = folder / DESCRIPTION
    description = read_json(path, {FORMAT: VERSION})
    with error_context(path):
        keys = _keys(description["version"])
        description = keyed(description.items(), ("format", "version", *keys), required=keys)
        policy, width = description["policy"], 0
        if "width" in keys:
            policy = one_of("policy", policy, POLICIES, FormatError)
            width = whole_number("width", description["width"], 1, MAX_WIDTH, FormatError)
        elif not isinstance(policy, str) or policy in POLICIES:
            raise FormatError(f"policy must name a torch module, such as nets.py:Net, not {shown(policy)}")
        if not isinstance(licence_block := description["licence_block"], bool):
            raise FormatError(f"licence_block must be true or false, not {shown(licence_block)}")
    shapes = Network(policy, width, licence_block, {}).shapes if width else None
    with open_arrays(folder / WEIGHTS) as stored:  # once, since a run that is training may replace the file
        weights, metadata = _checked_arrays(stored, folder / WEIGHTS, shapes), stored.metadata() or {}
    return Network(policy, width, licence_block, weights, metadata.get("probe", ""))


def _keys(version: int) -> tuple[str, ...]:
    return ("policy", "width", "licence_block") if version == 1 else ("policy", "licence_block")


def checkpoint_folder(path: Path) -> Path | None:
    """Return the checkpoint's folder if the path is that, or one of its two model files."""
    folder = path.parent if path.name in (DESCRIPTION, WEIGHTS) else path
    return folder if any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS)) else None


def read_arrays(path: Path, shapes: dict[str, tuple[int, ...]] | None = None) -> Weights:
    """Read a safetensors file. Given `shapes`, it must hold float32 arrays of exactly those names and shapes."""
    with open_arrays(path) as stored:
        return _checked_arrays(stored, path, shapes)


def _checked_arrays(stored: Any, path: Path, shapes: dict[str, tuple[int, ...]] | None) -> Weights:
    names = stored.keys()
    for name in sorted(set(names) ^ set(shapes or names)):
        raise FormatError(f"{path} is damaged: {shown(name)} {'is not expected' if name in names else 'is missing'}")
    for name, shape in (shapes or {}).items():
        entry = stored.get_slice(name)
        if (found := (entry.get_dtype(), tuple(entry.get_shape()))) != ("F32", shape):
            raise FormatError(f"{path} is damaged: {name} is {shown(found)}, and must be {('F32', shape)}")
    try:
        arrays = {name: stored.get_tensor(name) for name in names}
    except (SafetensorError, TypeError, AttributeError) as cause:  # a type that NumPy lacks
        raise FormatError(f"{path} is damaged: {cause}") from None
    require_finite(arrays, str(path), allow_infinity=shapes is None)
    return arrays


def open_arrays(path: Path) -> Any:
    """Open a safetensors file, reading only its header."""
    if not path.is_file():
        raise FormatError(f"{path} is missing")
    try:
        return safe_open(path, "numpy")
    except (SafetensorError, OSError, MemoryError) as cause:
        raise FormatError(f"{path} is damaged: {cause}") from None


def require_finite(arrays: Weights, owner: str, allow_infinity: bool = False) -> None:
    """Refuse weights with NaN or infinity. A module's buffer may hold infinity, as an attention mask does."""
    for name, array in arrays.items():
        if (np.isnan(array) if allow_infinity else ~np.isfinite(array)).any():
            raise AgentError(f"{owner} has NaN or infinite weights in {name}")
