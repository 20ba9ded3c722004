"""Results as plain text and as pictures. Agents' names are shown as they are, never as markup."""

import io
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fatfish_agents.arena.figures import Figures
from fatfish_agents.arena.intervals import Interval
from fatfish_env import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fatfish_agents.arena.matches import MatchResult
    from fatfish_agents.arena.results import SuiteResult, TournamentResult

_LONGEST_LABEL = 48


def match_report(result: "MatchResult") -> str:
    """Return the two sides of a match next to each other."""
    sides = (result, result.opponent_figures)
    rows = [
        ["win rate", *(_share(side.win_rate, side.win_rate_interval) for side in sides)],
        ["margin", *(_estimate(side.margin, side.margin_interval, "+.2f") for side in sides)],
        ["score", *(_estimate(side.score, side.score_interval, ".2f") for side in sides)],
        ["mistakes", *(f"{side.mistakes:,}" for side in sides)],
        ["time a move", *(_time(side.seconds_per_move) for side in sides)],
    ]
    title = f"{described(result.rules)}: {result.deals:,} deals, {result.games:,} games, seed {result.seed}"
    note = f"Figures for one seat, with 95% intervals. Par is {1 / result.rules.players:.1%}."
    return "\n\n".join([title, _table(["", *(side.agent for side in sides)], rows), note])


def tournament_report(result: "TournamentResult") -> str:
    """Return the ratings beside the cross table."""
    rows = []
    for rank, (rating, cross) in enumerate(zip(result.standings, result.cross, strict=True), 1):
        own = [row for row in result.figures if row.agent == rating.agent]
        cells = ("-" if share is None else f"{share:.1%}" for share in cross)
        rows.append(
            [f"{rank} {rating.agent}", _estimate(rating.rating, rating.rating_interval, ".0f"), *cells, *_costs(own)]
        )
    header = ["agent", "rating", *(f"vs {rank + 1}" for rank in range(len(rows))), "mistakes", "time a move"]
    played = sorted(row.deals for row in result.figures)
    deals = f"{result.deals:,} deals at mixed tables" if result.mixed else f"{result.deals:,} deals a table"
    if not result.mixed and played[0] < result.deals:
        deals = f"{played[0]:,} to {played[-1]:,} of {deals}"
    note = (
        "how often the row finished ahead of the column; par is 50.0%"
        if result.mixed
        else f"the row's win rate alone against a table of the column; par is {1 / result.rules.players:.1%}"
    )
    title = f"{described(result.rules)}: {deals}, seed {result.seed}"
    return "\n\n".join([title, _table(header, rows), f"Ratings have 95% intervals.\nvs: {note}."])


def suite_report(result: "SuiteResult") -> str:
    """Return the suite's tables and its summary figure."""
    rows = [
        [
            *(row.figures.opponent, str(row.players), str(row.licences), f"{row.figures.games:,}"),
            _share(row.figures.win_rate, row.figures.win_rate_interval),
            _estimate(row.figures.margin, row.figures.margin_interval, "+.1f"),
        ]
        for row in result.rows
    ]
    mistakes, time = _costs([row.figures for row in result.rows])
    lines = [
        _table(["opponent", "players", "licences", "games", "win rate", "margin"], rows),
        f"\n{printable(result.agent)} in {result.suite}: {_share(result.win_rate, result.win_rate_interval)}",
        f"That is its mean win rate, with a 95% interval. It made {mistakes} mistakes and took {time} a move.",
    ]
    if not result.complete:
        lines.append("Only the first deals were played, so this is an estimate of the suite's result.")
    if result.unpinned:
        lines.append(f"Not comparable: {', '.join(result.unpinned)} did not play here as the suite pins it.")
    return "\n".join(lines)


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
    """Return a table in a few words."""
    if isinstance(rules.licences, int):
        return f"{rules.players} players, {rules.licences} drawn licence{'s' * (rules.licences > 1)}"
    return f"{rules.players} players" + (f", licences {', '.join(rules.licences)}" if rules.licences else "")


def printable(text: str) -> str:
    """Return text with its control characters written out, so that a terminal does not obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _label(text: str) -> str:
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="right" if place else "left")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=100_000, height=25, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _estimate(value: float, interval: Interval, form: str) -> str:
    bounds = f"{interval[0]:{form}} to {interval[1]:{form}}" if math.isfinite(interval[0]) else "unbounded"
    return f"{value:{form}} ({bounds})"


def _share(value: float, interval: Interval) -> str:
    return _estimate(value, interval, ".1%" if interval[1] - interval[0] > 0.004 else ".2%")


def _costs(rows: Sequence[Figures]) -> tuple[str, str]:
    """Return the mistakes and the time a move over several tables."""
    moves, seconds = sum(row.moves for row in rows), sum(row.moves * row.seconds_per_move for row in rows)
    return f"{sum(row.mistakes for row in rows):,}", _time(seconds / moves) if moves else "-"


def _time(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("us", 1e-6))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("ns", 1e-9))
    return f"{seconds / size:.{int(seconds < 10 * size)}f} {unit}"
