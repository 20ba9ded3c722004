"""A run and its state, and the two files that store them. The checkpoint and the tables are only output."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fatfish_agents import migrations
from fatfish_agents.networks.architectures import PICKLED, Architecture
from fatfish_agents.networks.checkpoint import RUN_FORMAT, RUN_SETTINGS, RUN_VERSION, read_arrays
from fatfish_agents.networks.player import Weights
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_agents.training.checks import checked_config, listed, opponent_shares
from fatfish_agents.training.config import SELF, SETTINGS, Config
from fatfish_env import Agent
from fatfish_env.errors import ArgumentError, FormatError, error_context, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.rules import rules_from_table
from fatfish_env.utils.checks import check_version, real_number, whole_number
from fatfish_env.utils.files import read_json, write_atomically, write_json

SEEDS = "seeds.json"
"""In place of ``run.json``, in a folder that holds one run for each of several seeds."""
STATE = "resume.safetensors"
_STATE_VERSION = 2

Callback = Callable[[dict[str, float], Any], object]


@dataclass(frozen=True)
class Run:
    """A config with the objects that it names, and the other arguments of `train`: all that any process needs."""

    config: Config
    folder: Path
    agents: dict[str, Agent] = field(default_factory=dict)  # the opponents and the magnet, by their names in the config
    fingerprints: dict[str, str | None] = field(default_factory=dict)  # how those that we do not ship played at first
    architecture: Architecture | None = None  # of PPO's module
    start: Weights | None = None
    resume: bool = False
    device: str = "cpu"
    deals: int = 0
    progress: bool = False
    callback: Callback | None = None

    @property
    def folders(self) -> dict[int, Path]:
        """The folder of each seed."""
        if self.config.seeds:
            return {seed: self.folder / f"seed-{seed}" for seed in self.config.seeds}
        return {self.config.seed: self.folder}

    @property
    def shares(self) -> dict[str, float]:
        """Each opponent's share of the games, by its name."""
        return opponent_shares(self.config.opponents or SELF)

    def save_config(self) -> None:
        """Write the settings, with the libraries' versions."""
        settings = self.config.settings
        seeds = settings.pop("seeds")
        content = {
            "settings": settings,
            "rules": [rules_data(rules) for rules in self.config.rules],
            "fingerprints": self.fingerprints,
            "versions": versions("torch", "stable-baselines3", "sb3-contrib", "gymnasium"),
        }
        if seeds:
            content["seeds"] = seeds
        write_json(self.folder / (SEEDS if seeds else RUN_SETTINGS), RUN_FORMAT, RUN_VERSION, content)
        if self.architecture and self.architecture.pickled:
            write_atomically(self.folder / PICKLED, self.architecture.pickled)


def read_run(path: Path) -> Run:
    """Return the config and the fingerprints in a ``run.json`` or ``seeds.json``, or in a folder that has one."""
    if path.is_dir() or path.suffix.lower() != ".json":
        folder = path
        path /= SEEDS if (folder / SEEDS).exists() else RUN_SETTINGS
        if not path.exists():
            if not (seeds := migrations.unlisted_seeds(folder)):
                raise ArgumentError(f"{folder} holds no run: it has no {RUN_SETTINGS}")
            first = read_run(folder / f"seed-{seeds[0]}")
            return replace(first, config=replace(first.config, seeds=seeds), folder=folder)
    content = read_json(path, {RUN_FORMAT: RUN_VERSION})
    with error_context(path):
        keys = ("format", "version", "settings", "rules", "fingerprints", "seeds", "versions")
        content = {"fingerprints": {}} | keyed(content.items(), keys, required=("settings", "rules"))
        objects = [content["settings"], content["fingerprints"], *listed(content["rules"])]
        if not isinstance(content["rules"], list) or not all(isinstance(each, dict) for each in objects):
            raise FormatError("settings and fingerprints must be objects, and rules a list of objects")
        settings = keyed(content["settings"].items(), SETTINGS) | {"seeds": content.get("seeds")}
        config = checked_config(tuple(map(rules_from_table, content["rules"])), settings)
    return Run(config, path.parent, fingerprints=content["fingerprints"])


@dataclass
class State:
    """A run between two iterations: all that it needs to go on."""

    steps: int = 0  # the actions that it has learned from
    rollouts: int = 0  # its iterations, summed over its workers
    seconds: float = 0.0
    weights: Weights = field(default_factory=dict)
    optimiser: dict[str, Weights] = field(default_factory=dict)  # what that keeps, by the name of each parameter
    snapshots: list[Weights] = field(default_factory=list)  # earlier weights, oldest first, if a setting names `past`
    metrics: list[dict[str, Any]] = field(default_factory=list)  # the points of the learning curve


def save_state(folder: Path, state: State) -> None:
    """Write the state. Each array is named ``group/name``."""
    groups = {"weights": state.weights}
    groups |= {f"optimiser/{name}": kept for name, kept in state.optimiser.items()}
    groups |= {f"snapshot/{place}": weights for place, weights in enumerate(state.snapshots)}
    arrays = {f"{group}/{name}": array for group, named in groups.items() for name, array in named.items()}
    header = {key: getattr(state, key) for key in ("steps", "rollouts", "seconds", "metrics")}
    header["version"] = _STATE_VERSION
    write_atomically(folder / STATE, safetensors.numpy.save(arrays, {"state": json.dumps(header)}))


def load_state(folder: Path) -> State:
    """Read the state. A run without one has not begun."""
    if not (path := folder / STATE).exists():
        return State()
    arrays, metadata = read_arrays(path)
    groups: dict[str, Weights] = {}
    for key, array in arrays.items():
        if np.isnan(array).any():
            raise FormatError(f"{path} is damaged: it has NaN in {shown(key)}")
        group, _, name = key.rpartition("/")
        groups.setdefault(group, {})[name] = array
    with error_context(path):
        try:
            header = json.loads(metadata["state"])
            check_version(RUN_FORMAT, header["version"], _STATE_VERSION)
            if header["version"] == 1:
                header, groups = migrations.upgrade_run_state(header, groups, folder)
            return _checked_state(header, groups)
        except (KeyError, TypeError, json.JSONDecodeError) as cause:
            raise FormatError(f"it is damaged, or no state of a run: {shown(cause)}") from None


def _checked_state(header: dict[str, Any], groups: dict[str, Weights]) -> State:
    """Refuse a damaged state, from which a resume would write the checkpoint and the tables anew."""
    for point in header["metrics"]:
        for name in ("steps", "seconds", "win_rate", "win_rate_low", "win_rate_high"):
            real_number(name, point[name], 0, 2**53)
    snapshots = [groups[f"snapshot/{place}"] for place in range(sum(name.startswith("snapshot/") for name in groups))]
    if any(snapshot.keys() != groups["weights"].keys() for snapshot in snapshots):
        raise FormatError("it is damaged: its snapshots have other arrays than its weights")
    return State(
        steps=whole_number("steps", header["steps"], 0, 2**53),
        rollouts=whole_number("rollouts", header["rollouts"], 0, 2**39),
        seconds=real_number("seconds", header["seconds"], 0, 1e12),
        weights=groups["weights"],
        optimiser={name.partition("/")[2]: kept for name, kept in groups.items() if name.startswith("optimiser/")},
        snapshots=snapshots,
        metrics=list(header["metrics"]),
    )
