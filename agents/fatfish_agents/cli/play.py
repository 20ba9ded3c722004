"""``fatfish play`` and ``fatfish replay``."""

import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fatfish_agents.cli.options import Command, File, rules_options, seed_option, table_options

_ENDINGS = [
    signal.Signals[name] for name in ("SIGINT", "SIGHUP", "SIGTERM", "SIGBREAK") if name in signal.Signals.__members__
]


def _shared_options(command: Command) -> Command:
    web = click.option("--web", is_flag=True, help="Start a server on this computer, and open its page.")
    port = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Its port; 0 takes any free one.")
    browser = click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
    playouts = click.option(
        "--playouts", default=200, help="How many stand behind each figure; 0 turns the search off."
    )
    return web(port(browser(playouts(command))))


@click.command("play")
@click.argument("seats", nargs=-1)
@rules_options
@_shared_options
@click.option("--save", type=File(), help="Keep each game as a record, after every turn.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--fiasco/--no-fiasco", default=True, help="Whether breaking the colour rule earns the fiasco card.")
@click.option("--hints", metavar="AGENT", default="td", help="The agent that gives hints and the review.")
@click.option("--colour/--no-colour", "--color/--no-color", "colour", default=None, help="[default: in a terminal]")
@click.option(
    "--seed", type=click.IntRange(min=0), help="Fixes the deal and the agents' choices.  [default: a new one]"
)
def play_command(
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
    from fatfish_agents.play.controller import (
        PERSON,
        Controller,
        Player,
        Roster,
        SavedGames,
        fill_seats,
        new_seed,
        read_player,
    )
    from fatfish_agents.play.server import Lobby, serve
    from fatfish_agents.play.terminal import Terminal
    from fatfish_env import Game
    from fatfish_env.rules import resolve_rules

    if web:
        _refuse_options(
            "is for the terminal, and does not go with --web", ["colour", "fiasco"] if fiasco else ["colour"]
        )
    else:
        _refuse_options("goes with --web", ["port", "browser"])
    named = [read_player(text) for text in seats]
    if all(player.agent is not None for player in named):
        named.insert(0, Player(PERSON))
    if players is None and rules is None and len(seats) > 1:
        players = len(named)
    table = resolve_rules(rules, players=players, licences=licences)
    line_up = fill_seats(named, table.players)
    roster = Roster([*(player.agent for player in line_up if player.agent is not None), hints])
    adviser = Adviser(roster, hints, playouts)
    saved = SavedGames(save) if save else None
    saving = saved.claimed(overwrite) if saved else nullcontext()

    if web:
        with _one_interrupt(), saving:
            serve(Lobby(table, line_up, adviser, seed, saved), port, browser)
        if saved:
            click.echo(f"Saved {len(saved.games)} {'game' if len(saved.games) == 1 else 'games'} in {save}")
        return 0

    if colour is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # a stray byte is a typing error like any other
    seed = new_seed() if seed is None else seed
    controller = Controller(Game(table, seed=seed), line_up, roster, seed)
    terminal = Terminal(controller, adviser, fiasco=fiasco and table.illegal == "fiasco", colour=colour, saved=saved)
    if saved:
        saved.games.append(controller)
    status = 0
    with _one_interrupt(), saving:
        try:
            terminal.run()
        except (EOFError, KeyboardInterrupt) as ending:
            status = 0 if isinstance(ending, EOFError) else 130
            click.echo("\nLeft before the end.")
        finally:
            click.echo(f"This deal: --seed {seed}")
    if saved:
        click.echo(f"Saved {save}")
    if controller.game.done and status == 0:
        click.echo()
        with suppress(KeyboardInterrupt):  # The game is over and saved, so Ctrl-C only skips the review.
            terminal.review(controller.people)
    return status


@click.command("replay")
@click.argument("records", type=File())
@click.option("--game", type=int, help="Which game of the file, from 0.  [default: 0, or with --web the list]")
@click.option("--html", type=File(), help="Write the page here.")
@click.option("--overwrite", is_flag=True, help="Replace that file even if it is not a replay.")
@click.option("--seat", type=int, help="Show only what this seat knew.")
@click.option("--judge", metavar="AGENT", help="Rate each turn with this agent.  [default: td with --web]")
@_shared_options
@table_options
@seed_option
def replay_command(
    records: Path,
    game: int | None,
    html: Path | None,
    overwrite: bool,
    seat: int | None,
    judge: str | None,
    web: bool,
    port: int,
    browser: bool,
    playouts: int,
    licences: Any,
    rules: str | None,
    seed: int,
) -> None:
    """Go through recorded games: in the terminal, as one self-contained page, or with a server that lets you play on.

    A record brings its own rules, so --licences and --rules only check that it was played under them.

    \b
      fatfish replay games.jsonl --judge td
      fatfish replay games.jsonl --game 3 --html out.html --judge td
      fatfish replay games.jsonl --web
    """
    from fatfish_agents.analysis.sources import insist_on_rules, nth_record
    from fatfish_agents.play.adviser import Adviser
    from fatfish_agents.play.controller import PERSON, Player, Roster
    from fatfish_agents.play.hosted import HostedFile
    from fatfish_agents.play.page import replay
    from fatfish_agents.play.server import Lobby, serve
    from fatfish_agents.play.terminal import tell_game
    from fatfish_agents.search.guides import DEFAULT_AGENT
    from fatfish_env import Record
    from fatfish_env.utils.checks import whole_number

    def checked(record: Record) -> Record:
        insist_on_rules(record.replay(0).view(), rules, None, licences)
        if seat is not None:
            whole_number("seat", seat, 0, record.rules.players - 1)
        return record

    number = whole_number("game", game or 0, 0)
    if web:
        _refuse_options("does not go with --web", ["html", "overwrite"])
        nth_record(records, 0)  # A file without records is refused before a thread reads it.
        if game is None and (rules is not None or licences is not None):
            _check_each_table(records, checked)
        judge = judge or DEFAULT_AGENT
        adviser = Adviser(Roster([judge]), judge, playouts, seed)
        file = HostedFile(records, adviser, seat)
        lobby = Lobby(checked(file.record(number)).rules, [Player(PERSON), Player(judge, judge)], adviser, file=file)
        serve(lobby, port, browser, "#list=0" if game is None and file.has(1) else f"#game={number}")
        return

    _refuse_options("goes with --web", ["port", "browser"])
    if html:
        _refuse_to_replace(html, records, overwrite)
    record = checked(nth_record(records, number))
    page = replay(record, seat=seat, judge=judge, playouts=playouts, seed=seed, progress=True)
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        page.save(html)
        click.echo(f"Wrote {html}")
    else:
        tell_game(record, page, seat)


def _check_each_table(records: Path, check: Callable[[Any], object]) -> None:
    """Check one game of a file for each of its combinations of rules and licences."""
    from fatfish_env import read_records
    from fatfish_env.errors import error_context

    seen = set()
    for number, record in enumerate(read_records(records)):
        table = (record.rules, frozenset(record.licences))
        if table not in seen:
            seen.add(table)
            with error_context(f"game {number}"):
                check(record)


def _refuse_to_replace(html: Path, records: Path, overwrite: bool) -> None:
    """Let a page replace only another page, or with `overwrite` any file but its own records."""
    from fatfish_agents.play.page import REPLAY_TITLE

    if not html.is_file():
        return
    if html.samefile(records):
        raise click.UsageError(f"--html would overwrite the records in {records}")
    with html.open("rb") as file:
        start = file.read(1024)
    if start and not overwrite and f"<title>{REPLAY_TITLE}</title>".encode() not in start:
        raise click.UsageError(f"{html} exists and is no replay: choose another name, or give --overwrite")


def _refuse_options(reason: str, names: list[str]) -> None:
    """Refuse those of the named options that the user gave, since they would have no effect."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            spellings = option.secondary_opts if context.params[option.name] is False else option.opts
            raise click.UsageError(f"{spellings[0]} {reason}")


@contextmanager
def _one_interrupt() -> Iterator[None]:
    """Treat a closed terminal and a request to end like Ctrl-C, and let no second signal cut the leaving short."""
    endings = [ending for ending in _ENDINGS if signal.getsignal(ending) is not signal.SIG_IGN]  # nohup must hold

    def interrupt(*_: object) -> None:
        for ending in endings:
            signal.signal(ending, lambda *_: None)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        for ending in endings:
            with suppress(ValueError):  # Only the main thread may handle signals.
                stack.callback(signal.signal, ending, signal.signal(ending, interrupt))
        yield
