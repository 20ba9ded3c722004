"""A game told turn by turn, in words that give away nothing hidden."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fatfish_env import Card, Game
from fatfish_env.actions import END_TURN
from fatfish_env.render.sight import look
from fatfish_env.render.text import cards_text
from fatfish_env.rules import MAX_MISTAKES


@dataclass(frozen=True)
class PlayedTurn:
    """A turn as it was played, mistakes included.

    Attributes:
        before: The game at its start.
        cards, row: What stayed on the table.
        worth: Of its catch, or None.
        licences: The names of those that its catch won.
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

    def steps_seen_by(self, seat: int | None) -> int:
        """Return how many of its actions a seat sees. The others cannot tell whether it ended by choice."""
        ends_by_choice = self.is_whole and self.actions[-1] == END_TURN and self.mistakes < MAX_MISTAKES
        return len(self.actions) - (ends_by_choice and seat not in (None, self.seat))

    def told(self, colour: bool = False) -> str:
        """Return what the seat did, such as ``lays R3 B6 on row 1, catches 12, wins rainbow``."""
        parts = {
            f"takes the fiasco card for {self.mistakes} mistake{'s' * (self.mistakes > 1)}": self.mistakes,
            f"{'must lay' if self.mistakes == MAX_MISTAKES else 'lays'} {cards_text(self.cards, colour)}"
            f" on row {self.row}": self.cards,
            f"catches {self.worth}": self.worth is not None,
            f"wins {' and '.join(self.licences)}": self.licences,
        }
        return ", ".join(part for part, applies in parts.items() if applies)


def play_turns(game: Game, actions: Iterable[int]) -> Iterator[PlayedTurn]:
    """Take actions in a game that is at the start of a turn, and yield each turn when it is over."""
    before, taken, mistakes = game.copy(), [], 0
    for action in actions:
        mistakes += action not in game.legal_actions()
        game.step(action)
        taken.append(action)
        view = game.view()
        if view.laid[0] == view.mistakes[0] == 0:
            yield _compare(before, game, taken, mistakes, True)
            before, taken, mistakes = game.copy(), [], 0
    if taken:
        yield _compare(before, game, taken, mistakes, False)


def _compare(before: Game, after: Game, actions: list[int], mistakes: int, is_whole: bool) -> PlayedTurn:
    old, new, seat = before.view(), after.view(), before.current_player
    history, sight = new.history, look(after)
    laid = (history.seat[0] == seat) & (old.history.seat[0] != seat)
    catch = sight.last_catch if history.catches[0, laid].any() else None
    gained = new.licence_holders[0, :, seat] & ~old.licence_holders[0, :, seat]
    return PlayedTurn(
        before,
        tuple(actions),
        tuple(map(Card, history.card[0, laid])),
        int(history.row[0, laid].max(initial=0)),
        catch.worth if catch else None,
        tuple(each.name for each, won in zip(after.licences, gained, strict=True) if won and each.kind != "final"),
        mistakes,
        is_whole,
    )
