"""`match`: one agent in every seat of each deal, against a table of another."""

import math
import os
from dataclasses import replace
from typing import Any

from fatfish_agents.arena.blocks import MAX_BLOCK_SIZE, MAX_DEALS, Contest, Matchup, usual_block_size
from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.figures import Figures
from fatfish_agents.arena.hosting import Host, positive_number
from fatfish_agents.arena.recording import MatchRecorder
from fatfish_agents.arena.results import MatchResult
from fatfish_agents.arena.scoreboard import Scoreboard
from fatfish_agents.runs.folder import rules_data
from fatfish_env import ArgumentError, Rules
from fatfish_env.formats.reading import file_path
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import LicenceNames, RulesLike
from fatfish_env.utils.checks import whole_number

__all__ = ["MatchResult", "match", "plan_matchup"]

USUAL_DEALS = 2000


def match(
    agent: AgentLike | None = None,
    opponent: AgentLike | None = None,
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
    record: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    trust: bool = False,
    progress: bool = True,
) -> MatchResult:
    """Play each deal with `agent` once in every seat, against `opponent` in all the others.

    Args:
        agent: A name, a path, a reference to code, an agent object, a function or a model.
        opponent: The same; by default `greedy`.
        players: 2 to 6; by default 4, or what `rules` says.
        licences: How many to draw with each deal, or their names.
        rules: `Rules`, a file of house rules, ``"tiny"`` or ``"small"``.
        deals: By default 2,000. With `until_precision` it is the most to play, and by default there is no limit.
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
        workers=workers,
        ray=ray,
        gpus=gpus,
        move_timeout=move_timeout,
        out=out,
        resume=resume,
        trust=trust,
        progress=progress,
    )
    rules = host.rules(rules, players, licences)
    if record is None and host.saved.get("recorded"):
        raise ArgumentError(f"the match in {out} was recorded: name its file again with --record")
    recorder = None if record is None else MatchRecorder(file_path(record), overwrite)
    if recorder is not None and host.folder is not None and host.folder.needs(recorder.path):
        raise ArgumentError(f"the match saves its own {recorder.path.name} in {out}: give the record another name")
    contest, settings = plan_matchup(host, [agent, opponent], rules, deals, until_precision, seed, block_size)
    if not host.saved:
        settings["recorded"] = record is not None
    return host.play(replace(contest, keeps_games=record is not None), settings, _summary, recorder=recorder)


def plan_matchup(
    host: Host,
    agents: list[AgentLike | None],
    rules: Rules,
    deals: int | None,
    until_precision: float | None,
    seed: int | None,
    block_size: int | None,
) -> tuple[Contest, dict[str, Any]]:
    """Return the contest of one agent, or two paired ones, against the last of `agents`, and the settings to save.

    Whatever is None is read from the host's folder, or else takes its default.
    """
    precision = host.setting("until_precision", until_precision)
    precision = positive_number("until_precision, a share such as 0.01,", precision, below=0.5)
    deals = host.setting("deals", deals, USUAL_DEALS if precision is None else MAX_DEALS)
    deals, seed = whole_number("deals", deals, 1, MAX_DEALS), whole_number("seed", host.setting("seed", seed, 0), 0)
    if not host.saved and any(agent is None for agent in agents[:-1]):
        host.refuse_missing_agent()

    given = [
        agent if agent is not None else host.saved_source(place) if host.saved else "greedy"
        for place, agent in enumerate(agents)
    ]
    entrants = [
        replace(entrant, name=host.saved["agents"][place]["name"]) if host.saved and agents[place] is None else entrant
        for place, entrant in enumerate(enter(given, host.trust))
    ]
    # Under the stopping rule, plan for a part of what an even match needs, so that a clear one can stop early.
    planned = deals if precision is None else min(deals, math.ceil(0.25 / rules.players / max(precision, 1e-6) ** 2))
    block_size = host.setting("block_size", block_size, usual_block_size(entrants, rules.players, planned))
    block_size = whole_number("block_size", block_size, 1, MAX_BLOCK_SIZE)

    matchup = Matchup(rules, tuple(range(len(entrants))), deals, block_size, paired=len(entrants) > 2)
    settings = {
        "rules": rules_data(rules),
        "deals": deals,
        "until_precision": precision,
        "seed": seed,
        "block_size": block_size,
    }
    return Contest(entrants, [matchup], seed, host.move_timeout, precision), settings


def _summary(board: Scoreboard) -> MatchResult:
    (first, second), (matchup,) = (entrant.name for entrant in board.contest.entrants), board.contest.matchups
    own, other = Figures.of(board.tallies[0], 0, first, second), Figures.of(board.tallies[0], 1, second, first)
    return MatchResult(
        **vars(own), opponent_figures=other, rules=matchup.rules, seed=board.contest.seed, block_size=matchup.block_size
    )
