"""``fatfish train``."""

from typing import Any

import click

from fatfish_agents.cli.options import licences_value, rules_option
from fatfish_agents.cli.training_options import Numbers, training_options


@click.command("train")
@click.option("--players", type=Numbers(int), metavar="N[,N...]", help="2 to 6, or several to mix.  [default: 4]")
@click.option(
    "--licences",
    "--licenses",
    "licences",
    multiple=True,
    metavar="N|NAMES",
    help="How many to draw with each deal, or names such as rainbow,modest. Repeat the option to mix.",
)
@rules_option
@training_options
@click.option("--opponents", metavar="NAME=SHARE,...", help="The league: self, past and any agents.")
@click.option("--trust", is_flag=True, help="Allow the code that a resumed run, the start or an opponent names.")
@click.option("--deals", default=2000, help="For each opponent of the final evaluation.")
@click.option("--seeds", type=Numbers(int), metavar="N,N...", help="Train one run for each, and plot their mean.")
@click.option("--workers", default=1, help="Processes that share the run, or else the seeds.")
@click.option("--ray", metavar="ADDRESS", help="A Ray cluster that shares the seeds instead, or local.")
def command(licences: tuple[str, ...], **options: Any) -> None:
    """Train an agent by self-play, by default for five minutes."""
    from fatfish_agents import train
    from fatfish_agents.training.team import launched_size, launched_team

    mix = [
        value if isinstance(value, int) else value.replace(",", " ").split() for value in map(licences_value, licences)
    ]
    result = train(licences=mix or None, **options)
    if launched_size() == 1 or launched_team().rank == 0:
        click.echo(result)
