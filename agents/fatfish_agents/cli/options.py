"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


class File(click.Path):
    """A file's path with ``~`` expanded, which a shell leaves alone in ``--save=~/game.jsonl``."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return the path."""
        return super().convert(os.path.expanduser(value), param, ctx)


def rules_options(command: Command) -> Command:
    """Add ``--players``, ``--licences`` and ``--rules``; pass their values to `fatfish_env.rules.resolve_rules`."""
    players = click.option("--players", type=int, help="2 to 6.  [default: 4]")
    return players(table_options(command))


def table_options(command: Command) -> Command:
    """Add ``--licences`` and ``--rules``."""
    licences = click.option(
        "--licences",
        "--licenses",
        "licences",
        metavar="N|NAMES",
        callback=lambda context, option, text: None if text is None else licences_value(text),
        help="How many to draw with each deal, or names such as rainbow,modest.",
    )
    rules = click.option("--rules", metavar="FILE", help="House rules in TOML. The other options override it.")
    return licences(rules(command))


def licences_value(text: str) -> int | str:
    """Return what ``--licences`` says, as `Rules` takes it."""
    try:
        return int(text)
    except ValueError:
        return text


seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Fixes the deals and all choices.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
