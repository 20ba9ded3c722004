"""A checkpoint is a folder: ``model.json`` describes the network, and ``model.safetensors`` holds its weights.

Reading one runs no code. Version 1 holds one of the `KINDS`, and version 2 any torch module, which it only names.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from fatfish_agents.networks.player import MAX_WIDTH, Network, NetworkAgent, PolicyAgent, Shapes, Weights
from fatfish_agents.networks.td import TDAgent
from fatfish_env.errors import AgentError, FatFishError, FormatError, error_context, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.utils.checks import one_of, real_number, whole_number
from fatfish_env.utils.files import read_json, write_atomically, write_json

FORMAT = "fatfish-checkpoint"
VERSION = 2
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
RUN_FORMAT, RUN_VERSION, RUN_SETTINGS = "fatfish-run", 3, "run.json"
"""The format and the name of the file that a training run keeps beside its checkpoint."""
MODELS = Path(__file__).parents[1] / "models"
"""The folder of the checkpoints that come with the package."""

CheckpointAgent = PolicyAgent | TDAgent

KINDS: dict[str, type[NetworkAgent | TDAgent]] = {"scorer": NetworkAgent, "mlp": NetworkAgent, "td": TDAgent}
"""The agent for each ``policy`` in ``model.json``. Any other policy names a torch module, which `ModuleAgent` plays."""


def checkpoint_loader(path: Path) -> Callable[..., CheckpointAgent] | None:
    """Return what makes the agent of a run's folder, or of one of its two model files; None for other paths."""
    if (folder := checkpoint_folder(path)) is None:
        return None
    network = load_network(folder)

    def array_agent(*, temperature: float = 0.0, trust: bool = False) -> CheckpointAgent:
        """Any run may be opened with `trust`, though this one needs none."""
        return _with_win_weight(KINDS[network.policy](network, str(path), temperature=temperature), folder)

    def module_agent(*, temperature: float = 0.0, trust: bool = False, policy: object = None) -> CheckpointAgent:
        from fatfish_agents.networks.module_agent import checkpoint_agent  # It imports torch.

        agent = checkpoint_agent(network, folder, str(path), temperature=temperature, trust=trust, policy=policy)
        return _with_win_weight(agent, folder)

    return array_agent if network.policy in KINDS else module_agent


def _with_win_weight(agent: CheckpointAgent, folder: Path) -> CheckpointAgent:
    """Give an agent the `win_weight` of its run, if the run's settings lie beside the checkpoint."""
    with suppress(FatFishError, KeyError, TypeError):
        settings = read_json(folder / RUN_SETTINGS, {RUN_FORMAT: RUN_VERSION})["settings"]
        agent.win_weight = real_number("win_weight", settings["win_weight"], 0, 1)
    return agent


@cache
def shipped_network(name: str = "ppo-v1") -> Network:
    """Return one of the networks that come with the package."""
    return load_network(MODELS / name)


def ppo(*, temperature: float = 0.0) -> NetworkAgent:
    """Return the agent `ppo`."""
    return NetworkAgent(shipped_network(), "ppo", temperature=temperature)


def td(*, temperature: float = 0.0) -> TDAgent:
    """Return the agent `td`."""
    return TDAgent(shipped_network("td-v1"), "td", temperature=temperature)


def checkpoint_folder(path: Path) -> Path | None:
    """Return the checkpoint's folder if the path is that, or one of its two model files."""
    folder = path.parent if path.name in (DESCRIPTION, WEIGHTS) else path
    return folder if any((folder / name).exists() for name in (DESCRIPTION, WEIGHTS)) else None


def save_network(network: Network, folder: Path) -> None:
    """Write a checkpoint. A run's network keeps its shapes, so replacing the weights is the one step that counts."""
    is_module = network.policy not in KINDS
    _require_finite(network.weights, "the network", allow_infinity=is_module)
    version = VERSION if is_module else 1
    write_json(folder / DESCRIPTION, FORMAT, version, {key: getattr(network, key) for key in _keys(version)})
    metadata = {"probe": network.probe} if network.probe else None
    write_atomically(folder / WEIGHTS, safetensors.numpy.save(network.weights, metadata))


def load_network(folder: Path) -> Network:
    """Read a checkpoint."""
    network = _read_description(folder / DESCRIPTION)
    path = folder / WEIGHTS
    with open_arrays(path) as stored:  # only once, since a run that is training may replace the file
        if network.policy in KINDS:
            _require_shapes(stored, path, KINDS[network.policy].weight_shapes(network))
        weights = _finite_arrays(stored, path, allow_infinity=network.policy not in KINDS)
        metadata = stored.metadata() or {}
    return replace(network, weights=weights, probe=metadata.get("probe", ""))


def _read_description(path: Path) -> Network:
    """Return the network that ``model.json`` describes, without its weights."""
    description = read_json(path, {FORMAT: VERSION})
    with error_context(path):
        keys = _keys(description["version"])
        description = keyed(description.items(), ("format", "version", *keys), required=keys)
        if not isinstance(licence_block := description["licence_block"], bool):
            raise FormatError(f"licence_block must be true or false, not {shown(licence_block)}")
        policy = description["policy"]
        if "width" in keys:
            policy = one_of("policy", policy, tuple(KINDS), FormatError)
            width = whole_number("width", description["width"], 1, MAX_WIDTH, FormatError)
            return Network(policy, width, licence_block, {})
        if not isinstance(policy, str) or policy in KINDS:
            raise FormatError(f"policy must name a torch module, such as nets.py:Net, not {shown(policy)}")
        return Network(policy, 0, licence_block, {})


def _keys(version: int) -> tuple[str, ...]:
    return ("policy", "width", "licence_block") if version == 1 else ("policy", "licence_block")


def open_arrays(path: Path) -> Any:
    """Open a safetensors file, reading only its header."""
    if not path.is_file():
        raise FormatError(f"{path} is missing")
    try:
        return safe_open(path, "numpy")
    except (SafetensorError, OSError, MemoryError) as cause:
        raise FormatError(f"{path} is damaged: {cause}") from None


def read_arrays(path: Path) -> Weights:
    """Read a safetensors file that has no NaN in it."""
    with open_arrays(path) as stored:
        return _finite_arrays(stored, path, allow_infinity=True)


def _require_shapes(stored: Any, path: Path, shapes: Shapes) -> None:
    """Refuse an open file unless it holds float32 arrays of exactly these names and shapes."""
    if odd_names := set(stored.keys()) ^ set(shapes):
        name = min(odd_names)
        raise FormatError(f"{path} is damaged: {shown(name)} {'is missing' if name in shapes else 'is not expected'}")
    for name, shape in shapes.items():
        entry = stored.get_slice(name)
        found = (entry.get_dtype(), tuple(entry.get_shape()))
        if found != ("F32", shape):
            raise FormatError(f"{path} is damaged: {name} is {shown(found)}, and must be {('F32', shape)}")


def _finite_arrays(stored: Any, path: Path, allow_infinity: bool) -> Weights:
    names = stored.keys()
    try:
        arrays = {name: stored.get_tensor(name) for name in names}
    except (SafetensorError, TypeError, AttributeError) as cause:  # a type that NumPy lacks
        raise FormatError(f"{path} is damaged: {cause}") from None
    _require_finite(arrays, str(path), allow_infinity)
    return arrays


def _require_finite(arrays: Weights, owner: str, allow_infinity: bool) -> None:
    """Refuse weights with NaN or infinity. A module's buffer may hold infinity, as an attention mask does."""
    for name, array in arrays.items():
        if (np.isnan(array) if allow_infinity else ~np.isfinite(array)).any():
            raise AgentError(f"{owner} has NaN or infinite weights in {name}")
