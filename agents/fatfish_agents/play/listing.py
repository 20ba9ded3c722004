"""The games of a file, as the server lists them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.page import Data
from fatfish_agents.play.watched import Watched
from fatfish_env import ArgumentError, Record, read_records
from fatfish_env.errors import escaped
from fatfish_env.utils.checks import one_of

PAGE_SIZE = 50
"""How many games of a file the list shows at a time."""

_GAMES_AT_ONCE = 256
_NEWS_EVERY = 8192
"""How many games of a file are read before the page is told."""


@dataclass(eq=False)
class HostedFile(Watched):
    """The games of a file, as a list that can be sorted. It can be used at once, while the rest is still being read.

    The games on show are judged first, and all others only while the list is sorted by points lost. With a `seat`, it
    shows only what that seat knew.
    """

    path: Path
    adviser: Adviser
    seat: int | None

    def __post_init__(self) -> None:
        super().__init__()
        self._records: list[Record] = []
        self._lost: dict[int, list[float | None]] = {}
        self._wanted: list[int] = []
        self._reading: Data = {}
        self._judging: Data = {"is_done": True, "failure": None}
        self._in_background(self._reading, self._read())

    def _read(self) -> Iterator[None]:
        for record in read_records(self.path):
            self._records.append(record)  # at once, so that a bad line loses no game before it
            if len(self._records) == PAGE_SIZE or len(self._records) % _NEWS_EVERY == 0:
                yield

    def has(self, game: int) -> bool:
        """Return whether there is a game of this number, counted from 0, as soon as that is known."""
        with self._changed:
            self._changed.wait_for(lambda: game < len(self._records) or self._reading["is_done"])
            return game < len(self._records)

    def record(self, game: int) -> Record:
        """Return a game as soon as it has been read."""
        if not self.has(game):
            holds = f"{self.path} holds games 0 to {len(self._records) - 1}"
            raise ArgumentError(f"there is no game {game}: {self._reading['failure'] or holds}")
        return self._records[game]

    def page(self, sort: str, start: int, after: int | None = None) -> Data:
        """Return one page of the list. If that is still version `after`, wait a moment for a change."""
        with self._changed:
            self._wait_for_news(after)
            order = self._order(sort)
            start = max(min(start, len(order) - 1), 0) // PAGE_SIZE * PAGE_SIZE
            on_page = order[start : start + PAGE_SIZE]
            needs_all = sort.endswith("lost")
            self._wanted = [game for game in (order if needs_all else on_page) if game not in self._lost]
            if self._wanted and self._judging["is_done"] and not self._judging["failure"]:
                self._in_background(self._judging, self._judge(), self._lost.update)
            return {
                "version": self._version,
                "is_busy": not (self._reading["is_done"] and self._judging["is_done"]),
                "is_read": self._reading["is_done"],
                "failure": self._reading["failure"] or self._judging["failure"],
                "name": escaped(self.path.name),
                "judge": escaped(self.adviser.quick_judge),
                "judged": len(self._lost) if needs_all else None,
                "count": len(order),
                "start": start,
                "page_size": PAGE_SIZE,
                "games": [self._line(game) for game in on_page],
            }

    def neighbours(self, game: int, sort: str) -> Data:
        """Return the games before and after one in the sorted list, and its own place there."""
        self.record(game)
        with self._changed:
            order = self._order(sort)
        place = order.index(game)
        following = order[place + 1] if place + 1 < len(order) else None
        return {"previous": order[place - 1] if place else None, "next": following, "list": place}

    def _order(self, sort: str) -> list[int]:
        """Return the games by a column, falling if a minus comes before its name. Games not yet judged come last."""
        keys: dict[str, Callable[[int], Any]] = {
            "game": int,
            "players": lambda game: self._records[game].agents,
            "result": lambda game: _lead(self._records[game]),
            "lost": lambda game: max(points or 0 for points in self._lost[game]),
        }
        column = one_of("column", sort.removeprefix("-"), keys)
        games = range(len(self._records))
        if column != "lost":
            return sorted(games, key=keys[column], reverse=sort.startswith("-"))
        judged = sorted(sorted(self._lost), key=keys[column], reverse=sort.startswith("-"))
        return judged + [game for game in games if game not in self._lost]

    def _judge(self) -> Iterator[dict[int, list[float | None]]]:
        while games := list(islice((game for game in self._wanted if game not in self._lost), _GAMES_AT_ONCE)):
            lost = self.adviser.points_lost([self._records[game] for game in games], self.seat)
            yield dict(zip(games, lost, strict=True))

    def _line(self, game: int) -> Data:
        record = self._records[game]
        return {
            "game": game,
            "names": [escaped(name) for name in record.agents],
            "scores": record.scores,
            "winners": [seat for seat, share in enumerate(record.replay().win_shares) if share],
            "lost": self._lost.get(game),
        }


def _lead(record: Record) -> int:
    """Return by how much the best score beats the next."""
    *_, second, first = sorted(record.scores)
    return first - second
