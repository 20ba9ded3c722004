"""`collect`: whole games from any line-up, as training data."""

import os
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.actions import NO_ACTION
from fatfish_env.contracts import Agent, Deciding
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.records import Record
from fatfish_env.games import Games, Reward
from fatfish_env.layout import observation_size
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.decisions import Decisions, ExtrasLog, StepLog, first_entries
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.players.rollout import BYTES_PER_DECISION, Played, Rollout
from fatfish_env.players.seating import Seating
from fatfish_env.rules import Rules, RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory, flag, whole_number

_DECISIONS_PER_CARD = 2
"""The most that play without mistakes takes: one to lay the card, and one to end the turn."""


def collect(
    agents: AgentLike | Sequence[AgentLike],
    rules: RulesLike = None,
    games: int = 512,
    *,
    seed: int | None = None,
    reward: Reward = "margin",
    rng: np.random.Generator | None = None,
    first_deal: int = 0,
    stream: str = "play",
    line_ups: ArrayLike | None = None,
    licence_block: bool | None = None,
    engine: str | None = None,
) -> Rollout:
    """Play whole games, and return every decision of every seat.

    An agent that has `decide` is asked that in place of `act`, and its arrays end up in `Rollout.extras`.

    Args:
        agents: One for all seats, or a line-up with one for each seat, which moves one seat on with each deal.
        rules: The rules, or their name or file; by default the usual ones.
        games: How many games.
        seed: Fixes the deals, and the agents' choices unless `rng` is given.
        reward: ``"margin"``, ``"score"`` or ``"win"``, or a weighted sum such as ``{"margin": 0.5, "win": 2}``.
        rng: The generator that the agents draw from.
        first_deal: The id of the first game's deal. Raise it by `games` to get new deals from the same seed.
        stream: As in `Games`. No match plays the default one.
        line_ups: (games, players): which of any number of `agents` sits at each seat of each game, for a league.
        licence_block: Whether observations also describe the licences. By default they do if the rules have any.
        engine: ``"numba"`` (the default) or ``"numpy"``.
    """
    rules = resolve_rules(rules)
    count = whole_number("games", games, 1)
    _check_memory(rules, count, flag("licence_block", licence_block, rules.licence_count > 0))
    deal_ids = whole_number("first_deal", first_deal, 0, 2**63 - 1 - count) + np.arange(count)
    seed = secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)
    if not isinstance(rng, np.random.Generator | None):
        raise ArgumentError(f"rng must be a NumPy generator, such as np.random.default_rng(0), not {shown(rng)}")
    listed = list(agents) if isinstance(agents, list | tuple) else [agents]
    if line_ups is not None:
        places = _checked_line_ups(line_ups, len(listed), (count, rules.players))
    elif isinstance(agents, list | tuple) and len(listed) != rules.players:
        raise ArgumentError(f"a line-up for {rules.players} players needs {rules.players} agents, not {len(listed)}")
    else:
        places = (np.arange(rules.players) - deal_ids[:, None]) % len(listed)

    dealt = Games(
        rules, seed=seed, deal_ids=deal_ids, stream=stream, reward=reward, licence_block=licence_block, engine=engine
    )
    distinct, indices = _distinct_agents(listed)
    log = StepLog(dealt)
    extras = [ExtrasLog(agent_name(agent)) for agent in distinct]
    _play(log, Seating(distinct), indices[places], extras, rng or np.random.default_rng([seed, first_deal]))
    decisions = Decisions(log)
    names = [agent_name(agent) for agent in listed]
    return Played(
        batches=[(np.arange(count), decisions)],
        line_ups=places,
        sources={place: name for place, name in enumerate(names) if isinstance(listed[place], str | os.PathLike)},
        numbers=np.arange(count),
        records=partial(_records, log.games, names, places),
        extras=[each.by_decision(first_entries(decisions.counts)) for each in extras],
    ).rollout()


def _play(log: StepLog, seating: Seating, line_ups: Array, extras: list[ExtrasLog], rng: np.random.Generator) -> None:
    """Finish the log's games, with one action in each of them at every step.

    A batched agent makes some games wait, so with one they are played on a copy and logged afterwards.
    """
    games = log.games.copy() if seating.batched else log.games
    step = games._apply if seating.batched else log.step
    while asked := list(seating.views(games, line_ups)):
        actions = np.full(len(games), NO_ACTION, np.int8)
        for index, agent, view in asked:
            if isinstance(agent, Deciding):
                actions[view.game_id], arrays = call(agent, "decide", view, rng)
                extras[index].add(arrays, view, games.steps[view.game_id] if seating.batched else len(log.actions))
            else:
                actions[view.game_id] = ask(agent, view, rng)
        step(actions)
    if seating.batched:
        for actions in np.ascontiguousarray(games._logged_actions()[0][:, : games.steps.max()].T):
            log.step(actions)
    seating.end(games, line_ups, games.done)


def _distinct_agents(listed: Sequence[Any]) -> tuple[list[Agent], Array]:
    """Make one agent for each different name or object. Return them, and which of them is at each place."""
    keys = [agent if isinstance(agent, str | os.PathLike) else id(agent) for agent in listed]
    distinct = dict(zip(keys, listed, strict=True))
    return [make_agent(agent) for agent in distinct.values()], np.array([list(distinct).index(key) for key in keys])


def _checked_line_ups(line_ups: Any, agents: int, shape: tuple[int, int]) -> Array:
    try:
        places = np.array(line_ups)
    except (ValueError, TypeError, RuntimeError):
        places = np.array(None)
    if places.shape != shape or places.dtype.kind not in "iu":
        raise ArgumentError(f"line_ups must be integers of shape {shape}, games by seats, not {shown(line_ups)}")
    outside = places[(places < 0) | (places >= agents)]
    if len(outside):
        raise ArgumentError(f"line_ups holds {outside[0]}, which is no index into the {agents} agents")
    return places.astype(np.int64)


def _check_memory(rules: Rules, games: int, licence_block: bool) -> None:
    decisions = games * rules.players * rules.cards_each * _DECISIONS_PER_CARD
    each = observation_size(licence_block) * np.float32().nbytes + BYTES_PER_DECISION
    fits_in_memory(f"a rollout of {shown(games)} games with its observations", decisions * each)


def _records(games: Games, names: list[str], line_ups: Array) -> list[Record]:
    return games.records(np.array(names, object)[line_ups].tolist())
