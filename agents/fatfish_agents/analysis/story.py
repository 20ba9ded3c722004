"""A game told turn by turn: what each turn did, in words that give away nothing hidden, and a judge's verdict on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

from fatfish_agents.analysis.estimates import interval_around
from fatfish_env import Agent, Card, Game, Record
from fatfish_env.cards import cards_of, parse_cards
from fatfish_env.render.text import cards_text
from fatfish_env.rules import MAX_MISTAKES, NOBODY
from fatfish_env.turns import Turn

PLAYOUTS = 200
COSTLY_POINTS = 2.0
MARGIN_NOTE = "A margin is a seat's final score less the average of the others' scores."


@dataclass(frozen=True)
class PlayedTurn:
    """A turn in a game's past: where it began, which actions it took, and what came of it.

    Attributes:
        before: The game at its start.
        actions: All of them, mistakes included.
        cards, row: What stayed on the table.
        worth: Of its catch, or None if it made none.
        licences: The names of those that its catch won.
        mistakes: How many of its actions were mistakes.
        is_whole: False if the actions ran out in mid-turn.
    """

    before: Game
    actions: tuple[int, ...]
    cards: tuple[Card, ...]
    row: int
    worth: int | None
    licences: tuple[str, ...]
    mistakes: int
    is_whole: bool

    @property
    def seat(self) -> int:
        """The seat that played the turn."""
        return self.before.current_player

    @property
    def turn(self) -> Turn:
        """The row and the cards that were laid."""
        return Turn(self.row, self.cards)

    def told(self, colour: bool = False) -> str:
        """Return what the seat did, such as ``lays R3 B6 on row 1, catches 12, wins rainbow``."""
        parts = []
        if self.mistakes:
            parts.append(f"takes the fiasco card for {self.mistakes} {'mistake' if self.mistakes == 1 else 'mistakes'}")
        if self.cards:
            verb = "must lay" if self.mistakes == MAX_MISTAKES else "lays"
            parts.append(f"{verb} {cards_text(self.cards, colour)} on row {self.row}")
        if self.worth is not None:
            parts.append(f"catches {self.worth}")
        if self.licences:
            parts.append(f"wins {' and '.join(self.licences)}")
        return ", ".join(parts)


def is_between_turns(game: Game) -> bool:
    """Return whether the seat on turn, if there is one, has neither laid a card nor made a mistake yet."""
    view = game.view()
    return bool(view.laid[0] == view.mistakes[0] == 0)


def play_turns(game: Game, actions: Iterable[int]) -> Iterator[PlayedTurn]:
    """Take actions in a game that is at the start of a turn, and yield each turn when it is over."""
    remaining = list(actions)
    while remaining:
        before = game.copy()
        taken: list[int] = []
        mistakes = 0
        while remaining and not (taken and is_between_turns(game)):
            taken.append(remaining.pop(0))
            mistakes += taken[-1] not in game.legal_actions()
            game.step(taken[-1])
        yield _played_turn(before, game, taken, mistakes)


def _played_turn(before: Game, after: Game, actions: list[int], mistakes: int) -> PlayedTurn:
    old = before.view()
    new = after.view()
    seat = before.current_player
    history = new.history
    laid = (history.seat[0] == seat) & (old.history.seat[0] != seat)
    worth = None
    if history.catches[0, laid].any():
        catches = new.catches()
        worth = int(catches.worth[catches.seat != NOBODY][-1])
    gained = new.licence_holders[0, :, seat] & ~old.licence_holders[0, :, seat]
    won = tuple(each.name for each in compress(after.licences, gained) if each.kind != "final")
    cards = cards_of(history.card[0, laid])
    row = int(history.row[0, laid].max(initial=0))
    return PlayedTurn(before, tuple(actions), cards, row, worth, won, mistakes, is_between_turns(after))


@dataclass(frozen=True)
class Verdict:
    """The rating of one turn. It prints as plain sentences.

    Attributes:
        margin: By how many points the seat could expect to finish above the others' average, after this turn.
        win_chance: Its chance to win then.
        rival: The judge's choice in words, or None if that is the turn played.
        cost, cost_low, cost_high: How many points of margin `rival` would have gained, with a 95% interval.
        better: That turn, if it is better beyond chance.
    """

    margin: float
    win_chance: float
    rival: str | None
    cost: float
    cost_low: float
    cost_high: float
    better: Turn | None = None

    @property
    def is_costly(self) -> bool:
        """Whether the loss is both large and beyond chance."""
        return self.cost >= COSTLY_POINTS and self.cost_low > 0

    def __str__(self) -> str:
        outlook = f"a chance to win of {self.win_chance:.0%}, and an expected margin of {self.margin:+z.1f}"
        return f"{self.comparison()} The turn played leaves {outlook}."

    def comparison(self) -> str:
        """Return how the turn compares with the judge's choice, in a sentence."""
        if self.rival is None:
            return "The judge would have played the same."
        if self.better is None:
            return f"The judge's choice, {self.rival}, is not clearly better."
        spread = f" ({self.cost_low:.1f} to {self.cost_high:.1f})" if self.cost_high > self.cost_low else ""
        kind = "Costly" if self.is_costly else "A small slip"
        return f"{kind}: {self.rival} would have gained {self.cost:.1f} points{spread}."


def judge_turns(
    record: Record, seat: int | None, judge: Agent, playouts: int, seed: int
) -> Iterator[tuple[int, Verdict]]:
    """Yield the number and the verdict of each whole turn of one seat, or of all. A verdict tells of the hand."""
    from fatfish_agents.analysis.review import review_turns  # pandas is slow to load, and a game can begin without it

    for rows in review_turns(record, judge, playouts=playouts, seats=None if seat is None else [seat], seed=seed):
        for row in rows.to_dict("records"):
            yield row["number"], _verdict(row, playouts)


def _verdict(row: dict[Any, Any], playouts: int) -> Verdict:
    """Return the verdict for a row of `review`. Its points are rounded here, so that every place shows the same."""
    if row["loss"] == row["win_loss"] == 0 and not row["loss_error"] > 0:  # also the same cards in another order
        return Verdict(row["margin"], row["win"], None, 0.0, 0.0, 0.0)
    bounds = interval_around(row["loss"], row["loss_error"], playouts) if playouts else [row["loss"]] * 2
    low, high = (round(float(bound), 1) for bound in bounds)
    cards, _, place = row["best"].partition(" on row ")
    better = Turn(int(place), tuple(parse_cards(cards))) if low > 0 else None
    return Verdict(row["margin"], row["win"], row["best"], round(row["loss"], 1), low, high, better)
