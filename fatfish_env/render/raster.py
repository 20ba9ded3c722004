"""The table as pixels. The font comes with Pillow, so no system font is needed."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from fatfish_env.render.scene import CARD_HEIGHT, CARD_WIDTH, Box, Figure, Label, Oval, Polygon, Stamp, arrange, artwork
from fatfish_env.render.visible import Drawable, VisibleTable

_ZOOM = 4
"""Pillow does not smooth edges, so cards are drawn this much larger and then shrunk."""
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_font = cache(ImageFont.load_default)


def draw_rgb(game: Drawable, seat: int | None = None, *, names: Sequence[str] | None = None) -> NDArray[np.uint8]:
    """Return uint8 (height, width, 3): the table as `seat` sees it, or with every hand open."""
    scene = arrange(VisibleTable(game, seat, names))
    image = Image.new("RGB", (scene.width, scene.height))
    for shape in scene.shapes:
        if isinstance(shape, Stamp):
            card = _card(shape.face, shape.scale)
            image.paste(card, (shape.x, shape.y), card)
        elif isinstance(shape, Label):
            mask, left, top = _lettering(shape)
            image.paste(shape.fill, (left, top, left + mask.width, top + mask.height), mask)
        else:
            _paint(image, [shape], 1)
    return np.array(image)


@cache
def _card(face: str, scale: float) -> Image.Image:
    image = Image.new("RGBA", (CARD_WIDTH * _ZOOM, CARD_HEIGHT * _ZOOM))
    _paint(image, artwork(face), _ZOOM)
    return image.resize((round(CARD_WIDTH * scale), round(CARD_HEIGHT * scale)), Image.Resampling.LANCZOS)


@lru_cache(maxsize=1024)
def _lettering(label: Label) -> tuple[Image.Image, int, int]:
    """Return a label's mask and its corner. Most labels stay from frame to frame, and setting them is slow."""
    edges = _font(label.size * _ZOOM).getbbox(label.text, anchor=_ANCHORS[label.anchor], stroke_width=_ZOOM)
    left, top, right, bottom = (math.floor(edge / _ZOOM) for edge in edges)
    mask = Image.new("L", ((right - left + 1) * _ZOOM, (bottom - top + 1) * _ZOOM))
    _paint(mask, [Label(-left, -top, label.text, label.size, "white", label.anchor, label.bold)], _ZOOM)
    return mask.reduce(_ZOOM), round(label.x) + left, round(label.y) + top


def _paint(image: Image.Image, figures: Iterable[Figure], zoom: int) -> None:
    pen = ImageDraw.Draw(image)
    for figure in figures:
        match figure:
            case Box(x, y, width, height, fill, radius):
                corners = (x * zoom, y * zoom, (x + width) * zoom - 1, (y + height) * zoom - 1)
                pen.rounded_rectangle(corners, radius * zoom, fill)
            case Oval(x, y, across, down, fill):
                pen.ellipse([edge * zoom for edge in (x - across, y - down, x + across, y + down)], fill)
            case Polygon(points, fill):
                pen.polygon([(x * zoom, y * zoom) for x, y in points], fill)
            case Label(x, y, text, size, fill, anchor, bold):
                weight = round(size * zoom / 40) if bold else 0
                pen.text((x * zoom, y * zoom), text, fill, _font(size * zoom), _ANCHORS[anchor], stroke_width=weight)
