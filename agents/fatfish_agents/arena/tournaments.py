"""`tournament`: many agents against each other, with a cross table and ratings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from fatfish_agents.arena.blocks import MAX_BLOCK_SIZE, MAX_DEALS, Contest, Table, usual_block_size
from fatfish_agents.arena.entrants import Entrant, enter, free_name
from fatfish_agents.arena.figures import Figures, rules_data, versions
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.ratings import fit_ratings
from fatfish_agents.arena.results import Rating, SuiteResult, TournamentResult
from fatfish_agents.arena.running import Run, positive_number
from fatfish_agents.arena.saving import SETTINGS, read_settings
from fatfish_agents.arena.standard import play_suite
from fatfish_agents.arena.tallies import GROUPS
from fatfish_agents.scripted.baselines import GreedyAgent
from fatfish_env.errors import AgentError, ArgumentError, FormatError, error_context, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.formats.rules_table import rules_from_table
from fatfish_env.players.registry import AgentLike, runs_code
from fatfish_env.rules import LicenceNames, Rules, resolve_rules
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
    rules: Rules | str | os.PathLike[str] | None = None,
    deals: int | None = None,
    mixed: bool | None = None,
    seed: int | None = None,
    block_size: int | None = None,
    standard: bool = False,
    champion: bool = False,
    workers: int = 1,
    ray: str | None = None,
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
        seed: By default 0.
        standard: Play one agent through the suite ``standard-v1``, which fixes rules, deals and opponents.
        champion: Add the suite's optional tables against `champion`.
        out: A new folder for the finished blocks, and at the end for the result as JSON, CSV and a plot.
        resume: Continue the tournament in `out`, if there is one. What is not given again is read from there.
        trust: Let a ``.zip`` model, or an agent's name that is read from `out`, run code.

    The other arguments, and the `AgentFailure` that a misbehaving agent causes, are those of `match`.
    """
    if resume and out is None:
        raise ArgumentError("to resume, name the tournament's folder with --out")
    folder = None if out is None else file_path(out)
    saved = read_settings(folder) if resume and folder is not None and (folder / SETTINGS).exists() else {}
    host = Host(workers, ray, positive_number("move_timeout", move_timeout), folder, resume, progress)
    listed: Any = agents[0] if len(agents) == 1 and _is_collection(agents[0]) else agents
    if not listed and folder is not None and saved:
        listed = _saved_agents(folder, saved, trust)
    deals = saved.get("deals") if deals is None else deals
    if standard or "suite" in saved:
        fixed = {"players": players, "licences": licences, "rules": rules, "seed": seed, "block_size": block_size}
        for name in [name for name, value in (fixed | {"mixed": mixed or None}).items() if value is not None][:1]:
            raise ArgumentError(f"the standard suite has its own tables and deals, so {name} cannot be set")
        if len(entrants := enter(listed, trust)) != 1:
            raise ArgumentError(f"the standard suite takes one agent, not {len(entrants)}")
        return play_suite(entrants[0], host, deals, champion or saved.get("champion") is True)
    if champion:
        raise ArgumentError("--champion goes with --standard; in a tournament, name champion among the agents")

    if rules is None and folder is not None and saved:
        with error_context(folder / SETTINGS):
            if not isinstance(saved.get("rules"), dict):
                raise FormatError("its rules are damaged")
            rules = rules_from_table(saved["rules"])
    rules = resolve_rules(rules, players=players, licences=licences)
    deals = whole_number("deals", USUAL_DEALS if deals is None else deals, 1, MAX_DEALS)
    seed = whole_number("seed", saved.get("seed", 0) if seed is None else seed, 0)
    mixed = flag("mixed", mixed, saved.get("mixed") is True)
    entrants = _field(enter(listed, trust))
    pairs = (combinations if rules.players == 2 else permutations)(range(len(entrants)), 2)
    line_ups = [tuple(range(len(entrants)))] if mixed else list(pairs)
    if block_size is None:
        block_size = saved.get("block_size") or usual_block_size(entrants, rules.players, deals, len(line_ups))
    block_size = whole_number("block_size", block_size, 1, MAX_BLOCK_SIZE)
    tables = [Table(rules, line_up, deals, block_size, mixed=mixed, rated=True) for line_up in line_ups]
    settings = {"rules": rules_data(rules), "mixed": mixed, "deals": deals, "seed": seed, "block_size": block_size}
    return host.play(Contest(entrants, tables, seed, host.move_timeout), settings, _summary)


def _is_collection(agents: object) -> bool:
    return isinstance(agents, Iterable) and not (isinstance(agents, str) or hasattr(agents, "act") or callable(agents))


def _saved_agents(folder: Path, saved: dict[str, Any], trust: bool) -> dict[str, str]:
    agents = saved["agents"][:1] if "suite" in saved else saved["agents"]
    for agent in agents:
        if agent["source"] is None:
            raise AgentError(f"agent {shown(agent['name'])} of {folder} was an object: pass all the agents again")
        if runs_code(agent["source"]) and not trust:
            raise AgentError(f"{folder / SETTINGS} names the code {shown(agent['source'])}: to run it, pass --trust")
    return {agent["name"]: agent["source"] for agent in agents}


def _field(entrants: list[Entrant]) -> list[Entrant]:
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


def _summary(run: Run) -> TournamentResult:
    entrants, first = run.contest.entrants, run.contest.tables[0]
    names = [entrant.name for entrant in entrants]
    ahead, cross = np.zeros((GROUPS, len(names), len(names))), np.full((len(names), len(names)), np.nan)
    figures = []
    for table, tally in zip(run.contest.tables, run.tallies, strict=True):
        ahead[np.ix_(range(GROUPS), table.agents, table.agents)] += tally.ahead
        for place, agent in enumerate(table.agents):
            if not tally.moments[place].any():
                continue
            if table.mixed:
                figures.append(Figures.of(tally, place, names[agent], MIXED))
            elif place == 0 or table.rules.players == 2:  # the agent sits alone
                opponent = table.agents[1 - place]
                figures.append(Figures.of(tally, place, names[agent], names[opponent]))
                cross[agent, opponent] = figures[-1].win_rate
    if first.mixed:
        met = ahead.sum(0) + ahead.sum(0).T
        np.divide(ahead.sum(0), met, out=cross, where=met > 0)
    ratings, intervals = fit_ratings(ahead, _anchor(entrants))
    order = np.argsort(-ratings, kind="stable").tolist()
    ranks = {names[agent]: rank for rank, agent in enumerate(order)}
    return TournamentResult(
        tuple(Rating(names[agent], float(ratings[agent]), tuple(intervals[agent].tolist())) for agent in order),
        tuple(sorted(figures, key=lambda row: (ranks[row.agent], ranks.get(row.opponent, 0)))),
        tuple(tuple(None if np.isnan(cell) else float(cell) for cell in cross[row, order]) for row in order),
        *(first.rules, first.mixed, first.deals, run.contest.seed, first.block_size, versions()),
    )
