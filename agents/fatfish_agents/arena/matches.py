"""`match` and `compare`: one agent in every seat of each deal, or two in turn, against a table of another.

An agent may have several training seeds. Each combination of the agents' seeds is then a matchup with deals of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from operator import add
from typing import Any

import numpy as np

from fatfish_agents.arena.contest import MAX_BLOCK_SIZE, MAX_DEALS, Contest, Matchup, Scoreboard, usual_block_size
from fatfish_agents.arena.entrants import Entrant, Seeds, enter, free_name, name_of, seeds_of, source_of
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.referee import DEALS, MARGIN, SCORE, SUM, WIN_RATE, Tally
from fatfish_agents.arena.results import RESULT_FILE, ComparisonResult, Figures, MatchResult
from fatfish_agents.arena.saving import MatchRecorder
from fatfish_agents.arena.statistics import UNBOUNDED, Interval, clipped, mean_interval, widened_for_seeds
from fatfish_agents.runs.folder import digest
from fatfish_env import ArgumentError
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.rules import LicenceNames, RulesLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, real_number

USUAL_DEALS = 2000


def match(
    agent: Seeds | None = None,
    opponent: Seeds | None = None,
    /,
    *,
    players: int | None = None,
    licences: LicenceNames | int | None = None,
    rules: RulesLike = None,
    deals: int | None = None,
    until_precision: float | None = None,
    seed: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    gpus: float | None = None,
    block_size: int | None = None,
    move_timeout: float | None = None,
    record: FilePath | None = None,
    overwrite: bool = False,
    out: FilePath | None = None,
    resume: bool = False,
    trust: bool = False,
    progress: bool = True,
) -> MatchResult:
    """Play each deal with `agent` once in every seat, against `opponent` in all the others.

    Args:
        agent: A name, a path, a reference to code, an agent object, a function or a model. For an interval that
            covers training seeds too, give the folder of several seeds, or a list of agents.
        opponent: The same; by default `greedy`.
        rules: `Rules`, a file of house rules, ``"tiny"`` or ``"small"``. `players` (4) and `licences` override it.
        deals: For each seed; by default 2,000. With `until_precision` it is the most, by default without limit.
        until_precision: Stop once the win rate's interval reaches no further than this to either side, such as 0.01.
        seed: Fixes the deals and the agents' random choices; by default 0.
        workers: How many local processes play.
        ray: The address of a Ray cluster that plays instead, or ``"local"``.
        gpus: How many GPUs each block asks Ray for, such as 1 or 0.25; by default none.
        block_size: The deals that are played as one batch. The agents' random choices depend on it.
        move_timeout: The seconds after which one move counts as a hang.
        record: A file for the games, as JSON Lines. Give it again to resume.
        overwrite: Replace that file if it exists.
        out: A new folder for the finished blocks, and at the end for the result.
        resume: Continue the match in `out`, if there is one. What is not given again is read from there.
        trust: Let a stored agent, or an agent's name that is read from `out`, run code.
        progress: Show a progress bar on standard error.

    Raises:
        AgentFailure: An agent misbehaved. Its `partial` is the result of the deals finished by then.
    """
    host = Host(
        "match",
        players=players,
        licences=licences,
        rules=rules,
        deals=deals,
        seed=seed,
        block_size=block_size,
        workers=workers,
        ray=ray,
        gpus=gpus,
        move_timeout=move_timeout,
        out=out,
        resume=resume,
        trust=trust,
        progress=progress,
    )
    recorder = _recorder(host, record, overwrite)
    sides = _sides(host, [agent, opponent])
    contest, settings = _plan(host, sides, until_precision)
    if recorder and len(contest.matchups) > 1:
        raise ArgumentError("record takes single agents: name one seed, such as FOLDER/seed-0")
    if not host.saved:
        settings["recorded"] = record is not None
    contest = replace(contest, keeps_games=record is not None)
    return host.play(contest, settings, partial(_match_result, sides), recorder)


def compare(
    first: Seeds | None = None,
    second: Seeds | None = None,
    /,
    against: Seeds | None = None,
    *,
    until_precision: float | None = None,
    **options: Any,
) -> ComparisonResult:
    """Play two agents' matches against a third on the same deals, and return how much better the first did.

    The difference is taken deal by deal, so the luck that both agents share cancels. That can tell apart two similar
    agents whose own intervals overlap.

    Args:
        first: An agent, or several seeds of one, as `match` takes them.
        second: The agent that it is compared with.
        against: Has all the other seats; by default `greedy`.
        until_precision: Stop once the interval of the win rates' difference reaches no further than this to either
            side, such as 0.005.
        options: As in `match`: `players`, `licences`, `rules`, `deals`, `seed`, `block_size`, `workers`, `ray`, `gpus`,
            `move_timeout`, `out`, `resume`, `trust` and `progress`. Each of the two agents plays all `deals`.
    """
    host = Host.from_options("comparison", options, ["against", "until_precision"])
    sides = _sides(host, [first, second, against])
    return host.play(*_plan(host, sides, until_precision), partial(_comparison_result, sides))


def _recorder(host: Host, record: FilePath | None, overwrite: bool) -> MatchRecorder | None:
    if record is None:
        if host.saved.get("recorded"):
            raise ArgumentError(f"the match in {host.out} was recorded: name its file again with --record")
        return None
    path = file_path(record)
    if (folder := host.folder) and path.resolve().parent == folder.path.resolve():
        own_files = (folder.settings_file.name, folder.blocks_file.name, RESULT_FILE, "table.csv")
        if path.resolve().name.lower() in own_files:
            raise ArgumentError(f"the match saves its own {path.name} in {host.out}: give the record another name")
    return MatchRecorder(path, flag("overwrite", overwrite, False))


@dataclass(frozen=True)
class _Side:
    """One of the agents that were given, with an entrant for each of its seeds. Most have just one."""

    name: str
    source: str | None
    seeds: list[Entrant]

    @property
    def weights(self) -> str | None:
        """The hash of its weights; for several seeds, the hash of their hashes."""
        hashes = [seed.weights for seed in self.seeds if seed.weights]
        return digest(each.encode() for each in hashes) if len(hashes) > 1 else next(iter(hashes), None)

    def listed(self) -> dict[str, Any]:
        """Return what the settings say of it."""
        facts = {"name": self.name, "source": self.source, "seeds": len(self.seeds), "weights": self.weights}
        return self.seeds[0].listed() | facts


def _sides(host: Host, agents: list[Seeds | None]) -> list[_Side]:
    """Make the agents. One that is None is read from the host's folder, or else is the usual opponent."""
    if agents[-1] is None and not host.saved:
        agents = [*agents[:-1], "greedy"]
    sides: list[_Side] = []
    for place, agent in enumerate(agents):
        name = None
        if agent is None:
            name, agent = host.saved_agent(place)
        seeds = enter(seeds_of(agent), host.trust)
        name = name or free_name(name_of(agent), (side.name for side in sides))
        if len(seeds) == 1:
            sides.append(_Side(name, seeds[0].source, [replace(seeds[0], name=name)]))
        else:
            sides.append(_Side(name, source_of(agent), seeds))
    return sides


def _plan(host: Host, sides: list[_Side], precision: float | None) -> tuple[Contest, dict[str, Any]]:
    """Return the contest of one side, or two paired ones, against the last, and the settings to save."""
    precision = host.saved.get("until_precision") if precision is None else precision
    if precision is not None:
        precision = real_number("until_precision, a share such as 0.01,", precision, 0, 0.5, exclusive=True)
        if any(len(side.seeds) > 1 for side in sides):
            raise ArgumentError("until_precision takes single agents: more deals cannot narrow the spread of seeds")
    rules = host.resolved_rules()
    deals = host.number("deals", USUAL_DEALS if precision is None else MAX_DEALS, 1, MAX_DEALS)
    seed = host.number("seed", 0, 0)

    entrants: list[Entrant] = []
    indices = []
    for side in sides:
        indices.append(range(len(entrants), len(entrants) + len(side.seeds)))
        entrants += side.seeds
    combinations = list(product(*indices))
    deals_each = math.ceil(deals * max(map(len, indices)) / len(combinations))
    planned = deals_each
    if precision is not None:  # Plan for a part of what an even match needs, so that a clear one can stop early.
        planned = min(deals, math.ceil(0.25 / rules.players / max(precision, 1e-6) ** 2))
    usual = usual_block_size(entrants, rules.players, planned, len(combinations))
    block_size = host.number("block_size", usual, 1, MAX_BLOCK_SIZE)

    matchups = [
        Matchup(rules, agents, deals_each, block_size, f"match {number}" if number else "match", paired=len(sides) > 2)
        for number, agents in enumerate(combinations)
    ]
    settings = {"rules": rules, "deals": deals, "until_precision": precision, "seed": seed, "block_size": block_size}
    settings["agents"] = [side.listed() for side in sides]
    return Contest(entrants, matchups, seed, host.move_timeout, precision), settings


def _match_result(sides: list[_Side], board: Scoreboard) -> MatchResult:
    matchup = board.contest.matchups[0]
    return MatchResult(
        **vars(_figures(sides, board, 0, sides[1].name)),
        opponent_figures=_figures(sides, board, 1, sides[0].name),
        rules=matchup.rules,
        seed=board.contest.seed,
        block_size=matchup.block_size,
    )


def _comparison_result(sides: list[_Side], board: Scoreboard) -> ComparisonResult:
    first, second, opponent = sides
    matchup = board.contest.matchups[0]
    grid = _grid(sides, board)
    total = reduce(add, grid.flat)

    def difference(figure: int, size: float) -> tuple[float, Interval]:
        deals, summed, squares = total.differences[figure].tolist()
        over_deals = mean_interval(deals, summed, squares, size)
        return summed / deals, _with_seeds(over_deals, grid, lambda tally: tally.differences[figure])

    wins, wins_interval = difference(WIN_RATE, 1)
    margin, margin_interval = difference(MARGIN, total.rare_deviation(0, 1))
    opponent_figures = _figures(sides, board, 2, f"{first.name} and {second.name}")
    return ComparisonResult(
        difference=wins,
        difference_interval=clipped(wins_interval, -1, 1),
        margin_difference=margin,
        margin_difference_interval=margin_interval,
        first=_figures(sides, board, 0, opponent.name),
        second=_figures(sides, board, 1, opponent.name),
        opponent_figures=opponent_figures if opponent.weights or len(opponent.seeds) > 1 else None,
        rules=matchup.rules,
        seed=board.contest.seed,
        block_size=matchup.block_size,
    )


def _grid(sides: list[_Side], board: Scoreboard) -> Array:
    """Return the matchups' tallies, with an axis for each side's seeds."""
    return np.array(board.tallies, object).reshape([len(side.seeds) for side in sides])


def _figures(sides: list[_Side], board: Scoreboard, place: int, opponent: str) -> Figures:
    """Return a side's figures over all its seeds, with those of each seed that has played."""
    side = sides[place]
    grid = _grid(sides, board)
    figures = _pooled(grid, place, side.name, opponent, side.weights)
    if len(side.seeds) == 1:
        return figures
    seeds = []
    for number, seed in enumerate(side.seeds):
        own = grid.take([number], axis=place)
        if any(tally.moments.any() for tally in own.flat):
            seeds.append(_pooled(own, place, seed.name, opponent, seed.weights))
    return replace(figures, seeds=tuple(seeds))


def _pooled(grid: Array, place: int, name: str, opponent: str, weights: str | None) -> Figures:
    total = reduce(add, grid.flat)
    is_comparison = grid.ndim == 3
    if is_comparison and place == 2:  # The opponent played each deal twice, and the two are not independent.
        total = replace(total, moments=total.moments / 2)
    elif is_comparison:  # The seeds of the agent that it is compared with have no part in its games.
        grid = grid.sum(axis=1 - place, keepdims=True)
    figures = Figures.of(total, place, name, opponent, weights)
    win_rate = _with_seeds(figures.win_rate_interval, grid, lambda tally: tally.moments[place, WIN_RATE])
    margin = _with_seeds(figures.margin_interval, grid, lambda tally: tally.moments[place, MARGIN])
    score = _with_seeds(figures.score_interval, grid, lambda tally: tally.moments[place, SCORE])
    return replace(figures, win_rate_interval=clipped(win_rate, 0, 1), margin_interval=margin, score_interval=score)


def _with_seeds(over_deals: Interval, grid: Array, moments_in: Callable[[Tally], Array]) -> Interval:
    """Widen an interval by the spread between the seeds. It has no bounds if a failure left some of them unplayed."""
    moments = np.array([moments_in(tally) for tally in grid.flat])
    if not moments[:, DEALS].all():
        return UNBOUNDED
    return widened_for_seeds(over_deals, (moments[:, SUM] / moments[:, DEALS]).reshape(grid.shape))
