"""What ``fatfish match``, ``compare`` and ``tournament`` share."""

import click

from fatfish_agents.cli.options import Command


def length_options(command: Command) -> Command:
    """Add the options that say how many deals a match or a comparison has."""
    deals = click.option("--deals", type=int, help="How many; with --until-precision, the most.  [default: 2000]")
    precision = click.option(
        "--until-precision", type=float, metavar="X", help="Play until the main figure is known to +-X, as in 0.01."
    )
    return deals(precision(command))


def running_options(command: Command) -> Command:
    """Add the options that say where and how the games are played and saved."""
    options = [
        click.option("--seed", type=click.IntRange(min=0), help="Fixes the deals and all choices.  [default: 0]"),
        click.option("--out", metavar="FOLDER", help="Save finished blocks of deals here, and then the result."),
        click.option("--resume", is_flag=True, help="Continue from --out. What you do not give again is read there."),
        click.option("--workers", type=int, default=1, help="Local processes that play."),
        click.option(
            "--ray",
            metavar="ADDRESS",
            help="Play on a Ray cluster: ray://HOST:PORT, HOST:PORT or auto from one of its nodes, or local.",
        ),
        click.option("--gpus", type=float, help="GPUs that each block asks Ray for, such as 1 or 0.25."),
        click.option("--block-size", type=int, help="Deals in one batch. The agents' random choices depend on it."),
        click.option("--move-timeout", type=float, metavar="SECONDS", help="Stop if one move takes longer."),
        click.option("--trust", is_flag=True, help="Let a stored agent, or a name read from --out, run code."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
