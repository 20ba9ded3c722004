"""Reading a turn as a person or a language model writes it, such as ``R3 B6 on row 1``."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fatfish_env.actions import END_TURN, NO_ACTION, decode_action, encode_action
from fatfish_env.cards import COLOUR_NAMES, COLOURS, Card, cards_of, parse_cards
from fatfish_env.errors import ArgumentError, CardError, IllegalActionError, shown
from fatfish_env.formats.notation import Turn
from fatfish_env.view import View

_WORD = re.compile(r"-\d+|row(?=\d)|[^\W_]+")
_LIST_NUMBER = re.compile(r"^\s*\d+[.)]\s")
_FILLERS = frozenset(
    ["i", "lay", "play", "card", "cards", "and", "then", "on", "onto", "to", "the", "row", "my", "turn", "answer", "is"]
)


class ColourRuleError(IllegalActionError):
    """A turn that breaks the rule of following colour. The message explains how.

    Attributes:
        actions: The turn as far as the game lets it go. Playing them is a mistake, which takes the fiasco card.
    """

    def __init__(self, explanation: str, actions: Sequence[int] = ()) -> None:
        super().__init__(explanation)
        self.actions = list(actions)


def parse_turn(view: View, text: str) -> list[int]:
    """Return the actions of a written turn, up to and including the one that ends it.

    Letter case, punctuation and words such as "lay" and "on row" do not matter, so ``r3, b6 1`` will do. The row may
    be left out where only one is possible. A turn that is under way is finished by more cards, or by ``end the turn``.

    Args:
        view: The view of one game, of the seat that is on turn.
        text: The cards in the order in which they are laid, and the row: ``"R3 B6 on row 1"``.

    Raises:
        FatFishError: If the text is no legal turn. The message says why, in words meant for whoever wrote it.
    """
    legal = legal_turns(view)
    turn = _read(view, text, example=next(iter(legal)))
    if turn not in legal:
        raise _breach(view, turn, legal)
    return legal[turn]


def legal_turns(view: View) -> dict[Turn, list[int]]:
    """Return each different way to finish the turn, with its actions, for the view of one game."""
    if not isinstance(view, View) or len(view) != 1:
        raise ArgumentError(f"expected the view of one game, such as game.view() or view[0], not {shown(view)}")
    if view.current_player[0] != view.seat[0]:
        raise ArgumentError("the game is over" if view.done[0] else f"seat {view.seat[0]} is not on turn")
    turns, legal = view.turns(), dict[Turn, list[int]]()
    for index, actions in enumerate(turns.actions):
        legal.setdefault(Turn.from_turns(turns, index), actions[actions != NO_ACTION].tolist())
    return legal


def _read(view: View, text: str, example: Turn) -> Turn:
    """Return the turn that a text names, if the seat holds the cards and the row has room for them."""
    if not isinstance(text, str):
        raise ArgumentError(f"a turn is text, like {example}, not {shown(text)}")
    words = [word for word in _WORD.findall(_LIST_NUMBER.sub("", text).lower()) if word not in _FILLERS]
    if words == ["end"] and view.laid[0]:
        return Turn(int(view.turn_row[0]), ())
    numbers = [word for word in words if word.lstrip("-").isdecimal()]
    cards = parse_cards(word for word in words if word not in numbers and words != ["end"])
    if not cards:
        raise CardError(f"name at least one card and a row, like {example}")
    hand, rows = cards_of(view.hand[0]), [cards_of(row) for row in view.rows[0]]
    for card in Counter(cards) - Counter(hand):
        raise CardError(f"you hold {f'only {hand.count(card)}' if card in hand else 'no'} {card}")
    possible = [str(view.turn_row[0])] if view.laid[0] else [str(row) for row, lying in enumerate(rows) if lying]
    numbers = numbers or possible
    if len(numbers) != 1 or numbers[0] not in possible:
        raise ArgumentError(f"name one open row after the cards: {' or '.join(possible)}")
    row = int(numbers[0])
    if len(cards) > (room := view.rules.catch_size - len(rows[row])):
        raise ArgumentError(f"row {row} has room for only {room} before it is caught")
    return Turn(row, tuple(cards))


def _breach(view: View, turn: Turn, legal: dict[Turn, list[int]]) -> ColourRuleError:
    """Explain the first card of a turn that may not follow."""
    row, cards = turn
    allowed = next(count for count in range(len(cards)) if Turn(row, cards[: count + 1]) not in legal)
    ends: dict[int, Card] = {index: cards_of(lying)[-1] for index, lying in enumerate(view.rows[0]) if cards_of(lying)}
    card, before = cards[allowed], cards[allowed - 1] if allowed else ends[row]
    homes = " and ".join(f"row {index}" for index, end in ends.items() if index != row and end.colour == card.colour)
    colour = COLOUR_NAMES[COLOURS.index(card.colour)]
    explanation = (
        f"{card} may not follow {before} on row {row}: {colour} is at the end of {homes},"
        f" so a {colour} card may go only there."
    )
    if allowed and END_TURN not in legal[Turn(row, cards[:allowed])]:
        # The game would end the turn by itself before that card, so another mistake stands in for it.
        return ColourRuleError(explanation, [int(np.flatnonzero(~view.action_mask()[0])[-1])])
    laid = legal[Turn(row, cards[:allowed])][:-1] if allowed else []
    used = [decode_action(action)[0] for action in laid]
    slot = next(slot for slot in np.flatnonzero(view.hand[0] == card.code) if slot not in used)
    return ColourRuleError(explanation, [*laid, encode_action(slot, row)])
