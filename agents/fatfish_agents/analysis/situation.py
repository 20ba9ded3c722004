"""A table as a player describes it, with what they leave out filled in so that all the counts agree."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fatfish_env import Card, Game, Licence, Rules
from fatfish_env.cards import Cards, parse_cards
from fatfish_env.errors import ArgumentError, CardError, shown
from fatfish_env.formats.staging import Situation
from fatfish_env.licences import CATCH_MEASURES
from fatfish_env.rules import FIASCO_POINTS
from fatfish_env.utils.checks import one_of, whole_number

Numbers = str | int | Iterable[int]
"""One number for each seat, the adviser's first: text such as ``"9 8 8 8"``, or a list."""
Holders = str | Mapping[str, int | str]
"""Who holds which licence: ``"rainbow=0, heavy_net=2"`` or a dict. ``best=1:14`` adds the figure to beat."""

_MAX_SCORE = 2000
_USUAL_WORTH = 12
"""About what a catch brings. It only serves to guess from the scores how far a game has come."""


def complete(
    rules: Rules,
    hand: Cards,
    rows: str | Sequence[Cards],
    *,
    left: Numbers | None = None,
    seen: Cards | None = None,
    scores: Numbers | None = None,
    holders: Holders | None = None,
    seed: int = 0,
) -> Situation:
    """Return the whole situation, or raise an error that says why no game has it."""
    players = rules.players
    cards = sorted(parse_cards(hand))
    table = _read_rows(rows, rules)
    caught = parse_cards(() if seen is None else seen)
    if not 1 <= len(cards) <= rules.hand_size:
        raise CardError(f"a hand has 1 to {rules.hand_size} cards, not {len(cards)}")
    for card, count in Counter([*cards, *caught, *(card for row in table for card in row)]).items():
        if count > (copies := rules.card_copies[card.code]):
            raise CardError(f"hand, rows and cards seen have {count} copies of {card}, and the box holds {copies}")
    licences = Game(rules, seed=seed).licences
    held = _read_holders(holders or {}, licences, players)
    bonus = [sum(each.points for each in licences if held.get(each.name, (-1,))[0] == seat) for seat in range(players)]
    points = bonus if scores is None else _read_numbers("scores", scores, {players}, -_MAX_SCORE, _MAX_SCORE)
    counts = [] if left is None else _read_numbers("cards left", left, {1, players}, 0, rules.cards_each)
    if counts and (in_hand := min(counts[0], rules.hand_size)) != len(cards):
        raise ArgumentError(f"with {counts[0]} cards left you hold {in_hand}, not {len(cards)}")

    earned = [score - extra for score, extra in zip(points, bonus, strict=True)]
    catchers = {seat for seat, _ in held.values()}
    needs = {
        f"the {len(caught)} cards seen": math.ceil(len(caught) / rules.catch_size),
        "the scores and licences held": sum(max(_catches_for(own), n in catchers) for n, own in enumerate(earned)),
    }
    likely = max(len(caught) / rules.catch_size, sum(map(abs, earned)) / _USUAL_WORTH)
    known = counts or ([len(cards)] if len(cards) < rules.hand_size else [])
    catches, all_left = _infer_stage(rules, table, known, needs, likely)

    unnamed = rules.catch_size * catches - len(caught)
    free = [each for each in licences if each.kind != "final"]
    unheld = [each.name for each in free if each.name not in held]
    notes = {
        f"Cards left, yours first: {_listed(all_left)}; rows caught so far: {catches}.": len(counts) < players,
        f"{unnamed} caught cards were not named, and are drawn anew for each playout.": unnamed > 0,
        f"Scores, yours first: {_listed(points)}.": scores is None,
        f"Licences drawn: {', '.join(each.name for each in licences)}.": isinstance(rules.licences, int),
        f"Nobody holds {', '.join(unheld)}.": bool(unheld),
        "For the final licences, the catches so far are shared out evenly.": catches > 0 and free != licences,
    }
    assumptions = [note for note, applies in notes.items() if applies]
    figures = {}
    for licence in (each for each in licences if each.name in held):
        seat, figure = held[licence.name]
        if figure is None:
            figure = max(licence.bounds) if licence.record == "lowest" else min(licence.bounds)
            if licence.record:
                assumptions.append(f"The figure to beat for {licence.name} is {figure}.")
        figures[licence.name] = seat, figure
    return Situation(rules, cards, table, all_left, caught, catches, points, licences, figures, assumptions)


def _infer_stage(
    rules: Rules, rows: list[list[Card]], known: list[int], needs: dict[str, int], likely: float
) -> tuple[int, list[int]]:
    """Return the number of catches so far and each seat's cards left, given none, the first or all of the latter.

    `needs` has the fewest catches that each piece of evidence allows, and `likely` a guess at their number.
    """
    players = rules.players
    closed = rows.count([])
    possible = [rules.reserve_size + closed] if closed else range(rules.reserve_size + 1)
    lying = sum(len(row) - 1 for row in rows if row)
    totals = {n: (rules.catches - n) * (rules.catch_size - 1) - lying for n in possible}
    options = {n: left for n, total in totals.items() if (left := _share_out(total, rules, known))}
    if not options:
        fitting = _listed(sorted(totals.values()), ", ")
        own = known[0] if known else f"at least {rules.hand_size}"
        given = sum(known) if len(known) == players else f"{own} for you alone"
        raise ArgumentError(f"these rows need the cards left of all seats to add up to one of {fitting}, not {given}")
    if not (options := {n: left for n, left in options.items() if _is_reachable(left, rules)}):
        raise ArgumentError(
            f"no order of turns leaves these cards: each seat lays 1 to {rules.hand_size} in its turn, yours first here"
        )
    for what, least in needs.items():
        if least > max(options):
            raise ArgumentError(f"{what} need {least} or more catches, and the rest allows only {max(options)}")
    catches = min(
        (n for n in options if n >= max(needs.values())),
        key=lambda n: abs(totals[n] - players * known[0]) if known else abs(n - likely),
    )
    return catches, options[catches]


def _share_out(total: int, rules: Rules, known: list[int]) -> list[int] | None:
    """Spread cards evenly over the seats that are not known. Those that played last have fewest."""
    known = known or [max(rules.hand_size, math.ceil(total / rules.players))]
    rest = total - sum(known)
    others = rules.players - len(known)
    if not 0 <= rest <= rules.cards_each * others:
        return None
    return known + [rest // others + (place < rest % others) for place in range(others)]


def _is_reachable(left: list[int], rules: Rules) -> bool:
    """Return whether some number of rounds, begun by some seat, can bring seat 0 on turn with these cards left."""
    laid = [rules.cards_each - count for count in left]
    for rounds, first in itertools.product(range(laid[0] + 1), range(1, len(left) + 1)):
        turns = [rounds + (seat >= first) for seat in range(len(left))]
        pairs = zip(turns, laid, strict=True)
        if all(min(had, rules.cards_each) <= count <= rules.hand_size * had for had, count in pairs):
            return True
    return False


def _catches_for(points: int) -> int:
    """Return how many catches a seat needs at least for these points, with or without the fiasco card."""
    worst, best = CATCH_MEASURES["worth"]
    return min(math.ceil(max(own / best, own / worst)) for own in (points, points + FIASCO_POINTS))


def _read_rows(rows: str | Sequence[Cards], rules: Rules) -> list[list[Card]]:
    parts: Any = re.split(r"[/|;]", rows) if isinstance(rows, str) else rows
    has_blank = isinstance(rows, str) and not all(part.strip() for part in parts)
    if not isinstance(parts, Sequence) or len(parts) != rules.rows or has_blank:
        example = " / ".join(["R1 Y2", "Y1", "-"][: rules.rows])
        raise CardError(f'give {rules.rows} rows, with - for a closed one, like "{example}", not {shown(rows)}')
    table = [
        [] if isinstance(row, str) and row.strip().lower() in ("-", "closed") else parse_cards(row) for row in parts
    ]
    for index, row in enumerate(table):
        if len(row) >= rules.catch_size:
            raise CardError(f"row {index} has {len(row)} cards, and a row is caught when it has {rules.catch_size}")
    if not any(table):
        raise CardError("all rows are closed, so the game is over")
    return table


def _read_numbers(what: str, numbers: Numbers, sizes: set[int], low: int, high: int) -> list[int]:
    if isinstance(numbers, str):
        items = [_number(word) for word in re.findall(r"[^\s,/]+", numbers)]
    else:
        items = list(numbers) if isinstance(numbers, Iterable) else [numbers]
    if len(items) not in sizes:
        raise ArgumentError(f"{what} needs {max(sizes)} numbers, one for each seat and yours first, not {len(items)}")
    return [whole_number(f"each of {what}", item, low, high) for item in items]


def _read_holders(holders: Holders, licences: list[Licence], players: int) -> dict[str, tuple[int, int | None]]:
    if isinstance(holders, str):
        words = re.findall(r"[^\s,]+", re.sub(r"\s*=\s*", "=", holders))
        pairs: list[Any] = [word.partition("=")[::2] for word in words]
    elif isinstance(holders, Mapping):
        pairs = list(holders.items())
    else:
        raise ArgumentError(f'holders are text such as "rainbow=0", or a dict, not {shown(holders)}')
    if pairs and not licences:
        raise ArgumentError("holders are given, but no licence is in play: name the licences too")
    by_name = {licence.name: licence for licence in licences}
    held = {}
    for name, holder in pairs:
        licence = by_name[one_of("licence", name, by_name)]
        seat, _, figure = str(holder).partition(":")
        if licence.kind == "final":
            raise ArgumentError(f"{licence.name} is decided at the end, so nobody holds it yet")
        if licence.name in held:
            raise ArgumentError(f"{licence.name} is given two holders")
        held[licence.name] = (
            whole_number(f"the holder of {licence.name} (0 is you)", _number(seat), 0, players - 1),
            whole_number(f"the figure of {licence.name}", _number(figure), *licence.bounds) if figure else None,
        )
    return held


def _number(word: str) -> int | str:
    return int(word) if re.fullmatch(r"[+-]?[0-9]{1,9}", word) else word


def _listed(numbers: Iterable[int], between: str = " ") -> str:
    return between.join(map(str, numbers))
