"""An agent with its name in the results, made once and sent to wherever its games are played."""

import os
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from fatfish_agents.baselines.scripted import ScriptedAgent
from fatfish_agents.runs.processes import pack
from fatfish_env import Agent, make_agent
from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike, registered, split_options, takes_trust

_COMPILED_PACKAGES = ("fatfish_agents.baselines.scripted", "fatfish_agents.networks.", "fatfish_agents.search.")


@dataclass(frozen=True)
class Entrant:
    """An agent in the arena. `source` is the text from which `make_agent` made it, or None if it came as an object."""

    name: str
    agent: Agent
    source: str | None = None

    @property
    def is_scripted(self) -> bool:
        """Whether it is one of our scripted agents, which make no mistakes and whose move takes microseconds."""
        return isinstance(self.agent, ScriptedAgent) and self.is_compiled

    @property
    def is_compiled(self) -> bool:
        """Whether it is one of our agents that run compiled code."""
        return type(self.agent).__module__.startswith(_COMPILED_PACKAGES)

    @property
    def is_repeatable(self) -> bool:
        """False if the agent says that the same deals and random numbers may give other games."""
        return bool(getattr(self.agent, "repeatable", True))

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel as the made agent, weights and all. One that cannot is made anew from its source on arrival."""
        try:
            return _unpacked, (self.name, pack(self.agent), self.source)
        except Exception as cause:
            if self.source is None:
                raise AgentError(
                    f"agent {self.name} cannot be sent to another process ({type(cause).__name__}: {cause}): "
                    "name it as module:attribute or file.py:attribute"
                ) from cause
            return _unpacked, (self.name, None, self.source)


def enter(agents: Iterable[AgentLike] | Mapping[str, AgentLike], trust: bool = False) -> list[Entrant]:
    """Make agents, and give them distinct names: the keys of a mapping, or else their own."""
    pairs = list(agents.items()) if isinstance(agents, Mapping) else [(_name(agent), agent) for agent in agents]
    entrants: list[Entrant] = []
    for name, agent in pairs:
        if not isinstance(name, str):
            raise ArgumentError(f"an agent's name must be text, not {shown(name)}")
        source = _name(agent) if isinstance(agent, str | os.PathLike) else None
        if trust and source is not None and takes_trust(source):
            options = split_options(source)[1]
            agent = source = source if "trust" in options else f"{source}{'&' if options else '?'}trust=true"
        entrants.append(Entrant(free_name(name, entrants), make_agent(agent), source))
    return entrants


def free_name(name: str, entrants: Iterable[Entrant]) -> str:
    """Return `name`, with `` #2``, `` #3`` and so on after it if an entrant has it already."""
    taken = {entrant.name for entrant in entrants}
    return next(each for each in chain([name], (f"{name} #{number}" for number in count(2))) if each not in taken)


def _name(agent: AgentLike) -> str:
    name = agent_name(agent).strip()
    if isinstance(agent, str):
        return name.lower() if name.lower() in registered() else name
    return f"./{name}" if isinstance(agent, os.PathLike) and name.lower() in registered() else name


def _unpacked(name: str, packed: bytes | None, source: str | None) -> Entrant:
    try:
        if packed is not None:
            return Entrant(name, pickle.loads(packed), source)
    except Exception as cause:
        if source is None:
            raise AgentError(f"a worker cannot load agent {name}: {type(cause).__name__}: {cause}") from cause
    assert source is not None
    return Entrant(name, make_agent(source), source)
