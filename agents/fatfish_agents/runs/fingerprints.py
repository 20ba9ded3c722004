"""Whether an agent is still the one that a job began with: by its weights, and by playing saved games again."""

import hashlib
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import NoReturn, TypeVar

import numpy as np

from fatfish_env import Agent, ArgumentError, Games, Rules
from fatfish_env.contracts import is_repeatable
from fatfish_env.errors import escaped
from fatfish_env.players.seating import Seating

Outcome = TypeVar("Outcome")

_SELF_PLAY_GAMES = 32


class Rerun(Enum):
    """How saved games came out when they were played again."""

    SAME = "as they were saved"
    CHANGED = "otherwise, and twice alike"
    UNREPEATABLE = "otherwise each time"


def rerun(
    play: Callable[[], Outcome], saved: Outcome, agree: Callable[[Outcome, Outcome], bool] = operator.eq
) -> Rerun:
    """Play saved games again. If they differ, a second try tells a changed agent from one that never repeats itself."""
    again = play()
    if agree(again, saved):
        return Rerun.SAME
    return Rerun.CHANGED if agree(play(), again) else Rerun.UNREPEATABLE


def fingerprint(agent: Agent, rules: Rules) -> str | None:
    """Return a hash of some fixed games of an agent against itself, or None if it does not play them alike twice."""
    if not is_repeatable(agent):
        return None
    first = _self_play(agent, rules)
    return first if _self_play(agent, rules) == first else None


def refuse_changed(name: str, agent: Agent, rules: Rules, saved: str | None) -> None:
    """Raise unless an agent still has the `fingerprint` that was saved. Warn if that cannot be told."""
    found = Rerun.UNREPEATABLE
    if saved is not None and is_repeatable(agent):
        found = rerun(partial(_self_play, agent, rules), saved)
    if found is Rerun.CHANGED:
        refuse_as_changed([name])
    if found is Rerun.UNREPEATABLE:
        warn_unchecked([name])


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
