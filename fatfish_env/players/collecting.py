"""`collect`: whole games from any line-up, as training data."""

import os
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.actions import NO_ACTION
from fatfish_env.contracts import Agent, Deciding
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.games import Games, Reward
from fatfish_env.layout import observation_size
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.extras import AgentExtras
from fatfish_env.players.played import BYTES_PER_DECISION, Played, StepLog
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.players.rollout import Rollout, whole_rollout
from fatfish_env.players.seating import Seating
from fatfish_env.rules import RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory, flag, indices, whole_number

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
    has_block = flag("licence_block", licence_block, rules.licence_count > 0)
    decisions = count * rules.players * rules.cards_each * _DECISIONS_PER_CARD
    each_takes = observation_size(has_block) * np.float32().nbytes + BYTES_PER_DECISION
    fits_in_memory(f"a rollout of {shown(count)} games with its observations", decisions * each_takes)
    deal_ids = whole_number("first_deal", first_deal, 0, 2**63 - 1 - count) + np.arange(count)
    seed = secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)
    if not isinstance(rng, np.random.Generator | None):
        raise ArgumentError(f"rng must be a NumPy generator, such as np.random.default_rng(0), not {shown(rng)}")
    listed = list(agents) if isinstance(agents, list | tuple) else [agents]
    if line_ups is not None:
        places = indices("line_ups", line_ups, (count, rules.players), len(listed) - 1).astype(np.int64)
    elif isinstance(agents, list | tuple) and len(listed) != rules.players:
        raise ArgumentError(f"a line-up for {rules.players} players needs {rules.players} agents, not {len(listed)}")
    else:
        places = (np.arange(rules.players) - deal_ids[:, None]) % len(listed)

    log = StepLog(
        Games(rules, seed=seed, deal_ids=deal_ids, stream=stream, reward=reward, licence_block=has_block, engine=engine)
    )
    distinct, at_place = _distinct_agents(listed)
    extras = _play(log, Seating(distinct), at_place[places], rng or np.random.default_rng([seed, first_deal]))
    names = dict(enumerate(map(agent_name, listed)))
    sources = {place: name for place, name in names.items() if isinstance(listed[place], str | os.PathLike)}
    every = np.arange(count)
    return whole_rollout(Played([(every, log)], every, places, names, sources, extras))


def _play(log: StepLog, seating: Seating, line_ups: Array, rng: np.random.Generator) -> list[AgentExtras]:
    """Finish the log's games, and return each agent's extras."""
    games = log.games
    extras = [AgentExtras(agent_name(agent)) for agent in seating.agents]
    while asked := list(seating.on_turn(games, line_ups)):
        actions = np.full(len(games), NO_ACTION, np.int8)
        for index, agent, chosen in asked:
            view = games._view(chosen, games._states["seat"][chosen])
            if isinstance(agent, Deciding):
                actions[chosen], arrays = call(agent, "decide", view, rng)
                extras[index].add(arrays, chosen, games.steps[chosen])
            else:
                actions[chosen] = ask(agent, view, rng)
        log.step(actions)
    seating.end(games, line_ups, games.done)
    return extras


def _distinct_agents(listed: Sequence[Any]) -> tuple[list[Agent], Array]:
    """Make one agent for each different name or object. Return them, and which of them is at each place."""
    keys = [agent if isinstance(agent, str | os.PathLike) else id(agent) for agent in listed]
    distinct = dict(zip(keys, listed, strict=True))
    return [make_agent(agent) for agent in distinct.values()], np.array([list(distinct).index(key) for key in keys])
