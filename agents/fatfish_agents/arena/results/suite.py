"""What the standard suite returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from fatfish_agents.arena.figures import Figures, document, interval_from
from fatfish_agents.arena.intervals import Interval
from fatfish_agents.arena.results import display
from fatfish_env import Rules

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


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
        return document(self.FORMAT, data | {"tables": [row.fields() for row in self.rows]})

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "SuiteResult":
        """Return the result that `to_dict` gave."""
        rows = [
            SuiteRow(row["players"], row["licences"], row["block_size"], Figures.from_dict(row))
            for row in data["tables"]
        ]
        same = {name: data[name] for name in ("suite", "agent", "win_rate", "complete", "seed", "versions")}
        interval = None if data["win_rate"] is None else interval_from(data["win_rate_interval"])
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
        figures, agent = [row.figures for row in self.rows], display.escaped(self.agent)
        if self.win_rate is None or self.win_rate_interval is None:
            lines = [f"{agent} has no result in {self.suite}, since tables are missing."]
        else:
            mistakes, time = display.costs(figures)
            lines = [
                f"{agent} in {self.suite}: {display.share(self.win_rate, self.win_rate_interval)}",
                f"That is its mean win rate, with a 95% interval. It made {mistakes} mistakes and took {time} a move.",
            ]
            if not self.complete:
                lines.append("Only the first deals were played, so this is an estimate of the suite's result.")
        if self.unpinned:
            lines.append(f"Not comparable: {', '.join(self.unpinned)} did not play here as the suite pins it.")
        return display.paragraphs(table, display.reported_counts(figures), "\n".join(lines))

    def _repr_html_(self) -> str:
        return self.table.to_html()
