"""From the arguments of `train`, and from the folder of a run that is resumed, to a `Plan`. Nothing is written here."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fatfish_agents.arena.blocks import MAX_DEALS
from fatfish_agents.arena.entrants import enter
from fatfish_agents.networks.architectures import Architecture, is_same_class, named_architecture, stored_architecture
from fatfish_agents.networks.checkpoint import WEIGHTS, checkpoint_folder, load_network
from fatfish_agents.networks.module_agent import ModuleAgent
from fatfish_agents.networks.modules import MLP, Scorer
from fatfish_agents.networks.player import POLICIES, Network
from fatfish_agents.runs.fingerprints import fingerprint, refuse_changed
from fatfish_agents.training import run_folder
from fatfish_agents.training.league import PAST, SELF, opponent_shares, shares_text
from fatfish_agents.training.optimiser import optimiser_factory, optimiser_name
from fatfish_agents.training.plan import Callback, Plan
from fatfish_agents.training.run_folder import Stored
from fatfish_agents.training.settings import EXACT, NAMES, Settings
from fatfish_agents.training.state import load_state
from fatfish_env import Agent, Rules, make_agent
from fatfish_env.errors import ArgumentError, FormatError, shown
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import registered, runs_code, split_options
from fatfish_env.rules import resolve_rules
from fatfish_env.utils.checks import one_of, whole_number

OBJECT_MARK = " (object)"
"""Ends the stored name of an agent that was given as an object, so that no resume takes it for one with that name."""


@dataclass
class Request:
    """What the user asked for.

    Attributes:
        tables: The arguments ``rules``, ``players`` and ``licences``.
        chosen: The settings that were given, so that a resume can fill in the rest.
        stored: What the folder says, if the run is resumed.
    """

    folder: Path
    tables: dict[str, Any]
    chosen: dict[str, Any]
    stored: Stored | None
    trust: bool

    def __post_init__(self) -> None:
        """Put a name in the place of each object among the settings, and keep the object."""
        chosen = {one_of("setting", name, NAMES): value for name, value in self.chosen.items() if value is not None}
        self.chosen, self.objects = chosen, dict[str, Agent]()
        self.architecture: Architecture | None = None
        if "opponents" in chosen and not isinstance(chosen["opponents"], str):
            chosen["opponents"] = self._named_league(chosen["opponents"])
        for name in sorted(chosen.keys() & {"curve_opponent", "start"}):
            chosen[name] = self._name(chosen[name])
        if "optimiser" in chosen:
            chosen["optimiser"] = optimiser_name(chosen["optimiser"])
        if isinstance(policy := chosen.get("policy"), str) and policy.strip().lower() in POLICIES:
            chosen["policy"] = policy.strip().lower()
        elif policy is not None:
            self.architecture = named_architecture(policy)
            chosen["policy"] = self.architecture.name

    def plan(self, *, device: str, deals: int, progress: bool, callback: Callback | None) -> Plan:
        """Return the plan of the new or resumed run, or say why there can be none."""
        deals = whole_number("deals", deals, 0, MAX_DEALS)
        if not (callback is None or callable(callback)):
            raise ArgumentError(f"callback must be a function of the metrics and the agent, not {shown(callback)}")
        if self.stored is None:
            run_folder.refuse_used(self.folder)
            settings = Settings(mixed_rules(**self.tables), **self.chosen)
        else:
            settings = self._resumed_settings(self.stored)
        start = self._start(settings)
        if start is not None and self.stored is None:
            settings = self._shaped_like(start, settings)
        if "width" in self.chosen and settings.policy not in POLICIES:
            raise ArgumentError("width is for the scorer and the mlp: give a module's size as nets.py:Net?width=64")
        names = [name for name in opponent_shares(settings.opponents) if name not in (SELF, PAST)]
        agents = {name: self._agent(name, "opponents") for name in names}
        fingerprints = self._fingerprints(agents, settings.rules[0])
        if settings.curve_opponent != EXACT:
            agents[settings.curve_opponent] = self._agent(settings.curve_opponent, "curve_opponent")
        self._require_trust(settings.optimiser, "optimiser")
        architecture = self._architecture(settings)
        if self.stored is not None and not architecture.is_shipped:
            folder = self._run_folders()[0]
            with suppress(FormatError):  # A resume does not need the checkpoint. Opening it refuses an edited class.
                ModuleAgent(load_network(folder), architecture, str(folder))
        return Plan(
            settings,
            architecture,
            optimiser_factory(settings.optimiser),
            agents,
            fingerprints,
            None if start is None else start.weights,
            self.folder,
            resume=self.stored is not None,
            device=device,
            deals=deals,
            progress=progress,
            callback=callback,
        )

    def _name(self, agent: Any) -> str:
        if isinstance(agent, str):
            return agent.strip().lower() if agent.strip().lower() in (SELF, PAST, EXACT) else agent.strip()
        name = agent_name(agent)
        if isinstance(agent, os.PathLike):
            return f"./{name}" if name.lower() in (SELF, PAST, EXACT, *registered()) else name
        name = name.replace(",", ";").strip()
        namesakes = sum(known.startswith(name) for known in self.objects)
        name += f" #{namesakes + 1}" * (name + OBJECT_MARK in self.objects) + OBJECT_MARK
        self.objects[name] = make_agent(agent)
        return name

    def _named_league(self, opponents: Any) -> str:
        """Return the text for a dict of shares, a list of agents or of pairs of agent and share, or one agent."""
        listed = opponents if isinstance(opponents, list | tuple) else [opponents]
        pairs = [each if isinstance(each, tuple) and len(each) == 2 else (each, 1) for each in listed]
        shares = {}
        for agent, share in opponents.items() if isinstance(opponents, Mapping) else pairs:
            name = self._name(agent)
            if "," in name:  # which the text cannot hold, so the agent counts as an object
                self.objects[name.replace(",", ";") + OBJECT_MARK] = enter([name], self.trust)[0].agent
                name = name.replace(",", ";") + OBJECT_MARK
            if name in shares:
                raise ArgumentError(f"opponent {shown(name)} is listed twice")
            shares[name] = share
        return shares_text(shares)

    def _agent(self, name: str, setting: str) -> Agent:
        if name in self.objects:
            return self.objects[name]
        if name.endswith(OBJECT_MARK):
            raise ArgumentError(f"{self.folder} cannot store the agent {name}: to resume, give {setting}= again")
        self._require_trust(name, setting)
        return enter([name], self.trust)[0].agent

    def _require_trust(self, text: str, setting: str) -> None:
        if setting not in self.chosen and runs_code(text) and not self.trust:
            raise ArgumentError(f"{self.folder} names {shown(text)}, which runs code: allow it with --trust")

    def _fingerprints(self, opponents: dict[str, Agent], rules: Rules) -> dict[str, str | None]:
        """Note how the opponents that we do not ship play, or on a resume check that they still do."""
        saved = {} if self.stored is None else self.stored.fingerprints
        fingerprints = dict(saved)
        for name, agent in opponents.items():
            if _unmarked(name) in saved:
                refuse_changed(name, agent, rules, saved[_unmarked(name)])
            elif split_options(name)[0].lower() not in registered() or "network=" in name:
                fingerprints[_unmarked(name)] = fingerprint(agent, rules)
        return fingerprints

    def _architecture(self, settings: Settings) -> Architecture:
        if settings.policy == "scorer":
            return Architecture("scorer", partial(Scorer, settings.width))
        if settings.policy == "mlp":
            return Architecture("mlp", partial(MLP, settings.width, bool(settings.licence_block)))
        if self.architecture is not None and self.architecture.name == settings.policy:
            return self.architecture
        return stored_architecture(settings.policy, self.stored.folder if self.stored else self.folder, self.trust)

    def _run_folders(self) -> list[Path]:
        seeds = self.stored.seeds if self.stored else []
        return [run_folder.seed_folder(self.folder, seed) for seed in seeds] or [self.folder]

    def _start(self, settings: Settings) -> Network | None:
        """Return the network that the run starts from, unless it has begun. A module's class comes along."""
        if settings.start is None or all((folder / run_folder.STATE).exists() for folder in self._run_folders()):
            return None
        folder = None if settings.start in registered() else checkpoint_folder(Path(settings.start).expanduser())
        if folder is not None and (self.architecture is not None or self.stored is not None):
            return load_network(folder)  # The class is known, so the one that the checkpoint names needs no trust.
        agent = self._agent(settings.start, "start")
        if not isinstance(network := getattr(agent, "network", None), Network):
            raise ArgumentError(f"start must be ppo or a run's folder, not {shown(settings.start)}")
        self.architecture = self.architecture or getattr(agent, "architecture", None)
        return network

    def _shaped_like(self, start: Network, settings: Settings) -> Settings:
        shape: dict[str, Any] = {"policy": self.architecture.name if self.architecture else start.policy}
        shape |= {"width": start.width} if start.width else {}
        wanted = Settings(settings.rules, **shape | self.chosen)
        if start.licence_block and "licence_block" not in self.chosen:
            wanted = replace(wanted, licence_block=True)
        is_built_in = wanted.policy in POLICIES
        if (is_built_in and (wanted.policy, wanted.width) != (start.policy, start.width)) or (
            wanted.licence_block != start.licence_block
        ):
            size, licences = (
                f" of width {start.width}" * bool(start.width),
                "with" if start.licence_block else "without",
            )
            raise ArgumentError(f"start is a {start.policy}{size} {licences} licences, unlike this run")
        return wanted

    def _resumed_settings(self, stored: Stored) -> Settings:
        budget: dict[str, Any] = {"minutes": None, "steps": None} if self.chosen.keys() & {"minutes", "steps"} else {}
        wanted = replace(stored.settings, **budget | self.chosen)
        for name in sorted(self.chosen.keys() - budget.keys()):
            new, old = getattr(wanted, name), getattr(stored.settings, name)
            is_same = is_same_class(new, old) if name == "policy" else _unmarked(new) == _unmarked(old)
            if not is_same:
                raise ArgumentError(f"cannot resume {self.folder} with {name}={new}: it was begun with {name}={old}")
        if not _agree(wanted.rules, **self.tables):
            raise ArgumentError(f"cannot resume {self.folder} with other rules: it was begun with {list(wanted.rules)}")
        for folder in self._run_folders():
            if (folder / WEIGHTS).exists() and not (folder / run_folder.STATE).exists():
                raise ArgumentError(
                    f"cannot resume {folder} without its {run_folder.STATE}: to train on from its network, "
                    f"give --start {folder} and another --out"
                )
            if (wanted.minutes, wanted.steps) != (stored.settings.minutes, stored.settings.steps):
                spent = load_state(folder).counters
                if wanted.progress(spent.steps, spent.seconds) >= 1:
                    done = f"{spent.steps:,} steps in {spent.seconds / 60:.3g} minutes"
                    raise ArgumentError(f"the budget is the run's total, and {folder} has already had {done}")
        return wanted


def _unmarked(setting: Any) -> Any:
    """Version 1 stored an object's name without the mark."""
    return setting.replace(OBJECT_MARK, "") if isinstance(setting, str) else setting


def mixed_rules(rules: Any, players: Any, licences: Any) -> tuple[Rules, ...]:
    """Return every combination. A list is a mix, except that a list of licences' names is one choice."""
    is_mix = isinstance(licences, list | tuple) and any(isinstance(item, int | list | tuple) for item in licences)
    return tuple(
        resolve_rules(base, players=count, licences=choice)
        for base in _options(rules)
        for count in _options(players)
        for choice in (licences if is_mix else [licences])
    )


def _options(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _agree(stored: tuple[Rules, ...], rules: Any, players: Any, licences: Any) -> bool:
    """Return whether what was said of the rules holds for the stored ones."""
    if rules is not None:
        return mixed_rules(rules, players, licences) == stored
    return set(mixed_rules(stored, players, licences)) == set(stored)
