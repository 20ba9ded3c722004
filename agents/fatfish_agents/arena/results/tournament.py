"""What `tournament` returns."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from fatfish_agents.arena.figures import Figures, document, interval_from
from fatfish_agents.arena.intervals import Interval
from fatfish_agents.arena.results import display
from fatfish_agents.runs.folder import rules_data
from fatfish_env import Rules
from fatfish_env.rules import rules_from_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SETTINGS = ("mixed", "deals", "seed", "block_size", "versions")


@dataclass(frozen=True)
class Rating:
    """An agent's rating on the Elo scale, with its 95% interval. It is NaN if a failure left a table unplayed."""

    agent: str
    rating: float
    rating_interval: Interval

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Rating":
        """Return a rating in a result's JSON."""
        rating = math.nan if data["rating"] is None else data["rating"]
        return Rating(data["agent"], rating, interval_from(data["rating_interval"]))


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
        return document(self.FORMAT, data | {name: getattr(self, name) for name in _SETTINGS})

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "TournamentResult":
        """Return the result that `to_dict` gave."""
        standings = [Rating.from_dict(row) for row in data["ratings"]]
        return TournamentResult(
            tuple(standings),
            tuple(Figures.from_dict(row) for row in data["tables"]),
            tuple(tuple(data["cross_table"][row.agent][column.agent] for column in standings) for row in standings),
            rules_from_table(data["rules"]),
            **{name: data[name] for name in _SETTINGS},
        )

    def _files(self) -> dict[str, bytes]:
        tables = {"ratings": self.ratings, "cross_table": self.cross_table, "tables": self.table}
        return display.files(self.to_dict(), tables, {"ratings": self.plot()})

    def __str__(self) -> str:
        is_rated, rows = not math.isnan(self.standings[0].rating), []
        for rank, (rating, cross) in enumerate(zip(self.standings, self.cross, strict=True), 1):
            estimate = display.estimate(rating.rating, rating.rating_interval, ".0f") if is_rated else "-"
            shares = ("-" if share is None else f"{share:.1%}" for share in cross)
            costs = display.costs([row for row in self.figures if row.agent == rating.agent])
            rows.append([f"{rank} {rating.agent}", estimate, *shares, *costs])
        header = ["agent", "rating", *(f"vs {rank + 1}" for rank in range(len(rows))), "mistakes", "time a move"]
        table, counts = display.text_table(header, rows), display.reported_counts(self.figures)
        return display.paragraphs(self._title(), table, counts, "\n".join(self._notes(is_rated)))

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
                notes.append(f"{display.escaped(name)} never had a seat, so no game bears on its rating.")
        else:
            par = 1 / self.rules.players
            notes.append(f"vs: the row's win rate alone against a table of the column; par is {par:.1%}.")
        return notes

    def _repr_html_(self) -> str:
        return self.ratings.to_html() + self.cross_table.to_html(na_rep="")
