"""Games in the terminal: playing one, and telling a recorded one."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import click

from fatfish_agents.analysis.story import MARGIN_NOTE
from fatfish_agents.play.adviser import HINTED_TURNS, Adviser
from fatfish_agents.play.controller import Controller, SavedGames
from fatfish_agents.play.page import Replay, replay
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
_ALIASES = {"h": "hint", "unseen": "seen", "u": "undo", "?": "help"}
_WIPE = "\x1b[2J\x1b[3J\x1b[H"


@dataclass
class Terminal:
    """Reads people's turns and prints the game. With `fiasco` off, a breach of the colour rule is only explained."""

    controller: Controller
    adviser: Adviser
    fiasco: bool
    colour: bool
    saved: SavedGames | None = None
    _at_screen: int = NOBODY  # whose hand is on a screen that people share

    def run(self) -> None:
        """Play to the end. Leaving early raises EOFError or KeyboardInterrupt, and the game stays as far as it got."""
        controller = self.controller
        self._help()
        while not controller.game.done:
            controller.play(controller.ask_agent() if controller.agent_on_turn else self._ask_person())
            if self.saved:
                self.saved.save()
            if controller.turns[-1].is_whole:
                self._end_turn()
        controller.tell_agents_the_end()
        self._show(None)

    def review(self, seats: Iterable[int]) -> None:
        """Print the worst turns of some seats."""
        self._say(f"Review by {escaped(self.adviser.agent)}, in points of margin. {MARGIN_NOTE}")
        record = self.controller.record()
        judge = self.adviser.roster.agent(self.adviser.agent, "review")
        for seat in seats:
            page = replay(record, seat=seat, judge=judge, playouts=self.adviser.playouts, progress=sys.stderr.isatty())
            self._say(_worst_turns(page, seat, self._called(seat)))

    def _end_turn(self) -> None:
        """Tell the latest turn. If its player must leave the screen, wipe their hand away and tell the last round."""
        controller = self.controller
        turns = controller.turns[-1:]
        if self._at_screen not in (NOBODY, controller.game.current_player):
            self._at_screen = NOBODY
            if sys.stdout.isatty():
                click.echo(_WIPE, nl=False)
                turns = controller.turns[-len(controller.players) :]
        for turn in turns:
            self._say(f"{self._called(turn.seat)} {turn.told(self.colour)}.")

    def _ask_person(self) -> list[int]:
        seat = self.controller.game.current_player
        typed_ahead = ""
        if len(self.controller.people) > 1 and self._at_screen != seat:
            self._at_screen = seat
            typed_ahead = self._read(f"\n{self._called(seat)}: press Enter when only you can see the screen. ")
        if typed_ahead.lower() in _LEAVE:
            raise EOFError
        if not self.controller.game.view().mistakes[0]:
            self._show(seat)
        while True:
            text = typed_ahead or self._read(f"{self._called(seat)}> ")
            typed_ahead = ""
            if self._obeys(text.lower(), seat):
                continue
            view = self.controller.game.view()
            try:
                return parse_turn(view, text)
            except ColourRuleError as breach:
                self._say(str(breach))
                if self.fiasco:
                    then = "a card is laid for you" if view.mistakes[0] + 1 == MAX_MISTAKES else "start the turn again"
                    self._say(f"You take the fiasco card (-{FIASCO_POINTS}), and {then}.")
                    return breach.actions
            except FatFishError as error:
                self._say(f"Try again: {error}. (help explains)")

    def _obeys(self, command: str, seat: int) -> bool:
        """Carry out a command, and return whether it was one."""
        if command in _LEAVE:
            raise EOFError
        commands: dict[str, Callable[[], None]] = {
            "hint": self._hint,
            "seen": self._seen,
            "undo": self._undo,
            "review": lambda: self.review([seat]),
            "table": lambda: self._show(seat),
            "help": self._help,
        }
        if (command := _ALIASES.get(command, command)) not in commands:
            return False
        try:
            commands[command]()
        except FatFishError as error:  # Not even a failing adviser is a reason to end the game.
            self._say(f"No {command}: {error}.")
        return True

    def _help(self) -> None:
        self._say(HELP.format(catch_size=self.controller.game.rules.catch_size) + "\n")

    def _hint(self) -> None:
        hint = self.adviser.hint(self.controller.game, self.adviser.playouts, self.controller.players)
        for rank, turn in enumerate(hint["turns"][:HINTED_TURNS], 1):
            words = f"{' '.join(turn['cards'])} on row {turn['row']}"
            spread = f" +-{turn['margin_range'][1] - turn['margin']:.1f}" if turn["margin_range"] else ""
            self._say(f"{rank:2}  {words:20}  win chance {turn['win']:4.0%}  margin {turn['margin']:+z.1f}{spread}")
        self._say(MARGIN_NOTE)
        for network in hint["networks"]:
            likeliest = network["first_cards"][:HINTED_TURNS]
            policy = ", ".join("{card} on row {row} ({probability:.0%})".format(**first) for first in likeliest)
            self._say(f"{network['name']}: value {network['value']:+.2f}; first card {policy}")
        for failure in hint["network_failures"]:
            self._say(failure)

    def _seen(self) -> None:
        game = self.controller.game
        unseen = game.view().unseen[0].reshape(len(COLOURS), VALUES)[: game.rules.colours]
        values = {value: copies for value, copies in enumerate(game.rules.copies, 1) if copies}
        self._say(f"Seen, of the copies of each card. Your hand counts as seen; {unseen.sum()} cards are unseen.")
        for colour, counts in zip(COLOURS, unseen, strict=False):
            cells = (f"{colour}{value} {copies - counts[value - 1]}/{copies}" for value, copies in values.items())
            self._say("  " + "   ".join(cells))

    def _undo(self) -> None:
        turn = self.controller.undo()
        self._say(f"Taken back: {turn.told(self.colour)}. The deal is the same, so you may now know hidden cards.")
        self._show(turn.seat)

    def _read(self, prompt: str) -> str:
        click.echo(prompt, nl=False)
        line = sys.stdin.readline() if sys.stdin else ""
        if not (line.endswith("\n") and sys.stdin.isatty()):
            click.echo()
        if not line:
            raise EOFError
        return line.strip().removeprefix("\ufeff")

    def _called(self, seat: int) -> str:
        return f"Seat {seat} ({escaped(self.controller.names[seat])})"

    def _show(self, seat: int | None) -> None:
        self._say(f"\n{draw_text(self.controller.game, seat, colour=self.colour, names=self.controller.names)}\n")

    def _say(self, text: str) -> None:
        click.echo(text, color=self.colour)


def tell_game(record: Record, page: Replay, seat: int | None) -> None:
    """Print a recorded game turn by turn, as `seat` saw it or with every hand open, and then its worst turns."""
    step = 0
    for number, (turn, verdict) in enumerate(zip(page.turns, page.verdicts, strict=True), 1):
        steps = f", step {step:3}" if seat is None else ""  # Their count tells who ended a turn by choice.
        click.echo(f"turn {number:2}{steps}  Seat {turn.seat} {turn.told()}.")
        if verdict:
            click.echo(f"{'COSTLY' if verdict.is_costly else '':>8}    {verdict}")
        step += len(turn.actions)
    click.echo(f"\n{draw_text(record.replay(), seat, names=record.agents)}")
    if any(page.verdicts):
        click.echo(f"\nThe worst turns, in points of margin. {MARGIN_NOTE}")
        for each in range(record.rules.players) if seat is None else [seat]:
            click.echo(_worst_turns(page, each, f"Seat {each}"))


def _worst_turns(page: Replay, seat: int, title: str) -> str:
    """Return the turns of a seat for which a better one was found, the worst first. Turns count from 1."""
    own = {number: each for number, each in enumerate(page.verdicts) if each and page.turns[number].seat == seat}
    worst = sorted((number for number in own if own[number].better), key=lambda number: -own[number].cost)
    lines = [f"  Turn {number + 1}: {page.turns[number].told()}. {own[number].comparison()}" for number in worst]
    heading = f"{title}: {sum(verdict.is_costly for verdict in own.values())} of {len(own)} turns costly."
    return "\n".join([heading, *(lines or ["  No clearly better turn was found."])])
