"""What a tournament and the standard suite return, and their files."""

import csv
import io
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from fatfish_agents.arena import reports
from fatfish_agents.arena.figures import Figures, flattened, interval_from, plain, rules_data
from fatfish_agents.arena.intervals import Interval
from fatfish_agents.arena.saving import RESULT, VERSION, as_json
from fatfish_env import Rules
from fatfish_env.errors import FatFishError, FormatError, error_context, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.formats.rules_table import rules_from_table
from fatfish_env.formats.storage import read_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOURNAMENT, _SUITE = "fatfish-tournament", "fatfish-standard"


@dataclass(frozen=True)
class Rating:
    """An agent's rating on the Elo scale, with its 95% interval."""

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
    def ratings(self) -> pd.DataFrame:
        """Each agent's rating and the ends of its interval."""
        return pd.DataFrame([flattened(vars(rating)) for rating in self.standings]).set_index("agent")

    @property
    def cross_table(self) -> pd.DataFrame:
        """`cross` with the agents' names."""
        names = [rating.agent for rating in self.standings]
        return pd.DataFrame(list(self.cross), pd.Index(names, name="agent"), names, dtype=float)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each agent at each of its tables."""
        return pd.DataFrame([flattened(row.fields()) for row in self.figures]).set_index(["agent", "opponent"])

    def plot(self) -> "Figure":
        """Return a picture of the ratings and their intervals."""
        rows = [(each.agent, each.rating, each.rating_interval) for each in self.standings]
        return reports.interval_plot(rows, "Rating, with 95% interval", reports.described(self.rules))

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish tournament --json`` prints."""
        names = [rating.agent for rating in self.standings]
        data = {
            "format": _TOURNAMENT,
            "version": VERSION,
            "ratings": [vars(rating) for rating in self.standings],
            "cross_table": {
                name: dict(zip(names, row, strict=True)) for name, row in zip(names, self.cross, strict=True)
            },
            "tables": [row.fields() for row in self.figures],
            "rules": rules_data(self.rules),
        }
        settings = {name: getattr(self, name) for name in ("mixed", "deals", "seed", "block_size", "versions")}
        return dict(plain(data | settings))

    def _files(self) -> dict[str, bytes]:
        tables = {"ratings": self.ratings, "cross_table": self.cross_table, "tables": self.table}
        return _files(self, tables, "ratings")

    def __str__(self) -> str:
        return reports.tournament_report(self)

    def _repr_html_(self) -> str:
        return self.ratings.to_html() + self.cross_table.to_html(na_rep="")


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
        win_rate: The summary figure: the mean of its win rates at the tables, the optional ones left out.
        complete: Whether all deals were played. Only complete results can be compared with other people's.
        unpinned: The opponents that did not behave here as the suite pins them; normally none.
    """

    suite: str
    agent: str
    win_rate: float
    win_rate_interval: Interval
    rows: tuple[SuiteRow, ...]
    complete: bool
    unpinned: tuple[str, ...]
    seed: int
    versions: dict[str, str] = field(compare=False)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each table."""
        return pd.DataFrame([flattened(row.fields()) for row in self.rows]).set_index(
            ["opponent", "players", "licences"]
        )

    def plot(self) -> "Figure":
        """Return a picture of the win rates and their intervals."""
        rows = [
            (
                f"{row.figures.opponent}, {reports.described(Rules(row.players, licences=row.licences))}",
                row.figures.win_rate,
                row.figures.win_rate_interval,
            )
            for row in self.rows
        ]
        return reports.interval_plot(rows, "Win rate, with 95% interval", f"{self.agent} in {self.suite}")

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish tournament --standard --json`` prints."""
        data = {name: value for name, value in vars(self).items() if name != "rows"}
        return dict(
            plain({"format": _SUITE, "version": VERSION, **data, "tables": [row.fields() for row in self.rows]})
        )

    def _files(self) -> dict[str, bytes]:
        return _files(self, {"tables": self.table}, "tables")

    def __str__(self) -> str:
        return reports.suite_report(self)

    def _repr_html_(self) -> str:
        return self.table.to_html()


def read_result(path: str | os.PathLike[str]) -> TournamentResult | SuiteResult:
    """Return the result in a tournament's folder or JSON file. No agent is loaded."""
    file = file_path(path) / RESULT if file_path(path).is_dir() else file_path(path)
    data = read_json(file, {_TOURNAMENT: VERSION, _SUITE: VERSION})
    with error_context(file):
        try:
            return _tournament_from(data) if data["format"] == _TOURNAMENT else _suite_from(data)
        except FatFishError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as cause:
            raise FormatError(f"the result is damaged: {shown(cause)}") from None


def _tournament_from(data: dict[str, Any]) -> TournamentResult:
    standings = [Rating(row["agent"], row["rating"], interval_from(row["rating_interval"])) for row in data["ratings"]]
    return TournamentResult(
        tuple(standings),
        tuple(Figures.from_dict(row) for row in data["tables"]),
        tuple(tuple(data["cross_table"][row.agent][column.agent] for column in standings) for row in standings),
        rules_from_table(data["rules"]),
        *(data[name] for name in ("mixed", "deals", "seed", "block_size", "versions")),
    )


def _suite_from(data: dict[str, Any]) -> SuiteResult:
    rows = [
        SuiteRow(row["players"], row["licences"], row["block_size"], Figures.from_dict(row)) for row in data["tables"]
    ]
    same = {name: data[name] for name in ("suite", "agent", "win_rate", "complete", "seed", "versions")}
    interval = interval_from(data["win_rate_interval"])
    return SuiteResult(win_rate_interval=interval, rows=tuple(rows), unpinned=tuple(data["unpinned"]), **same)


def _files(result: TournamentResult | SuiteResult, tables: dict[str, pd.DataFrame], plot: str) -> dict[str, bytes]:
    picture = io.BytesIO()
    result.plot().savefig(picture, format="png", dpi=150)
    files = {f"{name}.csv": _csv(table) for name, table in tables.items()}
    return files | {f"{plot}.png": picture.getvalue(), RESULT: as_json(result.to_dict()).encode()}


def _csv(table: pd.DataFrame) -> bytes:
    """Return CSV in which text is quoted, and marked with an apostrophe where a spreadsheet would see a formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    cells = table.reset_index(allow_duplicates=True).map(as_text).rename(columns=as_text)
    return cells.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").encode(
        errors="backslashreplace"
    )
