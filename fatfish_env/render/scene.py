"""A picture as shapes: the artwork of the cards, and where everything lies.

Lengths are in pixels. A picture's size depends on the rules alone, so a video's frames all match.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from fatfish_env.cards import COLOURS, parse_card
from fatfish_env.render.visible import VisibleLicence, VisibleRow, VisibleSeat, VisibleTable, seats_text
from fatfish_env.rules import FIASCO_POINTS, NOBODY, Rules

CARD_WIDTH, CARD_HEIGHT = 60, 80
BACK, FIASCO = "back", "fiasco"
WHITE, INK, GOLD = "#fffdf7", "#14303d", "#ffd166"
PAINTS = dict(zip(COLOURS, ("#d6402f", "#c98a00", "#23894f", "#2470c8", "#8a4bb8"), strict=True))
_TINTS = dict(zip(COLOURS, ("#fde6df", "#fff3c9", "#e0f4e2", "#dfedfc", "#f0e4fa"), strict=True))

WIDTH = 896
WATER, PANEL, HOLLOW, MUTED = "#0e3a4c", "#174c61", "#124255", "#a9cbd7"
_MARGIN, _GAP, _HEADER = 16, 8, 48
_ROW_WIDTH, _ROW_HEIGHT, _SEAT_HEIGHT = 440, 96, 124
_LINE_HEIGHT, _LINE_LENGTH = 15, 60
"""The height in pixels, and the length in letters, of a line of a licence's sentence."""
_SMALL = 0.75
"""The scale of the cards that do not lie in a row."""


@dataclass(frozen=True)
class Box:
    """A rectangle with round corners."""

    x: float
    y: float
    width: float
    height: float
    fill: str
    radius: float = 0


@dataclass(frozen=True)
class Oval:
    """An ellipse, by its centre and half its width and height."""

    x: float
    y: float
    across: float
    down: float
    fill: str


@dataclass(frozen=True)
class Polygon:
    """A filled outline."""

    points: tuple[tuple[float, float], ...]
    fill: str


@dataclass(frozen=True)
class Label:
    """A line of text. `y` is its baseline, and `x` its ``start``, ``middle`` or ``end``."""

    x: float
    y: float
    text: str
    size: int
    fill: str
    anchor: str = "start"
    bold: bool = False


@dataclass(frozen=True)
class Stamp:
    """The `artwork` of a card, by its top left corner."""

    x: int
    y: int
    face: str
    scale: float = 1


Figure = Box | Oval | Polygon | Label
Shape = Figure | Stamp


@cache
def artwork(face: str) -> tuple[Figure, ...]:
    """Return the picture on a card such as ``R3``, on a card's BACK or on the FIASCO card."""
    if face == BACK:
        ripples = (Oval(x, y, 1.6, 1.6, "#6db3c9") for x, y in ((45, 27), (48, 20), (44, 14)))
        return (*_blank("#9fd3e0", "#256d88"), *_fish(42, 9, "#6db3c9", "#256d88"), *ripples)
    if face == FIASCO:
        ribs = (Box(x, 48 - half, 2.4, 2 * half, WHITE, 1) for x, half in ((20, 7), (26, 10), (32, 11)))
        tail = Polygon(((7, 39), (16, 48), (7, 57)), WHITE)
        head = Polygon(((38, 37), (54, 48), (38, 59)), WHITE)
        bones: tuple[Figure, ...] = (Box(12, 47, 28, 2.4, WHITE), *ribs, tail, head, Oval(43, 46, 2, 2, INK))
        return (*_blank(WHITE, INK), *bones, Label(30, 24, "fiasco", 15, WHITE, "middle", True))
    card = parse_card(face)
    paint = PAINTS[card.colour]
    return (
        *_blank(paint, _TINTS[card.colour]),
        Label(7, 24, face, 20, INK, bold=True),
        _emblem(card.colour, 47, 16, paint),
        *_fish(53, 4.5 + 2.2 * card.value, paint, _TINTS[card.colour]),  # the higher the value, the fatter the fish
    )


def _blank(edge: str, fill: str) -> tuple[Figure, ...]:
    return Box(0, 0, CARD_WIDTH, CARD_HEIGHT, edge, 7), Box(2, 2, CARD_WIDTH - 4, CARD_HEIGHT - 4, fill, 5)


def _fish(y: float, girth: float, paint: str, water: str) -> tuple[Figure, ...]:
    fin = 4 + girth / 2
    eye = y - girth / 4
    return (
        Polygon(((6, y - fin), (20, y), (6, y + fin), (9, y)), paint),
        Polygon(((27, y - girth + 3), (26, y - girth - 4), (40, y - girth + 1)), paint),
        Oval(35, y, 19, girth, paint),
        Polygon(((37, y + 1), (28, y - 1), (30, y + 2 + girth / 4)), water),
        Oval(45, eye, 3, 3, WHITE),
        Oval(45.6, eye, 1.5, 1.5, INK),
    )


def _emblem(colour: str, x: float, y: float, paint: str) -> Figure:
    """Return the shape that tells a colour to eyes that cannot: circle, star, triangle, square or diamond."""
    if colour == "R":
        return Oval(x, y, 6, 6, paint)
    if colour == "B":
        return Box(x - 5.5, y - 5.5, 11, 11, paint)
    radii = {"Y": (8, 3.6) * 5, "G": (7.5,) * 3, "P": (8, 6) * 2}[colour]
    corners = ((radius, math.tau * place / len(radii)) for place, radius in enumerate(radii))
    return Polygon(tuple((x + far * math.sin(angle), y - far * math.cos(angle)) for far, angle in corners), paint)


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
    for index, beside in enumerate((_reserve, _last_catch, _fiasco)):
        if index < len(table.rows):
            shapes += _row(index, table.rows[index], table.rules.catch_size, _MARGIN, top)
        left = _MARGIN + _ROW_WIDTH + _GAP
        shapes += [Box(left, top, WIDTH - _MARGIN - left, _ROW_HEIGHT, HOLLOW, 10), *beside(table, left, top)]
        top += _ROW_HEIGHT + _GAP

    licence_height = _licence_height(table.rules)
    cells, top = _grid(len(table.licences), 2, top, licence_height)
    for entry, cell in zip(table.licences, cells, strict=True):
        shapes += _licence(entry, *cell, licence_height)
    cells, top = _grid(len(table.seats), 2 if len(table.seats) in (2, 4) else 3, top, _SEAT_HEIGHT)
    for index, (seat, cell) in enumerate(zip(table.seats, cells, strict=True)):
        shapes += _seat(index, seat, *cell)

    height = math.ceil((top + _GAP) / 16) * 16  # video codecs work in blocks of 16 pixels
    return Scene(WIDTH, height, (Box(0, 0, WIDTH, height, WATER), *shapes))


def _grid(count: int, columns: int, top: int, height: int) -> tuple[list[tuple[int, int, int]], int]:
    """Return left, top and width of some cells, and where the next part may start."""
    across = (WIDTH - 2 * _MARGIN + _GAP) // columns
    down = height + _GAP
    cells = [(_MARGIN + n % columns * across, top + n // columns * down, across - _GAP) for n in range(count)]
    return cells, top + math.ceil(count / columns) * down


def _caption(x: int, y: int, title: str, note: str) -> Iterator[Shape]:
    yield Label(x + 14, y + 43, title, 16, WHITE, bold=True)
    yield Label(x + 14, y + 64, note, 13, MUTED)


def _row(index: int, row: VisibleRow, catch_size: int, x: int, y: int) -> Iterator[Shape]:
    yield Box(x, y, _ROW_WIDTH, _ROW_HEIGHT, PANEL if row.cards else HOLLOW, 10)
    yield from _caption(x, y, f"Row {index}", f"worth {row.worth}" if row.cards else "closed")
    for place in range(catch_size if row.cards else 0):
        left = x + 96 + 68 * place
        if place >= len(row.cards):
            yield Box(left, y + 8, CARD_WIDTH, CARD_HEIGHT, HOLLOW, 7)
            if place == catch_size - 1:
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


def _licence_height(rules: Rules) -> int:
    """Return room for a name, a standing and the longest sentence that a deal can bring to the table."""
    possible = (each for each in rules.licence_pool if isinstance(rules.licences, int) or each.name in rules.licences)
    lines = max((len(textwrap.wrap(licence.sentence, _LINE_LENGTH)) for licence in possible), default=0)
    return 30 + _LINE_HEIGHT * (lines + 1)


def _licence(entry: VisibleLicence, x: int, y: int, width: int, height: int) -> Iterator[Shape]:
    licence = entry.licence
    held = seats_text(entry.holders).replace(", ", ",") if entry.holders else ""
    yield Box(x, y, width, height, PANEL, 10)
    yield Box(x + 7, y + 7, 40, 46, GOLD if held else MUTED, 7)
    yield Label(x + 27, y + 35, f"+{licence.points}", 14, WATER, "middle", True)
    yield Label(x + 56, y + 21, _fitted(licence.name, width - 66 - 7 * len(held), 14), 14, WHITE, bold=True)
    yield Label(x + width - 10, y + 21, held, 13, GOLD, "end")
    lines = [(line, MUTED) for line in textwrap.wrap(licence.sentence, _LINE_LENGTH)] + [(entry.standing, WHITE)]
    for number, (line, fill) in enumerate(lines):
        yield Label(x + 56, y + 37 + _LINE_HEIGHT * number, line, 12, fill)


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
