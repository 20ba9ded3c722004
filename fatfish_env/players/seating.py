"""Agents at the seats of a batch of games. Environments, matches and training all seat them this way."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from fatfish_env.actions import NO_ACTION
from fatfish_env.batch import ONE_NUMBER, ONLY_GAME
from fatfish_env.contracts import Agent, Ending, Spawning, has_memory, is_batched
from fatfish_env.errors import ArgumentError
from fatfish_env.games import Games
from fatfish_env.players.agent import ask, call
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array


class Seating:
    """Asks agents for their actions in batches, and keeps one copy for each seat of those with memory.

    A *line-up* is an integer array (games, players) of indices into `agents`. NOBODY (-1) marks a seat that the
    caller plays itself.
    """

    def __init__(self, agents: Sequence[Agent]) -> None:
        self.agents = list(agents)
        self._spawned: dict[tuple[int, int], Agent] = {}

    @cached_property
    def _is_spawning(self) -> list[bool]:
        """Asked once for each agent, since it would slow a single game's every step."""
        return [isinstance(agent, Spawning) for agent in self.agents]

    @cached_property
    def _with_memory(self) -> list[int]:
        return [index for index, agent in enumerate(self.agents) if has_memory(agent)]

    @cached_property
    def batched(self) -> list[int]:
        """The indices of the agents that want to be asked about as many games at once as possible."""
        return [index for index, agent in enumerate(self.agents) if is_batched(agent)]

    def with_more(self, agents: Iterable[Agent]) -> "Seating":
        """Return a seating with further agents after these. Those with memory keep it."""
        extended = Seating([*self.agents, *agents])
        extended._spawned = dict(self._spawned)
        return extended

    def only(self, indices: Sequence[int]) -> "Seating":
        """Return a seating of some of the agents, in this order. Those with memory keep it."""
        kept = Seating([self.agents[index] for index in indices])
        places = {old: new for new, old in enumerate(indices)}
        kept._spawned = {(places[old], seat): agent for (old, seat), agent in self._spawned.items() if old in places}
        return kept

    def at_seat(self, index: int, seat: int) -> Agent:
        """Return the object that plays for an agent at a seat."""
        agent = self.agents[index]
        if not self._is_spawning[index]:
            return agent
        if (index, seat) not in self._spawned:
            self._spawned[index, seat] = call(agent, "spawn")
        return self._spawned[index, seat]

    def on_turn(self, games: Games, line_up: Array) -> Iterator[tuple[int, Agent, Array]]:
        """Yield an agent's index, the object that plays for it, and the games in which that object is on turn.

        Games in which a batched agent begins a turn are left out for as long as any other game can go on.
        """
        if len(self.agents) == 1 and not line_up.any():  # One agent has every seat, as in self-play.
            waiting = np.flatnonzero(~games.done)
            return self._due(games, waiting, np.zeros(len(waiting), np.int8))
        return self._due(games, *_waiting(games, line_up, np.arange(len(games))))

    def _due(self, games: Games, waiting: Array, acting: Array) -> Iterator[tuple[int, Agent, Array]]:
        if self.batched:
            goes_on = ~np.isin(acting, self.batched) | (games.laid[waiting] > 0)
            if goes_on.any():
                return self._grouped(games, waiting[goes_on], acting[goes_on])
        return self._grouped(games, waiting, acting)

    def _grouped(self, games: Games, waiting: Array, acting: Array) -> Iterator[tuple[int, Agent, Array]]:
        for index, agent in enumerate(self.agents):
            chosen = waiting[acting == index]
            if self._is_spawning[index]:
                seats = games._states["seat"][chosen]
                for seat in np.unique(seats).tolist():
                    yield index, self.at_seat(index, seat), chosen[seats == seat]
            elif len(chosen):
                yield index, agent, chosen

    def act(self, games: Games, line_up: Array, rng: np.random.Generator) -> Array:
        """Return the action of the agent on turn in each game, or NO_ACTION (-1) where none is."""
        return _actions(games, self._grouped(games, *_waiting(games, line_up, np.arange(len(games)))), rng)

    def play(self, games: Games, line_up: Array, rng: np.random.Generator) -> Array:
        """Let the agents play until each game is over or the caller is on turn. Return the summed rewards."""
        rewards = np.zeros((len(games._states), games.rules.players), np.float32)
        is_single = len(rewards) == 1
        listed = line_up[0].tolist() if is_single else [line_up.min(initial=0), line_up.max(initial=NOBODY)]
        if min(listed) < NOBODY or max(listed) >= len(self.agents):
            raise ArgumentError(f"a line-up holds -1, or indices into the {len(self.agents)} agents")
        if is_single:
            return self._play_one(games, listed, rng, rewards)
        waiting, acting = _waiting(games, line_up, np.arange(len(games)))
        while len(waiting):
            rewards += games._apply(_actions(games, self._due(games, waiting, acting), rng))
            waiting, acting = _waiting(games, line_up, waiting)
        return rewards

    def _play_one(self, games: Games, line_up: list[int], rng: np.random.Generator, rewards: Array) -> Array:
        """Do what `play` does without sorting games by agent, which for one game costs more than playing it."""
        seats = games._states["seat"]
        while (seat := seats.item()) != NOBODY and line_up[seat] != NOBODY:
            actions = ask(self.at_seat(line_up[seat], seat), games._view(ONLY_GAME, ONE_NUMBER[seat]), rng)
            rewards += games._apply(ONE_NUMBER[actions.item()])
        return rewards

    def end(self, games: Games, line_up: Array, finished: Array) -> None:
        """Tell the agents that have `end` that the games in the mask `finished` are over. Call it once a game."""
        for index in self._with_memory:
            for seat in range(games.rules.players):
                ended = finished & (line_up[:, seat] == index)
                if ended.any() and isinstance(player := self.at_seat(index, seat), Ending):
                    call(player, "end", games.view(seat, where=ended))


def _waiting(games: Games, line_up: Array, among: Array) -> tuple[Array, Array]:
    """Return those of some games in which an agent is on turn, and its index in each."""
    seats = games._states["seat"][among]
    acting = line_up[among, seats]
    places = (np.minimum(seats, acting) != NOBODY).nonzero()[0]
    return among[places], acting[places]


def _actions(games: Games, groups: Iterator[tuple[int, Agent, Array]], rng: np.random.Generator) -> Array:
    actions = np.full(len(games), NO_ACTION, np.int8)
    seats = games._states["seat"]
    for _, agent, chosen in groups:
        actions[chosen] = ask(agent, games._view(chosen, seats[chosen]), rng)
    return actions
