"""The public past of a game."""

import numpy as np

from fatfish_env.cards import CARDS, COLOUR_OF, VALUE_OF
from fatfish_env.engine.compiler import inner, int64, lean_kernel, uint8
from fatfish_env.engine.numba_engine.table import seat_after
from fatfish_env.engine.state import Struct
from fatfish_env.engine.threads import run_split
from fatfish_env.layout import PADDING_TOKEN, STARTER_SEAT, TOKEN_COLUMNS
from fatfish_env.rules import MAX_PLAYERS, ROWS
from fatfish_env.utils.arrays import Array

_COLUMNS = len(TOKEN_COLUMNS)


@inner
def history_entry(game: Struct, nth: int) -> tuple[int, int, int, int]:
    """Return, for the nth card laid, how many went before it in its turn, the seat, the row and the card."""
    rest, card = divmod(int64(np.uint16(game.history[nth])), CARDS)
    rest, row = divmod(rest, ROWS)
    laid_before, seat = divmod(rest, MAX_PLAYERS)
    return laid_before, seat, row, card


def history_tokens(states: Array, packed_rules: Array, seats: Array, lengths: Array, width: int) -> Array:
    """Return (games, width, columns): a token for the latest of the `lengths` cards that each game has shown."""
    tokens = np.empty((len(states), width, _COLUMNS), np.int64)
    run_split(
        _history_tokens, 1024, (states, seats, lengths, tokens, np.empty((len(states), ROWS), np.int8)), packed_rules
    )
    return tokens


@lean_kernel
def _history_tokens(
    states: Array, seats: Array, lengths: Array, tokens: Array, row_lengths: Array, packed_rules: Array
) -> None:
    rules = packed_rules[0]
    width = tokens.shape[1]
    for index in range(len(states)):
        game = states[index]
        out = tokens[index]
        row_length = row_lengths[index]
        position = min(width - lengths[index], 0)
        starter = rules.cards_each * rules.players
        for row in range(rules.rows):
            _write_token(out, position, rules, game.deck[starter], int64(STARTER_SEAT), row, int64(0), int64(0))
            position += 1
            starter += 1
            row_length[row] = 1
        for nth in range(game.played):
            laid_before, seat, row, card = history_entry(game, nth)
            seat = seat_after(rules, seat, rules.players - seats[index])
            _write_token(out, position, rules, card, seat, row, int64(row_length[row]), laid_before + 1)
            position += 1
            row_length[row] += 1
            if row_length[row] == rules.catch_size and starter < rules.deal_size:
                _write_token(out, position, rules, game.deck[starter], int64(STARTER_SEAT), row, int64(0), int64(0))
                position += 1
                starter += 1
                row_length[row] = 1
        for padded in range(position, width):
            for column in range(_COLUMNS):
                out[np.uint64(padded), column] = PADDING_TOKEN[column]


@inner
def _write_token(
    out: Array, position: int, rules: Struct, card: int, seat: int, row: int, place: int, laid: int
) -> None:
    """Write the columns in the order of `TOKEN_COLUMNS`. A negative `position` is a card too old for the width."""
    if position >= 0:
        token = out[position]
        token[0] = card
        token[1] = COLOUR_OF[uint8(card)]
        token[2] = VALUE_OF[uint8(card)]
        token[3] = seat
        token[4] = row
        token[5] = place
        token[6] = laid
        token[7] = place == rules.catch_size - 1
