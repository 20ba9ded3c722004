"""Every legal way to finish the turn."""

import numpy as np

from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import COLOUR_OF, NO_CARD, VALUE_OF
from fatfish_env.engine.numpy_engine.catches import licence_gain, split, worth_change
from fatfish_env.engine.numpy_engine.following import may_follow
from fatfish_env.engine.state import TURN, Struct
from fatfish_env.rules import NO_ROW, NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array


def turns(states: Array, packed_rules: Array) -> Array:
    """Return a `TURN` for every way to finish the turn: by game, number of cards, row and slots."""
    is_on_turn = (states["seat"] != NOBODY) & (states["legal"] != 0)
    may_use = (states["row"][:, None] == NO_ROW) | (states["row"][:, None] == np.arange(ROWS))
    games, rows = np.nonzero(is_on_turn[:, None] & may_use & (states["length"] > 0))
    level = np.zeros(len(games), TURN)
    level["game"], level["row"], level["actions"] = games, rows, NO_ACTION
    level["length"], level["worth"] = states["length"][games, rows], states["worth"][games, rows]
    level["cards"] = NO_CARD
    level["cards"][:, :-1] = states["rows"][games, rows]

    found = []
    for count in range(SLOTS + 1):
        longer = _one_card_more(states, packed_rules[0], level, count)
        found.append(level if count else level[states["laid"][games] > 0])
        level = longer
    every = np.concatenate(found, dtype=TURN)
    return every[np.argsort(every["game"], kind="stable")]


def _one_card_more(states: Array, rules: Struct, level: Array, count: int) -> Array:
    """Return the turns that add a card to those of `level`, and mark those that must then be ended by an action."""
    every, games = np.arange(len(level)), level["game"]
    hands = states["hands"][games, states["seat"][games]]
    ends = states["end"][games]
    ends[every, level["row"]] = COLOUR_OF[level["cards"][every, level["length"] - 1]]
    follows = may_follow(ends[:, None], COLOUR_OF[hands])[every, :, level["row"]]
    is_unused = level["slots"][:, None] >> np.arange(SLOTS) & 1 == 0
    parents, slots = np.nonzero(follows & is_unused & (level["length"] < rules["catch_size"])[:, None])
    turns, cards = level[parents], hands[parents, slots]
    if len(turns) == 0:
        return turns
    level["actions"][parents, count] = END_TURN

    same_colour = COLOUR_OF[turns["cards"]] == COLOUR_OF[cards][:, None]
    turns["worth"] += worth_change((VALUE_OF[turns["cards"]] * same_colour).max(1), VALUE_OF[cards])
    turns["cards"][np.arange(len(turns)), turns["length"]] = cards
    turns["actions"][:, count] = ROWS * slots + turns["row"]
    turns["slots"] |= 1 << slots
    turns["length"] += 1
    turns["count"] += 1
    catches = turns["length"] == rules["catch_size"]
    games, caught = turns["game"][catches], turns["cards"][catches]
    turns["worth"][catches] = split(caught).worth
    if rules["licence_count"]:
        turns["licence_gain"][catches] = licence_gain(states, rules, games, caught, states["laid"][games] + count + 1)
    return turns
