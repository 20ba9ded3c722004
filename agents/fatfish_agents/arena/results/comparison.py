"""What `compare` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fatfish_agents.arena.figures import Figures, document, interval_from
from fatfish_agents.arena.intervals import Interval
from fatfish_agents.arena.results import display
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_env import Rules
from fatfish_env.rules import rules_from_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ComparisonResult:
    """How much better one agent did than another, on the same deals against the same opponent.

    Attributes:
        difference: The first agent's win rate less the second's.
        difference_interval: Its 95% interval, from the differences in each deal.
        margin_difference: The same for the margin.
        first: The first agent's own `Figures`, as its match against that opponent gives them.
        second: The second agent's.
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
        nested = {"first": self.first.fields(), "second": self.second.fields(), "rules": rules_data(self.rules)}
        return document(self.FORMAT, {"deals": self.deals, **vars(self), **nested, "versions": versions()})

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "ComparisonResult":
        """Return the result that `to_dict` gave."""
        return ComparisonResult(
            difference_interval=interval_from(data["difference_interval"]),
            margin_difference_interval=interval_from(data["margin_difference_interval"]),
            first=Figures.from_dict(data["first"]),
            second=Figures.from_dict(data["second"]),
            rules=rules_from_table(data["rules"]),
            **{name: data[name] for name in ("difference", "margin_difference", "seed", "block_size")},
        )

    def _files(self) -> dict[str, bytes]:
        return display.files(self.to_dict(), {"table": self.table})

    def __str__(self) -> str:
        sides = [self.first, self.second]
        first, second, opponent = map(display.escaped, (self.first.agent, self.second.agent, self.first.opponent))
        title = f"{display.described(self.rules)}: {self.deals:,} deals each against {opponent}, seed {self.seed}"
        differences = [
            display.estimate(self.difference, self.difference_interval, "+.2%"),
            display.estimate(self.margin_difference, self.margin_difference_interval, "+z.2f"),
        ]
        low, high = self.difference_interval
        if low > 0 or high < 0:
            verdict = f"{first if low > 0 else second} wins more often against {opponent}."
        else:
            verdict = "These deals do not show which of the two wins more often."
        note = f"{verdict}\nThe intervals are 95% ones. Those of the differences pair the two agents deal by deal."
        return display.paragraphs(title, display.side_by_side(sides, differences), display.reported_counts(sides), note)

    def _repr_html_(self) -> str:
        difference = display.estimate(self.difference, self.difference_interval, "+.2%")
        return f"{self.table.to_html()}<p>Paired difference of the win rates: {difference}</p>"
