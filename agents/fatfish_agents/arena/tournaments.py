"""`tournament`: many agents against each other, with a cross table and ratings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any, Literal, overload

import numpy as np

from fatfish_agents.arena.blocks import MAX_BLOCK_SIZE, MAX_DEALS, Contest, Matchup, usual_block_size
from fatfish_agents.arena.entrants import Entrant, enter, free_name
from fatfish_agents.arena.figures import Figures
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.ratings import fit_ratings
from fatfish_agents.arena.results import Rating, SuiteResult, TournamentResult
from fatfish_agents.arena.scoreboard import Scoreboard
from fatfish_agents.arena.standard import play_suite
from fatfish_agents.arena.tallies import GROUPS
from fatfish_agents.baselines.scripted import GreedyAgent
from fatfish_agents.runs.folder import rules_data, versions
from fatfish_env import ArgumentError
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import LicenceNames, RulesLike
from fatfish_env.utils.checks import flag, whole_number

USUAL_DEALS = 1000
MAX_AGENTS = 64
MIXED = "mixed"
"""The opponent's name in the figures of a mixed table."""

Agents = AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike]


@overload
def tournament(*agents: Agents, standard: Literal[True], **options: Any) -> SuiteResult: ...
@overload
def tournament(*agents: Agents, standard: Literal[False] = False, **options: Any) -> TournamentResult: ...
def tournament(  # type: ignore[misc]
    *agents: Agents,
    players: int | None = None,
    licences: LicenceNames | int | None = None,
    rules: RulesLike = None,
    deals: int | None = None,
    mixed: bool | None = None,
    seed: int | None = None,
    block_size: int | None = None,
    standard: bool = False,
    champion: bool = False,
    workers: int = 1,
    ray: str | None = None,
    gpus: float | None = None,
    move_timeout: float | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    trust: bool = False,
    progress: bool = True,
) -> TournamentResult | SuiteResult:
    """Play each agent alone against a table of each other, and rate them. `greedy` is added if absent, at 1000.

    Args:
        agents: Agents as `match` takes them: one by one, in a list, or in a dict under the names to show.
        deals: For each table; by default 1,000. In the standard suite, the most to play at a table.
        mixed: Play one table instead, whose seats are drawn from all agents with each deal.
        standard: Play one agent through the suite ``standard-v1``, which fixes rules, deals and opponents.
        champion: Add the suite's optional tables against `champion`.

    The other arguments, and the `AgentFailure` that a misbehaving agent causes, are those of `match`.
    """
    host = Host(
        "tournament",
        workers=workers,
        ray=ray,
        gpus=gpus,
        move_timeout=move_timeout,
        out=out,
        resume=resume,
        trust=trust,
        progress=progress,
    )
    saved, deals = host.saved, host.setting("deals", deals)
    listed: Any = agents[0] if len(agents) == 1 and _is_collection(agents[0]) else agents
    if not listed:
        if not saved:
            host.refuse_missing_agent()
        own = saved["agents"][:1] if "suite" in saved else saved["agents"]
        listed = {agent["name"]: host.saved_source(place) for place, agent in enumerate(own)}
    if standard or "suite" in saved:
        fixed = {"players": players, "licences": licences, "rules": rules, "seed": seed, "block_size": block_size}
        for name in [name for name, value in (fixed | {"mixed": mixed or None}).items() if value is not None][:1]:
            raise ArgumentError(f"the standard suite has its own tables and deals, so {name} cannot be set")
        if len(entrants := enter(listed, trust)) != 1:
            raise ArgumentError(f"the standard suite takes one agent, not {len(entrants)}")
        return play_suite(entrants[0], host, deals, champion or saved.get("champion") is True)
    if champion:
        raise ArgumentError("--champion goes with --standard; in a tournament, name champion among the agents")

    rules = host.rules(rules, players, licences)
    deals = whole_number("deals", USUAL_DEALS if deals is None else deals, 1, MAX_DEALS)
    seed = whole_number("seed", host.setting("seed", seed, 0), 0)
    mixed = flag("mixed", mixed, saved.get("mixed") is True)
    entrants = _with_greedy(enter(listed, trust))
    pairs = (combinations if rules.players == 2 else permutations)(range(len(entrants)), 2)
    line_ups = [tuple(range(len(entrants)))] if mixed else list(pairs)
    block_size = host.setting("block_size", block_size, usual_block_size(entrants, rules.players, deals, len(line_ups)))
    block_size = whole_number("block_size", block_size, 1, MAX_BLOCK_SIZE)
    matchups = [Matchup(rules, line_up, deals, block_size, mixed=mixed, rated=True) for line_up in line_ups]
    settings = {"rules": rules_data(rules), "mixed": mixed, "deals": deals, "seed": seed, "block_size": block_size}
    return host.play(Contest(entrants, matchups, seed, host.move_timeout), settings, _summary)


def _is_collection(agents: object) -> bool:
    return isinstance(agents, Iterable) and not (isinstance(agents, str) or hasattr(agents, "act") or callable(agents))


def _with_greedy(entrants: list[Entrant]) -> list[Entrant]:
    """Return the entrants with `greedy`, by name, so that the order in which they were given changes nothing."""
    if not any(type(entrant.agent) is GreedyAgent for entrant in entrants):
        entrants = [*entrants, Entrant(free_name("greedy", entrants), GreedyAgent(), "greedy")]
    if not 2 <= len(entrants) <= MAX_AGENTS:
        raise ArgumentError(
            f"a tournament takes greedy and 1 to {MAX_AGENTS - 1} other agents, not {len(entrants) - 1}"
        )
    return sorted(entrants, key=lambda entrant: entrant.name)


def _anchor(entrants: Sequence[Entrant]) -> int:
    greedy = [index for index, entrant in enumerate(entrants) if type(entrant.agent) is GreedyAgent]
    return min(greedy, key=lambda index: entrants[index].name != "greedy")


def _summary(board: Scoreboard) -> TournamentResult:
    entrants, first = board.contest.entrants, board.contest.matchups[0]
    names = [entrant.name for entrant in entrants]
    ahead, cross = np.zeros((GROUPS, len(names), len(names))), np.full((len(names), len(names)), np.nan)
    figures = []
    for matchup, tally in zip(board.contest.matchups, board.tallies, strict=True):
        ahead[np.ix_(range(GROUPS), matchup.agents, matchup.agents)] += tally.ahead
        for place, agent in enumerate(matchup.agents):
            if not tally.moments[place].any():
                continue
            if matchup.mixed:
                figures.append(Figures.of(tally, place, names[agent], MIXED))
            elif place == 0 or matchup.rules.players == 2:  # the agent sits alone
                opponent = matchup.agents[1 - place]
                figures.append(Figures.of(tally, place, names[agent], names[opponent]))
                cross[agent, opponent] = figures[-1].win_rate
    if first.mixed:
        met = ahead.sum(0) + ahead.sum(0).T
        np.divide(ahead.sum(0), met, out=cross, where=met > 0)
    if all(board.deals):
        ratings, intervals = fit_ratings(ahead, _anchor(entrants))
    else:  # A table that a failure left unplayed could have changed every rating.
        ratings, intervals = np.full(len(names), np.nan), np.tile([-np.inf, np.inf], (len(names), 1))
    order = np.argsort(-ratings, kind="stable").tolist()
    ranks = {names[agent]: rank for rank, agent in enumerate(order)}
    return TournamentResult(
        tuple(Rating(names[agent], float(ratings[agent]), tuple(intervals[agent].tolist())) for agent in order),
        tuple(sorted(figures, key=lambda row: (ranks[row.agent], ranks.get(row.opponent, 0)))),
        tuple(tuple(None if np.isnan(cell) else float(cell) for cell in cross[row, order]) for row in order),
        rules=first.rules,
        mixed=first.mixed,
        deals=first.deals,
        seed=board.contest.seed,
        block_size=first.block_size,
        versions=versions(),
    )
