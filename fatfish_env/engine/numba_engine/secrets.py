"""What a seat may not know: taking it out of a game, and filling it in again by chance."""

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.compiler import Shortcut, inner, int64, kernel, lean_kernel, uint8
from fatfish_env.engine.numba_engine.chance import below, draw, mix
from fatfish_env.engine.numba_engine.following import update_legal
from fatfish_env.engine.numba_engine.history import history_entry
from fatfish_env.engine.numba_engine.table import sort_hand
from fatfish_env.engine.state import DECK, HAND_ORDERS, MAX_ATTEMPTS, MAX_BOX, STATE, Struct, new_states
from fatfish_env.engine.threads import run_split
from fatfish_env.rules import MAX_PLAYERS, NOBODY, SLOTS
from fatfish_env.utils.arrays import Array


def hide(states: Array, packed_rules: Array, games: Array, seats: Array) -> Array:
    """Return copies of some games without what their seats may not know. Of the deck, the row starters stay."""
    known = new_states(len(games))
    if len(games) == 1:
        _hide_one.call(known, games, seats, states, packed_rules)
    else:
        run_split(_hide, 8192, (known, games, seats), states, packed_rules)
    return known


def fill(states: Array, packed_rules: Array, seats: Array, keys: Array) -> None:
    """Deal the unseen cards at random to the places that `hide` emptied."""
    run_split(_fill, 512, (states, seats, keys), packed_rules)


@lean_kernel
def _hide(known: Array, games: Array, seats: Array, states: Array, packed_rules: Array) -> None:
    rules = packed_rules[0]
    for index in range(len(games)):
        known[index] = states[games[index]]
        game, whole, seat = known[index], states[games[index]], uint8(seats[index])
        for other in range(MAX_PLAYERS):
            for slot in range(SLOTS):
                game.hands[other, slot] = NO_CARD
        for slot in range(SLOTS):
            game.hands[seat, slot] = whole.hands[seat, slot]
        for place in range(rules.cards_each * rules.players):
            game.deck[place] = NO_CARD
        for place in range(rules.deal_size - whole.reserve, DECK):
            game.deck[np.uint64(place)] = NO_CARD
        game.legal = whole.legal * ((whole.seat == seat) | (whole.seat == NOBODY))
        game.steps = 0


_hide_one = Shortcut(_hide)


@kernel
def _fill(states: Array, seats: Array, keys: Array, packed_rules: Array) -> None:
    pool, known = np.empty(MAX_BOX, np.int8), np.empty(1, STATE)
    for index in range(len(states)):
        known[0] = states[index]
        # A turn goes on only while a card can follow, so a deal that leaves its seat none is made again.
        for attempt in range(MAX_ATTEMPTS):
            states[index] = known[0]
            game = states[index]
            key = mix(keys[index], attempt)
            deal_unseen(game, packed_rules[0], int64(seats[index]), key, pool)
            _shuffle_past(game, packed_rules[0], key, pool)
            if game.seat == NOBODY or game.legal != 1 << END_TURN:
                break


@inner
def deal_unseen(game: Struct, rules: Struct, observer: int, key: np.uint64, pool: Array) -> None:
    """Rebuild a deal: for each seat the cards that it laid, in that order, then its hand, then its pile."""
    for seat in range(rules.players):
        pool[seat] = rules.cards_each * seat
    for nth in range(game.played):
        _, seat, _, card = history_entry(game, nth)
        game.deck[pool[seat]] = card
        pool[seat] += 1
    place, size = rules.cards_each * (observer + 1) - game.left[observer], 0
    for card in range(CARDS):
        unseen = int64(game.face_down[card])
        for slot in range(SLOTS):
            if game.hands[observer, slot] == card:
                game.deck[place] = card
                place, unseen = place + 1, unseen - 1
        for _ in range(unseen):
            pool[size] = card
            size += 1
    drawn = 0
    for place in range(rules.deal_size):
        if game.deck[place] == NO_CARD:
            game.deck[place] = draw(pool, size, drawn, key, 0)
            drawn += 1
    for seat in range(rules.players):
        if seat != observer:
            _take_up_hand(game, rules, int64(seat))
    if game.seat != NOBODY:
        update_legal(game)


@inner
def _take_up_hand(game: Struct, rules: Struct, seat: int) -> None:
    """Give a seat its hand from the deck, with gaps for the cards that it has laid in this turn."""
    laid = game.laid * (game.seat == seat)
    held = game.left[seat] + laid
    first = rules.cards_each * (seat + 1) - held
    for slot in range(SLOTS):
        game.hands[seat, slot] = game.deck[first + slot] if slot < min(held, rules.hand_size) else NO_CARD
    sort_hand(game, seat)
    for nth in range(laid):
        for slot in range(SLOTS):
            if game.hands[seat, slot] == game.deck[first + nth]:
                game.hands[seat, slot] = NO_CARD
                break


@inner
def _shuffle_past(game: Struct, rules: Struct, key: np.uint64, places: Array) -> None:
    """Leave to chance when each card was drawn, by shuffling each hand in the deck, from the latest to the first."""
    for seat in range(rules.players):
        stop = rules.cards_each * (seat + 1)
        places[seat] = stop - game.left[seat]
        if game.seat != seat or game.laid == 0:
            _shuffle_hand(game, rules, int64(places[seat]), stop, below(key, DECK + seat, HAND_ORDERS))
    for nth in range(game.played - 1, -1, -1):
        laid_before, seat, _, _ = history_entry(game, nth)
        places[seat] -= 1
        if laid_before == 0:
            order = below(key, DECK + MAX_PLAYERS + nth, HAND_ORDERS)
            _shuffle_hand(game, rules, int64(places[seat]), rules.cards_each * (seat + 1), order)


@inner
def _shuffle_hand(game: Struct, rules: Struct, first: int, stop: int, order: int) -> None:
    """Put the hand that starts at `first` in the deck, and ends by `stop`, into the order with this number."""
    for size in range(min(rules.hand_size, stop - first), 1, -1):
        last = first + size - 1
        other = first + order % size
        game.deck[last], game.deck[other] = game.deck[other], game.deck[last]
        order //= size
