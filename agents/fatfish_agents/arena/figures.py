"""An agent's figures at a table, as they appear in every kind of result."""

import math
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from fatfish_agents.arena.intervals import Interval, mean_interval, rate_interval
from fatfish_agents.arena.tallies import Tally
from fatfish_env import Rules, __version__
from fatfish_env.formats.rules_table import rules_to_table


@dataclass(frozen=True)
class Figures:
    """How one agent did. The intervals are 95% ones with the deal as the unit.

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

    @staticmethod
    def of(tally: Tally, place: int, agent: str, opponent: str) -> "Figures":
        """Return the figures of the agent at a place of a tally, in which it has played at least one deal."""
        (wins, margins, scores), (games, mistakes, moves, seconds) = (
            tally.moments[place].tolist(),
            tally.counts[place].tolist(),
        )
        deals = wins[0]
        return Figures(
            *(agent, opponent, int(deals), int(games)),
            *(wins[1] / deals, rate_interval(*wins)),
            *(margins[1] / deals, mean_interval(*margins)),
            *(scores[1] / deals, mean_interval(*scores)),
            *(int(mistakes), int(moves), seconds / moves),
        )

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Figures":
        """Return the figures in a result's JSON."""
        read = {
            name: interval_from(data[name]) if "interval" in name else data[name] for name in Figures.__annotations__
        }
        return Figures(**read)  # type: ignore[arg-type]

    def fields(self) -> dict[str, Any]:
        """Return the figures by name."""
        return {name: getattr(self, name) for name in Figures.__annotations__}


def interval_from(ends: Any) -> Interval:
    """Return an interval from JSON, where None stands for no bound."""
    low, high = ends
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row for a table, with ``x_low`` and ``x_high`` in place of each ``x_interval``."""
    flat = {}
    for name, value in row.items():
        if name.endswith("_interval"):
            flat[name.replace("_interval", "_low")], flat[name.replace("_interval", "_high")] = value
        else:
            flat[name] = value
    return flat


def plain(value: Any) -> Any:
    """Return nested data as strict JSON holds it: lists for tuples, and None for a number that is not finite."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rules_data(rules: Rules) -> dict[str, Any]:
    """Return the rules in full, with the keys of a rules file."""
    return rules_to_table(rules, () if isinstance(rules.licences, int) else rules.licences)


def versions() -> dict[str, str]:
    """Return the versions of what a result rests on."""
    libraries = {name: version(name) for name in ("numpy", "numba", "scipy", "choix")}
    return {"fatfish-env": __version__, "python": platform.python_version(), **libraries}
