"""Whole turns: all that a seat can choose from as arrays, and a single one as a plain value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fatfish_env.cards import COLOUR_OF, NO_CARD, NO_COLOUR, Card, cards_of
from fatfish_env.rules import ROWS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import Selection, selected


@dataclass(frozen=True)
class Turns:
    """Every legal way to finish the turn, for all games of a view. The turns are the first axis of each array.

    They are ordered by game, then by the number of cards, the row and the slots. Off turn there are none.

    Attributes:
        game: The game's place in the view.
        actions: (turns, 4), padded with -1. They end with action 12 unless the turn ends by itself.
        row: The row that is played on.
        count: How many cards these actions lay.
        cards: (turns, 5): the resulting row, padded with NO_CARD.
        length: The resulting row's length; `rules.catch_size` for a catch.
        catches: Whether the row is caught.
        worth: Of the catch, or else of the cards that are left lying.
        licence_gain: The licence points that the catch adds to the seat's score.
    """

    game: Array
    actions: Array
    row: Array
    count: Array
    cards: Array
    length: Array
    catches: Array
    worth: Array
    licence_gain: Array

    def __len__(self) -> int:
        return len(self.game)

    def __getitem__(self, selection: Selection) -> "Turns":
        """Return some of the turns."""
        chosen = selected(selection, len(self))
        return Turns(**{name: column.take(chosen, axis=0) for name, column in vars(self).items()})

    def __iter__(self) -> Iterator["Turns"]:
        return (self[index] for index in range(len(self)))

    def distinct(self) -> "Turns":
        """Return the first of each set of turns that leave the same table and hand."""
        return self[np.sort(np.unique(self.outcomes(), return_index=True)[1])]

    def outcomes(self) -> Array:
        """Return a number for each turn, which two turns share if they leave the same table and hand in one game.

        Such turns lay the same cards on the same row, and either catch it or leave it ending in the same colour.
        The order of a row's other cards makes no difference to the game.
        """
        last_cards = self.cards[np.arange(len(self)), self.length - 1]
        end = np.where(self.catches, NO_COLOUR, COLOUR_OF[last_cards])
        outcome = (self.game * ROWS + self.row) * (NO_COLOUR + 1) + end
        for cards in np.sort(self.cards, axis=1).T:
            outcome = outcome * (NO_CARD + 1) + cards
        return np.asarray(outcome)

    def best(self, values: Array) -> Array:
        """Return, for each game that has turns, the index of the first turn with the highest of `values`.

        A finished game has none. For one action for every game, use `View.best_actions`.
        """
        order = np.lexsort((-np.asarray(values, float), self.game))
        return np.asarray(order[np.diff(self.game[order], prepend=-1) != 0])


class Turn(NamedTuple):
    """The cards that a seat lays on one row, in order. It prints as ``R3 B6 on row 1``.

    A turn that is under way may be finished without another card. That prints as ``end the turn``.
    """

    row: int
    cards: tuple[Card, ...]

    @classmethod
    def from_turns(cls, turns: Turns, index: int) -> "Turn":
        """Return one of the turns that `View.turns` lists. Its actions are ``turns.actions[index]``."""
        length = turns.length[index]
        return cls(int(turns.row[index]), cards_of(turns.cards[index, length - turns.count[index] : length]))

    def __str__(self) -> str:
        return f"{' '.join(map(str, self.cards))} on row {self.row}" if self.cards else "end the turn"
