"""Who sits at a table: people, and the agents that a command was given."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fatfish_agents.analysis.playouts import DEFAULT_AGENT
from fatfish_env import Agent, ArgumentError, make_agent
from fatfish_env.errors import unknown
from fatfish_env.players.registry import registered

PERSON = "human"


@dataclass(frozen=True)
class Player:
    """The `name` that a seat goes by, and the `agent` that plays it, or None for a person."""

    name: str
    agent: str | None = None


def read_player(text: str) -> Player:
    """Return the person for ``human`` or ``human:Name``, and otherwise the agent that the text names."""
    kind, _, name = text.strip().partition(":")
    return Player(name.strip() or PERSON) if kind.lower() == PERSON else Player(text.strip(), text.strip())


def fill_seats(named: Sequence[Player], players: int) -> list[Player]:
    """Return who sits where. The last agent named, or else the default one, takes the seats that are left."""
    if len(named) > players:
        raise ArgumentError(f"{len(named)} seats are named, people included, for a table of {players}")
    agents = [read_player(DEFAULT_AGENT), *(player for player in named if player.agent)]
    return [*named, *agents[-1:] * (players - len(named))]


class Roster:
    """The agents on offer: the `named` ones, which are made at once, and the shipped ones, made when first needed.

    No other name reaches `make_agent`, so neither a page nor a record can have code loaded.
    """

    def __init__(self, named: Iterable[str]) -> None:
        self._agents = {name: make_agent(name) for name in dict.fromkeys(named)}
        self.named = list(self._agents)
        shipped = [name for name, entry in registered().items() if entry.module.startswith("fatfish_agents.")]
        self.names = list(dict.fromkeys([*self.named, *shipped]))
        self._locks = {name: (threading.Lock(), threading.Lock()) for name in self.names}

    def __getitem__(self, name: str) -> Agent:
        if name not in self.names:
            raise ArgumentError(f"{unknown('agent', name, self.names)}, or name it on the command line")
        if name not in self._agents:
            self._agents[name] = make_agent(name)
        return self._agents[name]

    @contextmanager
    def using(self, name: str) -> Iterator[Agent]:
        """Keep an agent to this thread for a while, since agents need not be thread-safe."""
        agent, (next_in_line, in_use) = self[name], self._locks[name]
        with next_in_line:  # so that a long review cannot take the agent back before one who waits gets it
            in_use.acquire()
        try:
            yield agent
        finally:
            in_use.release()
