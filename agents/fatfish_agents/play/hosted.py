"""What the server holds: games, and the list of a file. All slow work runs in threads, so that no request waits."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from fatfish_agents.analysis.story import Verdict, is_between_turns
from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import PERSON, Controller, SavedGames
from fatfish_agents.play.page import Data, game_data, legal_choices, review_data
from fatfish_env import ArgumentError, FatFishError, Game, Record, read_records
from fatfish_env.errors import escaped
from fatfish_env.formats.turns import parse_turn
from fatfish_env.players.agent import AgentFailure
from fatfish_env.rules import NOBODY
from fatfish_env.utils.checks import one_of

SLOW_SECONDS = 5.0
"""After an agent has thought for so long, the page offers to replace it."""
PAGE_SIZE = 50
"""How many games of a file the list shows at a time."""

_WAIT_SECONDS = 1.0
_REST_SECONDS = 2 * _WAIT_SECONDS
_GAMES_AT_ONCE = 256
_NEWS_EVERY = 8192
"""How many games of a file are read before the page is told."""
_FAILED = "The terminal that runs fatfish tells why. The message could show hidden cards, so it is not repeated here."

_log = logging.getLogger(__name__)


class _Watched:
    """Something that threads change and a page follows. Each change gives it a new version."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._version = 0
        self._is_closed = False
        self._watched_at = time.monotonic()

    def close(self) -> None:
        """Give up the work in the background."""
        with self._changed:
            self._is_closed = True
            self._announce()

    def _announce(self) -> None:
        self._version += 1
        self._changed.notify_all()

    def _wait_for_news(self, version: int | None) -> None:
        self._watched_at = time.monotonic()
        self._changed.notify_all()
        self._changed.wait_for(lambda: self._version != version, _WAIT_SECONDS)

    def _in_background(self, status: Data, work: Iterable[Any], take: Callable[[Any], None] = lambda _: None) -> None:
        """Pass each result of a generator to `take`, under the lock. `status` gets ``is_done`` and any ``failure``."""

        def run() -> None:
            failure = None
            try:
                for result in work:
                    with self._changed:
                        if self._is_closed:
                            break
                        take(result)
                        self._announce()
            except Exception as error:
                _log.error("%s", escaped(str(error)), exc_info=not isinstance(error, FatFishError))
                failure = escaped(error.cause if isinstance(error, AgentFailure) else str(error) or repr(error))
            with self._changed:
                status.update(is_done=True, failure=failure)
                self._announce()

        status.update(is_done=False, failure=None)
        threading.Thread(target=run, daemon=True).start()  # An agent that hangs must not keep the program alive.


@dataclass(eq=False)
class HostedGame(_Watched):
    """A `Controller` that requests from several threads may use, and that tells each only what its seat may know.

    While the game runs, a request sees it as one of the people at the table. If they share a screen, it must name the
    seat, or it sees no hand. Once the game has stopped, every hand is open.

    Attributes:
        facts: What the page may always be told besides: the ``table`` of a game that was dealt here, the ``way_back``
            from a what-if game, or the place of a ``file_game``.
        parent: The game of which this is a what-if game.
        saved: The file that keeps it.
        only_seat: Never show more than this seat knew.
    """

    controller: Controller
    adviser: Adviser
    facts: Data
    parent: "HostedGame | None" = None
    saved: SavedGames | None = None
    only_seat: int | None = None
    is_stopped: bool = False

    def __post_init__(self) -> None:
        super().__init__()
        self._began = time.time()
        self._answers: dict[str, dict[int, Data]] = {"hint": {}, "colours": {}}
        self._verdicts: dict[int, Verdict] = {}
        self._review: Data = {}
        self._thinking: Data = {}  # the status of the latest question to an agent; no earlier one's answer counts

    @property
    def is_shared(self) -> bool:
        """Whether a hand here is a secret from others at the screen. A what-if game begins with its parent's hand."""
        if self.parent:
            return self.parent.is_shared
        return not self.is_stopped and len(self.controller.people) > 1

    def go_on(self) -> None:
        """Save the turns so far, and let the agents act: the one on turn, or at the end all that wait for it."""
        with self._changed:
            if self.saved and self.controller.turns:
                self.saved.save()
            thinking = self._thinking = {}

            def take_turn(actions: list[int]) -> None:
                if thinking is self._thinking:
                    self.controller.play(actions)
                    self.go_on()

            if self.controller.game.done or self.controller.agent_on_turn:
                thinking["since"] = time.monotonic()
                self._in_background(thinking, self._ask_agents(self.controller.game.done), take_turn)
            if self.controller.game.done:
                self.stop()
            self._announce()

    def _ask_agents(self, is_over: bool) -> Iterator[list[int]]:
        if is_over:
            self.controller.tell_agents_the_end()
        else:
            yield self.controller.ask_agent()

    def stop(self) -> None:
        """End the game where it is, and begin the review."""
        with self._changed:
            if self.is_stopped:
                return
            self.is_stopped = True
            self._thinking = {}
            self._review = review_data(self.adviser.agent, self.adviser.playouts)
            self._in_background(self._review, self._judge(), self._verdicts.update)
            self._announce()

    def _judge(self) -> Iterator[dict[int, Verdict]]:
        first = self.controller.first_turn
        for number, verdict in self.adviser.review(self.controller.record(), self.only_seat):
            yield {number - first: verdict} if number >= first else {}
            with self._changed:  # A review that nobody reads rests, or it would slow down that of the next game.
                self._changed.wait_for(lambda: self._is_closed or time.monotonic() < self._watched_at + _REST_SECONDS)

    def play(self, seat: int | None, number: int, text: str) -> None:
        """Play a person's turn, which must be the game's turn of this `number`."""
        with self._changed:
            self._insist_on_turn(number)
            if self._viewer(seat) != self.controller.game.current_player:
                raise ArgumentError("it is not your turn")
            self.controller.play(parse_turn(self.controller.game.view(), text))
            self.go_on()

    def ask_again(self, number: int, take_over: bool) -> None:
        """Ask an agent that has failed once more, or let another take over from one that has failed or is slow."""
        with self._changed:
            self._insist_on_turn(number)
            if not (self._thinking.get("failure") or (take_over and self._is_slow())):
                raise ArgumentError("no agent has failed, or is taking long")
            if take_over:
                self.controller.replace_agent(self.controller.game.current_player, self._stand_in())
            self.go_on()

    def ask(self, question: str, seat: int | None, number: int) -> None:
        """Begin to work out the ``hint`` for a turn, or the ``colours`` that the seat after it is likely to hold."""
        with self._changed:
            question = one_of("question", question, self._answers)
            game = self.controller.position(number)
            if game.done or not is_between_turns(game):
                raise ArgumentError("no turn begins here, so there is nothing to ask")
            if self._viewer(seat) not in (None, game.current_player):
                raise ArgumentError("the answer would show that seat's hand")
            answers = self._answers[question]
            if number not in answers or answers[number]["failure"]:
                answer = answers[number] = {"agent": escaped(self.adviser.agent)}
                self._in_background(answer, self._answer(question, game), answer.update)
                self._announce()

    def _answer(self, question: str, game: Game) -> Iterator[Data]:
        if question == "colours":
            yield self.adviser.likely_colours(game.view())
        else:
            yield from (self.adviser.hint(game, playouts, self.controller.players) for playouts in self.adviser.budgets)

    def branch(self, seat: int | None, number: int) -> Controller:
        """Return a game that goes on from before a turn, with no card of this one that the seat could not see."""
        with self._changed:
            viewer = self._viewer(seat)
            if viewer == NOBODY:
                raise ArgumentError("people share this screen, so say whose seat it is")
            own = self.controller.position(number).current_player if viewer is None else viewer
            is_known = "file_game" not in self.facts and (own == viewer or self.controller.people == [own])
            person = self.controller.names[own] if is_known else PERSON
            return self.controller.branch(number, viewer, person, self.adviser.agent)

    def record(self, seat: int | None) -> Record:
        """Return the record, once every hand is open."""
        with self._changed:
            if self._viewer(seat) is not None:
                raise ArgumentError("the record shows every card, so it is given only when every hand is open")
            return self.controller.record()

    def summary(self) -> Data:
        """Return what the list of games shows, all of which is public."""
        game = self.controller.game
        cards = game.rules.players * game.rules.cards_each
        return {
            "names": [escaped(name) for name in self.controller.names],
            "scores": game.scores,
            "stage": "finished" if game.done else "stopped" if self.is_stopped else "under way",
            "laid": cards - int(game.view().cards_left.sum()),
            "cards": cards,
            "began": self._began,
            "is_what_if": self.parent is not None,
            "is_saved": self.saved is not None and not (self.saved.failure or self.saved.is_untouched),
        }

    def state(self, seat: int | None, after: int | None = None) -> Data:
        """Return all that the page shows. If that is still version `after`, wait a moment for a change."""
        with self._changed:
            self._wait_for_news(after)
            controller = self.controller
            viewer = self._viewer(seat)
            verdicts = {} if viewer == NOBODY else self._verdicts
            data = game_data(controller.game, controller.turns, verdicts, controller.names, viewer)
            answers = {
                question: {
                    number: answer.copy()
                    for number, answer in by_turn.items()
                    if viewer in (None, controller.position(number).current_player)
                }
                for question, by_turn in self._answers.items()
            }
            jobs = [self._thinking, self._review, *answers["hint"].values(), *answers["colours"].values()]
            is_on_turn = not self.is_stopped and viewer == controller.game.current_player
            live = self.facts | {
                "version": self._version,
                "is_busy": any(job and not job["is_done"] for job in jobs),
                "is_stopped": self.is_stopped,
                "is_shared": self.is_shared,
                "seat": seat,
                "people": controller.people,
                "choices": list(legal_choices(controller.game.view()).values()) if is_on_turn else [],
                "answers": answers,
                "failure": _FAILED if self._thinking.get("failure") else None,
                "is_slow": self._is_slow(),
                "stand_in": escaped(self._stand_in()),
                "seed": controller.seed if viewer is None and "table" in self.facts else None,
                "origin": controller.origin and asdict(controller.origin),
                "unsaved": self.saved and self.saved.failure,
            }
            return data | {"review": self._review.copy() or None, "live": live}

    def _viewer(self, seat: int | None) -> int | None:
        """Return the seat whose cards a request for `seat` may see: None for all, and NOBODY for none."""
        if seat is None and self.is_shared:
            return NOBODY
        if self.is_stopped:
            return self.only_seat
        if seat is not None and seat not in self.controller.people:
            raise ArgumentError(f"no person plays seat {seat}, so its cards stay hidden")
        return self.controller.people[0] if seat is None else seat

    def _insist_on_turn(self, number: int) -> None:
        if self.is_stopped:
            raise ArgumentError("this game is over")
        if number != len(self.controller.turns):
            raise ArgumentError("the game has moved on, perhaps in another tab")

    def _is_slow(self) -> bool:
        thinking = self._thinking
        return bool(thinking) and not thinking["is_done"] and time.monotonic() - thinking["since"] > SLOW_SECONDS

    def _stand_in(self) -> str:
        return next(name for name in (self.adviser.agent, "greedy", "random") if name != self.controller.agent_on_turn)


@dataclass(eq=False)
class HostedFile(_Watched):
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
