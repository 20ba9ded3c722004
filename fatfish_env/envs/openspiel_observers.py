"""What a seat sees, in the form of OpenSpiel's Python observers. Both are empty while the cards are dealt."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from fatfish_env.cards import CARDS, NO_CARD, card_text
from fatfish_env.engine.layout import BASE_PARTS
from fatfish_env.render.text import draw_text
from fatfish_env.rules import OWN_CARDS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array


class _Observer:
    """Holds `tensor`, and in `dict` a shaped view of each of its parts."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        ends = list(accumulate(prod(shape) for shape in shapes.values()))
        self.tensor = np.zeros(ends[-1], np.float32)
        parts = zip(shapes.items(), np.split(self.tensor, ends[:-1]), strict=True)
        self.dict: dict[str, Array] = {name: part.reshape(shape) for (name, shape), part in parts}


class Observation(_Observer):
    """The observation of the other environments."""

    def __init__(self) -> None:
        super().__init__({name: part.shape for name, part in BASE_PARTS.items()})

    def set_from(self, state: Any, player: int) -> None:
        """Write what `player` sees of a `FatFishState`."""
        self.tensor[:] = 0 if state.game is None else state.game.observe(player)

    def string_from(self, state: Any, player: int) -> str:
        """Return the table as `player` sees it."""
        return "" if state.game is None else draw_text(state.game, player)


class InformationState(_Observer):
    """All that a seat has seen and done. The tensor starts with its observation."""

    def __init__(self, players: int) -> None:
        laid = OWN_CARDS * players
        super().__init__(
            {
                "observation": Observation().tensor.shape,
                "seat": (players,),
                "drawn": (OWN_CARDS - SLOTS + 1, CARDS),  # the first hand, and a card or more after each turn
                "slots": (OWN_CARDS, SLOTS),
                "starters": (ROWS * players, CARDS),
                "laid_card": (laid, CARDS),
                "laid_row": (laid, ROWS),
                "laid_by": (laid, players),
                "begins_turn": (laid,),
            }
        )

    def set_from(self, state: Any, player: int) -> None:
        """Write what `player` knows of a `FatFishState`."""
        parts = self.dict
        self.tensor[:] = 0
        parts["seat"][player] = 1
        if state.game is None:
            return
        view = state.game.view(player)
        history, starters = view.history, view.starters[0]
        parts["observation"][:] = view.observe()[0]
        for line, codes in zip(parts["drawn"], state.drawn[player], strict=False):
            np.add.at(line, list(codes), 1)
        _one_hot(parts["slots"], state.slots[player])
        _one_hot(parts["starters"], starters[starters != NO_CARD])
        is_laid = history.seat[0] >= 0
        for name, column in (("laid_card", history.card), ("laid_row", history.row), ("laid_by", history.seat)):
            _one_hot(parts[name], column[0, is_laid])
        parts["begins_turn"][:] = np.diff(history.turn[0], prepend=-1) > 0

    def string_from(self, state: Any, player: int) -> str:
        """Return the seat's draws and slots, then a line for each turn: the rows, the seat, its cards and row."""
        drawn, slots = ", ".join(map(card_text, state.drawn[player])), "".join(map(str, state.slots[player]))
        return f"seat {player} drew {drawn}; used slots {slots}{state.public}"


def _one_hot(out: Array, places: Array | list[int]) -> None:
    out[np.arange(len(places)), places] = 1
