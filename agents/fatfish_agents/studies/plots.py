"""One kind of plot for every study: estimates with their intervals, in panels."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fatfish_agents.studies.common import heading

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv*"
_MANY_POINTS = 12


def plot(
    table: pd.DataFrame,
    along: str,
    value: str,
    label: str,
    *,
    series: str | None = None,
    panels: str | None = None,
    par: float | None = None,
    percent: bool = False,
    same_scale: bool = True,
) -> Figure:
    """Plot the column `value`, with the interval in its ``_low`` and ``_high``, against the column `along`.

    Numbers run to the right and names run down. The columns `series` and `panels` split the table, and `par` draws a
    line to compare with.
    """
    parts = _split(table, panels)
    names = None if pd.api.types.is_numeric_dtype(table[along]) else table[along].unique().tolist()
    kinds = [kind for kind, _ in _split(table, series)]
    height = 3.2 if names is None else 1.2 + len(names) * (0.2 + 0.08 * len(kinds))
    figure = Figure((min(5 + 2.5 * len(parts), 11), height), dpi=80, layout="constrained")
    shared: dict[str, Any] = {"sharey": same_scale} if names is None else {"sharex": same_scale, "sharey": True}
    grid = figure.subplots(1, len(parts), squeeze=False, **shared)[0]
    for axes, (title, part) in zip(grid, parts, strict=True):
        for kind, points in _split(part, series):
            nth = kinds.index(kind)
            style = {"color": _COLOURS[nth % 6], "marker": _MARKERS[nth % 6], "ms": 4, "label": heading(series, kind)}
            if names is None:
                _curve(axes, points, along, value, style)
            else:
                places = points[along].map(names.index) + 0.6 * ((nth + 0.5) / len(kinds) - 0.5)
                axes.errorbar(points[value], places, xerr=_error_bars(points, value), linestyle="", capsize=2, **style)
        if names is not None:
            axes.set_yticks(range(len(names)), names)
            axes.set_ylim(len(names) - 0.5, -0.5)
        if par is not None:
            (axes.axhline if names is None else axes.axvline)(par, color="0.4", linewidth=0.8)
        if percent:
            (axes.yaxis if names is None else axes.xaxis).set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_title(heading(panels, title), fontsize=10)
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{label}, with 95% intervals", fontsize=11)
    if series is not None:
        entries = {line.get_label(): line for axes in grid for line in axes.get_legend_handles_labels()[0]}
        figure.legend(entries.values(), map(str, entries), loc="outside right center", frameon=False)
    return figure


def _curve(axes: Axes, points: pd.DataFrame, along: str, value: str, style: dict[str, Any]) -> None:
    if len(points) > _MANY_POINTS:
        axes.plot(points[along], points[value], **style)
        band = points[f"{value}_low"], points[f"{value}_high"]
        axes.fill_between(points[along], *band, color=style["color"], alpha=0.2, linewidth=0)
    else:
        axes.errorbar(points[along], points[value], _error_bars(points, value), capsize=2, **style)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel(along.replace("_", " "))


def _error_bars(points: pd.DataFrame, value: str) -> Any:
    return np.abs([points[value] - points[f"{value}_low"], points[f"{value}_high"] - points[value]])


def _split(table: pd.DataFrame, column: str | None) -> list[tuple[Any, pd.DataFrame]]:
    return [("", table)] if column is None else list(table.groupby(column, sort=False))
