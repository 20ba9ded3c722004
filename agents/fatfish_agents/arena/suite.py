"""The standard suite, whose fixed tables, deals and opponents make two papers' figures comparable, and its leaderboard.

The suite is data in ``standard-v1.json``, with hashes of each opponent's weights and of how it plays. The optional
opponent is no part of the mean and may improve: ``python -m fatfish_agents.arena.suite`` pins it anew.
The leaderboard is a folder of results, each of which anybody can check and replay.
"""

import json
import math
import random
import re
import warnings
from collections.abc import Collection
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_agents.arena.contest import MAX_DEALS, Contest, Matchup, Scoreboard
from fatfish_agents.arena.display import as_json, share
from fatfish_agents.arena.entrants import Entrant, enter
from fatfish_agents.arena.hosting import Host, listed
from fatfish_agents.arena.results import Figures, SuiteResult, SuiteRow, read_result
from fatfish_agents.arena.statistics import Interval, average_interval, rate_interval
from fatfish_agents.runs.folder import digest, versions, weights_hash
from fatfish_env import Games, Rules, make_agent
from fatfish_env.contracts import is_repeatable
from fatfish_env.errors import AgentError, FormatError, error_context, escaped, shown
from fatfish_env.players.agent import ask
from fatfish_env.players.registry import AgentLike, runs_code
from fatfish_env.utils.chance import choose, draw_keys
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import write_atomically

SUITE_FILE = Path(__file__).with_name("standard-v1.json")
_ROUNDING = 1e-6


def read_suite() -> dict[str, Any]:
    """Return the suite's definition."""
    return dict(json.loads(SUITE_FILE.read_bytes()))


def present_pins(opponent: dict[str, Any]) -> dict[str, Any]:
    """Return the hashes of an opponent's weights, and of its actions here and now in fixed positions of six games."""
    agent = make_agent(opponent["agent"])
    positions = opponent["positions"]
    chosen = []
    for players, licences in product((2, 4, 6), (0, 3)):
        games = Games(Rules(players, licences=licences), positions, seed=0, stream="fingerprint")
        rng = np.random.Generator(np.random.PCG64(0))
        steps = games.rules.cards_each * players
        stops = np.arange(positions) * steps // positions
        for step in range(steps):
            games.step(choose(games.action_mask(), draw_keys(rng, positions)), where=step < stops)
        chosen.append(ask(agent, games.view(), rng).astype(np.int8).tobytes())
    return {"weights": weights_hash(agent), "behaviour": digest(chosen)}


def suite_matchups(suite: dict[str, Any], opponents: list[dict[str, Any]], most_deals: int) -> list[Matchup]:
    """Return the suite's tables against some of its opponents, which are the entrants from 1 on."""
    matchups = []
    for (index, opponent), players, licences in product(enumerate(opponents, 1), suite["players"], suite["licences"]):
        # Each table has deals of its own, so that the tables' errors are independent.
        stream = f"{suite['name']} {opponent['agent'].partition('?')[0]} {players} {licences}"
        deals = min(opponent["games"] // players, most_deals)
        block_size = opponent["block_games"] // players
        matchups.append(Matchup(Rules(players, licences=licences), (0, index), deals, block_size, stream))
    return matchups


def play_suite(
    entrant: Entrant, host: Host, deals: int | None, champion: bool, only: Collection[int] | None = None
) -> SuiteResult:
    """Play an agent at the suite's tables, or `only` at some: all their deals, or at most the first `deals` of each."""
    suite = read_suite()
    most_deals = MAX_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
    opponents = [opponent for opponent in suite["opponents"] if champion or not opponent.get("optional")]
    unpinned = tuple(each["agent"] for each in opponents if each | present_pins(each) != each)
    if unpinned:
        warnings.warn(f"{', '.join(unpinned)} does not play here as {suite['name']} pins it", stacklevel=3)
    matchups = suite_matchups(suite, opponents, most_deals)
    if only is not None:
        matchups = [matchups[index] for index in sorted(only)]
    entrants = [entrant, *enter(each["agent"] for each in opponents)]
    agents = [listed(entrant), *({"name": each.name, "source": each.source} for each in entrants[1:])]
    settings = {"suite": suite["name"], "deals": deals, "champion": champion, "agents": agents}

    # Games against an earlier champion are played again, and the rest of the folder holds.
    pin = opponents[-1]["behaviour"] if champion else None
    is_outdated = bool(host.saved) and host.saved.get("champion_pin") != pin
    outdated = [index for index, matchup in enumerate(matchups) if is_outdated and len(opponents) in matchup.agents]
    if not host.saved:
        settings["champion_pin"] = pin
    contest = Contest(entrants, matchups, suite["seed"], host.move_timeout)
    summarise = partial(_summary, suite["name"], opponents, unpinned)
    return host.play(contest, settings, summarise, pinned=range(1, len(entrants)), outdated=outdated)


def _summary(name: str, opponents: list[dict[str, Any]], unpinned: tuple[str, ...], board: Scoreboard) -> SuiteResult:
    entrant = board.contest.entrants[0]
    rows = []
    required = []
    lacks_tables = False
    complete = True
    for matchup, tally, deals in zip(board.contest.matchups, board.tallies, board.deals, strict=True):
        opponent = opponents[matchup.agents[1] - 1]
        complete &= deals * matchup.rules.players == opponent["games"]
        if not deals:
            lacks_tables |= not opponent.get("optional")
            continue
        figures = Figures.of(tally, 0, entrant.name, opponent["agent"], entrant.weights)
        rows.append(SuiteRow(matchup.rules.players, matchup.rules.licence_count, matchup.block_size, figures))
        if not opponent.get("optional"):
            required.append(figures)
    mean = None if lacks_tables else _mean(required)
    interval = None if lacks_tables else _mean_interval(required)
    seed = board.contest.seed
    return SuiteResult(name, entrant.name, mean, interval, tuple(rows), complete, unpinned, seed, versions())


def leaderboard(folder: Path) -> str:
    """Return the results in a folder as a Markdown table, the best first. Each must pass `read_entry`."""
    with error_context(folder):
        files = sorted(file for file in folder.iterdir() if file.suffix.lower() == ".json")
    if not files:
        raise FormatError(f"{folder} has no results: add what fatfish tournament --standard AGENT --json prints")
    opponents = [opponent["agent"] for opponent in read_suite()["opponents"] if not opponent.get("optional")]
    header = ["Agent", read_suite()["name"], "95% interval", *(f"vs `{name}`" for name in opponents), "Deals a table"]
    rows = [header, ["---"] * len(header)]
    for result, tables in sorted(map(read_entry, files), key=lambda entry: -_mean(entry[1])):
        assert result.win_rate_interval is not None
        low, high = result.win_rate_interval
        rates = (f"{_mean([table for table in tables if table.opponent == name]):.1%}" for name in opponents)
        deals = "all" if result.complete else f"first {max(table.deals for table in tables):,}"
        rows.append([_as_code(result.agent), f"**{result.win_rate:.1%}**", f"{low:.1%} to {high:.1%}", *rates, deals])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def read_entry(file: Path) -> tuple[SuiteResult, list[Figures]]:
    """Return a result and the tables of its mean, if it has the suite's own tables and its figures fit together."""
    result = read_result(file)
    suite = read_suite()
    with error_context(file):
        if not isinstance(result, SuiteResult) or (result.suite, result.seed) != (suite["name"], suite["seed"]):
            raise FormatError(f"it is no result of {suite['name']}: play fatfish tournament --standard AGENT --json")
        if result.unpinned:
            raise FormatError(f"{shown(result.unpinned[0])} did not play as the suite pins it")
        opponents = [opponent for opponent in suite["opponents"] if not opponent.get("optional")]
        names = [opponent["agent"] for opponent in opponents]
        rows = [row for row in result.rows if row.figures.opponent in names]
        most_deals = whole_number("deals", max((row.figures.deals for row in rows), default=1), 1, error=FormatError)
        matchups = suite_matchups(suite, opponents, MAX_DEALS if result.complete else most_deals)
        if len(rows) != len(matchups):
            raise FormatError(f"it has {len(rows)} of the suite's {len(matchups)} tables")
        for row, matchup in zip(rows, matchups, strict=True):
            players = matchup.rules.players
            opponent = names[matchup.agents[1] - 1]
            with error_context(f"the table of {opponent}, {players} players, {matchup.rules.licence_count} licences"):
                expected = {"agent": result.agent, "opponent": opponent, "weights": rows[0].figures.weights}
                expected |= {"players": players, "licences": matchup.rules.licence_count}
                expected |= {"deals": matchup.deals, "games": matchup.deals * players, "block_size": matchup.block_size}
                for name, value in expected.items():
                    if (found := row.fields().get(name)) != value:
                        raise FormatError(f"its {name} must be {shown(value)}, not {shown(found)}")
                _check_win_rate(row.figures)
        tables = [row.figures for row in rows]
        given = (result.win_rate or 0, *(result.win_rate_interval or (0, 0)))
        if not math.dist(given, (_mean(tables), *_mean_interval(tables))) <= _ROUNDING:
            raise FormatError(f"its win_rate and interval are not those of its tables, which give {_mean_text(tables)}")
    return result, tables


def check_entry(file: Path, agent: AgentLike | None, tables: int | None, host: Host) -> str:
    """Check a contributed file, play its games again if the agent is at hand, and return what was found.

    Args:
        file: What ``fatfish tournament --standard AGENT --json`` printed.
        agent: By default the one that the file names. If that would run code, it needs the host's `trust`.
        tables: Play only so many of the tables again, drawn at random.
        host: Where to play.

    Raises:
        FormatError: The file's figures do not fit together, or the agent does not give them.
    """
    result, claimed = read_entry(file)
    count = len(claimed) if tables is None else whole_number("tables", tables, 1, len(claimed))
    verdict = escaped(f"{file} is a well-formed result: {result.agent} has {_mean_text(claimed)}.")
    try:
        if agent is None and runs_code(result.agent) and not host.trust:
            raise AgentError("its agent is code. Read that, and then pass --trust")
        (entrant,) = enter([result.agent if agent is None else agent], host.trust)
    except AgentError as problem:
        if agent is not None:
            raise
        return f"{verdict}\nNot replayed: {escaped(str(problem))}. If the agent is elsewhere, name it with --agent."
    if entrant.weights != claimed[0].weights:
        raise FormatError(f"{file} measured the weights {shown(claimed[0].weights)}, not {shown(entrant.weights)}")

    chosen = sorted(random.sample(range(len(claimed)), count))
    deals = max(table.deals for table in claimed)
    found = [row.figures for row in play_suite(entrant, host, deals, champion=False, only=chosen).rows]
    claimed = [claimed[index] for index in chosen]
    same = sum(map(_is_same, claimed, found))
    if same == count:
        return f"{verdict}\nReplayed {count} tables: all are the same."
    # Another processor may round a network's sums otherwise, and one other action changes the rest of a block.
    claimed_low, claimed_high = _mean_interval(claimed)
    found_low, found_high = _mean_interval(found)
    outcome = f"{same} are the same, and their mean is {_mean_text(found)} where the file has {_mean_text(claimed)}"
    if claimed_low > found_high or claimed_high < found_low:
        raise FormatError(f"{file} does not hold. Of {count} replayed tables, {outcome}")
    cause = "rounding on another machine" if is_repeatable(entrant.agent) else "an agent that does not repeat itself"
    return f"{verdict}\nReplayed {count} tables: {outcome}. That is within chance, and may come from {cause}."


def _check_win_rate(table: Figures) -> None:
    if not 0 <= table.win_rate <= 1:
        raise FormatError(f"its win_rate must be from 0 to 1, not {shown(table.win_rate)}")
    total = table.deals * table.win_rate
    least_low, least_high = rate_interval(table.deals, total, total * table.win_rate)  # if all deals ended alike
    low, high = table.win_rate_interval
    if not (0 <= low <= table.win_rate <= high <= 1 and high - low >= least_high - least_low - _ROUNDING):
        raise FormatError(f"{table.deals} deals cannot give the win rate {share(table.win_rate, (low, high))}")


def _is_same(claimed: Figures, found: Figures) -> bool:
    figures = ((table.win_rate, *table.win_rate_interval, table.margin, table.moves) for table in (claimed, found))
    return math.dist(*figures) <= _ROUNDING


def _mean(tables: list[Figures]) -> float:
    return sum(table.win_rate for table in tables) / len(tables)


def _mean_interval(tables: list[Figures]) -> Interval:
    return average_interval([table.win_rate for table in tables], [table.win_rate_interval for table in tables])


def _mean_text(tables: list[Figures]) -> str:
    return share(_mean(tables), _mean_interval(tables))


def _as_code(name: str) -> str:
    """Return a name as a Markdown code span, with the two characters written out that could end it or its cell."""
    return "`" + re.sub(r"[`|]", lambda found: f"\\x{ord(found[0]):x}", escaped(name)) + "`"


def _pin_optional_opponents() -> None:
    suite = read_suite()
    for opponent in suite["opponents"]:
        if opponent.get("optional"):
            opponent |= present_pins(opponent)
            print(f"Pinned {opponent['agent']} in {SUITE_FILE}")
    write_atomically(SUITE_FILE, as_json(suite))


if __name__ == "__main__":
    _pin_optional_opponents()
