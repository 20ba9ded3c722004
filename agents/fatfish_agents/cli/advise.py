"""``fatfish advise``."""

from typing import Any

import click

from fatfish_agents.cli.options import json_option, print_result, rules_options, seed_option


@click.command("advise")
@click.option("--hand", metavar="CARDS", help='Your cards, such as "R3 B6 G2 G5".')
@click.option("--rows", metavar="ROWS", help='The rows, with - for a closed one: "R1 Y4 / B2 / -".')
@click.option(
    "--left", "--cards-left", "left", metavar="NUMBERS", help="Cards in hand and pile: yours, or each seat's."
)
@click.option("--seen", metavar="CARDS", help="Cards that have been caught, as many as you remember.")
@click.option("--scores", metavar="NUMBERS", help="The running score of each seat.")
@click.option("--holders", metavar="NAME=SEAT", help="Who holds which licence, such as rainbow=0,heavy_net=2.")
@click.option("--position", metavar="TEXT", help="A position's text, in place of all the above.")
@click.option("--record", metavar="FILE", help="A file of records, in place of all the above.")
@click.option("--game", type=int, help="Which game of the file, from 0.  [default: 0]")
@click.option("--step", type=int, help="How many of its actions have been taken.")
@rules_options
@click.option("--agent", default="ppo", help="Plays all seats after your turn.")
@click.option("--playouts", default=300, help="How often each turn is played out.")
@click.option("--top", type=click.IntRange(min=0), default=10, help="How many turns the table shows; 0 for all.")
@seed_option
@json_option
def command(position: Any, record: str | None, game: int | None, top: int, as_json: bool, **settings: Any) -> None:
    """Rank the turns open to a player, best first.

    Give --hand and --rows, and whatever else you know; the rest is filled in. You are seat 0, so lists start with you
    and follow the order of play. Or give --position, or --record with --step.
    """
    import sys

    from fatfish_agents.analysis.advice import advise
    from fatfish_agents.analysis.sources import nth_record

    if record is not None:
        if position is not None:
            raise click.UsageError("give --position or --record, not both")
        position = nth_record(record, game or 0)
    elif game is not None:
        raise click.UsageError("--game goes with --record")
    print_result(
        lambda: advise(position, progress=sys.stderr.isatty(), **settings),
        as_json,
        lambda advice: advice.to_text(top or None),
    )
