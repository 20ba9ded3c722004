"""A game on the server. Agents, hints and the review run in threads, so that no request waits for an agent."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from fatfish_agents.analysis.judge import Verdict
from fatfish_agents.analysis.story import is_between_turns
from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import Controller
from fatfish_agents.play.page_data import Data, Timeline, hint_data, legal_choices, review_data
from fatfish_env import ArgumentError, FatFishError, Record
from fatfish_env.formats.turns import parse_turn
from fatfish_env.render.visible import printable

SLOW_SECONDS = 5.0
"""After an agent has thought for so long, the page offers to replace it."""
_WAIT_SECONDS = 1.0
_FAILED = "The terminal that runs fatfish tells why. The message could show hidden cards, so it is not repeated here."

_log = logging.getLogger(__name__)
Result = TypeVar("Result")


class HostedGame:
    """A `Controller` that requests from several threads may use, and that tells each only what its seat may know.

    While the game runs, a request sees it as one of the people at the table. Once it has stopped, every hand is open.

    Args:
        controller: The game.
        adviser: Gives hints and the review.
        seed: Of the deal, to be told when the game has stopped.
        origin: For a game that goes on from another one, that game's id and the number of the turn.
        keep: Is given the record when the game stops.
        only_seat: Never show more than this seat knew.
    """

    def __init__(
        self,
        controller: Controller,
        adviser: Adviser,
        *,
        seed: int | None = None,
        origin: Data | None = None,
        keep: Callable[[Record], None] | None = None,
        only_seat: int | None = None,
    ) -> None:
        self.controller, self.origin, self.is_stopped = controller, origin, False
        self._adviser, self._seed, self._keep, self._only_seat = adviser, seed, keep, only_seat
        self._changed, self._version = threading.Condition(), 0
        self._timelines: dict[int | None, Timeline] = {}
        self._hints: dict[int, Data] = {}
        self._verdicts: list[Verdict | None] = []
        self._review_failure: str | None = None
        self._agent_failure: str | None = None
        self._asked_at: float | None = None
        self._question = object()  # An agent's answer counts only if it is to the latest question.
        self._is_closed = False

    def start(self) -> None:
        """Let the game go on: ask the agent on turn, if there is one."""
        with self._changed:
            question = self._question = object()
            self._agent_failure = self._asked_at = None
            if self.controller.game.done:
                self._in_background(self.controller.tell_agents_the_end, lambda _: None, lambda _: None)
                self.stop()
            elif self.controller.agent_on_turn:
                self._asked_at = time.monotonic()
                self._in_background(
                    self.controller.ask_agent,
                    lambda actions: self._take_answer(question, actions),
                    lambda _: self._take_answer(question, None),
                )
            self._announce()

    def _take_answer(self, question: object, actions: list[int] | None) -> None:
        if question is not self._question:
            return
        if actions is None:
            self._agent_failure, self._asked_at = _FAILED, None
        else:
            self.controller.play(actions)
            self.start()

    def stop(self) -> None:
        """End the game where it is, keep its record and begin the review."""
        with self._changed:
            if self.is_stopped:
                return
            self.is_stopped, self._question, self._asked_at, self._agent_failure = True, object(), None, None
            seats = range(len(self.controller.players)) if self._only_seat is None else [self._only_seat]
            verdicts = self._adviser.review(self.controller.turns, seats)

            def judge_next() -> None:
                if len(self._verdicts) < len(self.controller.turns) and not self._is_closed:
                    self._in_background(lambda: next(verdicts), take_verdict, take_failure)

            def take_verdict(verdict: Verdict | None) -> None:
                self._verdicts.append(verdict)
                judge_next()

            def take_failure(message: str) -> None:
                self._review_failure = message

            judge_next()
            self._announce()
            try:
                if self._keep:
                    self._keep(self.controller.record())
            except FatFishError as error:
                _log.error("%s", error)

    def close(self) -> None:
        """Stop the game, and give up its review."""
        with self._changed:
            self._is_closed = True
            self.stop()

    def play(self, seat: int | None, number: int, text: str) -> None:
        """Play a person's turn, which must be the game's turn of this `number`."""
        with self._changed:
            self._insist_on_turn(number)
            if self._viewer(seat) != self.controller.game.current_player:
                raise ArgumentError("it is not your turn")
            self.controller.play(parse_turn(self.controller.game.view(), text))
            self.start()

    def ask_again(self, number: int, take_over: bool) -> None:
        """Ask an agent that has failed once more, or let another take over from one that has failed or is slow."""
        with self._changed:
            self._insist_on_turn(number)
            if not (self._agent_failure or (take_over and self._is_slow())):
                raise ArgumentError("no agent has failed, or is taking long")
            if take_over:
                self.controller.replace_agent(self.controller.game.current_player, self._stand_in())
            self.start()

    def hint(self, seat: int | None, number: int) -> None:
        """Begin to work out the hint for a turn."""
        with self._changed:
            game = self.controller.position(number)
            if game.done or not is_between_turns(game):
                raise ArgumentError("no turn begins here, so there is no hint")
            if self._viewer(seat) not in (None, game.current_player):
                raise ArgumentError("a hint would show that seat's hand")
            if number in self._hints and "failure" not in self._hints[number]:
                return
            view, agents = game.view(), [player.agent for player in self.controller.players]
            hint = self._hints[number] = {"agent": printable(self._adviser.agent), "playouts": self._adviser.playouts}
            self._in_background(
                lambda: hint_data(self._adviser.hint(view, agents), view),
                hint.update,
                lambda message: hint.update(failure=message),
            )
            self._announce()

    def branch(self, seat: int | None, number: int) -> Controller:
        """Return a game that goes on from before a turn, with no card of this one that the seat could not see."""
        with self._changed:
            return self.controller.branch(number, self._viewer(seat), self._adviser.agent)

    def record(self) -> Record:
        """Return the record, once every hand is open."""
        with self._changed:
            if self._viewer(None) is not None:
                raise ArgumentError("the record shows every card, so it is given only when every hand is open")
            return self.controller.record()

    def state(self, seat: int | None, after: int | None = None) -> Data:
        """Return all that the page shows. If that is still version `after`, wait a moment for a change."""
        with self._changed:
            self._changed.wait_for(lambda: self._version != after, _WAIT_SECONDS)
            controller, viewer = self.controller, self._viewer(seat)
            timeline = self._timelines.setdefault(viewer, Timeline(viewer, counts_steps=self.origin is None))
            data = timeline.data(controller.game, controller.turns, self._verdicts, controller.names)
            done = len(self._verdicts) / len(controller.turns) if controller.turns else 1
            review = review_data(self._adviser.agent, self._adviser.playouts, done, self._review_failure)
            is_judging = self.is_stopped and done < 1 and not self._review_failure and not self._is_closed
            is_hinting = any(not hint.keys() & {"turns", "failure"} for hint in self._hints.values())
            is_on_turn = not self.is_stopped and viewer == controller.game.current_player
            live = {
                "version": self._version,
                "is_busy": self._asked_at is not None or is_judging or is_hinting,
                "is_stopped": self.is_stopped,
                "seat": next((each for each in [seat, *controller.people] if each in controller.people), None),
                "people": [] if self.is_stopped else controller.people,
                "choices": list(legal_choices(controller.game.view()).values()) if is_on_turn else [],
                "hints": {
                    number: dict(hint)
                    for number, hint in self._hints.items()
                    if viewer in (None, controller.position(number).current_player)
                },
                "failure": self._agent_failure,
                "is_slow": self._is_slow(),
                "stand_in": printable(self._stand_in()),
                "seed": self._seed if viewer is None else None,
                "origin": self.origin,
            }
            return data | {"review": review if self.is_stopped else None, "live": live}

    def _viewer(self, seat: int | None) -> int | None:
        """Return the seat whose cards a request for `seat` may see, or None for all."""
        if self.is_stopped:
            return self._only_seat
        if seat is not None and seat not in self.controller.people:
            raise ArgumentError(f"no person plays seat {seat}, so its cards stay hidden")
        return self.controller.people[0] if seat is None else seat

    def _insist_on_turn(self, number: int) -> None:
        if self.is_stopped:
            raise ArgumentError("this game is over")
        if number != len(self.controller.turns):
            raise ArgumentError("the game has moved on, perhaps in another tab")

    def _is_slow(self) -> bool:
        return self._asked_at is not None and time.monotonic() - self._asked_at > SLOW_SECONDS

    def _stand_in(self) -> str:
        return next(name for name in (self._adviser.agent, "greedy", "random") if name != self.controller.agent_on_turn)

    def _announce(self) -> None:
        self._version += 1
        self._changed.notify_all()

    def _in_background(
        self, work: Callable[[], Result], then: Callable[[Result], None], failed: Callable[[str], None]
    ) -> None:
        """Do some work in a thread, and pass on its result or its error's message with the game locked."""

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                _log.error("%s", error, exc_info=not isinstance(error, FatFishError))
                with self._changed:
                    failed(printable(getattr(error, "cause", error)))
                    self._announce()
            else:
                with self._changed:
                    then(result)
                    self._announce()

        threading.Thread(target=run, daemon=True).start()  # An agent that hangs must not keep the program alive.
