"""``fatfish play``."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import click

from fatfish_agents.cli.options import File, rules_options


@click.command("play")
@click.argument("seats", nargs=-1)
@rules_options
@click.option("--save", type=File(), help="Keep the game as a record, finished or not.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--fiasco/--no-fiasco", default=True, help="Whether breaking the colour rule earns the fiasco card.")
@click.option("--hints", metavar="AGENT", default="ppo", help="The agent behind the command hint.")
@click.option("--colour/--no-colour", "--color/--no-color", "colour", default=None, help="[default: in a terminal]")
@click.option(
    "--seed", type=click.IntRange(min=0), help="Fixes the deal and the agents' choices.  [default: a new one]"
)
def command(
    seats: tuple[str, ...],
    players: int | None,
    licences: Any,
    rules: str | None,
    save: Path | None,
    overwrite: bool,
    fiasco: bool,
    hints: str,
    colour: bool | None,
    seed: int | None,
) -> int:
    """Play in the terminal, against agents or other people.

    SEATS lists who sits where, in the order of play: human, human:Name or any agent. If no person is listed, you sit
    first. The last agent, or else ppo, takes the seats that are left.

    \b
      fatfish play
      fatfish play greedy --players 3
      fatfish play human:Ann champion human:Ben --save evening.jsonl
    """
    import os
    import secrets
    import sys

    from fatfish_agents.play.terminal import Sitting, fill_seats, read_player
    from fatfish_env import Game
    from fatfish_env.records import RecordWriter
    from fatfish_env.rules import resolve_rules

    named = [read_player(text) for text in seats]
    if not any(player.is_person for player in named):
        named.insert(0, read_player("human"))
    if players is None and rules is None and len(seats) > 1:
        players = len(named)
    table = resolve_rules(rules, players=players, licences=licences)
    if save is not None and not overwrite and save.is_file() and save.stat().st_size:
        raise click.UsageError(f"{save} exists already: choose another name, or replace it with --overwrite")
    if colour is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    seed = secrets.randbelow(10**9) if seed is None else seed
    game, fiasco = Game(table, seed=seed), fiasco and table.illegal == "fiasco"
    sitting = Sitting(game, fill_seats(named, table.players), adviser=hints, fiasco=fiasco, colour=colour, seed=seed)

    if hasattr(sys.stdin, "reconfigure"):
        sys.stdin.reconfigure(errors="replace")  # a stray byte is a typing error like any other
    with nullcontext() if save is None else RecordWriter(save) as writer, _endings_as_interrupts():
        try:
            sitting.run()
        except EOFError:
            click.echo("Left before the end.")
        except KeyboardInterrupt:
            click.echo("\nLeft before the end.")
            return 130
        finally:
            if writer is not None:
                writer.write(game.record(sitting.names))
                click.echo(f"Saved {save}")
            click.echo(f"This deal: --seed {seed}")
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
