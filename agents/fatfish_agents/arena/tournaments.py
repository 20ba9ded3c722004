"""`tournament`: many agents against each other, with a cross table and Bradley-Terry ratings on the Elo scale."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any, Literal, overload

import choix
import numpy as np

from fatfish_agents.arena.contest import MAX_BLOCK_SIZE, MAX_DEALS, Contest, Matchup, Scoreboard, usual_block_size
from fatfish_agents.arena.entrants import Entrant, enter, free_name
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.referee import DEALS, GROUPS, WIN_RATE
from fatfish_agents.arena.results import Figures, Rating, SuiteResult, TournamentResult
from fatfish_agents.arena.suite import play_suite
from fatfish_agents.baselines.scripted import GreedyAgent
from fatfish_agents.runs.folder import versions
from fatfish_env import Agent, ArgumentError
from fatfish_env.players.registry import AgentLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import mix, stream_key
from fatfish_env.utils.checks import flag

USUAL_DEALS = 1000
MAX_AGENTS = 64
MIXED = "mixed"
"""The opponent's name in the figures of a mixed table."""
ANCHOR_RATING = 1000.0
_FIXED_BY_THE_SUITE = ("players", "licences", "rules", "seed", "block_size", "mixed")
_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 400
_LEAST_WEIGHT = 0.02
"""A floor under the imagined results' random weights, which keeps every fit finite and quick."""
_ELO_PER_UNSEEN_DEAL = 3 * 4 * _ELO_PER_LOGIT
"""Divided by the deals: how far a kind of deal that never came up, with a chance of up to 3 / deals, moves a rating."""

Agents = AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike]


@overload
def tournament(*agents: Agents, standard: Literal[True], **options: Any) -> SuiteResult: ...
@overload
def tournament(*agents: Agents, standard: Literal[False] = False, **options: Any) -> TournamentResult: ...
def tournament(
    *agents: Agents, standard: bool = False, mixed: bool | None = None, champion: bool = False, **options: Any
) -> TournamentResult | SuiteResult:
    """Play each agent alone against a table of each other, and rate them. `greedy` is added if absent, at 1000.

    Args:
        agents: Agents as `match` takes them: one by one, in a list, or in a dict under the names to show.
        standard: Play one agent through the suite ``standard-v1``, which fixes rules, deals and opponents.
        mixed: Play one table instead, whose seats are drawn from all agents with each deal.
        champion: Add the suite's optional tables against `champion`.
        options: As in `match`: `players`, `licences`, `rules`, `deals`, `seed`, `block_size`, `workers`, `ray`, `gpus`,
            `move_timeout`, `out`, `resume`, `trust` and `progress`. `deals` is for each table, by default 1,000; in
            the standard suite, the most to play at a table.
    """
    host = Host.from_options("tournament", options, ["standard", "mixed", "champion"])
    saved = host.saved
    given: Any = agents[0] if len(agents) == 1 and _is_collection(agents[0]) else agents
    if not given:
        count = len(saved["agents"]) if saved and "suite" not in saved else 1
        given = dict(map(host.saved_agent, range(count)))
    if standard or "suite" in saved:
        for name, value in (options | {"mixed": mixed or None}).items():
            if name in _FIXED_BY_THE_SUITE and value is not None:
                raise ArgumentError(f"the standard suite has its own tables and deals, so {name} cannot be set")
        if len(entrants := enter(given, host.trust)) != 1:
            raise ArgumentError(f"the standard suite takes one agent, not {len(entrants)}")
        return play_suite(entrants[0], host, champion or saved.get("champion") is True)
    if champion:
        raise ArgumentError("--champion goes with --standard; in a tournament, name champion among the agents")

    rules = host.resolved_rules()
    deals = host.number("deals", USUAL_DEALS, 1, MAX_DEALS)
    seed = host.number("seed", 0, 0)
    mixed = flag("mixed", mixed, saved.get("mixed") is True)
    entrants = _with_greedy(enter(given, host.trust))
    pairs = (combinations if rules.players == 2 else permutations)(range(len(entrants)), 2)
    line_ups = [tuple(range(len(entrants)))] if mixed else list(pairs)
    usual = usual_block_size(entrants, rules.players, deals, len(line_ups))
    block_size = host.number("block_size", usual, 1, MAX_BLOCK_SIZE)
    matchups = [Matchup(rules, line_up, deals, block_size, mixed=mixed, rated=True) for line_up in line_ups]
    settings = {"rules": rules, "mixed": mixed, "deals": deals, "seed": seed, "block_size": block_size}
    settings["agents"] = [entrant.listed() for entrant in entrants]
    return host.play(Contest(entrants, matchups, seed, host.move_timeout), settings, _summary)


def _is_collection(agents: object) -> bool:
    return isinstance(agents, Iterable) and not (isinstance(agents, str | Agent) or callable(agents))


def _with_greedy(entrants: list[Entrant]) -> list[Entrant]:
    """Return the entrants with `greedy`, by name, so that the order in which they were given changes nothing."""
    if not any(type(entrant.agent) is GreedyAgent for entrant in entrants):
        entrants = [*entrants, Entrant(free_name("greedy", (each.name for each in entrants)), GreedyAgent(), "greedy")]
    if not 2 <= len(entrants) <= MAX_AGENTS:
        raise ArgumentError(f"a tournament takes greedy and 1 to {MAX_AGENTS - 1} others, not {len(entrants) - 1}")
    return sorted(entrants, key=lambda entrant: entrant.name)


def _anchor(entrants: Sequence[Entrant]) -> int:
    greedy = [index for index, entrant in enumerate(entrants) if type(entrant.agent) is GreedyAgent]
    return min(greedy, key=lambda index: entrants[index].name != "greedy")


def _summary(board: Scoreboard) -> TournamentResult:
    entrants = board.contest.entrants
    first = board.contest.matchups[0]
    names = [entrant.name for entrant in entrants]
    ahead = np.zeros((GROUPS, len(names), len(names)))
    cross = np.full((len(names), len(names)), np.nan)
    deals_played = np.zeros(len(names))
    figures = []
    for matchup, tally in zip(board.contest.matchups, board.tallies, strict=True):
        ahead[np.ix_(range(GROUPS), matchup.agents, matchup.agents)] += tally.ahead
        for place, agent in enumerate(matchup.agents):
            if not tally.moments[place].any():
                continue
            deals_played[agent] = max(deals_played[agent], tally.moments[place, WIN_RATE, DEALS])  # Tables share deals.
            if matchup.mixed:
                figures.append(Figures.of(tally, place, names[agent], MIXED, entrants[agent].weights))
            elif place == 0 or matchup.rules.players == 2:  # the agent sits alone
                opponent = matchup.agents[1 - place]
                figures.append(Figures.of(tally, place, names[agent], names[opponent], entrants[agent].weights))
                cross[agent, opponent] = figures[-1].win_rate
    if first.mixed:
        met = ahead.sum(0) + ahead.sum(0).T
        np.divide(ahead.sum(0), met, out=cross, where=met > 0)
    if all(board.deals):
        ratings, intervals = fit_ratings(ahead, _anchor(entrants), deals_played)
    else:  # A table that a failure left unplayed could have changed every rating.
        ratings = np.full(len(names), np.nan)
        intervals = np.tile([-np.inf, np.inf], (len(names), 1))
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


def fit_ratings(ahead: Array, anchor: int, deals: Array) -> tuple[Array, Array]:
    """Return each agent's rating and (agents, 2) 95% intervals, for a `Tally.ahead` over all agents.

    Only sums enter, so the order of games cannot matter. Each pair also gets one imagined tie, so that an agent that
    won or lost everything has a finite rating. The bootstrap gives every group of deals, and both halves of each
    imagined tie, a random exponential weight; the latter keeps such an agent's interval from closing.

    No bootstrap knows of the deals that never came up. So each interval widens with how few `deals` the agent played.
    """
    groups, agents = ahead.shape[:2]
    tie = (1 - np.eye(agents)) / 2
    best = _fit(ahead.sum(0) + tie, None)
    keys = mix(np.full(_RESAMPLES, stream_key(0, "bootstrap")), np.arange(_RESAMPLES))
    uniform = ((mix(keys[:, None], np.arange(groups + agents**2)) >> np.uint64(12)) + 0.5) / 2**52
    fits = []
    for weights in -np.log(uniform):
        ties = tie * np.maximum(weights[groups:], _LEAST_WEIGHT).reshape(agents, agents)
        fits.append(_fit(np.tensordot(weights[:groups], ahead, 1) + ties, best))
    logits = np.array([best, *fits])
    ratings = ANCHOR_RATING + _ELO_PER_LOGIT * (logits - logits[:, [anchor]])
    unseen = _ELO_PER_UNSEEN_DEAL / np.maximum(np.minimum(deals, deals[anchor]), 1)
    unseen[anchor] = 0
    below, above = np.hypot(np.quantile(ratings[1:], [0.025, 0.975], axis=0) - ratings[0], unseen)
    return ratings[0].round(1), np.stack([ratings[0] - below, ratings[0] + above], axis=1).round(1)


def _fit(ahead: Array, start: Array | None) -> Array:
    return np.asarray(choix.ilsr_pairwise_dense(ahead, initial_params=start, max_iter=100_000, tol=1e-5))
