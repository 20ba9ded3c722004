"""Kernels that size up a row or a catch, for the scorer's features. They ask the engine for every rule."""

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
    int64,
    split,
    uint8,
    wins_licence,
    worth_change,
)
from fatfish_env.rules import CATCH, SLOTS
from fatfish_env.utils.arrays import Array

inner = Compiler(Path(__file__)).inner

PROFILE = np.dtype(
    [
        ("missing", "i8"),  # cards that the row lacks for a catch
        ("worth", "i8"),
        ("colours", "i8"),  # how many differ
        ("top", "i8", (NO_COLOUR + 1,)),  # the top value of each colour, or 0
        # Sums over the unseen cards of each colour:
        ("gain", "i8", (NO_COLOUR,)),  # the worth that they would add, with licence points if they catch
        ("good", "i8", (NO_COLOUR,)),  # how many would make the row promising
        ("promise", "i8", (NO_COLOUR,)),  # what the row would then promise
    ],
    align=True,
)
"""What the unseen cards would do to an open row."""
_PROMISING = 2
"""A row is promising if its worth, with a point for each card that it lacks, is above this."""
_CODES = np.arange(CARDS, dtype=np.int8)
_TYPICAL_STEP = (1.0, 3.0, 2.0, 12.0, 5.0)
"""What an ordinary catch adds to each tally."""
NO_CATCH = (0.0, 0.0, 0.0, 0.0, 0.0)
"""What is added to the tallies without a catch."""


@inner
def squash(number: float) -> float:
    """Map a number smoothly into (-1, 1). Plain arithmetic gives the same bits on every machine."""
    return number / (1 + abs(number))


@inner
def final_standing(game: Struct, rules: Struct, seat: int, added: tuple[float, float, float, float, float]) -> float:
    """Return the points of final licences that a seat can expect, if its tallies were greater by `added`."""
    all_cards = rules.cards_each * rules.players
    points, doubt = 0.0, 0.2 + (all_cards - game.played) / all_cards
    for licence in range(rules.licence_count):
        entry = uint8(game.licences[licence])
        if rules.kind[entry] == FINAL:
            measure, lead = uint8(rules.measure[entry]), 1e9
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
    added = 1.0, plus_cards, rules.catch_size - plus_cards, plus_points, catch.total - plus_points
    before = final_standing(game, rules, int64(game.seat), NO_CATCH)
    return instant, roaming, taken, final_standing(game, rules, int64(game.seat), added) - before


@inner
def write_profile(
    profile: Struct, game: Struct, rules: Struct, unseen: Array, cards: Array, length: int, worth: int
) -> None:
    """Write the `PROFILE` of an open row with these cards."""
    missing = rules.catch_size - length
    profile.missing, profile.worth, profile.colours = missing, worth, 0
    for colour in range(NO_COLOUR):
        top, gain, good, promises = highest_in(cards, colour), 0, 0, 0
        for value in range(1, VALUES + 1):
            card, change = VALUES * colour + value - 1, worth_change(top, value)
            if missing == 1 and rules.licence_count and unseen[card]:
                change += _licence_points(game, rules, catch_of(cards, _CODES[card]))
            promise = worth + change + missing - 1
            copies = unseen[card] if promise > _PROMISING else 0
            gain, good, promises = gain + unseen[card] * change, good + copies, promises + copies * promise
        profile.top[colour], profile.gain[colour] = top, gain
        profile.good[colour], profile.promise[colour] = good, promises
        profile.colours += top > 0


@inner
def _licence_points(game: Struct, rules: Struct, cards: Catch) -> int:
    catch, points = split(cards), 0
    for licence in range(rules.licence_count):
        entry = game.licences[licence]
        points += rules.points[entry] * wins_licence(game, rules, licence, figure_of(rules, entry, cards, catch, 1))
    return points


@inner
def _at_least(count: int, probability: float, tries: int) -> float:
    """Return the probability of `count` or more successes in up to four tries, from the two pairs of tries."""
    a, b = probability * (tries > 0), probability * (tries > 1)
    c, d = probability * (tries > 2), probability * (tries > 3)
    none, one, two = (1 - a) * (1 - b), a * (1 - b) + b * (1 - a), a * b
    some, both = 1 - (1 - c) * (1 - d), c * d
    return (1 - none + none * some, two + one * some + none * both, two * some + one * both, two * both)[count - 1]


@inner
def write_row(out: Struct, game: Struct, profile: Struct, notes: Struct, row: int, used_slot: int) -> float:
    """Write the `ROW` of an open row, as the next seat and this seat's other cards would find it.

    Return the threat that it is: what the next seat can expect from it. `notes` are the `NOTES` of `feature_kernels`.
    """
    may_go = forced = fresh = gain = good = promise = 0
    for colour in range(NO_COLOUR):
        goes, unseen = notes.rows_for[colour] >> row & 1, notes.by_colour[colour]
        may_go += goes * unseen
        forced += (notes.rows_for[colour] == 1 << row) * unseen
        fresh += goes * (profile.top[colour] == 0) * unseen
        gain += goes * profile.gain[colour]
        good += goes * profile.good[colour]
        promise += goes * profile.promise[colour]
    own_cards, own_gain = 0, -VALUES
    for slot in range(SLOTS):
        card = uint8(game.hands[uint8(game.seat), slot])
        colour = uint8(COLOUR_OF[card])
        goes = (slot != used_slot) & notes.rows_for[colour] >> row
        own_cards += goes
        own_gain = max(own_gain, worth_change(profile.top[colour], VALUE_OF[card]) if goes else -VALUES)
    share, missing, worth = notes.one_unseen, profile.missing, profile.worth
    reach = _at_least(missing, (good if missing == 1 else may_go) * share, notes.next_hand)
    threat = reach * promise / max(good, 1) / 8
    out.length[uint8(CATCH - 1 - missing)] = 1
    out.worth = worth / 8
    out.colours = (profile.colours - 2) / 2
    out.may_follow = may_go * share * 2 - 1
    out.must_follow = forced * share * 3
    out.new_colours = fresh * share * 2
    out.mean_gain = gain / max(may_go, 1) / 3
    out.reach = 1.5 * reach
    out.threat = 1.5 * threat
    out.own_cards = own_cards / 2
    out.own_catch = (own_cards >= missing) * (worth + own_gain + missing - 1) / 8
    return float(threat)
