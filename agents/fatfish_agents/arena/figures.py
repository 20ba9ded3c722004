"""An agent's figures at a table, as they appear in every kind of result."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from fatfish_agents.arena.intervals import Interval, mean_interval, rate_interval
from fatfish_agents.arena.tallies import MARGIN, SCORE, WIN_RATE, Tally
from fatfish_env.errors import FormatError, shown

FORMAT_VERSION = 1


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
        reported_counts: What the agent counted itself, such as the answers of a `TextAgent` that were replaced.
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

    @staticmethod
    def of(tally: Tally, place: int, agent: str, opponent: str) -> "Figures":
        """Return the figures of the agent at a place of a tally, in which it has played at least one deal."""
        wins, margins, scores = tally.moments[place, [WIN_RATE, MARGIN, SCORE]].tolist()
        games, mistakes, moves, seconds = tally.counts[place].tolist()
        deals = wins[0]
        return Figures(
            agent=agent,
            opponent=opponent,
            deals=int(deals),
            games=int(games),
            win_rate=wins[1] / deals,
            win_rate_interval=rate_interval(*wins),
            margin=margins[1] / deals,
            margin_interval=mean_interval(*margins),
            score=scores[1] / deals,
            score_interval=mean_interval(*scores),
            mistakes=int(mistakes),
            moves=int(moves),
            seconds_per_move=seconds / moves,
            reported_counts={name: count for (owner, name), count in tally.reported.items() if owner == place},
        )

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Figures":
        """Return the figures in a result's JSON."""
        data = {"reported_counts": {}} | data
        read = {
            name: interval_from(data[name]) if "interval" in name else data[name] for name in Figures.__annotations__
        }
        for name, kind in Figures.__annotations__.items():
            if kind in (str, int, float) and not isinstance(read[name], str if kind is str else int | float):
                raise FormatError(f"{name} must be {'text' if kind is str else 'a number'}, not {shown(read[name])}")
        return Figures(**read)  # type: ignore[arg-type]

    def fields(self) -> dict[str, Any]:
        """Return the figures by name; `reported_counts` only if there are any."""
        return {name: value for name in Figures.__annotations__ if (value := getattr(self, name)) != {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"reported_counts": {}} | state)  # The first release's pickles lack it.


def interval_from(ends: Any) -> Interval:
    """Return an interval from JSON, where None stands for no bound."""
    low, high = ends
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row for a table, with ``x_low`` and ``x_high`` in place of each ``x_interval``.

    Each of the `reported_counts` gets a column ``reported_NAME``.
    """
    flat = {}
    for name, value in row.items():
        if name.endswith("_interval"):
            flat[name.replace("_interval", "_low")], flat[name.replace("_interval", "_high")] = value
        elif name == "reported_counts":
            flat |= {f"reported_{what}": count for what, count in value.items()}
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


def document(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    """Return a result's content as `plain` data, after the name and the version of its format."""
    return dict(plain({"format": kind, "version": FORMAT_VERSION} | content))


def as_json(data: dict[str, Any]) -> str:
    """Return strict JSON in ASCII."""
    return json.dumps(data, indent=2, allow_nan=False) + "\n"
