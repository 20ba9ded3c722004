"""Plays a batch of games between agents, counts their moves and mistakes, and names the one that misbehaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from time import perf_counter

import numpy as np

from fatfish_agents.arena.entrants import Entrant
from fatfish_agents.arena.tallies import MISTAKES, MOVES, SECONDS
from fatfish_agents.parallel.processes import announce, begin_step
from fatfish_env import Agent, FatFishError, Game, Games, Rules
from fatfish_env.actions import NO_ACTION
from fatfish_env.players.agent import AgentFailure, ask
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

_COMPILE_SECONDS = 120
"""Extra time for the first move that one of our own agents makes in a process, since it may compile its kernels."""
_has_moved: set[type] = set()


__all__ = ["AgentFailure", "Referee"]


@dataclass(frozen=True)
class _Blame:
    """Makes the failure of an agent in one of the games that it was asked about; -1 stands for an unknown one."""

    name: str
    games: Games

    def __call__(self, game: int, cause: str) -> AgentFailure:
        if game < 0 and len(self.games) > 1:
            cause += f" (in a batch of {len(self.games)} games, of which this is the first)"
        return AgentFailure(self.name, Game.from_games(self.games, max(game, 0)).to_text(), cause)


class Referee:
    """Runs the games of one block. Under a `move_timeout` it asks for one move at a time, so that each is timed."""

    def __init__(self, entrants: Sequence[Entrant], games: Games, line_up: Array, move_timeout: float | None) -> None:
        self.entrants, self.games, self.line_up, self.move_timeout = entrants, games, line_up, move_timeout
        self.seating = Seating([entrant.agent for entrant in entrants])

    def play(self, rngs: Sequence[np.random.Generator], counts: Array) -> None:
        """Finish all games, with one generator for each agent, and add to the `Tally`'s `counts`."""
        games = self.games
        if self.move_timeout is not None:
            _load_kernels()
        self._call_memories(is_over=False)
        while True:
            actions = np.full(len(games), NO_ACTION, np.int8)
            asked = list(self.seating.on_turn(games, self.line_up))
            if not asked:
                break
            for index, player, chosen in asked:
                began = perf_counter()
                actions[chosen] = answers = self._ask(self.entrants[index], player, chosen, rngs[index])
                counts[index, SECONDS] += perf_counter() - began
                counts[index, MOVES] += len(chosen)
                if not self.entrants[index].is_scripted:
                    counts[index, MISTAKES] += self._count_mistakes(self.entrants[index], chosen, answers)
            games._apply(actions)
        self._call_memories(is_over=True)

    def _ask(self, entrant: Entrant, player: Agent, chosen: Array, rng: np.random.Generator) -> Array:
        if entrant.is_scripted:
            return player.act(self.games.view(where=chosen), rng)
        blame = _Blame(entrant.name, self.games[chosen])
        announce(blame)
        view, first = self.games.view(where=chosen), 0
        try:
            if self.move_timeout is None:
                actions = ask(player, view, rng)
            else:
                actions = np.empty(len(chosen), np.int8)
                for first, single in enumerate(view):
                    may_compile = entrant.is_ours and type(player) not in _has_moved
                    _has_moved.add(type(player))
                    begin_step(first, self.move_timeout + _COMPILE_SECONDS * may_compile)
                    actions[first] = ask(player, single, rng)[0]
        except AgentFailure as failure:
            raise blame(first + failure.game, failure.cause) from failure.__cause__
        announce(None)
        return actions

    def _count_mistakes(self, entrant: Entrant, chosen: Array, actions: Array) -> int:
        masks = self.games.action_mask()
        wrong = np.flatnonzero(~masks[chosen, actions])
        if len(wrong) and self.games.rules.illegal == "raise":
            game, action = chosen[wrong[0]], actions[wrong[0]]
            cause = f"action {action} is a mistake; the legal actions are {np.flatnonzero(masks[game]).tolist()}"
            raise _Blame(entrant.name, self.games[game])(0, cause)
        return len(wrong)

    def _call_memories(self, is_over: bool) -> None:
        """Call `spawn` before the games or `end` after them. Each call may take as long as a move."""
        for index, entrant in enumerate(self.entrants):
            if not (hasattr(entrant.agent, "spawn") or hasattr(entrant.agent, "end")):
                continue
            own_seats = np.where(self.line_up == index, index, NOBODY)
            if not len(played := np.flatnonzero((own_seats == index).any(1))):
                continue
            blame = _Blame(entrant.name, self.games[played[:1]])
            announce(blame)
            if self.move_timeout is not None:
                begin_step(0, self.move_timeout * self.games.rules.players)
            try:
                if is_over:
                    self.seating.end(self.games, own_seats, self.games.done)
                else:
                    for seat in np.flatnonzero((own_seats == index).any(0)).tolist():
                        self.seating.at_seat(index, seat)
            except AgentFailure as failure:
                raise blame(0, failure.cause) from failure.__cause__
            except (Exception, SystemExit) as cause:
                raise blame(0, f"in {'end' if is_over else 'spawn'}(), {_described(cause)}") from cause
            announce(None)


def _described(cause: BaseException) -> str:
    return str(cause) if isinstance(cause, FatFishError) else f"{type(cause).__name__}: {cause}"


@cache
def _load_kernels() -> None:
    """Use what a view offers once, so that no agent's time goes to compiling the engine."""
    view, rng = Games(Rules(), 1, seed=0).view(), np.random.default_rng(0)
    view.observe()
    view.turns()
    games = view.sample(rng)
    games.step(view.action_mask().argmax(1))
    games.play_out(rng)
