"""The observation of one seat in each game; `fatfish_env.layout` names its parts.

This is half the time of self-play, so it is written for the processor. A mispredicted branch costs as much as fifty
sums, and so does a loop whose length varies between games. Hence the tables, and the loops of constant length.
"""

import numpy as np

from fatfish_env.cards import CARDS
from fatfish_env.engine.compiler import Shortcut, inner, int64, lean_kernel, uint8
from fatfish_env.engine.numba_engine.bits import lowest
from fatfish_env.engine.numba_engine.table import seat_after
from fatfish_env.engine.numba_engine.vectors import copy_numbers, put, scale_numbers
from fatfish_env.engine.numba_engine.what_if import write_what_if
from fatfish_env.engine.state import FINAL, MASKS, Struct
from fatfish_env.engine.threads import run_split
from fatfish_env.layout import AT, CARD_NUMBERS, CARD_SIZE, LICENCE_TRAITS, SCALES, observation_size
from fatfish_env.rules import CATCH, MAX_LICENCES, MAX_PLAYERS, NOBODY, ROWS, SLOTS
from fatfish_env.utils.arrays import Array

_BASE_SIZE, _FULL_SIZE = observation_size(False), observation_size(True)
_AFTER_CARDS, _AFTER_TRAITS = _BASE_SIZE - AT.row_length, _FULL_SIZE - AT.licence_holders
_ZEROS = np.zeros(_FULL_SIZE, np.float32)

_PADDED_CARD = 8
"""A card is copied with two zeros after it, which makes one whole vector. What comes next overwrites them."""
_CARD_NUMBERS = np.pad(CARD_NUMBERS, ((0, 0), (0, _PADDED_CARD - CARD_SIZE)))
_SEAT_FLAGS = np.ascontiguousarray(MASKS[: 1 << MAX_PLAYERS, :MAX_PLAYERS], np.float32)
"""For every set of seats, as bits: 1 for each seat that it has."""


def observe(states: Array, packed_rules: Array, seats: Array, licence_block: bool) -> Array:
    """Return the observation of one seat in each game."""
    observations = np.empty((len(states), observation_size(licence_block)), np.float32)
    if len(states) == 1:
        _observe_one.call(states, seats, observations, packed_rules)
    else:
        run_split(_observe, 4096, (states, seats, observations), packed_rules)
    return observations


@lean_kernel
def _observe(states: Array, seats: Array, observations: Array, packed_rules: Array) -> None:
    for index in range(len(states)):
        write_observation(observations[index], states[index], packed_rules[0], int64(uint8(seats[index])))


_observe_one = Shortcut(_observe)


@inner
def write_observation(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    """Write a seat's observation. The length of `out` says whether it has the licence block."""
    _write_cards(out, game, seat)
    copy_numbers(out, AT.row_length, _ZEROS, _AFTER_CARDS)
    _write_table(out, game, seat)
    _write_seats(out, game, rules, seat)
    if game.seat == seat:
        write_what_if(out, game, rules, seat)
    if len(out) > _BASE_SIZE:
        _write_licences(out, game, rules, seat)


@inner
def _write_cards(out: Array, game: Struct, seat: int) -> None:
    for slot in range(SLOTS):
        copy_numbers(out, AT.hand + CARD_SIZE * slot, _CARD_NUMBERS[uint8(game.hands[seat, slot])], _PADDED_CARD)
    for row in range(ROWS):
        length = game.length[row]
        for place in range(CATCH - 1):  # from the end; counting on round the row gives its empty places
            card = uint8(game.rows[row, (length - 1 - place) % (CATCH - 1)])
            copy_numbers(out, AT.rows + CARD_SIZE * ((CATCH - 1) * row + place), _CARD_NUMBERS[card], _PADDED_CARD)


@inner
def _write_table(out: Array, game: Struct, seat: int) -> None:
    scale_numbers(out, AT.row_length, game.length, ROWS, SCALES[AT.row_length])
    scale_numbers(out, AT.row_worth, game.worth, ROWS, SCALES[AT.row_worth])
    put(out, AT.turn_row, max(game.row, 0), min(game.laid, 1))
    put(out, AT.laid, int64(0), game.laid)
    put(out, AT.mistakes, int64(0), game.mistakes)
    put(out, AT.reserve, int64(0), game.reserve)
    scale_numbers(out, AT.unseen, game.face_down, CARDS, SCALES[AT.unseen])
    for slot in range(SLOTS):  # NO_CARD falls on the first of the seats, which are written next.
        out[AT.unseen + uint8(game.hands[seat, slot])] -= SCALES[AT.unseen]


@inner
def _write_seats(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    players = int64(rules.players)
    copy_numbers(out, AT.seats, _SEAT_FLAGS[uint8((1 << players) - 1)], MAX_PLAYERS)
    for place in range(MAX_PLAYERS):
        if place < players:
            other = seat_after(rules, seat, place)
            put(out, AT.cards_left, place, game.left[other])
            put(out, AT.scores, place, game.scores[other])
    if game.seat != NOBODY:
        out[AT.on_turn + seat_after(rules, int64(game.seat), players - seat)] = 1
    if game.fiasco != NOBODY:
        out[AT.fiasco + seat_after(rules, int64(game.fiasco), players - seat)] = 1


@inner
def _write_licences(out: Array, game: Struct, rules: Struct, seat: int) -> None:
    players = int64(rules.players)
    copy_numbers(out, AT.licence_holders, _ZEROS, _AFTER_TRAITS)
    scale_numbers(out, AT.licence_figures, game.figure, MAX_LICENCES, SCALES[AT.licence_figures])
    for licence in range(rules.licence_count, MAX_LICENCES):
        copy_numbers(out, AT.licences + LICENCE_TRAITS * licence, _ZEROS, LICENCE_TRAITS)
    finals = 0
    for licence in range(rules.licence_count):
        entry, holders = uint8(game.licences[licence]), int64(game.holders[licence])
        copy_numbers(out, AT.licences + LICENCE_TRAITS * licence, rules.traits[entry], LICENCE_TRAITS)
        from_seat = (holders | holders << players) >> seat & (1 << players) - 1
        copy_numbers(out, AT.licence_holders + MAX_PLAYERS * licence, _SEAT_FLAGS[uint8(from_seat)], MAX_PLAYERS)
        finals |= (rules.kind[entry] == FINAL) << licence
    while finals:
        licence = lowest(finals)
        finals &= finals - 1
        measure = uint8(rules.measure[uint8(game.licences[licence])])
        for place in range(MAX_PLAYERS):
            if place < players:
                tally = game.tallies[seat_after(rules, seat, place), measure]
                put(out, AT.licence_tallies, MAX_PLAYERS * licence + place, tally)
