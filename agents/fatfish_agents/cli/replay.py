"""``fatfish replay``."""

from pathlib import Path
from typing import Any

import click

from fatfish_agents.cli.options import File, seed_option, table_options


@click.command("replay")
@click.argument("records", type=File())
@click.option("--game", default=0, help="Which game of the file, from 0.")
@click.option("--html", type=File(), help="Write the page here.")
@click.option("--overwrite", is_flag=True, help="Replace that file even if it is not a replay.")
@click.option("--seat", type=int, help="Show only what this seat knew.")
@click.option("--judge", metavar="AGENT", help="Rate each turn with this agent, and mark the costly ones.")
@click.option("--playouts", default=200, help="The judge's playouts for each turn.")
@table_options
@seed_option
def command(
    records: Path, game: int, html: Path | None, overwrite: bool, licences: Any, rules: str | None, **settings: Any
) -> None:
    """Turn a recorded game into one self-contained web page, or without --html tell it in the terminal.

    A record brings its own rules, so --licences and --rules only check that it was played under them.
    """
    from fatfish_agents.analysis.sources import insist_on_rules, nth_record
    from fatfish_agents.play.replay import replay
    from fatfish_env.render.text import draw_text

    record = nth_record(records, game)
    end = record.replay()
    insist_on_rules(end.view(), rules, None, licences)
    if html is not None:
        if html.exists() and html.samefile(records):
            raise click.UsageError(f"--html would overwrite the records in {records}")
        if not overwrite and _holds_other_work(html):
            raise click.UsageError(f"{html} exists and is no replay: choose another name, or give --overwrite")
        html.parent.mkdir(parents=True, exist_ok=True)
    page = replay(record, progress=True, **settings)
    if html is not None:
        page.save(html)
        click.echo(f"Wrote {html}")
        return
    step = 0
    for number, (turn, verdict) in enumerate(zip(page.turns, page.verdicts, strict=True)):
        place = f"step {step:3}" if settings["seat"] is None else f"turn {number:3}"  # the count of steps is secret
        click.echo(f"{place}  Seat {turn.seat} {turn.told()}.")
        if verdict:
            click.echo(f"{'COSTLY' * verdict.is_costly:>8}    {verdict}")
        step += len(turn.actions)
    click.echo(f"\n{draw_text(end, settings['seat'], names=record.agents or None)}")


def _holds_other_work(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        return b"<title>Fat Fish replay</title>" not in file.read(1024)
