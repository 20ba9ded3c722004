"""What a contest saves as it plays, its blocks and its records, and how a resume takes them up again."""

import json
import math
import warnings
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_agents import migrations
from fatfish_agents.arena.contest import Block, Contest, PlayedBlock
from fatfish_agents.arena.referee import Tally
from fatfish_agents.runs.folder import Rerun, refuse_as_changed, rerun, warn_unchecked
from fatfish_env import FormatError, Record, RecordWriter, Rules, read_records
from fatfish_env.contracts import is_repeatable
from fatfish_env.errors import error_context
from fatfish_env.utils.arrays import Array

BLOCKS_FILE = "blocks.jsonl"
_MAX_LINE_BYTES = 64 << 20
_GAMES_TO_CHECK = 100
"""So many of an agent's games are played again under each of the rules, but at most half of its saved blocks."""
_NO_TIMEOUT = 1e9
_FOREIGN = -1
"""Stands for a game in a record file that this match cannot have written. No hash has this value."""


class BlockFile:
    """The finished blocks of a contest, each as a line of JSON with a checksum.

    Attributes:
        saved: The blocks that were saved whole before this run, in order. Any other is simply played again.
    """

    def __init__(self, path: Path, contest: Contest) -> None:
        self.path = path
        self.contest = contest
        self._lines = migrations.upgrade_contest(path, contest, dict(self._read_lines())) if path.exists() else {}
        self.saved = sorted(self._lines)

    def load(self, block: Block) -> PlayedBlock:
        """Return one of the `saved` blocks."""
        return self._parsed(self._lines[block])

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
        with error_context(f"cannot write {self.path}"), self.path.open("ab") as file:
            file.write(_compact(data | {"crc": zlib.crc32(_compact(data))}) + b"\n")
        return played

    def _read_lines(self) -> Iterator[tuple[Block, bytes]]:
        """Yield each block with its line. If a block was played twice, its later line comes later."""
        with error_context(self.path), self.path.open("r+b") as file:
            whole = 0
            for line in iter(partial(file.readline, _MAX_LINE_BYTES), b""):
                if not line.endswith(b"\n"):
                    file.truncate(whole)  # a crash cut it off
                    break
                whole += len(line)
                try:
                    if line.strip():
                        yield self._parsed(line).block, line
                except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
                    warnings.warn(f"{self.path} has a damaged line, whose block is played again", stacklevel=1)

    def _parsed(self, line: bytes) -> PlayedBlock:
        data = json.loads(line)
        if data.pop("crc") != zlib.crc32(_compact(data)):
            raise ValueError("wrong checksum")
        block = Block(*map(int, data["block"]))
        matchup = self.contest.matchups[block.matchup]
        starts = range(0, matchup.deals, matchup.block_size)
        if block.matchup < 0 or block.first not in starts or block.stop != min(block.first + starts.step, starts.stop):
            raise ValueError("no block of this contest")
        tally = matchup.empty_tally()
        tally.moments[:] = data["moments"]
        tally.counts[:] = data["counts"]
        tally.ahead[data["groups"]] = np.reshape(data["ahead"], (-1, *tally.ahead.shape[1:]))
        tally.differences[:] = data.get("differences", 0)
        tally.reported.update({(int(place), str(name)): int(count) for place, name, count in data.get("reported", [])})
        return PlayedBlock(block, tally)


def _compact(data: dict[str, Any]) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def blocks_to_play_again(contest: Contest, saved: Sequence[Block], suspects: Collection[int]) -> list[Block]:
    """Choose saved blocks for each suspect. Those against scripted agents are quickest, and tell who has changed."""
    candidates: dict[tuple[int, Rules], list[Block]] = defaultdict(list)
    for block in sorted(saved, key=lambda block: (len(_unscripted(contest, _agents(contest, [block]))), block.first)):
        matchup = contest.matchups[block.matchup]
        if all(is_repeatable(contest.entrants[agent].agent) for agent in matchup.agents):
            for agent in set(matchup.agents).intersection(suspects):
                candidates[agent, matchup.rules].append(block)
    chosen: set[Block] = set()
    for (_, rules), blocks in candidates.items():
        enough = math.ceil(_GAMES_TO_CHECK / (blocks[0].deals * rules.players))
        chosen.update(blocks[: max(1, min(enough, len(blocks) // 2))])
    return sorted(chosen)


def play_again(contest: Contest, saved: PlayedBlock) -> Rerun:
    """Play a saved block again: once if it comes out as it did, and otherwise until the reason is known."""
    found = rerun(lambda: contest.play(saved.block).tally, saved.tally, Tally.has_same_games)
    if found is not Rerun.CHANGED:
        return found
    # A timeout splits the batches, which may alter an agent's random draws. The first run may have differed in that.
    other_batches = replace(contest, move_timeout=_NO_TIMEOUT if contest.move_timeout is None else None)
    return Rerun.SAME if other_batches.play(saved.block).tally.has_same_games(saved.tally) else Rerun.CHANGED


def refuse_changed_agents(
    contest: Contest, saved: Sequence[Block], suspects: Collection[int], reruns: dict[Block, Rerun]
) -> None:
    """Raise if the reruns show a changed agent, and warn of the suspects about which they say nothing."""

    def agents_in(kind: Rerun) -> set[int]:
        return _agents(contest, [block for block in reruns if reruns[block] is kind])

    def likeliest(agents: set[int]) -> set[int]:
        """Narrow down which of some agents made their games differ."""
        uncleared = agents - agents_in(Rerun.SAME)
        return _unscripted(contest, uncleared) or _unscripted(contest, agents) or uncleared or agents

    unrepeatable = likeliest(agents_in(Rerun.UNREPEATABLE))
    for block, found in reruns.items():
        # An agent that seldom strays may repeat itself by chance, so one unrepeatable block excuses its others.
        if found is Rerun.CHANGED and not (agents := _agents(contest, [block])) & unrepeatable:
            refuse_as_changed([contest.entrants[agent].name for agent in sorted(likeliest(agents))])
    never_rerun = _agents(contest, saved).intersection(suspects) - agents_in(Rerun.SAME) - agents_in(Rerun.CHANGED)
    if unchecked := unrepeatable | _unscripted(contest, never_rerun):
        warn_unchecked([contest.entrants[agent].name for agent in sorted(unchecked)])


def _agents(contest: Contest, blocks: Iterable[Block]) -> set[int]:
    return {agent for block in blocks for agent in contest.matchups[block.matchup].agents}


def _unscripted(contest: Contest, agents: set[int]) -> set[int]:
    return {agent for agent in agents if not contest.entrants[agent].is_scripted}


class MatchRecorder:
    """Writes a match's blocks in the order of their deals."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self.overwrite = overwrite
        self._has_warned = False

    @contextmanager
    def opened(self, contest: Contest, saved: Sequence[Block], is_resumed: bool) -> Iterator[list[Block]]:
        """Open the file, and yield those of the `saved` blocks whose games it has. The others must be played again."""
        is_continued = is_resumed and self.path.is_file()
        found = np.fromiter(self._deals_in_file(contest) if is_continued else (), np.int64)
        may_replace = self.overwrite or _is_own(found, contest, saved)
        if not saved and migrations.rebuilt_entrants(contest) and _is_own(found, contest, saved):
            migrations.set_aside(self.path)
        kept = list(_leading_blocks(found, contest, set(saved))) if may_replace else []
        keep = contest.matchups[0].rules.players * sum(block.deals for block in kept)
        with RecordWriter(self.path, overwrite=may_replace, keep=keep) as self._writer:
            if lacking := sum(block.deals for block in saved[len(kept) :]):
                warnings.warn(f"{self.path} lacks {lacking:,} of the saved deals, which are played again", stacklevel=1)
            yield kept

    def write(self, played: PlayedBlock) -> None:
        """Add a block's games, unless it was saved by an earlier run."""
        if played.games is None:
            return
        records = played.games.records(played.names)
        self._writer.write(records)
        if not self._has_warned and _mostly_repeated(records, played.games.rules.players):
            self._has_warned = True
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
