"""Kernels for the scorer's features of the seats and the licences: who leads, and what is still to be won."""

from fatfish_agents.compiler import inner
from fatfish_env.engine.compiled import (
    COLOUR_COUNT,
    FINAL,
    INSTANT,
    LAID,
    ROAMING,
    TOTAL,
    WORTH,
    Catch,
    Struct,
    figure_of,
    int64,
    seat_after,
    split,
    uint8,
    wins_licence,
)

_POINTS_PER_CARD = 2
"""About what a seat will score with each card that it has left. The rival is the seat that leads by this count."""
_LOW_TOTAL = 5
_FEW_COLOURS = 3
"""A licence whose lower bound is above these asks for a high total, or for many colours."""
_TYPICAL_STEP = (1.0, 3.0, 2.0, 12.0, 5.0)
"""What an ordinary catch adds to each tally."""
_NO_CATCH = (0.0, 0.0, 0.0, 0.0, 0.0)
"""What is added to the tallies without a catch."""


@inner
def squash(number: float) -> float:
    """Map a number smoothly into (-1, 1). Plain arithmetic gives the same bits on every machine."""
    return number / (1 + abs(number))


@inner
def _final_standing(game: Struct, rules: Struct, seat: int, added: tuple[float, float, float, float, float]) -> float:
    """Return the points of final licences that a seat can expect, if its tallies were greater by `added`."""
    all_cards = rules.cards_each * rules.players
    points = 0.0
    doubt = 0.2 + (all_cards - game.played) / all_cards
    for licence in range(rules.licence_count):
        entry = uint8(game.licences[licence])
        if rules.kind[entry] == FINAL:
            measure = uint8(rules.measure[entry])
            lead = 1e9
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
        entry = game.licences[licence]
        holders = game.holders[licence]
        is_own = holders >> game.seat & 1
        if not is_own and wins_licence(game, rules, licence, figure_of(rules, entry, cards, catch, laid)):
            instant += rules.points[entry] * (rules.kind[entry] == INSTANT)
            roaming += rules.points[entry] * (rules.kind[entry] == ROAMING)
            taken += rules.points[entry] * (holders != 0)
    plus_cards = float(catch.plus_cards)
    plus_points = float(catch.plus_points)
    added = 1.0, plus_cards, rules.catch_size - plus_cards, plus_points, catch.total - plus_points
    before = _final_standing(game, rules, int64(game.seat), _NO_CATCH)
    return instant, roaming, taken, _final_standing(game, rules, int64(game.seat), added) - before


@inner
def licence_points(game: Struct, rules: Struct, cards: Catch) -> int:
    """Return the points of the licences that a catch would win with a single card, whoever holds them."""
    catch = split(cards)
    points = 0
    for licence in range(rules.licence_count):
        entry = game.licences[licence]
        points += rules.points[entry] * wins_licence(game, rules, licence, figure_of(rules, entry, cards, catch, 1))
    return points


@inner
def write_seats(out: Struct, game: Struct, rules: Struct) -> None:
    """Write the `SEATS` of the seat on turn."""
    left = int64(game.left[game.seat])
    score = game.scores[game.seat]
    others = rules.players - 1
    to_come = rules.cards_each * rules.players - game.played
    playing = 0
    most_left = 0
    total = 0
    rival = 0
    rival_prospect = -(2**15)
    for place in range(1, rules.players):
        other = seat_after(rules, game.seat, place)
        theirs = int64(game.left[other])
        if theirs:
            out.others_cards[playing] = 0.5 + theirs / 8
            out.leads[playing] = squash((score - game.scores[other]) / 12)
            if playing == 0:
                out.next_cards[min(theirs, len(out.next_cards)) - 1] = 1
                out.cards_over_next = squash((left - theirs) / 2)
            playing += 1
        most_left = max(most_left, theirs)
        total += game.scores[other]
        prospect = game.scores[other] + _POINTS_PER_CARD * theirs
        if prospect > rival_prospect:
            rival = other
            rival_prospect = prospect
    out.own_cards[min(left, len(out.own_cards)) - 1] = 1
    out.players[others - 1] = 1
    out.reserve[min(int64(game.reserve), len(out.reserve) - 1)] = 1
    out.own_count = left / 8
    out.reserve_count = game.reserve / 8
    out.to_come = to_come / (6 * rules.players)
    out.cards_over_most = squash((left - most_left) / 2)
    out.cards_over_mean = (left - (to_come - left) / others) / 4
    out.margin = squash((score - total / others) / 12)
    out.lead_over_rival = squash((score - game.scores[rival]) / 8)
    out.prospect_over_rival = 1.5 * squash((score + _POINTS_PER_CARD * left - rival_prospect) / (3 + to_come / 4))
    out.rival_cards = game.left[rival] / 8
    out.in_turn = game.laid > 0
    out.laid = game.laid / 2
    out.alone = playing == 0
    out.one_other = playing == 1
    out.others_count = min(to_come - left, 12) / 8
    out.others_remainder = (to_come - left) % (rules.catch_size - 1) / 2


@inner
def write_licences(out: Struct, game: Struct, rules: Struct) -> None:
    """Write the `LICENCES` of the seat on turn."""
    for licence in range(rules.licence_count):
        entry = game.licences[licence]
        holders = game.holders[licence]
        points = min(rules.points[entry] / 10, 3)
        kind = rules.kind[entry]
        if kind == FINAL:
            out.final += rules.direction[entry] * points
        elif holders >> game.seat & 1:
            out.own_roaming += points * (kind == ROAMING)
        elif holders == 0 or kind == ROAMING:
            out.free_instant += points * (kind != ROAMING)
            out.free_roaming += points * (kind == ROAMING and holders == 0)
            out.others_roaming += points * (holders != 0)
            _add_by_measure(out, rules, int64(entry), points)
    if rules.licence_count:
        rival = 0.0
        for place in range(1, rules.players):
            rival = max(rival, _final_standing(game, rules, int64(seat_after(rules, game.seat, place)), _NO_CATCH))
        out.own_final = _final_standing(game, rules, int64(game.seat), _NO_CATCH) / 10
        out.rival_final = rival / 10


@inner
def _add_by_measure(out: Struct, rules: Struct, entry: int, points: float) -> None:
    """Add the points of a licence that a catch can win to the column for what it measures."""
    measure = rules.measure[entry]
    low = rules.low[entry]
    for_highest = rules.direction[entry] > 0
    if measure == WORTH:
        out.for_worth += points
    elif measure == TOTAL:
        out.for_total[int64(for_highest or low > _LOW_TOTAL)] += points
    elif measure == COLOUR_COUNT:
        out.for_colours[int64(for_highest or low > _FEW_COLOURS)] += points
    elif measure == LAID:
        out.for_laid += points
    else:
        out.for_count += points
