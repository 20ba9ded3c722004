"""A run's folder: its settings, its metrics, and the state from which it resumes."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import pandas as pd
import safetensors.numpy

from fatfish_agents.arena.figures import rules_data, versions
from fatfish_agents.networks.checkpoint import Network, open_arrays, read_arrays, require_finite, save_network
from fatfish_agents.requirements import real_number
from fatfish_agents.training.league import SNAPSHOTS
from fatfish_agents.training.settings import NAMES, Settings
from fatfish_env.errors import ArgumentError, FormatError, error_context
from fatfish_env.formats.reading import check_version, keyed, read_lines, spelled
from fatfish_env.formats.rules_table import rules_from_table
from fatfish_env.formats.storage import read_json, write_atomically, write_json
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import whole_number

FORMAT, VERSION = "fatfish-run", 1
SETTINGS, METRICS, EVALUATION, CURVE = "run.json", "metrics.csv", "evaluation.csv", "curve.png"
STATE, LOCK = "resume.safetensors", ".lock"
_NEEDED_METRICS = ("steps", "seconds", "win_rate", "win_rate_low", "win_rate_high")
_LIBRARIES = ("torch", "stable-baselines3", "sb3-contrib", "gymnasium")


@dataclass
class Counters:
    """How far a run has come."""

    steps: int = 0
    rollouts: int = 0
    updates: int = 0
    seconds: float = 0.0


@dataclass
class State:
    """All that a run needs to go on. `moments` are the optimiser's two running averages, named like the weights."""

    counters: Counters
    network: Network
    moments: tuple[dict[str, Array], dict[str, Array]]
    snapshots: list[Network]


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if the process dies."""
    with error_context(f"cannot write to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / LOCK, timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ArgumentError("another run is training there") from None
    try:
        yield
    finally:
        lock.release()


def holds_files(folder: Path) -> bool:
    """Return whether a folder has anything in it but our lock and half-written files."""
    return folder.is_dir() and any(path.name != LOCK and path.suffix != ".partial" for path in folder.iterdir())


def save_settings(folder: Path, settings: Settings) -> None:
    """Write the settings, with the libraries' versions."""
    chosen = {name: getattr(settings, name) for name in NAMES}
    libraries = versions() | {name: version(name) for name in _LIBRARIES}
    tables = [rules_data(rules) for rules in settings.rules]
    write_json(folder / SETTINGS, FORMAT, VERSION, {"settings": chosen, "rules": tables, "versions": libraries})


def load_settings(folder: Path) -> Settings:
    """Read the settings."""
    content = read_json(folder / SETTINGS, {FORMAT: VERSION})
    with error_context(folder / SETTINGS):
        content = keyed(
            content.items(), ("format", "version", "settings", "rules", "versions"), required=("settings", "rules")
        )
        chosen, tables = content["settings"], content["rules"]
        if not (isinstance(chosen, dict) and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
            raise FormatError("settings must be an object, and rules a list of objects")
        return Settings(tuple(map(rules_from_table, tables)), **keyed(chosen.items(), NAMES))


def save_table(path: Path, table: pd.DataFrame) -> None:
    """Write metrics or an evaluation."""
    write_atomically(path, table.to_csv(index=False, float_format="%.10g").encode())


def load_metrics(folder: Path, steps: int) -> list[dict[Any, Any]]:
    """Return the rows of the metrics up to a checkpoint; a crash may have left a later one."""
    path = folder / METRICS
    if not path.exists():
        return []
    with error_context(path):
        try:
            text = "".join(read_lines(path))
            decimal = "," if ";" in text.partition("\n")[0] and "," in text else "."  # as a spreadsheet may save it
            table = pd.read_csv(io.StringIO(text), sep=None, engine="python", decimal=decimal, skipinitialspace=True)
            table = table.rename(columns=spelled).dropna(how="all")
            table = table.loc[:, table.notna().any() | ~table.columns.str.startswith("unnamed:")]
            for column in _NEEDED_METRICS:
                if column not in table:
                    raise ValueError(f"its first line names no column {column}")
                table[column] = pd.to_numeric(table[column])
            return list(table[table["steps"] <= steps].astype({"steps": int}).to_dict("records"))
        except (ValueError, TypeError, EOFError, csv.Error) as cause:
            raise FormatError(f"cannot be read ({cause}); remove it to resume without the earlier metrics") from None


def save_state(folder: Path, state: State) -> None:
    """Write the state as one file, and then the network as a checkpoint."""
    groups = [state.network.weights, *state.moments, *(snapshot.weights for snapshot in state.snapshots)]
    arrays = {f"{place}/{name}": array for place, group in enumerate(groups) for name, array in group.items()}
    require_finite(arrays, "the network")
    header = asdict(state.counters) | {"version": VERSION, "snapshots": len(state.snapshots)}
    write_atomically(folder / STATE, safetensors.numpy.save(arrays, {"state": json.dumps(header)}))
    save_network(state.network, folder)


def load_counters(folder: Path) -> tuple[Counters, int]:
    """Read how far a run has come, and how many snapshots it holds."""
    path, counted = folder / STATE, [field.name for field in fields(Counters)]
    with open_arrays(path) as stored, error_context(path):
        try:
            header = dict(json.loads(stored.metadata()["state"]))
        except (TypeError, KeyError, ValueError, RecursionError):
            raise FormatError("this is no state of a run") from None
        check_version(FORMAT, header.pop("version", None), VERSION)
        header = keyed(header.items(), (*counted, "snapshots"), required=(*counted, "snapshots"))
        seconds = real_number("seconds", header.pop("seconds"), 0, 1e12)
        snapshots = whole_number("snapshots", header.pop("snapshots"), 0, SNAPSHOTS)
        counters = Counters(seconds=seconds, **{name: whole_number(name, n, 0, 2**40) for name, n in header.items()})
    return counters, snapshots


def load_state(folder: Path, like: Network) -> State:
    """Read the state of a run whose network is shaped like this one."""
    counters, snapshots = load_counters(folder)
    path, shapes, count = folder / STATE, like.shapes, 3 + snapshots
    arrays = read_arrays(path, {f"{place}/{name}": shape for place in range(count) for name, shape in shapes.items()})
    weights, first, second, *past = ({name: arrays[f"{place}/{name}"] for name in shapes} for place in range(count))
    return State(counters, replace(like, weights=weights), (first, second), [replace(like, weights=w) for w in past])
