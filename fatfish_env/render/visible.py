"""What a picture shows: the table as one seat sees it, or with every hand open, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from fatfish_env.cards import Card, cards_of
from fatfish_env.errors import ArgumentError, escaped, shown
from fatfish_env.games import Games
from fatfish_env.licences import TALLIES, Licence
from fatfish_env.rules import NOBODY, Rules
from fatfish_env.utils.checks import whole_number
from fatfish_env.view import View


@runtime_checkable
class Drawable(Protocol):
    """One game, such as a `Game`."""

    def to_games(self) -> Games:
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


@dataclass(frozen=True)
class VisibleTable:
    """Everything that a picture shows. `fiasco` and `last_catcher` are seat numbers, or NOBODY."""

    rules: Rules
    status: str
    rows: tuple[VisibleRow, ...]
    seats: tuple[VisibleSeat, ...]
    reserve: int
    fiasco: int
    licences: tuple[VisibleLicence, ...]
    last_catch: VisibleRow | None
    last_catcher: int


def visible_table(game: Drawable, seat: int | None = None, names: Sequence[str] | None = None) -> VisibleTable:
    """Return what `seat` sees, or with None what an onlooker of all hands sees. `names` says who sits where."""
    if not isinstance(game, Drawable):
        raise ArgumentError(f"only a Game can be drawn, not {shown(game)}; Game.from_games takes one from a batch")
    games = game.to_games()
    rules = games.rules
    view = games.view(None if seat is None else whole_number("seat", seat, 0, rules.players - 1))
    if names is not None and (isinstance(names, str) or len(names) != rules.players):
        raise ArgumentError(f"names must list one name for each of the {rules.players} seats, not {shown(names)}")
    winners = np.flatnonzero(view.win_shares[0]).tolist()
    seats = []
    for each, slots in enumerate(games.hands[0]):
        hand = cards_of(slots)  # Gaps are closed, since the slot that a card came from is secret.
        tally = dict(zip(TALLIES, view.tallies[0, each].tolist(), strict=True))
        seats.append(
            VisibleSeat(
                name="" if names is None else escaped(str(names[each])),
                hand=tuple(card if seat in (None, each) else None for card in hand),
                pile=int(view.cards_left[0, each]) - len(hand),
                score=int(view.scores[0, each]),
                catches=tally["catches"],
                plus=tally["plus_points"],
                minus=tally["minus_points"],
                is_on_turn=each == int(view.current_player[0]),
                wins=each in winners,
            )
        )
    return VisibleTable(
        rules,
        _status(view, winners),
        _rows(view),
        tuple(seats),
        int(view.reserve[0]),
        int(view.fiasco[0]),
        tuple(_licence(rules.licence_pool[index], place, view) for place, index in enumerate(view.licences[0])),
        *_last_catch(view),
    )


def seats_text(seats: Sequence[int]) -> str:
    """Return ``seat 1`` or ``seats 0, 2``."""
    return f"{'seats' if len(seats) > 1 else 'seat'} {', '.join(map(str, seats))}"


def _status(view: View, winners: list[int]) -> str:
    if not view.done[0]:
        return f"Seat {view.current_player[0]} to play"
    return f"Game over: {seats_text(winners)} {'wins' if len(winners) == 1 else 'share the win'}"


def _licence(licence: Licence, place: int, view: View) -> VisibleLicence:
    holders = tuple(np.flatnonzero(view.licence_holders[0, place]).tolist())
    standing = ""
    if licence.kind == "final":
        standing = f"by seat: {', '.join(map(str, view.tallies[0, :, TALLIES.index(licence.measure)]))}"
        if not holders and len(leaders := licence.leaders(view.tallies[0])) < view.rules.players:
            standing += f"; {seats_text(leaders)} {'leads' if len(leaders) == 1 else 'lead'}"
    elif licence.record and holders:
        standing = f"to beat: {view.licence_figures[0, place]}"
    return VisibleLicence(licence, holders, standing)


def _rows(view: View) -> tuple[VisibleRow, ...]:
    history = view.history
    count = view.rules.rows
    latest = (history.turn[0] == history.turn.max()) & (history.seat[0] != NOBODY)
    if history.catches[0, latest].any():  # The catch has taken those cards.
        latest[:] = False
    fresh = np.bincount(history.row[0, latest], minlength=count)
    return tuple(
        VisibleRow(cards_of(view.rows[0, row]), int(view.row_worths[0, row]), int(fresh[row])) for row in range(count)
    )


def _last_catch(view: View) -> tuple[VisibleRow | None, int]:
    catches = view.catches()
    if (last := np.count_nonzero(catches.seat[0] != NOBODY) - 1) < 0:
        return None, NOBODY
    return VisibleRow(cards_of(catches.cards[0, last]), int(catches.worth[0, last])), int(catches.seat[0, last])
