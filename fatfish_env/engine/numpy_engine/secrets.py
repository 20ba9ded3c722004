"""What a seat may not know: taking it out of a game, and filling it in again by chance."""

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.numpy_engine.dealing import draw
from fatfish_env.engine.numpy_engine.following import update_legal
from fatfish_env.engine.numpy_engine.lines import get_lines, set_lines
from fatfish_env.engine.numpy_engine.table import sort_hands
from fatfish_env.engine.state import DECK, HAND_ORDERS, HISTORY_ENTRY, MAX_ATTEMPTS, Struct, take
from fatfish_env.rules import MAX_PLAYERS, NOBODY, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import below, mix


def hide(states: Array, packed_rules: Array, games: Array, seats: Array) -> Array:
    """Return copies of some games without what their seats may not know. Of the deck, the row starters stay."""
    rules, known = packed_rules[0], take(states, games)
    every = np.arange(len(games))
    hand = get_lines(known["hands"], every, seats)
    set_lines(known["hands"].reshape(len(games), MAX_PLAYERS * SLOTS), (slice(None),), NO_CARD)
    set_lines(known["hands"], (every, seats), hand)
    places, reserves = np.arange(DECK), np.arange(rules["reserve_size"] + 1)[:, None]
    is_hidden = (places < rules["cards_each"] * rules["players"]) | (places >= rules["deal_size"] - reserves)
    covers = (is_hidden * np.int8(NO_CARD)).take(known["reserve"], axis=0)  # NO_CARD is higher than any card
    set_lines(known["deck"], (slice(None),), np.maximum(get_lines(known["deck"], slice(None)), covers))
    known["legal"] *= (known["seat"] == seats) | (known["seat"] == NOBODY)
    known["steps"] = 0
    return known


def fill(states: Array, packed_rules: Array, seats: Array, keys: Array) -> None:
    """Deal the unseen cards at random to the places that `hide` emptied.

    A turn goes on only while a card can follow, so a deal that leaves its seat none is made again.
    """
    known = take(states, np.arange(len(states)))
    waiting = np.arange(len(states))
    for attempt in range(MAX_ATTEMPTS):
        if not len(waiting):
            break
        filled = take(known, waiting)
        attempt_keys = mix(keys[waiting], attempt)
        _deal_unseen(filled, packed_rules[0], seats[waiting], attempt_keys)
        _shuffle_past(filled, packed_rules[0], attempt_keys)
        states[waiting] = filled
        waiting = waiting[(filled["seat"] != NOBODY) & (filled["legal"] == 1 << END_TURN)]


def _deal_unseen(states: Array, rules: Struct, seats: Array, keys: Array) -> None:
    """Rebuild a deal: for each seat the cards that it laid, in that order, then its hand, then its pile."""
    count, players, deck = len(states), int(rules["players"]), states["deck"]
    every, dealt, cards_each = np.arange(count), int(rules["deal_size"]), int(rules["cards_each"])
    _, laid_by, _, cards = np.unravel_index(states["history"], HISTORY_ENTRY)
    is_played = np.arange(cards.shape[1]) < states["played"][:, None]
    for seat in range(players):
        is_own = is_played & (laid_by == seat)
        deck[np.nonzero(is_own)[0], cards_each * seat + is_own.cumsum(1)[is_own] - 1] = cards[is_own]
    hand = sort_hands(states["hands"][every, seats])
    games, slots = np.nonzero(hand != NO_CARD)
    deck[games, cards_each * (seats[games] + 1) - states["left"][games, seats[games]] + slots] = hand[games, slots]

    unseen = states["face_down"] - (hand[..., None] == np.arange(CARDS)).sum(1)
    sizes, box_size = unseen.sum(1), int(rules["box_size"])
    pool = np.full((count, box_size), NO_CARD, np.int8)
    pool[np.arange(box_size) < sizes[:, None]] = np.repeat(np.tile(np.arange(CARDS), count), unseen.ravel())
    is_empty = deck[:, :dealt] == NO_CARD
    deck[:, :dealt][is_empty] = draw(pool, sizes, dealt, keys)[np.arange(dealt) < is_empty.sum(1)[:, None]]

    for seat in range(players):
        _take_up_hand(states, rules, np.flatnonzero(seats != seat), seat)
    update_legal(states, np.flatnonzero(states["seat"] != NOBODY))


def _take_up_hand(states: Array, rules: Struct, games: Array, seat: int) -> None:
    """Give a seat its hand from the deck, with gaps for the cards that it has laid in this turn."""
    laid = states["laid"][games] * (states["seat"][games] == seat)
    cards_each = int(rules["cards_each"])
    places = cards_each - (states["left"][games, seat] + laid)[:, None] + np.arange(SLOTS)
    is_held = (places < cards_each) & (np.arange(SLOTS) < rules["hand_size"])
    cards = np.where(is_held, states["deck"][games[:, None], cards_each * seat + places], NO_CARD)
    hands = sort_hands(cards)
    for nth in range(SLOTS - 1):
        gone = np.flatnonzero(nth < laid)
        hands[gone, (hands[gone] == cards[gone, nth, None]).argmax(1)] = NO_CARD
    states["hands"][games, seat] = hands


def _shuffle_past(states: Array, rules: Struct, keys: Array) -> None:
    """Leave to chance when each card was drawn, by shuffling each hand in the deck, from the latest to the first."""
    players = int(rules["players"])
    left = states["left"].astype(np.int64)
    for seat in range(players):
        games = np.flatnonzero((states["seat"] != seat) | (states["laid"] == 0))
        _shuffle_hands(states, rules, games, seat, left[games, seat], below(keys[games], DECK + seat, HAND_ORDERS))
    laid_before, laid_by, _, _ = np.unravel_index(states["history"], HISTORY_ENTRY)
    for nth in reversed(range(states["played"].max())):
        games = np.flatnonzero(nth < states["played"])
        left[games, laid_by[games, nth]] += 1
        games = games[laid_before[games, nth] == 0]
        seats = laid_by[games, nth]
        orders = below(keys[games], DECK + MAX_PLAYERS + nth, HAND_ORDERS)
        _shuffle_hands(states, rules, games, seats, left[games, seats], orders)


def _shuffle_hands(states: Array, rules: Struct, games: Array, seats: Array | int, left: Array, orders: Array) -> None:
    """Put the hands that some seats held with so many cards `left` into the orders with these numbers, in the deck."""
    deck = states["deck"]
    first = int(rules["cards_each"]) * (seats + 1) - left
    for size in range(int(rules["hand_size"]), 1, -1):
        holds = left >= size
        chosen = games[holds]
        last = first[holds] + size - 1
        other = first[holds] + orders[holds] % size
        deck[chosen, last], deck[chosen, other] = deck[chosen, other], deck[chosen, last]
        orders[holds] //= size
