"""A game in the terminal, for people and agents."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click
import numpy as np

from fatfish_agents.analysis.playouts import DEFAULT_AGENT
from fatfish_agents.analysis.story import PlayedTurn, play_turns
from fatfish_env import FatFishError, Game, make_agent
from fatfish_env.errors import ArgumentError
from fatfish_env.formats.turns import read_turn
from fatfish_env.players.agent import ask
from fatfish_env.players.seating import Seating
from fatfish_env.render.sight import printable
from fatfish_env.render.text import draw_text
from fatfish_env.rules import FIASCO_POINTS, MAX_MISTAKES, NOBODY

HELP = """Type one to four of your cards in the order you lay them, then the row: R3 B6 1
A card whose colour ends some row may go only on such a row; any other may go anywhere.
The fifth card catches a row: the highest card of each colour is plus, the rest minus.
Also: hint, table, help, quit."""
_HINTS, _HINT_PLAYOUTS = 3, 100
_LEAVE = ("quit", "exit", "q")
_WIPE = "\x1b[2J\x1b[3J\x1b[H"


@dataclass(frozen=True)
class Player:
    """A person or an agent, by name."""

    name: str
    is_person: bool


def read_player(text: str) -> Player:
    """Return the person for ``human`` or ``human:Name``, and otherwise the agent that the text names."""
    kind, _, name = text.strip().partition(":")
    return Player(name.strip() or "human", True) if kind.lower() == "human" else Player(text.strip(), False)


def fill_seats(named: Sequence[Player], players: int) -> list[Player]:
    """Return who sits where. The last agent named, or else the default one, takes the seats that are left."""
    if len(named) > players:
        raise ArgumentError(f"{len(named)} seats are named, people included, for a table of {players}")
    agents = [Player(DEFAULT_AGENT, False), *(player for player in named if not player.is_person)]
    return [*named, *agents[-1:] * (players - len(named))]


class Sitting:
    """One game at the terminal. With `fiasco` off, a breach of the colour rule is only explained."""

    def __init__(
        self, game: Game, players: Sequence[Player], *, adviser: str, fiasco: bool, colour: bool, seed: int
    ) -> None:
        self.game, self.names = game, [player.name for player in players]
        self._fiasco, self._colour, self._rng = fiasco, colour, np.random.default_rng(seed)
        self._hints = make_agent(adviser)
        agents = list(dict.fromkeys(player.name for player in players if not player.is_person))
        self._seating = Seating([make_agent(name) for name in agents])
        self._line_up = np.array([NOBODY if player.is_person else agents.index(player.name) for player in players])
        self._is_shared = sum(player.is_person for player in players) > 1
        self._turns: list[PlayedTurn] = []
        self._at_screen = NOBODY

    def run(self) -> None:
        """Play to the end. Leaving early raises EOFError or KeyboardInterrupt, and `game` stays as far as it got."""
        self._say(HELP + "\n")
        for turn in play_turns(self.game, self._actions()):
            self._turns.append(turn)
            self._tell(turn)
        games = self.game.to_games()
        self._seating.end(games, self._line_up[None], games.done)
        self._show(None)

    def _actions(self) -> Iterator[int]:
        while (seat := self.game.current_player) != NOBODY:
            if self._line_up[seat] == NOBODY:
                yield from self._ask_person(seat)
            else:
                yield int(ask(self._seating.at_seat(self._line_up[seat], seat), self.game.view(), self._rng)[0])

    def _ask_person(self, seat: int) -> list[int]:
        typed_ahead = self._change_places(seat) if self._is_shared and self._at_screen != seat else ""
        if typed_ahead.lower() in _LEAVE:
            raise EOFError
        if not (mistakes := int(self.game.view().mistakes[0])):
            self._show(seat)
        while True:
            text, typed_ahead = typed_ahead or self._read(f"{self._called(seat)}> "), ""
            if self._obeys(text.lower(), seat):
                continue
            try:
                actions, breach = read_turn(text, self.game)
            except FatFishError as error:
                self._say(f"Try again: {error}. (help explains)")
                continue
            if not breach:
                return actions
            self._say(breach)
            if self._fiasco:
                then = "a card is laid for you" if mistakes + 1 == MAX_MISTAKES else "start the turn again"
                self._say(f"You take the fiasco card (-{FIASCO_POINTS}), and {then}.")
                return actions

    def _obeys(self, command: str, seat: int) -> bool:
        """Carry out a command, and return whether it was one."""
        if command in _LEAVE:
            raise EOFError
        if command in ("hint", "h"):
            from fatfish_agents.analysis.advice import advise

            advice = advise(self.game.view(), agent=self._hints, playouts=_HINT_PLAYOUTS)
            self._say(advice.ranking(_HINTS))
        elif command in ("help", "?"):
            self._say(HELP)
        elif command == "table":
            self._show(seat)
        else:
            return False
        return True

    def _change_places(self, seat: int) -> str:
        """Clear the last person's hand away, tell what has happened, and return what the next person then types."""
        if self._at_screen != NOBODY and sys.stdout.isatty():
            click.echo(_WIPE, nl=False)
            own = [index for index, turn in enumerate(self._turns) if turn.seat == seat]
            for turn in self._turns[own[-1] + 1 if own else 0 :]:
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
        return f"Seat {seat} ({printable(self.names[seat])})"

    def _tell(self, turn: PlayedTurn) -> None:
        self._say(f"{self._called(turn.seat)} {turn.told(self._colour)}.")

    def _show(self, seat: int | None) -> None:
        self._say(f"\n{draw_text(self.game, seat, colour=self._colour, names=self.names)}\n")

    def _say(self, text: str) -> None:
        click.echo(text, color=self._colour)
