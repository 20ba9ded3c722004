"""Writing a file of records."""

import gzip
import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Self

from fatfish_env.errors import ArgumentError, error_context
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.records.lines import record_line
from fatfish_env.records.record import Record
from fatfish_env.records.replay import each_record

_CHUNK = 1024


class RecordWriter:
    """Writes records as games finish, so that a crash loses none of them. A name that ends in ``.gz`` is compressed.

    A file that exists is replaced by the first good record, and stays as it is if an error comes before that.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = file_path(path)
        self.count = 0
        self._stack = ExitStack()
        self._stream: Any = None
        with error_context(f"cannot write {self.path}"):
            self._is_new = not self.path.exists()
            self._file = self._stack.enter_context(self.path.open("ab"))

    def write(self, records: Iterable[Record] | Record) -> None:
        """Add records, and hand them to the operating system."""
        if self._file.closed:
            raise ArgumentError(f"the writer of {self.path} is closed")
        stream = each_record(records)
        while lines := [record_line(record) for record in islice(stream, _CHUNK)]:
            self._put("".join(lines))
            self.count += len(lines)

    def _put(self, text: str) -> None:
        with error_context(f"cannot write {self.path}"):
            if self._stream is None:
                if self.path.is_file():
                    self._file.truncate(0)
                self._stream = self._file
                if self.path.suffix.lower() == ".gz":  # without name and time, so that equal games give equal bytes
                    self._stream = self._stack.enter_context(gzip.GzipFile("", "wb", 4, self._file, mtime=0))
            self._stream.write(text.encode("ascii"))
            self._stream.flush()

    def close(self) -> None:
        """Finish the file."""
        self.__exit__(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._file.closed:
            return
        try:
            if error is None and self._stream is None:
                self._put("")
        finally:
            with error_context(f"cannot write {self.path}"):
                self._stack.close()
                if self._is_new and self._stream is None:
                    self.path.unlink(missing_ok=True)


def write_records(path: FilePath, records: Iterable[Record] | Record) -> int:
    """Write records to a file, compressed if its name ends in ``.gz``, and return how many.

    A file that exists is replaced only once all are written, so `records` may come from that same file.
    """
    path = file_path(path)
    with error_context(f"cannot write {path}"):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced, and holds nothing to lose.
            draft = target = path
        else:
            target = Path(os.path.realpath(path))
            draft = target.with_name(f".{secrets.token_hex(8)}{path.suffix}")
            if target.exists():
                target.open("ab").close()  # Replacing would pass over a file's protection against writing.
            draft.touch()
            if target.exists():
                shutil.copymode(target, draft)
    try:
        with RecordWriter(draft) as writer:
            writer.write(records)
        if draft != target:
            with error_context(f"cannot write {path}"):
                draft.replace(target)
    finally:
        if draft != target:
            draft.unlink(missing_ok=True)
    return writer.count
