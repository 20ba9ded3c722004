"""Learning curves."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from fatfish_agents.arena.intervals import mean_interval
from fatfish_env.formats.storage import write_atomically


def draw_curve(runs: list[pd.DataFrame], path: Path) -> None:
    """Draw the win rate against `greedy` with a 95% band: over the deals for one run, over the seeds for several."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes, steps = figure.subplots(), min(runs, key=lambda run: run["steps"].max())["steps"]
    rates = np.array([np.interp(steps, run["steps"], run["win_rate"]) for run in runs])
    if len(runs) == 1:
        band = runs[0][["win_rate_low", "win_rate_high"]].to_numpy()
    else:
        band = np.array([mean_interval(len(runs), point.sum(), (point**2).sum()) for point in rates.T])
        axes.plot(steps, rates.T, color="grey", linewidth=0.5)
    axes.fill_between(steps, band[:, 0], band[:, 1], alpha=0.25, label="95% interval")
    axes.plot(steps, rates.mean(0), marker=".", label="win rate" if len(runs) == 1 else f"mean of {len(runs)} seeds")
    axes.set(xlabel="steps", ylabel="win rate against greedy", ylim=(0, 1))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    write_atomically(path, picture.getvalue())
