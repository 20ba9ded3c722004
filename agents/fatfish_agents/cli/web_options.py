"""The options of the commands that can serve the page."""

import click
from click.core import ParameterSource

from fatfish_agents.cli.options import Command


def web_options(command: Command) -> Command:
    """Add ``--web``, ``--port`` and ``--browser``."""
    web = click.option("--web", is_flag=True, help="Start a server on this computer, and open its page.")
    port = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Its port; 0 takes any free one.")
    browser = click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
    return web(port(browser(command)))


def refuse_options(reason: str, *names: str) -> None:
    """Refuse those of the named options that the user gave, since they would have no effect."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            spellings = option.opts if context.params[option.name] is not False else option.secondary_opts
            raise click.UsageError(f"{spellings[0]} {reason}")
