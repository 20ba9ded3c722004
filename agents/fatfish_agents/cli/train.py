"""``fatfish train``."""

from typing import Any

import click

from fatfish_agents.cli.options import licences_value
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
@click.option("--rules", metavar="FILE", help="House rules in TOML. The other options override it.")
@training_options
@click.option("--opponents", metavar="NAME=SHARE,...", help="The league: self, past and any agents.")
@click.option("--trust", is_flag=True, help="Let a resumed run import the code that its settings name.")
@click.option("--deals", default=2000, help="For each opponent of the final evaluation.")
@click.option("--seeds", type=Numbers(int), metavar="N,N...", help="Train one run for each, and plot their mean.")
@click.option("--workers", default=1, help="Processes that share the seeds.")
@click.option("--ray", metavar="ADDRESS", help="A Ray cluster that shares the seeds instead, or local.")
def command(licences: tuple[str, ...], **options: Any) -> None:
    """Train an agent by self-play, by default for five minutes."""
    from fatfish_agents import train

    mix = [
        value if isinstance(value, int) else value.replace(",", " ").split() for value in map(licences_value, licences)
    ]
    click.echo(train(licences=mix or None, **options))
