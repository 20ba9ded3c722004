"""``fatfish train``, and the options that ``exploit`` shares with it. Those of the settings are made from `Config`."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from fatfish_agents.cli.options import Command, licences_value, rules_option
from fatfish_agents.training.config import LEARNERS, SETTINGS, Schedule, Seeds

_ONLY_FOR_TRAIN = ("algorithm", "opponents", "seeds", "workers")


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
            numbers = "whole numbers" if self.kind is int else "numbers"
            self.fail(f"{value!r} is not a list of {numbers} with commas", param, ctx)


def _with_settings(names: Sequence[str], command: Command) -> Command:
    """Add an option for each of these settings. It is None unless it is given, and its help states the defaults."""
    for name in reversed(names):
        kind, meaning, _, defaults = SETTINGS[name]
        texts = {
            algorithm: ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for algorithm, value in defaults.items()
            if value is not None
        }
        if len(texts) == len(LEARNERS) and len(set(texts.values())) == 1:
            meaning += f"  [default: {texts['ppo']}]"
        elif texts:
            meaning += f"  [{'; '.join(f'for {algorithm}: {text}' for algorithm, text in texts.items())}]"
        flags = ["--" + name.replace("_", "-"), *(["--optimizer"] if name == "optimiser" else [])]
        metavar = {Schedule: "START,END", Seeds: "N,N..."}.get(kind)
        kind = {Schedule: Numbers(float), Seeds: Numbers(int)}.get(kind, kind)
        command = click.option(*flags, name, type=kind, metavar=metavar, help=meaning)(command)
    return command


def training_options(command: Command) -> Command:
    """Add the budget, the folder and the learner's settings."""
    command = _with_settings([name for name in SETTINGS if name not in _ONLY_FOR_TRAIN], command)
    command = click.option("--device", default="cpu", help="A torch device, such as cuda.")(command)
    command = click.option("--resume", is_flag=True, help="Continue the run in --out; its budget may grow.")(command)
    return click.option("--out", metavar="FOLDER", help="A new folder for the run.  [default: runs/DATE-TIME]")(command)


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
@click.option("--config", metavar="FILE", help="Settings in TOML, or another run's run.json. Options override them.")
@partial(_with_settings, _ONLY_FOR_TRAIN)
@training_options
@click.option("--trust", is_flag=True, help="Allow the code that a config, a stored run or an opponent names.")
@click.option("--deals", default=2000, help="For each opponent of the final evaluation.")
@click.option("--ray", metavar="ADDRESS", help="A Ray cluster that shares the seeds instead, or local.")
def command(licences: tuple[str, ...], **options: Any) -> None:
    """Train an agent by self-play, by default for five minutes."""
    from fatfish_agents import train
    from fatfish_agents.training.group import launched_group, launched_size

    mix = [
        value if isinstance(value, int) else value.replace(",", " ").split() for value in map(licences_value, licences)
    ]
    result = train(licences=mix or None, **options)
    if launched_size() == 1 or launched_group().rank == 0:
        click.echo(result)
