"""All that a run needs to go on, in one file. The checkpoint and the CSV beside it are only output."""

import csv
import io
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from fatfish_agents.networks.checkpoint import open_arrays, read_arrays
from fatfish_agents.networks.player import Weights
from fatfish_agents.training.run_folder import FORMAT, METRICS, STATE, VERSION
from fatfish_env.errors import FormatError, error_context, shown
from fatfish_env.formats.reading import keyed, read_lines, spelled
from fatfish_env.utils.checks import check_version, real_number, whole_number
from fatfish_env.utils.files import write_atomically

_NEEDED_METRICS = ("steps", "seconds", "win_rate", "win_rate_low", "win_rate_high")


@dataclass
class Counters:
    """How far a run has come."""

    steps: int = 0
    rollouts: int = 0
    seconds: float = 0.0


@dataclass
class State:
    """A run between two rollouts.

    Attributes:
        optimiser: For each parameter, by its name, the arrays that the optimiser keeps.
        snapshots: The weights of the league's `past`.
        metrics: The points of the learning curve.
    """

    counters: Counters = field(default_factory=Counters)
    weights: Weights = field(default_factory=dict)
    optimiser: dict[str, Weights] = field(default_factory=dict)
    snapshots: list[Weights] = field(default_factory=list)
    metrics: list[dict[str, Any]] = field(default_factory=list)


def save_state(folder: Path, state: State) -> None:
    """Write the state. Each array is named ``group/name``."""
    groups = {"weights": state.weights} | {f"optimiser/{name}": kept for name, kept in state.optimiser.items()}
    groups |= {f"snapshot/{place}": weights for place, weights in enumerate(state.snapshots)}
    arrays = {f"{group}/{name}": array for group, named in groups.items() for name, array in named.items()}
    header = {"version": VERSION, **asdict(state.counters), "metrics": state.metrics}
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
        check_version(FORMAT, version := header.pop("version", None), VERSION)
        keys = ("steps", "rollouts", "seconds", *(("updates", "snapshots") if version == 1 else ("metrics",)))
        header = keyed(header.items(), keys, required=keys)
        steps, rollouts = (whole_number(name, header[name], 0, 2**39) for name in ("steps", "rollouts"))
        counters = Counters(steps, rollouts, real_number("seconds", header["seconds"], 0, 1e12))
        try:
            state = _first_version(counters, groups, header) if version == 1 else _present_version(counters, groups)
            state.metrics = [] if version == 1 else [_checked_point(point) for point in header["metrics"]]
        except (KeyError, TypeError) as cause:
            raise FormatError(f"it is damaged: {shown(cause)}") from None
        shapes = [{name: array.shape for name, array in each.items()} for each in (state.weights, *state.snapshots)]
        if any(each != shapes[0] for each in shapes):
            raise FormatError("it is damaged: its snapshots are not shaped like its weights")
    if version == 1:
        state.metrics = _metrics_from_csv(folder / METRICS, counters.steps)
    return state


def _present_version(counters: Counters, groups: dict[str, Weights]) -> State:
    optimiser = {group.partition("/")[2]: kept for group, kept in groups.items() if group.startswith("optimiser/")}
    count = sum(group.startswith("snapshot/") for group in groups)
    return State(counters, groups["weights"], optimiser, [groups[f"snapshot/{place}"] for place in range(count)])


def _checked_point(point: dict[str, Any]) -> dict[str, Any]:
    for name in _NEEDED_METRICS:
        real_number(name, point[name], 0, 2**53)
    return point


def _first_version(counters: Counters, groups: dict[str, Weights], header: dict[str, Any]) -> State:
    """Version 1 numbered its groups: the weights, Adam's two running averages, and then the snapshots."""
    weights, first, second, *snapshots = (groups[str(place)] for place in range(max(len(groups), 3)))
    step = np.array(whole_number("updates", header["updates"], 0, 2**40), np.float32)
    optimiser = {name: {"step": step, "exp_avg": first[name], "exp_avg_sq": second[name]} for name in weights}
    return State(counters, weights, optimiser, snapshots)


def _metrics_from_csv(path: Path, steps: int) -> list[dict[Any, Any]]:
    """Version 1 kept the curve only in the CSV, which a spreadsheet may have saved, perhaps with a later row."""
    if not path.exists():
        return []
    with error_context(path):
        try:
            text = "".join(read_lines(path))
            decimal = "," if ";" in text.partition("\n")[0] and "," in text else "."
            options: dict[str, Any] = {"sep": None, "engine": "python", "skipinitialspace": True}
            table, cells = (
                pd.read_csv(io.StringIO(text), decimal=decimal, dtype=dtype, **options).rename(columns=spelled)
                for dtype in (None, str)
            )
            for column in _NEEDED_METRICS:
                if column not in table:
                    raise ValueError(f"its first line names no column {column}")
            # Steps are whole, so a mark before three digits groups thousands.
            table["steps"] = cells["steps"].str.replace(r"[.,'\s](?=\d{3}\b)|[.,]0{1,2}$", "", regex=True)
            table = table.dropna(how="all")
            table = table.loc[:, table.notna().any() | ~table.columns.str.startswith("unnamed:")]
            table = table.astype(dict.fromkeys(_NEEDED_METRICS, float) | {"steps": int})
            if not table["win_rate"].between(0, 1).all():
                raise ValueError("its win rates are not from 0 to 1")
            return list(table[table["steps"] <= steps].to_dict("records"))
        except (ValueError, TypeError, EOFError, OverflowError, csv.Error) as cause:
            raise FormatError(f"cannot be read ({cause}); remove it to resume without the earlier metrics") from None
