"""The table as SVG."""

from collections.abc import Iterable, Sequence
from html import escape

from fatfish_env.render.scene import Box, Label, Oval, Polygon, Shape, Stamp, arrange, artwork
from fatfish_env.render.visible import Drawable, VisibleTable


def draw_svg(game: Drawable, seat: int | None = None, *, names: Sequence[str] | None = None) -> str:
    """Return the table as `seat` sees it, or with every hand open. `names` says who sits where."""
    table = VisibleTable(game, seat, names)
    scene = arrange(table)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{scene.width}" height="{scene.height}"'
        f' viewBox="0 0 {scene.width} {scene.height}" style="max-width:100%;height:auto" role="img"'
        f' font-family="Helvetica,Arial,sans-serif"><title>Fat Fish. {_text(table.status)}</title>'
        f"{definitions(scene.shapes)}{_elements(scene.shapes)}</svg>"
    )


def definitions(shapes: Iterable[Shape]) -> str:
    """Return the artwork that the stamps among `shapes` refer to."""
    faces = sorted({shape.face for shape in shapes if isinstance(shape, Stamp)})
    groups = (f'<g id="fatfish-{face}">{_elements(artwork(face))}</g>' for face in faces)
    return f"<defs>{''.join(groups)}</defs>"


def _elements(shapes: Iterable[Shape]) -> str:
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
            weight = "bold" if bold else "normal"
            style = f'font-size="{size}" font-weight="{weight}" text-anchor="{anchor}" fill="{fill}"'
            return f'<text x="{x:g}" y="{y:g}" {style}>{_text(text)}</text>' if text else ""
        case Stamp(x, y, face, scale):
            return f'<use href="#fatfish-{face}" transform="translate({x} {y}) scale({scale:g})"/>'


def _text(text: str) -> str:
    """Return text as ASCII markup, which reads the same whatever encoding it is saved in."""
    return escape(text).encode("ascii", "xmlcharrefreplace").decode()
