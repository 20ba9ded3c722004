"""Everything about a game as one vector, hidden cards included."""

import numpy as np

from fatfish_env.cards import NO_CARD
from fatfish_env.layout import CARD_NUMBERS, CARD_SIZE, HIGH, LOW, observation_size
from fatfish_env.public import PublicState
from fatfish_env.rules import MAX_PLAYERS, MAX_RESERVE, OWN_CARDS, SLOTS
from fatfish_env.utils.arrays import Array

_PILE = OWN_CARDS - SLOTS
_HIDDEN = MAX_PLAYERS * OWN_CARDS + MAX_RESERVE


def full_state(games: PublicState, observations: Array, hands: Array, decks: Array) -> Array:
    """Return the observation of the seat on turn, then each seat's slots and pile, then the reserve.

    Seats are counted from the one on turn; piles and the reserve run from the top. Cards look as in the hand.
    """
    count = len(games)
    players = games.rules.players
    every = np.arange(count)[:, None]
    pile_sizes = games.cards_left - (hands != NO_CARD).sum(2)
    own_cards = decks[:, : games.rules.cards_each * players].reshape(count, players, games.rules.cards_each)
    piles = _last(own_cards, pile_sizes, _PILE)
    around = (np.maximum(games.current_player, 0)[:, None] + np.arange(players)) % players
    cards = np.full((count, _HIDDEN), NO_CARD)
    cards[:, : OWN_CARDS * players] = np.concatenate([hands, piles], 2)[every, around].reshape(
        count, OWN_CARDS * players
    )
    cards[:, -MAX_RESERVE:] = _last(decks, games.reserve, MAX_RESERVE)
    hidden = CARD_NUMBERS[cards].reshape(count, _HIDDEN * CARD_SIZE)
    return np.concatenate([observations, hidden], axis=1)


def full_state_bounds(licence_block: bool) -> tuple[Array, Array]:
    """Return the lowest and the highest values that the full state can hold."""
    size = observation_size(licence_block)
    highest = np.tile(HIGH[:CARD_SIZE], _HIDDEN)
    return np.append(LOW[:size], np.zeros_like(highest)), np.append(HIGH[:size], highest)


def _last(cards: Array, sizes: Array, width: int) -> Array:
    """Return the last `sizes` cards along the last axis, padded to `width`."""
    padded = np.pad(cards, [(0, 0)] * (cards.ndim - 1) + [(0, width)], constant_values=NO_CARD)
    return np.take_along_axis(padded, cards.shape[-1] - sizes[..., None] + np.arange(width), axis=-1)
