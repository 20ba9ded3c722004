"""Results as text, pandas tables, pictures and files. Agents' names are shown as they are, never as markup."""

import csv
import io
import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from fatfish_agents.arena.statistics import Interval
from fatfish_env import Rules
from fatfish_env.errors import escaped
from fatfish_env.rules import PRINTED_SIZES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from fatfish_agents.arena.results import ComparisonResult, Figures, MatchResult, SuiteResult, TournamentResult

_LONGEST_LABEL = 48


def match_text(result: "MatchResult") -> str:
    """Return a match's two agents side by side."""
    sides = [result, result.opponent_figures]
    title = f"{described(result.rules)}: {result.deals:,} deals, {result.games:,} games, seed {result.seed}"
    note = f"Figures for one seat, with 95% intervals. Par is {1 / result.rules.players:.1%}."
    return _report(title, _side_by_side(sides), [note], sides)


def comparison_text(result: "ComparisonResult") -> str:
    """Return the two compared agents side by side, with their differences and what those show."""
    opponent = result.first.opponent
    title = f"{described(result.rules)}: {result.deals:,} deals each against {opponent}, seed {result.seed}"
    sides = [result.first, result.second]
    table = _side_by_side(sides)
    header, win_rate, margin = table[:3]
    header.append("difference")
    win_rate.append(estimate(result.difference, result.difference_interval, "+.2%"))
    margin.append(estimate(result.margin_difference, result.margin_difference_interval, "+z.2f"))
    low, high = result.difference_interval
    verdict = "These games do not show which of the two wins more often."
    if low > 0 or high < 0:
        better = result.first if low > 0 else result.second
        subject = "With these weights, " if better.weights and not better.seeds else ""
        verdict = f"{subject}{better.agent} wins more often against {opponent}."
    notes = [verdict, "The intervals are 95% ones. Those of the differences pair the two agents deal by deal."]
    return _report(title, table, notes, [*sides, result.opponent_figures] if result.opponent_figures else sides)


def tournament_text(result: "TournamentResult") -> str:
    """Return a tournament's ratings beside its cross table."""
    is_rated = not math.isnan(result.standings[0].rating)
    table = [["agent", "rating", *(f"vs {rank + 1}" for rank in range(len(result.cross))), "mistakes", "time a move"]]
    notes = ["Ratings have 95% intervals." if is_rated else "There are no ratings, since tables are missing."]
    if result.mixed:
        finished = sum(row.games for row in result.figures) // result.rules.players**2
        played = f"{finished:,} of " if finished < result.deals else ""
        notes.append("vs: how often the row finished ahead of the column; par is 50.0%.")
    else:
        deals = sorted(row.deals for row in result.figures)
        played = f"{deals[0]:,} to {deals[-1]:,} of " if deals[0] < result.deals else ""
        par = 1 / result.rules.players
        notes.append(f"vs: the row's win rate alone against a table of the column; par is {par:.1%}.")
    for rank, (standing, cross) in enumerate(zip(result.standings, result.cross, strict=True), 1):
        rating = estimate(standing.rating, standing.rating_interval, ".0f") if is_rated else "-"
        shares = ("-" if share is None else f"{share:.1%}" for share in cross)
        own = [row for row in result.figures if row.agent == standing.agent]
        table.append([f"{rank} {standing.agent}", rating, *shares, *_costs(own)])
        if result.mixed and not own:
            notes.append(f"{standing.agent} never had a seat, so no game bears on its rating.")
    where = "at mixed tables" if result.mixed else "a table"
    title = f"{described(result.rules)}: {played}{result.deals:,} deals {where}, seed {result.seed}"
    return _report(title, table, notes, result.figures)


def suite_text(result: "SuiteResult") -> str:
    """Return the suite's tables, and their mean."""
    figures = [row.figures for row in result.rows]
    table = [["opponent", "players", "licences", "games", "win rate", "margin"]]
    for row, own in zip(result.rows, figures, strict=True):
        win_rate = share(own.win_rate, own.win_rate_interval)
        margin = estimate(own.margin, own.margin_interval, "+z.1f")
        table.append([own.opponent, str(row.players), str(row.licences), f"{own.games:,}", win_rate, margin])
    if result.win_rate is None or result.win_rate_interval is None:
        notes = [f"{result.agent} has no result in {result.suite}, since tables are missing."]
    else:
        mistakes, time = _costs(figures)
        notes = [
            f"{result.agent} in {result.suite}: {share(result.win_rate, result.win_rate_interval)}",
            f"That is its mean win rate, with a 95% interval. It made {mistakes} mistakes and took {time} a move.",
        ]
        if not result.complete:
            notes.append("Only the first deals were played, so this is an estimate of the suite's result.")
    if result.unpinned:
        notes.append(f"Not comparable: {', '.join(result.unpinned)} did not play here as the suite pins it.")
    return _report("", table, notes, figures)


def _report(title: str, table: list[list[str]], notes: list[str], figures: Sequence["Figures"]) -> str:
    """Put the paragraphs of a result together, with all control characters written out."""
    paragraphs = [title], _aligned(table), _reported_counts(figures), notes, _scope(figures)
    return "\n\n".join("\n".join(map(escaped, lines)) for lines in paragraphs if any(lines))


def _aligned(table: list[list[str]]) -> list[str]:
    """Return a table's lines, with the first column to the left and the others to the right."""
    table = [list(map(escaped, row)) for row in table]
    first, *others = (max(map(len, column)) for column in zip_longest(*table, fillvalue=""))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in table]


def _side_by_side(sides: Sequence["Figures"]) -> list[list[str]]:
    return [
        ["", *(side.agent for side in sides)],
        ["win rate", *(share(side.win_rate, side.win_rate_interval) for side in sides)],
        ["margin", *(estimate(side.margin, side.margin_interval, "+z.2f") for side in sides)],
        ["score", *(estimate(side.score, side.score_interval, ".2f") for side in sides)],
        ["mistakes", *(f"{side.mistakes:,}" for side in sides)],
        ["time a move", *(_duration(side.seconds_per_move) for side in sides)],
    ]


def _costs(rows: Sequence["Figures"]) -> tuple[str, str]:
    """Return the mistakes and the time a move over several tables."""
    moves = sum(row.moves for row in rows)
    seconds = sum(row.moves * row.seconds_per_move for row in rows)
    return f"{sum(row.mistakes for row in rows):,}", _duration(seconds / moves) if moves else "-"


def _reported_counts(rows: Sequence["Figures"]) -> list[str]:
    """Return a line for each agent that reports counts, with their sums over its tables."""
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.reported_counts:
            sums[row.agent].update(row.reported_counts)
    return [f"{agent}: {', '.join(f'{count:,} {name}' for name, count in sums[agent].items())}" for agent in sums]


def _scope(rows: Sequence["Figures"]) -> list[str]:
    """Say which weights were measured, and whether the intervals hold for those alone or for how they were trained."""
    lines = []
    for side in {row.agent: row for row in rows}.values():
        if side.seeds:
            lines.append(f"{side.agent} has {len(side.seeds)} seeds, and the intervals cover their spread too:")
            for seed in side.seeds:
                weights = f", weights {seed.weights}" if seed.weights else ""
                lines.append(f"  {seed.agent} wins {share(seed.win_rate, seed.win_rate_interval)}{weights}")
        elif side.weights:
            lines.append(f"{side.agent} played with the weights {side.weights}.")
    if any(row.weights and not row.seeds for row in rows):
        lines.append("The result is about these checkpoints alone: another training seed may do better or worse.")
    return lines


def estimate(value: float, interval: Interval, form: str) -> str:
    """Return a figure with its interval, in the number format `form`."""
    bounds = f"{interval[0]:{form}} to {interval[1]:{form}}" if math.isfinite(interval[0]) else "unbounded"
    return f"{value:{form}} ({bounds})"


def share(value: float, interval: Interval) -> str:
    """Return a share with its interval, as percentages."""
    return estimate(value, interval, ".1%" if interval[1] - interval[0] > 0.004 else ".2%")


def _duration(seconds: float) -> str:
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

    names, estimates, intervals = zip(*rows, strict=True)
    figure = Figure(figsize=(8, 1.4 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    axes.hlines(places, *zip(*intervals, strict=True), linewidth=2)
    axes.plot(estimates, places, "o")
    axes.set_yticks(places, [_label(name) for name in names], parse_math=False, usetex=False)
    axes.set_title(_label(title), parse_math=False, usetex=False)
    axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _label(text: str) -> str:
    text = escaped(text)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"


def as_png(figure: "Figure") -> bytes:
    """Return a picture's file."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150)
    return picture.getvalue()


def as_json(data: dict[str, Any]) -> bytes:
    """Return strict JSON in ASCII."""
    return (json.dumps(data, indent=2, allow_nan=False) + "\n").encode()


def as_csv(table: "pd.DataFrame") -> bytes:
    """Return CSV in which text is quoted, and marked with an apostrophe where a spreadsheet would see a formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    cells = table.reset_index(allow_duplicates=True).map(as_text).rename(columns=as_text)
    text = cells.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    return text.encode(errors="backslashreplace")
