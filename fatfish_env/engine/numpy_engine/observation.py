"""The observation of one seat in each game; `layout` names its parts.

The batch is the last axis here, so that every operation runs along long, contiguous lines.
"""

import numpy as np

from fatfish_env.cards import CARDS, COLOUR_OF, COLOURS, NO_CARD, VALUE_OF, VALUES
from fatfish_env.engine.layout import PARTS, SCALES, observation_layout, observation_size
from fatfish_env.engine.numpy_engine.catches import licence_gain, split, worth_change
from fatfish_env.engine.state import CATCH, END_TURN, FINAL, ROWS, SLOTS, Array, Record
from fatfish_env.rules import MAX_PLAYERS

_CHUNK = 4096
"""Games observed at a time, so that the work stays in the processor's cache."""
_SLICES = observation_layout(licence_block=True)
_SEATS = np.arange(MAX_PLAYERS, dtype=np.int8)[:, None]
_COLOURS = np.arange(len(COLOURS), dtype=np.int8)[:, None]


def observe(states: Array, books: Array, seats: Array, licence_block: bool) -> Array:
    """Return the observation of one seat in each game."""
    size = observation_size(licence_block)
    observations = np.empty((len(states), size), np.float32)
    for low in range(0, len(states), _CHUNK):
        chunk = slice(low, low + _CHUNK)
        observations[chunk] = _whole_numbers(states[chunk], books[0], seats[chunk], licence_block).T
        observations[chunk] *= SCALES[:size]
    return observations


def _whole_numbers(states: Array, book: Record, seats: Array, licence_block: bool) -> Array:
    count, players = len(states), book["players"]
    every = np.arange(count)
    # A spare column keeps the lines from lying a power of two apart, which makes transposing slow.
    numbers = np.zeros((observation_size(licence_block), count + 16), np.int16)[:, :count]
    names = observation_layout(licence_block=licence_block)
    part = {name: numbers[_SLICES[name]].reshape(*PARTS[name].shape, count) for name in names}

    hand, length = states["hands"][every, seats].T.copy(), _lines(states["length"])
    _write_cards(part["hand"], hand)
    rows = _lines(states["rows"])
    from_the_end = np.full_like(rows, NO_CARD)
    for last in range(CATCH - 1):
        from_the_end[:, : last + 1] += (length == last + 1)[:, None] * (rows[:, last::-1] - NO_CARD)
    _write_cards(part["rows"], from_the_end)
    part["row_length"][:], part["row_worth"][:] = length, states["worth"].T
    part["turn_row"][:] = states["row"].copy() == _SEATS[:ROWS]
    for name in ("laid", "mistakes", "reserve"):
        part[name][:] = states[name]
    in_hand = (hand[:, None] == np.arange(CARDS, dtype=np.int8)[:, None]).sum(0, dtype=np.int8)
    part["unseen"][:] = states["face_down"].T - in_hand

    around = _SEATS[:players] + seats  # the seats, counted from the observer
    around -= players * (around >= players)
    part["seats"][:players] = 1
    part["on_turn"][:players] = around == states["seat"].copy()
    part["fiasco"][:players] = around == states["fiasco"].copy()
    part["cards_left"][:players] = states["left"][every, around]
    part["scores"][:players] = states["scores"][every, around]

    _write_what_if(part["what_if"], states, book, seats, hand, length)
    if licence_block and book["licence_count"]:
        _write_licences(part, states, book, around)
    return numbers


def _lines(field: Array) -> Array:
    """Return a copy of a field with the batch as its last axis."""
    return np.moveaxis(field, 0, -1).copy()


def _write_cards(out: Array, cards: Array) -> None:
    colours = cards // VALUES
    out[..., :-1, :] = colours[..., None, :] == _COLOURS
    out[..., -1, :] = (cards - VALUES * colours + 1) * (cards != NO_CARD)


def _write_what_if(out: Array, states: Array, book: Record, seats: Array, hand: Array, length: Array) -> None:
    legal, change, catches, worth, gain = out.reshape(SLOTS, ROWS, *out.shape[1:]).transpose(2, 0, 1, 3)
    bits = states["legal"] * (states["seat"] == seats)
    legal[:] = bits >> np.arange(END_TURN, dtype=np.int16).reshape(SLOTS, ROWS, 1) & 1
    has_colour = COLOUR_OF.take(hand)[:, None, None] == _COLOURS
    highest = (has_colour * _lines(states["highest"])).sum(2, dtype=np.int8)
    change[:] = legal * worth_change(highest, VALUE_OF.take(hand)[:, None])

    is_catch = (legal == 1) & (length == CATCH - 1)
    catches[:] = is_catch
    slots, rows, games = where = np.unravel_index(np.flatnonzero(is_catch), is_catch.shape)
    cards = np.column_stack([states["rows"][games, rows], hand[slots, games]])
    worth[where] = catch_worth = split(cards).worth
    change[where] = catch_worth - states["worth"][games, rows]
    if book["licence_count"]:
        gain[where] = licence_gain(states, book, games, cards, states["laid"][games] + 1)


def _write_licences(part: dict[str, Array], states: Array, book: Record, around: Array) -> None:
    count, players = book["licence_count"], book["players"]
    places, holders = _lines(states["licences"][:, :count]), _lines(states["holders"][:, :count])
    part["licences"][:count] = book["traits"][places].transpose(0, 2, 1)
    part["licence_holders"][:count, :players] = holders[:, None] >> around & 1
    part["licence_figures"][:] = states["figure"].T
    tallies = states["tallies"][np.arange(len(states)), around, book["measure"][places][:, None]]
    part["licence_tallies"][:count, :players] = tallies * (book["kind"][places] == FINAL)[:, None]
