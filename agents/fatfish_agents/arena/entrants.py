"""An agent with its name in the results, made once and sent to wherever its games are played."""

import os
import pickle
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeGuard

from fatfish_agents import migrations
from fatfish_agents.baselines.scripted import ScriptedAgent
from fatfish_agents.runs.folder import weights_hash
from fatfish_agents.runs.processes import pack
from fatfish_env import Agent, make_agent
from fatfish_env.envs.openspiel_adapter import openspiel_adapter
from fatfish_env.errors import AgentError, ArgumentError, escaped, shown
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike, registered, split_options, takes_trust
from fatfish_env.utils.checks import flag

Seeds = AgentLike | Sequence[AgentLike]
"""An agent, or several that were trained alike: a folder with ``seed-0``, ``seed-1`` and so on, or a list."""


@dataclass(frozen=True)
class Entrant:
    """An agent in the arena. `source` is the text from which `make_agent` made it, or None if it came as an object."""

    name: str
    agent: Agent
    source: str | None = None

    @cached_property
    def is_scripted(self) -> bool:
        """Whether it is one of our scripted agents, which make no mistakes and whose move takes microseconds."""
        return isinstance(self.agent, ScriptedAgent) and self.is_ours

    @property
    def is_ours(self) -> bool:
        """Whether its class comes with this package."""
        return type(self.agent).__module__.startswith("fatfish_agents.")

    @cached_property
    def weights(self) -> str | None:
        """The hash of its weights, if it has any."""
        return weights_hash(self.agent)

    def listed(self) -> dict[str, Any]:
        """Return what a contest's settings say of it. A resume compares all of that but the source's path."""
        facts: dict[str, Any] = {"name": self.name, "source": self.source, "weights": self.weights}
        if self.is_ours and (settings := getattr(self.agent, "settings", None)):
            facts["settings"] = settings
        if self.is_ours and (edition := migrations.EDITIONS.get(type(self.agent).__name__)):
            facts["edition"] = edition
        return facts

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
    pairs = list(agents.items()) if isinstance(agents, Mapping) else [(name_of(agent), agent) for agent in agents]
    entrants: list[Entrant] = []
    for name, agent in pairs:
        if not isinstance(name, str):
            raise ArgumentError(f"an agent's name must be text, not {shown(name)}")
        source = source_of(agent)
        if flag("trust", trust, False) and source is not None and takes_trust(source):
            options = split_options(source)[1]
            if "trust" not in options:
                source += "&trust=true" if options else "?trust=true"
            agent = source
        entrants.append(Entrant(free_name(name, (each.name for each in entrants)), make_agent(agent), source))
    return entrants


def seeds_of(agent: Seeds) -> list[AgentLike]:
    """Return the agents in a list or in a folder of seeds, each with the folder's options; else the one agent."""
    if _is_list_of_seeds(agent):
        if not agent:
            raise ArgumentError("a list of seeds needs at least one agent")
        return list(agent)
    one: list[Any] = [agent]
    if (source := source_of(agent)) is None:
        return one
    name, options = split_options(source)
    if not name or name.lower() in registered() or not os.path.isdir(os.path.expanduser(name)):
        return one
    folder = Path(name).expanduser()
    if (folder / "seeds.json").exists() and not (folder / "metrics.csv").exists():  # `train` writes that last.
        raise ArgumentError(
            f"the training in {escaped(name)} has not finished, so some seeds are half trained or missing: "
            "continue it with fatfish train --resume, or name one seed, such as FOLDER/seed-0"
        )
    numbered = []
    for path in folder.glob("seed-*"):
        if found := re.fullmatch(r"seed-(\d+)(\.zip)?", path.name):
            numbered.append((int(found[1]), os.path.join(name, path.name) + source.removeprefix(name)))
    if len(numbered) > 1 and options.get("vec_normalize"):
        raise ArgumentError("vec_normalize fits one model: give the seeds as a list in Python, each with its own file")
    return [seed for _, seed in sorted(numbered)] or one


def _is_list_of_seeds(agent: object) -> TypeGuard[Sequence[AgentLike]]:
    """A list of OpenSpiel's bots is one agent, with a bot for each seat."""
    return isinstance(agent, list | tuple) and openspiel_adapter(agent) is None


def source_of(agent: object) -> str | None:
    """Return the text from which `make_agent` makes an agent, or None for an object."""
    return name_of(agent) if isinstance(agent, str | os.PathLike) else None


def name_of(agent: object) -> str:
    """Return what to call an agent in the results. A folder is never called like a shipped agent."""
    if _is_list_of_seeds(agent):
        return f"{name_of(agent[0])} and {len(agent) - 1} more" if len(agent) > 1 else name_of(agent[0])
    name = agent_name(agent).strip()
    if name.lower() not in registered():
        return name
    if isinstance(agent, str):
        return name.lower()
    return f"./{name}" if isinstance(agent, os.PathLike) else name


def free_name(name: str, names: Iterable[str]) -> str:
    """Return `name`, with `` #2``, `` #3`` and so on after it if it is among the `names` already."""
    taken = set(names)
    return next(each for each in chain([name], (f"{name} #{number}" for number in count(2))) if each not in taken)


def _unpacked(name: str, packed: bytes | None, source: str | None) -> Entrant:
    try:
        if packed is not None:
            return Entrant(name, pickle.loads(packed), source)
    except Exception as cause:
        if source is None:
            raise AgentError(f"a worker cannot load agent {name}: {type(cause).__name__}: {cause}") from cause
    assert source is not None
    return Entrant(name, make_agent(source), source)
