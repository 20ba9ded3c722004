"""`compare`: two agents on the same deals against a third, and the paired difference between them."""

import math
import os

from fatfish_agents.arena.figures import Figures
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.intervals import paired_interval
from fatfish_agents.arena.matches import plan_matchup
from fatfish_agents.arena.results import ComparisonResult
from fatfish_agents.arena.scoreboard import Scoreboard
from fatfish_agents.arena.tallies import MARGIN, SCORE, SQUARES
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import LicenceNames, RulesLike


def compare(
    first: AgentLike | None = None,
    second: AgentLike | None = None,
    /,
    against: AgentLike | None = None,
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
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    trust: bool = False,
    progress: bool = True,
) -> ComparisonResult:
    """Play two agents' matches against a third on the same deals, and return how much better the first did.

    The difference is taken deal by deal, so the luck that both agents share cancels. That can tell apart two similar
    agents whose own intervals overlap.

    Args:
        first: An agent, as `match` takes it.
        second: The agent that it is compared with.
        against: Has all the other seats; by default `greedy`.
        deals: How many each of the two plays; by default 2,000. With `until_precision` it is the most to play.
        until_precision: Stop once the interval of the win rates' difference reaches no further than this to either
            side, such as 0.005.

    The other arguments, and the `AgentFailure` that a misbehaving agent causes, are those of `match`.
    """
    host = Host(
        "comparison",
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
    contest, settings = plan_matchup(host, [first, second, against], rules, deals, until_precision, seed, block_size)
    return host.play(contest, settings, _summary)


def _summary(board: Scoreboard) -> ComparisonResult:
    (tally,), (matchup,) = board.tallies, board.contest.matchups
    first, second, opponent = (entrant.name for entrant in board.contest.entrants)
    difference, interval = board.headline()
    deals, total, squares = tally.differences[MARGIN].tolist()
    usual_score = math.sqrt(tally.moments[:2, SCORE, SQUARES].mean() / deals)  # the root mean square
    return ComparisonResult(
        difference=difference,
        difference_interval=interval,
        margin_difference=total / deals,
        margin_difference_interval=paired_interval(deals, total, squares, size=usual_score),
        first=Figures.of(tally, 0, first, opponent),
        second=Figures.of(tally, 1, second, opponent),
        rules=matchup.rules,
        seed=board.contest.seed,
        block_size=matchup.block_size,
    )
