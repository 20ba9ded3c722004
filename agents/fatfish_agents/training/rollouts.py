"""Playing whole games, and turning every decision of every seat that the learner plays into training data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fatfish_agents.networks.shapes import Inputs
from fatfish_agents.training.league import Table
from fatfish_env import View
from fatfish_env.actions import NO_ACTION
from fatfish_env.rules import MAX_PLAYERS
from fatfish_env.utils.arrays import Array

_WIN_SCALE = 3
"""Makes the `win` reward vary about as much as `margin` does."""


class Decisions(NamedTuple):
    """The learner's decisions at one tick, in which every live game takes one action."""

    inputs: Inputs
    actions: Array
    log_probs: Array
    values: Array


class Tick(NamedTuple):
    """Which games and seats the learner decided for, its values there, and every seat's reward (games, 6)."""

    games: Array
    seats: Array
    values: Array
    rewards: Array


def play(
    tables: list[Table], decide: Callable[[list[View]], Decisions], win_weight: float, rng: np.random.Generator
) -> tuple[list[Decisions], list[Tick]]:
    """Play all tables to the end. `decide` is called once a tick, with the learner's view of each table."""
    starts = np.cumsum([0, *(len(table.games) for table in tables)])
    decisions, ticks = [], []
    while live := [(table, start) for table, start in zip(tables, starts, strict=False) if not table.games.done.all()]:
        actions = [seating.act(games, line_up, rng) for (games, seating, line_up), _ in live]
        views = [
            table.games.view(where=(others == NO_ACTION) & ~table.games.done)
            for (table, _), others in zip(live, actions, strict=True)
        ]
        decisions.append(decide(views))
        own_actions = np.split(decisions[-1].actions, np.cumsum([len(view) for view in views]))
        rewards = np.zeros((starts[-1], MAX_PLAYERS), np.float32)
        for ((games, _, _), start), chosen, view, own in zip(live, actions, views, own_actions, strict=False):
            chosen[view.game_id] = own
            rewards[start : start + len(games), : games.rules.players] = (1 - win_weight) * games.step(chosen)
        rows = np.concatenate([start + view.game_id for (_, start), view in zip(live, views, strict=True)])
        ticks.append(Tick(rows, np.concatenate([view.seat for view in views]), decisions[-1].values, rewards))
    for (games, seating, line_up), start in zip(tables, starts, strict=False):
        seating.end(games, line_up, games.done)
        wins = games.win_shares - 1 / games.rules.players
        ticks[-1].rewards[start : start + len(games), : games.rules.players] += win_weight * _WIN_SCALE * wins
    return decisions, ticks


def advantages(ticks: list[Tick], gae_lambda: float) -> Array:
    """Return the advantage of each decision, run backwards along that seat's own decisions, without discount.

    A decision's reward is all that its seat gets until it decides again. Games are whole, so nothing is bootstrapped.
    """
    ahead = np.zeros_like(ticks[0].rewards)  # each seat's lambda-return from the present tick on
    found = []
    for games, seats, values, rewards in reversed(ticks):
        ahead += rewards
        found.append(ahead[games, seats] - values)
        ahead[games, seats] = values + gae_lambda * found[-1]
    return np.concatenate(found[::-1])
