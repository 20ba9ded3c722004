"""From a game's state to the turns that led there, and from turns back to a game. The engine judges every card."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import NO_CARD, Card, card_text
from fatfish_env.errors import FormatError, error_context
from fatfish_env.games import Games
from fatfish_env.rules import NOBODY, ROWS, SLOTS


class Turn(NamedTuple):
    """The cards laid in one turn. A card comes from its slot, or if that is None from the first one that holds it."""

    row: int
    cards: list[Card]
    slots: list[int | None]


class Course(NamedTuple):
    """All that play has done to a deal. Of the mistakes, only those remain that still have an effect."""

    turns: list[Turn]
    laying: Turn | None
    """The turn under way, once it has a card."""
    mistakes: int
    fiasco: int


def course_of(game: Games) -> Course:
    """Return the course of a batch of one."""
    history = game.history
    laid = [entry for entry in zip(history.turn[0], history.row[0], history.card[0], strict=True) if entry[0] >= 0]
    turns = []
    for (_, row), entries in groupby(laid, lambda entry: entry[:2]):
        cards = [Card(card) for _, _, card in entries]
        turns.append(Turn(int(row), cards, [None] * len(cards)))
    laying = _with_slots(turns.pop(), _hand(game)) if game.laid[0] else None
    return Course(turns, laying, int(game.mistakes[0]), int(game.fiasco[0]))


def _with_slots(turn: Turn, hand: list[int]) -> Turn:
    """Name the slot of each card whose twin in an earlier slot stayed in the hand."""
    before = sorted(hand + [card.code for card in turn.cards])[:SLOTS]
    slots: list[int | None] = []
    for card in turn.cards:
        slot = next(slot for slot in range(SLOTS) if before[slot] == card.code and hand[slot] == NO_CARD)
        slots.append(None if slot == before.index(card.code) else slot)
        before[slot] = NO_CARD
    return turn._replace(slots=slots)


def follow(game: Games, course: Course) -> list[int]:
    """Play a course on a freshly dealt batch of one, and return the actions. Refuse one that cannot be played."""
    actions: list[int] = []
    if course.fiasco != NOBODY and game.rules.illegal == "raise":
        raise FormatError("nobody can hold the fiasco card under the rule illegal=raise")
    for number, turn in enumerate(course.turns):
        if game.current_player[0] == course.fiasco != game.fiasco[0] and not course.mistakes:
            _step(game, END_TURN, actions)  # Before the first card, this is always a mistake.
        with error_context(f"turn {number}"):
            _lay(game, turn, actions)
        if game.laid[0]:
            _step(game, END_TURN, actions)
    if course.mistakes and (course.fiasco == NOBODY or course.fiasco != game.current_player[0]):
        raise FormatError("after a mistake in this turn, the seat on turn must hold the fiasco card")
    for _ in range(course.mistakes):
        _step(game, END_TURN, actions)
    if game.fiasco[0] != course.fiasco:
        raise FormatError(f"seat {course.fiasco} cannot hold the fiasco card: it has had no turn to make a mistake in")
    if course.laying:
        with error_context("laying"):
            _lay(game, course.laying, actions)
            if not game.laid[0]:
                raise FormatError(f"the turn ends by itself after {course.laying.cards[-1]}, so it belongs under turns")
    return actions


def retraced_actions(game: Games) -> list[int]:
    """Return actions that lead from the deal of a batch of one to its state."""
    licences = [game.rules.licence_pool[place] for place in game.licences[0]]
    return follow(Games.from_decks(game.rules, game.decks, licences=licences, engine=game.engine), course_of(game))


def _lay(game: Games, turn: Turn, actions: list[int]) -> None:
    if game.done[0]:
        raise FormatError("the game is already over")
    seat = int(game.current_player[0])
    for nth, (card, slot) in enumerate(zip(turn.cards, turn.slots, strict=True)):
        if nth and not game.laid[0]:
            raise FormatError(f"{card} cannot follow: the turn ends after {turn.cards[nth - 1]}")
        hand = _hand(game)
        if card.code not in hand:
            raise FormatError(f"seat {seat} does not hold {card}: its hand is {card_text(hand)}")
        if slot is not None and hand[slot] != card.code:
            raise FormatError(f"seat {seat} does not hold {card} in slot {slot}")
        action = ROWS * (hand.index(card.code) if slot is None else slot) + turn.row
        if not game.action_mask()[0, action]:
            rows = " / ".join(card_text(row) or "closed" for row in game.rows[0])
            raise FormatError(f"{card} may not go on row {turn.row} when the rows are {rows}")
        _step(game, action, actions)


def _hand(game: Games) -> list[int]:
    return list(game.hands[0, game.current_player[0]].tolist())


def _step(game: Games, action: int, actions: list[int]) -> None:
    game.step(np.array([action]))
    actions.append(action)
