"""The public past of a game: the cards that were laid, the starters, and the catches that they made."""

from typing import NamedTuple

import numpy as np

from fatfish_env.cards import COLOUR_OF, NO_CARD, VALUE_OF
from fatfish_env.engine.numpy_engine.catches import split
from fatfish_env.engine.state import HISTORY_ENTRY, Struct
from fatfish_env.layout import PADDING_TOKEN, STARTER_SEAT
from fatfish_env.rules import CATCH, NO_ROW, NOBODY, ROWS
from fatfish_env.utils.arrays import Array


class History(NamedTuple):
    """The cards laid so far, in order. Each array is (games, players * cards_each), padded with -1, NO_CARD or False.

    Attributes:
        seat: Who laid the card.
        card: Its code.
        row: Where it went.
        turn: Its turn, counted from 0 over all seats.
        catches: Whether it caught the row.
    """

    seat: Array
    card: Array
    row: Array
    turn: Array
    catches: Array


class Catches(NamedTuple):
    """The catches so far, in order. Each array is (games, rules.catches), padded with -1, NO_CARD or 0.

    Attributes:
        seat: Who made the catch.
        row: Where it lay.
        cards: Its cards as they lay, along a further axis of `rules.catch_size`.
        worth: Its plus values less its minus values.
    """

    seat: Array
    row: Array
    cards: Array
    worth: Array


def history(states: Array, rules: Struct) -> History:
    """Return the cards laid so far."""
    return _laid_cards(states, rules)[0]


def _laid_cards(states: Array, rules: Struct) -> tuple[History, Array, Array]:
    """Return the history, each card's place in its row, and how many cards went before it in its turn."""
    entries = states["history"][:, : rules["cards_each"] * rules["players"]].astype(np.int64)
    laid_before, seat, row, card = np.unravel_index(entries, HISTORY_ENTRY)
    is_laid = np.arange(entries.shape[1]) < states["played"][:, None]
    earlier_on_row = sum((row == each).cumsum(1, dtype=np.int8) * (row == each) for each in range(ROWS)) - 1
    place = earlier_on_row % (rules["catch_size"] - 1) + 1
    laid = History(
        seat=np.where(is_laid, seat, NOBODY),
        card=np.where(is_laid, card, NO_CARD),
        row=np.where(is_laid, row, NO_ROW),
        turn=np.where(is_laid, (laid_before == 0).cumsum(1) - 1, -1),
        catches=is_laid & (place == rules["catch_size"] - 1),
    )
    return laid, place, laid_before


def starters(states: Array, rules: Struct) -> Array:
    """Return (games, rules.catches): the cards that have started rows, in order, padded with NO_CARD."""
    cards = states["deck"][:, rules["cards_each"] * rules["players"] : rules["deal_size"]].astype(np.int64)
    return np.where(np.arange(rules["catches"]) < rules["catches"] - states["reserve"][:, None], cards, NO_CARD)


def catches(states: Array, rules: Struct) -> Catches:
    """Return the catches so far."""
    laid, place, _ = _laid_cards(states, rules)
    count = len(states)
    first_rows = int(rules["rows"])
    size = int(rules["catch_size"])
    all_games = np.arange(count)
    next_starters = starters(states, rules)
    seats, rows = np.full((2, *next_starters.shape), NOBODY)
    caught = np.full((*next_starters.shape, CATCH), NO_CARD)
    lying = np.full((count, ROWS, CATCH), NO_CARD)
    lying[:, :first_rows, 0] = next_starters[:, :first_rows]
    catch_counts = np.zeros(count, int)
    next_starters = np.pad(next_starters[:, first_rows:], ((0, 0), (0, first_rows)), constant_values=NO_CARD)
    for nth in range(states["played"].max(initial=0)):
        lying[all_games, laid.row[:, nth], place[:, nth]] = laid.card[:, nth]
        games = np.flatnonzero(laid.catches[:, nth])
        row = laid.row[games, nth]
        where = (games, catch_counts[games])
        seats[where] = laid.seat[games, nth]
        rows[where] = row
        caught[where] = lying[games, row]
        lying[games, row, 0] = next_starters[where]
        catch_counts[games] += 1
    worth = split(caught.reshape(-1, CATCH)).worth.reshape(seats.shape)
    return Catches(seats, rows, caught[..., :size], worth.astype(np.int64))


def history_tokens(states: Array, packed_rules: Array, seats: Array, lengths: Array, width: int) -> Array:
    """Return (games, width, columns): a token for the latest of the `lengths` cards that each game has shown."""
    rules = packed_rules[0]
    laid, place, laid_before = _laid_cards(states, rules)
    tokens = np.tile(PADDING_TOKEN, (len(states), width, 1))
    first_rows = int(rules["rows"])
    dropped = np.maximum(lengths - width, 0)

    def write(games: Array, positions: Array, card: Array, *columns: Array | int) -> None:
        positions = positions - dropped[games]
        values = np.stack(np.broadcast_arrays(card, COLOUR_OF[card], VALUE_OF[card], *columns), axis=1)
        tokens[games[positions >= 0], positions[positions >= 0]] = values[positions >= 0]

    starter_cards = starters(states, rules)
    caught_before = laid.catches.cumsum(1) - laid.catches
    games, rows = np.indices((len(states), first_rows)).reshape(2, -1)
    write(games, rows, starter_cards[games, rows], STARTER_SEAT, rows, 0, 0, 0)

    positions = first_rows + np.arange(place.shape[1]) + np.minimum(caught_before, rules["reserve_size"])
    where = np.nonzero(laid.seat != NOBODY)
    games = where[0]
    seat = (laid.seat[where] - seats[games]) % rules["players"]
    columns = (seat, laid.row[where], place[where], laid_before[where] + 1, laid.catches[where])
    write(games, positions[where], laid.card[where], *columns)

    where = np.nonzero(laid.catches & (caught_before < rules["reserve_size"]))
    games = where[0]
    restarting = starter_cards[games, first_rows + caught_before[where]]
    write(games, positions[where] + 1, restarting, STARTER_SEAT, laid.row[where], 0, 0, 0)
    return tokens
