"""Cards, their notation and where they lie. In arrays a card is its code, 0 (R1) to 29 (P6), in sorting order."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

import numpy as np

from fatfish_env.errors import CardError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import whole_number

COLOURS = "RYGBP"
COLOUR_NAMES = ("red", "yellow", "green", "blue", "purple")
VALUES = 6
CARDS = len(COLOURS) * VALUES
NO_CARD = CARDS
"""The code of an empty or hidden place. It sorts after every card."""
NO_COLOUR = len(COLOURS)

# The printed sizes. A game may be smaller and never larger, so they are also the widths of the arrays.
SLOTS = 4
ROWS = 3
CATCH = 5
OWN_CARDS = 12

COLOUR_OF = (np.arange(CARDS + 1) // VALUES).astype(np.int8)
VALUE_OF = np.append(np.arange(CARDS) % VALUES + 1, 0).astype(np.int8)


@dataclass(frozen=True, order=True, slots=True)
class Card:
    """One card; ``str(card)`` is its notation, such as ``R3``."""

    code: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "code", whole_number("a card's code", self.code, 0, CARDS - 1, CardError))

    @property
    def colour(self) -> str:
        """The colour's letter."""
        return COLOURS[self.code // VALUES]

    @property
    def value(self) -> int:
        """The value, 1 to 6."""
        return self.code % VALUES + 1

    def __repr__(self) -> str:
        return f"{self.colour}{self.value}"


Cards = str | Iterable[Card | str | int]
"""Several cards: text such as ``"R3 b6, G2"``, or cards, names or codes one by one."""

_BY_CODE = tuple(Card(code) for code in range(CARDS))
_NAMES = tuple(map(str, _BY_CODE))
_BY_NAME = dict(zip(_NAMES, _BY_CODE, strict=True))


def parse_card(card: Card | str | int) -> Card:
    """Return the card that a name in any letter case, or a code, stands for."""
    if isinstance(card, Card):
        return card
    if not isinstance(card, str):
        return Card(card)
    if (found := _BY_NAME.get(card.strip().upper())) is None:
        raise CardError(f"{shown(card)} is not a card: write one of {' '.join(COLOURS)} and a value 1 to 6, like R3")
    return found


def parse_cards(cards: Cards) -> list[Card]:
    """Return the cards in a text, where spaces or commas part them, or in a sequence."""
    if isinstance(cards, str):
        names = cards.replace(",", " ").replace("\ufeff", " ").split()
        try:
            return list(map(_BY_NAME.__getitem__, names))  # the quick way, for files of records
        except KeyError:
            return [parse_card(name) for name in names]
    if not isinstance(cards, Iterable) or isinstance(cards, bytes | Mapping | Set) or getattr(cards, "ndim", 1) == 0:
        raise CardError(f'cards are text such as "R3 B6", or a list, not {shown(cards)}')
    return [parse_card(card) for card in cards]


def cards_of(codes: Iterable[int]) -> tuple[Card, ...]:
    """Return the cards in an array of codes, without its empty places."""
    return tuple([_BY_CODE[code] for code in codes if code != NO_CARD])


def count_copies(cards: Array, weights: Array | None = None) -> Array:
    """Return (sets, 30): how often each card occurs in each set of codes (sets, ...), or the sum of its `weights`."""
    cells = cards + (NO_CARD + 1) * np.arange(len(cards)).reshape(-1, *[1] * (cards.ndim - 1))
    counts = np.bincount(cells.ravel(), None if weights is None else weights.ravel(), len(cards) * (NO_CARD + 1))
    return counts.reshape(len(cards), NO_CARD + 1)[:, :CARDS]


def card_text(codes: Iterable[int]) -> str:
    """Return the notation of an array of codes, such as ``"R3 B6"``."""
    return " ".join([_NAMES[code] for code in codes if code != NO_CARD])
