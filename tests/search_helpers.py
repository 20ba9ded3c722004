"""Exact answers for small games by plain enumeration, and agents whose opinion is known."""

from itertools import permutations

import numpy as np

from fatfish_env import Games, Rules, make_agent

WITH_COPIES = Rules(2, colours=2, copies=(2, 0, 1, 0, 0, 1), cards_each=3, hand_size=2, rows=2, catch_size=4)


def play_until(games, agent, stops):
    """Let an agent play each game until it ends, or `stops(games)` holds at the start of a turn."""
    rng = np.random.default_rng(0)
    while (goes_on := ~games.done & ~(stops(games) & (games.laid == 0))).any():
        games.step(agent.act(games.view(), rng), where=goes_on)
    return games


def after_the_first_turn(rules, agent, count):
    return play_until(Games(rules, count, seed=0), make_agent(agent), lambda games: games.current_player == 1)


def possible_worlds(game, agent):
    """Return all equally likely games that look like this one to seat 1, after a deterministic agent's first turn."""
    rules, deck = game.rules, game.decks[0]
    shown = [*(rules.cards_each + np.arange(rules.hand_size)), *(2 * rules.cards_each + np.arange(rules.rows))]
    hidden = np.setdiff1d(np.arange(rules.deal_size), shown)
    rest = np.repeat(np.arange(30), rules.card_copies - np.bincount(deck[shown], minlength=30))
    orders = np.array(list(permutations(rest, len(hidden))))
    decks = np.tile(deck, (len(orders), 1))
    decks[:, hidden] = orders
    worlds = play_until(Games.from_decks(rules, decks), make_agent(agent), lambda games: games.current_player == 1)
    return worlds[(np.array(worlds.history) == np.array(game.history)).all((0, 2))]


class Lowest:
    """Lays its lowest cards first, one a turn, which tells much of its hand."""

    def act(self, view, rng):
        return np.where(view.laid > 0, 12, view.action_mask().argmax(1))


class Counter:
    """Rates a turn by what it catches, less two points for each card."""

    def rate_turns(self, view):
        turns = view.turns().distinct()
        margin = turns.catches * turns.worth - 2.0 * turns.count
        return turns, 1 / (1 + np.exp(-margin / 6)), margin

    def act(self, view, rng):
        turns, _, margin = self.rate_turns(view)
        return view.best_actions(turns, margin)
