"""Results as text, pandas tables, pictures and files. Agents' names are shown as they are, never as markup."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fatfish_agents.arena.statistics import Interval
from fatfish_env import Rules
from fatfish_env.errors import escaped
from fatfish_env.rules import PRINTED_SIZES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

RESULT_FILE = "result.json"
_LONGEST_LABEL = 48


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(filter(None, texts))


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


def duration(seconds: float) -> str:
    """Return a time in the unit that suits it."""
    units = (("s", 1), ("ms", 1e-3), ("us", 1e-6))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("ns", 1e-9))
    decimals = 1 if seconds < 10 * size else 0
    return f"{seconds / size:.{decimals}f} {unit}"


def described(rules: Rules) -> str:
    """Return the rules in a few words, with whatever sets them apart from the printed game."""
    parts = [f"{rules.players} players"]
    if isinstance(rules.licences, int):
        parts.append(f"{rules.licences} drawn {'licences' if rules.licences > 1 else 'licence'}")
    elif rules.licences:
        parts.append(f"licences {', '.join(rules.licences)}")
    for name, game in (("tiny", Rules.tiny()), ("small", Rules.small())):
        if _changed_sizes(rules) == _changed_sizes(game):
            return ", ".join([f"the {name} game", *parts])
    return ", ".join(parts + _changed_sizes(rules))


def _changed_sizes(rules: Rules) -> list[str]:
    names = ("copies", *PRINTED_SIZES)
    return [f"{name} {getattr(rules, name)}" for name in names if getattr(rules, name) != getattr(Rules(), name)]


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row for a pandas table, with ``x_low`` and ``x_high`` in place of each ``x_interval``.

    Each of the `reported_counts` gets a column ``reported_NAME``. The seeds' own figures and the hash are left out.
    """
    flat = {}
    for name, value in row.items():
        if name.endswith("_interval"):
            flat[name.replace("_interval", "_low")], flat[name.replace("_interval", "_high")] = value
        elif name == "reported_counts":
            flat |= {f"reported_{what}": count for what, count in value.items()}
        elif name not in ("seeds", "weights"):
            flat[name] = value
    return flat


def data_frame(rows: Sequence[dict[str, Any]], index: list[str]) -> "pd.DataFrame":
    """Return rows of figures as a pandas table."""
    import pandas as pd

    return pd.DataFrame([flattened(row) for row in rows]).set_index(index)


def interval_plot(rows: Sequence[tuple[str, float, Interval]], axis: str, title: str) -> "Figure":
    """Return a picture with a dot and a bar for each name, estimate and interval."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.4 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    axes.hlines(places, [row[2][0] for row in rows], [row[2][1] for row in rows], linewidth=2)
    axes.plot([row[1] for row in rows], places, "o")
    axes.set_yticks(places, [_label(row[0]) for row in rows], parse_math=False, usetex=False)
    axes.set_title(_label(title), parse_math=False, usetex=False)
    axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _label(text: str) -> str:
    text = escaped(text)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"


def plain(value: Any) -> Any:
    """Return nested data as strict JSON holds it: lists for tuples, and None for a number that is not finite."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(data: dict[str, Any]) -> bytes:
    """Return strict JSON in ASCII."""
    return (json.dumps(data, indent=2, allow_nan=False) + "\n").encode()


def files(
    result: dict[str, Any], tables: dict[str, "pd.DataFrame"], plots: dict[str, "Figure"] | None = None
) -> dict[str, bytes]:
    """Return the content of a result's files by their names."""
    contents = {RESULT_FILE: as_json(result)} | {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    for name, plot in (plots or {}).items():
        picture = io.BytesIO()
        plot.savefig(picture, format="png", dpi=150)
        contents[f"{name}.png"] = picture.getvalue()
    return contents


def as_csv(table: "pd.DataFrame") -> bytes:
    """Return CSV in which text is quoted, and marked with an apostrophe where a spreadsheet would see a formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    cells = table.reset_index(allow_duplicates=True).map(as_text).rename(columns=as_text)
    text = cells.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    return text.encode(errors="backslashreplace")
