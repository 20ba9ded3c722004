"""Writing a file so that a crash cannot damage it, and reading our small JSON files."""

import json
import os
from contextlib import closing
from pathlib import Path
from typing import Any

from fatfish_env.errors import FormatError
from fatfish_env.reading import blaming, check_size, check_version, read_lines


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step: after a crash or on a full disk it is either the old one or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    with blaming(f"cannot write {path}"):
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


def read_json(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Return what `write_json` wrote, however an editor has saved it since."""
    with blaming(path), closing(read_lines(path)) as lines:  # type: ignore[type-var]
        text = ""
        try:
            for line in lines:
                text += line
                check_size("the file", len(text))
            content = json.loads(text)
        except (ValueError, RecursionError, EOFError) as cause:
            raise FormatError(f"cannot be read as JSON: {cause}") from None
        if not isinstance(content, dict) or content.pop("format", None) != kind:
            raise FormatError(f'this is no file of the format "{kind}"')
        check_version(kind, content.pop("version", None), version)
    return content
