"""What the other seats' last turns tell of their hands, if they play somewhat as the network does."""

from pathlib import Path

import numpy as np

from fatfish_agents.networks.inference import Layers, log_policy
from fatfish_env import Games, View
from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.compiled import MAX_BOX, Compiler, Struct, act, deal_unseen, int64, new_states, start, take
from fatfish_env.rules import OWN_CARDS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys

_compiler = Compiler(Path(__file__))
inner, kernel = _compiler.inner, _compiler.kernel

_TURNS_READ = 3
"""Of each seat. Older turns say little of the hand that it holds now."""
_WHIM = 0.02
"""Added to the chance of every turn, so that one odd turn rules out no hand."""
_STRANGER = 0.2
"""A seat is as likely to be a stranger, whose every turn has this chance whatever its hand. So the less its turns
resemble the network's, the less is read into them."""
_TRIES = 8
"""How many hands are drawn for a seat to find one whose cards the seats before it have left."""


class Beliefs:
    """Hands that the other seats of one game may hold, weighted by how likely they make those seats' last turns.

    Args:
        layers: The network.
        view: Of one game, by the seat on turn.
        count: How many hands to weigh for each seat.
        rng: Draws them.
    """

    def __init__(self, layers: Layers, view: View, count: int, rng: np.random.Generator) -> None:
        worlds, turns = view[np.zeros(count, int)].sample(rng), _past_turns(view)
        self._view, self._hands = view, worlds.hands.astype(np.int8)
        odds: dict[int, Array] = {}
        games, holds_cards = _dealt_anew(worlds, turns, rng), view.cards_left[0] > 0
        for number, (seat, row, cards) in enumerate(turns):
            later = sum(turn[0] == seat for turn in turns[number + 1 :])
            if seat != view.seat[0] and holds_cards[seat] and later < _TURNS_READ:
                chances = _follow(layers, games, seat, row, cards) + _WHIM
                odds[seat] = odds.get(seat, 1.0) * chances / _STRANGER
            else:
                _lay(*games._engine_arrays(), row, cards, True)
        if not np.array_equal(games._states["history"], worlds._states["history"]):
            odds.clear()  # The past was made up, as for advice on a described table: no game leads through it.
        self._weights = {seat: (1 + each) / (1 + each).sum() for seat, each in odds.items()}

    def sample(self, count: int, rng: np.random.Generator) -> Games:
        """Return complete games, as `View.sample` does, but with the hands drawn by their weights."""
        (known, packed_rules), seats = self._view._engine_arrays(), np.array(list(self._weights), np.int64)
        states, hands = take(known, np.zeros(count, np.intp)), np.empty((count, len(seats), _TRIES, SLOTS), np.int8)
        for place, (seat, weights) in enumerate(self._weights.items()):
            hands[:, place] = self._hands[rng.choice(len(weights), (count, _TRIES), p=weights), seat]
        _deal(states, packed_rules, seats, hands, draw_keys(rng, count))
        return Games._from_states(self._view, states)


def _past_turns(view: View) -> list[tuple[int, int, Array]]:
    """Return the seat, row and cards of each turn so far."""
    seats, cards, rows, turns, _ = (column[0] for column in view.history)
    firsts = np.flatnonzero(np.diff(turns, prepend=-1) > 0)
    return [(int(seats[first]), int(rows[first]), cards[turns == turns[first]]) for first in firsts]


def _dealt_anew(worlds: Games, turns: list[tuple[int, int, Array]], rng: np.random.Generator) -> Games:
    """Return games at their start, which these turns lead to the sampled ones.

    A sample has each seat's cards in the order in which they were laid. Shuffling each earlier hand, from the last to
    the first, leaves to chance which cards were held for long.
    """
    (states, packed_rules), drawn = worlds._engine_arrays(), OWN_CARDS - worlds[0].cards_left[0]
    decks, dealt = states["deck"].copy(), new_states(len(states))
    for seat, _, cards in reversed(turns):
        drawn[seat] -= len(cards)
        hands = decks[:, OWN_CARDS * seat + drawn[seat] : OWN_CARDS * (seat + 1)][:, :SLOTS]
        rng.permuted(hands, axis=1, out=hands)
    start(dealt, packed_rules, np.arange(len(states)), decks, states["licences"].copy())
    return Games._from_states(worlds, dealt)


def _follow(layers: Layers, games: Games, seat: int, row: int, cards: Array) -> Array:
    """Play a turn in every game, and return the chance in each that the network would have played it."""
    chances = np.ones(len(games))
    for place, card in enumerate(cards):
        on_row = np.exp(log_policy(layers, games.view()))[:, row:END_TURN:ROWS]
        chances *= (on_row * (games.hands[:, seat] == card)).sum(1)
        _lay(*games._engine_arrays(), row, cards[place : place + 1], False)
    goes_on = games.laid > 0
    chances[goes_on] *= np.exp(log_policy(layers, games.view(where=goes_on)))[:, END_TURN]
    _lay(*games._engine_arrays(), row, cards[:0], True)
    return chances


@kernel
def _lay(states: Array, packed_rules: Array, row: int, cards: Array, ends_turn: bool) -> None:
    for index in range(len(states)):
        game = states[index]
        for card in cards:
            act(game, packed_rules[0], ROWS * (game.hands[game.seat] == card).argmax() + row)
        if ends_turn and game.laid > 0:
            act(game, packed_rules[0], int64(END_TURN))


@kernel
def _deal(states: Array, packed_rules: Array, seats: Array, hands: Array, keys: Array) -> None:
    """Give each seat the first of its hands (games, seats, tries, slots) that fits, and deal the rest at random."""
    pool, face_down = np.empty(MAX_BOX, np.int8), states["face_down"].copy()
    for index in range(len(states)):
        game = states[index]
        for place, seat in enumerate(seats):
            for hand in hands[index, place]:
                if _fits(game, hand):
                    for slot in range(min(game.left[seat] + 0, SLOTS)):
                        game.deck[OWN_CARDS * (seat + 1) - game.left[seat] + slot] = hand[slot]
                        game.face_down[hand[slot]] -= 1  # for now, so that it is not dealt again
                    break
        deal_unseen(game, packed_rules[0], game.seat + 0, keys[index], pool)
        for card in range(CARDS):
            game.face_down[card] = face_down[index, card]


@inner
def _fits(game: Struct, hand: Array) -> bool:
    """Return whether enough copies are face down for this hand beside that of the seat on turn."""
    for card in hand:
        copies = 0
        for slot in range(SLOTS):
            copies += (hand[slot] == card) + (game.hands[game.seat, slot] == card)
        if card != NO_CARD and copies > game.face_down[card]:
            return False
    return True
