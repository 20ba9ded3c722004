"""What a seat sees, in the form of OpenSpiel's Python observers. Both are empty while the cards are dealt."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from fatfish_env.cards import CARDS, NO_CARD, card_text
from fatfish_env.layout import PARTS, observation_layout
from fatfish_env.render.text import draw_text
from fatfish_env.rules import Rules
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

    def __init__(self, rules: Rules) -> None:
        super().__init__({name: PARTS[name].shape for name in observation_layout(rules)})

    def set_from(self, state: Any, player: int) -> None:
        """Write what `player` sees of a `FatFishState`."""
        self.tensor[:] = 0 if state.game is None else state.game.observe(state.seat_of(player))

    def string_from(self, state: Any, player: int) -> str:
        """Return the table as `player` sees it."""
        return "" if state.game is None else draw_text(state.game, state.seat_of(player))


class InformationState(_Observer):
    """All that a seat has seen and done. The tensor starts with its observation."""

    def __init__(self, rules: Rules) -> None:
        players, laid = rules.players, rules.cards_each * rules.players
        super().__init__(
            {
                "observation": Observation(rules).tensor.shape,
                "seat": (players,),
                "drawn": (rules.cards_each - rules.hand_size + 1, CARDS),  # the first hand, then a line a turn
                "slots": (rules.cards_each, rules.hand_size),
                "starters": (rules.catches, CARDS),
                "laid_card": (laid, CARDS),
                "laid_row": (laid, rules.rows),
                "laid_by": (laid, players),
                "begins_turn": (laid,),
            }
        )

    def set_from(self, state: Any, player: int) -> None:
        """Write what `player` knows of a `FatFishState`."""
        parts, seat = self.dict, state.seat_of(player)
        self.tensor[:] = 0
        parts["seat"][seat] = 1
        if state.game is None:
            return
        view = state.game.view(seat)
        history, starters = view.history, view.starters[0]
        parts["observation"][:] = view.observe()[0]
        for line, codes in zip(parts["drawn"], state.drawn[seat], strict=False):
            np.add.at(line, list(codes), 1)
        _one_hot(parts["slots"], state.slots[seat])
        _one_hot(parts["starters"], starters[starters != NO_CARD])
        is_laid = history.seat[0] >= 0
        for name, column in (("laid_card", history.card), ("laid_row", history.row), ("laid_by", history.seat)):
            _one_hot(parts[name], column[0, is_laid])
        parts["begins_turn"][:] = np.diff(history.turn[0], prepend=-1) > 0

    def string_from(self, state: Any, player: int) -> str:
        """Return the seat's draws and slots, then a line for each turn: the rows, the seat, its cards and row."""
        seat = state.seat_of(player)
        drawn, slots = ", ".join(map(card_text, state.drawn[seat])), "".join(map(str, state.slots[seat]))
        return f"seat {seat} drew {drawn}; used slots {slots}{state.public}"


def _one_hot(out: Array, places: Array | list[int]) -> None:
    out[np.arange(len(places)), places] = 1
