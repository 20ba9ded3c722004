"""Games in the terminal: playing one, and telling a recorded one."""

import sys
from collections.abc import Sequence

import click

from fatfish_agents.play.adviser import HINTED_TURNS, MARGIN_NOTE, Adviser, review_text
from fatfish_agents.play.controller import Controller, SavedGames
from fatfish_agents.play.page import Replay
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import FatFishError, Record
from fatfish_env.cards import COLOURS, VALUES
from fatfish_env.errors import escaped
from fatfish_env.formats.turns import ColourRuleError, parse_turn
from fatfish_env.render.text import draw_text
from fatfish_env.rules import FIASCO_POINTS, MAX_MISTAKES, NOBODY

HELP = """Type one or more of your cards in the order you lay them, then the row: R3 B6 1
A card whose colour ends some row may go only on such a row; any other may go anywhere.
Card number {catch_size} catches a row: the highest card of each colour is plus, the rest minus.
Also: hint, seen, undo, review, table, help, quit."""
_LEAVE = ("quit", "exit", "q")
_WIPE = "\x1b[2J\x1b[3J\x1b[H"


class Terminal:
    """Reads people's turns and prints the game. With `fiasco` off, a breach of the colour rule is only explained."""

    def __init__(
        self, controller: Controller, adviser: Adviser, *, fiasco: bool, colour: bool, saved: SavedGames | None = None
    ) -> None:
        self._controller = controller
        self._adviser = adviser
        self._fiasco = fiasco
        self._colour = colour
        self._saved = saved
        self._at_screen = NOBODY  # whose hand is on a screen that people share

    def run(self) -> None:
        """Play to the end. Leaving early raises EOFError or KeyboardInterrupt, and the game stays as far as it got."""
        controller = self._controller
        self._help()
        while not controller.game.done:
            controller.play(controller.ask_agent() if controller.agent_on_turn else self._ask_person())
            if self._saved:
                self._saved.save()
            if controller.turns[-1].is_whole:
                self._end_turn()
        controller.tell_agents_the_end()
        self._show(None)

    def review(self, seats: Sequence[int]) -> None:
        """Print the worst turns of some seats."""
        turns = self._controller.turns
        self._say(f"Review by {escaped(self._adviser.agent)}, in points of margin. {MARGIN_NOTE}")
        verdicts = {}
        with progress_bar("judging", sys.stderr.isatty()) as update:
            for number, verdict in self._adviser.review(self._controller.record(), seats):
                verdicts[number] = verdict
                update((number + 1) / len(turns), "")
        for seat in seats:
            self._say(review_text(turns, verdicts, seat, self._called(seat)))

    def _end_turn(self) -> None:
        """Tell the latest turn. If its player must leave the screen, wipe their hand away and tell the last round."""
        controller = self._controller
        turns = controller.turns[-1:]
        if self._at_screen not in (NOBODY, controller.game.current_player):
            self._at_screen = NOBODY
            if sys.stdout.isatty():
                click.echo(_WIPE, nl=False)
                turns = controller.turns[-len(controller.players) :]
        for turn in turns:
            self._say(f"{self._called(turn.seat)} {turn.told(self._colour)}.")

    def _ask_person(self) -> list[int]:
        seat = self._controller.game.current_player
        typed_ahead = ""
        if len(self._controller.people) > 1 and self._at_screen != seat:
            self._at_screen = seat
            typed_ahead = self._read(f"\n{self._called(seat)}: press Enter when only you can see the screen. ")
        if typed_ahead.lower() in _LEAVE:
            raise EOFError
        if not self._controller.game.view().mistakes[0]:
            self._show(seat)
        while True:
            text = typed_ahead or self._read(f"{self._called(seat)}> ")
            typed_ahead = ""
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
        agents = [player.agent for player in self._controller.players]
        (hint,) = self._adviser.hints(self._controller.game.view(), agents, sharpening=False)
        for rank, rated in enumerate(hint.turns[:HINTED_TURNS], 1):
            spread = f" +-{rated.margin_range[1] - rated.margin:.1f}" if rated.margin_range else ""
            self._say(f"{rank:2}  {rated.turn!s:20}  win chance {rated.win:4.0%}  margin {rated.margin:+z.1f}{spread}")
        self._say(MARGIN_NOTE)
        for opinion in hint.opinions:
            likeliest = list(opinion.first_cards.items())[:HINTED_TURNS]
            policy = ", ".join(f"{turn} ({probability:.0%})" for turn, probability in likeliest)
            self._say(f"{escaped(opinion.name)}: value {opinion.value:+.2f}; first card {policy}")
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

    def _read(self, prompt: str) -> str:
        click.echo(prompt, nl=False)
        line = sys.stdin.readline() if sys.stdin else ""
        if not (line.endswith("\n") and sys.stdin.isatty()):
            click.echo()
        if not line:
            raise EOFError
        return line.strip().removeprefix("\ufeff")

    def _called(self, seat: int) -> str:
        return f"Seat {seat} ({escaped(self._controller.names[seat])})"

    def _show(self, seat: int | None) -> None:
        self._say(f"\n{draw_text(self._controller.game, seat, colour=self._colour, names=self._controller.names)}\n")

    def _say(self, text: str) -> None:
        click.echo(text, color=self._colour)


def tell_game(record: Record, replay: Replay, seat: int | None) -> None:
    """Print a recorded game turn by turn, as `seat` saw it or with every hand open, and then its worst turns."""
    verdicts = {number: verdict for number, verdict in enumerate(replay.verdicts) if verdict}
    step = 0
    for number, turn in enumerate(replay.turns):
        steps = f", step {step:3}" if seat is None else ""  # Their count tells who ended a turn by choice.
        click.echo(f"turn {number + 1:2}{steps}  Seat {turn.seat} {turn.told()}.")
        if verdict := verdicts.get(number):
            click.echo(f"{'COSTLY' if verdict.is_costly else '':>8}    {verdict}")
        step += len(turn.actions)
    click.echo(f"\n{draw_text(record.replay(), seat, names=record.agents)}")
    if verdicts:
        click.echo(f"\nThe worst turns, in points of margin. {MARGIN_NOTE}")
        for each in range(record.rules.players) if seat is None else [seat]:
            click.echo(review_text(replay.turns, verdicts, each, f"Seat {each}"))
