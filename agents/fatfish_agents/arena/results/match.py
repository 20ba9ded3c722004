"""What `match` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fatfish_agents.arena.figures import Figures, document
from fatfish_agents.arena.results import display
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_env import Rules
from fatfish_env.rules import rules_from_table

if TYPE_CHECKING:
    import pandas as pd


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
        return document(self.FORMAT, figures | settings | {"versions": versions()})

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
        title = f"{display.described(self.rules)}: {self.deals:,} deals, {self.games:,} games, seed {self.seed}"
        note = f"Figures for one seat, with 95% intervals. Par is {1 / self.rules.players:.1%}."
        sides = [self, self.opponent_figures]
        return display.paragraphs(title, display.side_by_side(sides), display.reported_counts(sides), note)

    def _repr_html_(self) -> str:
        return self.table.to_html()
