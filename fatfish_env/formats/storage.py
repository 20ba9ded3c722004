"""Writing a file so that a crash cannot damage it, and reading our small JSON files."""

import io
import json
import os
from pathlib import Path
from typing import Any

from fatfish_env.errors import FormatError, error_context
from fatfish_env.formats.reading import check_version, read_lines

_MAX_SIZE = 16 << 20


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step: after a crash or on a full disk it is either the old one or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    with error_context(f"cannot write {path}"):
        try:
            with partial.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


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
