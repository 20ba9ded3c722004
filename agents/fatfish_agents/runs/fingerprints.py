"""Short hashes of what an agent does, which tell whether it is still the same one."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np

from fatfish_env import Agent, ArgumentError, Games, Rules
from fatfish_env.players.agent import ask
from fatfish_env.players.seating import Seating
from fatfish_env.utils.chance import choose, draw_keys

_SELF_PLAY_GAMES = 32


def behaviour(agent: Agent, positions: int) -> str:
    """Return a hash of an agent's actions in so many fixed positions of each of six kinds of table."""
    chosen = []
    for rules in (Rules(players, licences=licences) for players in (2, 4, 6) for licences in (0, 3)):
        games, rng = Games(rules, positions, seed=0, stream="fingerprint"), np.random.Generator(np.random.PCG64(0))
        stops = np.arange(positions) * (steps := rules.cards_each * rules.players) // positions
        for step in range(steps):
            games.step(choose(games.action_mask(), draw_keys(rng, positions)), where=step < stops)
        chosen.append(ask(agent, games.view(), rng).astype(np.int8).tobytes())
    return _digest(chosen)


def fingerprint(agent: Agent, rules: Rules) -> str | None:
    """Return a hash of some fixed games of an agent against itself, or None if it does not play them alike twice."""
    if not getattr(agent, "repeatable", True):
        return None
    first, second = (_self_play(agent, rules) for _ in range(2))
    return first if first == second else None


def refuse_changed(name: str, agent: Agent, rules: Rules, saved: str | None) -> None:
    """Raise unless an agent still has the `fingerprint` that was saved. Warn if that cannot be told."""
    if saved is None or (present := fingerprint(agent, rules)) is None:
        warn_unchecked([name])
    elif present != saved:
        refuse_as_changed([name])


def refuse_as_changed(names: Sequence[str]) -> NoReturn:
    """Raise the error that one of these agents has changed."""
    raise ArgumentError(
        f"the code, weights or settings of agent {' or '.join(names)} have changed: the same deals give other games"
    )


def warn_unchecked(names: Sequence[str]) -> None:
    """Warn that these agents are resumed without a check."""
    warnings.warn(
        f"cannot check that agent {' or '.join(names)} has not changed, since its games do not repeat (as under a "
        "time budget). If it has changed, the result mixes two agents",
        stacklevel=2,
    )


def _self_play(agent: Agent, rules: Rules) -> str:
    games, seating = Games(rules, _SELF_PLAY_GAMES, seed=0, stream="fingerprint"), Seating([agent])
    line_up, rng = np.zeros((len(games), rules.players), np.int64), np.random.Generator(np.random.PCG64(0))
    seating.play(games, line_up, rng)
    seating.end(games, line_up, games.done)
    return _digest(bytes(record.actions) for record in games.records())


def _digest(parts: Iterable[bytes]) -> str:
    hashed = hashlib.blake2b(digest_size=12)
    for part in parts:
        hashed.update(len(part).to_bytes(8))
        hashed.update(part)
    return hashed.hexdigest()
