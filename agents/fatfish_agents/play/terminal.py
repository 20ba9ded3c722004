"""A game in the terminal, for people and agents."""

import sys
from collections.abc import Sequence

import click

from fatfish_agents.analysis.judge import MARGIN_NOTE, review_text
from fatfish_agents.analysis.story import PlayedTurn
from fatfish_agents.play.adviser import HINTED_TURNS, Adviser
from fatfish_agents.play.controller import Controller
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import FatFishError
from fatfish_env.cards import COLOURS, VALUES
from fatfish_env.formats.turns import ColourRuleError, parse_turn
from fatfish_env.render.text import draw_text
from fatfish_env.render.visible import printable
from fatfish_env.rules import FIASCO_POINTS, MAX_MISTAKES, NOBODY

HELP = """Type one or more of your cards in the order you lay them, then the row: R3 B6 1
A card whose colour ends some row may go only on such a row; any other may go anywhere.
Card number {catch_size} catches a row: the highest card of each colour is plus, the rest minus.
Also: hint, seen, undo, review, table, help, quit."""
_LEAVE = ("quit", "exit", "q")
_WIPE = "\x1b[2J\x1b[3J\x1b[H"


class Terminal:
    """Reads people's turns and prints the game. With `fiasco` off, a breach of the colour rule is only explained."""

    def __init__(self, controller: Controller, adviser: Adviser, *, fiasco: bool, colour: bool) -> None:
        self._controller, self._adviser, self._fiasco, self._colour = controller, adviser, fiasco, colour
        self._at_screen = NOBODY

    def run(self) -> None:
        """Play to the end. Leaving early raises EOFError or KeyboardInterrupt, and the game stays as far as it got."""
        controller = self._controller
        self._help()
        while not controller.game.done:
            controller.play(controller.ask_agent() if controller.agent_on_turn else self._ask_person())
            if controller.turns[-1].is_whole:
                self._tell(controller.turns[-1])
        controller.tell_agents_the_end()
        self._show(None)

    def review(self, seats: Sequence[int]) -> None:
        """Print the worst turns of some seats."""
        turns = self._controller.turns
        self._say(f"Review by {printable(self._adviser.agent)}, in points of margin. {MARGIN_NOTE}")
        verdicts = []
        with progress_bar("judging", sys.stderr.isatty()) as update:
            for verdict in self._adviser.review(turns, seats):
                verdicts.append(verdict)
                update(len(verdicts) / len(turns), "")
        for seat in seats:
            self._say(review_text(turns, verdicts, seat, self._called(seat)))

    def _ask_person(self) -> list[int]:
        seat = self._controller.game.current_player
        is_shared = len(self._controller.people) > 1
        typed_ahead = self._change_places(seat) if is_shared and self._at_screen != seat else ""
        if typed_ahead.lower() in _LEAVE:
            raise EOFError
        if not self._controller.game.view().mistakes[0]:
            self._show(seat)
        while True:
            text, typed_ahead = typed_ahead or self._read(f"{self._called(seat)}> "), ""
            if self._obeys(text.lower(), seat):
                continue
            view = self._controller.game.view()
            try:
                return parse_turn(view, text)
            except ColourRuleError as breach:
                self._say(str(breach))
                if self._fiasco:
                    then = "a card is laid for you" if view.mistakes[0] + 1 == MAX_MISTAKES else "start the turn again"
                    self._say(f"You take the fiasco card (-{FIASCO_POINTS}), and {then}.")
                    return breach.actions
            except FatFishError as error:
                self._say(f"Try again: {error}. (help explains)")

    def _obeys(self, command: str, seat: int) -> bool:
        """Carry out a command, and return whether it was one."""
        if command in _LEAVE:
            raise EOFError
        try:
            match command:
                case "hint" | "h":
                    self._hint()
                case "seen" | "unseen":
                    self._seen()
                case "undo" | "u":
                    self._undo(seat)
                case "review":
                    self.review([seat])
                case "table":
                    self._show(seat)
                case "help" | "?":
                    self._help()
                case _:
                    return False
        except FatFishError as error:  # Not even a failing adviser is a reason to end the game.
            self._say(f"No {command}: {error}.")
        return True

    def _help(self) -> None:
        self._say(HELP.format(catch_size=self._controller.game.rules.catch_size) + "\n")

    def _hint(self) -> None:
        hint = self._adviser.hint(self._controller.game.view(), [player.agent for player in self._controller.players])
        self._say(f"{hint.advice.ranking(HINTED_TURNS)}\n{MARGIN_NOTE}")
        for opinion in hint.opinions:
            likeliest = list(opinion.first_cards.items())[:HINTED_TURNS]
            policy = ", ".join(f"{turn} ({probability:.0%})" for turn, probability in likeliest)
            self._say(f"{printable(opinion.name)}: value {opinion.value:+.2f}; first card {policy}")
        for failure in hint.failures:
            self._say(failure)

    def _seen(self) -> None:
        game = self._controller.game
        unseen = game.view().unseen[0].reshape(len(COLOURS), VALUES)[: game.rules.colours]
        values = {value: copies for value, copies in enumerate(game.rules.copies, 1) if copies}
        self._say(f"Seen, of the copies of each card. Your hand counts as seen; {unseen.sum()} cards are unseen.")
        for colour, counts in zip(COLOURS, unseen, strict=False):
            cells = (f"{colour}{value} {copies - counts[value - 1]}/{copies}" for value, copies in values.items())
            self._say("  " + "   ".join(cells))

    def _undo(self, seat: int) -> None:
        turn = self._controller.undo()
        self._say(f"Taken back: {turn.told(self._colour)}. The deal is the same, so you may now know hidden cards.")
        self._show(seat)

    def _change_places(self, seat: int) -> str:
        """Clear the last person's hand away, tell what has happened, and return what the next person then types."""
        if self._at_screen != NOBODY and sys.stdout.isatty():
            click.echo(_WIPE, nl=False)
            turns = self._controller.turns
            own = [index for index, turn in enumerate(turns) if turn.seat == seat]
            for turn in turns[own[-1] + 1 if own else 0 :]:
                self._tell(turn)
        self._at_screen = seat
        return self._read(f"\n{self._called(seat)}: press Enter when only you can see the screen. ")

    def _read(self, prompt: str) -> str:
        click.echo(prompt, nl=False)
        line = sys.stdin.readline() if sys.stdin else ""
        if not (line.endswith("\n") and sys.stdin.isatty()):
            click.echo()
        if not line:
            raise EOFError
        return line.strip().removeprefix("\ufeff")

    def _called(self, seat: int) -> str:
        return f"Seat {seat} ({printable(self._controller.names[seat])})"

    def _tell(self, turn: PlayedTurn) -> None:
        self._say(f"{self._called(turn.seat)} {turn.told(self._colour)}.")

    def _show(self, seat: int | None) -> None:
        self._say(f"\n{draw_text(self._controller.game, seat, colour=self._colour, names=self._controller.names)}\n")

    def _say(self, text: str) -> None:
        click.echo(text, color=self._colour)
