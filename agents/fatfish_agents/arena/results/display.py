"""Figures as text, pandas tables, pictures and files. Agents' names are shown as they are, never as markup."""

import csv
import io
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fatfish_agents.arena.figures import Figures, as_json, flattened
from fatfish_agents.arena.intervals import Interval
from fatfish_env import Rules
from fatfish_env.rules import PRINTED_SIZES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

RESULT_FILE = "result.json"
_LONGEST_LABEL = 48


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(filter(None, texts))


def side_by_side(sides: Sequence[Figures], differences: Sequence[str] = ()) -> str:
    """Return a table with a column for each agent, and one for any `differences` in win rate and margin."""
    rows = [
        ["win rate", *(share(side.win_rate, side.win_rate_interval) for side in sides)],
        ["margin", *(estimate(side.margin, side.margin_interval, "+z.2f") for side in sides)],
        ["score", *(estimate(side.score, side.score_interval, ".2f") for side in sides)],
        ["mistakes", *(f"{side.mistakes:,}" for side in sides)],
        ["time a move", *(_time(side.seconds_per_move) for side in sides)],
    ]
    for row, difference in zip(rows, differences, strict=False):
        row.append(difference)
    return text_table(["", *(side.agent for side in sides), *(["difference"] if differences else [])], rows)


def reported_counts(rows: Iterable[Figures]) -> str:
    """Return a line for each agent that reports counts, with their sums over its tables."""
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.reported_counts:
            sums[row.agent].update(row.reported_counts)
    return "\n".join(
        escaped(f"{agent}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}")
        for agent, counts in sums.items()
    )


def data_frame(rows: Sequence[dict[str, Any]], index: list[str]) -> "pd.DataFrame":
    """Return rows of figures as a pandas table, with the ends of each interval in columns of their own."""
    import pandas as pd

    return pd.DataFrame([flattened(row) for row in rows]).set_index(index)


def files(
    result: dict[str, Any], tables: dict[str, "pd.DataFrame"], plots: dict[str, "Figure"] | None = None
) -> dict[str, bytes]:
    """Return the content of a result's files by their names."""
    contents = {RESULT_FILE: as_json(result).encode()} | {f"{name}.csv": _csv(table) for name, table in tables.items()}
    for name, plot in (plots or {}).items():
        plot.savefig(picture := io.BytesIO(), format="png", dpi=150)
        contents[f"{name}.png"] = picture.getvalue()
    return contents


def interval_plot(rows: Sequence[tuple[str, float, Interval]], axis: str, title: str) -> "Figure":
    """Return a picture with a dot and a bar for each name, estimate and interval."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.4 + 0.32 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    axes.hlines(places, [row[2][0] for row in rows], [row[2][1] for row in rows], linewidth=2)
    axes.plot([row[1] for row in rows], places, "o")
    axes.set_yticks(places, [_label(row[0]) for row in rows], parse_math=False, usetex=False)
    axes.set_title(_label(title), parse_math=False, usetex=False)
    axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def described(rules: Rules) -> str:
    """Return a table in a few words, with whatever sets it apart from the printed game."""
    parts = [f"{rules.players} players"]
    if isinstance(rules.licences, int):
        parts.append(f"{rules.licences} drawn licence{'s' * (rules.licences > 1)}")
    elif rules.licences:
        parts.append(f"licences {', '.join(rules.licences)}")
    for name, game in (("tiny", Rules.tiny()), ("small", Rules.small())):
        if _changed_sizes(rules) == _changed_sizes(game):
            return ", ".join([f"the {name} game", *parts])
    return ", ".join(parts + _changed_sizes(rules))


def _changed_sizes(rules: Rules) -> list[str]:
    names = ("copies", *PRINTED_SIZES)
    return [f"{name} {getattr(rules, name)}" for name in names if getattr(rules, name) != getattr(Rules(), name)]


def escaped(text: str) -> str:
    """Return text with its control characters written out, so that a terminal does not obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return cells in aligned columns."""
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(Text(escaped(title)), justify="right" if place else "left")
    for row in rows:
        table.add_row(*(Text(escaped(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=100_000, height=25, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def estimate(value: float, interval: Interval, form: str) -> str:
    """Return a figure with its interval, in the number format `form`."""
    bounds = f"{interval[0]:{form}} to {interval[1]:{form}}" if math.isfinite(interval[0]) else "unbounded"
    return f"{value:{form}} ({bounds})"


def share(value: float, interval: Interval) -> str:
    """Return a share with its interval, as percentages."""
    return estimate(value, interval, ".1%" if interval[1] - interval[0] > 0.004 else ".2%")


def costs(rows: Sequence[Figures]) -> tuple[str, str]:
    """Return the mistakes and the time a move over several tables."""
    moves, seconds = sum(row.moves for row in rows), sum(row.moves * row.seconds_per_move for row in rows)
    return f"{sum(row.mistakes for row in rows):,}", _time(seconds / moves) if moves else "-"


def _time(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("us", 1e-6))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("ns", 1e-9))
    return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"


def _label(text: str) -> str:
    text, half = escaped(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"


def _csv(table: "pd.DataFrame") -> bytes:
    """Return CSV in which text is quoted, and marked with an apostrophe where a spreadsheet would see a formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    cells = table.reset_index(allow_duplicates=True).map(as_text).rename(columns=as_text)
    text = cells.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    return text.encode(errors="backslashreplace")
