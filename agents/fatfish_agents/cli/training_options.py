"""The options that ``train`` and ``exploit`` share. Their defaults are those of `Settings`."""

import re

import click

from fatfish_agents.cli.options import Command


class Numbers(click.ParamType):  # type: ignore[type-arg]  # generic only in recent releases of click
    """Numbers with commas between them."""

    name = "numbers"

    def __init__(self, kind: type[int] | type[float]) -> None:
        self.kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        """Return the list of numbers."""
        # Two whole numbers are no likely schedule, and a number with a leading zero is no likely item.
        pattern = r"\d+,\d+(e[+-]?\d+)?" if self.kind is float else r"\d+,0\d+"
        if re.fullmatch(pattern, text := value.strip(), re.IGNORECASE) and text != "0,0":
            if self.kind is int:
                self.fail(f"{text!r} would be read as two numbers: write one as {text.replace(',', '')}", param, ctx)
            start, end = map(float, text.split(","))
            hint = f"write {text.replace(',', '.')}, or {start},{end} for a schedule from the one to the other"
            self.fail(f"{text!r} looks like a decimal comma: {hint}", param, ctx)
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
        click.option(
            "--policy",
            metavar="scorer|mlp|FILE.py:CLASS",
            help="The network: one of ours, or your torch module, such as nets.py:Net?depth=2.  [default: scorer]",
        ),
        click.option("--width", type=int, help="The size of the scorer or the mlp."),
        click.option("--curve-opponent", metavar="AGENT|exact", help="Of the learning curve.  [default: greedy]"),
        click.option("--start", metavar="AGENT", help="Train on from the network of ppo or of a run."),
        click.option("--rollout", type=int, help="Actions that each worker plays between updates."),
        click.option("--minibatch", type=int, help="Actions of each worker in each gradient step."),
        click.option("--epochs", type=int, help="Passes over each rollout."),
        click.option("--optimiser", "--optimizer", metavar="NAME", help="muon, adam, adamw?weight_decay=0.1, sgd..."),
        click.option("--learning-rate", type=schedule, metavar="START,END", help="The learning rate."),
        click.option("--entropy", type=schedule, metavar="START,END", help="The weight of the entropy bonus."),
        click.option("--gamma", type=float, help="The discount from one decision of a seat to its next."),
        click.option("--gae-lambda", type=float, help="The lambda of the advantages."),
        click.option("--clip-range", type=float, help="PPO's limit on the change of an action's probability."),
        click.option("--value-weight", type=float, help="The weight of the value loss."),
        click.option("--max-grad-norm", type=float, help="The limit on the gradient's norm."),
        click.option("--win-weight", type=float, help="0 rewards the margin alone, and 1 the win alone."),
    )
    for option in reversed(options):
        command = option(command)
    return command
