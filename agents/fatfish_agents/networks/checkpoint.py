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

from fatfish_agents.networks.player import MAX_WIDTH, Network, NetworkAgent, PolicyAgent, Weights
from fatfish_agents.networks.td import TDAgent
from fatfish_env.errors import AgentError, FatFishError, FormatError, error_context, escaped, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.utils.checks import one_of, real_number, whole_number
from fatfish_env.utils.files import read_json, write_atomically, write_json

FORMAT = "fatfish-checkpoint"
VERSION = 2
_KEYS = {1: ("policy", "width", "licence_block"), 2: ("policy", "licence_block")}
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

    def load(*, temperature: float = 0.0, trust: bool = False, policy: object = None) -> CheckpointAgent:
        """Return the agent. `policy` stands in for the class that the checkpoint names, and needs no trust."""
        if network.policy in KINDS and policy is None:
            agent: CheckpointAgent = KINDS[network.policy](network, str(path), temperature=temperature)
        else:  # Only this imports torch.
            from fatfish_agents.networks.architectures import named_architecture, stored_architecture
            from fatfish_agents.networks.module_agent import ModuleAgent

            found = stored_architecture(network.policy, folder, trust) if policy is None else named_architecture(policy)
            agent = ModuleAgent(network, found, str(path), temperature=temperature)
        with suppress(FatFishError, KeyError, TypeError):  # A checkpoint need not have its run's settings beside it.
            settings = read_json(folder / RUN_SETTINGS, {RUN_FORMAT: RUN_VERSION})["settings"]
            agent.win_weight = real_number("win_weight", settings["win_weight"], 0, 1)
        return agent

    return load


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
    _require_finite(network, "the network to be saved")
    version = 1 if network.policy in KINDS else VERSION
    write_json(folder / DESCRIPTION, FORMAT, version, {key: getattr(network, key) for key in _KEYS[version]})
    metadata = {"probe": network.probe} if network.probe else None
    write_atomically(folder / WEIGHTS, safetensors.numpy.save(network.weights, metadata))


def load_network(folder: Path) -> Network:
    """Read a checkpoint."""
    network = _read_description(folder / DESCRIPTION)
    weights, metadata = read_arrays(path := folder / WEIGHTS)
    if network.policy in KINDS:
        expected = KINDS[network.policy].weight_shapes(network)
        for name in expected | weights:
            wanted = f"float32 {expected[name]}" if name in expected else "missing"
            found = f"{weights[name].dtype} {weights[name].shape}" if name in weights else "missing"
            if found != wanted:
                raise FormatError(f"{path} is damaged: {shown(name)} is {found}, and must be {wanted}")
    network = replace(network, weights=weights, probe=metadata.get("probe", ""))
    _require_finite(network, str(path))
    return network


def _require_finite(network: Network, owner: str) -> None:
    for name, array in network.weights.items():  # A module's buffer may hold infinity, as an attention mask does.
        if np.isnan(array).any() or (network.policy in KINDS and np.isinf(array).any()):
            raise AgentError(f"{owner} has NaN or infinite weights in {shown(name)}")


def _read_description(path: Path) -> Network:
    """Return the network that ``model.json`` describes, without its weights."""
    description = read_json(path, {FORMAT: VERSION})
    with error_context(path):
        keys = _KEYS[description["version"]]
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


def open_arrays(path: Path) -> Any:
    """Open a safetensors file, reading only its header."""
    if not path.is_file():
        raise FormatError(f"{path} is missing")
    try:
        return safe_open(path, "numpy")
    except (SafetensorError, OSError, MemoryError) as cause:
        raise FormatError(f"{path} is damaged: {escaped(str(cause)):.200}") from None


def read_arrays(path: Path) -> tuple[Weights, dict[str, str]]:
    """Return the arrays and the metadata of a safetensors file."""
    with open_arrays(path) as stored:
        try:
            return {name: stored.get_tensor(name) for name in list(stored.keys())}, stored.metadata() or {}
        except (SafetensorError, TypeError, AttributeError) as cause:  # a type that NumPy lacks
            raise FormatError(f"{path} is damaged: {escaped(str(cause)):.200}") from None
