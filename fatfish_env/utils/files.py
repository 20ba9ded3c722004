"""Writing a file so that neither a crash nor a second writer can damage it, and reading our small JSON files."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from fatfish_env.errors import ArgumentError, FormatError, error_context
from fatfish_env.utils.checks import check_version

DRAFT_SUFFIX = ".partial"
"""Ends the name of a file that is still being written, or whose writer was killed."""
_MAX_JSON_BYTES = 16 << 20


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` in one step, once the block has ended without an error.

    After a crash or on a full disk the file is either the old one or the new one. It keeps its permissions, and a
    symbolic link stays one. Each writer has a draft of its own, so of two at once the later to finish wins.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}{DRAFT_SUFFIX}")
    try:
        with draft.open("xb") as stream:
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
    """Return the object in a JSON file of one of the formats that `newest` gives versions for."""
    with error_context(path):
        with path.open("rb") as file:
            data = file.read(_MAX_JSON_BYTES + 1)
        if len(data) > _MAX_JSON_BYTES:
            raise FormatError(f"it is larger than {_MAX_JSON_BYTES >> 20} MiB")
        try:
            content = json.loads(data)
        except UnicodeDecodeError:
            raise FormatError("not valid JSON: save it as UTF-8") from None
        except (ValueError, RecursionError) as cause:
            raise FormatError(f"not valid JSON: {cause}") from None
        if not isinstance(content, dict) or content.get("format") not in list(newest):
            raise FormatError(f"its format is not {' or '.join(newest)}")
        check_version(content["format"], content.get("version"), newest[content["format"]])
    return content
