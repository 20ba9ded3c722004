"""Reading a file of records."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from fatfish_env.errors import FatFishError, FormatError, error_context
from fatfish_env.formats.reading import FilePath, check_size, file_path, read_lines
from fatfish_env.records.batch import RecordBatch, batches, each_record
from fatfish_env.records.lines import is_cut_off, parse_record
from fatfish_env.records.record import Record

_CHUNK = 1024
"""Records checked at a time."""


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
    return (
        each_record(source)
        if isinstance(source, Record | Iterable) and not isinstance(source, str)
        else read_records(source)
    )


def _checked(path: Path) -> Iterator[Record]:
    for chunk in _chunks(_parsed(path)):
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


def _chunks(numbered: Iterator[tuple[int, Record]]) -> Iterator[dict[int, Record]]:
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
    lines, number = _filled_lines(path), 0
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


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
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
