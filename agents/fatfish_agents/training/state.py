"""All that a run needs to go on, in one file. The checkpoint and the CSV beside it are only output."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy

from fatfish_agents import migrations
from fatfish_agents.networks.checkpoint import RUN_FORMAT, open_arrays, read_arrays
from fatfish_agents.networks.player import Weights
from fatfish_env.errors import FormatError, error_context, shown
from fatfish_env.utils.checks import check_version, real_number, whole_number
from fatfish_env.utils.files import write_atomically

STATE = "resume.safetensors"
_VERSION = 2
_NEEDED_METRICS = ("steps", "seconds", "win_rate", "win_rate_low", "win_rate_high")


@dataclass
class State:
    """A run between two iterations.

    Attributes:
        steps: How many actions it has learned from.
        rollouts: How many iterations it has made, summed over its workers.
        seconds: How long it has trained.
        weights: The network's arrays, by name.
        optimiser: For each parameter, by its name, the arrays that the optimiser keeps.
        snapshots: Earlier weights, oldest first, for the league's `past` and for the magnet.
        metrics: The points of the learning curve.
    """

    steps: int = 0
    rollouts: int = 0
    seconds: float = 0.0
    weights: Weights = field(default_factory=dict)
    optimiser: dict[str, Weights] = field(default_factory=dict)
    snapshots: list[Weights] = field(default_factory=list)
    metrics: list[dict[str, Any]] = field(default_factory=list)


def save_state(folder: Path, state: State) -> None:
    """Write the state. Each array is named ``group/name``."""
    groups = {"weights": state.weights}
    groups |= {f"optimiser/{name}": kept for name, kept in state.optimiser.items()}
    groups |= {f"snapshot/{place}": weights for place, weights in enumerate(state.snapshots)}
    arrays = {f"{group}/{name}": array for group, named in groups.items() for name, array in named.items()}
    header = {"version": _VERSION} | {key: getattr(state, key) for key in ("steps", "rollouts", "seconds", "metrics")}
    write_atomically(folder / STATE, safetensors.numpy.save(arrays, {"state": json.dumps(header)}))


def load_state(folder: Path) -> State:
    """Read the state. A run without one has not begun."""
    if not (path := folder / STATE).exists():
        return State()
    groups: dict[str, Weights] = {}
    for key, array in read_arrays(path).items():
        group, _, name = key.rpartition("/")
        groups.setdefault(group, {})[name] = array
    with open_arrays(path) as stored, error_context(path):
        try:
            header = dict(json.loads(stored.metadata()["state"]))
        except (TypeError, KeyError, ValueError, RecursionError):
            raise FormatError("this is no state of a run") from None
        check_version(RUN_FORMAT, header.get("version"), _VERSION)
        try:
            if header["version"] == 1:
                header, groups = migrations.upgrade_run_state(header, groups, folder)
            return _checked_state(header, groups)
        except (KeyError, TypeError) as cause:
            raise FormatError(f"it is damaged: {shown(cause)}") from None


def _checked_state(header: dict[str, Any], groups: dict[str, Weights]) -> State:
    state = State(
        steps=whole_number("steps", header["steps"], 0, 2**39),
        rollouts=whole_number("rollouts", header["rollouts"], 0, 2**39),
        seconds=real_number("seconds", header["seconds"], 0, 1e12),
        weights=groups["weights"],
        optimiser={name.partition("/")[2]: kept for name, kept in groups.items() if name.startswith("optimiser/")},
        snapshots=[groups[f"snapshot/{place}"] for place in range(sum("snapshot/" in name for name in groups))],
        metrics=list(header["metrics"]),
    )
    for point in state.metrics:
        for name in _NEEDED_METRICS:
            real_number(name, point[name], 0, 2**53)
    for snapshot in state.snapshots:
        if _shapes(snapshot) != _shapes(state.weights):
            raise FormatError("it is damaged: its snapshots are not shaped like its weights")
    return state


def _shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    """Return the shapes of the arrays of floats. Bytes, such as a module's extra state, may grow."""
    return {name: array.shape for name, array in weights.items() if array.dtype.kind == "f"}
