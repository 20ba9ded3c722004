"""What the arena returns. Each result prints as text, gives pandas tables and JSON, and can be read back."""

import dataclasses
import html
import math
from dataclasses import dataclass, field
from types import NoneType
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args, get_origin, get_type_hints

from fatfish_agents.arena import display
from fatfish_agents.arena.referee import DEALS, SQUARES, SUM, Tally
from fatfish_agents.arena.statistics import Interval, mean_interval, rate_interval
from fatfish_agents.migrations import upgrade_figures
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_env import Rules
from fatfish_env.errors import FatFishError, FormatError, error_context, shown
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.rules import rules_from_table
from fatfish_env.utils.files import read_json

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

RESULT_FILE = "result.json"
FORMAT_VERSION = 1
_OPTIONAL = ("reported_counts", "weights", "seeds", "opponent_figures")
"""The fields that JSON leaves out when they are empty."""


@dataclass(frozen=True)
class Figures:
    """How one agent did. The intervals are 95% ones over the deals, and over any agent's seeds if it has several.

    Attributes:
        opponent: Who had the other seats.
        games: How many seats it had in all its deals.
        win_rate: Its mean share of the win.
        margin: Its score less the mean of the other seats' scores.
        mistakes: How many of its `moves` were illegal.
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
        wins, margins, scores = tally.moments[place].tolist()
        games, mistakes, moves, seconds = tally.counts[place].tolist()
        deals = wins[DEALS]
        size = tally.rare_deviation(place)
        return Figures(
            agent=agent,
            opponent=opponent,
            deals=int(deals),
            games=int(games),
            win_rate=wins[SUM] / deals,
            win_rate_interval=rate_interval(*wins),
            margin=margins[SUM] / deals,
            margin_interval=mean_interval(deals, margins[SUM], margins[SQUARES], size),
            score=scores[SUM] / deals,
            score_interval=mean_interval(deals, scores[SUM], scores[SQUARES], size),
            mistakes=int(mistakes),
            moves=int(moves),
            seconds_per_move=seconds / moves,
            reported_counts={name: count for (owner, name), count in tally.reported.items() if owner == place},
            weights=weights,
        )

    def fields(self) -> dict[str, Any]:
        """Return the figures by name; `reported_counts`, `weights` and `seeds` only if there are any."""
        return {name: value for name, value in _given(self).items() if name in Figures.__annotations__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade_figures(state))


class Result:
    """What all kinds of result share. Their JSON has a key for each of their fields."""

    FORMAT: ClassVar[str]

    @property
    def table(self) -> "pd.DataFrame":
        """The figures, as a pandas table."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with ``--json``."""
        content = {"format": self.FORMAT, "version": FORMAT_VERSION} | self._content()
        content.setdefault("versions", versions())
        return dict(encoded(content))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Return the result that `to_dict` gave."""
        return cls(**_decoded_fields(cls, data))

    def _content(self) -> dict[str, Any]:
        return _given(self)

    def _files(self) -> dict[str, bytes]:
        """Return the tables and pictures that are saved beside the JSON, by their names."""
        return {"table.csv": display.as_csv(self.table)}

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


@dataclass(frozen=True)
class MatchResult(Figures, Result):
    """The first agent's `Figures`, with those of its opponent's seats and the settings that repeat the match."""

    FORMAT = "fatfish-match"
    __str__ = display.match_text

    opponent_figures: Figures
    rules: Rules
    seed: int
    block_size: int

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each of the two agents."""
        return display.data_frame([self.fields(), self.opponent_figures.fields()], ["agent"])


@dataclass(frozen=True)
class ComparisonResult(Result):
    """How much better one agent did than another, on the same deals against the same opponent.

    Attributes:
        difference: The first agent's win rate less the second's.
        difference_interval: Its 95% interval, from the differences in each deal, and between any agent's seeds.
        margin_difference: The same for the margin.
        first: The first agent's own `Figures`, as its match against that opponent gives them.
        second: The second agent's.
        opponent_figures: The opponent's, over both matches, if it has weights or seeds to name; otherwise None.
    """

    FORMAT = "fatfish-comparison"
    __str__ = display.comparison_text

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

    def _content(self) -> dict[str, Any]:
        return {"deals": self.deals} | _given(self)


@dataclass(frozen=True)
class Rating:
    """An agent's rating on the Elo scale, with its 95% interval. It is NaN if a failure left a table unplayed."""

    agent: str
    rating: float
    rating_interval: Interval


@dataclass(frozen=True)
class TournamentResult(Result):
    """A tournament's result.

    Attributes:
        standings: The ratings, from the best agent down.
        figures: Each agent at each of its tables.
        cross: Rows and columns in the order of `standings`: the row's win rate alone against a table of the column,
            or at mixed tables how often it finished ahead of the column. None where the two did not meet.
        deals: How many were to be played at each table.
    """

    FORMAT = "fatfish-tournament"
    __str__ = display.tournament_text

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

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Return the result that `to_dict` gave."""
        standings = [row | {"rating": math.nan} if row["rating"] is None else row for row in data["ratings"]]
        cross = [[data["cross_table"][row["agent"]][column["agent"]] for column in standings] for row in standings]
        return super().from_dict(data | {"standings": standings, "figures": data["tables"], "cross": cross})

    def _content(self) -> dict[str, Any]:
        rest = _given(self)
        names = [rating.agent for rating in self.standings]
        rows = (dict(zip(names, row, strict=True)) for row in rest.pop("cross"))
        cross = dict(zip(names, rows, strict=True))
        return {"ratings": rest.pop("standings"), "cross_table": cross, "tables": rest.pop("figures"), **rest}

    def _files(self) -> dict[str, bytes]:
        tables = {"ratings.csv": self.ratings, "cross_table.csv": self.cross_table, "tables.csv": self.table}
        files = {name: display.as_csv(table) for name, table in tables.items()}
        return files | {"ratings.png": display.as_png(self.plot())}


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
class SuiteResult(Result):
    """An agent's result in the standard suite.

    Attributes:
        win_rate: The summary figure: the mean of its win rates at the tables, the optional ones left out. It is None,
            like its interval, if a failure left one of those tables unplayed.
        complete: Whether all deals were played. Only complete results can be compared with other people's.
        unpinned: The opponents that did not behave here as the suite pins them; normally none.
    """

    FORMAT = "fatfish-standard"
    __str__ = display.suite_text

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
        rows = []
        for row in self.rows:
            label = f"{row.figures.opponent}, {display.described(Rules(row.players, licences=row.licences))}"
            rows.append((label, row.figures.win_rate, row.figures.win_rate_interval))
        return display.interval_plot(rows, "Win rate, with 95% interval", f"{self.agent} in {self.suite}")

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Return the result that `to_dict` gave."""
        return super().from_dict(data | {"rows": [row | {"figures": row} for row in data["tables"]]})

    def _content(self) -> dict[str, Any]:
        content = _given(self)
        content["tables"] = [row.fields() for row in content.pop("rows")]
        return content

    def _files(self) -> dict[str, bytes]:
        return {"tables.csv": display.as_csv(self.table), "tables.png": display.as_png(self.plot())}


AnyResult = MatchResult | ComparisonResult | TournamentResult | SuiteResult


def read_result(path: FilePath) -> AnyResult:
    """Return a stored result of `match`, `compare` or `tournament`. No agent is loaded.

    Args:
        path: The folder that was given as ``out``, or a file with what ``--json`` printed.
    """
    file = file_path(path) / RESULT_FILE if file_path(path).is_dir() else file_path(path)
    kinds: dict[str, type[AnyResult]] = {kind.FORMAT: kind for kind in get_args(AnyResult)}
    data = read_json(file, dict.fromkeys(kinds, FORMAT_VERSION))
    with error_context(file):
        try:
            result = kinds[data["format"]].from_dict(data)
            if isinstance(result, SuiteResult) and not result.rows:
                raise FormatError("the result is damaged: it has no tables")
            str(result)  # which fails if its parts do not fit together
            return result
        except FatFishError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as cause:
            raise FormatError(f"the result is damaged: {shown(cause)}") from None


def encoded(value: Any) -> Any:
    """Return nested data as strict JSON holds it: lists for tuples, and None for a number that is not finite."""
    match value:
        case Rules():
            return encoded(rules_data(value))
        case Figures() | Rating():
            return encoded(_given(value))
        case dict():
            return {key: encoded(item) for key, item in value.items()}
        case list() | tuple():
            return [encoded(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _given(thing: object) -> dict[str, Any]:
    return {name: value for name, value in vars(thing).items() if value or name not in _OPTIONAL}


def _decoded_fields(kind: type, data: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of a dataclass from JSON, each as its annotation says."""
    annotations = get_type_hints(kind)
    names = [each.name for each in dataclasses.fields(kind) if each.name in data or each.name not in _OPTIONAL]
    return {name: _decoded(name, annotations[name], data[name]) for name in names}


def _decoded(name: str, kind: Any, data: Any) -> Any:
    if NoneType in get_args(kind):
        return None if data is None else _decoded(name, get_args(kind)[0], data)
    if kind == Interval:
        low, high = data
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)
    if get_origin(kind) is tuple:
        return tuple(_decoded(name, get_args(kind)[0], item) for item in data)
    if kind is Rules:
        return rules_from_table(data)
    if kind in (Figures, Rating, SuiteRow):
        return kind(**_decoded_fields(kind, data))
    if kind is str and not isinstance(data, str):
        raise FormatError(f"{name} must be text, not {shown(data)}")
    if kind in (int, float) and not isinstance(data, int | float):
        raise FormatError(f"{name} must be a number, not {shown(data)}")
    return data
