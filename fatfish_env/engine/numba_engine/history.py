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
    """Return of the nth card laid: how many went before it in its turn, the seat, the row and the card."""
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
    rules, width = packed_rules[0], tokens.shape[1]
    for index in range(len(states)):
        game, out, lying = states[index], tokens[index], row_lengths[index]
        line, starter = min(width - lengths[index], 0), rules.cards_each * rules.players
        for row in range(rules.rows):
            _write_token(out, line, rules, game.deck[starter], int64(STARTER_SEAT), row, int64(0), int64(0))
            line, starter, lying[row] = line + 1, starter + 1, 1
        for nth in range(game.played):
            laid_before, seat, row, card = history_entry(game, nth)
            seat = seat_after(rules, seat, rules.players - seats[index])
            _write_token(out, line, rules, card, seat, row, int64(lying[row]), laid_before + 1)
            line, lying[row] = line + 1, lying[row] + 1
            if lying[row] == rules.catch_size and starter < rules.deal_size:
                _write_token(out, line, rules, game.deck[starter], int64(STARTER_SEAT), row, int64(0), int64(0))
                line, starter, lying[row] = line + 1, starter + 1, 1
        for empty in range(line, width):
            for column in range(_COLUMNS):
                out[np.uint64(empty), column] = PADDING_TOKEN[column]


@inner
def _write_token(out: Array, line: int, rules: Struct, card: int, seat: int, row: int, place: int, laid: int) -> None:
    """Write the columns in the order of `TOKEN_COLUMNS`. A negative line is a card too old for the width."""
    if line >= 0:
        token = out[line]
        token[0], token[1], token[2], token[3] = card, COLOUR_OF[uint8(card)], VALUE_OF[uint8(card)], seat
        token[4], token[5], token[6], token[7] = row, place, laid, place == rules.catch_size - 1
