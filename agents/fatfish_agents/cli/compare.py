"""``fatfish compare``."""

from typing import Any

import click

from fatfish_agents.cli.arena_options import length_options, running_options
from fatfish_agents.cli.options import json_option, print_result, rules_options


@click.command("compare", short_help="Tell two agents apart by how they do against a third.")
@click.argument("first", required=False)
@click.argument("second", required=False)
@click.option("--against", metavar="AGENT", help="Has all the other seats.  [default: greedy]")
@rules_options
@length_options
@running_options
@json_option
def command(first: str | None, second: str | None, as_json: bool, **options: Any) -> None:
    """Play FIRST and SECOND on the same deals against a third agent, and give the paired difference of their win rates.

    An agent is a name such as heuristic or search?playouts=500, a run's folder, a MaskablePPO .zip,
    module:attribute or file.py:attribute.
    """
    from fatfish_agents.arena.comparisons import compare

    print_result(lambda: compare(first, second, **options), as_json)
