"""Plays a batch of games between agents, keeps the tally of them, and names the agent that misbehaves."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

import numpy as np

from fatfish_agents.arena.entrants import Entrant
from fatfish_agents.runs.processes import announce, begin_step
from fatfish_env import Agent, Game, Games, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.contracts import has_memory
from fatfish_env.players.agent import AgentFailure, ask, guard
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

FIGURES = ("win_rate", "margin", "score")
WIN_RATE, MARGIN, SCORE = range(len(FIGURES))
COUNTS = ("games", "mistakes", "moves", "seconds")
GAMES, MISTAKES, MOVES, SECONDS = range(len(COUNTS))
MOMENTS = ("deals", "sum", "sum of squares")
DEALS, SUM, SQUARES = range(len(MOMENTS))
GROUPS = 256
"""The ratings' bootstrap draws among this many groups of deals. A deal's group is its number modulo this."""


@dataclass(frozen=True)
class Tally:
    """Sums over some deals of one matchup, whose size does not grow with the deals.

    Agents are numbered by their places in the matchup's list.

    Attributes:
        moments: (agents, FIGURES, MOMENTS), of an agent's mean figure in each deal that it played.
        counts: (agents, COUNTS). A game counts once for each seat that the agent had in it.
        ahead: (GROUPS, agents, agents): how often a seat of one agent finished ahead of a seat of another, a tie
            counting half. It has no groups unless the matchup is rated.
        differences: (FIGURES, MOMENTS), of the first agent's figure less the second's. Zero unless they are paired.
        reported: What the agents' `reported_counts` grew by, by place and name.
    """

    moments: Array
    counts: Array
    ahead: Array
    differences: Array = field(default_factory=lambda: np.zeros((len(FIGURES), len(MOMENTS))))
    reported: Counter[tuple[int, str]] = field(default_factory=Counter)

    def __add__(self, other: "Tally") -> "Tally":
        reported = self.reported.copy()
        reported.update(other.reported)  # Unlike +, this keeps a count of zero.
        return Tally(
            self.moments + other.moments,
            self.counts + other.counts,
            self.ahead + other.ahead,
            self.differences + other.differences,
            reported,
        )

    def has_same_games(self, other: "Tally") -> bool:
        """Return whether two tallies agree in every sum that the agents' actions decide."""
        same_counts = np.array_equal(self.counts[:, :SECONDS], other.counts[:, :SECONDS])
        return same_counts and np.allclose(self.moments, other.moments, rtol=1e-12, atol=1e-8)

    def rare_deviation(self, *places: int) -> float:
        """Return how many points a rare deal may be from the usual ones: two standard deviations of the score, or 1."""
        deals, total, squares = self.moments[list(places), SCORE].sum(0).tolist()
        variance = max(squares - total**2 / deals, 0) / max(deals - 1, 1)
        return max(2 * math.sqrt(variance), 1.0)

    def add_games(self, games: Games, line_up: Array, deal_ids: Array) -> Array:
        """Count finished games, and return (FIGURES, deals, agents): each agent's mean figures in each deal.

        The games of a deal lie together, and there are as many of them as seats.
        """
        agents = len(self.counts)
        deals = len(games) // games.rules.players
        scores = games.scores
        cells = (line_up.reshape(deals, -1) + agents * np.arange(deals)[:, None]).ravel()

        def by_deal_and_agent(values: Array | None) -> Array:
            return np.bincount(cells, None if values is None else values.ravel(), deals * agents).reshape(deals, agents)

        seats = by_deal_and_agent(None)
        means = np.stack([by_deal_and_agent(values) for values in (games.win_shares, games.margins, scores)])
        means /= np.maximum(seats, 1)
        for figure, values in enumerate(means):
            self.moments[:, figure] += np.stack([(seats > 0).sum(0), values.sum(0), (values**2).sum(0)], axis=1)
        self.counts[:, GAMES] += seats.sum(0)
        if len(self.ahead):
            leads = (np.sign(scores[:, :, None] - scores[:, None, :]) + 1) / 2
            pairs = ((deal_ids % GROUPS)[:, None, None] * agents + line_up[:, :, None]) * agents + line_up[:, None, :]
            ahead = np.bincount(pairs.ravel(), leads.ravel(), self.ahead.size).reshape(self.ahead.shape)
            self.ahead[:] += ahead * (1 - np.eye(agents))
        return means

    def add_differences(self, differences: Array) -> None:
        """Count (FIGURES, deals): how much better the first of two paired agents did in each deal."""
        self.differences[:] += [[len(values), values.sum(), (values**2).sum()] for values in differences]


@dataclass
class Referee:
    """Runs the games of one block into `tally`. Under a `move_timeout` it asks for one move at a time, to time each."""

    entrants: Sequence[Entrant]
    games: Games
    line_up: Array
    move_timeout: float | None
    tally: Tally

    def play(self, rngs: Mapping[int, np.random.Generator]) -> None:
        """Finish all games, with one generator for each agent of the line-up."""
        counts = self.tally.counts
        seating = Seating([entrant.agent for entrant in self.entrants])
        self._spawn_or_end(seating)
        while asked := list(seating.on_turn(self.games, self.line_up)):
            actions = np.full(len(self.games), NO_ACTION, np.int8)  # for the games that wait to be asked in a batch
            for index, player, chosen in asked:
                began = perf_counter()
                actions[chosen] = answers = self._ask(index, player, chosen, rngs[index])
                counts[index, SECONDS] += perf_counter() - began
                counts[index, MOVES] += len(chosen)
                if not self.entrants[index].is_scripted:
                    counts[index, MISTAKES] += self._count_mistakes(index, chosen, answers)
            self.games._apply(actions)
        self._spawn_or_end(seating)

    def _ask(self, index: int, player: Agent, chosen: Array, rng: np.random.Generator) -> Array:
        entrant = self.entrants[index]
        view = self.games.view(where=chosen)
        if entrant.is_scripted:
            return player.act(view, rng)
        with self._supervised(index, chosen):
            before = _reported_counts(player)
            if self.move_timeout is None:
                actions = ask(player, view, rng)
            else:
                actions = _ask_singly(player, view, rng, self.move_timeout)
            for name, count in _reported_counts(player).items():
                self.tally.reported[index, name] += count - before.get(name, 0)
        return actions

    def _count_mistakes(self, index: int, chosen: Array, actions: Array) -> int:
        masks = self.games.action_mask()
        wrong = np.flatnonzero(~masks[chosen, actions])
        if len(wrong) and self.games.rules.illegal == "raise":
            game = chosen[wrong[0]]
            legal = np.flatnonzero(masks[game]).tolist()
            cause = f"action {actions[wrong[0]]} is a mistake; the legal actions are {legal}"
            raise _failure(self.entrants[index].name, self.games, game, cause)
        return len(wrong)

    def _spawn_or_end(self, seating: Seating) -> None:
        """Call the agents' `spawn` before the games, or their `end` after them. A call may take as long as a move."""
        for index, entrant in enumerate(self.entrants):
            if not has_memory(entrant.agent) or not (is_own := self.line_up == index).any():
                continue
            with self._supervised(index, np.flatnonzero(is_own.any(1))[:1]):
                if self.move_timeout is not None:
                    begin_step(0, self.move_timeout * self.games.rules.players)
                if self.games.done.all():
                    seating.end(self.games, np.where(is_own, index, NOBODY), self.games.done)
                else:
                    for seat in np.flatnonzero(is_own.any(0)).tolist():
                        seating.at_seat(index, seat)

    @contextmanager
    def _supervised(self, index: int, chosen: Array) -> Iterator[None]:
        """Give a failure in the block the entrant's name and the true position, also if this process dies or hangs."""
        make_failure = partial(_failure, self.entrants[index].name, self.games[chosen])
        announce(make_failure)
        try:
            yield
        except AgentFailure as failure:
            raise make_failure(failure.game, failure.cause) from failure.__cause__
        finally:
            announce(None)


def _ask_singly(player: Agent, view: View, rng: np.random.Generator, seconds: float) -> Array:
    actions = np.empty(len(view), np.int8)
    for game, single in enumerate(view):
        begin_step(game, seconds)
        try:
            actions[game] = ask(player, single, rng)[0]
        except AgentFailure as failure:
            failure.game = game
            raise
    return actions


def _reported_counts(player: Agent) -> dict[str, int]:
    with guard(player, "reported_counts"):
        return {str(name): int(count) for name, count in getattr(player, "reported_counts", {}).items()}


def _failure(name: str, games: Games, game: int, cause: str) -> AgentFailure:
    """Return an agent's failure in one of the games that it was asked about; -1 stands for an unknown one."""
    if game < 0 and len(games) > 1:
        cause += f" (in a batch of {len(games)} games, of which this is the first)"
    return AgentFailure(name, Game.from_games(games, max(game, 0)).to_text(), cause)
