"""``fatfish replay``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fatfish_agents.cli.options import File, seed_option, table_options
from fatfish_agents.cli.web_options import refuse_options, web_options

if TYPE_CHECKING:
    from fatfish_agents.play.replay import Replay
    from fatfish_env import Record


@click.command("replay")
@click.argument("records", type=File())
@click.option("--game", default=0, help="Which game of the file, from 0.")
@click.option("--html", type=File(), help="Write the page here.")
@click.option("--overwrite", is_flag=True, help="Replace that file even if it is not a replay.")
@web_options
@click.option("--seat", type=int, help="Show only what this seat knew.")
@click.option(
    "--judge",
    metavar="AGENT",
    help="Rate each turn with this agent, and mark the costly ones.  [default: ppo with --web]",
)
@click.option("--playouts", default=200, help="The judge's playouts for each turn.")
@table_options
@seed_option
def command(
    records: Path,
    game: int,
    html: Path | None,
    overwrite: bool,
    web: bool,
    port: int,
    browser: bool,
    licences: Any,
    rules: str | None,
    **settings: Any,
) -> None:
    """Go through a recorded game: in the terminal, as one self-contained page, or with a server that lets you play on.

    A record brings its own rules, so --licences and --rules only check that it was played under them.

    \b
      fatfish replay games.jsonl --judge ppo
      fatfish replay games.jsonl --game 3 --html out.html --judge ppo
      fatfish replay games.jsonl --web
    """
    from fatfish_agents.analysis.sources import insist_on_rules, nth_record
    from fatfish_agents.play.replay import replay

    if web:
        refuse_options("does not go with --web", "html", "overwrite")
    else:
        refuse_options("goes with --web", "port", "browser")
    record = nth_record(records, game)
    insist_on_rules(record.replay().view(), rules, None, licences)
    if web:
        _serve(record, port, browser, **settings)
    elif html is None:
        _tell(record, replay(record, progress=True, **settings), settings["seat"])
    else:
        if html.exists() and html.samefile(records):
            raise click.UsageError(f"--html would overwrite the records in {records}")
        if not overwrite and _holds_other_work(html):
            raise click.UsageError(f"{html} exists and is no replay: choose another name, or give --overwrite")
        html.parent.mkdir(parents=True, exist_ok=True)
        replay(record, progress=True, **settings).save(html)
        click.echo(f"Wrote {html}")


def _serve(
    record: "Record", port: int, browser: bool, seat: int | None, judge: str | None, playouts: int, seed: int
) -> None:
    from fatfish_agents.analysis.playouts import DEFAULT_AGENT
    from fatfish_agents.play.adviser import Adviser
    from fatfish_agents.play.lobby import Lobby
    from fatfish_agents.play.players import PERSON, Player, Roster
    from fatfish_agents.play.server import serve

    judge = DEFAULT_AGENT if judge is None else judge
    lobby = Lobby(record.rules, [Player(PERSON), Player(judge, judge)], Adviser(Roster([judge]), judge, playouts, seed))
    serve(lobby, port, browser, lobby.show(record, seat))


def _tell(record: "Record", page: "Replay", seat: int | None) -> None:
    from fatfish_agents.analysis.judge import MARGIN_NOTE, review_text
    from fatfish_env.render.text import draw_text

    step = 0
    for number, (turn, verdict) in enumerate(zip(page.turns, page.verdicts, strict=True), 1):
        place = f"turn {number:2}" + f", step {step:3}" * (seat is None)  # the count of steps is secret
        click.echo(f"{place}  Seat {turn.seat} {turn.told()}.")
        if verdict:
            click.echo(f"{'COSTLY' * verdict.is_costly:>8}    {verdict}")
        step += len(turn.actions)
    click.echo(f"\n{draw_text(record.replay(), seat, names=record.agents)}")
    if any(page.verdicts):
        click.echo(f"\nThe worst turns, in points of margin. {MARGIN_NOTE}")
        for each in range(record.rules.players) if seat is None else [seat]:
            click.echo(review_text(page.turns, page.verdicts, each, f"Seat {each}"))


def _holds_other_work(path: Path) -> bool:
    from fatfish_agents.play.page_file import REPLAY_TITLE

    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        return f"<title>{REPLAY_TITLE}</title>".encode() not in file.read(1024)
