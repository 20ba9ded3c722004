"""Shuffling, and setting up the table."""

import numpy as np

from fatfish_env.cards import NO_CARD
from fatfish_env.engine.numpy_engine.following import update_legal
from fatfish_env.engine.numpy_engine.table import sort_hands, start_row
from fatfish_env.engine.state import DECK, STATE, as_bytes
from fatfish_env.rules import DEALT_PER_PLAYER, NO_ROW, NOBODY, OWN_CARDS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import LICENCE_COUNTER, below, mix


def draw(items: Array, sizes: Array | int, count: int, keys: Array, counter: int = 0) -> Array:
    """Return (n, count): the first steps of a Fisher-Yates shuffle of the first `sizes` of each line of `items`."""
    lines, width = items.shape
    places = np.arange(count)[:, None]
    others = places + below(keys, counter + places, np.maximum(sizes - places, 1))
    pool, others = items.T.flatten(), others * lines + np.arange(lines)
    columns = pool.reshape(width, lines)
    drawn = np.empty((count, lines), items.dtype)
    for place, other in enumerate(others):
        drawn[place] = pool[other]
        pool[other] = columns[place]
    return drawn.T


def shuffle(packed_rules: Array, key: np.uint64, deal_ids: Array, episodes: Array) -> tuple[Array, Array]:
    """Return the decks and the licences of these deals."""
    rules, count = packed_rules[0], len(deal_ids)
    keys = mix(mix(np.array([key]), deal_ids), episodes)
    dealt, box_size = DEALT_PER_PLAYER * int(rules["players"]), int(rules["box_size"])
    decks = np.full((count, DECK), NO_CARD, np.int8)
    decks[:, :dealt] = draw(np.tile(rules["box"][:box_size], (count, 1)), box_size, dealt, keys)
    licences = np.tile(rules["named"], (count, 1))
    if rules["drawn"]:
        size, drawn = int(rules["pool_size"]), int(rules["licence_count"])
        licences[:, :drawn] = draw(np.tile(np.arange(size), (count, 1)), size, drawn, keys, LICENCE_COUNTER)
    return decks, licences


def start(states: Array, packed_rules: Array, games: Array, decks: Array, licences: Array) -> None:
    """Set up the games at these indices."""
    rules, count = packed_rules[0], len(games)
    players = int(rules["players"])
    new, every = np.zeros(count, STATE), np.arange(count)
    new["deck"], new["licences"], new["face_down"] = decks, licences, rules["copies"]
    new["row"], new["fiasco"], new["reserve"] = NO_ROW, NOBODY, ROWS * (players - 1)
    new["hands"] = new["rows"] = NO_CARD
    own_cards = decks[:, : OWN_CARDS * players].reshape(count, players, OWN_CARDS)
    new["hands"][:, :players] = sort_hands(own_cards[..., :SLOTS])
    new["left"][:, :players] = OWN_CARDS
    for row in range(ROWS):
        start_row(new, every, np.full(count, row), OWN_CARDS * players + row)
    update_legal(new, every)
    as_bytes(states)[games] = as_bytes(new)
