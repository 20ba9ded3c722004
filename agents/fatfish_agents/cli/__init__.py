"""The ``fatfish`` command. A command's module imports only click until the command runs."""

import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence

import click

COMMANDS = {
    "train": "train:command",
    "match": "arena:match_command",
    "compare": "arena:compare_command",
    "tournament": "arena:tournament_command",
    "leaderboard": "arena:leaderboard_command",
    "exploit": "analysis:exploit_command",
    "solve": "arena:solve_command",
    "play": "play:play_command",
    "replay": "play:replay_command",
    "advise": "analysis:advise_command",
    "review": "analysis:review_command",
}
"""Where in this package each command is, as ``module:attribute``."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(f"{__name__}.{COMMANDS[cmd_name]}") if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="fatfish-env")
def fatfish() -> None:
    """Train, compare and study players of the card game Fat Fish."""


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 after a user's mistake, 130 after Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for consoles that cannot show every name
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # so that module:attribute finds the user's modules
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report(f"warning: {message}")
            return int(fatfish.main(args, prog_name="fatfish", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as request:
        click.echo(request.format_message())
        return 0
    except click.Abort:
        click.echo("fatfish: interrupted", err=True)
        return 130
    except click.ClickException as error:
        return _fail(error.format_message())
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        from fatfish_env import FatFishError

        if not isinstance(error, FatFishError):
            raise
        return _fail(str(error))


def _fail(message: str) -> int:
    _report(message)
    return 2


def _report(message: str) -> None:
    """Print one line on standard error. It may hold names from anybody's files, so a terminal must not obey it."""
    from fatfish_env.errors import escaped

    click.echo(f"fatfish: {escaped(' '.join(message.splitlines()))}", err=True)
