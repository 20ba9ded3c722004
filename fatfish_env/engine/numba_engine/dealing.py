"""Shuffling, and setting up the table."""

import numpy as np

from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.compiler import inner, int64, lean_kernel
from fatfish_env.engine.numba_engine.chance import draw, mix
from fatfish_env.engine.numba_engine.following import update_legal
from fatfish_env.engine.numba_engine.table import clear_row, sort_hand, start_row
from fatfish_env.engine.state import DECK, MAX_BOX, STATE, Struct
from fatfish_env.rules import MAX_LICENCES, MAX_PLAYERS, NO_ROW, NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import LICENCE_COUNTER

BLANK = np.zeros(1, STATE)
BLANK.flags.writeable = False


def shuffle(packed_rules: Array, key: np.uint64, deal_ids: Array, episodes: Array) -> tuple[Array, Array]:
    """Return the decks and the licences of these deals."""
    decks = np.empty((len(deal_ids), DECK), np.int8)
    licences = np.empty((len(deal_ids), MAX_LICENCES), np.int8)
    _shuffle(decks, licences, packed_rules, key, deal_ids, episodes, np.empty(MAX_BOX, np.int8))
    return decks, licences


@lean_kernel
def _shuffle(
    decks: Array, licences: Array, packed_rules: Array, key: np.uint64, deal_ids: Array, episodes: Array, pool: Array
) -> None:
    for index in range(len(decks)):
        shuffle_deal(decks[index], licences[index], packed_rules[0], key, deal_ids[index], int64(episodes[index]), pool)


@inner
def shuffle_deal(
    deck: Array, licences: Array, rules: Struct, key: np.uint64, deal_id: int, episode: int, pool: Array
) -> None:
    """Write the deck and the licences of one deal. `pool` is room for the box."""
    deal_key = mix(mix(key, deal_id), episode)
    for place in range(rules.box_size):
        pool[place] = rules.box[place]
    for place in range(DECK):
        deck[place] = NO_CARD
    for place in range(rules.deal_size):
        deck[place] = draw(pool, rules.box_size, place, deal_key, 0)
    for place in range(rules.pool_size):
        pool[place] = place
    for place in range(MAX_LICENCES):
        licences[place] = rules.named[place]
        if rules.drawn and place < rules.licence_count:
            licences[place] = draw(pool, rules.pool_size, place, deal_key, LICENCE_COUNTER)


def start(states: Array, packed_rules: Array, games: Array, decks: Array, licences: Array) -> None:
    """Set up the games at these indices."""
    _start(states, packed_rules, games, decks, licences, BLANK)


@lean_kernel
def _start(states: Array, packed_rules: Array, games: Array, decks: Array, licences: Array, blank: Array) -> None:
    for index in range(len(games)):
        states[games[index]] = blank[0]
        game = states[games[index]]
        for place in range(DECK):
            game.deck[place] = decks[index, place]
        for place in range(MAX_LICENCES):
            game.licences[place] = licences[index, place]
        set_up(game, packed_rules[0])


@inner
def set_up(game: Struct, rules: Struct) -> None:
    """Take up the hands and start the rows of a game that is blank but for its deck and licences."""
    for card in range(CARDS):
        game.face_down[card] = rules.copies[card]
    game.row = NO_ROW
    game.fiasco = NOBODY
    game.reserve = rules.reserve_size
    for seat in range(MAX_PLAYERS):
        game.left[seat] = rules.cards_each * (seat < rules.players)
        for slot in range(SLOTS):
            is_held = slot < min(game.left[seat], rules.hand_size)
            game.hands[seat, slot] = game.deck[rules.cards_each * seat + slot] if is_held else NO_CARD
        sort_hand(game, seat)
    for row in range(ROWS):
        clear_row(game, row)
        if row < rules.rows:
            start_row(game, row, rules.cards_each * rules.players + row)
    update_legal(game)
