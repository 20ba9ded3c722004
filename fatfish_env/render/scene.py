"""Where everything lies in a picture. Its size depends on the rules alone, so a video's frames all match."""

from collections.abc import Iterator
from dataclasses import dataclass

from fatfish_env.render.shapes import BACK, CARD_HEIGHT, CARD_WIDTH, FIASCO, GOLD, WHITE, Box, Label, Shape, Stamp
from fatfish_env.render.visible import VisibleLicence, VisibleRow, VisibleSeat, VisibleTable, seats_text
from fatfish_env.rules import CATCH, FIASCO_POINTS, NOBODY

WIDTH = 896
WATER, PANEL, HOLLOW, MUTED = "#0e3a4c", "#174c61", "#124255", "#a9cbd7"
_MARGIN, _GAP, _HEADER = 16, 8, 48
_ROW_WIDTH, _ROW_HEIGHT, _LICENCE_HEIGHT, _SEAT_HEIGHT = 440, 96, 60, 124
_SMALL = 0.75


@dataclass(frozen=True)
class Scene:
    """Shapes in the order in which they are painted."""

    width: int
    height: int
    shapes: tuple[Shape, ...]


def arrange(table: VisibleTable) -> Scene:
    """Return the picture of a table."""
    shapes: list[Shape] = [
        Label(_MARGIN + 2, 33, "Fat Fish", 22, WHITE, bold=True),
        Label(WIDTH - _MARGIN - 2, 32, table.status, 17, GOLD, "end"),
    ]
    top = _HEADER
    for index, (row, beside) in enumerate(zip(table.rows, (_reserve, _last_catch, _fiasco), strict=True)):
        left = _MARGIN + _ROW_WIDTH + _GAP
        shapes += [*_row(index, row, _MARGIN, top), Box(left, top, WIDTH - _MARGIN - left, _ROW_HEIGHT, HOLLOW, 10)]
        shapes += beside(table, left, top)
        top += _ROW_HEIGHT + _GAP

    cells, top = _grid(len(table.licences), top, _LICENCE_HEIGHT)
    for entry, cell in zip(table.licences, cells, strict=True):
        shapes += _licence(entry, *cell)
    cells, top = _grid(len(table.seats), top, _SEAT_HEIGHT)
    for index, (seat, cell) in enumerate(zip(table.seats, cells, strict=True)):
        shapes += _seat(index, seat, *cell)

    height = -(-(top + _GAP) // 16) * 16  # video codecs work in blocks of 16 pixels
    return Scene(WIDTH, height, (Box(0, 0, WIDTH, height, WATER), *shapes))


def _grid(count: int, top: int, height: int) -> tuple[list[tuple[int, int, int]], int]:
    """Return left, top and width of some cells, and where the next part may start."""
    columns = 2 if count in (1, 2, 4) else 3
    across, down = (WIDTH - 2 * _MARGIN + _GAP) // columns, height + _GAP
    cells = [(_MARGIN + n % columns * across, top + n // columns * down, across - _GAP) for n in range(count)]
    return cells, top + -(-count // columns) * down


def _caption(x: int, y: int, title: str, note: str) -> Iterator[Shape]:
    yield Label(x + 14, y + 43, title, 16, WHITE, bold=True)
    yield Label(x + 14, y + 64, note, 13, MUTED)


def _row(index: int, row: VisibleRow, x: int, y: int) -> Iterator[Shape]:
    yield Box(x, y, _ROW_WIDTH, _ROW_HEIGHT, PANEL if row.cards else HOLLOW, 10)
    yield from _caption(x, y, f"Row {index}", f"worth {row.worth}" if row.cards else "closed")
    for place in range(CATCH if row.cards else 0):
        left = x + 96 + 68 * place
        if place >= len(row.cards):
            yield Box(left, y + 8, CARD_WIDTH, CARD_HEIGHT, HOLLOW, 7)
            if place == CATCH - 1:
                yield Label(left + CARD_WIDTH / 2, y + 53, "catch", 13, MUTED, "middle")
            continue
        if place >= len(row.cards) - row.fresh:
            yield Box(left - 3, y + 5, CARD_WIDTH + 6, CARD_HEIGHT + 6, WHITE, 10)
        yield Stamp(left, y + 8, str(row.cards[place]))


def _reserve(table: VisibleTable, x: int, y: int) -> Iterator[Shape]:
    yield from _caption(x, y, "Reserve", _counted(table.reserve, "card", "cards"))
    for place in range(table.reserve):
        yield Stamp(x + 150 + 14 * place, y + 18, BACK, _SMALL)


def _last_catch(table: VisibleTable, x: int, y: int) -> Iterator[Shape]:
    catch = table.last_catch
    yield from _caption(x, y, "Last catch", f"seat {table.last_catcher}, worth {catch.worth}" if catch else "none yet")
    for place, card in enumerate(catch.cards if catch else ()):
        yield Stamp(x + 150 + 50 * place, y + 18, str(card), _SMALL)


def _fiasco(table: VisibleTable, x: int, y: int) -> Iterator[Shape]:
    is_held = table.fiasco != NOBODY
    yield from _caption(x, y, "Fiasco card", f"held by seat {table.fiasco}" if is_held else "on the table")
    yield Stamp(x + 150, y + 18, FIASCO, _SMALL)
    if is_held:
        yield Label(x + 208, y + 54, f"-{FIASCO_POINTS} points", 16, GOLD, bold=True)


def _licence(entry: VisibleLicence, x: int, y: int, width: int) -> Iterator[Shape]:
    licence, holders = entry.licence, entry.holders
    held = seats_text(holders).replace(", ", ",") if holders else ""
    yield Box(x, y, width, _LICENCE_HEIGHT, PANEL, 10)
    yield Box(x + 7, y + 7, 40, 46, GOLD if holders else MUTED, 7)
    yield Label(x + 27, y + 35, f"+{licence.points}", 14, WATER, "middle", True)
    yield Label(x + 56, y + 21, _fitted(licence.name, width - 66 - 7 * len(held), 14), 14, WHITE, bold=True)
    yield Label(x + 56, y + 37, _fitted(f"{licence.kind}: {licence}", width - 62, 10), 12, MUTED)
    yield Label(x + 56, y + 52, entry.standing, 12, WHITE)
    yield Label(x + width - 10, y + 21, held, 13, GOLD, "end")


def _seat(index: int, seat: VisibleSeat, x: int, y: int, width: int) -> Iterator[Shape]:
    is_lit = seat.is_on_turn or seat.wins
    yield Box(x, y, width, _SEAT_HEIGHT, GOLD if is_lit else PANEL, 10)
    yield Box(x + 2, y + 2, width - 4, _SEAT_HEIGHT - 4, PANEL, 8)
    yield Label(x + 12, y + 26, f"Seat {index}", 16, GOLD if is_lit else WHITE, bold=True)
    yield Label(x + 74, y + 26, _fitted(seat.name, width - 130, 14), 14, MUTED)
    yield Label(x + width - 12, y + 28, str(seat.score), 22, GOLD if is_lit else WHITE, "end", True)
    for place, card in enumerate(seat.hand):
        yield Stamp(x + 12 + 49 * place, y + 37, BACK if card is None else str(card), _SMALL)
    for place in range(min(seat.pile, 3)):
        yield Stamp(x + width - 57 - 3 * place, y + 37, BACK, _SMALL)
    tally = f"{_counted(seat.catches, 'catch', 'catches')}, plus {seat.plus}, minus {seat.minus}"
    yield Label(x + 12, y + 114, tally, 12, MUTED)
    yield Label(x + width - 12, y + 114, f"pile {seat.pile}", 12, MUTED, "end")


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


def _fitted(text: str, width: int, size: int) -> str:
    """Cut text to a width. Fonts differ, so this goes by a generous mean width of a letter."""
    room = int(width / (0.6 * size))
    return text if len(text) <= room else f"{text[: room - 3]}..."
