"""From a game's state to the turns that led there, and from turns back to a game. The engine judges every card."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from fatfish_env.actions import END_TURN, encode_action
from fatfish_env.cards import NO_CARD, card_text, cards_of
from fatfish_env.errors import FormatError, error_context
from fatfish_env.formats.notation import Turn
from fatfish_env.games import Games
from fatfish_env.rules import NOBODY

NamedSlots = dict[int, int]
"""For some cards of a turn, by their place in it, the slot. Any other comes from the first slot that holds it."""


class TurnLog(NamedTuple):
    """All that play has done to a deal.

    Attributes:
        turns: Every turn that has a card on the table.
        slots: For each of them, the slots that are named.
        is_mid_turn: Whether the last of them is still under way.
        mistakes: How many were made in the turn under way. Earlier ones have no effect but the fiasco card.
        fiasco: The seat that holds the fiasco card, or NOBODY.
    """

    turns: list[Turn]
    slots: list[NamedSlots]
    is_mid_turn: bool
    mistakes: int
    fiasco: int


def turn_log(game: Games) -> TurnLog:
    """Return the log of a batch of one."""
    history = game.history
    laid = [entry for entry in zip(history.turn[0], history.row[0], history.card[0], strict=True) if entry[0] >= 0]
    turns = [
        Turn(int(row), cards_of(card for _, _, card in entries))
        for (_, row), entries in groupby(laid, lambda entry: entry[:2])
    ]
    slots: list[NamedSlots] = [{} for _ in turns]
    if is_mid_turn := bool(game.laid[0]):
        slots[-1] = _slots_of_twins(turns[-1], _hand(game))
    return TurnLog(turns, slots, is_mid_turn, int(game.mistakes[0]), int(game.fiasco[0]))


def _slots_of_twins(turn: Turn, hand: list[int]) -> NamedSlots:
    """Name the slot of each card whose twin in an earlier slot stayed in the hand."""
    before, named = sorted(hand + [card.code for card in turn.cards]), {}
    for nth, card in enumerate(turn.cards):
        slot = next(slot for slot, code in enumerate(hand) if before[slot] == card.code and code == NO_CARD)
        if slot != before.index(card.code):
            named[nth] = slot
        before[slot] = NO_CARD
    return named


def play_log(game: Games, log: TurnLog) -> list[int]:
    """Play a log on a freshly dealt batch of one, and return the actions. Refuse a log that cannot be played."""
    actions: list[int] = []
    if log.fiasco != NOBODY and game.rules.illegal == "raise":
        raise FormatError("nobody can hold the fiasco card under the rule illegal=raise")
    for number in range(len(log.turns) - log.is_mid_turn):
        if game.current_player[0] == log.fiasco != game.fiasco[0] and not log.mistakes:
            _step(game, END_TURN, actions)  # Before the first card, this is always a mistake.
        with error_context(f"turn {number}"):
            _lay(game, log.turns[number], log.slots[number], actions)
        if game.laid[0]:
            _step(game, END_TURN, actions)
    if log.mistakes and (log.fiasco == NOBODY or log.fiasco != game.current_player[0]):
        raise FormatError("after a mistake in this turn, the seat on turn must hold the fiasco card")
    for _ in range(log.mistakes):
        _step(game, END_TURN, actions)
    if game.fiasco[0] != log.fiasco:
        raise FormatError(f"seat {log.fiasco} cannot hold the fiasco card: it has had no turn to make a mistake in")
    if log.is_mid_turn:
        with error_context("laying"):
            _lay(game, log.turns[-1], log.slots[-1], actions)
            if not game.laid[0]:
                raise FormatError(f"the turn ends by itself after {log.turns[-1].cards[-1]}, so it belongs under turns")
    return actions


def retraced_actions(game: Games) -> list[int]:
    """Return actions that lead from the deal of a batch of one to its state."""
    licences = [game.rules.licence_pool[place] for place in game.licences[0]]
    return play_log(Games.from_decks(game.rules, game.decks, licences=licences, engine=game.engine), turn_log(game))


def _lay(game: Games, turn: Turn, slots: NamedSlots, actions: list[int]) -> None:
    if game.done[0]:
        raise FormatError("the game is already over")
    seat = int(game.current_player[0])
    for nth, card in enumerate(turn.cards):
        if nth and not game.laid[0]:
            raise FormatError(f"{card} cannot follow: the turn ends after {turn.cards[nth - 1]}")
        hand = _hand(game)
        if card.code not in hand:
            raise FormatError(f"seat {seat} does not hold {card}: its hand is {card_text(hand)}")
        slot = slots.get(nth, hand.index(card.code))
        if hand[slot] != card.code:
            raise FormatError(f"seat {seat} does not hold {card} in slot {slot}")
        action = encode_action(slot, turn.row)
        if not game.action_mask()[0, action]:
            rows = " / ".join(card_text(row) or "closed" for row in game.rows[0, : game.rules.rows])
            raise FormatError(f"{card} may not go on row {turn.row} when the rows are {rows}")
        _step(game, action, actions)


def _hand(game: Games) -> list[int]:
    return list(game.hands[0, game.current_player[0]].tolist())


def _step(game: Games, action: int, actions: list[int]) -> None:
    game.step(np.array([action]))
    actions.append(action)
