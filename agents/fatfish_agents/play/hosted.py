"""A game as the server holds it: agents and reviews run in the background, and each seat is told only its own."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from fatfish_agents.analysis.story import Verdict, is_between_turns
from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import PERSON, Controller, SavedGames
from fatfish_agents.play.page import Data, game_data, legal_choices, review_data
from fatfish_agents.play.watched import WAIT_SECONDS, Watched
from fatfish_env import ArgumentError, Game, Record
from fatfish_env.errors import escaped
from fatfish_env.formats.turns import parse_turn
from fatfish_env.rules import NOBODY
from fatfish_env.utils.checks import one_of

SLOW_SECONDS = 5.0
"""After an agent has thought for so long, the page offers to replace it."""

_REST_SECONDS = 2 * WAIT_SECONDS
_FAILED = "The terminal that runs fatfish tells why. The message could show hidden cards, so it is not repeated here."


@dataclass(eq=False)
class HostedGame(Watched):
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
