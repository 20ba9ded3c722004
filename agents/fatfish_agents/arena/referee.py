"""Plays a batch of games between agents, counts their moves and mistakes, and names the one that misbehaves."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from time import perf_counter

import numpy as np

from fatfish_agents.arena.entrants import Entrant
from fatfish_agents.arena.tallies import MISTAKES, MOVES, SECONDS, Tally
from fatfish_agents.runs.processes import announce, begin_step
from fatfish_env import END_TURN, Agent, Game, Games, Rules, View
from fatfish_env.players.agent import AgentFailure, ask, guard
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

__all__ = ["AgentFailure", "Referee"]

_COMPILE_SECONDS = 120
"""Extra time for the first move that one of our compiled agents makes in a process, in which it may be compiled."""
_has_moved: set[type] = set()


class Referee:
    """Runs the games of one block into `tally`. Under a `move_timeout` it asks for one move at a time, to time each."""

    def __init__(
        self, entrants: Sequence[Entrant], games: Games, line_up: Array, move_timeout: float | None, tally: Tally
    ) -> None:
        self.entrants, self.games, self.line_up = entrants, games, line_up
        self.move_timeout, self.tally = move_timeout, tally
        self.seating = Seating([entrant.agent for entrant in entrants])

    def play(self, rngs: Mapping[int, np.random.Generator]) -> None:
        """Finish all games, with one generator for each agent of the line-up."""
        games, counts = self.games, self.tally.counts
        if self.move_timeout is not None:
            _load_kernels()
        self._spawn_or_end()
        while asked := list(self.seating.on_turn(games, self.line_up)):
            actions = np.full(len(games), END_TURN, np.int8)
            for index, player, chosen in asked:
                began = perf_counter()
                actions[chosen] = answers = self._ask(index, player, chosen, rngs[index])
                counts[index, SECONDS] += perf_counter() - began
                counts[index, MOVES] += len(chosen)
                if not self.entrants[index].is_scripted:
                    counts[index, MISTAKES] += self._count_mistakes(index, chosen, answers)
            games.step(actions)
        self._spawn_or_end()

    def _ask(self, index: int, player: Agent, chosen: Array, rng: np.random.Generator) -> Array:
        entrant, view = self.entrants[index], self.games.view(where=chosen)
        if entrant.is_scripted:
            return player.act(view, rng)
        with self._supervised(index, chosen):
            before = _reported_counts(player)
            if self.move_timeout is None:
                actions = ask(player, view, rng)
            else:
                may_compile = entrant.is_compiled and type(player) not in _has_moved
                _has_moved.add(type(player))
                actions = _ask_singly(player, view, rng, self.move_timeout, may_compile)
            for name, count in _reported_counts(player).items():
                self.tally.reported[index, name] += count - before.get(name, 0)
        return actions

    def _count_mistakes(self, index: int, chosen: Array, actions: Array) -> int:
        masks = self.games.action_mask()
        wrong = np.flatnonzero(~masks[chosen, actions])
        if len(wrong) and self.games.rules.illegal == "raise":
            game, action = chosen[wrong[0]], actions[wrong[0]]
            cause = f"action {action} is a mistake; the legal actions are {np.flatnonzero(masks[game]).tolist()}"
            raise _failure(self.entrants[index].name, self.games, game, cause)
        return len(wrong)

    def _spawn_or_end(self) -> None:
        """Call the agents' `spawn` before the games, or their `end` after them. A call may take as long as a move."""
        for index, entrant in enumerate(self.entrants):
            if not (hasattr(entrant.agent, "spawn") or hasattr(entrant.agent, "end")):
                continue
            if not (is_own := self.line_up == index).any():
                continue
            with self._supervised(index, np.flatnonzero(is_own.any(1))[:1]):
                if self.move_timeout is not None:
                    begin_step(0, self.move_timeout * self.games.rules.players)
                if self.games.done.all():
                    self.seating.end(self.games, np.where(is_own, index, NOBODY), self.games.done)
                else:
                    for seat in np.flatnonzero(is_own.any(0)).tolist():
                        self.seating.at_seat(index, seat)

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


def _ask_singly(player: Agent, view: View, rng: np.random.Generator, seconds: float, may_compile: bool) -> Array:
    actions = np.empty(len(view), np.int8)
    for game, single in enumerate(view):
        begin_step(game, seconds + (_COMPILE_SECONDS if may_compile and game == 0 else 0))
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


@cache
def _load_kernels() -> None:
    """Use what a view offers once, so that no agent's time goes to compiling the engine."""
    view, rng = Games(Rules(), 1, seed=0).view(), np.random.default_rng(0)
    view.observe()
    view.turns()
    games = view.sample(rng)
    games.step(view.action_mask().argmax(1))
    games.play_out(rng)
