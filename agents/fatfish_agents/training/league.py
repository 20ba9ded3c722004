"""Who the learner plays against: itself, its past snapshots and other agents."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fatfish_agents.networks.checkpoint import Network
from fatfish_agents.networks.player import NetworkAgent
from fatfish_agents.training.settings import PAST, SELF, Settings, opponent_shares
from fatfish_env import Agent, Games, make_agent
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

SNAPSHOTS = 16
"""How many snapshots a run takes, evenly over its budget, and how many it keeps."""
_ACTIONS_PER_SEAT = 16
_LEARNER = NOBODY


class Table(NamedTuple):
    """A batch of fresh games, with the learner (-1) and its opponents in the line-up."""

    games: Games
    seating: Seating
    line_up: Array


class League:
    """Seats the games of each rollout. `given` supplies agent objects for some of the opponents' names."""

    def __init__(self, settings: Settings, given: dict[str, Agent] | None = None) -> None:
        self.settings, self.shares = settings, opponent_shares(settings.opponents)
        given = given or {}
        self.agents = {name: given.get(name) or make_agent(name) for name in self.shares if name not in (SELF, PAST)}
        self.snapshots: list[Network] = []

    def remember(self, network: Network) -> None:
        """Add a snapshot, and forget the oldest beyond the limit."""
        self.snapshots = [*self.snapshots, network][-SNAPSHOTS:]

    def tables(self, rollout: int, rng: np.random.Generator) -> list[Table]:
        """Deal and seat the games of a rollout; no two rollouts share a deal."""
        settings, agents = self.settings, dict(self.agents)
        if self.snapshots and PAST in self.shares:
            agents[PAST] = NetworkAgent(self.snapshots[rng.integers(len(self.snapshots))], PAST, temperature=1)
        indices = np.array([list(agents).index(name) if name in agents else _LEARNER for name in self.shares])
        chances = np.array(list(self.shares.values())) / sum(self.shares.values())
        count = -(-settings.rollout // (_ACTIONS_PER_SEAT * sum(rules.players for rules in settings.rules)))
        tables, first = [], rollout * count * len(settings.rules)
        for rules, repeats in Counter(settings.rules).items():
            size = count * repeats
            games = Games(rules, seed=settings.seed, stream="train", deal_ids=first + np.arange(size))
            first += size
            line_up = np.repeat(rng.choice(indices, (size, 1), p=chances), rules.players, axis=1)
            line_up[np.arange(size), rng.integers(rules.players, size=size)] = _LEARNER
            tables.append(Table(games, Seating(list(agents.values())), line_up))
        return tables
