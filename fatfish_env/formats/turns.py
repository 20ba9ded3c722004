"""A turn as a person types it, such as ``R3 B6 1``."""

import re
from collections import Counter
from typing import NamedTuple

from fatfish_env.actions import END_TURN
from fatfish_env.cards import COLOUR_NAMES, COLOURS, Card, parse_cards
from fatfish_env.errors import ArgumentError, CardError
from fatfish_env.game import Game
from fatfish_env.rules import CATCH, ROWS


class TypedTurn(NamedTuple):
    """The actions of a turn. If it breaks the colour rule, they end in a mistake and `breach` says why."""

    actions: list[int]
    breach: str = ""


def read_turn(text: str, game: Game) -> TypedTurn:
    """Return the turn that `text` means at the start of a turn. A typing error raises. The game is not changed."""
    cards, row = _cards_and_row(text, game)
    trial, slots, actions = game.copy(), game.slots(game.current_player), list[int]()
    for card in cards:
        slot = slots.index(card)
        slots[slot], action = None, ROWS * slot + row
        if actions and trial.view().laid[0] == 0:
            # No card could follow, so the engine has ended the turn. Ending it before it began is a mistake as well.
            return TypedTurn([END_TURN], _explain(card, row, trial))
        if action not in trial.legal_actions():
            return TypedTurn([*actions, action], _explain(card, row, trial))
        trial.step(action)
        actions.append(action)
    return TypedTurn(actions + [END_TURN] * bool(trial.view().laid[0]))


def _cards_and_row(text: str, game: Game) -> tuple[list[Card], int]:
    words = [word for word in re.findall(r"[^\s,@:>\ufeff]+", text.lower()) if word not in ("on", "to", "row")]
    numbers = [word for word in words if word.isdecimal()]
    cards = parse_cards(word for word in words if word not in numbers)
    hand, open_rows = game.hand(game.current_player), [str(row) for row in range(ROWS) if game.rows[row]]
    if not cards:
        slot, row = divmod(game.legal_actions()[0], ROWS)
        raise CardError(f"name one to four cards and a row, like {game.slots(game.current_player)[slot]} {row}")
    for card in Counter(cards) - Counter(hand):
        raise CardError(f"you hold {f'only {hand.count(card)}' if card in hand else 'no'} {card}")
    numbers = numbers or open_rows
    if len(numbers) != 1 or numbers[0] not in open_rows:
        raise ArgumentError(f"name one open row after the cards: {' or '.join(open_rows)}")
    row = int(numbers[0])
    if len(cards) > (room := CATCH - len(game.rows[row])):
        raise ArgumentError(f"row {row} has room for only {room}: its fifth card catches it")
    return cards, row


def _explain(card: Card, row: int, game: Game) -> str:
    homes = [f"row {index}" for index, cards in enumerate(game.rows) if cards and cards[-1].colour == card.colour]
    colour = COLOUR_NAMES[COLOURS.index(card.colour)]
    return (
        f"{card} may not follow {game.rows[row][-1]} on row {row}: {colour} is at the end of {' and '.join(homes)},"
        f" so a {colour} card may go only there."
    )
