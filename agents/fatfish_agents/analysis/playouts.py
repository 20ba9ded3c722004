"""What whole turns are worth, found by playing the game out after each. Advice, hints and the judge all use this."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fatfish_env import Agent, IllegalActionError, View
from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import cards_of
from fatfish_env.formats.notation import Turn
from fatfish_env.players.agent import AgentFailure, agent_name
from fatfish_env.players.seating import Seating
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory

DEFAULT_AGENT = "ppo"
_GAMES_AT_ONCE = 4096


class Option(NamedTuple):
    """A legal `turn`, the `actions` that play it, and the `worth` of its catch, or None if it makes none."""

    turn: Turn
    actions: tuple[int, ...]
    worth: int | None


def outcome(view: View, turn: Turn) -> Hashable:
    """Return a key that two turns share if they leave the same position, in the first game of a view.

    A row matters only by its cards and the colour at its end. So neither the order of the covered cards is part of the
    key, nor which of two such rows is used.
    """
    lying = cards_of(view.rows[0, turn.row])
    row = (*lying, *turn.cards)
    end = None if len(row) == view.rules.catch_size else row[-1].colour
    return tuple(sorted(lying)), lying[-1].colour, tuple(sorted(turn.cards)), end


def options(view: View) -> list[Option]:
    """Return the legal turns in the first game of a view, one for each `outcome`."""
    legal, found = view[0].turns(), dict[Hashable, Option]()
    for index, actions in enumerate(legal.actions):
        turn, worth = Turn.from_turns(legal, index), int(legal.worth[index]) if legal.catches[index] else None
        found.setdefault(outcome(view, turn), Option(turn, tuple(actions[actions != NO_ACTION].tolist()), worth))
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
    from there on. If `view` has several games, which must offer the seat the same turns, the playouts cycle through
    them. `report` is told the share that is done.
    """
    fits_in_memory(f"{playouts} playouts", 32 * len(plans) * playouts)
    longest, seat = max(map(len, plans)), int(view.seat[0])
    actions = np.array([[*plan, *[NO_ACTION] * (longest - len(plan))] for plan in plans])
    margin, wins = np.empty((2, playouts, len(plans)))
    for first in range(0, playouts, at_once := max(_GAMES_AT_ONCE // len(plans), 1)):
        part = np.arange(first, min(first + at_once, playouts))
        games = view[part % len(view)].sample(rng)[np.arange(len(part)).repeat(len(plans))]
        for step in np.tile(actions, (len(part), 1)).T:
            games.step(step, where=step != NO_ACTION)
        seating, line_up = Seating([agent]), np.zeros((len(games), view.rules.players), int)
        try:
            seating.play(games, line_up, rng)
        except IllegalActionError as mistake:  # under rules that allow none
            raise AgentFailure(agent_name(agent), "", f"in a playout, {mistake}") from None
        seating.end(games, line_up, games.done)
        margin[part] = games.margins[:, seat].reshape(len(part), -1)
        wins[part] = games.win_shares[:, seat].reshape(len(part), -1)
        report((part[-1] + 1) / playouts)
    return margin.T, wins.T
