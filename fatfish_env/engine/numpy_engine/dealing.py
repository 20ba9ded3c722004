"""Shuffling, and setting up the table."""

import numpy as np

from fatfish_env.cards import NO_CARD, NO_COLOUR
from fatfish_env.engine.numpy_engine.following import update_legal
from fatfish_env.engine.numpy_engine.table import sort_hands, start_row
from fatfish_env.engine.state import DECK, STATE, as_bytes
from fatfish_env.rules import NO_ROW, NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import LICENCE_COUNTER, below, mix


def draw(items: Array, sizes: Array | int, count: int, keys: Array, counter: int = 0) -> Array:
    """Return (games, count): the first steps of a Fisher-Yates shuffle of the first `sizes` of each game's `items`."""
    games, width = items.shape
    places = np.arange(count)[:, None]
    others = places + below(keys, counter + places, np.maximum(sizes - places, 1))
    pool = items.T.flatten()
    others = others * games + np.arange(games)
    columns = pool.reshape(width, games)
    drawn = np.empty((count, games), items.dtype)
    for place, other in enumerate(others):
        drawn[place] = pool[other]
        pool[other] = columns[place]
    return drawn.T


def shuffle(packed_rules: Array, key: np.uint64, deal_ids: Array, episodes: Array) -> tuple[Array, Array]:
    """Return the decks and the licences of these deals."""
    rules = packed_rules[0]
    count = len(deal_ids)
    keys = mix(mix(np.array([key]), deal_ids), episodes)
    dealt = int(rules["deal_size"])
    box_size = int(rules["box_size"])
    decks = np.full((count, DECK), NO_CARD, np.int8)
    decks[:, :dealt] = draw(np.tile(rules["box"][:box_size], (count, 1)), box_size, dealt, keys)
    licences = np.tile(rules["named"], (count, 1))
    if rules["drawn"]:
        size = int(rules["pool_size"])
        drawn = int(rules["licence_count"])
        licences[:, :drawn] = draw(np.tile(np.arange(size), (count, 1)), size, drawn, keys, LICENCE_COUNTER)
    return decks, licences


def start(states: Array, packed_rules: Array, games: Array, decks: Array, licences: Array) -> None:
    """Set up the games at these indices."""
    rules = packed_rules[0]
    count = len(games)
    players = int(rules["players"])
    cards_each = int(rules["cards_each"])
    hand_size = int(rules["hand_size"])
    new = np.zeros(count, STATE)
    all_games = np.arange(count)
    new["deck"] = decks
    new["licences"] = licences
    new["face_down"] = rules["copies"]
    new["row"] = NO_ROW
    new["fiasco"] = NOBODY
    new["reserve"] = rules["reserve_size"]
    new["hands"] = NO_CARD
    new["rows"] = NO_CARD
    new["end"] = NO_COLOUR
    own_cards = decks[:, : cards_each * players].reshape(count, players, cards_each)
    new["hands"][:, :players, :hand_size] = own_cards[..., :hand_size]
    new["hands"][:, :players] = sort_hands(new["hands"][:, :players])
    new["left"][:, :players] = cards_each
    for row in range(rules["rows"]):
        start_row(new, all_games, np.full(count, row), cards_each * players + row)
    update_legal(new, all_games)
    as_bytes(states)[games] = as_bytes(new)
