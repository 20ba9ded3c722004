"""Pairs of games that differ only in what the seat on turn cannot see."""

import numpy as np

from fatfish_env import Card, Games
from helpers import some_actions


def twins(rules, rng, count=12):
    """Two batches at the start of a turn. The second is dealt with the hidden cards shuffled, and played alike."""
    games, turns = Games(rules, count, seed=1), rng.integers(rules.cards_each * rules.players * 2 // 3, size=count)
    while (goes_on := ~games.done & ((games.history.turn.max(1) < turns) | (games.laid > 0))).any():
        games.step(some_actions(games, rng), where=goes_on)
    games = games[~games.done]
    decks = [_shuffled(game, rng) for game in games]
    names = [[rules.licence_pool[place].name for place in drawn] for drawn in games.licences]
    others, history = Games.from_decks(rules, decks, licences=names), games.history
    for nth in range((history.seat >= 0).sum(1).max()):
        is_laid = history.seat[:, nth] >= 0
        slots = (others.view().hand == history.card[:, [nth]]).argmax(1)
        others.step(3 * slots + history.row[:, nth], where=is_laid)
        ends_turn = history.turn[:, nth] != history.turn[:, nth + 1]
        others.step(np.full(len(others), 12), where=is_laid & ends_turn & (others.laid > 0))
    assert (others.history.card == history.card).all()
    assert (others.hands != games.hands).any()
    return games, others


def _shuffled(game, rng):
    """The deal of one game, with the cards that its seat on turn has not seen in other places."""
    rules, deck = game.rules, game.decks[0]
    hidden = list(range(rules.deal_size - game.reserve[0], rules.deal_size))
    for seat, left in enumerate(game.cards_left[0]):
        stop = rules.cards_each * (seat + 1)
        drawn = list(range(stop - rules.cards_each, stop - max(left - rules.hand_size, 0)))
        hidden += range(drawn[-1] + 1, stop)
        for card in game.hands[0, seat, : min(left, rules.hand_size) * (seat != game.current_player[0])]:
            hidden.append(next(place for place in reversed(drawn) if deck[place] == card and place not in hidden))
    deck[hidden] = rng.permutation(deck[hidden])
    return [Card(code) for code in deck.tolist()]
