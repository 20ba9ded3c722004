"""`match`: one agent in every seat of each deal, against a table of another."""

import math
import os
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fatfish_agents.arena.blocks import MAX_BLOCK_SIZE, MAX_DEALS, Contest, Played, Table, usual_block_size
from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.figures import Figures, flattened, plain, rules_data, versions
from fatfish_agents.arena.intervals import is_precise, reach
from fatfish_agents.arena.running import Run, positive_number
from fatfish_agents.progress import progress_bar
from fatfish_env.errors import ArgumentError
from fatfish_env.formats.reading import file_path
from fatfish_env.players.agent import AgentFailure
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import LicenceNames, Rules, resolve_rules
from fatfish_env.utils.checks import whole_number

if TYPE_CHECKING:
    import pandas as pd

    from fatfish_env.records import RecordWriter

USUAL_DEALS = 2000
FORMAT_VERSION = 1


@dataclass(frozen=True)
class MatchResult(Figures):
    """The first agent's `Figures`, with those of its opponent's seats and the settings that repeat the match."""

    opponent_figures: Figures
    rules: Rules
    seed: int
    block_size: int

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each of the two agents."""
        import pandas as pd

        return pd.DataFrame([flattened(side.fields()) for side in (self, self.opponent_figures)]).set_index("agent")

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish match --json`` prints."""
        data = {"format": "fatfish-match", "version": FORMAT_VERSION, **self.fields()}
        data |= {"opponent_figures": self.opponent_figures.fields(), "rules": rules_data(self.rules)}
        return dict(plain(data | {"seed": self.seed, "block_size": self.block_size, "versions": versions()}))

    def __str__(self) -> str:
        from fatfish_agents.arena.reports import match_report

        return match_report(self)

    def _repr_html_(self) -> str:
        return self.table.to_html()


def match(
    agent: AgentLike,
    opponent: AgentLike = "greedy",
    /,
    *,
    players: int | None = None,
    licences: LicenceNames | int | None = None,
    rules: Rules | str | os.PathLike[str] | None = None,
    deals: int | None = None,
    until_precision: float | None = None,
    seed: int = 0,
    workers: int = 1,
    ray: str | None = None,
    block_size: int | None = None,
    move_timeout: float | None = None,
    record: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    trust: bool = False,
    progress: bool = True,
) -> MatchResult:
    """Play each deal with `agent` once in every seat, against `opponent` in all the others.

    Args:
        agent: A name, a path, a reference to code, an agent object, a function or a model.
        opponent: The same.
        players: 2 to 6; by default 4, or what `rules` says.
        licences: How many to draw with each deal, or their names.
        rules: `Rules`, or a file of house rules.
        deals: By default 2,000. With `until_precision` it is the most to play, and by default there is no limit.
        until_precision: Stop once the win rate's interval reaches no further than this to either side, such as 0.01.
        seed: Fixes the deals and the agents' random choices.
        workers: How many local processes play.
        ray: The address of a Ray cluster that plays instead, or ``"local"``.
        block_size: The deals that are played as one batch. The agents' random choices depend on it.
        move_timeout: The seconds after which one move counts as a hang.
        record: A file for the games, as JSON Lines.
        overwrite: Replace that file if it exists.
        trust: Let a ``.zip`` model run the code in it.
        progress: Show a progress bar on standard error.

    Raises:
        AgentFailure: An agent misbehaved. Its `partial` is the result of the deals finished by then.
    """
    rules = resolve_rules(rules, players=players, licences=licences)
    precision = positive_number("until_precision, a share such as 0.01,", until_precision, below=0.5)
    move_timeout, seed = positive_number("move_timeout", move_timeout), whole_number("seed", seed, 0)
    if deals is None:
        deals = USUAL_DEALS if precision is None else MAX_DEALS
    deals = whole_number("deals", deals, 1, MAX_DEALS)
    if record is not None and not overwrite and file_path(record).is_file() and file_path(record).stat().st_size:
        raise ArgumentError(f"{record} exists already: choose another name, or replace it with --overwrite")
    entrants = enter([agent, opponent], trust)
    if block_size is None:
        # Under the stopping rule, plan for a part of what an even match needs, so that a clear one can stop early.
        planned = (
            deals if precision is None else min(deals, math.ceil(0.25 / rules.players / max(precision, 1e-6) ** 2))
        )
        block_size = usual_block_size(entrants, rules.players, planned)
    table = Table(rules, (0, 1), deals, whole_number("block_size", block_size, 1, MAX_BLOCK_SIZE))
    run = Run(Contest(entrants, [table], seed, move_timeout, keeps_games=record is not None))
    results = run.start(workers, ray)

    def result() -> MatchResult:
        first, second = (entrant.name for entrant in entrants)
        own, other = Figures.of(run.tallies[0], 0, first, second), Figures.of(run.tallies[0], 1, second, first)
        return MatchResult(**own.fields(), opponent_figures=other, rules=rules, seed=seed, block_size=table.block_size)

    with _writer(record) as writer, progress_bar("Match", progress) as show:

        def counted(played: Played) -> bool:
            if writer is not None and played.games is not None:
                writer.write(played.games.records(played.names))
            so_far = result()
            distance = reach(so_far.win_rate, so_far.win_rate_interval)
            is_done = precision is not None and is_precise(so_far.deals, distance, precision)
            share = max(run.share_done, min(0.99, ((precision or 0) / distance) ** 2), is_done)
            show(share, f"{so_far.deals:,} deals, win rate {so_far.win_rate:.1%} +- {distance:.1%}")
            return is_done

        try:
            run.collect(results, counted=counted)
        except AgentFailure as failure:
            failure.partial = result() if run.deals[0] else None
            raise
    return result()


def _writer(path: str | os.PathLike[str] | None) -> "RecordWriter | nullcontext[None]":
    if path is None:
        return nullcontext()
    from fatfish_env.records import RecordWriter

    return RecordWriter(path)
