"""Writing a file of records."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, Self

from fatfish_env.errors import ArgumentError, FormatError, error_context
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.formats.storage import replacing, sole_writer
from fatfish_env.records.batch import each_record
from fatfish_env.records.lines import record_line
from fatfish_env.records.reader import read_records
from fatfish_env.records.record import Record
from fatfish_env.utils.checks import whole_number

_CHUNK = 1024
"""Records written at a time."""


class RecordWriter:
    """A context manager that writes records as games finish, so that a crash or Ctrl-C loses none of them.

    The file is whole after each `write`, for ``gzip`` too. While it is open, any other writer of it is refused.

    Args:
        path: The file. A name that ends in ``.gz`` is compressed.
        overwrite: Whether a file that is not empty may be replaced. The first good record replaces it, so it stays as
            it is if an error comes before that.
        keep: Continue the file after its first `keep` records, and drop whatever follows them.

    Attributes:
        count: How many records the file has, the kept ones included.
    """

    def __init__(self, path: FilePath, *, overwrite: bool = True, keep: int = 0) -> None:
        self.path = file_path(path)
        self.count = whole_number("keep", keep, 0)
        self._is_stream, self._has_begun = _is_stream(self.path), keep > 0
        with error_context(f"cannot write {self.path}"), ExitStack() as stack:
            if not self._is_stream:
                stack.enter_context(sole_writer(self.path))
            if keep:
                with replacing(self.path) as draft:
                    _write_all(draft, self.path, _first_records(self.path, keep))
            elif not overwrite and self.path.is_file() and self.path.stat().st_size:
                raise ArgumentError("it exists already: choose another name, or replace it with --overwrite")
            self._is_new = not self.path.exists()
            self._file = stack.enter_context(self.path.open("ab", buffering=0))
            self._stack = stack.pop_all()

    def write(self, records: Iterable[Record] | Record) -> None:
        """Add one record or many, and hand them to the operating system."""
        if self._file.closed:
            raise ArgumentError(f"the writer of {self.path} is closed")
        for chunk in _chunks(records):
            self._append(_encoded(self.path, chunk))
            self.count += len(chunk)

    def _append(self, data: bytes) -> None:
        with error_context(f"cannot write {self.path}"):
            if not self._has_begun and not self._is_stream:
                self._file.truncate(0)
            self._has_begun, size = True, self.path.stat().st_size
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
                self._append(_encoded(self.path, []))


def write_records(path: FilePath, records: Iterable[Record] | Record) -> int:
    """Write records to a file, compressed if its name ends in ``.gz``, and return how many.

    Args:
        path: The file. If it exists, it is replaced only once all records are written. It is refused while another
            writer has it open.
        records: One record or many. They are taken a few at a time, and may come from that same file.
    """
    path = file_path(path)
    with ExitStack() as stack:
        with error_context(f"cannot write {path}"):
            if not (is_stream := _is_stream(path)):
                stack.enter_context(sole_writer(path))
            stream = stack.enter_context(path.open("ab") if is_stream else replacing(path))
        count = _write_all(stream, path, records)  # An error that comes from `records` passes as it is.
        with error_context(f"cannot write {path}"):
            stack.close()
    return count


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, which cannot be replaced and holds nothing to lose."""
    return os.path.exists(path) and not os.path.isfile(path)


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


def _encoded(path: Path, records: list[Record]) -> bytes:
    """Return lines as the file stores them. In a ``.gz`` file they are a whole gzip member, so it may end there."""
    data = "".join(map(record_line, records)).encode("ascii")
    return gzip.compress(data, compresslevel=4, mtime=0) if path.suffix.lower() == ".gz" else data


def _write_all(stream: BinaryIO, path: Path, records: Iterable[Record] | Record) -> int:
    count, chunks = 0, _chunks(records)
    for chunk in chain([next(chunks, [])], chunks):  # To gzip, a file of no bytes is a damaged one.
        with error_context(f"cannot write {path}"):
            stream.write(_encoded(path, chunk))
        count += len(chunk)
    return count
