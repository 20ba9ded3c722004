"""A run's results: the points of its learning curve, its final evaluation, and tables and plots of several runs."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from scipy.special import stdtrit

from fatfish_agents.arena.display import flattened
from fatfish_agents.arena.matches import match
from fatfish_agents.arena.statistics import average_interval
from fatfish_agents.exact.best_response import exploitability
from fatfish_agents.runs.folder import RunFolder
from fatfish_agents.training.checks import listed
from fatfish_agents.training.config import EXACT, Config
from fatfish_agents.training.group import ProcessGroup
from fatfish_agents.training.run import SEEDS, Run, load_state, read_run
from fatfish_env import Agent, make_agent
from fatfish_env.errors import ArgumentError, error_context, escaped
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.utils.checks import one_of

METRICS = "metrics.csv"
EVALUATION = "evaluation.csv"
CURVE = "curve.png"
YARDSTICKS = ("random", "greedy", "heuristic")
EVALUATION_SEED = 2**32 + 1
"""The deals of the final evaluation, which no match with an ordinary seed plays. Those of the curve follow."""
_EVALUATION_COLUMNS = ("opponent", "games", "win_rate", "win_rate_interval", "margin", "margin_interval")
_STEPS_PER_GAME = 300
"""A point plays one game for so many steps of training, which keeps the curve at a few percent of the time."""
_FEWEST_GAMES, _MOST_GAMES = 200, 20_000
_FEWEST_DEALS = 10
_BLOCK_SIZE = 512
"""Deals that are played as one batch. Left alone, a match cuts even a few deals into many small batches."""

Runs = FilePath | Sequence[FilePath] | Mapping[str, FilePath]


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
        saved = f"Saved in {escaped(str(self.folder))}"
        if self.evaluation.empty:
            return saved
        table = self.evaluation.copy()
        for name, form in (("win_rate", "{:.1%} ({:.1%} to {:.1%})"), ("margin", "{:+.1f} ({:+.1f} to {:+.1f})")):
            figures = zip(table.pop(name), table.pop(f"{name}_low"), table.pop(f"{name}_high"), strict=True)
            table[f"{name.replace('_', ' ')} (95%)"] = [form.format(*row) for row in figures]
        return f"{table.to_string(index=False)}\n{saved}"


def measure(run: Run, agent: Agent, new_steps: int, group: ProcessGroup) -> dict[str, float]:
    """Return the win rate against the curve's opponent, its interval and the margin, as means over the run's tables.

    Each worker plays a share of the games, on deals of its own, and all get the same figures. The more steps have
    passed since the last point, the more games are played. With none, it is a trial of one deal.
    """
    tables = run.config.distinct_rules
    games = int(np.clip(new_steps // _STEPS_PER_GAME, _FEWEST_GAMES, _MOST_GAMES))
    deals = max(games // group.size // sum(rules.players for rules in tables), _FEWEST_DEALS) if new_steps else 1
    opponent = run.agents[run.config.curve_opponent]
    seed = EVALUATION_SEED + 1 + group.rank
    own = []
    for rules in tables:
        block_size = min(deals, _BLOCK_SIZE)
        result = match(agent, opponent, rules=rules, deals=deals, seed=seed, block_size=block_size, progress=False)
        own.append((result.win_rate, result.win_rate_interval, result.margin))
    rates, intervals, margins = zip(*(figures for share in group.gather(own) for figures in share), strict=True)
    low, high = average_interval(rates, intervals)
    return {"win_rate": fmean(rates), "win_rate_low": low, "win_rate_high": high, "margin": fmean(margins)}


def measure_exactly(config: Config, sampling: Agent, likeliest: Agent) -> dict[str, float]:
    """Return the exploitability of a policy, and how often its likeliest actions win against their best response."""
    of_policy = fmean(exploitability(sampling, rules).exploitability for rules in config.distinct_rules)
    of_likeliest = fmean(exploitability(likeliest, rules).exploitability for rules in config.distinct_rules)
    win_rate = max(0.5 - of_likeliest, 0.0)
    return {"exploitability": of_policy, "win_rate": win_rate, "win_rate_low": win_rate, "win_rate_high": win_rate}


def evaluate(run: Run, agent: Agent, steps: int) -> pd.DataFrame:
    """Return the final table, with a row for each of the run's tables and each yardstick."""
    tables = run.config.distinct_rules if run.deals else []
    rows = []
    for rules in tables:
        deals = max(run.deals // len(tables), 2)
        licences = rules.licences if isinstance(rules.licences, int) else " ".join(rules.licences) or 0
        for opponent in YARDSTICKS:
            result = match(agent, opponent, rules=rules, deals=deals, seed=EVALUATION_SEED, progress=False)
            figures = flattened({name: getattr(result, name) for name in _EVALUATION_COLUMNS})
            rows.append({"players": rules.players, "licences": licences} | figures | {"steps": steps})
    return pd.DataFrame(rows)


def write_results(result: TrainingResult, config: Config | None = None) -> None:
    """Write the tables that are not empty, and given the config, the picture of the curve."""
    tables = {METRICS: result.metrics, EVALUATION: result.evaluation}
    files = {
        name: table.to_csv(index=False, float_format="%.10g").encode()
        for name, table in tables.items()
        if not table.empty
    }
    if config is not None and not result.metrics.empty:
        labels = {"run": result.folder.resolve().name, "opponent": config.curve_opponent}
        picture = io.BytesIO()
        plot_curves(result.metrics.assign(**labels)).savefig(picture, format="png", dpi=120)
        files[CURVE] = picture.getvalue()
    RunFolder(result.folder, "run").write_outputs(files)


def remove_evaluation(folder: Path) -> None:
    """Remove the evaluation of a run whose weights are about to change, and the joint one of all its seeds."""
    parent = folder.resolve().parent
    for holder in (folder, parent) if (parent / SEEDS).exists() else (folder,):
        with error_context(f"cannot remove {holder / EVALUATION}, which would pass for that of later weights"):
            (holder / EVALUATION).unlink(missing_ok=True)


def learning_curves(runs: Runs) -> pd.DataFrame:
    """Return the learning curves of stored runs as one table, with a row for each run, seed and point.

    The columns are ``run``, ``seed``, the curve's ``opponent``, ``progress``, and those of ``metrics.csv``. To average
    over seeds, group by ``progress``, the share of the budget at which a point was due. Their ``steps`` agree only
    under a budget of steps.

    Args:
        runs: A folder or a result of `train`, a list of those, or a dict that gives them names. A folder may hold
            several seeds, and may still be training.
    """
    if not isinstance(runs, Mapping):
        runs = {os.fspath(file_path(run)): run for run in listed(runs)}
    rows = []
    for name, run in runs.items():
        stored = read_run(file_path(run))
        config = stored.config
        points = [
            {"run": name, "seed": seed, "opponent": config.curve_opponent, "progress": _due_at(config, point)} | point
            for seed, folder in stored.folders.items()
            for point in load_state(folder).metrics
        ]
        if not points:
            raise ArgumentError(f"{stored.folder} has no learning curve yet, or lacks its resume.safetensors")
        rows += points
    if not rows:
        raise ArgumentError("give at least one run")
    return pd.DataFrame(rows)


def _due_at(config: Config, point: dict[str, Any]) -> float:
    """Return the share of the budget at which a point of the curve was due."""
    seconds = point["seconds"] + 0.005  # They were rounded, perhaps to just before the point was due.
    return config.parts_spent(point["steps"], seconds, config.points) / config.points


def plot_curves(runs: Runs | pd.DataFrame, metric: str | None = None, x: str = "steps") -> Figure:
    """Overlay the learning curves of some runs, each as the mean of its seeds with a 95% band.

    The band covers the seeds, and for the win rate the deals too. With one seed it covers the deals alone.

    Args:
        runs: What `learning_curves` takes, or the table that it returns.
        metric: A column of that table; by default the win rate, or for exact curves the exploitability.
        x: ``"steps"``, ``"seconds"`` or ``"progress"``. Where seeds logged at different places, they are interpolated.
    """
    table = runs if isinstance(runs, pd.DataFrame) else learning_curves(runs)
    if not {"run", "opponent"} <= set(table):
        raise ArgumentError("plot_curves takes runs, or the table of learning_curves(runs), and not a run's metrics")
    opponents = table["opponent"].unique().tolist()
    metric = metric or ("exploitability" if opponents == [EXACT] else "win_rate")
    metric = one_of("metric", metric, table.select_dtypes("number").columns)
    x = one_of("x", x, [name for name in ("steps", "seconds", "progress") if name in table])
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    lines = {}
    for (name, opponent), run in table.dropna(subset=metric).groupby(["run", "opponent"], sort=False):
        seeds = [curve for _, curve in run.groupby("seed")] if "seed" in run else [run]
        places, mean, low, high = _mean_curve(seeds, metric, x)
        label = f"{name}, {len(seeds)} seeds" if len(seeds) > 1 else f"{name}, one seed"
        if len(opponents) > 1:
            label += f", against {opponent}"
        (line,) = axes.plot(places, mean, marker=".")
        axes.fill_between(places, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
        lines[label] = line

    title = metric.replace("_", " ")
    if metric in ("win_rate", "margin") and len(opponents) == 1:
        title += " against the best response" if opponents == [EXACT] else f" against {opponents[0]}"
    axes.set_ylabel(title, parse_math=False)
    axes.set_xlabel(x)
    axes.xaxis.set_major_formatter(PercentFormatter(1) if x == "progress" else EngFormatter())
    if metric == "win_rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    for text in axes.legend(lines.values(), lines.keys()).get_texts():
        text.set_parse_math(False)
    return figure


def _mean_curve(seeds: list[pd.DataFrame], metric: str, x: str) -> np.ndarray:
    """Return four rows: the places that all seeds have reached, the mean there, and the ends of its interval.

    Seeds that logged at other places, as under a budget of minutes, are interpolated. An interval that nothing gives a
    width is NaN: seeds that happen to agree prove no certainty.
    """
    places = min(seeds, key=lambda curve: curve[x].max())[x].to_numpy()
    places = places[places >= min(max(curve[x].min() for curve in seeds), places.max())]
    columns = [metric, f"{metric}_low", f"{metric}_high"] if f"{metric}_low" in seeds[0] else [metric] * 3
    values, lows, highs = np.array([[np.interp(places, each[x], each[name]) for each in seeds] for name in columns])
    mean = values.mean(0)
    over_seeds = np.zeros(len(places))
    if len(seeds) > 1:
        over_seeds = stdtrit(len(seeds) - 1, 0.975) * values.std(0, ddof=1) / len(seeds) ** 0.5  # Student's
    # All seeds play the same deals, so the deals' error neither shows in their spread nor shrinks with their number.
    below = np.hypot(over_seeds, mean - lows.mean(0))
    above = np.hypot(over_seeds, highs.mean(0) - mean)
    band = np.where(below + above > 1e-12, [mean - below, mean + above], np.nan)
    return np.array([places, mean, *(band.clip(0, 1) if metric in ("win_rate", "exploitability") else band)])
