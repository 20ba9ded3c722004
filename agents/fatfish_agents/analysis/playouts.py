"""What whole turns are worth, found by playing the game out after each. Advice, hints and the judge all use this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fatfish_agents.analysis.estimates import margins
from fatfish_env import Agent, Card, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import cards_of
from fatfish_env.players.seating import Seating
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory

DEFAULT_AGENT = "ppo"
_BATCH = 4096


@dataclass(frozen=True)
class Option:
    """One way to finish a turn. `worth` is that of its catch, or None."""

    actions: tuple[int, ...]
    cards: tuple[Card, ...]
    row: int
    worth: int | None

    def __str__(self) -> str:
        return f"{' '.join(map(str, self.cards))} on row {self.row}" if self.cards else "end the turn"


def outcome(cards: Sequence[Card], row: int, worth: int | None) -> object:
    """Return what a turn leaves behind. Which of two equal cards it used, or the order of covered ones, is no part."""
    return row, tuple(sorted(cards)), cards[-1].colour if cards and worth is None else None


def options(view: View) -> list[Option]:
    """Return the turns open in the first game of a view, one for each `outcome`."""
    turns, found = view[0].turns(), dict[object, Option]()
    for index, (row, count, length) in enumerate(zip(turns.row, turns.count, turns.length, strict=True)):
        cards = cards_of(turns.cards[index, length - count : length])
        actions = tuple(action for action in turns.actions[index].tolist() if action != NO_ACTION)
        worth = int(turns.worth[index]) if turns.catches[index] else None
        found.setdefault(outcome(cards, row, worth), Option(actions, cards, int(row), worth))
    return list(found.values())


def play_out(
    view: View,
    plans: Sequence[Sequence[int]],
    agent: Agent,
    playouts: int,
    rng: np.random.Generator,
    report: Callable[[float], None] = lambda done: None,
) -> tuple[Array, Array]:
    """Return the seat's final margin and share of the win, each (plans, playouts), after each list of actions.

    All plans meet the same hidden cards, so their differences are sharper than their levels. `agent` plays every seat
    from there on. The games of `view` are alike to their seat, and the playouts take them in turn.
    """
    fits_in_memory(f"{playouts} playouts", 32 * len(plans) * playouts)
    longest, seat = max(map(len, plans)), int(view.seat[0])
    actions = np.array([[*plan, *[NO_ACTION] * (longest - len(plan))] for plan in plans])
    margin, wins = np.empty((2, playouts, len(plans)))
    for first in range(0, playouts, at_once := max(_BATCH // len(plans), 1)):
        part = np.arange(first, min(first + at_once, playouts))
        games = view[part % len(view)].sample(rng)[np.arange(len(part)).repeat(len(plans))]
        for step in np.tile(actions, (len(part), 1)).T:
            games.step(step, where=step != NO_ACTION)
        seating, line_up = Seating([agent]), np.zeros((len(games), view.rules.players), int)
        seating.play(games, line_up, rng)
        seating.end(games, line_up, games.done)
        margin[part] = margins(games.scores)[:, seat].reshape(len(part), -1)
        wins[part] = games.win_shares[:, seat].reshape(len(part), -1)
        report((part[-1] + 1) / playouts)
    return margin.T, wins.T
