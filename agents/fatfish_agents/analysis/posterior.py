"""The hidden cards as a seat should see them if it knows the other seats' policy.

Deals that agree with a view are drawn at random, and the game so far is replayed on each. A deal's importance weight
is the probability that the policy would have played the others' latest turns with the hands that it gives them.
"""

import numpy as np

from fatfish_agents.exact.tree import Policy, card_counts
from fatfish_env import END_TURN, NO_CARD, Games, View, encode_action
from fatfish_env.cards import CARDS
from fatfish_env.rules import NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_TURNS_READ = 2
"""Older turns say little of the present hands, and each turn that is read rules out most of the deals."""
_DEALS_A_SAMPLE, _MORE_DEALS_A_SAMPLE = 3, 12
"""The further deals are drawn where the effective sample size of the first is below a third of the samples wanted."""
_ACTION_OF = np.array([[encode_action(slot, row) for slot in range(SLOTS)] for row in range(ROWS)])


class Posterior:
    """Draws complete games for a view, whose seats are all about to begin a turn.

    Args:
        view: The games.
        policy: What the other seats play by.
        rng: Draws them.
    """

    def __init__(self, view: View, policy: Policy, rng: np.random.Generator) -> None:
        self._view, self._policy, self._rng, self._history = view, policy, rng, view.history
        seats, turns = self._history.seat, self._history.turn
        self._begins_turn = np.diff(turns, prepend=-1) > 0
        self._ends_turn = (np.diff(turns, append=-1) != 0) & (seats != NOBODY)
        by_others = (seats != NOBODY) & (seats != view.seat[:, None])
        self._is_read = by_others & ((self._ends_turn & by_others)[:, ::-1].cumsum(1)[:, ::-1] <= _TURNS_READ)
        by_seat = seats[..., None] == np.arange(view.rules.players)
        self._laid_before = (by_seat.cumsum(1) * by_seat).sum(2) - 1  # by the seat that laid each card
        self._is_fixed = self._fixed_places(by_seat)

    def sample(self, games: Array, count: int) -> Games:
        """Return `count` complete games for each of some games of the view, by systematic resampling.

        The cards that no seat has yet held during a turn are dealt afresh, since the weights do not depend on them.
        """
        first, more = count * _DEALS_A_SAMPLE, count * _MORE_DEALS_A_SAMPLE
        decks = np.zeros((len(games), first + more, self._view.rules.deal_size), np.int8)
        weights = np.zeros(decks.shape[:2])
        decks[:, :first], weights[:, :first] = self._weighted_decks(games, first)
        if (too_few := weights.sum(1) ** 2 <= count / 3 * (weights**2).sum(1)).any():
            decks[too_few, first:], weights[too_few, first:] = self._weighted_decks(games[too_few], more)
        weights[~weights.any(1), :first] = 1  # If no deal explains the turns, nothing is read into them.

        totals, quantiles = weights.cumsum(1), (self._rng.random((len(games), 1)) + np.arange(count)) / count
        chosen = [line.searchsorted(line[-1] * some, "right") for line, some in zip(totals, quantiles, strict=True)]
        owners, decks = games.repeat(count), np.concatenate(decks[np.arange(len(games))[:, None], chosen])
        return self._replay(owners, self._redealt(decks, self._is_fixed[owners]), None)[0]

    def _weighted_decks(self, games: Array, count: int) -> tuple[Array, Array]:
        decks = self._draw_decks(owners := games.repeat(count))
        weights = self._replay(owners, decks, self._policy)[1]
        return decks.reshape(len(games), count, -1), weights.reshape(len(games), count)

    def _fixed_places(self, by_seat: Array) -> Array:
        """Return which places of each deck hold a card that the seat has seen, or another seat has had a turn with."""
        view, rules = self._view, self._view.rules
        at_turns = np.where(by_seat & self._begins_turn[..., None], self._laid_before[..., None] + rules.hand_size, 0)
        drawn = at_turns.max(1)
        drawn[np.arange(len(view)), view.seat] = by_seat.sum(1)[np.arange(len(view)), view.seat] + rules.hand_size
        is_drawn = np.arange(rules.cards_each) < drawn[..., None]
        return np.hstack([is_drawn.reshape(len(view), -1), view.starters != NO_CARD])

    def _draw_decks(self, owners: Array) -> Array:
        """Return a deck for each of some games, from all that agree with its view.

        A view's sample lists each seat's cards in the order in which they were laid. Shuffling the hand of each turn,
        from the last turn to the first, leaves it to chance which cards were held for long.
        """
        rules, decks = self._view.rules, self._view[owners].sample(self._rng).decks
        for place in reversed(range(self._is_read.shape[1])):
            lines = np.flatnonzero((self._begins_turn & self._is_read)[owners, place])[:, None]
            seats, first = self._history.seat[owners[lines], place], self._laid_before[owners[lines], place]
            in_hand = first + np.arange(rules.hand_size)
            is_card = in_hand < rules.cards_each
            order = np.where(is_card, self._rng.random(in_hand.shape), in_hand).argsort(1)
            places = np.where(is_card, rules.cards_each * seats + in_hand, rules.deal_size - 1)
            decks[lines, places] = decks[lines, np.take_along_axis(places, order, 1)]
        return decks

    def _redealt(self, decks: Array, is_fixed: Array) -> Array:
        cards = np.arange(CARDS).repeat(self._view.rules.card_copies)
        nth_copy = np.arange(len(cards)) - np.searchsorted(cards, cards)
        is_used = nth_copy < card_counts(np.where(is_fixed, decks, NO_CARD))[:, cards]
        shuffled = cards[(self._rng.random(is_used.shape) + is_used).argsort(1)]
        return np.where(is_fixed, decks, np.take_along_axis(shuffled, (~is_fixed).cumsum(1) - 1, 1))

    def _replay(self, owners: Array, decks: Array, policy: Policy | None) -> tuple[Games, Array]:
        """Play each deck through the history of its game. Return the games, and with a policy their weights."""
        view, rules = self._view, self._view.rules
        on_table = [[rules.licence_pool[place] for place in line] for line in view.licences]
        licences = [on_table[game] for game in owners] if isinstance(rules.licences, int) else None
        games = Games.from_decks(rules, decks, licences=licences, seed=0, engine=view.engine)
        weights, fiasco, lines = np.ones(len(games)), view.fiasco[owners], np.arange(len(games))
        end_turn = np.full(len(games), END_TURN)
        for place in range((self._history.seat != NOBODY).sum(1).max()):
            seats, cards, rows = (column[owners, place] for column in self._history[:3])
            is_read = self._is_read[owners, place]
            if (errs := (seats == fiasco) & (games.fiasco != fiasco)).any():
                games.step(end_turn, where=errs)  # Before a turn's first card, this is a mistake.
            holds, actions = games.hands[lines, seats] == cards[:, None], _ACTION_OF[rows]
            if policy is not None and (asked := is_read & (weights > 0)).any():
                probabilities = np.take_along_axis(policy(games.view(where=asked)), actions[asked], 1)
                weights[asked] *= (probabilities * holds[asked]).sum(1)
            games.step(actions[lines, holds.argmax(1)], where=seats != NOBODY)
            stops = self._ends_turn[owners, place] & (games.laid > 0)
            if policy is not None and (asked := stops & is_read & (weights > 0)).any():
                weights[asked] *= policy(games.view(where=asked))[:, END_TURN]
            games.step(end_turn, where=stops)
        return games, weights
