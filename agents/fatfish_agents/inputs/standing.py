"""Kernels for the scorer's features of the seats and the licences: who leads, and what is still to be won."""

from pathlib import Path

from fatfish_agents.inputs import prospects
from fatfish_agents.inputs.prospects import NO_CATCH, final_standing, squash
from fatfish_env.engine.compiled import (
    COLOUR_COUNT,
    FINAL,
    LAID,
    ROAMING,
    TOTAL,
    WORTH,
    Compiler,
    Struct,
    int64,
    seat_after,
)

inner = Compiler(Path(__file__), Path(prospects.__file__)).inner

_POINTS_PER_CARD = 2
"""About what a seat will score with each card that it has left. The rival is the seat that leads by this count."""
_LOW_TOTAL, _FEW_COLOURS = 5, 3
"""A licence whose lower bound is above these asks for a high total, or for many colours."""


@inner
def write_seats(out: Struct, game: Struct, rules: Struct) -> None:
    """Write the `SEATS` of the seat on turn."""
    left, score, others = int64(game.left[game.seat]), game.scores[game.seat], rules.players - 1
    to_come = rules.cards_each * rules.players - game.played
    playing, most_left, total, rival, rival_prospect = 0, 0, 0, 0, -(2**15)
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
        most_left, total = max(most_left, theirs), total + game.scores[other]
        prospect = game.scores[other] + _POINTS_PER_CARD * theirs
        if prospect > rival_prospect:
            rival, rival_prospect = other, prospect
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
        entry, holders = game.licences[licence], game.holders[licence]
        points, kind = min(rules.points[entry] / 10, 3), rules.kind[entry]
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
            rival = max(rival, final_standing(game, rules, int64(seat_after(rules, game.seat, place)), NO_CATCH))
        out.own_final = final_standing(game, rules, int64(game.seat), NO_CATCH) / 10
        out.rival_final = rival / 10


@inner
def _add_by_measure(out: Struct, rules: Struct, entry: int, points: float) -> None:
    """Add the points of a licence that a catch can win to the column for what it measures."""
    measure, low, for_highest = rules.measure[entry], rules.low[entry], rules.direction[entry] > 0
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
