"""Learning curves: measuring a point, and drawing them."""

import io
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from fatfish_agents.arena.intervals import average_interval, mean_interval
from fatfish_agents.arena.matches import match
from fatfish_agents.exact.best_response import exploitability
from fatfish_agents.networks.player import Weights
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.run_folder import optional_output
from fatfish_agents.training.settings import EXACT
from fatfish_agents.training.team import Team
from fatfish_env.utils.files import write_atomically

EVALUATION_SEED = 2**32 + 1
"""The deals of the final evaluation, which no match with an ordinary seed plays. Those of the curve follow."""
_FEWEST_DEALS = 10
_BLOCK_SIZE = 512
"""Deals that are played as one batch. Left alone, a match cuts even a few deals into many small batches."""


def measure(plan: Plan, weights: Weights, games: int, team: Team) -> dict[str, float]:
    """Return the win rate against the curve's opponent, its interval and the margin, as means over the run's tables.

    Each member of the team plays a share of the games, on deals of its own, and all get the same figures.
    """
    if plan.settings.curve_opponent == EXACT:
        return team.from_leader({} if team.rank else _measure_exactly(plan, weights))
    tables, agent = plan.settings.distinct_rules, plan.agent(weights)
    deals = max(games // team.size // sum(rules.players for rules in tables), min(games, _FEWEST_DEALS))
    opponent, seed = plan.agents[plan.settings.curve_opponent], EVALUATION_SEED + 1 + team.rank
    play = partial(match, agent, opponent, deals=deals, seed=seed, block_size=min(deals, _BLOCK_SIZE), progress=False)
    results = [play(rules=rules) for rules in tables]
    own = [(result.win_rate, result.win_rate_interval, result.margin) for result in results]
    rates, intervals, margins = zip(*(figures for share in team.gather(own) for figures in share), strict=True)
    low, high = average_interval(rates, intervals)
    return {"win_rate": fmean(rates), "win_rate_low": low, "win_rate_high": high, "margin": fmean(margins)}


def _measure_exactly(plan: Plan, weights: Weights) -> dict[str, float]:
    """Return the exploitability of the policy, and how often its likeliest actions win against their best response."""
    sampling, likeliest = (
        fmean(exploitability(agent, rules).exploitability for rules in plan.settings.distinct_rules)
        for agent in (plan.agent(weights, temperature=1), plan.agent(weights))
    )
    win_rate = max(0.5 - likeliest, 0.0)
    return {"exploitability": sampling, "win_rate": win_rate, "win_rate_low": win_rate, "win_rate_high": win_rate}


def draw_curve(runs: list[pd.DataFrame], opponent: str, path: Path) -> None:
    """Draw the win rate, or the exploitability, with a 95% band: over the deals for one run, or over the seeds."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes, steps = figure.subplots(), min(runs, key=lambda run: run["steps"].max())["steps"]
    column = "exploitability" if opponent == EXACT else "win_rate"
    curves = np.array([np.interp(steps, run["steps"], run[column]) for run in runs])
    if len(runs) > 1:
        band = np.array([mean_interval(len(runs), point.sum(), (point**2).sum()) for point in curves.T])
        axes.plot(steps, curves.T, color="grey", linewidth=0.5)
        axes.fill_between(steps, *band.T, alpha=0.25, label="95% interval")
    elif opponent != EXACT:
        axes.fill_between(steps, runs[0]["win_rate_low"], runs[0]["win_rate_high"], alpha=0.25, label="95% interval")
    axes.plot(steps, curves.mean(0), marker=".", label=f"mean of {len(runs)} seeds" if len(runs) > 1 else "this run")
    if opponent == EXACT:
        axes.set(xlabel="steps", ylabel="exact exploitability of the policy", ylim=(0, None))
    else:
        axes.set(xlabel="steps", ylim=(0, 1))
        axes.set_ylabel(f"win rate against {opponent}", parse_math=False)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(alpha=0.3)
    axes.legend(loc="best")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    with optional_output(path):
        write_atomically(path, picture.getvalue())
