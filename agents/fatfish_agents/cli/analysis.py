"""``fatfish advise``, ``fatfish review`` and ``fatfish exploit``."""

import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fatfish_agents.cli.options import File, json_option, print_result, rules_options, seed_option
from fatfish_agents.cli.train import training_options


@click.command("advise")
@click.option("--hand", metavar="CARDS", help='Your cards, such as "R3 B6 G2 G5".')
@click.option("--rows", metavar="ROWS", help='The rows, with - for a closed one: "R1 Y4 / B2 / -".')
@click.option("--left", "--cards-left", "left", metavar="NUMBERS", help="In hand and pile: your cards, or each seat's.")
@click.option("--seen", metavar="CARDS", help="Cards that have been caught, as many as you remember.")
@click.option("--scores", metavar="NUMBERS", help="The running score of each seat.")
@click.option("--holders", metavar="NAME=SEAT", help="Who holds which licence, such as rainbow=0,heavy_net=2.")
@click.option("--position", metavar="TEXT", help="A position's text, in place of all the above.")
@click.option("--record", metavar="FILE", help="A file of records, in place of all the above.")
@click.option("--game", type=int, help="Which game of the file, from 0.  [default: 0]")
@click.option("--step", type=int, help="How many of its actions have been taken.")
@rules_options
@click.option("--agent", default="td", help="Guides the search: it plays all seats after your turn.")
@click.option("--playouts", default=300, help="How many stand behind each turn's figures.")
@click.option("--top", type=click.IntRange(min=0), default=10, help="How many turns the table shows; 0 for all.")
@seed_option
@json_option
def advise_command(record: str | None, game: int | None, top: int, as_json: bool, **settings: Any) -> None:
    """Rank the turns open to a player, best first.

    Give --hand and --rows, and whatever else you know; the rest is filled in. You are seat 0, so lists start with you
    and follow the order of play. Or give --position, or --record with --step.
    """
    from fatfish_agents.analysis.advice import advise
    from fatfish_agents.analysis.sources import nth_record

    if record is not None:
        if settings["position"] is not None:
            raise click.UsageError("give --position or --record, not both")
        settings["position"] = nth_record(record, game or 0)
    elif game is not None:
        raise click.UsageError("--game goes with --record")
    print_result(lambda: advise(progress=sys.stderr.isatty(), **settings), as_json, lambda it: it.to_text(top or None))


@click.command("review")
@click.argument("file", type=File())
@click.option("--judge", default="td", help="The agent that rates the turns.")
@click.option("--playouts", default=0, help="Search each turn with so many; with 0 the judge's own opinion counts.")
@click.option("--seat", "seats", type=int, multiple=True, help="Judge only this seat. It may be repeated.")
@click.option("--worst", type=click.IntRange(min=0), default=3, help="How many of each agent's worst turns to list.")
@click.option("--out", type=File(), help="Write a row for each turn to this CSV file.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--workers", default=1, help="Local processes.")
@seed_option
@json_option
def review_command(file: Path, worst: int, out: Path | None, overwrite: bool, as_json: bool, **settings: Any) -> None:
    """Compare each turn in a FILE of records with the best one, and say what each agent loses."""
    from fatfish_agents.analysis.review import review_turns, summarise_review, written_to

    if out is not None and out.exists():
        if out.samefile(file):
            raise click.UsageError("--out is the file of records itself")
        if not overwrite:
            raise click.UsageError(f"{out} exists: choose another file, or add --overwrite")

    def summary() -> Any:
        pieces = review_turns(file, seats=settings.pop("seats") or None, **settings)
        return summarise_review(pieces if out is None else written_to(out, pieces), worst)

    print_result(summary, as_json)


@click.command("exploit")
@click.argument("agent")
@click.option("--method", metavar="exact|search|train", help="[default: the first of these that applies]")
@rules_options
@click.option("--deals", type=int, help="For the response's match.  [default: 1000, or after training 10000]")
@click.option("--worlds", type=int, help="For search: its budget of sampled deals for each action.  [default: 256]")
@click.option("--workers", type=int, help="Local processes, for search and train.  [default: 1]")
@click.option("--ray", metavar="ADDRESS", help="For search: play on a Ray cluster, as in match.")
@click.option("--trust", is_flag=True, help="Let a stored agent run code.")
@training_options
@json_option
def exploit_command(agent: str, as_json: bool, **options: Any) -> None:
    """Measure how beatable AGENT is.

    The method exact gives the true figure for a small game, such as --rules tiny. The other two give a lower bound:
    search plays a local best response, and train trains a network against the agent, by default for ten minutes.

    Of the options for training, search takes --seed, --out and --resume. Any other selects training.
    """
    from fatfish_agents import exploit

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}
    print_result(lambda: exploit(agent, **given), as_json)
