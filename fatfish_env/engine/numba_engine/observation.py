"""The observation of one seat in each game; `layout` names its parts."""

import numpy as np

from fatfish_env.cards import CARDS, COLOUR_OF, NO_CARD, VALUE_OF
from fatfish_env.engine.compiler import inner, kernel
from fatfish_env.engine.layout import AT, CARD_SIZE, SCALES, WHAT_IF_SIZE, observation_size
from fatfish_env.engine.numba_engine.catches import catch_of, licence_gain, split, worth_change
from fatfish_env.engine.numba_engine.chance import lowest
from fatfish_env.engine.state import CATCH, END_TURN, FINAL, LICENCE_TRAITS, ROWS, SLOTS, Array, Record
from fatfish_env.engine.threads import run_split
from fatfish_env.rules import MAX_PLAYERS

_CARD_NUMBERS = np.column_stack([COLOUR_OF[:, None] == np.arange(CARD_SIZE - 1), VALUE_OF]).astype(np.float32)


def observe(states: Array, books: Array, seats: Array, licence_block: bool) -> Array:
    """Return the observation of one seat in each game."""
    observations = np.empty((len(states), observation_size(licence_block)), np.float32)
    run_split(_observe, 1024, (states, seats, observations), books)
    return observations


@kernel
def _observe(states: Array, seats: Array, observations: Array, books: Array) -> None:
    book, size = books[0], observations.shape[1]
    for index in range(len(states)):
        game, seat, out = states[index], seats[index], observations[index]
        for place in range(size):
            out[place] = 0
        _write_table(out, game, book, seat)
        if game.seat == seat:
            _write_what_if(out, game, book)
        if size > AT.licences:
            _write_licences(out, game, book, seat)
        for place in range(size):
            out[place] *= SCALES[place]


@inner
def _write_table(out: Array, game: Record, book: Record, seat: int) -> None:
    for card in range(CARDS):
        out[AT.unseen + card] = game.face_down[card]
    for slot in range(SLOTS):
        card = game.hands[seat, slot]
        _write_card(out, AT.hand + CARD_SIZE * slot, card)
        out[AT.unseen + card] -= card != NO_CARD
    for row in range(ROWS):
        length = game.length[row]
        for place in range(CATCH - 1):  # from the end; counting on round the row gives its empty places
            card = game.rows[row, (length - 1 - place) % (CATCH - 1)]
            _write_card(out, AT.rows + CARD_SIZE * ((CATCH - 1) * row + place), card)
        out[AT.row_length + row], out[AT.row_worth + row] = length, game.worth[row]
        out[AT.turn_row + row] = game.row == row
    out[AT.laid], out[AT.mistakes], out[AT.reserve] = game.laid, game.mistakes, game.reserve
    for place in range(book.players):
        other = seat_after(book, seat, place)
        out[AT.seats + place] = 1
        out[AT.on_turn + place], out[AT.fiasco + place] = game.seat == other, game.fiasco == other
        out[AT.cards_left + place], out[AT.scores + place] = game.left[other], game.scores[other]


@inner
def seat_after(book: Record, seat: int, places: int) -> int:
    """Return the seat that sits some places, fewer than the players, after this one."""
    return int(seat + places - book.players * (seat + places >= book.players))


@inner
def _write_card(out: Array, start: int, card: int) -> None:
    for place in range(CARD_SIZE):
        out[start + place] = _CARD_NUMBERS[card, place]


@inner
def _write_what_if(out: Array, game: Record, book: Record) -> None:
    waiting = game.legal & ~(1 << END_TURN)
    while waiting:
        action = lowest(waiting)
        waiting &= waiting - 1
        card, row = game.hands[game.seat, action // ROWS], action % ROWS
        start = AT.what_if + WHAT_IF_SIZE * action
        out[start] = 1
        if game.length[row] < CATCH - 1:
            out[start + 1] = worth_change(game.highest[row, COLOUR_OF[card]], VALUE_OF[card])
        else:
            cards = catch_of(game.rows[row], card)
            catch = split(cards)
            out[start + 1], out[start + 2], out[start + 3] = catch.worth - game.worth[row], 1, catch.worth
            out[start + 4] = licence_gain(game, book, cards, catch, game.laid + 1)


@inner
def _write_licences(out: Array, game: Record, book: Record, seat: int) -> None:
    for licence in range(book.licence_count):
        entry = game.licences[licence]
        for trait in range(LICENCE_TRAITS):
            out[AT.licences + LICENCE_TRAITS * licence + trait] = book.traits[entry, trait]
        out[AT.licence_figures + licence] = game.figure[licence]
        for place in range(book.players):
            other = seat_after(book, seat, place)
            out[AT.licence_holders + MAX_PLAYERS * licence + place] = game.holders[licence] >> other & 1
            if book.kind[entry] == FINAL:
                out[AT.licence_tallies + MAX_PLAYERS * licence + place] = game.tallies[other, book.measure[entry]]
