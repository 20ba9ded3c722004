"""A run's folder: its lock, its settings and its output files."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import pandas as pd

from fatfish_agents.networks.architectures import PICKLED
from fatfish_agents.networks.checkpoint import RUN_FORMAT, RUN_SETTINGS, RUN_VERSION
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.settings import NAMES, Settings
from fatfish_env.errors import ArgumentError, FormatError, error_context
from fatfish_env.formats.reading import keyed
from fatfish_env.rules import rules_from_table
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import read_json, write_atomically, write_json

FORMAT, VERSION = RUN_FORMAT, RUN_VERSION
SETTINGS, SEEDS, STATE, LOCK = RUN_SETTINGS, "seeds.json", "resume.safetensors", ".lock"
METRICS, EVALUATION, CURVE = "metrics.csv", "evaluation.csv", "curve.png"
_LIBRARIES = ("torch", "stable-baselines3", "sb3-contrib", "gymnasium")


class Stored(NamedTuple):
    """What a folder says of its run, or of its runs with several `seeds`."""

    folder: Path
    settings: Settings
    fingerprints: dict[str, str | None]
    seeds: list[int]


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


def refuse_used(folder: Path) -> None:
    """Refuse a new run in a folder that is not empty."""
    if holds_files(folder):
        raise ArgumentError(f"{folder} is not empty: choose another folder, or continue it with --resume")


def save_settings(plan: Plan, seeds: Sequence[int] = ()) -> None:
    """Write the settings, with the libraries' versions. With `seeds` they stand for all of those runs."""
    content = {
        "settings": {name: getattr(plan.settings, name) for name in NAMES},
        "rules": [rules_data(rules) for rules in plan.settings.rules],
        "fingerprints": plan.fingerprints,
        "versions": versions() | {name: version(name) for name in _LIBRARIES},
    }
    write_json(
        plan.folder / (SEEDS if seeds else SETTINGS), FORMAT, VERSION, content | ({"seeds": seeds} if seeds else {})
    )
    if plan.architecture.pickled is not None:
        write_atomically(plan.folder / PICKLED, plan.architecture.pickled)


def load_stored(folder: Path) -> Stored:
    """Read the settings of the run or runs in a folder."""
    if not holds_files(folder):
        raise ArgumentError(f"{folder} holds no run to resume")
    if (folder / SEEDS).exists():
        return _read_settings(folder / SEEDS)
    # Version 1 had no file that lists the seeds.
    names = (path.parent.name.removeprefix("seed-") for path in folder.glob(f"seed-*/{SETTINGS}"))
    if not (folder / SETTINGS).exists() and (seeds := sorted(int(name) for name in names if name.isdecimal())):
        return _read_settings(seed_folder(folder, seeds[0]) / SETTINGS)._replace(seeds=seeds)
    if not (folder / SETTINGS).exists():
        raise ArgumentError(f"{folder} holds no run to resume: it has no {SETTINGS}")
    return _read_settings(folder / SETTINGS)


def seed_folder(folder: Path, seed: int) -> Path:
    """Return the folder of one of several seeds."""
    return folder / f"seed-{seed}"


def _read_settings(path: Path) -> Stored:
    content = read_json(path, {FORMAT: VERSION})
    with error_context(path):
        keys = ("format", "version", "settings", "rules", "fingerprints", "seeds", "versions")
        content = {"fingerprints": {}, "seeds": []} | keyed(content.items(), keys, required=("settings", "rules"))
        kinds: dict[str, Any] = {"settings": dict, "rules": list, "fingerprints": dict, "seeds": list}
        if not all(isinstance(content[key], kind) for key, kind in kinds.items()):
            raise FormatError("settings and fingerprints must be objects, and rules and seeds lists")
        if not all(isinstance(table, dict) for table in content["rules"]):
            raise FormatError("rules must be a list of objects")
        settings = Settings(tuple(map(rules_from_table, content["rules"])), **keyed(content["settings"].items(), NAMES))
        seeds = [whole_number("each of seeds", seed, 0) for seed in content["seeds"]]
    return Stored(path.parent, settings, content["fingerprints"], seeds)


@contextmanager
def optional_output(path: Path) -> Iterator[None]:
    """Go on if a table or a picture cannot be replaced, as on Windows while another program has it open."""
    try:
        with error_context(f"cannot replace {path}"):
            yield
    except FormatError as error:
        warnings.warn(f"{error}. It is out of date until a later try or --resume writes it", stacklevel=1)


def save_table(path: Path, table: pd.DataFrame) -> None:
    """Write metrics or an evaluation. An empty table removes the file."""
    with optional_output(path):
        if table.empty:
            path.unlink(missing_ok=True)
        else:
            write_atomically(path, table.to_csv(index=False, float_format="%.10g").encode())
