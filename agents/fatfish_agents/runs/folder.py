"""The folder of a long job: a training run, a contest or a bound.

Its rules are the same for all of them. A new job needs an empty folder, only one job writes to a folder at a time, and
a job is resumed only with the settings that it began with. `fingerprints` checks that its agents are the same too.
"""

import platform
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from fatfish_env import Rules, __version__
from fatfish_env.errors import ArgumentError, FormatError, error_context, escaped, shown
from fatfish_env.rules import rules_to_table
from fatfish_env.utils.files import DRAFT_SUFFIX, read_json, sole_writer, write_atomically


@dataclass(frozen=True)
class RunFolder:
    """A job's folder, which need not exist yet. `kind` is what messages call the job, such as "run" or "match"."""

    path: Path
    kind: str

    @property
    def names(self) -> set[str]:
        """The names of what the folder holds. Hidden files, such as locks and drafts, do not count."""
        return {each.name for each in self.path.glob("[!.]*")}

    @property
    def is_used(self) -> bool:
        """Whether the folder holds anything."""
        return bool(self.names)

    def refuse_used(self) -> None:
        """Refuse to begin a job among other files."""
        if self.is_used:
            raise ArgumentError(f"{self.path} is not empty: choose another folder, or continue it with --resume")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, and keep other jobs out of it. The system frees the lock if this process dies."""
        with ExitStack() as stack:
            with error_context(f"cannot use the folder {self.path}"):
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(sole_writer(self.path / "folder"))
                except ArgumentError:
                    raise ArgumentError(f"another {self.kind} is running in it") from None
                for draft in self.path.glob(f".*{DRAFT_SUFFIX}"):  # which a killed job has left
                    draft.unlink(missing_ok=True)
            yield

    def read_settings(self, name: str, format: str, newest: int) -> dict[str, Any]:
        """Return the content of a JSON file in the folder, or an empty dict if there is no such file."""
        return read_json(self.path / name, {format: newest}) if (self.path / name).exists() else {}

    def resuming(self) -> AbstractContextManager[None]:
        """Return a context whose errors say that this folder cannot be resumed."""
        return error_context(f"cannot resume {escaped(str(self.path))}")

    def refuse_changes(self, saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        """Refuse a resume if one of the `wanted` settings is not the saved one. Give both as JSON would hold them."""
        with self.resuming():
            for name, value in wanted.items():
                _refuse_change(name, saved.get(name), value)

    def write_outputs(self, files: Mapping[str, bytes | None]) -> None:
        """Write tables and pictures by their names, and remove those whose content is None.

        All of them can be made again from the folder. So the job goes on if one cannot be replaced, as on Windows while
        a spreadsheet has it open.
        """
        for name, content in files.items():
            try:
                if content is None:
                    with error_context(f"cannot remove {self.path / name}"):
                        (self.path / name).unlink(missing_ok=True)
                else:
                    write_atomically(self.path / name, content)
            except FormatError as problem:
                warnings.warn(f"{problem}. It is out of date until --resume writes it again", stacklevel=1)


def _refuse_change(name: str, old: Any, new: Any) -> None:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            _refuse_change(f"{name} ({key})", old.get(key), new.get(key))
    elif old != new:
        raise ArgumentError(f"{escaped(name)} changed from {shown(old)} to {shown(new)}")


def rules_data(rules: Rules) -> dict[str, Any]:
    """Return the rules in full, with the keys of a rules file."""
    return rules_to_table(rules, () if isinstance(rules.licences, int) else rules.licences)


def versions(*libraries: str) -> dict[str, str]:
    """Return the versions of what every result rests on, and of further libraries, as far as they are installed."""
    found = {"fatfish-env": __version__, "python": platform.python_version()}
    for name in ("numpy", "numba", "scipy", "choix", *libraries):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
