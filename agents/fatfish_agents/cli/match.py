"""``fatfish match``."""

from typing import Any

import click

from fatfish_agents.cli.arena_options import running_options
from fatfish_agents.cli.options import json_option, print_result, rules_options, seed_option


@click.command("match", short_help="Compare two agents on duplicate deals.")
@click.argument("agent")
@click.argument("opponent", default="greedy")
@rules_options
@click.option("--deals", type=int, help="How many; with --until-precision, the most.  [default: 2000]")
@click.option("--until-precision", type=float, metavar="X", help="Play until the win rate is known to +-X, as in 0.01.")
@seed_option
@click.option("--record", metavar="FILE", help="Write the games here as JSON Lines; .gz compresses.")
@click.option("--overwrite", is_flag=True, help="Replace the record file if it exists.")
@running_options
@json_option
def command(agent: str, opponent: str, as_json: bool, **options: Any) -> None:
    """Play each deal with AGENT once in every seat, against OPPONENT (by default greedy) in all the others.

    An agent is a name such as heuristic or search?playouts=500, a run's folder, a MaskablePPO .zip,
    module:attribute or file.py:attribute.
    """
    from fatfish_agents.arena.matches import match

    print_result(lambda: match(agent, opponent, **options), as_json)
