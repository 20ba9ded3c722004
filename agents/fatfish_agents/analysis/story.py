"""A game told turn by turn, in words that give away nothing hidden."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fatfish_env import Card, Game
from fatfish_env.cards import cards_of
from fatfish_env.render.text import cards_text
from fatfish_env.rules import MAX_MISTAKES, NOBODY
from fatfish_env.turns import Turn


@dataclass(frozen=True)
class PlayedTurn:
    """A turn in a game's past: where it began, which actions it took, and what came of it.

    Attributes:
        before: The game at its start.
        actions: All of them, mistakes included.
        cards, row: What stayed on the table.
        worth: Of its catch, or None if it made none.
        licences: The names of those that its catch won.
        mistakes: How many of its actions were mistakes.
        is_whole: False if the actions ran out in mid-turn.
    """

    before: Game
    actions: tuple[int, ...]
    cards: tuple[Card, ...]
    row: int
    worth: int | None
    licences: tuple[str, ...]
    mistakes: int
    is_whole: bool

    @property
    def seat(self) -> int:
        """Who played it."""
        return self.before.current_player

    @property
    def turn(self) -> Turn:
        """Its row and cards."""
        return Turn(self.row, self.cards)

    def told(self, colour: bool = False) -> str:
        """Return what the seat did, such as ``lays R3 B6 on row 1, catches 12, wins rainbow``."""
        mistakes = "1 mistake" if self.mistakes == 1 else f"{self.mistakes} mistakes"
        parts = {
            f"takes the fiasco card for {mistakes}": self.mistakes,
            f"{'must lay' if self.mistakes == MAX_MISTAKES else 'lays'} {cards_text(self.cards, colour)}"
            f" on row {self.row}": self.cards,
            f"catches {self.worth}": self.worth is not None,
            f"wins {' and '.join(self.licences)}": self.licences,
        }
        return ", ".join(part for part, applies in parts.items() if applies)


def is_between_turns(game: Game) -> bool:
    """Return whether the seat on turn, if there is one, has neither laid a card nor made a mistake yet."""
    view = game.view()
    return bool(view.laid[0] == view.mistakes[0] == 0)


def play_turns(game: Game, actions: Iterable[int]) -> Iterator[PlayedTurn]:
    """Take actions in a game that is at the start of a turn, and yield each turn when it is over."""
    before = game.copy()
    taken = []
    mistakes = 0
    for action in actions:
        mistakes += action not in game.legal_actions()
        game.step(action)
        taken.append(action)
        if is_between_turns(game):
            yield _played_turn(before, game, taken, mistakes)
            before = game.copy()
            taken = []
            mistakes = 0
    if taken:
        yield _played_turn(before, game, taken, mistakes)


def _played_turn(before: Game, after: Game, actions: list[int], mistakes: int) -> PlayedTurn:
    old = before.view()
    new = after.view()
    seat = before.current_player
    history = new.history
    laid = (history.seat[0] == seat) & (old.history.seat[0] != seat)
    worth = None
    if history.catches[0, laid].any():
        catches = new.catches()
        worth = int(catches.worth[catches.seat != NOBODY][-1])
    gained = new.licence_holders[0, :, seat] & ~old.licence_holders[0, :, seat]
    return PlayedTurn(
        before,
        tuple(actions),
        cards_of(history.card[0, laid]),
        int(history.row[0, laid].max(initial=0)),
        worth,
        tuple(each.name for each, won in zip(after.licences, gained, strict=True) if won and each.kind != "final"),
        mistakes,
        is_between_turns(after),
    )
