"""Who the learner plays against: itself, its past snapshots and other agents."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fatfish_agents.training.config import PAST, SELF
from fatfish_env import Agent
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import real_number

LEARNER = 0
"""The learner's index in a line-up."""


class League:
    """Seats the games of one rollout.

    Args:
        learner: It takes all seats against `self`, and otherwise one seat, chosen at random.
        shares: The share of the games against each opponent, by name.
        opponents: The agents with those names. The learner stands in for one that is missing, as `past` is at first.

    Attributes:
        agents: What a line-up's indices refer to.
    """

    def __init__(self, learner: Agent, shares: dict[str, float], opponents: Mapping[str, Agent]) -> None:
        present = [name for name in shares if name in opponents]
        self.agents: list[Any] = [learner, *(opponents[name] for name in present)]
        self._indices = [1 + present.index(name) if name in present else LEARNER for name in shares]
        self._probabilities = np.array(list(shares.values())) / sum(shares.values())

    def line_ups(self, games: int, players: int, rng: np.random.Generator) -> Array:
        """Return (games, players): the index of the agent at each seat."""
        line_ups = np.repeat(rng.choice(self._indices, (games, 1), p=self._probabilities), players, axis=1)
        line_ups[np.arange(games), rng.integers(players, size=games)] = LEARNER
        return line_ups

    def learner_seats(self, players: int) -> float:
        """Return how many seats the learner takes in a game, on average."""
        return float(self._probabilities @ np.where(np.array(self._indices) == LEARNER, players, 1))


def opponent_shares(mix: str) -> dict[str, float]:
    """Read ``"self=0.8,greedy=0.2"``. Shares are relative, and a name without one counts 1."""
    shares: dict[str, float] = {}
    for name, share in (_name_and_share(part.strip()) for part in mix.split(",") if part.strip()):
        name = name.lower() if name.lower() in (SELF, PAST) else name
        if name.isdecimal() and shares:
            raise ArgumentError(f"{shown(mix)} looks like it has a decimal comma: write shares as in self=0.8")
        if name in shares:
            raise ArgumentError(f"opponent {shown(name)} is listed twice")
        shares[name] = real_number(f"the share of {shown(name)}", share, 0, 1e9)
    if not sum(shares.values()):
        raise ArgumentError("opponents needs at least one share above 0, such as self=1")
    return shares


def shares_text(shares: Mapping[str, float]) -> str:
    """Return the text that `opponent_shares` reads."""
    return ",".join(f"{name}={share}" for name, share in shares.items())


def _name_and_share(text: str) -> tuple[str, float]:
    name, mark, share = text.rpartition("=")
    ends_in_option = "?" in name and "=" not in name.replace("&", "?").rpartition("?")[2]
    if not mark or ends_in_option:
        return text, 1.0
    try:
        return name.strip(), float(share)
    except ValueError:
        raise ArgumentError(f"the share of opponent {shown(name)} must be a number, not {shown(share)}") from None
