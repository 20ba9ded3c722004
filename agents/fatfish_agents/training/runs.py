"""One run from start to finish: claim its folder, train, evaluate and draw."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from fatfish_agents.arena.figures import flattened
from fatfish_agents.arena.matches import match
from fatfish_agents.networks.checkpoint import WEIGHTS, Network
from fatfish_agents.networks.player import NetworkAgent
from fatfish_agents.progress import progress_bar
from fatfish_agents.requirements import require_numba
from fatfish_agents.training import run_folder
from fatfish_agents.training.curves import draw_curve
from fatfish_agents.training.league import League
from fatfish_agents.training.learner import SelfPlayPPO
from fatfish_agents.training.loop import CURVE_SEED, run_loop
from fatfish_agents.training.settings import Settings, opponent_shares
from fatfish_env import Agent, Rules, make_agent
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.players.registry import runs_code
from fatfish_env.rules import resolve_rules

YARDSTICKS = ("random", "greedy", "heuristic")
_EVALUATION_COLUMNS = ("opponent", "games", "win_rate", "win_rate_interval", "margin", "margin_interval")


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. It can be given wherever a path or an agent can; with seeds, each ``seed-N`` in it is an agent.

    Attributes:
        folder: Where it is stored.
        metrics: The learning curve against `greedy`, with the updates' statistics.
        evaluation: The final figures against `random`, `greedy` and `heuristic`.
    """

    folder: Path
    metrics: pd.DataFrame
    evaluation: pd.DataFrame

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run in {self.folder}>"

    def __str__(self) -> str:
        table = self.evaluation.copy()
        if not table.empty:
            for name, form in (("win_rate", "{:.1%} ({:.1%} to {:.1%})"), ("margin", "{:+.1f} ({:+.1f} to {:+.1f})")):
                figures = zip(table.pop(name), table.pop(f"{name}_low"), table.pop(f"{name}_high"), strict=True)
                table[f"{name.replace('_', ' ')} (95%)"] = [form.format(*row) for row in figures]
        return f"{table.to_string(index=False)}\n" * (not table.empty) + f"Saved in {self.folder}"


@dataclass(frozen=True)
class Request:
    """What the user asked for. `chosen` holds only the settings that were given, so a resume can fill in the rest."""

    folder: Path
    tables: dict[str, Any]
    chosen: dict[str, Any]
    resume: bool
    trust: bool
    device: str
    deals: int
    progress: bool
    given: dict[str, Agent]
    """Agents that are already made, by the names that the settings use."""

    def settings(self) -> Settings:
        """Return the settings of the new or resumed run, or say why there can be none."""
        if not run_folder.holds_files(self.folder):
            if self.resume:
                raise ArgumentError(f"{self.folder} holds no run to resume")
            return Settings(mixed_rules(**self.tables), **self.chosen)
        if not self.resume:
            raise ArgumentError(f"{self.folder} is not empty: choose another folder, or continue it with --resume")
        stored = run_folder.load_settings(self.folder)
        if (self.folder / WEIGHTS).exists() and not (self.folder / run_folder.STATE).exists():
            raise ArgumentError(
                f"cannot resume {self.folder} without its {run_folder.STATE}: to train on from its network, "
                f"give --start {self.folder} and another --out"
            )
        budget: dict[str, Any] = {"minutes": None, "steps": None} if self.chosen.keys() & {"minutes", "steps"} else {}
        wanted = replace(stored, **budget | self.chosen)
        for name in self.chosen.keys() - budget.keys():
            if (new := getattr(wanted, name)) != (old := getattr(stored, name)):
                raise ArgumentError(f"cannot resume {self.folder} with {name}={new}: it was begun with {name}={old}")
        if not _agree(stored.rules, **self.tables):
            raise ArgumentError(f"cannot resume {self.folder} with other rules: it was begun with {list(stored.rules)}")
        if wanted != stored and (self.folder / run_folder.STATE).exists():
            spent, _ = run_folder.load_counters(self.folder)
            if wanted.progress(spent.steps, spent.seconds) >= 1:
                done = f"{spent.steps:,} steps in {spent.seconds / 60:.3g} minutes"
                raise ArgumentError(f"the budget is the run's total, and {self.folder} has already had {done}")
        names = [] if "opponents" in self.chosen else list(opponent_shares(stored.opponents))
        for name in names + ([] if "start" in self.chosen or stored.start is None else [stored.start]):
            if runs_code(name) and not self.trust:
                raise ArgumentError(
                    f"{self.folder} names the agent {shown(name)}, which runs code: allow it with --trust"
                )
        return wanted

    def starter(self, settings: Settings) -> dict[str, NetworkAgent]:
        """Return, by name, the agent whose network the run starts from, if it has one and has not begun."""
        if settings.start is None or (self.folder / run_folder.STATE).exists():
            return {}
        agent = self.given.get(settings.start) or make_agent(settings.start)
        if not isinstance(agent, NetworkAgent):
            raise ArgumentError(f"start must be ppo or a run's folder, not {shown(settings.start)}")
        return {settings.start: agent}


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


def carry_out(request: Request) -> Run:
    """Train one run, and evaluate it."""
    folder, settings = request.folder, request.settings()
    if settings.policy == "scorer":
        require_numba("the scorer policy")
    start = next((agent.network for agent in request.starter(settings).values()), None)
    if start is not None:
        settings = _shaped_like(start, settings, request.chosen)
    league, learner = League(settings, request.given), SelfPlayPPO(settings, _usable(request.device))
    if start is not None:
        learner.policy.restore(start)
    with run_folder.claimed(folder):
        request.settings()  # Another run may have begun and ended here meanwhile.
        run_folder.save_settings(folder, settings)
        if request.progress:
            print(f"Training in {folder}; after Ctrl-C, continue with --resume", file=sys.stderr)
        with progress_bar("Training", request.progress) as show:
            metrics = run_loop(folder, learner, league, show)
        evaluation = _evaluate(NetworkAgent(learner.policy.snapshot()), settings, request.deals)
        if request.deals:
            run_folder.save_table(folder / run_folder.EVALUATION, evaluation)
        if not metrics.empty:
            draw_curve([metrics], folder / run_folder.CURVE)
    return Run(folder, metrics, evaluation)


def _shaped_like(start: Network, settings: Settings, chosen: dict[str, Any]) -> Settings:
    settings = replace(settings, policy=chosen.get("policy", start.policy), width=chosen.get("width", start.width))
    if (settings.policy, settings.width, settings.licence_block) != (start.policy, start.width, start.licence_block):
        licences = "with" if start.licence_block else "without"
        raise ArgumentError(f"start is a {start.policy} of width {start.width} {licences} licences, unlike this run")
    return settings


def _usable(device: str) -> str:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as cause:  # torch raises a different error for each kind of device
        raise ArgumentError(f"cannot train on device {shown(device)}: {str(cause).splitlines()[0]}") from None
    return device


def _evaluate(agent: Agent, settings: Settings, deals: int) -> pd.DataFrame:
    rows, tables = [], dict.fromkeys(settings.rules if deals else ())
    for rules in tables:
        for opponent in YARDSTICKS:
            share = max(deals // len(tables), 2)
            result = match(agent, opponent, rules=rules, deals=share, seed=CURVE_SEED + 1, progress=False)
            licences = rules.licences if isinstance(rules.licences, int) else " ".join(rules.licences) or 0
            figures = flattened({name: getattr(result, name) for name in _EVALUATION_COLUMNS})
            rows.append({"players": rules.players, "licences": licences} | figures)
    return pd.DataFrame(rows)
