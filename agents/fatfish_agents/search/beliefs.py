"""What the other seats' last turns tell of their hands, by importance sampling.

Hands are drawn blindly, and each gets a weight: the likelihood of that seat's last turns, had it held this hand. The
prior is an even mixture: the seat plays like the network, or it ignores its hand. So the less its turns resemble the
network's, the less is read into them.
"""

from pathlib import Path

import numpy as np

from fatfish_agents.search.guide import Guide
from fatfish_env import Games, View
from fatfish_env.actions import END_TURN, encode_action
from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.compiled import (
    MAX_BOX,
    Compiler,
    Struct,
    act,
    deal_unseen,
    engine_arrays,
    games_from_states,
    int64,
    new_states,
    start,
    take,
)
from fatfish_env.rules import ROWS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys

_compiler = Compiler(Path(__file__))
inner, kernel = _compiler.inner, _compiler.kernel

_TURNS_READ = 3
"""Of each seat. Older turns say little of the hand that it holds now."""
_SMOOTHING = 0.02
"""Added to the probability of every turn, so that one odd turn rules out no hand."""
_BLIND_PROBABILITY = 0.2
"""The probability of any turn of a seat that ignores its hand."""
_TRIES = 8
"""How many hands are drawn for a seat to find one whose cards the seats before it have left."""
_ACTION_FOR = np.array([[encode_action(slot, row) for slot in range(SLOTS)] for row in range(ROWS)])
"""By row and slot."""


class Beliefs:
    """Hands that the other seats of one game may hold, weighted by how likely they make those seats' last turns.

    Args:
        guide: The network.
        view: Of one game, by the seat on turn.
        count: How many hands to weigh for each seat.
        rng: Draws them.

    Attributes:
        weights: For each seat that has played and holds cards, the weights of its hands. They add up to 1.
    """

    def __init__(self, guide: Guide, view: View, count: int, rng: np.random.Generator) -> None:
        worlds, turns = view[np.zeros(count, int)].sample(rng), _past_turns(view)
        self._view, self._hands = view, worlds.hands.astype(np.int8)
        odds: dict[int, Array] = {}
        games, holds_cards = _dealt_anew(worlds, turns, rng), view.cards_left[0] > 0
        for number, (seat, row, cards) in enumerate(turns):
            later = sum(turn[0] == seat for turn in turns[number + 1 :])
            if seat != view.seat[0] and holds_cards[seat] and later < _TURNS_READ:
                likelihoods = _follow(guide, games, seat, row, cards) + _SMOOTHING
                odds[seat] = odds.get(seat, 1.0) * likelihoods / _BLIND_PROBABILITY
            else:
                _lay(*engine_arrays(games), row, cards, True)
        if not np.array_equal(engine_arrays(games)[0]["history"], engine_arrays(worlds)[0]["history"]):
            odds.clear()  # The past was made up, as for advice on a described table: no game leads through it.
        self.weights = {seat: (1 + each) / (1 + each).sum() for seat, each in odds.items()}

    def sample(self, count: int, rng: np.random.Generator) -> Games:
        """Return complete games, as `View.sample` does, but with the hands drawn by their weights."""
        (known, packed_rules), seats = engine_arrays(self._view), np.array(list(self.weights), np.int64)
        states, hands = take(known, np.zeros(count, np.intp)), np.empty((count, len(seats), _TRIES, SLOTS), np.int8)
        for place, (seat, weights) in enumerate(self.weights.items()):
            hands[:, place] = self._hands[rng.choice(len(weights), (count, _TRIES), p=weights), seat]
        _deal(states, packed_rules, seats, hands, draw_keys(rng, count))
        return games_from_states(self._view, states)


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
    (states, packed_rules), rules = engine_arrays(worlds), worlds.rules
    laid = rules.cards_each - worlds[0].cards_left[0]
    decks, dealt = states["deck"].copy(), new_states(len(states))
    for seat, _, cards in reversed(turns):
        laid[seat] -= len(cards)
        hands = decks[:, rules.cards_each * seat + laid[seat] : rules.cards_each * (seat + 1)][:, : rules.hand_size]
        rng.permuted(hands, axis=1, out=hands)
    start(dealt, packed_rules, np.arange(len(states)), decks, states["licences"].copy())
    return games_from_states(worlds, dealt)


def _follow(guide: Guide, games: Games, seat: int, row: int, cards: Array) -> Array:
    """Play a turn in every game, and return the probability in each that the network would have played it."""
    likelihoods = np.ones(len(games))
    for place, card in enumerate(cards):
        on_row = np.exp(guide.log_policy(games.view()))[:, _ACTION_FOR[row]]
        likelihoods *= (on_row * (games.hands[:, seat] == card)).sum(1)
        _lay(*engine_arrays(games), row, cards[place : place + 1], False)
    goes_on = games.laid > 0
    likelihoods[goes_on] *= np.exp(guide.log_policy(games.view(where=goes_on)))[:, END_TURN]
    _lay(*engine_arrays(games), row, cards[:0], True)
    return likelihoods


@kernel
def _lay(states: Array, packed_rules: Array, row: int, cards: Array, ends_turn: bool) -> None:
    for index in range(len(states)):
        game = states[index]
        for card in cards:
            act(game, packed_rules[0], _ACTION_FOR[row, (game.hands[game.seat] == card).argmax()])
        if ends_turn and game.laid > 0:
            act(game, packed_rules[0], int64(END_TURN))


@kernel
def _deal(states: Array, packed_rules: Array, seats: Array, hands: Array, keys: Array) -> None:
    """Give each seat the first of its hands (games, seats, tries, slots) that fits, and deal the rest at random."""
    rules, pool, face_down = packed_rules[0], np.empty(MAX_BOX, np.int8), states["face_down"].copy()
    for index in range(len(states)):
        game = states[index]
        for place, seat in enumerate(seats):
            for hand in hands[index, place]:
                if _fits(game, hand):
                    for slot in range(min(game.left[seat], rules.hand_size)):
                        game.deck[rules.cards_each * (seat + 1) - game.left[seat] + slot] = hand[slot]
                        game.face_down[hand[slot]] -= 1  # for now, so that it is not dealt again
                    break
        deal_unseen(game, rules, int64(game.seat), keys[index], pool)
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
