"""A tournament's folder: its settings, each block as it arrives, and at the end the results."""

import json
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from fatfish_agents.arena.blocks import Block, Contest, Played
from fatfish_agents.arena.figures import plain, versions
from fatfish_agents.arena.fingerprints import old_fingerprint as fingerprint
from fatfish_agents.arena.tallies import Tally
from fatfish_env.errors import ArgumentError, FormatError, error_context, shown
from fatfish_env.formats.storage import read_json, write_atomically

VERSION = 1
SETTINGS, BLOCKS, RESULT = "tournament.json", "blocks.jsonl", "result.json"
_SETTINGS_FORMAT = "fatfish-tournament-settings"
_LOCK = ".lock"
_MAX_BYTES = 64 << 20


class Folder:
    """The folder of a running tournament. `opened` makes it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def saved_blocks(self, contest: Contest) -> Iterator[Played]:
        """Yield the blocks that were saved whole. Any other is simply played again."""
        if not (self.path / BLOCKS).exists():
            return
        with error_context(self.path / BLOCKS), (self.path / BLOCKS).open("r+b") as file:
            whole = 0
            while (line := file.readline(_MAX_BYTES)).endswith(b"\n"):
                whole += len(line)
                if (played := _parsed(line, contest)) is not None:
                    yield played
                elif line.strip():
                    warnings.warn(f"{self.path / BLOCKS} has a damaged line, whose block is played again", stacklevel=1)
            file.truncate(whole)  # a crash cut off what follows

    def add(self, played: Played) -> None:
        """Save a block."""
        tally = played.tally
        groups = np.flatnonzero(tally.ahead.any(axis=(1, 2)))
        data = {"block": list(played.block), "moments": tally.moments.tolist(), "counts": tally.counts.tolist()}
        data |= {"groups": groups.tolist(), "ahead": tally.ahead[groups].ravel().tolist()}
        with error_context(f"cannot write {self.path / BLOCKS}"), (self.path / BLOCKS).open("ab") as file:
            file.write(json.dumps(data | {"crc": _checksum(data)}, separators=(",", ":")).encode() + b"\n")


@contextmanager
def opened(path: Path, contest: Contest, settings: dict[str, Any], resume: bool) -> Iterator[Folder]:
    """Hold a folder for one tournament: a new or empty one, or with `resume` one with the same settings and agents."""
    agents = [{"name": each.name, "source": each.source, "fingerprint": fingerprint(each)} for each in contest.entrants]
    settings = {"format": _SETTINGS_FORMAT, "version": VERSION, **plain(settings), "agents": agents}
    with error_context(f"cannot use the folder {path}"):
        _refuse_overwriting(path, resume)
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path / _LOCK).acquire(timeout=0)
        except Timeout:
            raise ArgumentError("another tournament is running in it") from None
    with lock:
        if resume and (path / SETTINGS).exists():
            _refuse_changes(path, read_settings(path), settings)
        else:
            with error_context(f"cannot use the folder {path}"):
                _refuse_overwriting(path, resume)  # again, now that nobody else can begin
            write_atomically(path / SETTINGS, as_json(settings | {"versions": versions()}).encode())
        yield Folder(path)


def read_settings(path: Path) -> dict[str, Any]:
    """Return the settings with which the tournament in a folder began."""
    settings = read_json(path / SETTINGS, {_SETTINGS_FORMAT: VERSION})
    agents = settings.get("agents")
    kinds = {"name": str, "source": str | None, "fingerprint": str}
    if not isinstance(agents, list) or not all(
        isinstance(agent, dict) and all(isinstance(agent.get(key, 0), kind) for key, kind in kinds.items())
        for agent in agents
    ):
        raise FormatError(f"{path / SETTINGS}: its list of agents is damaged")
    return settings


def as_json(data: dict[str, Any]) -> str:
    """Return strict JSON in ASCII."""
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def _refuse_overwriting(path: Path, resume: bool) -> None:
    if (path / SETTINGS).exists():
        if not resume:
            raise ArgumentError("it holds a tournament already: continue that with --resume, or choose another folder")
    elif path.exists() and any(not each.name.startswith(".") for each in path.iterdir()):
        raise ArgumentError("it is not empty, and holds no tournament: choose another folder")


def _refuse_changes(path: Path, saved: dict[str, Any], now: dict[str, Any]) -> None:
    before, after = ({agent["name"]: agent for agent in each["agents"]} for each in (saved, now))
    if list(before) != list(after):
        raise ArgumentError(f"cannot resume {path}: its agents were {', '.join(before)}, not {', '.join(after)}")
    for name, agent in after.items():
        if agent["fingerprint"] != before[name]["fingerprint"] or _options(agent) != _options(before[name]):
            raise ArgumentError(f"cannot resume {path}: the code, weights or settings of agent {name} have changed")
    for key, value in now.items():
        if key != "agents" and (old := saved.get(key)) != value:
            if isinstance(old, dict) and isinstance(value, dict):
                inner = next(each for each in (*old, *value) if old.get(each, ...) != value.get(each, ...))
                key, old, value = f"{key} ({inner})", old.get(inner), value.get(inner)
            raise ArgumentError(f"cannot resume {path}: {key} changed from {shown(old)} to {shown(value)}")


def _options(agent: dict[str, Any]) -> str:
    return str(agent["source"] or "").partition("?")[2]


def _checksum(data: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(data, separators=(",", ":")).encode())


def _parsed(line: bytes, contest: Contest) -> Played | None:
    try:
        data = json.loads(line)
        if data.pop("crc") != _checksum(data):
            return None
        block = Block(*map(int, data["block"]))
        table = contest.tables[block.table]
        if min(block) < 0 or block.first not in range(0, table.deals, table.block_size):
            return None
        empty = table.empty_tally()
        empty.ahead[data["groups"]] = np.reshape(data["ahead"], (-1, *empty.ahead.shape[1:]))
        moments = np.array(data["moments"], float).reshape(empty.moments.shape)
        tally = Tally(moments, np.array(data["counts"], float).reshape(empty.counts.shape), empty.ahead)
        return Played(block, tally) if block.stop == min(block.first + table.block_size, table.deals) else None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return None
