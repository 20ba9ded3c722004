"""What ``fatfish match`` and ``fatfish tournament`` share."""

import click

from fatfish_agents.cli.options import Command


def running_options(command: Command) -> Command:
    """Add the options that say where and how the games are played."""
    options = [
        click.option("--workers", type=int, default=1, help="Local processes that play."),
        click.option(
            "--ray", metavar="ADDRESS", help="Play on a Ray cluster: HOST:PORT, auto, or local for a new one."
        ),
        click.option("--block-size", type=int, help="Deals in one batch. The agents' random choices depend on it."),
        click.option("--move-timeout", type=float, metavar="SECONDS", help="Stop if one move takes longer."),
        click.option("--trust", is_flag=True, help="Let a .zip model, or a name read from a saved file, run code."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
