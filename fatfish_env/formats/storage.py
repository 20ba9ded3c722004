"""Writing a file so that neither a crash nor a second writer can damage it, and reading our small JSON files."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from fatfish_env.errors import ArgumentError, FormatError, error_context
from fatfish_env.formats.reading import check_version, read_lines

_MAX_SIZE = 16 << 20


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` in one step, once the block has ended without an error.

    After a crash or on a full disk the file is either the old one or the new one. It keeps its permissions, and a
    symbolic link stays one.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.partial")
    try:
        with draft.open("wb") as stream:
            if target.exists():
                target.open("ab").close()  # Replacing would pass over a file's protection against writing.
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Refuse at once if another writer has `path`, and otherwise keep others out. A killed process frees its lock."""
    import filelock  # It is slow to import, and most programs only read.

    target = Path(os.path.realpath(path))
    target.parent.stat()  # The lock would create a missing folder.
    marker = target.with_name(f".{target.name}.lock")
    try:
        lock = filelock.FileLock(marker, timeout=0, thread_local=False).acquire()
    except filelock.Timeout:
        raise ArgumentError("another writer has it open: wait for that one, or choose another name") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows it is open, and filelock removes it.
                marker.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, as `replacing` does."""
    with error_context(f"cannot write {path}"), replacing(path) as stream:
        stream.write(content)


def write_json(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write an object with its format's name and version."""
    write_atomically(path, (json.dumps({"format": kind, "version": version} | content, indent=2) + "\n").encode())


def read_json(path: Path, newest: dict[str, int]) -> dict[str, Any]:
    """Return an object in one of the formats that `newest` gives versions for, however an editor has saved it."""
    with error_context(path):
        text = io.StringIO()
        try:
            for line in read_lines(path):
                if text.tell() + text.write(line) > _MAX_SIZE:
                    break
            content = json.loads(text.getvalue()) if text.tell() <= _MAX_SIZE else None
        except (ValueError, RecursionError, EOFError) as cause:
            raise FormatError(f"not valid JSON: {cause}") from None
        if text.tell() > _MAX_SIZE:
            raise FormatError(f"it is larger than {_MAX_SIZE >> 20} MiB")
        if not isinstance(content, dict) or content.get("format") not in list(newest):
            raise FormatError(f"its format is not {' or '.join(newest)}")
        check_version(content["format"], content.get("version"), newest[content["format"]])
    return content
