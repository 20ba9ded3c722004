"""``fatfish tournament``."""

from typing import Any

import click

from fatfish_agents.cli.arena_options import running_options
from fatfish_agents.cli.options import json_option, print_result, rules_options


@click.command("tournament", short_help="Rate many agents, or play one through the standard suite.")
@click.argument("agents", nargs=-1)
@rules_options
@click.option("--deals", type=int, help="For each table; with --standard, the most.  [default: 1000]")
@click.option("--mixed", is_flag=True, default=None, help="Draw each deal's seats from all the agents.")
@click.option("--standard", is_flag=True, help="Play one agent through the suite standard-v1.")
@click.option("--champion", is_flag=True, help="Add the suite's optional tables against champion.")
@running_options
@json_option
def command(agents: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Play each of AGENTS alone against a table of each other, and rate them with greedy at 1000.

    An agent is a name such as heuristic or search?playouts=500, a run's folder, a MaskablePPO .zip,
    module:attribute or file.py:attribute.
    """
    from fatfish_agents.arena.tournaments import tournament

    print_result(lambda: tournament(*agents, **options), as_json)
