"""``fatfish play`` and ``fatfish replay``."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fatfish_agents.cli.options import Command, File, rules_options, seed_option, table_options

_ENDINGS = [ending for ending in signal.Signals if ending.name in ("SIGINT", "SIGHUP", "SIGTERM", "SIGBREAK")]


def _shared_options(command: Command) -> Command:
    web = click.option("--web", is_flag=True, help="Start a server on this computer, and open its page.")
    port = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Its port; 0 takes any free one.")
    browser = click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
    playouts = click.option("--playouts", default=200, help="How many stand behind each figure; 0 for no search.")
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
@click.option("--seed", type=click.IntRange(min=0), help="Fixes the deal and agents' choices.  [default: a new one]")
def play_command(seats: tuple[str, ...], players: int | None, hints: str, seed: int | None, **options: Any) -> int:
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
    from fatfish_agents.play.controller import Controller, Roster, SavedGames, fill_seats, new_seed, read_players
    from fatfish_agents.play.server import Lobby, serve
    from fatfish_agents.play.terminal import Terminal
    from fatfish_env import Game
    from fatfish_env.rules import resolve_rules

    _refuse_idle_options(["colour", "fiasco"] if options["fiasco"] else ["colour"])
    named = read_players(seats)
    if players is None and options["rules"] is None and len(seats) > 1:
        players = len(named)
    rules = resolve_rules(options["rules"], players=players, licences=options["licences"])
    line_up = fill_seats(named, rules.players)
    roster = Roster([*(player.agent for player in line_up if player.agent is not None), hints])
    adviser = Adviser(roster, hints, options["playouts"])
    saved = SavedGames(options["save"]) if options["save"] else None
    saving = saved.claimed(options["overwrite"]) if saved else nullcontext()
    if options["web"]:
        with _one_interrupt(), saving:
            serve(Lobby(rules, line_up, adviser, seed, saved), options["port"], options["browser"])
        return 0

    if (colour := options["colour"]) is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # a stray byte is a typing error like any other
    seed = new_seed() if seed is None else seed
    controller = Controller(Game(rules, seed=seed), line_up, roster, seed)
    terminal = Terminal(controller, adviser, options["fiasco"] and rules.illegal == "fiasco", colour, saved)
    if saved:
        saved.games.append(controller)
    with _one_interrupt(), saving:
        try:
            terminal.run()
        except (EOFError, KeyboardInterrupt) as ending:
            click.echo("\nLeft before the end.")
            return 0 if isinstance(ending, EOFError) else 130
        finally:
            click.echo(f"This deal: --seed {seed}")
    click.echo()
    with suppress(KeyboardInterrupt):  # The game is over and saved, so Ctrl-C only skips the review.
        terminal.review(controller.people)
    return 0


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
def replay_command(records: Path, game: int | None, seat: int | None, judge: str | None, **options: Any) -> None:
    """Go through recorded games: in the terminal, as one self-contained page, or with a server that lets you play on.

    A record brings its own rules, so --licences and --rules only check that it was played under them.

    \b
      fatfish replay games.jsonl --judge td
      fatfish replay games.jsonl --game 3 --html out.html --judge td
      fatfish replay games.jsonl --web
    """
    from fatfish_agents.analysis.sources import insist_on_rules, nth_record
    from fatfish_agents.play.adviser import Adviser
    from fatfish_agents.play.controller import Roster, read_players
    from fatfish_agents.play.listing import HostedFile
    from fatfish_agents.play.page import replay
    from fatfish_agents.play.server import Lobby, serve
    from fatfish_agents.play.terminal import tell_game
    from fatfish_agents.search.guides import DEFAULT_AGENT
    from fatfish_env import read_records
    from fatfish_env.errors import error_context
    from fatfish_env.utils.checks import whole_number

    _refuse_idle_options(["html", "overwrite"])
    record = nth_record(records, game or 0)
    is_list = options["web"] and game is None
    checks_all = is_list and (options["rules"], options["licences"]) != (None, None)
    tables = set()
    for number, each in enumerate(read_records(records)) if checks_all else [(game or 0, record)]:
        if (table := (each.rules, frozenset(each.licences))) not in tables:
            tables.add(table)
            with error_context(f"game {number}"):
                insist_on_rules(each.replay(0).view(), options["rules"], None, options["licences"])
                whole_number("seat", seat or 0, 0, each.rules.players - 1)

    if options["web"]:
        judge = judge or DEFAULT_AGENT
        adviser = Adviser(Roster([judge]), judge, options["playouts"], options["seed"])
        file = HostedFile(records, adviser, seat)
        screen = "#list=0" if is_list and file.has(1) else f"#game={game or 0}"
        lobby = Lobby(record.rules, read_players([judge]), adviser, file=file)
        serve(lobby, options["port"], options["browser"], screen)
        return

    if html := options["html"]:
        _refuse_to_replace(html, records, options["overwrite"])
    page = replay(record, seat=seat, judge=judge, playouts=options["playouts"], seed=options["seed"], progress=True)
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        page.save(html)
        click.echo(f"Wrote {html}")
    else:
        tell_game(record, page, seat)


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


def _refuse_idle_options(not_for_web: list[str]) -> None:
    """Refuse the options that the user gave although they have no effect: with ``--web``, or without it."""
    context = click.get_current_context()
    is_web = context.params["web"]
    idle = not_for_web if is_web else ["port", "browser"]
    for option in context.command.params:
        if option.name in idle and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            spellings = option.secondary_opts if context.params[option.name] is False else option.opts
            raise click.UsageError(f"{spellings[0]} {'does not go' if is_web else 'goes'} with --web")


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
