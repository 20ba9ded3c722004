"""Computes the scorer's features, which `columns` names. Only what the seat on turn may know is read."""

import numpy as np

from fatfish_agents.compiler import inner, kernel
from fatfish_agents.inputs.columns import ACTION, ACTION_FEATURES, TABLE, TABLE_FEATURES, Inputs, first_entries
from fatfish_agents.inputs.standing import licence_effects, licence_points, write_licences, write_seats
from fatfish_env import View
from fatfish_env.actions import ACTIONS, END_TURN, NO_ACTION, decode_action
from fatfish_env.cards import CARDS, COLOUR_OF, NO_CARD, NO_COLOUR, VALUE_OF, VALUES
from fatfish_env.engine.compiled import (
    MAX_TURNS,
    TURN,
    Struct,
    catch_of,
    count_unseen,
    ends_with,
    engine_arrays,
    highest_in,
    int64,
    is_on_turn,
    list_turns,
    may_follow,
    run_split,
    seat_after,
    uint8,
    worth_change,
)
from fatfish_env.rules import CATCH, NO_ROW, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

PROFILE = np.dtype(
    [
        ("missing", "i8"),  # cards that the row lacks for a catch
        ("worth", "i8"),
        ("colours", "i8"),  # how many differ
        ("top", "i8", (NO_COLOUR + 1,)),  # the top value of each colour, or 0
        # Sums over the unseen cards of each colour:
        ("gain", "i8", (NO_COLOUR,)),  # the worth that they would add, with licence points if they catch
        ("promising", "i8", (NO_COLOUR,)),  # how many would make the row promising
        ("promise", "i8", (NO_COLOUR,)),  # what the row would then promise
    ],
    align=True,
)
"""What the unseen cards would do to an open row."""
_MIN_PROMISE = 2
"""A row is promising if its worth, with a point for each card that it lacks, is above this."""
_CODES = np.arange(CARDS, dtype=np.int8)
NOTES = np.dtype(
    [
        ("unseen", "i8", (CARDS + 1,)),  # copies of each card
        ("by_colour", "i8", (NO_COLOUR,)),  # their sums
        ("all_unseen", "i8"),  # at least 1
        ("one_unseen", "f8"),  # the share of them that one card is
        ("next_hand", "i8"),  # cards in the hand of the next seat that has any
        ("profiles", PROFILE, (ROWS,)),
        ("played_row", PROFILE),  # as the action at hand leaves it
        ("rows_for", "i8", (NO_COLOUR + 1,)),  # after that action: a bit for each row on which a colour may go
        ("entries", "i8", (ACTIONS,)),  # where each legal action's features go
        ("best_catch", "f8", (ACTIONS,)),  # the rank of the best catch that begins with each action
    ],
    align=True,
)
"""Scratch space for one game."""
_NO_SLOT = SLOTS
_SLOT_OF = np.array([*(decode_action(action)[0] for action in range(END_TURN)), _NO_SLOT])
_SAFE_MISSING = 2
"""A card is safe if it may go on a row that lacks more cards than this, since it then leaves no row one short."""
_SORT_WEIGHTS = np.array([1e3, 2000.011, 3000.0173, 4000.0291, 160, 3.1, 1.7, 1.3, 1.1, 0.7, 0.53, 0.37, 0.29, 0.23])
"""Uneven, so that groups which differ do not tie."""


def compute_features(view: View) -> Inputs:
    """Return the features of the table and of each legal action; zeros where the view's seat is not on turn."""
    masks = view.action_mask()
    states, packed_rules = engine_arrays(view)
    starts = first_entries(masks)
    table = np.empty((len(view), TABLE_FEATURES), np.float32)
    actions = np.empty((starts[-1], ACTION_FEATURES), np.float32)
    run_split(_features, 64, (states, table.view(TABLE)[:, 0], starts[:-1]), actions.view(ACTION)[:, 0], packed_rules)
    return Inputs(table, actions, masks)


@kernel
def _features(states: Array, tables: Array, starts: Array, actions: Array, packed_rules: Array) -> None:
    turns = np.empty(MAX_TURNS, TURN)
    notes = np.zeros(1, NOTES)
    for index in range(len(states)):
        game = states[index]
        entry = starts[index]
        _clear(tables[index])
        for action in range(ACTIONS):
            if game.legal >> action & 1:
                _clear(actions[entry])
                notes[0].entries[action] = entry
                entry += 1
        if is_on_turn(game):
            _write_features(tables[index], actions, game, packed_rules[0], turns, notes[0])


@inner
def _clear(group: Struct) -> None:
    for place in range(len(group.numbers)):
        group.numbers[place] = 0


@inner
def _write_features(table: Struct, actions: Array, game: Struct, rules: Struct, turns: Array, notes: Struct) -> None:
    _take_notes(game, rules, notes)
    _note_ends(game, notes, NO_ROW, NO_COLOUR)
    _write_rows(table.rows, game, notes, NO_ROW, _NO_SLOT)
    _write_hand(table.hand, game, notes)
    write_seats(table.seats, game, rules)
    write_licences(table.licences, game, rules)
    first, stop = list_turns(game, rules, turns)
    for place in range(first, stop):
        turn = turns[np.uint64(place)]
        action = actions[np.uint64(notes.entries[uint8(turn.actions[0])])]
        if turn.count <= 1:
            _write_action(action, game, rules, notes, turn)
        _write_plan(action.plan, game, rules, notes, turn)


@inner
def _take_notes(game: Struct, rules: Struct, notes: Struct) -> None:
    count_unseen(game, notes.unseen)
    total = 0
    for colour in range(NO_COLOUR):
        notes.by_colour[colour] = 0
    for card in range(CARDS):
        notes.by_colour[COLOUR_OF[card]] += notes.unseen[card]
        total += notes.unseen[card]
    notes.all_unseen = max(total, 1)
    notes.one_unseen = 1 / max(total, 1)
    for row in range(ROWS):
        length = int64(game.length[row])
        worth = int64(game.worth[row])
        if length > 0:
            _write_profile(notes.profiles[row], game, rules, notes.unseen, game.rows[row], length, worth)
    for action in range(ACTIONS):
        notes.best_catch[action] = -np.inf
    notes.next_hand = 0
    for place in range(rules.players - 1, 0, -1):
        left = game.left[seat_after(rules, game.seat, place)]
        if left > 0:
            notes.next_hand = min(left, rules.hand_size)


@inner
def _write_profile(
    profile: Struct, game: Struct, rules: Struct, unseen: Array, cards: Array, length: int, worth: int
) -> None:
    """Write the `PROFILE` of an open row with these cards."""
    missing = rules.catch_size - length
    profile.missing = missing
    profile.worth = worth
    profile.colours = 0
    for colour in range(NO_COLOUR):
        top = highest_in(cards, colour)
        gain = 0
        promising = 0
        promises = 0
        for value in range(1, VALUES + 1):
            card = VALUES * colour + value - 1
            change = worth_change(top, value)
            if missing == 1 and rules.licence_count and unseen[card]:
                change += licence_points(game, rules, catch_of(cards, _CODES[card]))
            promise = worth + change + missing - 1
            copies = unseen[card] if promise > _MIN_PROMISE else 0
            gain += unseen[card] * change
            promising += copies
            promises += copies * promise
        profile.top[colour] = top
        profile.gain[colour] = gain
        profile.promising[colour] = promising
        profile.promise[colour] = promises
        profile.colours += top > 0


@inner
def _note_ends(game: Struct, notes: Struct, row: int, end: int) -> None:
    """Note where each colour may go, once a row ends in the colour `end`."""
    ends = ends_with(game, row, end)
    for colour in range(NO_COLOUR):
        notes.rows_for[colour] = may_follow(ends, colour)


@inner
def _write_rows(out: Array, game: Struct, notes: Struct, skipped: int, used_slot: int) -> float:
    """Write each open row but `skipped`, longest first, and return the greatest threat."""
    count = 0
    threat = 0.0
    for row in range(ROWS):
        if row != skipped and game.length[row] > 0:
            threat = max(threat, _write_row(out[np.uint64(count)], game, notes.profiles[row], notes, row, used_slot))
            count += 1
    _sort_groups(out, count)
    return threat


@inner
def _write_row(out: Struct, game: Struct, profile: Struct, notes: Struct, row: int, used_slot: int) -> float:
    """Write the `ROW` of an open row, as the next seat and this seat's other cards would find it.

    Return the threat that it is: what the next seat can expect from it.
    """
    may_go = forced = new_colours = gain = promising = promise = 0
    for colour in range(NO_COLOUR):
        goes = notes.rows_for[colour] >> row & 1
        unseen = notes.by_colour[colour]
        may_go += goes * unseen
        forced += (notes.rows_for[colour] == 1 << row) * unseen
        new_colours += goes * (profile.top[colour] == 0) * unseen
        gain += goes * profile.gain[colour]
        promising += goes * profile.promising[colour]
        promise += goes * profile.promise[colour]
    own_cards = 0
    own_gain = -VALUES
    for slot in range(SLOTS):
        card = uint8(game.hands[uint8(game.seat), slot])
        colour = uint8(COLOUR_OF[card])
        goes = (slot != used_slot) & notes.rows_for[colour] >> row
        own_cards += goes
        own_gain = max(own_gain, worth_change(profile.top[colour], VALUE_OF[card]) if goes else -VALUES)
    share = notes.one_unseen
    missing = profile.missing
    worth = profile.worth
    reach = _at_least(missing, (promising if missing == 1 else may_go) * share, notes.next_hand)
    threat = reach * promise / max(promising, 1) / 8
    out.length[uint8(CATCH - 1 - missing)] = 1
    out.worth = worth / 8
    out.colours = (profile.colours - 2) / 2
    out.may_follow = may_go * share * 2 - 1
    out.must_follow = forced * share * 3
    out.new_colours = new_colours * share * 2
    out.mean_gain = gain / max(may_go, 1) / 3
    out.reach = 1.5 * reach
    out.threat = 1.5 * threat
    out.own_cards = own_cards / 2
    out.own_catch = (own_cards >= missing) * (worth + own_gain + missing - 1) / 8
    return float(threat)


@inner
def _at_least(count: int, probability: float, tries: int) -> float:
    """Return the probability of `count` or more successes in up to four tries, from the two pairs of tries."""
    first = probability * (tries > 0)
    second = probability * (tries > 1)
    third = probability * (tries > 2)
    fourth = probability * (tries > 3)
    none = (1 - first) * (1 - second)  # the successes in the first pair
    one = first * (1 - second) + second * (1 - first)
    two = first * second
    some = 1 - (1 - third) * (1 - fourth)  # and those in the second
    both = third * fourth
    return (1 - none + none * some, two + one * some + none * both, two * some + one * both, two * both)[count - 1]


@inner
def _sort_groups(groups: Array, count: int) -> None:
    """Sort groups of features by a weighted sum of them, so that their order says nothing of rows or slots."""
    for last in range(1, count):
        for position in range(last, 0, -1):
            earlier = groups[np.uint64(position - 1)].numbers
            later = groups[np.uint64(position)].numbers
            lead = 0.0
            for place in range(len(later)):
                lead += _SORT_WEIGHTS[place] * (later[place] - earlier[place])
            if lead <= 0:
                break
            for place in range(len(later)):
                earlier[place], later[place] = later[place], earlier[place]


@inner
def _write_hand(hand: Array, game: Struct, notes: Struct) -> None:
    count = 0
    for slot in range(SLOTS):
        card = game.hands[game.seat, slot]
        if card != NO_CARD:
            out = hand[count]
            colour = int64(COLOUR_OF[card])
            new_to_rows = 0
            for row in range(ROWS):
                new_to_rows += game.length[row] * (game.highest[row, colour] == 0)
            out.held = 0.5
            out.same_colour = _others_of_colour(game, colour) / 2
            out.shortest_row = (CATCH - _most_missing(notes, colour, NO_ROW)) / (CATCH - 1)
            out.value = VALUE_OF[card] / 4
            out.new_to_rows = new_to_rows / 6
            out.colour_share = _colour_share(notes, colour)
            count += 1
    _sort_groups(hand, count)


@inner
def _others_of_colour(game: Struct, colour: int) -> int:
    """Return how many cards of a colour the hand has beyond one."""
    count = -1
    for slot in range(SLOTS):
        count += COLOUR_OF[uint8(game.hands[uint8(game.seat), slot])] == colour
    return count


@inner
def _colour_share(notes: Struct, colour: int) -> float:
    return float(notes.by_colour[uint8(colour)] / notes.all_unseen * 10 - 2)


@inner
def _most_missing(notes: Struct, colour: int, played_row: int) -> int:
    """Return how many cards the shortest row on which a colour may go lacks for a catch."""
    most = 0
    for row in range(ROWS):
        missing = notes.played_row.missing if row == played_row else notes.profiles[row].missing
        most = max(most, missing * (notes.rows_for[uint8(colour)] >> row & 1))
    return most


@inner
def _write_action(out: Struct, game: Struct, rules: Struct, notes: Struct, turn: Struct) -> None:
    """Describe an action by the turn that stops after it."""
    row = int64(turn.row)
    slot = _SLOT_OF[uint8(turn.actions[0])]
    length = int64(turn.length)
    card = uint8(turn.cards[length - 1])
    catches = length == rules.catch_size
    colour = int64(COLOUR_OF[card])
    _note_ends(game, notes, row, NO_COLOUR if catches else colour)  # The next starter is unknown: the row looks closed.
    threat = _write_rows(out.other_rows, game, notes, row, slot)
    if catches:
        instant, roaming, taken, final = licence_effects(game, rules, _cards_of(turn), game.laid + 1)
        out.catch.made = 1
        out.catch.worth = turn.worth / 6
        out.catch.instant = instant / 8
        out.catch.roaming = roaming / 8
        out.catch.taken = taken / 8
        out.catch.final = final / 4
        out.catch.closes_row = game.reserve == 0
    else:
        _write_profile(notes.played_row, game, rules, notes.unseen, turn.cards, length, int64(turn.worth))
        threat = max(threat, _write_row(out.row, game, notes.played_row, notes, row, slot))
    if turn.count == 0:
        out.card.ends_turn = 1
    else:
        out.card.value = (VALUE_OF[card] - 3.5) / 2
        out.card.gain = (turn.worth - game.worth[row]) / 4
        out.card.same_colour = _others_of_colour(game, colour) / 2
        out.card.new_to_row = game.highest[row, colour] == 0
        out.card.matches_end = game.end[row] == colour
        out.card.colour_share = _colour_share(notes, colour)
        out.card.turn_stops = turn.actions[1] == NO_ACTION
    _write_after(out.after, game, notes, turn, threat)


@inner
def _cards_of(catching: Struct) -> tuple[int, int, int, int, int]:
    return catch_of(catching.cards, catching.cards[CATCH - 1])


@inner
def _write_after(out: Struct, game: Struct, notes: Struct, turn: Struct, threat: float) -> None:
    """Write who has a safe card to lay after a turn, and what is left of the hand."""
    safe_colours = others_safe = 0
    for colour in range(NO_COLOUR):
        is_safe = _most_missing(notes, colour, int64(turn.row)) > _SAFE_MISSING
        safe_colours |= is_safe << colour
        others_safe += is_safe * notes.by_colour[colour]
    own_safe = total = highest = colours_seen = colours = 0
    for slot in range(SLOTS):
        card = uint8(NO_CARD if turn.slots >> slot & 1 else game.hands[uint8(game.seat), slot])
        colour = COLOUR_OF[card]
        own_safe += safe_colours >> colour & 1
        total += VALUE_OF[card]
        highest = max(highest, VALUE_OF[card])
        colours += (card != NO_CARD) & ~colours_seen >> colour
        colours_seen |= 1 << colour
    out.threat = 1.5 * threat
    out.others_safe = 2 * others_safe / notes.all_unseen - 1
    out.own_safe = own_safe / 2
    out.hand_total = total / 10
    out.hand_highest = highest / 4
    out.hand_colours = colours / 2
    out.last_card = game.left[uint8(game.seat)] == turn.count


@inner
def _write_plan(out: Struct, game: Struct, rules: Struct, notes: Struct, turn: Struct) -> None:
    """Note in an action's `PLAN` where a turn that begins with it leads. The turns come shortest first."""
    out.longest = turn.count / 2
    if turn.length == rules.catch_size - 1:
        out.leaves_one_short = max(out.leaves_one_short, 1 - turn.worth / 12)
    if turn.length == rules.catch_size:
        instant, roaming, taken, final = licence_effects(game, rules, _cards_of(turn), game.laid + turn.count)
        appeal = turn.worth + instant + 0.6 * roaming + final
        action = uint8(turn.actions[0])
        # Between equal catches the fewest cards decide, and then the licences: never the order of the slots.
        rank = appeal - 1e-4 * turn.count + 1e-6 * (instant + final) + 1e-9 * roaming + 1e-12 * taken
        if rank > notes.best_catch[action]:
            notes.best_catch[action] = rank
            out.catches = 1
            out.appeal = (appeal - 2 * turn.count) / 5
            out.cards = turn.count / 2
            out.lasting = (instant + final) / 8
            out.roaming = roaming / 8
            out.taken = taken / 8
