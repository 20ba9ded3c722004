"""A contest's folder: its settings, each block as it arrives, and at the end the results."""

import json
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from fatfish_agents.arena.blocks import Block, Contest, PlayedBlock
from fatfish_agents.arena.figures import as_json, plain
from fatfish_agents.arena.results.display import RESULT_FILE
from fatfish_agents.arena.tallies import Tally
from fatfish_agents.runs.folder import versions
from fatfish_env.errors import ArgumentError, FormatError, error_context, shown
from fatfish_env.players.registry import split_options
from fatfish_env.utils.files import read_json, write_atomically

KINDS = ("match", "comparison", "tournament")
"""A folder's settings are in ``KIND.json``."""
_VERSION = 1
_BLOCKS, _LOCK = "blocks.jsonl", ".lock"
_MAX_LINE_BYTES = 64 << 20


class Folder:
    """The folder of a contest of one of the `KINDS`. With `resume`, `saved` has the settings with which it began."""

    def __init__(self, path: Path, kind: str, resume: bool) -> None:
        self.path, self.kind, self.resume = path, kind, resume
        self.settings_file, self._format = path / f"{kind}.json", f"fatfish-{kind}-settings"
        self.saved = self._read_settings()

    @contextmanager
    def held(self, contest: Contest, settings: dict[str, Any]) -> Iterator[None]:
        """Keep others out of the folder, which must have no games yet, or else be resumed with the same settings."""
        agents = [{"name": entrant.name, "source": entrant.source} for entrant in contest.entrants]
        self._settings = {"format": self._format, "version": _VERSION, **plain(settings), "agents": agents}
        with error_context(f"cannot use the folder {self.path}"):
            self._refuse_overwriting()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.path / _LOCK).acquire(timeout=0)
            except Timeout:
                raise ArgumentError(f"another {self.kind} is running in it") from None
        with lock:
            with error_context(f"cannot use the folder {self.path}"):
                self._refuse_overwriting()  # again, now that nobody else can begin
            self.saved = self._read_settings()
            if self.saved:
                with error_context(f"cannot resume {self.path}"):
                    _refuse_changes(self.saved, self._settings)
            self._contest, self._lines = contest, dict(self._read_lines(contest))
            yield

    def needs(self, file: Path) -> bool:
        """Return whether a file is one of those that a match writes in this folder."""
        own = (self.settings_file.name, _BLOCKS, _LOCK, RESULT_FILE, "table.csv")
        return file.resolve().parent == self.path.resolve() and file.resolve().name.lower() in own

    def begin(self) -> None:
        """Write the settings, unless the contest is resumed."""
        if not self.saved:
            write_atomically(self.settings_file, as_json(self._settings | {"versions": versions()}).encode())

    @property
    def blocks(self) -> list[Block]:
        """The blocks that were saved whole before this run, in order. Any other is simply played again."""
        return sorted(self._lines)

    def load(self, block: Block) -> PlayedBlock:
        """Return one of `blocks`."""
        return _parsed(self._lines[block], self._contest)

    def add(self, played: PlayedBlock) -> None:
        """Save a block."""
        tally = played.tally
        groups = np.flatnonzero(tally.ahead.any(axis=(1, 2)))
        data = {"block": list(played.block), "moments": tally.moments.tolist(), "counts": tally.counts.tolist()}
        data |= {"groups": groups.tolist(), "ahead": tally.ahead[groups].ravel().tolist()}
        if tally.differences.any():
            data["differences"] = tally.differences.tolist()
        if tally.reported:
            data["reported"] = [[place, name, count] for (place, name), count in tally.reported.items()]
        with error_context(f"cannot write {self.path / _BLOCKS}"), (self.path / _BLOCKS).open("ab") as file:
            file.write(json.dumps(data | {"crc": _checksum(data)}, separators=(",", ":")).encode() + b"\n")

    def write_results(self, files: dict[str, bytes]) -> None:
        """Write files by name. One that cannot be replaced, as while a spreadsheet holds it, loses no result."""
        for name, content in files.items():
            try:
                write_atomically(self.path / name, content)
            except FormatError as problem:
                warnings.warn(f"{problem}. The games are saved, and --resume writes it again", stacklevel=1)

    def _read_settings(self) -> dict[str, Any]:
        if not (self.resume and self.settings_file.exists()):
            return {}
        settings = read_json(self.settings_file, {self._format: _VERSION})
        agents = settings.get("agents")
        if not isinstance(agents, list) or not all(
            isinstance(agent, dict)
            and isinstance(agent.get("name"), str)
            and isinstance(agent.get("source", 0), str | None)
            for agent in agents
        ):
            raise FormatError(f"{self.settings_file}: its list of agents is damaged")
        return settings

    def _read_lines(self, contest: Contest) -> Iterator[tuple[Block, bytes]]:
        """Yield each block with its line. If a block was played twice, its later line comes later."""
        if not (path := self.path / _BLOCKS).exists():
            return
        with error_context(path), path.open("r+b") as file:
            whole = 0
            for line in iter(partial(file.readline, _MAX_LINE_BYTES), b""):
                if not line.endswith(b"\n"):
                    file.truncate(whole)  # a crash cut it off
                    break
                whole += len(line)
                try:
                    if line.strip():
                        yield _parsed(line, contest).block, line
                except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
                    warnings.warn(f"{path} has a damaged line, whose block is played again", stacklevel=1)

    def _refuse_overwriting(self) -> None:
        names = {each.name for each in self.path.glob("[!.]*")}
        if self.settings_file.name in names:
            if not self.resume and len(names) > 1:  # Settings alone are left by a failure in the first block.
                raise ArgumentError(
                    f"it holds a {self.kind} already: continue that with --resume, or choose another folder"
                )
        elif names:
            other = next((f"a {kind}" for kind in KINDS if f"{kind}.json" in names), f"no {self.kind}")
            raise ArgumentError(f"it is not empty, and holds {other}: choose another folder")


def _refuse_changes(saved: dict[str, Any], now: dict[str, Any]) -> None:
    before, after = ({agent["name"]: _options(agent) for agent in each["agents"]} for each in (saved, now))
    if list(before) != list(after):
        raise ArgumentError(f"its agents were {', '.join(before)}, not {', '.join(after)}")
    for name, options in after.items():
        if options != before[name]:
            raise ArgumentError(f"the options of agent {name} have changed from {before[name]} to {options}")
    for key, value in now.items():
        if key != "agents" and (old := saved.get(key)) != value:
            if isinstance(old, dict) and isinstance(value, dict):
                inner = next(each for each in (*old, *value) if old.get(each, ...) != value.get(each, ...))
                key, old, value = f"{key} ({inner})", old.get(inner), value.get(inner)
            raise ArgumentError(f"{key} changed from {shown(old)} to {shown(value)}")


def _options(agent: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in split_options(agent["source"] or "")[1].items() if key != "trust"}


def _checksum(data: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(data, separators=(",", ":")).encode())


def _parsed(line: bytes, contest: Contest) -> PlayedBlock:
    data = json.loads(line)
    if data.pop("crc") != _checksum(data):
        raise ValueError("wrong checksum")
    block = Block(*map(int, data["block"]))
    matchup = contest.matchups[block.matchup]
    starts = range(0, matchup.deals, matchup.block_size)
    if block.matchup < 0 or block.first not in starts or block.stop != min(block.first + starts.step, starts.stop):
        raise ValueError("no block of this contest")
    empty = matchup.empty_tally()
    empty.ahead[data["groups"]] = np.reshape(data["ahead"], (-1, *empty.ahead.shape[1:]))
    moments, counts, differences = (
        np.array(saved, float).reshape(zeros.shape)
        for saved, zeros in (
            (data["moments"], empty.moments),
            (data["counts"], empty.counts),
            (data.get("differences", empty.differences), empty.differences),
        )
    )
    reported = Counter({(int(place), str(name)): int(count) for place, name, count in data.get("reported", [])})
    return PlayedBlock(block, Tally(moments, counts, empty.ahead, differences, reported))
