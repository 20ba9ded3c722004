"""The observation of one seat in each game; `layout` names its parts.

The batch is the last axis here, so that every operation runs along long, contiguous lines.
"""

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, COLOUR_OF, COLOURS, NO_CARD, VALUE_OF, VALUES
from fatfish_env.engine.numpy_engine.catches import licence_gain, split, worth_change
from fatfish_env.engine.numpy_engine.lines import batch_last, get_lines
from fatfish_env.engine.state import FINAL, Struct
from fatfish_env.layout import AT, PARTS, SCALES, observation_layout, observation_size
from fatfish_env.rules import CATCH, MAX_PLAYERS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_CHUNK, _BLOCK = 4096, 256
"""How many games are computed at a time, and how many are transposed at a time, to stay in the processor's cache."""
_SLICES = observation_layout(licence_block=True)
_SEATS = np.arange(MAX_PLAYERS, dtype=np.int8)[:, None]
_ACTION_BITS = 1 << np.arange(END_TURN, dtype=np.int16).reshape(SLOTS, ROWS, 1)
_COLOURS = np.arange(len(COLOURS), dtype=np.int8)[:, None]


def observe(states: Array, packed_rules: Array, seats: Array, licence_block: bool) -> Array:
    """Return the observation of one seat in each game."""
    observations = np.empty((len(states), observation_size(licence_block)), np.float32)
    write_observations(observations, states, packed_rules, seats)
    return observations


def write_observations(observations: Array, states: Array, packed_rules: Array, seats: Array) -> None:
    """Fill `observations`, whose width says whether they have the licence block."""
    size = observations.shape[1]
    licence_block = size > AT.licences
    for low in range(0, len(states), _CHUNK):
        chunk = slice(low, low + _CHUNK)
        # Without licences only the scores outgrow a byte, and bytes halve the work of transposing.
        dtype = np.int16 if packed_rules["licence_count"].item() else np.int8
        out, around = observations[chunk], _around(packed_rules[0], seats[chunk])
        numbers = _whole_numbers(states[chunk], packed_rules[0], around, licence_block, dtype)
        for first in range(0, len(out), _BLOCK):
            block = slice(first, first + _BLOCK)
            np.multiply(numbers[:, block].T.copy(), SCALES[:size], out=out[block])
        scores = _by_seat(states["scores"][chunk], around)
        out[:, AT.scores : AT.scores + len(around)] = (scores * SCALES[AT.scores]).T


def _around(rules: Struct, seats: Array) -> Array:
    """Return (players, games): the seats, counted from the observer."""
    around = _SEATS[: rules["players"]] + seats
    return np.asarray(around - rules["players"] * (around >= rules["players"]))


def _by_seat(field: Array, around: Array) -> Array:
    return batch_last(field).take(around * np.intp(len(field)) + np.arange(len(field)))


def _whole_numbers(states: Array, rules: Struct, around: Array, licence_block: bool, dtype: type) -> Array:
    """Return (size, games): everything but the scores."""
    count, players, seats = len(states), len(around), around[0]
    every = np.arange(count)
    # Spare columns keep the lines from lying a power of two apart, which makes transposing slow.
    numbers: Array = np.zeros((observation_size(licence_block), count + 64), dtype)[:, :count]
    names = observation_layout(licence_block=licence_block)
    part = {name: numbers[_SLICES[name]].reshape(*PARTS[name].shape, count) for name in names}

    hand, length = batch_last(get_lines(states["hands"], every, seats)), batch_last(states["length"])
    _write_cards(part["hand"], hand)
    rows = batch_last(states["rows"])
    from_the_end = np.full_like(rows, NO_CARD)
    for last in range(CATCH - 1):
        from_the_end[:, : last + 1] += (length == last + 1)[:, None] * (rows[:, last::-1] - NO_CARD)
    _write_cards(part["rows"], from_the_end)
    part["row_length"][:], part["row_worth"][:] = length, states["worth"].T
    part["turn_row"][:] = states["row"].copy() == _SEATS[:ROWS]
    for name in ("laid", "mistakes", "reserve"):
        part[name][:] = states[name]
    in_hand = (hand[:, None] == np.arange(CARDS, dtype=np.int8)[:, None]).view(np.int8).sum(0, dtype=np.int8)
    part["unseen"][:] = batch_last(states["face_down"]) - in_hand

    part["seats"][:players] = 1
    part["on_turn"][:players] = around == states["seat"].copy()
    part["fiasco"][:players] = around == states["fiasco"].copy()
    part["cards_left"][:players] = _by_seat(states["left"], around)

    _write_what_if(part["what_if"], states, rules, seats, hand, length)
    if licence_block and rules["licence_count"]:
        _write_licences(part, states, rules, around)
    return numbers


def _write_cards(out: Array, cards: Array) -> None:
    colours = cards // VALUES
    out[..., :-1, :] = (colours[..., None, :] == _COLOURS).view(np.int8)
    out[..., -1, :] = (cards - VALUES * colours + 1) * (cards != NO_CARD)


def _write_what_if(out: Array, states: Array, rules: Struct, seats: Array, hand: Array, length: Array) -> None:
    legal, change, catches, worth, gain = out.reshape(SLOTS, ROWS, *out.shape[1:]).transpose(2, 0, 1, 3)
    bits = states["legal"] * (states["seat"] == seats)
    legal[:] = bits & _ACTION_BITS != 0
    tops, row_worth = batch_last(states["highest"]), batch_last(states["worth"])
    highest = ((COLOUR_OF.take(hand)[:, None, None] == _COLOURS).view(np.int8) * tops).sum(2, dtype=np.int8)
    change[:] = legal * worth_change(highest, VALUE_OF.take(hand)[:, None])
    catches[:] = is_catch = (legal == 1) & (length == rules["catch_size"] - 1)

    # The last card counts as any other does, unless the catch has one colour or may win licences.
    special = is_catch if rules["licence_count"] else is_catch & (highest == tops.sum(1, dtype=np.int8))
    slots, rows, games = where = np.unravel_index(np.flatnonzero(special), special.shape)
    cards = np.column_stack([get_lines(states["rows"], games, rows), hand[slots, games]])
    change[where] = split(cards).worth - row_worth[rows, games]
    worth[:] = catches * (row_worth + change)
    if rules["licence_count"]:
        gain[where] = licence_gain(states, rules, games, cards, states["laid"][games] + 1)


def _write_licences(part: dict[str, Array], states: Array, rules: Struct, around: Array) -> None:
    count, players = rules["licence_count"], rules["players"]
    places, holders = batch_last(states["licences"][:, :count]), batch_last(states["holders"][:, :count])
    part["licences"][:count] = (rules["traits"] * PARTS["licences"].divisor).astype(np.int8)[places].transpose(0, 2, 1)
    part["licence_holders"][:count, :players] = holders[:, None] >> around & 1
    part["licence_figures"][:] = states["figure"].T
    tallies = states["tallies"][np.arange(len(states)), around, rules["measure"][places][:, None]]
    part["licence_tallies"][:count, :players] = tallies * (rules["kind"][places] == FINAL)[:, None]
