"""What a picture shows: the table as one seat sees it, or with every hand open, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from fatfish_env.batch import Batch
from fatfish_env.cards import Card, cards_of
from fatfish_env.errors import ArgumentError, escaped, shown
from fatfish_env.licences import TALLIES, Licence
from fatfish_env.public import PublicState
from fatfish_env.rules import NOBODY
from fatfish_env.utils.checks import whole_number


@runtime_checkable
class Drawable(Protocol):
    """One game, such as a `Game`."""

    def to_games(self) -> Batch:
        """Return the game as a batch of one."""


@dataclass(frozen=True)
class VisibleSeat:
    """One player. A card that the viewer may not see is None."""

    name: str
    hand: tuple[Card | None, ...]
    pile: int
    score: int
    catches: int
    plus: int
    minus: int
    is_on_turn: bool
    wins: bool


@dataclass(frozen=True)
class VisibleRow:
    """An open row, a closed one (without cards) or a catch. Its last `fresh` cards were laid in the latest turn."""

    cards: tuple[Card, ...]
    worth: int
    fresh: int = 0


@dataclass(frozen=True)
class VisibleLicence:
    """A licence, its holders, and its `standing`: in words, the figures that a seat must beat to get it, if any."""

    licence: Licence
    holders: tuple[int, ...]
    standing: str


class VisibleTable:
    """What `seat` sees of a game, or with None what an onlooker of all hands sees. `names` says who sits where."""

    def __init__(self, game: Drawable, seat: int | None = None, names: Sequence[str] | None = None) -> None:
        if not isinstance(game, Drawable):
            raise ArgumentError(f"only a Game can be drawn, not {shown(game)}; Game.from_games takes one from a batch")
        games = game.to_games()
        self.rules = games.rules
        players = self.rules.players
        if seat is not None:
            whole_number("seat", seat, 0, players - 1)
        names = [""] * players if names is None else names
        if isinstance(names, str) or len(names) != players:
            raise ArgumentError(f"names must list one name for each of the {players} seats, not {shown(names)}")
        self.status = _status(games)
        self.rows = _rows(games)
        self.seats = [_seat(games, each, name, is_open=seat in (None, each)) for each, name in enumerate(names)]
        self.reserve = int(games.reserve[0])
        self.fiasco = int(games.fiasco[0])  # its holder, or NOBODY
        self.licences = [_licence(games, place) for place in range(self.rules.licence_count)]
        self.last_catch, self.last_catcher = _last_catch(games)


def seats_text(seats: Sequence[int]) -> str:
    """Return ``seat 1`` or ``seats 0, 2``."""
    return f"{'seats' if len(seats) > 1 else 'seat'} {', '.join(map(str, seats))}"


def _status(table: PublicState) -> str:
    if not table.done[0]:
        return f"Seat {table.current_player[0]} to play"
    winners = np.flatnonzero(table.win_shares[0]).tolist()
    return f"Game over: {seats_text(winners)} {'wins' if len(winners) == 1 else 'share the win'}"


def _seat(games: Batch, seat: int, name: str, is_open: bool) -> VisibleSeat:
    hand = cards_of(games.hands[0, seat])  # Gaps are closed, since the slot that a card came from is secret.
    tally = dict(zip(TALLIES, games.tallies[0, seat].tolist(), strict=True))
    return VisibleSeat(
        name=escaped(str(name)),
        hand=hand if is_open else (None,) * len(hand),
        pile=int(games.cards_left[0, seat]) - len(hand),
        score=int(games.scores[0, seat]),
        catches=tally["catches"],
        plus=tally["plus_points"],
        minus=tally["minus_points"],
        is_on_turn=bool(games.current_player[0] == seat),
        wins=bool(games.win_shares[0, seat]),
    )


def _licence(table: PublicState, place: int) -> VisibleLicence:
    licence = table.rules.licence_pool[table.licences[0, place]]
    holders = tuple(np.flatnonzero(table.licence_holders[0, place]).tolist())
    standing = ""
    if licence.kind == "final":
        standing = f"by seat: {', '.join(map(str, table.tallies[0, :, TALLIES.index(licence.measure)]))}"
        if not holders and len(leaders := licence.leaders(table.tallies[0])) < table.rules.players:
            standing += f"; {seats_text(leaders)} {'leads' if len(leaders) == 1 else 'lead'}"
    elif licence.record and holders:
        standing = f"to beat: {table.licence_figures[0, place]}"
    return VisibleLicence(licence, holders, standing)


def _rows(table: PublicState) -> list[VisibleRow]:
    history = table.history
    count = table.rules.rows
    latest = (history.turn[0] == history.turn.max()) & (history.seat[0] != NOBODY)
    if history.catches[0, latest].any():  # The catch has taken those cards.
        latest[:] = False
    fresh = np.bincount(history.row[0, latest], minlength=count).tolist()
    return [VisibleRow(cards_of(table.rows[0, row]), int(table.row_worths[0, row]), fresh[row]) for row in range(count)]


def _last_catch(table: PublicState) -> tuple[VisibleRow | None, int]:
    catches = table.catches()
    if (last := np.count_nonzero(catches.seat[0] != NOBODY) - 1) < 0:
        return None, NOBODY
    return VisibleRow(cards_of(catches.cards[0, last]), int(catches.worth[0, last])), int(catches.seat[0, last])
