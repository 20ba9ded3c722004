"""A turn as a plain value that can be built, compared and printed."""

from typing import TYPE_CHECKING, NamedTuple

from fatfish_env.cards import Card, cards_of

if TYPE_CHECKING:
    from fatfish_env.turns import Turns


class Turn(NamedTuple):
    """The cards that a seat lays on one row, in order. It prints as ``R3 B6 on row 1``.

    A turn that is under way may be finished without another card. That prints as ``end the turn``.
    """

    row: int
    cards: tuple[Card, ...]

    @classmethod
    def from_turns(cls, turns: "Turns", index: int) -> "Turn":
        """Return one of the turns that `View.turns` lists. Its actions are ``turns.actions[index]``."""
        length = turns.length[index]
        return cls(int(turns.row[index]), cards_of(turns.cards[index, length - turns.count[index] : length]))

    def __str__(self) -> str:
        return f"{' '.join(map(str, self.cards))} on row {self.row}" if self.cards else "end the turn"
