"""Options that several commands share, and how a command prints its result."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import reduce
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


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Return one decorator that adds several options, in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def licences_value(text: str) -> int | str:
    """Return what ``--licences`` says, as `Rules` takes it."""
    try:
        return int(text)
    except ValueError:
        return text


rules_option = click.option(
    "--rules", metavar="FILE|tiny|small", help="House rules in TOML, or a small game. The other options override it."
)
_licences_option = click.option(
    "--licences",
    "--licenses",
    metavar="N|NAMES",
    callback=lambda context, option, text: None if text is None else licences_value(text),
    help="How many to draw with each deal, or names such as rainbow,modest.",
)
table_options = combined(_licences_option, rules_option)
rules_options = combined(click.option("--players", type=int, help="2 to 6.  [default: 4]"), table_options)
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Fixes the deals and all choices.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


def print_result(compute: Callable[[], Any], as_json: bool, as_text: Callable[[Any], str] = str) -> None:
    """Print the result of `compute`: its ``to_dict()`` as JSON, or else as text.

    With `as_json`, whatever an agent prints meanwhile goes to standard error. If an agent fails in the arena, the
    result of the finished deals is printed before the error goes on.
    """
    from fatfish_env.players.agent import AgentFailure

    try:
        with _output_to_stderr() if as_json else nullcontext():
            result = compute()
    except AgentFailure as failure:
        if failure.partial is not None:
            cause = {"agent": failure.agent, "position": failure.position, "cause": failure.cause}
            text = f"Stopped early. These deals were finished:\n\n{failure.partial}"
            click.echo(json.dumps(failure.partial.to_dict() | {"failure": cause}, indent=2) if as_json else text)
        raise
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else as_text(result))


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Divert `print`, and also the file descriptor, to which compiled code and child processes write."""
    stdout = sys.stdout
    descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(descriptor, 1)
        os.close(descriptor)
