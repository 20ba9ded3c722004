"""``fatfish match``, ``compare``, ``tournament``, ``leaderboard`` and ``solve``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import fatfish_agents
from fatfish_agents.cli.options import File, combined, json_option, print_result, rules_options, table_options

_AGENTS = """An agent is a name such as heuristic or search?playouts=500, a run's folder, a MaskablePPO .zip,
module:attribute or file.py:attribute."""
_SEEDS = f"{_AGENTS} For a folder of several seeds, the intervals cover the seeds too."

length_options = combined(
    click.option("--deals", type=int, help="For each seed; with --until-precision, the most.  [default: 2000]"),
    click.option("--until-precision", type=float, metavar="X", help="Play until the main figure is known to +-X."),
)
running_options = combined(
    click.option("--seed", type=click.IntRange(min=0), help="Fixes the deals and all choices.  [default: 0]"),
    click.option("--out", metavar="FOLDER", help="Save finished blocks of deals here, and then the result."),
    click.option("--resume", is_flag=True, help="Continue from --out. What you do not give again is read there."),
    click.option("--workers", type=int, default=1, help="Local processes that play."),
    click.option("--ray", metavar="ADDRESS", help="Play on a Ray cluster: ray://HOST:PORT, HOST:PORT, auto or local."),
    click.option("--gpus", type=float, help="GPUs that each block asks Ray for, such as 1 or 0.25."),
    click.option("--block-size", type=int, help="Deals in one batch. The agents' random choices depend on it."),
    click.option("--move-timeout", type=float, metavar="SECONDS", help="Stop if one move takes longer."),
    click.option("--trust", is_flag=True, help="Let a stored agent, or a name read from --out, run code."),
    json_option,
)


@click.command("match", short_help="Play one agent against a table of another, on duplicate deals.", epilog=_SEEDS)
@click.argument("agent", required=False)
@click.argument("opponent", required=False)
@rules_options
@length_options
@click.option("--record", metavar="FILE", help="Write the games here as JSON Lines; .gz compresses.")
@click.option("--overwrite", is_flag=True, help="Replace the record file if it exists.")
@running_options
def match_command(agent: str | None, opponent: str | None, as_json: bool, **options: Any) -> None:
    """Play each deal with AGENT once in every seat, against OPPONENT (by default greedy) in all the others."""
    print_result(lambda: fatfish_agents.match(agent, opponent, **options), as_json)


@click.command("compare", short_help="Tell two agents apart by how they do against a third.", epilog=_SEEDS)
@click.argument("first", required=False)
@click.argument("second", required=False)
@click.option("--against", metavar="AGENT", help="Has all the other seats.  [default: greedy]")
@rules_options
@length_options
@running_options
def compare_command(first: str | None, second: str | None, as_json: bool, **options: Any) -> None:
    """Play FIRST and SECOND on the same deals against a third agent, and give the paired difference in win rate."""
    print_result(lambda: fatfish_agents.compare(first, second, **options), as_json)


@click.command("tournament", short_help="Rate many agents, or play one through the standard suite.", epilog=_AGENTS)
@click.argument("agents", nargs=-1)
@rules_options
@click.option("--deals", type=int, help="For each table; with --standard, the most.  [default: 1000]")
@click.option("--mixed", is_flag=True, default=None, help="Draw each deal's seats from all the agents.")
@click.option("--standard", is_flag=True, help="Play one agent through the suite standard-v1.")
@click.option("--champion", is_flag=True, help="Add the suite's optional tables against champion.")
@running_options
def tournament_command(agents: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Play each of AGENTS alone against a table of each other, and rate them with greedy at 1000."""
    print_result(lambda: fatfish_agents.tournament(*agents, **options), as_json)


@click.command("leaderboard", short_help="Print the leaderboard, or check a contributed result.")
@click.argument("path", type=click.Path(path_type=Path), default="leaderboard")
@click.option("--agent", help="Replay the file with this agent.  [default: the one that it names]")
@click.option("--tables", type=int, help="Replay only so many tables, drawn at random.  [default: all]")
@click.option("--workers", type=int, default=1, help="Local processes that play.")
@click.option("--trust", is_flag=True, help="Let the agent that the file names run code.")
def leaderboard_command(path: Path, agent: str | None, tables: int | None, workers: int, trust: bool) -> None:
    """Print the results in the folder PATH as a Markdown table. If PATH is one file, check it and replay its games.

    A result is what fatfish tournament --standard AGENT --json prints.
    """
    from fatfish_agents.arena.leaderboard import check_entry, leaderboard

    if not path.is_dir():
        click.echo(check_entry(path, agent, tables, workers, trust))
    elif agent is None and tables is None:
        click.echo(leaderboard(path))
    else:
        raise click.UsageError("--agent and --tables go with one file, not with a folder")


@click.command("solve")
@table_options
@click.option("--precision", type=float, help="Stop at this exploitability.  [default: 0.0001]")
@click.option("--iterations", type=int, help="Stop after so many iterations at the latest.")
@click.option("--out", type=File(), metavar="FILE.equilibrium", help="Save the equilibrium, to play it by that path.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@json_option
def solve_command(
    rules: str | None, licences: int | str | None, out: Path | None, overwrite: bool, as_json: bool, **limits: Any
) -> None:
    """Find an equilibrium of a small game, by default tiny."""
    from fatfish_agents.exact.equilibrium import checked_path
    from fatfish_env.errors import error_context
    from fatfish_env.rules import resolve_rules
    from fatfish_env.utils.files import sole_writer

    with ExitStack() as stack:
        if out is not None:
            checked_path(out)
            with error_context(f"cannot write {out}"):
                stack.enter_context(sole_writer(out))
            if out.exists() and not overwrite:
                raise click.UsageError(f"{out} exists already: choose another name, or replace it with --overwrite")
        solution = fatfish_agents.solve(resolve_rules(rules or "tiny", licences=licences), progress=True, **limits)
        try:
            print_result(lambda: solution, as_json)
        finally:  # Neither a full disk nor a closed pipe costs both the figures and the file.
            if out is not None:
                solution.agent.save(out)
