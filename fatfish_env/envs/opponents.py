"""The other seats of an environment in which the learner plays one."""

from collections.abc import Sequence

import numpy as np

from fatfish_env.envs.seeds import drawn_seats
from fatfish_env.errors import ArgumentError
from fatfish_env.games import Games
from fatfish_env.players.agent import Agent
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import whole_number

OpponentsLike = AgentLike | Sequence[AgentLike]
"""One agent for all the other seats, or one for each, in playing order after the learner."""


class Opponents:
    """Who sits where in each game of a batch.

    Attributes:
        seating: Asks the opponents for their actions.
        seats: (games,): the learner's seat.
        line_up: (games, players): as `Seating` reads it.
    """

    def __init__(self, opponents: OpponentsLike, seat: int | None, games: Games) -> None:
        players = games.rules.players
        self._seat = None if seat is None else whole_number("seat", seat, 0, players - 1)
        agents, places = _made_once(_one_for_each(opponents, players - 1))
        self._line_ups = np.array([np.roll([NOBODY, *places], learner) for learner in range(players)])
        self.seating = Seating(agents)
        self.seats = np.zeros(len(games), np.int64)
        self.line_up = self._line_ups[self.seats]

    def forget(self) -> None:
        """Have agents with memory spawned anew, so that a seed fixes what they do."""
        self.seating = Seating(self.seating.agents)

    def sit_down(self, games: Games, chosen: Array) -> None:
        """Seat everyone in the chosen games, which have just been dealt."""
        self.seats[chosen] = drawn_seats(games, chosen) if self._seat is None else self._seat
        self.line_up[chosen] = self._line_ups[self.seats[chosen]]


def _one_for_each(opponents: OpponentsLike, count: int) -> list[AgentLike]:
    if isinstance(opponents, str) or not isinstance(opponents, Sequence):
        return [opponents] * count
    if len(opponents) not in (1, count):
        raise ArgumentError(f"opponents must be one agent, or {count}: one for each other seat, not {len(opponents)}")
    return list(opponents) * (count // len(opponents))


def _made_once(wanted: list[AgentLike]) -> tuple[list[Agent], list[int]]:
    """Return the distinct agents, so that each plays all its seats in one batch, and each entry's place among them."""
    keys = [entry if isinstance(entry, str) else id(entry) for entry in wanted]
    distinct = dict(zip(keys, wanted, strict=True))
    return [make_agent(entry) for entry in distinct.values()], [list(distinct).index(key) for key in keys]
