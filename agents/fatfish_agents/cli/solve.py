"""``fatfish solve``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from fatfish_agents.cli.options import File, json_option, print_result, table_options


@click.command("solve")
@table_options
@click.option("--precision", type=float, help="Stop at this exploitability.  [default: 0.0001]")
@click.option("--iterations", type=int, help="Stop after so many iterations at the latest.")
@click.option("--out", type=File(), metavar="FILE.equilibrium", help="Save the equilibrium, to play it by that path.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@json_option
def command(
    rules: str | None, licences: int | str | None, out: Path | None, overwrite: bool, as_json: bool, **limits: Any
) -> None:
    """Find an equilibrium of a small game, by default tiny."""
    from fatfish_agents import solve
    from fatfish_agents.exact.equilibrium import checked_path
    from fatfish_env import Rules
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
        solution = solve(resolve_rules(rules or Rules.tiny(), licences=licences), progress=True, **limits)
        try:
            print_result(lambda: solution, as_json)
        finally:  # Neither a full disk nor a closed pipe costs both the figures and the file.
            if out is not None:
                solution.agent.save(out)
