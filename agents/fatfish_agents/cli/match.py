"""``fatfish match``."""

from typing import Any

import click

from fatfish_agents.cli.arena_options import length_options, running_options
from fatfish_agents.cli.options import json_option, print_result, rules_options


@click.command("match", short_help="Play one agent against a table of another, on duplicate deals.")
@click.argument("agent", required=False)
@click.argument("opponent", required=False)
@rules_options
@length_options
@click.option("--record", metavar="FILE", help="Write the games here as JSON Lines; .gz compresses.")
@click.option("--overwrite", is_flag=True, help="Replace the record file if it exists.")
@running_options
@json_option
def command(agent: str | None, opponent: str | None, as_json: bool, **options: Any) -> None:
    """Play each deal with AGENT once in every seat, against OPPONENT (by default greedy) in all the others.

    An agent is a name such as heuristic or search?playouts=500, a run's folder, a MaskablePPO .zip,
    module:attribute or file.py:attribute.
    """
    from fatfish_agents.arena.matches import match

    print_result(lambda: match(agent, opponent, **options), as_json)
