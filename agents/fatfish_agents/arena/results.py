"""What the arena returns. Each result prints as text, gives pandas tables and JSON, and can be read back."""

import html
import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from fatfish_agents.arena import display
from fatfish_agents.arena.referee import MARGIN, SCORE, WIN_RATE, Tally
from fatfish_agents.arena.statistics import Interval, mean_interval, rate_interval
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_env import Rules
from fatfish_env.errors import FatFishError, FormatError, error_context, escaped, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.rules import rules_from_table
from fatfish_env.utils.files import read_json

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_OPTIONAL: dict[str, Any] = {"reported_counts": {}, "weights": None, "seeds": ()}
"""The figures that JSON leaves out when they have these values."""


@dataclass(frozen=True)
class Figures:
    """How one agent did. The intervals are 95% ones over the deals, and over any agent's seeds if it has several.

    Attributes:
        agent: Its name.
        opponent: Who had the other seats.
        deals: How many it played.
        games: How many seats it had in those, in all.
        win_rate: Its mean share of the win.
        margin: Its score less the mean of the other seats' scores.
        score: Its mean score.
        mistakes: How many illegal actions it chose, in all.
        moves: How many actions it chose.
        seconds_per_move: The only figure that depends on the machine. Comparisons of results ignore it.
        reported_counts: What the agent counted itself, such as the answers of a `TextAgent` that were replaced.
        weights: A hash of the weights that played, or None for an agent without any.
        seeds: If the agent has several seeds, the figures of each.
    """

    agent: str
    opponent: str
    deals: int
    games: int
    win_rate: float
    win_rate_interval: Interval
    margin: float
    margin_interval: Interval
    score: float
    score_interval: Interval
    mistakes: int
    moves: int
    seconds_per_move: float = field(compare=False)
    reported_counts: dict[str, int] = field(default_factory=dict, kw_only=True, hash=False)
    weights: str | None = field(default=None, kw_only=True)
    seeds: tuple["Figures", ...] = field(default=(), kw_only=True)

    @staticmethod
    def of(tally: Tally, place: int, agent: str, opponent: str, weights: str | None = None) -> "Figures":
        """Return the figures of the agent at a place of a tally, in which it has played at least one deal."""
        wins, margins, scores = tally.moments[place, [WIN_RATE, MARGIN, SCORE]].tolist()
        games, mistakes, moves, seconds = tally.counts[place].tolist()
        deals = wins[0]
        size = tally.rare_deviation(place)
        return Figures(
            agent=agent,
            opponent=opponent,
            deals=int(deals),
            games=int(games),
            win_rate=wins[1] / deals,
            win_rate_interval=rate_interval(*wins),
            margin=margins[1] / deals,
            margin_interval=mean_interval(deals, margins[1], margins[2], size),
            score=scores[1] / deals,
            score_interval=mean_interval(deals, scores[1], scores[2], size),
            mistakes=int(mistakes),
            moves=int(moves),
            seconds_per_move=seconds / moves,
            reported_counts={name: count for (owner, name), count in tally.reported.items() if owner == place},
            weights=weights,
        )

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Figures":
        """Return the figures in a result's JSON."""
        data = _OPTIONAL | data
        read = {name: data[name] for name in Figures.__annotations__}
        for name, kind in Figures.__annotations__.items():
            if kind == Interval:
                read[name] = _interval(read[name])
            elif kind in (str, str | None) and not isinstance(read[name], kind):
                raise FormatError(f"{name} must be text, not {shown(read[name])}")
            elif kind in (int, float) and not isinstance(read[name], int | float):
                raise FormatError(f"{name} must be a number, not {shown(read[name])}")
        read["seeds"] = tuple(map(Figures.from_dict, read["seeds"]))
        return Figures(**read)

    def fields(self) -> dict[str, Any]:
        """Return the figures by name; `reported_counts`, `weights` and `seeds` only if there are any."""
        found = {name: getattr(self, name) for name in Figures.__annotations__}
        found["seeds"] = [seed.fields() for seed in self.seeds]
        return {name: value for name, value in found.items() if value or name not in _OPTIONAL}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"reported_counts": {}} | state)  # The first release's pickles lack it.


@dataclass(frozen=True)
class MatchResult(Figures):
    """The first agent's `Figures`, with those of its opponent's seats and the settings that repeat the match."""

    FORMAT: ClassVar = "fatfish-match"

    opponent_figures: Figures
    rules: Rules
    seed: int
    block_size: int

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each of the two agents."""
        return display.data_frame([self.fields(), self.opponent_figures.fields()], ["agent"])

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish match --json`` prints."""
        figures = self.fields() | {"opponent_figures": self.opponent_figures.fields()}
        settings = {"rules": rules_data(self.rules), "seed": self.seed, "block_size": self.block_size}
        return _document(self.FORMAT, figures | settings | {"versions": versions()})

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "MatchResult":
        """Return the result that `to_dict` gave."""
        return MatchResult(
            **vars(Figures.from_dict(data)),
            opponent_figures=Figures.from_dict(data["opponent_figures"]),
            rules=rules_from_table(data["rules"]),
            seed=data["seed"],
            block_size=data["block_size"],
        )

    def _files(self) -> dict[str, bytes]:
        return display.files(self.to_dict(), {"table": self.table})

    def __str__(self) -> str:
        sides = [self, self.opponent_figures]
        title = f"{display.described(self.rules)}: {self.deals:,} deals, {self.games:,} games, seed {self.seed}"
        note = f"Figures for one seat, with 95% intervals. Par is {1 / self.rules.players:.1%}."
        return display.paragraphs(title, _side_by_side(sides), _reported_counts(sides), note, _scope(sides))

    def _repr_html_(self) -> str:
        return self.table.to_html() + _preformatted(_scope([self, self.opponent_figures]))


@dataclass(frozen=True)
class ComparisonResult:
    """How much better one agent did than another, on the same deals against the same opponent.

    Attributes:
        difference: The first agent's win rate less the second's.
        difference_interval: Its 95% interval, from the differences in each deal, and between any agent's seeds.
        margin_difference: The same for the margin.
        first: The first agent's own `Figures`, as its match against that opponent gives them.
        second: The second agent's.
        opponent_figures: The opponent's, over both matches, if it has weights or seeds to name; otherwise None.
    """

    FORMAT: ClassVar = "fatfish-comparison"

    difference: float
    difference_interval: Interval
    margin_difference: float
    margin_difference_interval: Interval
    first: Figures
    second: Figures
    rules: Rules
    seed: int
    block_size: int
    opponent_figures: Figures | None = None

    @property
    def deals(self) -> int:
        """How many each of the two played."""
        return self.first.deals

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each of the two agents."""
        return display.data_frame([self.first.fields(), self.second.fields()], ["agent"])

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish compare --json`` prints."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        figures = {name: value.fields() for name, value in given.items() if isinstance(value, Figures)}
        settings = {"rules": rules_data(self.rules), "versions": versions()}
        return _document(self.FORMAT, {"deals": self.deals} | given | figures | settings)

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "ComparisonResult":
        """Return the result that `to_dict` gave."""
        return ComparisonResult(
            difference_interval=_interval(data["difference_interval"]),
            margin_difference_interval=_interval(data["margin_difference_interval"]),
            first=Figures.from_dict(data["first"]),
            second=Figures.from_dict(data["second"]),
            opponent_figures=Figures.from_dict(data["opponent_figures"]) if "opponent_figures" in data else None,
            rules=rules_from_table(data["rules"]),
            **{name: data[name] for name in ("difference", "margin_difference", "seed", "block_size")},
        )

    def _files(self) -> dict[str, bytes]:
        return display.files(self.to_dict(), {"table": self.table})

    def _scope(self) -> str:
        return _scope([side for side in (self.first, self.second, self.opponent_figures) if side is not None])

    def __str__(self) -> str:
        sides = [self.first, self.second]
        opponent = escaped(self.first.opponent)
        title = f"{display.described(self.rules)}: {self.deals:,} deals each against {opponent}, seed {self.seed}"
        differences = [
            display.estimate(self.difference, self.difference_interval, "+.2%"),
            display.estimate(self.margin_difference, self.margin_difference_interval, "+z.2f"),
        ]
        low, high = self.difference_interval
        if low > 0 or high < 0:
            better = self.first if low > 0 else self.second
            subject = "With these weights, " if better.weights and not better.seeds else ""
            verdict = f"{subject}{escaped(better.agent)} wins more often against {opponent}."
        else:
            verdict = "These games do not show which of the two wins more often."
        note = f"{verdict}\nThe intervals are 95% ones. Those of the differences pair the two agents deal by deal."
        table = _side_by_side(sides, differences)
        return display.paragraphs(title, table, _reported_counts(sides), note, self._scope())

    def _repr_html_(self) -> str:
        difference = display.estimate(self.difference, self.difference_interval, "+.2%")
        note = f"<p>Paired difference of the win rates: {difference}</p>"
        return self.table.to_html() + note + _preformatted(self._scope())


@dataclass(frozen=True)
class Rating:
    """An agent's rating on the Elo scale, with its 95% interval. It is NaN if a failure left a table unplayed."""

    agent: str
    rating: float
    rating_interval: Interval


@dataclass(frozen=True)
class TournamentResult:
    """A tournament's result.

    Attributes:
        standings: The ratings, from the best agent down.
        figures: Each agent at each of its tables.
        cross: Rows and columns in the order of `standings`: the row's win rate alone against a table of the column,
            or at mixed tables how often it finished ahead of the column. None where the two did not meet.
        deals: How many were to be played at each table.
    """

    FORMAT: ClassVar = "fatfish-tournament"
    _SETTINGS: ClassVar = ("mixed", "deals", "seed", "block_size", "versions")

    standings: tuple[Rating, ...]
    figures: tuple[Figures, ...]
    cross: tuple[tuple[float | None, ...], ...]
    rules: Rules
    mixed: bool
    deals: int
    seed: int
    block_size: int
    versions: dict[str, str] = field(compare=False)

    @property
    def ratings(self) -> "pd.DataFrame":
        """Each agent's rating and the ends of its interval."""
        return display.data_frame([vars(rating) for rating in self.standings], ["agent"])

    @property
    def cross_table(self) -> "pd.DataFrame":
        """`cross` with the agents' names."""
        import pandas as pd

        names = [rating.agent for rating in self.standings]
        return pd.DataFrame(list(self.cross), pd.Index(names, name="agent"), names, dtype=float)

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each agent at each of its tables."""
        return display.data_frame([row.fields() for row in self.figures], ["agent", "opponent"])

    def plot(self) -> "Figure":
        """Return a picture of the ratings and their intervals."""
        rows = [(each.agent, each.rating, each.rating_interval) for each in self.standings]
        return display.interval_plot(rows, "Rating, with 95% interval", display.described(self.rules))

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish tournament --json`` prints."""
        names = [rating.agent for rating in self.standings]
        cross = {name: dict(zip(names, row, strict=True)) for name, row in zip(names, self.cross, strict=True)}
        data = {
            "ratings": [vars(rating) for rating in self.standings],
            "cross_table": cross,
            "tables": [row.fields() for row in self.figures],
            "rules": rules_data(self.rules),
        }
        return _document(self.FORMAT, data | {name: getattr(self, name) for name in self._SETTINGS})

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "TournamentResult":
        """Return the result that `to_dict` gave."""
        standings = [
            Rating(
                row["agent"], math.nan if row["rating"] is None else row["rating"], _interval(row["rating_interval"])
            )
            for row in data["ratings"]
        ]
        return TournamentResult(
            tuple(standings),
            tuple(Figures.from_dict(row) for row in data["tables"]),
            tuple(tuple(data["cross_table"][row.agent][column.agent] for column in standings) for row in standings),
            rules_from_table(data["rules"]),
            **{name: data[name] for name in TournamentResult._SETTINGS},
        )

    def _files(self) -> dict[str, bytes]:
        tables = {"ratings": self.ratings, "cross_table": self.cross_table, "tables": self.table}
        return display.files(self.to_dict(), tables, {"ratings": self.plot()})

    def __str__(self) -> str:
        is_rated = not math.isnan(self.standings[0].rating)
        rows = []
        for rank, (rating, cross) in enumerate(zip(self.standings, self.cross, strict=True), 1):
            estimate = display.estimate(rating.rating, rating.rating_interval, ".0f") if is_rated else "-"
            shares = ("-" if share is None else f"{share:.1%}" for share in cross)
            costs = _costs([row for row in self.figures if row.agent == rating.agent])
            rows.append([f"{rank} {rating.agent}", estimate, *shares, *costs])
        header = ["agent", "rating", *(f"vs {rank + 1}" for rank in range(len(rows))), "mistakes", "time a move"]
        table = display.text_table(header, rows)
        notes = "\n".join(self._notes(is_rated))
        return display.paragraphs(self._title(), table, _reported_counts(self.figures), notes, _scope(self.figures))

    def _title(self) -> str:
        played = sorted(row.deals for row in self.figures)
        deals = f"{self.deals:,} deals at mixed tables" if self.mixed else f"{self.deals:,} deals a table"
        if self.mixed and (finished := sum(row.games for row in self.figures) // self.rules.players**2) < self.deals:
            deals = f"{finished:,} of {deals}"
        elif not self.mixed and played[0] < self.deals:
            deals = f"{played[0]:,} to {played[-1]:,} of {deals}"
        return f"{display.described(self.rules)}: {deals}, seed {self.seed}"

    def _notes(self, is_rated: bool) -> list[str]:
        notes = ["Ratings have 95% intervals." if is_rated else "There are no ratings, since tables are missing."]
        if self.mixed:
            notes.append("vs: how often the row finished ahead of the column; par is 50.0%.")
            seated = {row.agent for row in self.figures}
            for name in (rating.agent for rating in self.standings if rating.agent not in seated):
                notes.append(f"{escaped(name)} never had a seat, so no game bears on its rating.")
        else:
            par = 1 / self.rules.players
            notes.append(f"vs: the row's win rate alone against a table of the column; par is {par:.1%}.")
        return notes

    def _repr_html_(self) -> str:
        return self.ratings.to_html() + self.cross_table.to_html(na_rep="") + _preformatted(_scope(self.figures))


@dataclass(frozen=True)
class SuiteRow:
    """One table of the standard suite."""

    players: int
    licences: int
    block_size: int
    figures: Figures

    def fields(self) -> dict[str, Any]:
        """Return the table and its figures by name."""
        table = {"players": self.players, "licences": self.licences}
        return table | self.figures.fields() | {"block_size": self.block_size}


@dataclass(frozen=True)
class SuiteResult:
    """An agent's result in the standard suite.

    Attributes:
        win_rate: The summary figure: the mean of its win rates at the tables, the optional ones left out. It is None,
            like its interval, if a failure left one of those tables unplayed.
        complete: Whether all deals were played. Only complete results can be compared with other people's.
        unpinned: The opponents that did not behave here as the suite pins them; normally none.
    """

    FORMAT: ClassVar = "fatfish-standard"

    suite: str
    agent: str
    win_rate: float | None
    win_rate_interval: Interval | None
    rows: tuple[SuiteRow, ...]
    complete: bool
    unpinned: tuple[str, ...]
    seed: int
    versions: dict[str, str] = field(compare=False)

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each table."""
        return display.data_frame([row.fields() for row in self.rows], ["opponent", "players", "licences"])

    def plot(self) -> "Figure":
        """Return a picture of the win rates and their intervals."""
        rows = [
            (
                f"{row.figures.opponent}, {display.described(Rules(row.players, licences=row.licences))}",
                row.figures.win_rate,
                row.figures.win_rate_interval,
            )
            for row in self.rows
        ]
        return display.interval_plot(rows, "Win rate, with 95% interval", f"{self.agent} in {self.suite}")

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish tournament --standard --json`` prints."""
        data = {name: value for name, value in vars(self).items() if name != "rows"}
        return _document(self.FORMAT, data | {"tables": [row.fields() for row in self.rows]})

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "SuiteResult":
        """Return the result that `to_dict` gave."""
        rows = [
            SuiteRow(row["players"], row["licences"], row["block_size"], Figures.from_dict(row))
            for row in data["tables"]
        ]
        same = {name: data[name] for name in ("suite", "agent", "win_rate", "complete", "seed", "versions")}
        interval = None if data["win_rate"] is None else _interval(data["win_rate_interval"])
        return SuiteResult(win_rate_interval=interval, rows=tuple(rows), unpinned=tuple(data["unpinned"]), **same)

    def _files(self) -> dict[str, bytes]:
        return display.files(self.to_dict(), {"tables": self.table}, {"tables": self.plot()})

    def __str__(self) -> str:
        rows = [
            [
                row.figures.opponent,
                *(f"{number:,}" for number in (row.players, row.licences, row.figures.games)),
                display.share(row.figures.win_rate, row.figures.win_rate_interval),
                display.estimate(row.figures.margin, row.figures.margin_interval, "+z.1f"),
            ]
            for row in self.rows
        ]
        table = display.text_table(["opponent", "players", "licences", "games", "win rate", "margin"], rows)
        figures = [row.figures for row in self.rows]
        agent = escaped(self.agent)
        if self.win_rate is None or self.win_rate_interval is None:
            lines = [f"{agent} has no result in {self.suite}, since tables are missing."]
        else:
            mistakes, time = _costs(figures)
            lines = [
                f"{agent} in {self.suite}: {display.share(self.win_rate, self.win_rate_interval)}",
                f"That is its mean win rate, with a 95% interval. It made {mistakes} mistakes and took {time} a move.",
            ]
            if not self.complete:
                lines.append("Only the first deals were played, so this is an estimate of the suite's result.")
        if self.unpinned:
            lines.append(escaped(f"Not comparable: {', '.join(self.unpinned)} did not play here as the suite pins it."))
        return display.paragraphs(table, _reported_counts(figures), "\n".join(lines), _scope(figures))

    def _repr_html_(self) -> str:
        return self.table.to_html() + _preformatted(_scope([row.figures for row in self.rows]))


Result = MatchResult | ComparisonResult | TournamentResult | SuiteResult
_KINDS: dict[str, type[Result]] = {
    kind.FORMAT: kind for kind in (MatchResult, ComparisonResult, TournamentResult, SuiteResult)
}


def read_result(path: str | os.PathLike[str]) -> Result:
    """Return a stored result of `match`, `compare` or `tournament`. No agent is loaded.

    Args:
        path: The folder that was given as ``out``, or a file with what ``--json`` printed.
    """
    file = file_path(path) / display.RESULT_FILE if file_path(path).is_dir() else file_path(path)
    data = read_json(file, dict.fromkeys(_KINDS, FORMAT_VERSION))
    with error_context(file):
        try:
            result = _KINDS[data["format"]].from_dict(data)
            str(result)  # which fails if a rating or a setting is of the wrong kind
            return result
        except FatFishError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as cause:
            raise FormatError(f"the result is damaged: {shown(cause)}") from None


def _document(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return dict(display.plain({"format": kind, "version": FORMAT_VERSION} | content))


def _interval(ends: Any) -> Interval:
    """Return an interval from JSON, where None stands for no bound."""
    low, high = ends
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def _side_by_side(sides: Sequence[Figures], differences: Sequence[str] = ()) -> str:
    """Return a table with a column for each agent, and one for any `differences` in win rate and margin."""
    header = ["", *(side.agent for side in sides)]
    rows = [
        ["win rate", *(display.share(side.win_rate, side.win_rate_interval) for side in sides)],
        ["margin", *(display.estimate(side.margin, side.margin_interval, "+z.2f") for side in sides)],
        ["score", *(display.estimate(side.score, side.score_interval, ".2f") for side in sides)],
        ["mistakes", *(f"{side.mistakes:,}" for side in sides)],
        ["time a move", *(display.duration(side.seconds_per_move) for side in sides)],
    ]
    if differences:
        for row, cell in zip([header, *rows], ["difference", *differences], strict=False):
            row.append(cell)
    return display.text_table(header, rows)


def _costs(rows: Sequence[Figures]) -> tuple[str, str]:
    """Return the mistakes and the time a move over several tables."""
    moves = sum(row.moves for row in rows)
    seconds = sum(row.moves * row.seconds_per_move for row in rows)
    return f"{sum(row.mistakes for row in rows):,}", display.duration(seconds / moves) if moves else "-"


def _reported_counts(rows: Sequence[Figures]) -> str:
    """Return a line for each agent that reports counts, with their sums over its tables."""
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.reported_counts:
            sums[row.agent].update(row.reported_counts)
    return "\n".join(
        escaped(f"{agent}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}")
        for agent, counts in sums.items()
    )


def _scope(rows: Sequence[Figures]) -> str:
    """Say which weights were measured, and whether the intervals hold for those alone or for how they were trained."""
    lines = []
    for side in {row.agent: row for row in rows}.values():
        if side.seeds:
            lines.append(f"{side.agent} has {len(side.seeds)} seeds, and the intervals cover their spread too:")
            for seed in side.seeds:
                weights = f", weights {seed.weights}" if seed.weights else ""
                lines.append(f"  {seed.agent} wins {display.share(seed.win_rate, seed.win_rate_interval)}{weights}")
        elif side.weights:
            lines.append(f"{side.agent} played with the weights {side.weights}.")
    if any(row.weights and not row.seeds for row in rows):
        lines.append("The result is about these checkpoints alone: another training seed may do better or worse.")
    return "\n".join(map(escaped, lines))


def _preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>" if text else ""
