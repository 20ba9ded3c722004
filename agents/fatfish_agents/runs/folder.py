"""The folder of a long job: a training run, a contest or a bound.

Its rules are the same for all of them. A new job needs an empty folder, only one job writes to a folder at a time, and
a job is resumed only with the settings and the agents that it began with. An agent is known by a hash of its weights,
and by playing saved games again.
"""

import hashlib
import platform
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from fatfish_env import Agent, Games, Rules, __version__
from fatfish_env.contracts import is_repeatable
from fatfish_env.errors import ArgumentError, FormatError, error_context, escaped, shown
from fatfish_env.players.seating import Seating
from fatfish_env.rules import rules_to_table
from fatfish_env.utils.files import DRAFT_SUFFIX, read_json, sole_writer, write_atomically

_SELF_PLAY_GAMES = 32


@dataclass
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


def fingerprint(agent: Agent, rules: Rules) -> str | None:
    """Return a hash of some fixed games of an agent against itself, or None if it does not play them alike twice."""
    if not is_repeatable(agent):
        return None
    first = _self_play(agent, rules)
    return first if _self_play(agent, rules) == first else None


def refuse_changed(name: str, agent: Agent, rules: Rules, saved: str | None) -> None:
    """Raise unless an agent still has the `fingerprint` that was saved. Warn if that cannot be told."""
    if saved is None or (present := fingerprint(agent, rules)) is None:
        warn_unchecked([name])
    elif present != saved:
        refuse_as_changed([name])


def refuse_as_changed(names: Sequence[str]) -> NoReturn:
    """Raise the error that one of these agents has changed."""
    agents = escaped(" or ".join(names))
    raise ArgumentError(
        f"the code, weights or settings of agent {agents} have changed: the same deals give other games"
    )


def warn_unchecked(names: Sequence[str]) -> None:
    """Warn that these agents are resumed without a check of their play."""
    warnings.warn(
        f"cannot check that agent {escaped(' or '.join(names))} has not changed, since its games do not repeat (as "
        "under a time budget). If it has changed, the result mixes two agents",
        stacklevel=2,
    )


def weights_hash(agent: Agent) -> str | None:
    """Return a hash of an agent's `weights`, a dict of NumPy arrays, or None if it has none."""
    weights = getattr(agent, "weights", None)
    if not isinstance(weights, Mapping):
        return None
    parts: list[bytes] = []
    for name in sorted(weights, key=str):
        if isinstance(array := weights[name], np.ndarray) and not array.dtype.hasobject:
            parts += [f"{name} {array.dtype.str} {array.shape}".encode(), array.tobytes()]
    return digest(parts) if parts else None


def digest(parts: Iterable[bytes]) -> str:
    """Return a short hash of some byte strings."""
    hashed = hashlib.blake2b(digest_size=12)
    for part in parts:
        hashed.update(len(part).to_bytes(8))
        hashed.update(part)
    return hashed.hexdigest()


def _self_play(agent: Agent, rules: Rules) -> str:
    games = Games(rules, _SELF_PLAY_GAMES, seed=0, stream="fingerprint")
    seating = Seating([agent])
    line_up = np.zeros((len(games), rules.players), np.int64)
    seating.play(games, line_up, np.random.Generator(np.random.PCG64(0)))
    seating.end(games, line_up, games.done)
    return digest(bytes(record.actions) for record in games.records())
