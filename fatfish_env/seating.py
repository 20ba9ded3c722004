"""Agents at the seats of a batch of games. Environments, matches and training all seat them this way."""

from collections.abc import Iterator, Sequence

import numpy as np

from fatfish_env.agent import Agent, ask
from fatfish_env.engine.state import NO_ACTION, NOBODY, Array
from fatfish_env.games import Games


class Seating:
    """Asks agents for their actions in batches, and keeps one copy for each seat of those with memory.

    A *line-up* is an integer array (games, players) of indices into `agents`. NOBODY (-1) marks a seat that the
    caller plays itself.
    """

    def __init__(self, agents: Sequence[Agent]) -> None:
        self.agents = list(agents)
        self._spawned: dict[tuple[int, int], Agent] = {}

    def at_seat(self, index: int, seat: int) -> Agent:
        """Return the object that plays for an agent at a seat."""
        agent = self.agents[index]
        if not hasattr(agent, "spawn"):
            return agent
        if (index, seat) not in self._spawned:
            self._spawned[index, seat] = agent.spawn()
        return self._spawned[index, seat]

    def on_turn(self, games: Games, line_up: Array) -> Iterator[tuple[int, Agent, Array]]:
        """Yield an agent's index, the object that plays for it, and the games in which that object is on turn."""
        seats = games.current_player
        acting = np.where(seats == NOBODY, NOBODY, line_up[np.arange(len(games)), seats])
        for index, agent in enumerate(self.agents):
            chosen = np.flatnonzero(acting == index)
            if hasattr(agent, "spawn"):
                for seat in np.unique(seats[chosen]).tolist():
                    yield index, self.at_seat(index, seat), chosen[seats[chosen] == seat]
            elif len(chosen):
                yield index, agent, chosen

    def act(self, games: Games, line_up: Array, rng: np.random.Generator) -> Array:
        """Return the action of the agent on turn in each game, or NO_ACTION (-1) where none is."""
        actions = np.full(len(games), NO_ACTION, np.int8)
        for _, agent, chosen in self.on_turn(games, line_up):
            actions[chosen] = ask(agent, games.view(where=chosen), rng)
        return actions

    def play(self, games: Games, line_up: Array, rng: np.random.Generator) -> Array:
        """Let the agents play until each game is over or the caller is on turn. Return the summed rewards."""
        rewards = np.zeros((len(games), games.rules.players), np.float32)
        if len(games) == 1:
            return self._play_one(games, line_up[0].tolist(), rng, rewards)
        while ((actions := self.act(games, line_up, rng)) != NO_ACTION).any():
            rewards += games._apply(actions)
        return rewards

    def _play_one(self, games: Games, line_up: list[int], rng: np.random.Generator, rewards: Array) -> Array:
        """Do what `play` does without sorting games by agent, which for one game costs more than playing it."""
        seats = games._states["seat"]
        while (seat := seats.item()) != NOBODY and line_up[seat] != NOBODY:
            view = games._view(np.zeros(1, np.intp), seats.copy())
            rewards += games._apply(ask(self.at_seat(line_up[seat], seat), view, rng).astype(np.int8))
        return rewards

    def end(self, games: Games, line_up: Array, finished: Array) -> None:
        """Tell the agents that have `end` that the games in the mask `finished` are over. Call it once a game."""
        for index, agent in enumerate(self.agents):
            if hasattr(agent, "spawn") or hasattr(agent, "end"):
                for seat in range(games.rules.players):
                    ended = finished & (line_up[:, seat] == index)
                    if ended.any() and hasattr(player := self.at_seat(index, seat), "end"):
                        player.end(games.view(seat, where=ended))
