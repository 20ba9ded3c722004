"""Records in bulk: replaying them in batches, and reading and writing files with one game on each line, as JSON."""

import gzip
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import card_text
from fatfish_env.errors import ArgumentError, FatFishError, FormatError, error_context, shown
from fatfish_env.formats.reading import (
    MAX_TEXT,
    FilePath,
    check_size,
    check_table_version,
    file_path,
    keyed,
    read_lines,
)
from fatfish_env.games import Games, Record
from fatfish_env.licences import BUILT_IN
from fatfish_env.rules import Rules, rules_from_table, rules_to_table
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, whole_number
from fatfish_env.utils.files import replacing, sole_writer

VERSION = 1

_KEYS = ("version", "rules", "deck", "licences", "actions", "agents", "scores")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_CACHED_RULES = 1024
"""Enough for every choice of six among the built-in licences."""
_CHUNK = 1024
"""How many records are checked or written at a time."""

_compact = json.JSONEncoder(separators=(",", ":")).encode


def each_record(records: Iterable[Record] | Record) -> Iterator[Record]:
    """Yield one record or many, and refuse anything else."""
    if isinstance(records, str | bytes) or not isinstance(records, Record | Iterable):
        raise ArgumentError(f"expected records, such as games.records(), not {shown(records)}")
    for record in [records] if isinstance(records, Record) else records:
        if not isinstance(record, Record):
            raise ArgumentError(f"expected a Record, such as game.record(), not {shown(record)}")
        yield record


def batches(records: Iterable[Record] | Record, size: int) -> Iterator[tuple[Array, list[Record]]]:
    """Take `size` records at a time, and yield those with equal rules together, with their places among all."""
    for chunk in _chunks(enumerate(each_record(records)), size):
        groups: dict[Rules, list[tuple[int, Record]]] = {}
        last_rules = None
        for place, record in chunk:
            if record.rules is not last_rules:  # Hashing rules is slow, and most neighbours share theirs.
                last_rules = record.rules
                group = groups.setdefault(record.rules, [])
            group.append((place, record))
        for group in groups.values():
            yield np.array([place for place, _ in group]), [record for _, record in group]


class RecordBatch:
    """Records with equal rules, dealt as a batch of `games` that `steps` plays through."""

    def __init__(self, records: Sequence[Record], **options: Any) -> None:
        """Deal the games, with the `options` of `Games.from_decks`."""
        codes = bytes([card.code for record in records for card in record.deck])
        decks = np.frombuffer(codes, np.int8).reshape(len(records), -1)
        licences = [record.licences for record in records]
        if len(set(licences)) == 1:
            del licences[1:]  # One list for all games is checked once.
        self.games = Games.from_decks(records[0].rules, decks, licences=licences, **options)
        self._scores = [record.scores for record in records]
        lengths = np.array([len(record.actions) for record in records])
        self.actions = np.full((len(records), lengths.max()), NO_ACTION, np.int8)
        """(games, steps), padded with NO_ACTION."""
        taken = np.frombuffer(b"".join(bytes(record.actions) for record in records), np.int8)
        self.actions[np.arange(lengths.max()) < lengths[:, None]] = taken

    def steps(self) -> Iterator[tuple[Array, Array]]:
        """Take each step, and yield the mask of the games that took it and their rewards. Then check the scores."""
        for step, actions in enumerate(self.actions.T):
            acts = actions != NO_ACTION
            if (acts & self.games.done).any():
                raise FormatError(f"the game is over after {step} actions, but more follow")
            yield acts, self.games.step(actions, where=acts)
        for stated, actual in zip(self._scores, self.games.scores.tolist(), strict=True):
            if list(stated) != actual:
                raise FormatError(f"the scores are {list(stated)}, but the actions give {actual}")

    def finish(self) -> Games:
        """Take all steps, and return the games."""
        for _ in self.steps():
            pass
        return self.games


def _chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk


def record_line(record: Record) -> str:
    """Return a record's line, in ASCII and with its line end."""
    play = {
        "deck": card_text([card.code for card in record.deck]),
        "licences": record.licences,
        "actions": record.actions,
        "agents": record.agents,
        "scores": record.scores,
    }
    rules = _rules_json(record.rules, frozenset(record.licences))
    return f'{{"version":{VERSION},"rules":{rules},{_compact(play)[1:]}\n'


@lru_cache(_CACHED_RULES)
def _rules_json(rules: Rules, on_table: frozenset[str]) -> str:
    table = rules_to_table(rules, on_table)
    # Tools reorder JSON keys, so the order of two or more added licences must not rest on them.
    if len(rules.licence_pool) > len(BUILT_IN) + 1:
        table["licence_pool"] = [licence.name for licence in rules.licence_pool]
    return _compact(table)


def parse_record(line: str) -> Record:
    """Return the record on a line, not yet checked by a replay."""
    check_size("the line", len(line.removesuffix("\n")))
    try:
        table = _decode(line.strip())
    except (ValueError, RecursionError) as error:
        raise FormatError(f"each line must be one game as a JSON object: {error}".replace("line 1 ", "")) from None
    if not isinstance(table, dict):
        raise FormatError(f"each line must be one game as a JSON object, not {shown(table)}")
    check_table_version("record", table, VERSION)
    fields = keyed(table.items(), _KEYS, required=_KEYS)
    del fields["version"]
    if not isinstance(rules := fields.pop("rules"), dict):
        raise FormatError(f"rules must be a JSON object, not {shown(rules)}")
    return Record(_parse_rules(_compact(rules)), **fields)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    return table if len(table) == len(pairs) else keyed(pairs, table)


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


@lru_cache(_CACHED_RULES)
def _parse_rules(text: str) -> Rules:
    with error_context("rules"):
        return _shared(rules_from_table(json.loads(text)))


@lru_cache(_CACHED_RULES)
def _shared(rules: Rules) -> Rules:
    """Return one object for equal rules, which makes comparing them quick."""
    return rules


def read_records(path: FilePath) -> Iterator[Record]:
    """Yield the records in a file, which may be gzip, each checked by a replay. Memory use does not grow with the file.

    A last line that a crash has cut off gives a warning, and the whole games before it are read.

    Raises:
        FormatError: The file cannot be opened, or any other line is bad. The records before that line come first.
    """
    path = file_path(path)
    with error_context(path):
        path.stat()
    return _read(path)


def records_in(source: FilePath | Iterable[Record] | Record) -> Iterator[Record]:
    """Yield the records of a file, or those given."""
    if isinstance(source, Record | Iterable) and not isinstance(source, str):
        return each_record(source)
    return read_records(source)


def _read(path: Path) -> Iterator[Record]:
    parsed = _parsed(path)
    for first in parsed:
        chunk = [first]
        try:
            chunk.extend(islice(parsed, _CHUNK - 1))
        except FatFishError:
            yield from _replayed(path, dict(chunk))  # The records before a bad line come first.
            raise
        yield from _replayed(path, dict(chunk))


def _replayed(path: Path, by_line: dict[int, Record]) -> Iterator[Record]:
    """Yield records that a replay confirms. Only a chunk that fails is replayed game by game, to find the line."""
    try:
        for _, batch in batches(by_line.values(), _CHUNK):
            RecordBatch(batch).finish()
    except FatFishError as error:
        if len(by_line) == 1:
            raise FormatError(f"{path}, line {min(by_line)}: {error}") from None
        for number, record in by_line.items():
            yield from _replayed(path, {number: record})
    else:
        yield from by_line.values()


def _parsed(path: Path) -> Iterator[tuple[int, Record]]:
    lines = _filled_lines(path)
    number = 0
    try:
        for number, line in lines:
            try:
                record = parse_record(line)
            except FatFishError as error:
                if not _is_cut_off(line) or next(lines, None):
                    raise FormatError(f"{path}, line {number}: {error}") from None
                _warn(f"{path}, line {number}: the last line is cut off")
            else:
                yield number, record
    except EOFError:
        _warn(f"{path}: the compressed file is cut off after line {number}")


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines of a file that are not blank, with their numbers from 1."""
    blank = 0
    with error_context(path):
        for number, line in enumerate(read_lines(path), 1):
            if line.strip():
                blank = 0
                yield number, line
            else:
                check_size(f"the blank space up to line {number}", blank := blank + len(line))


def _warn(problem: str) -> None:
    warnings.warn(f"{problem}; the whole games before it are read", stacklevel=4)


def _is_cut_off(line: str) -> bool:
    """Return whether a file's last line is only the start of a record. After a crash, zeros may pad it."""
    text = line.strip().rstrip("\0")
    if len(line) > MAX_TEXT or (line.endswith("\n") and '"rules"' not in text):  # Only an editor ends such a line.
        return False
    bare = _STRING.sub("", text)
    return not text or (text.startswith("{") and bare.count("{") > bare.count("}"))


class RecordWriter:
    """A context manager that writes records as games finish, so that a crash or Ctrl-C loses none of them.

    The file is whole after each `write`, for ``gzip`` too. While it is open, any other writer of it is refused.

    Args:
        path: The file. A name that ends in ``.gz`` is compressed.
        overwrite: Allow replacing a file that holds anything. It stays as it is until the first good record.
        keep: Continue the file after its first `keep` records, and drop whatever follows them.

    Attributes:
        count: How many records the file has, the kept ones included.
    """

    def __init__(self, path: FilePath, *, overwrite: bool = False, keep: int = 0) -> None:
        self.path = file_path(path)
        self.count = whole_number("keep", keep, 0)
        self._is_stream = _is_stream(self.path)
        self._has_begun = keep > 0
        with error_context(f"cannot write {self.path}"), ExitStack() as stack:
            _claim(stack, self.path, may_hold_data=flag("overwrite", overwrite, False) or keep > 0)
            if keep:
                with replacing(self.path) as draft:
                    found = _write_all(draft, self.path, islice(read_records(self.path), keep))
                    if found < keep:
                        raise FormatError(f"it should begin with {keep} games, and has only {found}")
            self._is_new = not self.path.exists()
            self._file = stack.enter_context(self.path.open("ab", buffering=0))
            self._stack = stack.pop_all()

    def write(self, records: Iterable[Record] | Record) -> None:
        """Add one record or many, and hand them to the operating system."""
        if self._file.closed:
            raise ArgumentError(f"the writer of {self.path} is closed")
        for chunk in _chunks(each_record(records), _CHUNK):
            self._append(encoded_records(self.path, chunk))
            self.count += len(chunk)

    def _append(self, data: bytes) -> None:
        with error_context(f"cannot write {self.path}"):
            if not self._has_begun and not self._is_stream:
                self._file.truncate(0)
            self._has_begun = True
            size = self.path.stat().st_size
            try:
                while data:  # A file takes it all in one call, which Ctrl-C cannot split, unless the disk is full.
                    data = data[self._file.write(data) :]
            except OSError:
                if not self._is_stream:
                    self._file.truncate(size)
                raise

    def close(self) -> None:
        """Finish the file, and let others write to it."""
        self.__exit__(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._file.closed:
            return
        with self._stack:
            if error is not None and self._is_new and not self._has_begun:
                self._file.close()
                self.path.unlink(missing_ok=True)
            elif self.count == 0 and (error is None or self._has_begun):
                self._append(encoded_records(self.path, []))


def write_records(path: FilePath, records: Iterable[Record] | Record, *, overwrite: bool = False) -> int:
    """Write one record or many to a file, compressed if its name ends in ``.gz``, and return how many.

    `overwrite` allows replacing a file that holds anything. That happens only once all records are written, so they
    may come from that same file.
    """
    path = file_path(path)
    with ExitStack() as stack:
        with error_context(f"cannot write {path}"):
            _claim(stack, path, may_hold_data=flag("overwrite", overwrite, False))
            stream = stack.enter_context(path.open("ab") if _is_stream(path) else replacing(path))
        count = _write_all(stream, path, records)  # An error that comes from `records` passes as it is.
        with error_context(f"cannot write {path}"):
            stack.close()
    return count


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which cannot be replaced and holds nothing to lose."""
    return os.path.exists(path) and not os.path.isfile(path)


def _claim(stack: ExitStack, path: Path, may_hold_data: bool) -> None:
    """Keep other writers out until `stack` is closed, and refuse a file whose content would be lost."""
    if not _is_stream(path):
        stack.enter_context(sole_writer(path))
    if not may_hold_data and path.is_file() and holds_anything(path):
        raise ArgumentError("it exists already: choose another name, or give --overwrite or overwrite=True")


def holds_anything(path: Path) -> bool:
    """Return whether a file has more than the start of a first record, which is all that an early crash leaves."""
    try:
        return any(number > 1 or not _is_cut_off(line) for number, line in _filled_lines(path))
    except EOFError:  # A compressed file breaks off within its first line.
        return False
    except FormatError:
        return True


def encoded_records(path: Path, records: list[Record]) -> bytes:
    """Return lines as the file stores them. In a ``.gz`` file they are a whole gzip member, so it may end there."""
    data = "".join(map(record_line, records)).encode("ascii")
    return gzip.compress(data, compresslevel=4, mtime=0) if path.suffix.lower() == ".gz" else data


def _write_all(stream: BinaryIO, path: Path, records: Iterable[Record] | Record) -> int:
    count = 0
    chunks = _chunks(each_record(records), _CHUNK)
    for chunk in chain([next(chunks, [])], chunks):  # To gzip, a file of no bytes is a damaged one.
        with error_context(f"cannot write {path}"):
            stream.write(encoded_records(path, chunk))
        count += len(chunk)
    return count
