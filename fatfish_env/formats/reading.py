"""Text as people save and type it. Every reader of the package gets its lines and keys from here."""

import gzip
import io
import mmap
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fatfish_env.errors import ArgumentError, FormatError, shown, unknown
from fatfish_env.utils.checks import check_version

FilePath = str | os.PathLike[str]

MAX_TEXT = 2**20
"""The most characters in a rules file, a position or the line of a record."""

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE = 2**22
"""The bytes at the start of a file that its encoding is told from."""
_GZIP_MARK = b"\x1f\x8b"
_GZIP_ZEROS = 16
"""A whole gzip file ends in fewer zero bytes than this."""


def file_path(path: object) -> Path:
    """Return `path` as a Path, with ``~`` expanded."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(name, str) or not name or "\0" in name:
        raise ArgumentError(f"expected the path of a file, not {shown(path)}")
    return Path(os.path.expanduser(name))


def read_lines(path: Path) -> Iterator[str]:
    """Yield a file's lines, whatever its encoding and line ends, and unpacked if it is gzip.

    A line is cut after `MAX_TEXT` characters and its line end. EOFError means that a gzip file breaks off.
    """
    import chardet  # It is slow to import, and many programs read no file.

    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb", _SAMPLE))
        if stream.peek(2).startswith(_GZIP_MARK):
            stream = stack.enter_context(gzip.open(stack.enter_context(_without_padding(stream))))
        sample = stream.peek(_SAMPLE).partition(bytes(8))[0]  # without the zeros that a crash leaves
        if sample == _GZIP_MARK[:1]:
            raise EOFError("the compressed file ends after its first byte")
        encoding = chardet.detect(sample, max_bytes=_SAMPLE, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise FormatError("it is not a text file")
        text = stack.enter_context(io.TextIOWrapper(stream, encoding, "strict" if encoding == "utf-8" else "replace"))
        try:
            while line := text.readline(MAX_TEXT + 1):
                yield line if len(line) > MAX_TEXT else line.lstrip("\ufeff")
        except UnicodeDecodeError:
            raise FormatError("it begins as UTF-8 and goes on in another encoding: save all of it as UTF-8") from None


def _without_padding(file: io.BufferedReader) -> Any:
    """Return a gzip file without the zeros that a power cut may leave at its end, which would count as damage."""
    if not file.seekable():
        return file
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        end = next(place for place in range(len(whole), 0, -1) if whole[place - 1])
        return file if len(whole) - end < _GZIP_ZEROS else mmap.mmap(file.fileno(), end, access=mmap.ACCESS_READ)


def check_size(what: str, size: int) -> None:
    """Refuse a text of more than `MAX_TEXT` characters."""
    if size > MAX_TEXT:
        raise FormatError(f"{what} is too large: the limit is 1 MB ({MAX_TEXT:,} characters)")


def check_table_version(what: str, table: dict[str, Any], newest: int) -> None:
    """Refuse a table of a later version. Call it before `keyed`, since that version may have other keys."""
    for key, value in table.items():
        if key.strip().lower() == "version":
            check_version(what, value, newest)


def spelled(key: str) -> str:
    """Return a key as our formats spell it: in lower case, with underscores, and in British English."""
    return "_".join(key.lower().replace("-", " ").split()).replace("license", "licence").replace("color", "colour")


def keyed(pairs: Iterable[tuple[str, Any]], known: Collection[str], required: Iterable[str] = ()) -> dict[str, Any]:
    """Return a table with its keys respelt. Each must be known and appear once."""
    table = {}
    for written, value in pairs:
        key = written if written in known else spelled(written)
        if key not in known:
            raise FormatError(unknown("key", written, known))
        if key in table:
            raise FormatError(f"the key {key!r} is given twice")
        table[key] = value
    for key in required:
        if key not in table:
            raise FormatError(f"the key {key!r} is missing")
    return table
