"""The table as SVG."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import assert_never

from fatfish_env.render.scene import Box, Label, Oval, Polygon, Scene, Shape, Stamp, arrange, artwork
from fatfish_env.render.visible import Drawable, visible_table


def draw_svg(game: Drawable, seat: int | None = None, *, names: Sequence[str] | None = None) -> str:
    """Return the table as `seat` sees it, or with every hand open. `names` says who sits where."""
    table = visible_table(game, seat, names)
    scene = arrange(table)
    return document(scene, f"Fat Fish. {table.status}", definitions(scene.shapes) + elements(scene.shapes))


def document(scene: Scene, title: str, content: str) -> str:
    """Return an ``<svg>`` of the scene's size around some elements."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{scene.width}" height="{scene.height}"'
        f' viewBox="0 0 {scene.width} {scene.height}" style="max-width:100%;height:auto" role="img"'
        f' font-family="Helvetica,Arial,sans-serif"><title>{_text(title)}</title>{content}</svg>'
    )


def definitions(shapes: Iterable[Shape]) -> str:
    """Return the artwork that the stamps among `shapes` refer to."""
    faces = sorted({shape.face for shape in shapes if isinstance(shape, Stamp)})
    groups = (f'<g id="fatfish-{face}">{elements(artwork(face))}</g>' for face in faces)
    return f"<defs>{''.join(groups)}</defs>"


def elements(shapes: Iterable[Shape]) -> str:
    """Return shapes as SVG elements."""
    return "".join(map(_element, shapes))


def _element(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, fill, radius):
            return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" rx="{radius:g}" fill="{fill}"/>'
        case Oval(x, y, across, down, fill):
            return f'<ellipse cx="{x:g}" cy="{y:g}" rx="{across:g}" ry="{down:g}" fill="{fill}"/>'
        case Polygon(points, fill):
            corners = " ".join(f"{x:.3g},{y:.3g}" for x, y in points)
            return f'<polygon points="{corners}" fill="{fill}"/>'
        case Label(x, y, text, size, fill, anchor, bold):
            style = "" if anchor == "start" else f' text-anchor="{anchor}"'
            if bold:
                style += ' font-weight="bold"'
            element = f'<text x="{x:g}" y="{y:g}" font-size="{size}" fill="{fill}"{style}>{_text(text)}</text>'
            return element if text else ""
        case Stamp(x, y, face, scale):
            return f'<use href="#fatfish-{face}" transform="translate({x} {y}) scale({scale:g})"/>'
        case _:
            assert_never(shape)


def _text(text: str) -> str:
    """Return text as ASCII markup, which reads the same whatever encoding it is saved in."""
    return escape(text).encode("ascii", "xmlcharrefreplace").decode()
