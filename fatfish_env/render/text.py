"""The table as lines of ASCII, with ANSI colours if they are wanted."""

import textwrap
from collections.abc import Iterable, Sequence

from fatfish_env.cards import COLOURS, Card
from fatfish_env.render.visible import Drawable, VisibleTable, seats_text
from fatfish_env.rules import FIASCO_POINTS, SLOTS

_WIDTH = 80
_ANSI = dict(zip(COLOURS, ("97;41", "30;43", "30;42", "97;44", "97;45"), strict=True))


def draw_text(
    game: Drawable, seat: int | None = None, *, colour: bool = False, names: Sequence[str] | None = None
) -> str:
    """Return the table as `seat` sees it, or with every hand open. `names` says who sits where."""
    table = VisibleTable(game, seat, names)
    parts = ([table.status], _rows(table, colour), _seats(table, colour), _licences(table))
    text = "\n\n".join("\n".join(line.rstrip() for line in lines) for lines in parts if lines)
    return text.encode("ascii", "backslashreplace").decode()


def cards_text(cards: Iterable[Card | None], colour: bool = False, places: int = 0, gap: str = "  ") -> str:
    """Return cards in a line, a hidden one as ``##``, filled up to a number of `places` with `gap`."""
    words = ["##" if card is None else _card_text(card, colour) for card in cards]
    return " ".join(words + [gap] * (places - len(words)))


def _card_text(card: Card, colour: bool) -> str:
    return f"\x1b[1;{_ANSI[card.colour]}m{card}\x1b[0m" if colour else str(card)


def _rows(table: VisibleTable, colour: bool) -> list[str]:
    lines = []
    for index, row in enumerate(table.rows):
        cards = cards_text(row.cards, colour, table.rules.catch_size, "..")
        lines.append(f"  row {index}   {cards}   worth {row.worth}" if row.cards else f"  row {index}   closed")
    reserve = f"  reserve {table.reserve}"
    if catch := table.last_catch:
        reserve += f"; last catch {cards_text(catch.cards, colour)}, worth {catch.worth}, by seat {table.last_catcher}"
    return [*lines, reserve]


def _seats(table: VisibleTable, colour: bool) -> list[str]:
    lines = ["  seat  hand         pile  catches  plus  minus  score"]
    for index, seat in enumerate(table.seats):
        mark = ">" if seat.is_on_turn else "*" if seat.wins else " "
        figures = f"{seat.pile:4}  {seat.catches:7}  {seat.plus:4}  {seat.minus:5}  {seat.score:5}"
        notes = f"{seat.name} [fiasco card -{FIASCO_POINTS}]".lstrip() if index == table.fiasco else seat.name
        lines.append(f"{mark} {index:4}  {cards_text(seat.hand, colour, SLOTS)}  {figures}  {notes}")
    return lines


def _licences(table: VisibleTable) -> list[str]:
    lines = []
    for entry in table.licences:
        held = f"held by {seats_text(entry.holders)}" if entry.holders else ""
        title = f"  {entry.licence.name} {entry.licence.points:+}"
        lines.append("  ".join(filter(None, (title, held, entry.standing))))
        lines += textwrap.wrap(entry.licence.sentence, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 4)
    return lines
