"""Files of records, with one game on each line as JSON: reading and writing them."""

import gzip
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Self

from fatfish_env.cards import card_text
from fatfish_env.errors import ArgumentError, FatFishError, FormatError, error_context, shown
from fatfish_env.formats.reading import (
    MAX_NESTING,
    FilePath,
    check_size,
    file_path,
    keyed,
    open_brackets,
    read_lines,
    spelled,
)
from fatfish_env.formats.records import Record, RecordBatch, batches, each_record
from fatfish_env.licences import BUILT_IN
from fatfish_env.rules import Rules, rules_from_table, rules_to_table
from fatfish_env.utils.checks import check_version, whole_number
from fatfish_env.utils.files import replacing, sole_writer

VERSION = 1

_KEYS = ("version", "rules", "deck", "licences", "actions", "agents", "scores")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_CACHED_RULES = 1024
"""Enough for every choice of six among the built-in licences."""
_LONGEST_CACHED = 2**14
_CHUNK = 1024
"""How many records are checked or written at a time."""

_compact = json.JSONEncoder(separators=(",", ":")).encode


def record_line(record: Record) -> str:
    """Return a record's line, in ASCII and with its line end."""
    play = {
        "deck": card_text([card.code for card in record.deck]),
        "licences": record.licences,
        "actions": record.actions,
        "agents": record.agents,
        "scores": record.scores,
    }
    return (
        f'{{"version":{VERSION},"rules":{_rules_json(record.rules, frozenset(record.licences))},{_compact(play)[1:]}\n'
    )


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
    if line.count("[") + line.count("{") > MAX_NESTING:
        open_brackets(_STRING.sub("", line))
    try:
        table = _decode(line.strip())
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise FormatError(f"each line must be one game as a JSON object: {problem}") from None
    except FormatError:
        raise
    except ValueError:
        raise FormatError("a number has too many digits") from None
    if not isinstance(table, dict):
        raise FormatError(f"each line must be one game as a JSON object, not {shown(table)}")
    for key, value in table.items():  # first, since a later version may have other keys
        if key == "version" or (key not in _KEYS and spelled(key) == "version"):
            check_version("record", value, VERSION)
    fields = keyed(table.items(), _KEYS, required=_KEYS)
    del fields["version"]
    return Record(_rules(fields.pop("rules")), **fields)


def is_cut_off(line: str) -> bool:
    """Return whether a file's last line is only the start of a record. After a crash, zeros may pad it."""
    text = line.strip().rstrip("\0")
    if line.endswith("\n") and '"rules"' not in text:  # Only an editor ends such a line, so ask for more likeness.
        return False
    try:
        check_size("the line", len(line))
        return not text or (text.startswith("{") and open_brackets(_STRING.sub("", text)) > 0)
    except FormatError:
        return False


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    return table if len(table) == len(pairs) else keyed(pairs, table)


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def _rules(table: object) -> Rules:
    if not isinstance(table, dict):
        raise FormatError(f"rules must be a JSON object, not {shown(table)}")
    text = _compact(table)
    return _parse_rules(text) if len(text) <= _LONGEST_CACHED else _parse_rules.__wrapped__(text)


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
    return _checked(path)


def records_in(source: FilePath | Iterable[Record] | Record) -> Iterator[Record]:
    """Yield the records of a file, or those given."""
    if isinstance(source, Record | Iterable) and not isinstance(source, str):
        return each_record(source)
    return read_records(source)


def _checked(path: Path) -> Iterator[Record]:
    """Yield a file's records. Only a chunk that fails is replayed game by game, to find the line."""
    for chunk in _numbered_chunks(_parsed(path)):
        if _all_replay(chunk.values()):
            yield from chunk.values()
            continue
        for number, record in chunk.items():
            try:
                RecordBatch([record]).finish()
            except FatFishError as error:
                raise FormatError(f"{path}, line {number}: {error}") from None
            yield record


def _all_replay(records: Iterable[Record]) -> bool:
    try:
        for _, batch in batches(records, _CHUNK):
            RecordBatch(batch).finish()
    except FatFishError:
        return False
    return True


def _numbered_chunks(numbered: Iterator[tuple[int, Record]]) -> Iterator[dict[int, Record]]:
    """Yield records by line number. An error waits until the records before it are out."""
    chunk: dict[int, Record] = {}
    try:
        for number, record in numbered:
            chunk[number] = record
            if len(chunk) == _CHUNK:
                yield chunk
                chunk = {}
    except FatFishError:
        yield chunk
        raise
    yield chunk


def _parsed(path: Path) -> Iterator[tuple[int, Record]]:
    lines = filled_lines(path)
    number = 0
    try:
        for number, line in lines:
            try:
                record = parse_record(line)
            except FatFishError as error:
                if not is_cut_off(line) or next(lines, None):
                    raise FormatError(f"{path}, line {number}: {error}") from None
                _warn(f"{path}, line {number}: the last line is cut off")
            else:
                yield number, record
    except EOFError:
        _warn(f"{path}: the compressed file is cut off after line {number}")


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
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
    warnings.warn(f"{problem}; the whole games before it are read", stacklevel=5)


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
            if not self._is_stream:
                stack.enter_context(sole_writer(self.path))
            if keep:
                with replacing(self.path) as draft:
                    _write_all(draft, self.path, _first_records(self.path, keep))
            elif not overwrite:
                _refuse_used(self.path)
            self._is_new = not self.path.exists()
            self._file = stack.enter_context(self.path.open("ab", buffering=0))
            self._stack = stack.pop_all()

    def write(self, records: Iterable[Record] | Record) -> None:
        """Add one record or many, and hand them to the operating system."""
        if self._file.closed:
            raise ArgumentError(f"the writer of {self.path} is closed")
        for chunk in _chunks(records):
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
    """Write records to a file, compressed if its name ends in ``.gz``, and return how many.

    Args:
        path: The file.
        records: One record or many. They may come from that same file.
        overwrite: Allow replacing a file that holds anything. It stays as it is until all records are written.
    """
    path = file_path(path)
    with ExitStack() as stack:
        with error_context(f"cannot write {path}"):
            if not (is_stream := _is_stream(path)):
                stack.enter_context(sole_writer(path))
            if not overwrite:
                _refuse_used(path)
            stream = stack.enter_context(path.open("ab") if is_stream else replacing(path))
        count = _write_all(stream, path, records)  # An error that comes from `records` passes as it is.
        with error_context(f"cannot write {path}"):
            stack.close()
    return count


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which cannot be replaced and holds nothing to lose."""
    return os.path.exists(path) and not os.path.isfile(path)


def _refuse_used(path: Path) -> None:
    if path.is_file() and _holds_anything(path):
        raise ArgumentError("it exists already: choose another name, or give --overwrite or overwrite=True")


def _holds_anything(path: Path) -> bool:
    """Return whether a file has more than the start of a first record, which is all that an early crash leaves."""
    try:
        return any(number > 1 or not is_cut_off(line) for number, line in filled_lines(path))
    except EOFError:  # A compressed file breaks off within its first line.
        return False
    except FormatError:
        return True


def _first_records(path: Path, count: int) -> Iterator[Record]:
    records = read_records(path)
    for found in range(count):
        if (record := next(records, None)) is None:
            raise FormatError(f"it should begin with {count} games, and has only {found}")
        yield record


def _chunks(records: Iterable[Record] | Record) -> Iterator[list[Record]]:
    stream = each_record(records)
    while chunk := list(islice(stream, _CHUNK)):
        yield chunk


def encoded_records(path: Path, records: list[Record]) -> bytes:
    """Return lines as the file stores them. In a ``.gz`` file they are a whole gzip member, so it may end there."""
    data = "".join(map(record_line, records)).encode("ascii")
    return gzip.compress(data, compresslevel=4, mtime=0) if path.suffix.lower() == ".gz" else data


def _write_all(stream: BinaryIO, path: Path, records: Iterable[Record] | Record) -> int:
    count = 0
    chunks = _chunks(records)
    for chunk in chain([next(chunks, [])], chunks):  # To gzip, a file of no bytes is a damaged one.
        with error_context(f"cannot write {path}"):
            stream.write(encoded_records(path, chunk))
        count += len(chunk)
    return count
