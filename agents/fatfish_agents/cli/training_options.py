"""The options that ``train`` and ``exploit`` share. Their defaults are those of `Settings`."""

import click

from fatfish_agents.cli.options import Command


class Numbers(click.ParamType):  # type: ignore[type-arg]  # generic only in recent releases of click
    """Numbers with commas between them."""

    name = "numbers"

    def __init__(self, kind: type[int] | type[float]) -> None:
        self.kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        """Return the list of numbers."""
        try:
            return [self.kind(part) for part in value.replace(",", " ").split()]
        except ValueError:
            self.fail(f"{value!r} is not a list of {'whole ' * (self.kind is int)}numbers with commas", param, ctx)


def training_options(command: Command) -> Command:
    """Add the budget, the folder and the learner's settings."""
    schedule = Numbers(float)
    options = (
        click.option("--minutes", type=float, help="How long to train; the final evaluation comes on top."),
        click.option("--steps", type=int, help="Or how many actions to learn from, which makes the run repeatable."),
        click.option("--seed", type=int, help="Fixes the deals, the first weights and all choices.  [default: 0]"),
        click.option("--out", metavar="FOLDER", help="A new folder for the run.  [default: runs/DATE-TIME]"),
        click.option("--resume", is_flag=True, help="Continue the run in --out. Only its budget may change."),
        click.option("--device", default="cpu", help="A torch device, such as cuda."),
        click.option("--policy", metavar="scorer|mlp", help="The kind of network.  [default: scorer]"),
        click.option("--width", type=int, help="The network's size."),
        click.option("--start", metavar="AGENT", help="Train on from the network of ppo or of a run."),
        click.option("--rollout", type=int, help="Actions played between updates."),
        click.option("--minibatch", type=int, help="Actions in each gradient step."),
        click.option("--learning-rate", type=schedule, metavar="START,END", help="The learning rate."),
        click.option("--entropy", type=schedule, metavar="START,END", help="The weight of the entropy bonus."),
        click.option("--gae-lambda", type=float, help="The lambda of the advantages."),
        click.option("--win-weight", type=float, help="0 rewards the margin alone, and 1 the win alone."),
    )
    for option in reversed(options):
        command = option(command)
    return command
