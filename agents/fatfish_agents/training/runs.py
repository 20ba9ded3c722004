"""One run from start to finish: claim its folder, train, evaluate and draw."""

import pickle
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fatfish_agents.arena.figures import flattened
from fatfish_agents.arena.matches import match
from fatfish_agents.runs.processes import pack
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.training import run_folder
from fatfish_agents.training.curves import EVALUATION_SEED, draw_curve
from fatfish_agents.training.learner import SelfPlayPPO, one_thread
from fatfish_agents.training.loop import Recorder, run_loop
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.rehearsal import rehearse
from fatfish_agents.training.state import State, load_state
from fatfish_agents.training.team import Team, launched_size, launched_team, local_team
from fatfish_env import Agent, make_agent
from fatfish_env.errors import ArgumentError, error_context

YARDSTICKS = ("random", "greedy", "heuristic")
_EVALUATION_COLUMNS = ("opponent", "games", "win_rate", "win_rate_interval", "margin", "margin_interval")


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A finished run. It can be given wherever a path or an agent can; with seeds, each ``seed-N`` in it is an agent.

    Attributes:
        folder: Where it is stored.
        metrics: The learning curve, with the updates' statistics.
        evaluation: The final figures against `random`, `greedy` and `heuristic`.
    """

    folder: Path
    metrics: pd.DataFrame
    evaluation: pd.DataFrame

    @property
    def agent(self) -> Agent:
        """The agent of the folder's checkpoint. It is your own run, so the class that it names is trusted."""
        return make_agent(self.folder, trust=True)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<TrainingResult in {self.folder}>"

    def __str__(self) -> str:
        table = self.evaluation.copy()
        if not table.empty:
            for name, form in (("win_rate", "{:.1%} ({:.1%} to {:.1%})"), ("margin", "{:+.1f} ({:+.1f} to {:+.1f})")):
                figures = zip(table.pop(name), table.pop(f"{name}_low"), table.pop(f"{name}_high"), strict=True)
                table[f"{name.replace('_', ' ')} (95%)"] = [form.format(*row) for row in figures]
        return f"{table.to_string(index=False)}\n" * (not table.empty) + f"Saved in {self.folder}"


Run = TrainingResult  # the name in pickles of the first release


def carry_out(plan: Plan, workers: int = 1) -> TrainingResult:
    """Train one run and evaluate it, as the leader of its team."""
    folder, is_launched = plan.folder, launched_size() > 1
    packed = packed_plan(replace(plan, callback=None)) if workers > 1 or is_launched else None
    with one_thread():
        rehearse(plan)
        with nullcontext(launched_team()) if is_launched else local_team(workers, follow) as team:
            team.from_leader(packed)
            team.gather(None)  # All have the plan now, and can carry it out.
            with run_folder.claimed(folder):
                if not plan.resume:
                    run_folder.refuse_used(folder)  # Another run may have begun and ended here meanwhile.
                state = team.from_leader(load_state(folder))
                _lead(_learner(plan, state, team), state)
                return team.from_leader(_finish(plan, state))


def follow(team: Team, device: str | None = None) -> Any:
    """Take part in the run that the team's leader sends, by default on the same device, and return its result."""
    plan: Plan = pickle.loads(team.from_leader(b""))
    plan = replace(plan, device=device or plan.device)
    with one_thread():
        rehearse(plan)
        team.gather(None)
        state = team.from_leader(State())
        run_loop(_learner(plan, state, team), state, None)
    return team.from_leader(None)


def packed_plan(plan: Plan) -> bytes:
    """Return a plan for another process, or say which part cannot go there."""
    parts = {f"policy {plan.settings.policy}": plan.architecture, "the callback": plan.callback}
    for name, part in (parts | {f"agent {name}": agent for name, agent in plan.agents.items()}).items():
        try:
            pack(part)
        except Exception as cause:
            raise ArgumentError(f"{name} cannot be sent to a worker: {type(cause).__name__}: {cause}") from cause
    return pack(plan)


def _learner(plan: Plan, state: State, team: Team) -> SelfPlayPPO:
    learner = SelfPlayPPO(plan, team)
    if state.weights:
        with error_context(f"{plan.folder / run_folder.STATE} does not fit the policy {plan.settings.policy}"):
            learner.restore(state)
    team.copy_from_leader(list(learner.module.state_dict().values()))  # in case a module ignores the seed
    return learner


def _lead(learner: SelfPlayPPO, state: State) -> None:
    plan = learner.plan
    run_folder.save_settings(plan)
    if plan.progress:
        print(f"Training in {plan.folder}; after Ctrl-C, continue with --resume", file=sys.stderr)
    with progress_bar("Training", plan.progress) as show:
        recorder = Recorder(plan, state, show)
        with recorder.board:
            run_loop(learner, state, recorder)


def _finish(plan: Plan, state: State) -> TrainingResult:
    """Evaluate the run, and write all its outputs: a crash or another program may have kept one out of date."""
    metrics = pd.DataFrame(state.metrics)
    plan.save_checkpoint(state.weights)
    run_folder.save_table(plan.folder / run_folder.METRICS, metrics)
    if not metrics.empty:
        draw_curve([metrics], plan.settings.curve_opponent, plan.folder / run_folder.CURVE)
    evaluation = _evaluate(plan, plan.agent(state.weights))
    if plan.deals:
        run_folder.save_table(plan.folder / run_folder.EVALUATION, evaluation)
    return TrainingResult(plan.folder, metrics, evaluation)


def _evaluate(plan: Plan, agent: Agent) -> pd.DataFrame:
    rows, tables = [], plan.settings.distinct_rules if plan.deals else []
    for rules in tables:
        for opponent in YARDSTICKS:
            deals = max(plan.deals // len(tables), 2)
            result = match(agent, opponent, rules=rules, deals=deals, seed=EVALUATION_SEED, progress=False)
            licences = rules.licences if isinstance(rules.licences, int) else " ".join(rules.licences) or 0
            figures = flattened({name: getattr(result, name) for name in _EVALUATION_COLUMNS})
            rows.append({"players": rules.players, "licences": licences} | figures)
    return pd.DataFrame(rows)
