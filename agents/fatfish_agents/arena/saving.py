"""What a contest saves as it plays, its settings, blocks and records, and how a resume takes them up again."""

import json
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_agents.arena.contest import Block, Contest, PlayedBlock
from fatfish_agents.arena.results import encoded
from fatfish_agents.runs.folder import RunFolder, versions
from fatfish_env import ArgumentError, FormatError, Record, RecordWriter, read_records
from fatfish_env.errors import error_context, escaped
from fatfish_env.players.registry import split_options
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.files import write_json

_KINDS = ("match", "comparison", "tournament")
_SETTINGS_VERSION = 1
_FOREIGN = -1
"""Stands for a game in a record file that this match cannot have written. No hash has this value."""


class ContestFolder(RunFolder):
    """A contest's folder. It must have no games yet, unless the contest is resumed.

    Attributes:
        settings: Those of the resumed contest, from ``KIND.json``; empty for a new one.
        lines: For each block that was saved whole before this run, its line of JSON with a checksum.
    """

    def __init__(self, path: Path, kind: str, resume: bool) -> None:
        super().__init__(path, kind)
        self.resume = resume
        self.settings_file = path / f"{kind}.json"
        self.blocks_file = path / "blocks.jsonl"
        self.settings = self._saved_settings()
        self.lines: dict[Block, bytes] = {}

    @contextmanager
    def held(self, contest: Contest, settings: dict[str, Any]) -> Iterator[None]:
        """Claim the folder and read its blocks. A resumed contest must have these `settings`."""
        with self.claimed():
            self.contest = contest
            self.settings = self._saved_settings()  # again, now that nobody else can begin
            if self.settings:
                self._refuse_other(encoded(settings))
            if self.blocks_file.exists():
                self._read_lines()
            yield

    def write_settings(self, settings: dict[str, Any]) -> None:
        """Save the settings, with the libraries' versions."""
        content = encoded(settings) | {"versions": versions()}
        write_json(self.settings_file, f"fatfish-{self.kind}-settings", _SETTINGS_VERSION, content)

    def load(self, block: Block) -> PlayedBlock:
        """Return one of the blocks in `lines`."""
        return self._parsed(self.lines[block])

    def add(self, played: PlayedBlock) -> PlayedBlock:
        """Save a block, and return it."""
        tally = played.tally
        groups = np.flatnonzero(tally.ahead.any(axis=(1, 2)))
        data = {"block": list(played.block), "moments": tally.moments.tolist(), "counts": tally.counts.tolist()}
        data |= {"groups": groups.tolist(), "ahead": tally.ahead[groups].ravel().tolist()}
        if tally.differences.any():
            data["differences"] = tally.differences.tolist()
        if tally.reported:
            data["reported"] = [[place, name, count] for (place, name), count in tally.reported.items()]
        with error_context(f"cannot write {self.blocks_file}"), self.blocks_file.open("ab") as file:
            file.write(_compact(data | {"crc": zlib.crc32(_compact(data))}) + b"\n")
        return played

    def _saved_settings(self) -> dict[str, Any]:
        with error_context(f"cannot use the folder {self.path}"):
            names = self.names
            if names and self.settings_file.name not in names:
                other = next((f"a {kind}" for kind in _KINDS if f"{kind}.json" in names), f"no {self.kind}")
                raise ArgumentError(f"it is not empty, and holds {other}: choose another folder")
            if len(names) > 1 and not self.resume:  # Settings alone are left by a failure in the first block.
                raise ArgumentError(f"it holds a {self.kind} already: continue it with --resume, or choose another")
        if not (names and self.resume):
            return {}
        settings = self.read_settings(self.settings_file.name, f"fatfish-{self.kind}-settings", _SETTINGS_VERSION)
        agents = settings.get("agents")
        if not (agents and isinstance(agents, list) and all(map(_is_listed_agent, agents))):
            raise FormatError(f"{self.settings_file}: its list of agents is damaged")
        return settings

    def _refuse_other(self, settings: dict[str, Any]) -> None:
        agents = settings.pop("agents")
        before, after = ([agent["name"] for agent in each] for each in (self.settings["agents"], agents))
        if before != after:
            with self.resuming():
                raise ArgumentError(escaped(f"its agents were {', '.join(before)}, not {', '.join(after)}"))
        self.refuse_changes(self.settings, settings)
        for name, old, new in zip(after, self.settings["agents"], agents, strict=True):
            known = old.keys() & new.keys() - {"source", "edition"}  # A file may move. Releases saved fewer facts.
            old_facts, new_facts = ({key: each[key] for key in known} | _options(each) for each in (old, new))
            self.refuse_changes({f"agent {name}": old_facts}, {f"agent {name}": new_facts})

    def _read_lines(self) -> None:
        with error_context(self.blocks_file), self.blocks_file.open("r+b") as file:
            for line in file:
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))  # A crash cut it off.
                elif line.strip():
                    try:
                        self.lines[self._parsed(line).block] = line
                    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
                        warnings.warn(f"{file.name} has a damaged line, whose block is played again", stacklevel=1)

    def _parsed(self, line: bytes) -> PlayedBlock:
        data = json.loads(line)
        if data.pop("crc") != zlib.crc32(_compact(data)):
            raise ValueError("wrong checksum")
        block = Block(*data["block"])
        matchup = self.contest.matchups[block.matchup]
        if block.first % matchup.block_size or block.stop != min(block.first + matchup.block_size, matchup.deals):
            raise ValueError("no block of this contest")
        tally = matchup.empty_tally()
        tally.moments[:] = data["moments"]
        tally.counts[:] = data["counts"]
        tally.ahead[data["groups"]] = np.reshape(data["ahead"], (-1, *tally.ahead.shape[1:]))
        tally.differences[:] = data.get("differences", 0)
        tally.reported.update({(place, name): count for place, name, count in data.get("reported", [])})
        return PlayedBlock(block, tally)


def _compact(data: dict[str, Any]) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def _is_listed_agent(agent: object) -> bool:
    match agent:
        case {"name": str(), "source": str() | None}:
            return True
    return False


def _options(agent: dict[str, Any]) -> dict[str, Any]:
    options = split_options(agent["source"] or "")[1]
    return {f"option {key}": value for key, value in options.items() if key != "trust"}


@dataclass
class MatchRecorder:
    """Writes a match's games in the order of their deals."""

    path: Path
    overwrite: bool

    @contextmanager
    def opened(self, contest: Contest, saved: Sequence[Block], is_resumed: bool) -> Iterator[list[Block]]:
        """Open the file, and yield those of the `saved` blocks whose games it has. The others must be played again."""
        is_continued = is_resumed and self.path.is_file()
        found = np.fromiter(self._deals_in_file(contest) if is_continued else (), np.int64)
        may_replace = self.overwrite or _is_own(found, contest, saved)
        kept = list(_leading_blocks(found, contest, set(saved))) if may_replace else []
        keep = contest.matchups[0].rules.players * sum(block.deals for block in kept)
        with RecordWriter(self.path, overwrite=may_replace, keep=keep) as self._writer:
            if lacking := sum(block.deals for block in saved[len(kept) :]):
                warnings.warn(f"{self.path} lacks {lacking:,} of the saved deals, which are played again", stacklevel=1)
            yield kept

    def has_own_games(self, contest: Contest, saved: Sequence[Block]) -> bool:
        """Return whether the file exists, and holds only games of this match."""
        return self.path.is_file() and _is_own(np.fromiter(self._deals_in_file(contest), np.int64), contest, saved)

    def write(self, played: PlayedBlock) -> None:
        """Add a block's games, unless it was saved by an earlier run."""
        if played.games is None:
            return
        records = played.games.records(played.names)
        self._writer.write(records)
        if played.block.first == 0 and _mostly_repeated(records, played.games.rules.players):
            warnings.warn(
                f"{self.path} gets the same game several times: a match plays each deal once for each seat, and these "
                "agents play alike. As data, such copies leak between training and test sets. For distinct games, use "
                "fatfish_env.collect(...).records()",
                stacklevel=1,
            )

    def _deals_in_file(self, contest: Contest) -> Iterator[int]:
        """Yield a hash of each game's deal, or `_FOREIGN` for other rules or agents and for what cannot be read."""
        rules = contest.matchups[0].rules
        names = {entrant.name for entrant in contest.entrants}
        try:
            for record in read_records(self.path):
                yield _deal_hash(record) if record.rules == rules and set(record.agents) == names else _FOREIGN
        except FormatError:
            yield _FOREIGN


def _deal_hash(record: Record) -> int:
    return hash(bytes(card.code for card in record.deck))


def _deal_hashes(contest: Contest, block: Block) -> list[int]:
    return [_deal_hash(record) for record in contest.deal(block).records()]


def _is_own(found: Array, contest: Contest, saved: Sequence[Block]) -> bool:
    """Return whether a file holds only what this match writes. It begins with whichever block was finished first."""
    (matchup,) = contest.matchups
    if not len(found) or len(found) > matchup.deals * matchup.rules.players or _FOREIGN in found:
        return False
    firsts = (0, *(block.first for block in saved))
    return any(found[0] in _deal_hashes(contest, Block(0, first, first + 1)) for first in firsts)


def _leading_blocks(found: Array, contest: Contest, saved: set[Block]) -> Iterator[Block]:
    """Yield the match's blocks for as long as each is saved and in its place in the file.

    With several workers, an interruption can leave gaps in the file, so counting its games would not do.
    """
    players = contest.matchups[0].rules.players
    for block in contest.blocks():
        in_file = found[players * block.first : players * block.stop].tolist()
        if block not in saved or in_file != _deal_hashes(contest, block):
            return
        yield block


def _mostly_repeated(records: list[Record], players: int) -> bool:
    """Return whether most deals have two games with the same actions."""
    deals = [records[first : first + players] for first in range(0, len(records), players)]
    return 2 * sum(len({game.actions for game in games}) < players for games in deals) > len(deals)
