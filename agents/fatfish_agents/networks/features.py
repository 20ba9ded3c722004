"""What the scorer network reads: the table, and for each legal action the table that it would leave.

No feature names a colour, a row or a slot, so swapping those changes nothing. Only what the seat on turn may know
is read. Stored checkpoints depend on every number here: a change needs a new policy name in `shapes`.
"""

from pathlib import Path

import numpy as np

from fatfish_agents.networks.prospects import (
    OUTLOOK,
    PROFILE,
    TOP,
    final_standing,
    licence_effects,
    squash,
    write_outlook,
    write_profile,
)
from fatfish_agents.networks.shapes import ACTION_FEATURES, TABLE_FEATURES, Inputs, first_lines
from fatfish_env.actions import ACTIONS, NO_ACTION
from fatfish_env.cards import CARDS, COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF
from fatfish_env.engine.compiled import (
    COLOUR_COUNT,
    FINAL,
    MAX_TURNS,
    ROAMING,
    TOTAL,
    TURN,
    Compiler,
    Struct,
    catch_of,
    ends_with,
    list_turns,
    may_follow,
    run_split,
    seat_after,
)
from fatfish_env.public import PublicState
from fatfish_env.rules import CATCH, NO_ROW, NOBODY, OWN_CARDS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_SOURCES = tuple(Path(__file__).with_name(f"{name}.py") for name in ("features", "prospects", "shapes"))
_compiler = Compiler(*_SOURCES)
inner, kernel = _compiler.inner, _compiler.kernel

NOTES = np.dtype(
    [
        ("unseen", "i8", (CARDS + 1,)),
        ("by_colour", "i8", (NO_COLOUR + 1,)),
        ("profiles", "i8", (ROWS + 1, *PROFILE)),  # of the rows, then of the row as an action leaves it
        ("lines", "i8", (ACTIONS,)),  # where each legal action's features go
        ("next_hand", "i8"),  # cards in the hand of the next seat that has any
        ("best_catch", "f8", (ACTIONS,)),  # the rank of the best catch that begins with each action
    ],
    align=True,
)
"""Scratch space for one game."""

# Where the groups of the table's features start.
_ROWS, _HAND, _SEATS, _LICENCES = 0, 42, 66, 114
_HAND_CARD = 6
# And those of an action's. The rows come first, the one that is played on before the others.
_CARD, _CATCH, _PLAN, _AFTER = 42, 50, 57, 65
_SORT_WEIGHTS = np.array([1e3, 2000.011, 3000.0173, 4000.0291, 160, 3.1, 1.7, 1.3, 1.1, 0.7, 0.53, 0.37, 0.29, 0.23])
"""Uneven, so that groups which differ do not tie."""


def features(view: PublicState) -> Inputs:
    """Return the features of the seats on turn; zeros where a view's seat is not."""
    masks = view.action_mask()
    starts = first_lines(masks)
    table, actions = (
        np.empty((len(view), TABLE_FEATURES), np.float32),
        np.empty((starts[-1], ACTION_FEATURES), np.float32),
    )
    states, packed_rules = view._engine_arrays()
    run_split(_features, 64, (states, table, starts[:-1]), actions, packed_rules)
    return Inputs(table, actions, masks)


@kernel
def _features(states: Array, table: Array, starts: Array, actions: Array, packed_rules: Array) -> None:
    turns, notes = np.empty(MAX_TURNS, TURN), np.empty(1, NOTES)
    for index in range(len(states)):
        game, line = states[index], starts[index]
        for place in range(TABLE_FEATURES):
            table[index, place] = 0
        for action in range(ACTIONS):
            if game.legal >> action & 1:
                for place in range(ACTION_FEATURES):
                    actions[line, place] = 0
                notes[0].lines[action] = line
                line += 1
        if game.seat != NOBODY and game.legal != 0:
            _write_features(table[index], actions, game, packed_rules[0], turns, notes[0])


@inner
def _write_features(out: Array, actions: Array, game: Struct, rules: Struct, turns: Array, notes: Struct) -> None:
    _take_notes(game, rules, notes)
    ends = ends_with(game, NO_ROW, NO_COLOUR)
    _write_rows(out[_ROWS:], game, notes, ends, NO_ROW, SLOTS)
    _write_hand(out[_HAND:], game, notes)
    _write_seats(out[_SEATS:], game, rules)
    _write_licences(out[_LICENCES:], game, rules)
    first, stop = list_turns(game, rules, turns)
    for place in range(first, stop):
        turn = turns[place]
        action = actions[notes.lines[turn.actions[0]]]
        if turn.count <= 1:
            _write_action(action, game, rules, notes, turn)
        _write_plan(action, game, rules, notes, turn)


@inner
def _take_notes(game: Struct, rules: Struct, notes: Struct) -> None:
    for card in range(CARDS):
        notes.unseen[card] = game.face_down[card]
    for slot in range(SLOTS):
        notes.unseen[game.hands[game.seat, slot]] -= 1
    for colour in range(NO_COLOUR + 1):
        notes.by_colour[colour] = 0
    for card in range(CARDS):
        notes.by_colour[COLOUR_OF[card]] += notes.unseen[card]
        notes.by_colour[NO_COLOUR] += notes.unseen[card]
    for row in range(ROWS):
        write_profile(notes.profiles[row], game, rules, notes.unseen, game.rows[row], game.length[row], game.worth[row])
    for action in range(ACTIONS):
        notes.best_catch[action] = -np.inf
    notes.next_hand = 0
    for place in range(rules.players - 1, 0, -1):
        left = game.left[seat_after(rules, game.seat, place)]
        if left > 0:
            notes.next_hand = min(left + 0, SLOTS)


@inner
def _write_rows(out: Array, game: Struct, notes: Struct, ends: tuple[int, int, int], skipped: int, slot: int) -> float:
    """Write the outlook of each open row but `skipped`, longest first, and return the greatest threat."""
    count, threat = 0, 0.0
    for row in range(ROWS):
        if row != skipped and game.length[row] > 0:
            outlook, profile, length, worth = (
                out[OUTLOOK * count :],
                notes.profiles[row],
                game.length[row],
                game.worth[row],
            )
            own = write_outlook(
                outlook, game, profile, notes.by_colour, ends, row, length, worth, slot, notes.next_hand
            )
            count, threat = count + 1, max(threat, own)
    _sort_groups(out, count, OUTLOOK)
    return threat


@inner
def _sort_groups(out: Array, count: int, size: int) -> None:
    """Sort groups of features by a weighted sum of them, so that their order says nothing of rows or slots."""
    for last in range(1, count):
        for start in range(size * last, 0, -size):
            lead = 0.0
            for place in range(size):
                lead += _SORT_WEIGHTS[place] * (out[start + place] - out[start - size + place])
            if lead <= 0:
                break
            for place in range(start, start + size):
                out[place], out[place - size] = out[place - size], out[place]


@inner
def _write_hand(out: Array, game: Struct, notes: Struct) -> None:
    count, ends = 0, ends_with(game, NO_ROW, NO_COLOUR)
    for slot in range(SLOTS):
        card = game.hands[game.seat, slot]
        if card != NO_CARD:
            colour, own = COLOUR_OF[card] + 0, out[_HAND_CARD * count :]
            rows, fresh = may_follow(ends, colour), 0
            for row in range(ROWS):
                fresh += game.length[row] * (game.highest[row, colour] == 0)
            own[0], own[1], own[2] = 0.5, _alike(game, slot) / 2, _shortest(game, rows, NO_ROW, 0) / 4
            own[3], own[4], own[5] = VALUE_OF[card] / 4, fresh / 6, _colour_share(notes, colour)
            count += 1
    _sort_groups(out, count, _HAND_CARD)


@inner
def _alike(game: Struct, slot: int) -> int:
    """Return how many other cards of the hand have the colour of this one."""
    count = -1
    for other in range(SLOTS):
        count += COLOUR_OF[game.hands[game.seat, other]] == COLOUR_OF[game.hands[game.seat, slot]]
    return count


@inner
def _colour_share(notes: Struct, colour: int) -> float:
    return float(notes.by_colour[colour] / max(notes.by_colour[NO_COLOUR], 1) * 10 - 2)


@inner
def _shortest(game: Struct, rows: int, changed: int, length: int) -> int:
    """Return the least length among the rows whose bits are set, if the row `changed` had this length."""
    shortest = CATCH
    for row in range(ROWS):
        if rows >> row & 1:
            shortest = min(shortest, length if row == changed else game.length[row])
    return shortest


@inner
def _write_seats(out: Array, game: Struct, rules: Struct) -> None:
    left, score = game.left[game.seat], game.scores[game.seat]
    to_come = OWN_CARDS * rules.players - game.played
    active, most_left, best, best_place, total = 0, 0, -(2**15), 0, 0
    for place in range(1, rules.players):
        other = seat_after(rules, game.seat, place)
        if game.left[other]:  # seats that still play, in the order of their turns
            out[active], out[5 + active] = 0.5 + game.left[other] / 8, squash((score - game.scores[other]) / 12)
            if active == 0:
                out[10 + min(game.left[other] + 0, 5) - 1] = 1
                out[15] = squash((left - game.left[other]) / 2)
            active += 1
        most_left, total = max(most_left, game.left[other]), total + game.scores[other]
        if game.scores[other] + 2 * game.left[other] > best:
            best, best_place = game.scores[other] + 2 * game.left[other], other
    out[16 + min(left + 0, 8) - 1] = 1
    out[24 + rules.players - 2] = 1
    out[29 + min(game.reserve + 0, 3)] = 1
    others = rules.players - 1
    out[33], out[34], out[35] = left / 8, game.reserve / 8, to_come / (6 * rules.players)
    out[36], out[37] = squash((left - most_left) / 2), (left - (to_come - left) / others) / 4
    out[38], out[39] = squash((score - total / others) / 12), squash((score - game.scores[best_place]) / 8)
    out[40], out[41] = 1.5 * squash((score + 2 * left - best) / (3 + to_come / 4)), game.left[best_place] / 8
    out[42], out[43], out[44] = game.laid > 0, game.laid / 2, active == 0
    out[45], out[46], out[47] = active == 1, min(to_come - left, 12) / 8, (to_come - left) % 4 / 2


@inner
def _write_licences(out: Array, game: Struct, rules: Struct) -> None:
    for licence in range(rules.licence_count):
        entry, holders = game.licences[licence], game.holders[licence]
        points, kind, measure = min(rules.points[entry] / 10, 3), rules.kind[entry], rules.measure[entry]
        if kind == FINAL:
            out[0] += rules.direction[entry] * points
        elif holders >> game.seat & 1:
            out[1] += points * (kind == ROAMING)
        elif holders == 0 or kind == ROAMING:
            out[2 + (kind == ROAMING) + (holders != 0)] += points
            is_high = rules.low[entry] > (0, 5, 3, 1, 0)[measure] or rules.direction[entry] > 0
            out[5 + (0, 1, 3, 5, 6)[measure] + is_high * (measure in (TOTAL, COLOUR_COUNT))] += points
    if rules.licence_count:
        nothing, rival = (0.0, 0.0, 0.0, 0.0, 0.0), 0.0
        for place in range(1, rules.players):
            rival = max(rival, final_standing(game, rules, seat_after(rules, game.seat, place), nothing))
        out[12], out[13] = final_standing(game, rules, game.seat, nothing) / 10, rival / 10


@inner
def _write_action(out: Array, game: Struct, rules: Struct, notes: Struct, turn: Struct) -> None:
    """Describe an action by the turn that stops after it."""
    row, slot = turn.row + 0, turn.actions[0] // ROWS
    card, catches = turn.cards[turn.length - 1], turn.length == CATCH
    colour = COLOUR_OF[card] + 0
    ends = ends_with(game, row, colour)
    if catches:  # The next row's colour is unknown; the row is described as if it were closed.
        ends = ends_with(game, row, NO_COLOUR)
    threat = _write_rows(out[OUTLOOK:], game, notes, ends, row, slot)
    if catches:
        instant, roaming, taken, final = licence_effects(game, rules, catch_of(turn.cards, card), game.laid + 1)
        out[_CATCH], out[_CATCH + 1], out[_CATCH + 2] = 1, turn.worth / 6, instant / 8
        out[_CATCH + 3], out[_CATCH + 4], out[_CATCH + 5] = roaming / 8, taken / 8, final / 4
        out[_CATCH + 6] = game.reserve == 0
    else:
        profile, length, worth = notes.profiles[ROWS], turn.length, turn.worth
        write_profile(profile, game, rules, notes.unseen, turn.cards, length, worth)
        own = write_outlook(out, game, profile, notes.by_colour, ends, row, length, worth, slot, notes.next_hand)
        threat = max(threat, own)
    if turn.count == 0:
        out[_CARD] = 1
    else:
        out[_CARD + 1], out[_CARD + 2] = (VALUE_OF[card] - 3.5) / 2, (turn.worth - game.worth[row]) / 4
        out[_CARD + 3], out[_CARD + 4] = _alike(game, slot) / 2, notes.profiles[row, TOP, colour] == 0
        out[_CARD + 5], out[_CARD + 6] = game.end[row] == colour, _colour_share(notes, colour)
        out[_CARD + 7] = turn.actions[1] == NO_ACTION
    _write_afterwards(out[_AFTER:], game, notes, ends, turn, threat)


@inner
def _write_afterwards(
    out: Array, game: Struct, notes: Struct, ends: tuple[int, int, int], turn: Struct, threat: float
) -> None:
    """Write who has a harmless card to lay after a turn, and what is left of the hand."""
    row, length, harmless = turn.row + 0, turn.length + 0, 0
    for colour in range(NO_COLOUR):
        harmless += notes.by_colour[colour] * (_shortest(game, may_follow(ends, colour), row, length) < 3)
    own_harmless = pips = high = colours = kinds = 0
    for slot in range(SLOTS):
        card = game.hands[game.seat, slot]
        if card != NO_CARD and not turn.slots >> slot & 1:
            own_harmless += _shortest(game, may_follow(ends, COLOUR_OF[card] + 0), row, length) < 3
            pips, high = pips + VALUE_OF[card], max(high, VALUE_OF[card])
            kinds += not colours >> COLOUR_OF[card] & 1
            colours |= 1 << COLOUR_OF[card]
    out[0], out[1] = 1.5 * threat, 2 * harmless / max(notes.by_colour[NO_COLOUR], 1) - 1
    out[2], out[3], out[4], out[5] = own_harmless / 2, pips / 10, high / 4, kinds / 2
    out[6] = game.left[game.seat] == turn.count


@inner
def _write_plan(out: Array, game: Struct, rules: Struct, notes: Struct, turn: Struct) -> None:
    """Note in an action's features where a turn that begins with it can lead."""
    out[_PLAN] = turn.count / 2
    if turn.length == CATCH - 1:
        out[_PLAN + 1] = max(out[_PLAN + 1], 1 - turn.worth / 12)
    if turn.length == CATCH:
        cards = catch_of(turn.cards, turn.cards[CATCH - 1])
        instant, roaming, taken, final = licence_effects(game, rules, cards, game.laid + turn.count)
        appeal = turn.worth + instant + 0.6 * roaming + final
        # Between equal catches the fewest cards decide, and then the licences: never the order of the slots.
        rank = appeal - 1e-4 * turn.count + 1e-6 * (instant + final) + 1e-9 * roaming + 1e-12 * taken
        if rank > notes.best_catch[turn.actions[0]]:
            notes.best_catch[turn.actions[0]] = rank
            out[_PLAN + 2], out[_PLAN + 3], out[_PLAN + 4] = 1, (appeal - 2 * turn.count) / 5, turn.count / 2
            out[_PLAN + 5], out[_PLAN + 6], out[_PLAN + 7] = (instant + final) / 8, roaming / 8, taken / 8
