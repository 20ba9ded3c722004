"""From the arguments of `train` to a new or a resumed `Run`, with the agents and the network that they name."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from fatfish_agents import migrations
from fatfish_agents.arena.entrants import enter
from fatfish_agents.networks import architectures
from fatfish_agents.networks.architectures import PICKLED, PICKLED_MARK, Architecture
from fatfish_agents.networks.checkpoint import WEIGHTS, checkpoint_folder, load_network
from fatfish_agents.networks.module_agent import ModuleAgent
from fatfish_agents.networks.modules import MLP, Scorer
from fatfish_agents.networks.player import POLICIES, Network
from fatfish_agents.runs.folder import RunFolder, fingerprint, refuse_changed
from fatfish_agents.training.checks import checked_config, listed, mixed_rules, shares_text
from fatfish_agents.training.config import EXACT, PAST, SELF, SETTINGS
from fatfish_agents.training.optimiser import optimiser_name
from fatfish_agents.training.run import STATE, Run, load_state, read_run
from fatfish_env import Agent, make_agent
from fatfish_env.errors import ArgumentError, FormatError, error_context, escaped, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.formats.rules_file import read_toml
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import is_code_reference, registered, runs_code, split_options
from fatfish_env.utils.checks import flag, one_of

TABLES = ("rules", "players", "licences")
"""The arguments that together make `Config.rules`."""
OBJECT_MARK = " (object)"
"""Ends the stored name of an agent that was given as an object, so that no resume takes it for one with that name."""
_MAY_CHANGE = ("minutes", "steps", "points", "workers")
_EXCLUSIVE = ({"minutes", "steps"}, {"seed", "seeds"})


def prepare(folder: Path, arguments: dict[str, Any], config_file: Path | None, resume: bool, trust: bool) -> Run:
    """Return a new or resumed run, or say why there can be none. Nothing is written."""
    resume = flag("resume", resume, False)
    trust = flag("trust", trust, False)
    given = {one_of("setting", name, [*TABLES, *SETTINGS]): value for name, value in arguments.items()}
    given = {name: value for name, value in given.items() if value is not None}
    chosen = _overridden(_read_config_file(config_file), given) if config_file else dict(given)
    tables = {name: chosen.pop(name) for name in TABLES if name in chosen}
    if {"seed", "seeds"} <= chosen.keys():
        raise ArgumentError("give either seed or seeds")
    if "magnet" in chosen and "kl" not in chosen and not resume:
        raise ArgumentError("a magnet needs the weight of its penalty, such as kl=0.05")
    names = _Names(folder if resume else config_file or folder, set(given), trust)
    chosen = names.replace_objects(chosen)

    if resume:
        run = _resumed(folder, tables, chosen)
    else:
        RunFolder(folder, "run").refuse_used()
        settings = dict(chosen)
        if "start" in chosen:  # It may bring another policy than the default, so `_with_start` checks this setting.
            settings.pop("licence_block", None)
        run = Run(checked_config(mixed_rules(**tables), settings), folder)
    if run.config.start is not None and not all((each / STATE).exists() for each in run.folders.values()):
        run = _with_start(run, chosen, names)
    if run.config.algorithm == "ppo":
        if "width" in chosen and run.config.policy not in POLICIES:
            raise ArgumentError("width is for the scorer and the mlp: give a module's size as nets.py:Net?width=64")
        names.require_trust(run.config.optimiser, "optimiser")
        run = _with_architecture(run, names)
    return _with_agents(run, names)


def _read_config_file(path: Path) -> dict[str, Any]:
    """Return the arguments in a TOML file, or those that repeat a stored run."""
    if path.is_dir() or path.suffix.lower() == ".json":
        config = read_run(path).config
        # Defaults are left out, so that they follow what overrides the file, as the width follows the policy.
        defaults = checked_config(config.rules, {"algorithm": config.algorithm}).settings
        if config.policy is not None:
            defaults["licence_block"] = checked_config(config.rules, {"policy": config.policy}).licence_block
        changed = {name: value for name, value in config.settings.items() if value != defaults[name]}
        if "magnet" in changed:  # which is refused without its weight
            changed["kl"] = config.kl
        return changed | {"algorithm": config.algorithm, "rules": config.rules}
    with error_context(path):
        if not (table := read_toml(path)):
            raise FormatError("it has no settings")
        return keyed(table.items(), [*TABLES, *SETTINGS])


def _overridden(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with the overrides. One of two that exclude each other overrides both."""
    displaced = {name for pair in _EXCLUSIVE if pair & overrides.keys() for name in pair}
    return {name: value for name, value in settings.items() if name not in displaced} | overrides


def _resumed(path: Path, tables: dict[str, Any], chosen: dict[str, Any]) -> Run:
    """Return the stored run with the settings that may change. Refuse a change to any other."""
    folder = RunFolder(path, "run")
    stored = read_run(path)
    saved = stored.config
    if "seed" in chosen and saved.seeds:
        raise ArgumentError(f"{path} holds the runs of several seeds: give no seed, or resume one of its folders")
    folder.refuse_changes(saved.settings, {"algorithm": str(chosen.get("algorithm", saved.algorithm)).lower()})
    config = checked_config(saved.rules, _overridden(saved.settings, chosen))
    wanted = {name: getattr(config, name) for name in chosen if name not in _MAY_CHANGE}
    if "policy" in wanted and architectures.is_same_class(config.policy, saved.policy):
        del wanted["policy"]  # Its file may have moved.
    folder.refuse_changes(_unmarked(saved.settings), _unmarked(wanted))

    with folder.resuming():
        rules = mixed_rules(**{"rules": saved.rules} | tables)
        if set(rules) != set(saved.rules) or ("rules" in tables and rules != saved.rules):
            raise ArgumentError(f"it was begun with other rules: {list(saved.rules)}")
        for each in stored.folders.values():
            if (each / WEIGHTS).exists() and not (each / STATE).exists():
                raise ArgumentError(f"{STATE} is missing: to train on, give --start {each} and another --out")
            if (config.minutes, config.steps) != (saved.minutes, saved.steps):
                state = load_state(each)
                if config.progress(state.steps, state.seconds) >= 1:
                    spent = f"{state.steps:,} steps in {state.seconds / 60:.3g} minutes"
                    raise ArgumentError(f"the budget is the run's total, and {each} has already had {spent}")
    fingerprints = migrations.upgrade_fingerprints(path, stored.fingerprints)
    return replace(stored, config=config, fingerprints=fingerprints, resume=True)


def _unmarked(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: each.replace(OBJECT_MARK, "") if isinstance(each, str) else each for name, each in settings.items()}


def _with_start(run: Run, chosen: dict[str, Any], names: "_Names") -> Run:
    """Return the run with the weights of its `start`, and with that network's shape where none was chosen."""
    config = run.config
    start = names.network(str(config.start), is_class_known=run.resume or "policy" in chosen)
    if (algorithm := "td" if start.policy == "td" else "ppo") != config.algorithm:
        raise ArgumentError(f"start {shown(config.start)} is a network for the algorithm {algorithm}")
    shape: dict[str, Any] = {"width": start.width or None}
    if algorithm == "ppo":
        shape["policy"] = names.architecture.name if names.architecture else start.policy
        shape["licence_block"] = start.licence_block or None
    if not run.resume:
        config = checked_config(config.rules, shape | chosen)
    if config.policy in POLICIES and config.policy != start.policy:
        raise ArgumentError(f"start has the policy {escaped(start.policy)}, unlike this run")
    if start.width not in (0, config.width):
        raise ArgumentError(f"start has the width {start.width}, unlike this run")
    if config.licence_block not in (None, start.licence_block):
        raise ArgumentError(f"start has licence_block={start.licence_block}, unlike this run")
    return replace(run, config=config, start=start.weights)


def _with_architecture(run: Run, names: "_Names") -> Run:
    """Return the run with what makes the module of its `policy`."""
    config = run.config
    first_folder, *_ = run.folders.values()
    if config.policy == "scorer":
        architecture = Architecture("scorer", partial(Scorer, config.width))
    elif config.policy == "mlp":
        architecture = Architecture("mlp", partial(MLP, config.width, bool(config.licence_block)))
    elif names.architecture is not None:
        architecture = names.architecture
    else:
        source = names.source if names.source.is_dir() else names.source.parent
        if not (source / PICKLED).exists() and (first_folder / PICKLED).exists():
            source = first_folder
        architecture = architectures.stored_architecture(config.policy, source, names.trust)
    if run.resume and not architecture.is_shipped:
        with suppress(FormatError):  # A resume needs no checkpoint, but opening one refuses a class that was edited.
            ModuleAgent(load_network(first_folder), architecture, str(first_folder))
    return replace(run, config=replace(config, policy=architecture.name), architecture=architecture)


def _with_agents(run: Run, names: "_Names") -> Run:
    """Return the run with its agents. Note how those play that we do not ship, or on a resume that they still do."""
    config = run.config
    settings = dict.fromkeys(run.shares.keys() - {SELF, PAST}, "opponents")
    if config.active_magnet not in (None, PAST):
        settings[config.magnet] = "magnet"
    agents = {}
    fingerprints = dict(run.fingerprints)
    for name in sorted(settings):
        agents[name] = agent = names.agent(name, settings[name])
        if (key := name.removesuffix(OBJECT_MARK)) in run.fingerprints:
            refuse_changed(name, agent, config.rules[0], run.fingerprints[key])
        elif split_options(name)[0].lower() not in registered() or "network=" in name:
            fingerprints[key] = fingerprint(agent, config.rules[0])
    if config.curve_opponent not in (EXACT, *agents):
        agents[config.curve_opponent] = names.agent(config.curve_opponent, "curve_opponent")
    return replace(run, agents=agents, fingerprints=fingerprints)


@dataclass
class _Names:
    """Gives each object among the settings a name that can be stored, and finds the object for a name."""

    source: Path  # the folder or the file that settings come from, unless they are given
    given: set[str]
    trust: bool  # whether the source may name code
    architecture: Architecture | None = None  # of the policy that was given, or else of the start
    _objects: dict[str, Agent] = field(default_factory=dict)

    def replace_objects(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Return the settings with text in the place of each agent, optimiser and module."""
        named = dict(chosen)
        if not isinstance(chosen.get("opponents", ""), str):
            named["opponents"] = self._league_text(chosen["opponents"])
        for setting in ("curve_opponent", "start", "magnet"):
            if setting in chosen:
                named[setting] = self._name(chosen[setting])
        if "optimiser" in chosen:
            named["optimiser"] = optimiser_name(chosen["optimiser"])
        policy = chosen.get("policy")
        is_class_name = isinstance(policy, str) and (is_code_reference(policy) or policy.endswith(PICKLED_MARK))
        if isinstance(policy, str) and policy.strip().lower() in POLICIES:
            named["policy"] = policy.strip().lower()
        elif policy is not None and ("policy" in self.given or not is_class_name):  # A file's class needs trust first.
            self.architecture = architectures.named_architecture(policy)
            named["policy"] = self.architecture.name
        return named

    def agent(self, name: str, setting: str) -> Agent:
        """Return the agent that a setting names."""
        if name in self._objects:
            return self._objects[name]
        if name.endswith(OBJECT_MARK):
            raise ArgumentError(f"{self.source} cannot store the agent {escaped(name)}: give {setting}= again")
        self.require_trust(name, setting)
        return enter([name], self.trust)[0].agent

    def network(self, name: str, is_class_known: bool) -> Network:
        """Return the network that `start` names. If it is a module whose class is not known, take that class too."""
        folder = None if name in registered() else checkpoint_folder(Path(name).expanduser())
        if folder is not None and is_class_known:
            return load_network(folder)  # The class that the checkpoint names is not imported, so it needs no trust.
        agent = self.agent(name, "start")
        if not isinstance(network := getattr(agent, "network", None), Network):
            raise ArgumentError(f"start must be ppo, td or a run's folder, not {shown(name)}")
        if isinstance(agent, ModuleAgent) and not is_class_known:
            self.architecture = agent.architecture
        return network

    def require_trust(self, text: str, setting: str) -> None:
        """Refuse text from a file that would run code."""
        if setting not in self.given and runs_code(text) and not self.trust:
            raise ArgumentError(f"{self.source} names {shown(text)}, which runs code: allow it with --trust")

    def _name(self, agent: Any) -> str:
        if isinstance(agent, str):
            return agent.strip().lower() if agent.strip().lower() in (SELF, PAST, EXACT) else agent.strip()
        if isinstance(agent, os.PathLike):
            name = agent_name(agent)
            return f"./{name}" if name.lower() in (SELF, PAST, EXACT, *registered()) else name
        return self._keep(agent_name(agent), make_agent(agent))

    def _keep(self, name: str, agent: Agent) -> str:
        """Keep an object, and return its marked name. A comma would end a name in the league's text."""
        name = name.replace(",", ";").strip()
        if name + OBJECT_MARK in self._objects:
            name += f" #{sum(known.startswith(name) for known in self._objects) + 1}"
        self._objects[name + OBJECT_MARK] = agent
        return name + OBJECT_MARK

    def _league_text(self, opponents: Any) -> str:
        """Return the text for a dict of shares, a list of agents or of pairs of agent and share, or one agent."""
        shares = {}
        for each in opponents.items() if isinstance(opponents, Mapping) else listed(opponents):
            agent, share = each if isinstance(each, tuple) and len(each) == 2 else (each, 1)
            if "," in (name := self._name(agent)):
                name = self._keep(name, self.agent(name, "opponents"))
            if name in shares:
                raise ArgumentError(f"opponent {shown(name)} is listed twice")
            shares[name] = share
        return shares_text(shares)
