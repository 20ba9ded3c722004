"""From the arguments of `train`, a config file or a stored run, to a checked `Config` and the objects that it names."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from fatfish_agents import migrations
from fatfish_agents.arena.entrants import enter
from fatfish_agents.networks.architectures import (
    PICKLED,
    PICKLED_MARK,
    Architecture,
    is_same_class,
    named_architecture,
    stored_architecture,
)
from fatfish_agents.networks.checkpoint import (
    RUN_FORMAT,
    RUN_SETTINGS,
    RUN_VERSION,
    WEIGHTS,
    checkpoint_folder,
    load_network,
)
from fatfish_agents.networks.module_agent import ModuleAgent
from fatfish_agents.networks.modules import MLP, Scorer
from fatfish_agents.networks.player import POLICIES, Network, Weights
from fatfish_agents.runs.folder import RunFolder, fingerprint, refuse_changed, rules_data, versions
from fatfish_agents.training.config import (
    DEFAULT_MINUTES,
    EXACT,
    LEARNERS,
    PAST,
    SELF,
    SETTINGS,
    Config,
    Schedule,
    Seeds,
)
from fatfish_agents.training.league import opponent_shares, shares_text
from fatfish_agents.training.optimiser import optimiser_name
from fatfish_agents.training.state import STATE, load_state
from fatfish_env import Agent, Rules, make_agent
from fatfish_env.errors import ArgumentError, FormatError, error_context, escaped, shown
from fatfish_env.formats.reading import keyed
from fatfish_env.formats.rules_file import read_toml
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import is_code_reference, registered, runs_code, split_options
from fatfish_env.rules import resolve_rules, rules_from_table
from fatfish_env.utils.checks import flag, one_of, real_number, whole_number
from fatfish_env.utils.files import read_json, write_atomically, write_json

SEEDS = "seeds.json"
"""In place of ``run.json``, in a folder that holds one run for each of several seeds."""
TABLES = ("rules", "players", "licences")
"""The arguments that together make `Config.rules`."""
OBJECT_MARK = " (object)"
"""Ends the stored name of an agent that was given as an object, so that no resume takes it for one with that name."""
_MAY_CHANGE = ("minutes", "steps", "points", "workers")
_EXCLUSIVE = ({"minutes", "steps"}, {"seed", "seeds"})

Callback = Callable[[dict[str, float], Any], object]


@dataclass(frozen=True)
class Run:
    """A config with the objects that it names: all that any process needs in order to train.

    Attributes:
        agents: The league's opponents, the curve's and the magnet, by their names in the config.
        fingerprints: How the agents that shape the weights played when the run began, apart from the shipped ones.
        architecture: What makes the module, if the algorithm has the setting ``policy``.
        start: The weights to begin with, if not new ones.
        resume: This and the rest are the arguments of `train`.
    """

    config: Config
    folder: Path
    agents: dict[str, Agent] = field(default_factory=dict)
    fingerprints: dict[str, str | None] = field(default_factory=dict)
    architecture: Architecture | None = None
    start: Weights | None = None
    resume: bool = False
    device: str = "cpu"
    deals: int = 0
    progress: bool = False
    callback: Callback | None = None

    def save_config(self) -> None:
        """Write the settings, with the libraries' versions."""
        settings = self.config.settings
        seeds = settings.pop("seeds")
        content = {
            "settings": settings,
            "rules": [rules_data(rules) for rules in self.config.rules],
            "fingerprints": self.fingerprints,
            "versions": versions("torch", "stable-baselines3", "sb3-contrib", "gymnasium"),
        }
        if seeds:
            content["seeds"] = seeds
        write_json(self.folder / (SEEDS if seeds else RUN_SETTINGS), RUN_FORMAT, RUN_VERSION, content)
        if self.architecture and self.architecture.pickled:
            write_atomically(self.folder / PICKLED, self.architecture.pickled)


def run_folders(folder: Path, config: Config) -> dict[int, Path]:
    """Return the folder of each of a config's seeds."""
    return {seed: folder / f"seed-{seed}" for seed in config.seeds} if config.seeds else {config.seed: folder}


def checked_config(rules: tuple[Rules, ...], chosen: Mapping[str, Any]) -> Config:
    """Return the config with the chosen settings, and for the others the defaults of its algorithm."""
    algorithm = one_of("algorithm", chosen.get("algorithm", "ppo"), LEARNERS)
    values: dict[str, Any] = {name: each.defaults.get(algorithm) for name, each in SETTINGS.items()}
    for name, value in chosen.items():
        if algorithm not in SETTINGS[name].defaults:
            raise ArgumentError(f"{name} is for the algorithm {' or '.join(SETTINGS[name].defaults)}, not {algorithm}")
        if value is not None:
            values[name] = _checked_value(name, value)
    values["algorithm"] = algorithm
    if not rules:
        raise ArgumentError("a run needs at least one table: players, licences and rules must not be empty lists")
    if values["minutes"] and values["steps"]:
        raise ArgumentError("give minutes or steps, not both")
    if not values["minutes"] and not values["steps"]:
        values["minutes"] = DEFAULT_MINUTES
    if values["opponents"] is not None:
        values["opponents"] = shares_text(opponent_shares(values["opponents"]))
    if values["policy"] is not None and values["licence_block"] is None:
        values["licence_block"] = values["policy"] == "scorer" or any(table.licence_count for table in rules)
    if values["policy"] == "scorer" and not values["licence_block"]:
        raise ArgumentError("the scorer always reads the licences, so licence_block cannot be False")
    return Config(rules, **values)


def _checked_value(name: str, value: Any) -> Any:
    kind, _, limits, _ = SETTINGS[name]
    if kind is int:
        return whole_number(name, value, *limits)
    if kind is float:
        return real_number(name, value, *limits)
    if kind is bool:
        return flag(name, value, False)
    if kind == Schedule:
        if len(ends := _listed(value)) not in (1, 2):
            raise ArgumentError(f"{name} must be one number, or two for its start and end, not {shown(value)}")
        return real_number(name, ends[0], *limits), real_number(name, ends[-1], *limits)
    if kind == Seeds:
        if not isinstance(value, list | tuple | range) or not value:
            raise ArgumentError(f"{name} must be a list such as 0,1,2, not {shown(value)}")
        if len(seeds := {whole_number(f"each of {name}", seed, *limits) for seed in value}) < len(value):
            raise ArgumentError(f"{name} lists a seed twice: {shown(value)}")
        return tuple(sorted(seeds))
    if not isinstance(value, str):
        raise ArgumentError(f"{name} must be text, not {shown(value)}")
    return value


def mixed_rules(rules: Any = None, players: Any = None, licences: Any = None) -> tuple[Rules, ...]:
    """Return every combination. A list is a mix, except that a list of licences' names is one choice."""
    is_mix = isinstance(licences, list | tuple) and any(isinstance(item, int | list | tuple) for item in licences)
    return tuple(
        resolve_rules(base, players=count, licences=choice)
        for base in _listed(rules)
        for count in _listed(players)
        for choice in (licences if is_mix else [licences])
    )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def read_run(path: Path) -> Run:
    """Return the config and the fingerprints in a ``run.json`` or ``seeds.json``, or in a folder that has one."""
    if path.is_dir() and not (path / SEEDS).exists() and not (path / RUN_SETTINGS).exists():
        if not (seeds := migrations.unlisted_seeds(path)):
            raise ArgumentError(f"{path} holds no run: it has no {RUN_SETTINGS}")
        first = read_run(path / f"seed-{seeds[0]}")
        return replace(first, config=replace(first.config, seeds=seeds), folder=path)
    if path.is_dir():
        path /= SEEDS if (path / SEEDS).exists() else RUN_SETTINGS
    content = read_json(path, {RUN_FORMAT: RUN_VERSION})
    with error_context(path):
        keys = ("format", "version", "settings", "rules", "fingerprints", "seeds", "versions")
        content = {"fingerprints": {}} | keyed(content.items(), keys, required=("settings", "rules"))
        objects = [content["settings"], content["fingerprints"], *_listed(content["rules"])]
        if not isinstance(content["rules"], list) or not all(isinstance(each, dict) for each in objects):
            raise FormatError("settings and fingerprints must be objects, and rules a list of objects")
        settings = keyed(content["settings"].items(), SETTINGS) | {"seeds": content.get("seeds")}
        config = checked_config(tuple(map(rules_from_table, content["rules"])), settings)
    return Run(config, path.parent, fingerprints=content["fingerprints"])


def read_config_file(path: Path) -> dict[str, Any]:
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


def prepare(folder: Path, arguments: dict[str, Any], config_file: Path | None, resume: bool, trust: bool) -> Run:
    """Return a new or resumed run, or say why there can be none. Nothing is written."""
    given = {one_of("setting", name, [*TABLES, *SETTINGS]): value for name, value in arguments.items()}
    given = {name: value for name, value in given.items() if value is not None}
    chosen = _overridden(read_config_file(config_file), given) if config_file else dict(given)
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
        run = Run(checked_config(mixed_rules(**tables), chosen), folder)
    if run.config.policy is not None:
        run = _with_network(run, chosen, names)
    elif run.config.start is not None:
        run = _with_td_start(run, chosen, names)
    config = run.config
    if config.optimiser is not None:
        names.require_trust(config.optimiser, "optimiser")

    settings = dict.fromkeys(opponent_shares(config.opponents or SELF).keys() - {SELF, PAST}, "opponents")
    if config.active_magnet not in (None, PAST):
        settings[config.magnet] = "magnet"
    agents = {name: names.agent(name, settings[name]) for name in sorted(settings)}
    fingerprints = _fingerprints(agents, config.rules[0], run.fingerprints)
    if config.curve_opponent not in (EXACT, *agents):
        agents[config.curve_opponent] = names.agent(config.curve_opponent, "curve_opponent")
    return replace(run, agents=agents, fingerprints=fingerprints)


def _overridden(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with the overrides. One of two that exclude each other overrides both."""
    displaced = {name for pair in _EXCLUSIVE if pair & overrides.keys() for name in pair}
    return {name: value for name, value in settings.items() if name not in displaced} | overrides


def _resumed(path: Path, tables: dict[str, Any], chosen: dict[str, Any]) -> Run:
    """Return the stored run with the settings that may change. Refuse a change to any other."""
    folder = RunFolder(path, "run")
    if not folder.is_used:
        raise ArgumentError(f"{path} holds no run to resume")
    stored = read_run(path)
    saved = stored.config
    if "seed" in chosen and saved.seeds:
        raise ArgumentError(f"{path} holds the runs of several seeds: give no seed, or resume one of its folders")
    folder.refuse_changes(saved.settings, {"algorithm": str(chosen.get("algorithm", saved.algorithm)).lower()})
    config = checked_config(saved.rules, _overridden(saved.settings, chosen))
    wanted = {name: getattr(config, name) for name in chosen if name not in _MAY_CHANGE}
    if "policy" in wanted and is_same_class(config.policy, saved.policy):
        del wanted["policy"]  # Its file may have moved.
    folder.refuse_changes(_unmarked(saved.settings), _unmarked(wanted))

    with folder.resuming():
        rules = mixed_rules(**{"rules": saved.rules} | tables)
        if set(rules) != set(saved.rules) or ("rules" in tables and rules != saved.rules):
            raise ArgumentError(f"it was begun with other rules: {list(saved.rules)}")
        for each in run_folders(path, config).values():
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


def _fingerprints(agents: dict[str, Agent], rules: Rules, saved: dict[str, str | None]) -> dict[str, str | None]:
    """Note how the agents that we do not ship play, or on a resume check that they still do."""
    fingerprints = dict(saved)
    for name, agent in agents.items():
        key = name.removesuffix(OBJECT_MARK)
        if key in saved:
            refuse_changed(name, agent, rules, saved[key])
        elif split_options(name)[0].lower() not in registered() or "network=" in name:
            fingerprints[key] = fingerprint(agent, rules)
    return fingerprints


def _start_network(run: Run, chosen: dict[str, Any], names: "_Names") -> Network | None:
    """Return the network that the setting `start` names, unless the run has begun."""
    config = run.config
    if config.start is None or all((folder / STATE).exists() for folder in run_folders(run.folder, config).values()):
        return None
    start = names.network(config.start, is_class_known=run.resume or "policy" in chosen)
    if (algorithm := "td" if start.policy == "td" else "ppo") != config.algorithm:
        raise ArgumentError(f"start {shown(config.start)} is a network for the algorithm {algorithm}")
    return start


def _with_td_start(run: Run, chosen: dict[str, Any], names: "_Names") -> Run:
    """Return the run with the weights and the width of its `start`, unless it has begun."""
    if (start := _start_network(run, chosen, names)) is None:
        return run
    if chosen.get("width", start.width) != start.width:
        raise ArgumentError(f"start has the width {start.width}, unlike this run")
    return replace(run, config=replace(run.config, width=start.width), start=start.weights)


def _with_network(run: Run, chosen: dict[str, Any], names: "_Names") -> Run:
    """Return the run with its architecture, and with the weights of its `start` unless it has begun."""
    config = run.config
    folders = list(run_folders(run.folder, config).values())
    start = _start_network(run, chosen, names)
    if start is not None and not run.resume:
        policy = names.architecture.name if names.architecture else start.policy
        config = _shaped_like(start, config.rules, {"policy": policy} | chosen)
    if "width" in chosen and config.policy not in POLICIES:
        raise ArgumentError("width is for the scorer and the mlp: give a module's size as nets.py:Net?width=64")

    if config.policy == "scorer":
        architecture = Architecture("scorer", partial(Scorer, config.width))
    elif config.policy == "mlp":
        architecture = Architecture("mlp", partial(MLP, config.width, bool(config.licence_block)))
    elif names.architecture is not None:
        architecture = names.architecture
    else:
        source = names.source if names.source.is_dir() else names.source.parent
        if not (source / PICKLED).exists() and (folders[0] / PICKLED).exists():
            source = folders[0]
        architecture = stored_architecture(config.policy, source, names.trust)
        config = replace(config, policy=architecture.name)  # with the absolute path of its file
    if run.resume and not architecture.is_shipped:
        with suppress(FormatError):  # A resume needs no checkpoint, but opening one refuses a class that was edited.
            ModuleAgent(load_network(folders[0]), architecture, str(folders[0]))
    return replace(run, config=config, architecture=architecture, start=None if start is None else start.weights)


def _shaped_like(start: Network, rules: tuple[Rules, ...], chosen: dict[str, Any]) -> Config:
    """Return the config whose network is that of `start`, unless the chosen settings contradict that."""
    shape = {"width": start.width or None, "licence_block": start.licence_block or None}
    config = checked_config(rules, shape | chosen)
    fits = config.policy not in POLICIES or (config.policy, config.width) == (start.policy, start.width)
    if not fits or config.licence_block != start.licence_block:
        size = f" of width {start.width}" if start.width else ""
        licences = "with" if start.licence_block else "without"
        raise ArgumentError(f"start is a {escaped(start.policy)}{size} {licences} licences, unlike this run")
    return config


def _names_a_class(policy: object) -> bool:
    return isinstance(policy, str) and (is_code_reference(policy) or policy.endswith(PICKLED_MARK))


class _Names:
    """Gives each object among the settings a name that can be stored, and finds the object for a name.

    Args:
        source: The folder or the file that the other settings come from. Code that it names needs `trust`.
        given: The settings that the caller gave.
    """

    def __init__(self, source: Path, given: set[str], trust: bool) -> None:
        self.source = source
        self.trust = trust
        self.architecture: Architecture | None = None
        self._given = given
        self._objects: dict[str, Agent] = {}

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
        if isinstance(policy := chosen.get("policy"), str) and policy.strip().lower() in POLICIES:
            named["policy"] = policy.strip().lower()
        elif policy is not None and ("policy" in self._given or not _names_a_class(policy)):
            self.architecture = named_architecture(policy)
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
        if setting not in self._given and runs_code(text) and not self.trust:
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
        listed = opponents.items() if isinstance(opponents, Mapping) else _listed(opponents)
        shares = {}
        for each in listed:
            agent, share = each if isinstance(each, tuple) and len(each) == 2 else (each, 1)
            if "," in (name := self._name(agent)):
                name = self._keep(name, self.agent(name, "opponents"))
            if name in shares:
                raise ArgumentError(f"opponent {shown(name)} is listed twice")
            shares[name] = share
        return shares_text(shares)
