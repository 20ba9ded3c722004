"""The few shapes that every picture is made of, and the artwork of the cards. Lengths are in pixels."""

import math
from dataclasses import dataclass
from functools import cache

from fatfish_env.cards import COLOURS, parse_card

CARD_WIDTH, CARD_HEIGHT = 60, 80
BACK, FIASCO = "back", "fiasco"
WHITE, INK, GOLD = "#fffdf7", "#14303d", "#ffd166"
PAINTS = dict(zip(COLOURS, ("#d6402f", "#c98a00", "#23894f", "#2470c8", "#8a4bb8"), strict=True))
_TINTS = dict(zip(COLOURS, ("#fde6df", "#fff3c9", "#e0f4e2", "#dfedfc", "#f0e4fa"), strict=True))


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
        tail, head = Polygon(((7, 39), (16, 48), (7, 57)), WHITE), Polygon(((38, 37), (54, 48), (38, 59)), WHITE)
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
    fin, eye = 4 + girth / 2, y - girth / 4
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
