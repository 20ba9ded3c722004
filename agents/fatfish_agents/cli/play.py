"""``fatfish play``."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from fatfish_agents.cli.options import File, rules_options
from fatfish_agents.cli.web_options import refuse_options, web_options


@click.command("play")
@click.argument("seats", nargs=-1)
@rules_options
@web_options
@click.option("--save", type=File(), help="Keep the game as a record, finished or not.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--fiasco/--no-fiasco", default=True, help="Whether breaking the colour rule earns the fiasco card.")
@click.option(
    "--hints", metavar="AGENT", default="ppo", help="The agent that plays games out for hints and the review."
)
@click.option("--playouts", default=200, help="How often it plays each turn out.")
@click.option("--colour/--no-colour", "--color/--no-color", "colour", default=None, help="[default: in a terminal]")
@click.option(
    "--seed", type=click.IntRange(min=0), help="Fixes the deal and the agents' choices.  [default: a new one]"
)
def command(
    seats: tuple[str, ...],
    players: int | None,
    licences: Any,
    rules: str | None,
    web: bool,
    port: int,
    browser: bool,
    save: Path | None,
    overwrite: bool,
    fiasco: bool,
    hints: str,
    playouts: int,
    colour: bool | None,
    seed: int | None,
) -> int:
    """Play in the terminal or the browser, against agents or other people.

    SEATS lists who sits where, in the order of play: human, human:Name or any agent. If no person is listed, you sit
    first. The last agent, or else ppo, takes the seats that are left.

    \b
      fatfish play
      fatfish play greedy --players 3
      fatfish play --web champion runs/mine --licences 3
      fatfish play human:Ann champion human:Ben --save evening.jsonl
    """
    from fatfish_agents.play.adviser import Adviser
    from fatfish_agents.play.controller import Controller, new_seed
    from fatfish_agents.play.players import PERSON, Player, Roster, fill_seats, read_player
    from fatfish_agents.play.terminal import Terminal
    from fatfish_env import Game, RecordWriter
    from fatfish_env.rules import resolve_rules

    if web:
        refuse_options("is for the terminal, and does not go with --web", "colour", *["fiasco"] * fiasco)
    else:
        refuse_options("goes with --web", "port", "browser")
    named = [read_player(text) for text in seats]
    if all(player.agent is not None for player in named):
        named.insert(0, Player(PERSON))
    if players is None and rules is None and len(seats) > 1:
        players = len(named)
    table = resolve_rules(rules, players=players, licences=licences)
    line_up = fill_seats(named, table.players)
    roster = Roster([*(player.agent for player in line_up if player.agent is not None), hints])
    adviser = Adviser(roster, hints, playouts)
    records = nullcontext() if save is None else RecordWriter(save, overwrite=overwrite)

    if web:
        from fatfish_agents.play.lobby import Lobby
        from fatfish_agents.play.server import serve

        with records as writer, _endings_as_interrupts():
            serve(Lobby(table, line_up, adviser, seed, writer.write if writer else None), port, browser)
        if writer:
            click.echo(f"Saved {writer.count} game{'s' * (writer.count != 1)} in {save}")
        return 0

    if colour is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if hasattr(sys.stdin, "reconfigure"):
        sys.stdin.reconfigure(errors="replace")  # a stray byte is a typing error like any other
    seed = new_seed() if seed is None else seed
    controller = Controller(Game(table, seed=seed), line_up, roster, seed)
    terminal = Terminal(controller, adviser, fiasco=fiasco and table.illegal == "fiasco", colour=colour)
    with records as writer, _endings_as_interrupts():
        try:
            terminal.run()
        except EOFError:
            click.echo("Left before the end.")
            return 0
        except KeyboardInterrupt:
            click.echo("\nLeft before the end.")
            return 130
        finally:
            if writer:
                writer.write(controller.record())
                click.echo(f"Saved {save}")
            click.echo(f"This deal: --seed {seed}")
    click.echo()
    with suppress(KeyboardInterrupt):  # The game is over and saved, so Ctrl-C only skips the review.
        terminal.review(controller.people)
    return 0


@contextmanager
def _endings_as_interrupts() -> Iterator[None]:
    """Treat a closed terminal and a request to end like Ctrl-C, so that the game is saved."""
    with ExitStack() as stack:
        for name in ("SIGHUP", "SIGTERM", "SIGBREAK"):
            with suppress(AttributeError, ValueError):  # not on this system, or not in the main thread
                number = getattr(signal, name)
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield
