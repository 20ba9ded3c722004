"""Kernels that size up a row or a catch, for the network's features. They ask the engine for every rule."""

from pathlib import Path

import numpy as np

from fatfish_env.cards import CARDS, COLOUR_OF, NO_COLOUR, VALUE_OF, VALUES
from fatfish_env.engine.compiled import (
    FINAL,
    INSTANT,
    ROAMING,
    Catch,
    Compiler,
    Struct,
    catch_of,
    figure_of,
    highest_in,
    may_follow,
    split,
    wins_licence,
    worth_change,
)
from fatfish_env.rules import CATCH, OWN_CARDS, SLOTS
from fatfish_env.utils.arrays import Array

inner = Compiler(Path(__file__)).inner

GAIN, GOOD, GOOD_WORTH, LICENCE_POINTS, TOP = range(5)
PROFILE = (5, NO_COLOUR)
"""A row's profile sums, for each colour, over the unseen cards: their change in worth, how many make a promising row,
that promise, and the licence points that they would win as the fifth card. TOP is the row's top value."""
OUTLOOK = 14
"""How many numbers `write_outlook` writes."""
_CODES = np.arange(CARDS, dtype=np.int8)
_TYPICAL_STEP = (1.0, 3.0, 2.0, 12.0, 5.0)
"""What an ordinary catch adds to each tally."""


@inner
def squash(number: float) -> float:
    """Map a number smoothly into (-1, 1). Plain arithmetic gives the same bits on every machine."""
    return number / (1 + abs(number))


@inner
def final_standing(game: Struct, rules: Struct, seat: int, added: tuple[float, float, float, float, float]) -> float:
    """Return the points of final licences that a seat can expect, if its tallies were greater by `added`."""
    points, doubt = 0.0, 0.2 + (OWN_CARDS * rules.players - game.played) / (OWN_CARDS * rules.players)
    for licence in range(rules.licence_count):
        entry = game.licences[licence]
        if rules.kind[entry] == FINAL:
            measure, lead = rules.measure[entry], 1e9
            for other in range(rules.players):
                ahead = game.tallies[seat, measure] + added[measure] - game.tallies[other, measure]
                if other != seat:
                    lead = min(lead, rules.direction[entry] * ahead)
            points += rules.points[entry] * (1 + squash((lead + 0.5) / (_TYPICAL_STEP[measure] * doubt))) / 2
    return points


@inner
def licence_effects(game: Struct, rules: Struct, cards: Catch, laid: int) -> tuple[float, float, float, float]:
    """Return a catch's instant points, its roaming points, those taken from others, and its effect on final ones."""
    instant = roaming = taken = 0.0
    if rules.licence_count == 0:
        return instant, roaming, taken, 0.0
    catch = split(cards)
    for licence in range(rules.licence_count):
        entry, holders = game.licences[licence], game.holders[licence]
        is_own = holders >> game.seat & 1
        if not is_own and wins_licence(game, rules, licence, figure_of(rules, entry, cards, catch, laid)):
            instant += rules.points[entry] * (rules.kind[entry] == INSTANT)
            roaming += rules.points[entry] * (rules.kind[entry] == ROAMING)
            taken += rules.points[entry] * (holders != 0)
    plus_cards, plus_points = float(catch.plus_cards), float(catch.plus_points)
    added = 1.0, plus_cards, CATCH - plus_cards, plus_points, catch.total - plus_points
    before = final_standing(game, rules, game.seat, (0.0, 0.0, 0.0, 0.0, 0.0))
    return instant, roaming, taken, final_standing(game, rules, game.seat, added) - before


@inner
def write_profile(
    profile: Array, game: Struct, rules: Struct, unseen: Array, cards: Array, length: int, worth: int
) -> None:
    """Write the `PROFILE` of a row with these cards."""
    for colour in range(NO_COLOUR):
        top = highest_in(cards, colour)
        gain = good = good_worth = licence_points = 0
        for card in range(VALUES * colour, VALUES * (colour + 1)):
            change, points = worth_change(top, VALUE_OF[card]), 0
            if length == CATCH - 1 and rules.licence_count and unseen[card]:
                points = _licence_points(game, rules, catch_of(cards, _CODES[card]))
            promise = worth + change + points + CATCH - 1 - length
            gain += unseen[card] * change
            good += unseen[card] * (promise > 2)
            good_worth += unseen[card] * (promise > 2) * promise
            licence_points += unseen[card] * points
        profile[GAIN, colour], profile[GOOD, colour], profile[GOOD_WORTH, colour] = gain, good, good_worth
        profile[LICENCE_POINTS, colour], profile[TOP, colour] = licence_points, top


@inner
def _licence_points(game: Struct, rules: Struct, cards: Catch) -> int:
    catch, points = split(cards), 0
    for licence in range(rules.licence_count):
        entry = game.licences[licence]
        points += rules.points[entry] * wins_licence(game, rules, licence, figure_of(rules, entry, cards, catch, 1))
    return points


@inner
def at_least(count: int, chance: float, tries: int) -> float:
    """Return the chance of `count` or more successes in up to four tries."""
    a, b, c, d = chance * (tries > 0), chance * (tries > 1), chance * (tries > 2), chance * (tries > 3)
    none, one, two = (1 - a) * (1 - b), a * (1 - b) + b * (1 - a), a * b
    some, both = 1 - (1 - c) * (1 - d), c * d
    return (1 - none + none * some, two + one * some + none * both, two * some + one * both, two * both)[count - 1]


@inner
def write_outlook(
    out: Array,
    game: Struct,
    profile: Array,
    by_colour: Array,
    ends: tuple[int, int, int],
    row: int,
    length: int,
    worth: int,
    used_slot: int,
    next_hand: int,
) -> float:
    """Describe an open row as the next seat, and this seat's other cards, would find it. Return the threat that it is.

    `by_colour` counts the unseen cards, with their sum last, and `next_hand` is the size of the next seat's hand.
    """
    may_go = forced = fresh = gain = good = good_worth = licence_points = colours = 0
    for colour in range(NO_COLOUR):
        rows = may_follow(ends, colour)
        goes = rows >> row & 1
        may_go += goes * by_colour[colour]
        forced += (rows == 1 << row) * by_colour[colour]
        fresh += goes * (profile[TOP, colour] == 0) * by_colour[colour]
        gain += goes * profile[GAIN, colour]
        good += goes * profile[GOOD, colour]
        good_worth += goes * profile[GOOD_WORTH, colour]
        licence_points += goes * profile[LICENCE_POINTS, colour]
        colours += profile[TOP, colour] > 0
    own_cards, own_gain = 0, -VALUES
    for slot in range(SLOTS):
        card = game.hands[game.seat, slot]
        if slot != used_slot and may_follow(ends, COLOUR_OF[card] + 0) >> row & 1:
            own_cards += 1
            own_gain = max(own_gain, worth_change(profile[TOP, COLOUR_OF[card]], VALUE_OF[card]))
    share, missing = 1 / max(by_colour[NO_COLOUR], 1), CATCH - length
    reach = at_least(missing, (good if missing == 1 else may_go) * share, next_hand)
    threat = reach * good_worth / max(good, 1) / 8
    out[0], out[1], out[2], out[3] = length == 1, length == 2, length == 3, length == 4
    out[4], out[5], out[6], out[7] = worth / 8, (colours - 2) / 2, may_go * share * 2 - 1, forced * share * 3
    out[8], out[9] = fresh * share * 2, (gain + licence_points) / max(may_go, 1) / 3
    out[10], out[11], out[12] = reach * 1.5, 1.5 * threat, own_cards / 2
    out[13] = (own_cards >= missing) * (worth + own_gain + missing - 1) / 8
    return float(threat)
