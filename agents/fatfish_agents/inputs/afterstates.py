"""The sparse inputs that describe an afterstate to `td`: the table and the hand that a whole turn leaves.

Each block below numbers some inputs, of which a few are on, with a weight. None names a colour, a row or a seat, so
the network need not learn that those can be swapped. A row's *rank* is its place when the rows are sorted by length
and worth, and it *lacks* the cards that a catch still needs. Trained weights depend on the order of the blocks.
"""

from itertools import combinations_with_replacement
from math import comb, prod

import numpy as np

from fatfish_agents.compiler import inner
from fatfish_agents.inputs.next_hand import bucket
from fatfish_env.cards import CATCH, COLOUR_OF, NO_CARD, NO_COLOUR, OWN_CARDS, ROWS, SLOTS, VALUE_OF, VALUES
from fatfish_env.engine.compiled import (
    COLOUR_COUNT,
    COUNT,
    FINAL,
    INSTANT,
    LAID,
    TOTAL,
    WORTH,
    Struct,
    int64,
    seat_after,
    uint8,
    worth_change,
)
from fatfish_env.licences import CATCH_MEASURES, MAX_BOUND, TALLIES
from fatfish_env.rules import MAX_PLAYERS, NOBODY
from fatfish_env.utils.arrays import Array

_sizes: list[int] = []


def _block(*shape: int) -> Array:
    """Return the numbers of the next inputs, in this shape."""
    _sizes.append(prod(shape))
    return np.arange(sum(_sizes[:-1]), sum(_sizes), dtype=np.uint16).reshape(shape)


_LACKS = CATCH - 1
_UNSTARTED, _CLOSED = CATCH - 1, CATCH
"""A row's *state* is the cards that it lacks less one, or one of these. A caught row's next starter is still hidden."""
_SORTED_STATES = np.array(list(combinations_with_replacement(range(_CLOSED + 1), ROWS)))
_TABLE_COUNT = len(_SORTED_STATES)
_TABLES = np.zeros((_CLOSED + 1,) * ROWS, np.uint8)
"""Numbers each combination of the three rows' states, in the order of their ranks."""
_TABLES[*_SORTED_STATES.T] = range(_TABLE_COUNT)
_STAGES = 6
_ENDS_HERE, _AT_NO_END, _ENDS_ELSEWHERE = _ACCESS = range(3)
"""A colour's *access* to a row."""

_ROW = _block(2, ROWS, _CLOSED + 1, 24)  # whether several others have cards, rank, state, worth
_NEXT_CATCHES = _block(ROWS, _LACKS, 24)  # rank, state, worth; weighted by the chance that the next seat can catch
_NEXT_ADDS_COLOURS = _block(ROWS, _LACKS, 13)  # the same, with cards of colours that are new to the row
_NEXT_GAIN = _block(ROWS, _LACKS)  # rank, state; weighted by what a card of the next seat adds to the row on average
_OWN_PLAN = _block(ROWS, _LACKS, 3, 13)  # rank, state, own cards to spare for a catch, worth with the best of them
_COLOUR_IN_ROW = _block(ROWS, _LACKS, len(_ACCESS), VALUES + 1)  # and its top value; weighted by the next seat's share
_COLOUR = _block(1 << ROWS, 1 << ROWS)  # the ranks on which it may go, those that have it; weighted likewise
_NEXT_CORNERED = _block(_TABLE_COUNT)  # weighted by the chance that it can lay only on rows that lack 1 or 2 cards
_CARD_IN_ROW = _block(ROWS, _LACKS, len(_ACCESS), 2 * VALUES + 1)  # an own card, and what it would add to the worth
_CARD = _block(VALUES, 3, 1 << ROWS, 2)  # its value, others of its colour, ranks on which it may go, is it at an end
_CARDS_LEFT = _block(OWN_CARDS + 1, OWN_CARDS + 1)  # own, and the next seat's
_CARDS_AHEAD = _block(17)  # own less the next seat's
_CARDS_TO_COME = _block(OWN_CARDS * MAX_PLAYERS + 1)
_TABLE_AND_OTHERS = _block(_TABLE_COUNT, MAX_PLAYERS)  # how many other seats have cards
_TABLE_AND_CARDS = _block(_TABLE_COUNT, 6, 6)  # own cards left and the next seat's, up to 5
_TABLE_AND_REMAINDER = _block(_TABLE_COUNT, CATCH)  # near the end: the others' cards, modulo those that a catch takes
_LEAD = _block(41)  # over the rival, who is the other seat with the best prospect
_LEAD_BY_STAGE = _block(_STAGES)  # weighted by the lead
_PLAYERS = _block(MAX_PLAYERS + 1, _STAGES)
_LATER_CARDS = _block(MAX_PLAYERS - 1, OWN_CARDS + 1)  # of the seats after the next one, in the order of play
_RIVAL = _block(MAX_PLAYERS, OWN_CARDS + 1)  # its place in the order of play, and its cards
_MEAN_LEAD = _block(_STAGES)  # weighted by the mean lead over all other seats
_SECOND_LEAD = _block(21)  # over the second rival
FIRST_LICENCE_INPUT = sum(_sizes)
# Licences are weighted by their points. A *goal* is a measure, with a lower bound, an upper bound or both.
_GOALS = 3 * len(CATCH_MEASURES)
_INSTANT, _UNHELD, _OWN, _NEXT, _ANOTHER = _HOLDERS = range(5)  # All but the first are for a roaming licence.
_LICENCE = _block(_GOALS, len(_HOLDERS), _STAGES)
_LICENCE_IN_ROW = _block(_GOALS, 2, _LACKS, 16)  # goal, whether this seat holds it, state, the row's gap to the bound
_LICENCE_CARDS = _block(_GOALS, SLOTS + 1)  # how many own cards it counts
_FINAL_LEAD = _block(len(TALLIES), 2, 13, _STAGES)  # tally, most or fewest, the lead in it over the best other seat
_FINAL_RACE = _block(len(TALLIES), 2, 5, 7)  # the same, with the own cards left less that seat's
INPUT_COUNT = sum(_sizes)

INPUTS = np.dtype([("count", "u8"), ("weights", "f4", (100,)), ("places", "u2", (100,))], align=True)
"""The inputs that are on. At most 69 describe the table and 30 the licences."""

_COLOUR_SETS = 1 << NO_COLOUR
OUTLOOK = np.dtype(
    [
        ("seat", "i8"),  # the next seat that has cards, or NOBODY
        ("held", "i8"),  # the size of its hand
        ("share", "f4", (_COLOUR_SETS,)),  # for a set of colours, as bits: the chance that a card of it is in the set
        ("gain", "f4", (NO_COLOUR, VALUES + 1)),  # by colour and its top value in a row: what such a card adds, if any
    ],
    align=True,
)
"""What is expected of the next seat's hand. It is the same after every turn that the seat on turn could make."""

_SPREAD = np.array([int(f"{colours:b}", 1 << ROWS) for colours in range(_COLOUR_SETS)])
"""A set of colours with each bit moved to three times its place."""
_SHARE_STEPS = 64


def _chances_of_enough() -> Array:
    """Return by a hand's size, a row's state and a share of the cards: the chance of enough such cards to catch it."""
    shares = np.linspace(0, 1, _SHARE_STEPS + 1)
    chances = np.zeros((SLOTS + 1, _LACKS, len(shares)), np.float32)
    for held in range(SLOTS + 1):
        for hits in range(1, held + 1):
            chances[held, :hits] += comb(held, hits) * shares**hits * (1 - shares) ** (held - hits)
    return chances


_ENOUGH = _chances_of_enough()
_HIGHEST_FIGURE = np.array([high for _, high in CATCH_MEASURES.values()])
_LEAST_GAP = np.array([-10, 0, -8, -8, -8])
"""For each of `CATCH_MEASURES`: the first of the 16 gaps between a row and a bound that are told apart."""
_TALLY_STEP = np.array([0.5, 1, 1, 3, 1.9])
"""For each of `TALLIES`: the difference that one step of a lead stands for."""
_POINTS_PER_CARD = 2
"""About what a card that is still to be laid will score. A seat's *prospect* is its score with these points."""


@inner
def summarise(reading: Struct, outlook: Struct) -> None:
    """Fill in an `OUTLOOK` from a `READING`."""
    outlook.seat = reading.seat
    outlook.held = reading.held
    outlook.share[0] = 0
    for colour in range(NO_COLOUR):
        share = np.float32(0)
        for top in range(VALUES + 1):
            outlook.gain[colour, top] = 0
        for value in range(1, VALUES + 1):
            chance = reading.chance[VALUES * colour + value - 1]
            share += chance
            for top in range(VALUES + 1):
                outlook.gain[colour, top] += chance * np.float32(max(worth_change(top, value), 0))
        for others in range(1 << colour):
            outlook.share[1 << colour | others] = outlook.share[others] + share


@inner
def encode(game: Struct, rules: Struct, outlook: Struct, inputs: Struct) -> None:
    """Write the `INPUTS` of a game whose seat on turn has laid its cards, and in which nothing has been drawn since."""
    inputs.count = 0
    to_come = rules.cards_each * rules.players - game.played
    stage = min(to_come // (2 * rules.players), _STAGES - 1)
    others = _encode_seats(game, rules, outlook, inputs, stage)
    ranked = _ranked_rows(game, rules)
    states = _state(game, rules, ranked[0]), _state(game, rules, ranked[1]), _state(game, rules, ranked[2])
    table = _TABLES[states]
    for rank in range(ROWS):
        _add(inputs, _ROW[int64(others > 1), rank, states[rank], bucket(game.worth[ranked[rank]], -6, 17)], 1)
    _encode_cards(game, outlook, inputs, ranked, states)

    own = game.left[game.seat]
    theirs = game.left[outlook.seat] if outlook.seat != NOBODY else 0
    remainder = (to_come - own) % (rules.catch_size - 1) if to_come <= OWN_CARDS else CATCH - 1
    _add(inputs, _CARDS_LEFT[own, theirs], 1)
    _add(inputs, _CARDS_AHEAD[bucket(own - theirs, -8, 8)], 1)
    _add(inputs, _CARDS_TO_COME[to_come], 1)
    _add(inputs, _TABLE_AND_OTHERS[table, others], 1)
    _add(inputs, _TABLE_AND_CARDS[table, min(own, 5), min(theirs, 5)], 1)
    _add(inputs, _TABLE_AND_REMAINDER[table, remainder], 1)
    for licence in range(rules.licence_count):
        if rules.kind[game.licences[licence]] == FINAL:
            _encode_final_licence(game, rules, inputs, licence, stage)
        else:
            _encode_licence(game, rules, outlook, inputs, licence, stage)


@inner
def _add(inputs: Struct, place: int, weight: float | np.float32) -> None:
    count = inputs.count
    inputs.places[count] = place
    inputs.weights[count] = weight
    inputs.count = count + np.uint64(weight != 0)


@inner
def _state(game: Struct, rules: Struct, row: int) -> int:
    if game.length[row] > 0:
        return uint8(rules.catch_size - game.length[row] - 1)
    return uint8(_UNSTARTED if row == game.row and game.reserve > 0 else _CLOSED)


@inner
def _ranked_rows(game: Struct, rules: Struct) -> tuple[int, int, int]:
    """Return the rows by their state, and among equals the richer first."""
    a = (64 * int64(_state(game, rules, 0)) - game.worth[0]) * 4
    b = (64 * int64(_state(game, rules, 1)) - game.worth[1]) * 4 + 1
    c = (64 * int64(_state(game, rules, 2)) - game.worth[2]) * 4 + 2
    return min(a, b, c) & 3, max(min(a, b), min(max(a, b), c)) & 3, max(a, b, c) & 3


@inner
def _encode_seats(game: Struct, rules: Struct, outlook: Struct, inputs: Struct, stage: int) -> int:
    """Describe the race for the win, and return how many other seats have cards."""
    prospect = game.scores[game.seat] + _POINTS_PER_CARD * game.left[game.seat]
    lead = second_lead = 10_000
    total_lead = others = rival = 0
    for places in range(1, rules.players):
        seat = seat_after(rules, int64(game.seat), places)
        ahead = prospect - game.scores[seat] - _POINTS_PER_CARD * game.left[seat]
        total_lead += ahead
        second_lead = min(second_lead, max(lead, ahead))
        if ahead < lead:
            lead = ahead
            rival = places
        if game.left[seat] > 0:
            _add(inputs, _LATER_CARDS[others, game.left[seat]], others > 0)
            others += 1
    _add(inputs, _PLAYERS[rules.players, stage], 1)
    _add(inputs, _LEAD[bucket(lead >> 1, -20, 20)], 1)
    _add(inputs, _LEAD_BY_STAGE[stage], min(max(lead, -60), 60) / 10)
    if rules.players > 2:
        _add(inputs, _RIVAL[rival, game.left[seat_after(rules, int64(game.seat), rival)]], 1)
        _add(inputs, _MEAN_LEAD[stage], min(max(total_lead / (rules.players - 1), -60), 60) / 10)
        _add(inputs, _SECOND_LEAD[bucket(second_lead // 3, -10, 10)], 1)
    return others


@inner
def _encode_cards(
    game: Struct, outlook: Struct, inputs: Struct, ranked: tuple[int, int, int], states: tuple[int, int, int]
) -> None:
    """Describe what the next seat's colours and the seat's own cards could do on the rows."""
    at_an_end = 1 << uint8(game.end[0]) | 1 << uint8(game.end[1]) | 1 << uint8(game.end[2])
    safe_colours = may_go = is_in = 0  # The last two have three bits for each colour, one for each rank.
    for rank in range(ROWS):
        row = ranked[rank]
        state = states[rank]
        if state < _CLOSED:
            colours = (~at_an_end | 1 << uint8(game.end[row])) & _COLOUR_SETS - 1
            safe_colours |= colours * (state >= 2)
            may_go |= _SPREAD[colours] << rank
            if state < _UNSTARTED:
                is_in |= _SPREAD[_encode_row(game, outlook, inputs, rank, row, state, colours, at_an_end)] << rank
    _add(inputs, _NEXT_CORNERED[_TABLES[states]], 2 - 2 * _enough(outlook, 0, safe_colours))
    for colour in range(NO_COLOUR):
        place = _COLOUR[may_go >> ROWS * colour & 7, is_in >> ROWS * colour & 7]
        _add(inputs, place, np.float32(NO_COLOUR) * outlook.share[1 << colour])

    hand = game.hands[uint8(game.seat)]
    counts = 0  # three bits for each colour
    for slot in range(SLOTS):
        counts += 1 << ROWS * COLOUR_OF[uint8(hand[slot])]
    for slot in range(SLOTS):
        card = uint8(hand[slot])
        colour = COLOUR_OF[card]
        alike = bucket(counts >> ROWS * colour & 7, 1, 3)
        place = _CARD[card % uint8(VALUES), alike, may_go >> ROWS * colour & 7, at_an_end >> colour & 1]
        _add(inputs, place, card != NO_CARD)


@inner
def _encode_row(
    game: Struct, outlook: Struct, inputs: Struct, rank: int, row: int, state: int, colours: int, at_an_end: int
) -> int:
    """Describe a row on which these colours may go, for the next seat and for this one. Return the colours in it."""
    worth = game.worth[row]
    present = 0
    gain = np.float32(0)
    for colour in range(NO_COLOUR):
        top = uint8(game.highest[row, colour])
        follows = colours >> colour & 1
        present |= (top > 0) << colour
        gain += np.float32(follows) * outlook.gain[colour, top]
        is_telling = (state < _LACKS - 1) | (top > 0)  # A lone starter says nothing of the other colours.
        place = _COLOUR_IN_ROW[rank, state, _access(game, row, colour, at_an_end), top]
        _add(inputs, place, np.float32(is_telling * NO_COLOUR) * outlook.share[1 << colour])
    new_colours = colours & ~present
    _add(inputs, _NEXT_CATCHES[rank, state, bucket(worth, -6, 17)], 2 * _enough(outlook, state, colours))
    _add(inputs, _NEXT_ADDS_COLOURS[rank, state, bucket(worth >> 1, -4, 8)], 2 * _enough(outlook, state, new_colours))
    _add(inputs, _NEXT_GAIN[rank, state], gain)

    followers = 0
    best = second = -VALUES
    for slot in range(SLOTS):
        card = uint8(game.hands[uint8(game.seat), slot])
        colour = min(int64(COLOUR_OF[card]), NO_COLOUR - 1)
        top = game.highest[row, colour]
        change = worth_change(top, VALUE_OF[card])
        is_telling = (card != NO_CARD) & ((state < _LACKS - 1) | (top > 0))
        access = _access(game, row, colour, at_an_end)
        _add(inputs, _CARD_IN_ROW[rank, state, access, uint8(VALUES + change)], is_telling)
        follows = (card != NO_CARD) & colours >> colour
        followers += follows
        change = follows * (change + VALUES) - VALUES
        second = max(second, min(best, change))
        best = max(best, change)
    reach = worth + best * (followers > 0) + second * ((followers > 1) & (state > 0))
    _add(inputs, _OWN_PLAN[rank, state, bucket(followers - state - 1, -1, 1), bucket(reach >> 1, -2, 10)], 1)
    return uint8(present)


@inner
def _access(game: Struct, row: int, colour: int, at_an_end: int) -> int:
    return uint8(_ENDS_HERE if game.end[row] == colour else _AT_NO_END + (at_an_end >> colour & 1))


@inner
def _enough(outlook: Struct, state: int, colours: int) -> float:
    """Return the chance that the next seat holds enough cards of these colours to catch a row in this state."""
    step = uint8(outlook.share[uint8(colours)] * _SHARE_STEPS + 0.5)
    return _ENOUGH[outlook.held, state, step]  # type: ignore[no-any-return]


@inner
def _encode_licence(game: Struct, rules: Struct, outlook: Struct, inputs: Struct, licence: int, stage: int) -> None:
    """Describe a licence that a catch may still win, and how far each row is from winning it."""
    place = game.licences[licence]
    holders = int64(game.holders[licence])
    if holders and rules.kind[place] == INSTANT:
        return
    measure = rules.measure[place]
    low = int64(rules.low[place])
    high = int64(rules.high[place])
    if holders and rules.direction[place] > 0:
        low = max(low, game.figure[licence] + 1)
    if holders and rules.direction[place] < 0:
        high = min(high, game.figure[licence] - 1)
    has_low = low > -MAX_BOUND
    has_both = has_low and high < _HIGHEST_FIGURE[measure]
    goal = 3 * measure + has_low + has_both
    is_own = holders >> game.seat & 1
    is_next = outlook.seat != NOBODY and holders >> outlook.seat & 1
    holder = _OWN if is_own else _NEXT if is_next else _ANOTHER
    if not holders:
        holder = _INSTANT if rules.kind[place] == INSTANT else _UNHELD
    weight = rules.points[place] / 10
    _add(inputs, _LICENCE[goal, holder, stage], weight)
    for row in range(ROWS):
        if game.length[row] > 0:
            gap = (low if has_low else high) - _figure_so_far(game, rules, place, row)
            gap = bucket(gap - _LEAST_GAP[measure], 0, 15)
            _add(inputs, _LICENCE_IN_ROW[goal, is_own, _state(game, rules, row), gap], weight)
    if measure == COUNT:
        counted = 0
        for slot in range(SLOTS):
            counted += rules.counted[place, game.hands[game.seat, slot]]
        _add(inputs, _LICENCE_CARDS[goal, counted], weight)


@inner
def _figure_so_far(game: Struct, rules: Struct, place: int, row: int) -> int:
    """Return what a row shows on a licence's measure; for `laid`, what a catch in the next turn would show."""
    measure = rules.measure[place]
    if measure == WORTH:
        return int64(game.worth[row])
    if measure == LAID:
        return int64(rules.catch_size - game.length[row])
    figure = 0
    if measure == COLOUR_COUNT:
        for colour in range(NO_COLOUR):
            figure += game.highest[row, colour] > 0
    else:
        for nth in range(CATCH - 1):
            card = game.rows[row, nth]
            figure += VALUE_OF[card] if measure == TOTAL else rules.counted[place, card]
    return figure


@inner
def _encode_final_licence(game: Struct, rules: Struct, inputs: Struct, licence: int, stage: int) -> None:
    """Describe the race for a licence that is awarded at the end."""
    place = game.licences[licence]
    tally = rules.measure[place]
    direction = rules.direction[place]
    lead = 10_000
    cards_ahead = 0
    for places in range(1, rules.players):
        seat = seat_after(rules, int64(game.seat), places)
        ahead = direction * (game.tallies[game.seat, tally] - game.tallies[seat, tally])
        if ahead < lead:
            lead = ahead
            cards_ahead = game.left[game.seat] - game.left[seat]
    is_most = int64(direction > 0)
    weight = rules.points[place] / 10
    steps = round(lead / _TALLY_STEP[tally])
    _add(inputs, _FINAL_LEAD[tally, is_most, bucket(steps, -6, 6), stage], weight)
    _add(inputs, _FINAL_RACE[tally, is_most, bucket(round(steps / 3), -2, 2), bucket(cards_ahead, -3, 3)], weight)
