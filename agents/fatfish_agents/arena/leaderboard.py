"""The leaderboard: a folder of results in the standard suite, each of which anybody can check and replay."""

import math
import random
import re
from pathlib import Path

from fatfish_agents.arena import suite as suites
from fatfish_agents.arena.contest import MAX_DEALS
from fatfish_agents.arena.display import share
from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.results import Figures, SuiteResult, read_result
from fatfish_agents.arena.statistics import rate_interval, reach
from fatfish_agents.arena.suite import mean_win_rate, play_suite, suite_matchups
from fatfish_env.contracts import is_repeatable
from fatfish_env.errors import AgentError, FormatError, error_context, escaped, shown
from fatfish_env.players.registry import runs_code
from fatfish_env.utils.checks import whole_number

_ROUNDING = 1e-6


def leaderboard(folder: Path) -> str:
    """Return the results in a folder as a Markdown table, the best first. Each must pass `read_entry`."""
    with error_context(folder):
        files = sorted(file for file in folder.iterdir() if file.suffix.lower() == ".json")
    if not files:
        raise FormatError(f"{folder} has no results: add what fatfish tournament --standard AGENT --json prints")
    entries = sorted(map(read_entry, files), key=lambda entry: mean_win_rate(entry[1])[0], reverse=True)
    best, tables = entries[0]
    opponents = list(dict.fromkeys(table.opponent for table in tables))
    header = ["Agent", best.suite, "95% interval", *(f"vs `{name}`" for name in opponents), "Deals a table"]
    rows = [header, ["---"] * len(header)]
    for result, tables in entries:
        mean, (low, high) = mean_win_rate(tables)
        against = ([table for table in tables if table.opponent == name] for name in opponents)
        rates = (f"{mean_win_rate(each)[0]:.1%}" for each in against)
        deals = "all" if result.complete else f"first {max(table.deals for table in tables):,}"
        rows.append([_as_code(result.agent), f"**{mean:.1%}**", f"{low:.1%} to {high:.1%}", *rates, deals])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def read_entry(file: Path) -> tuple[SuiteResult, list[Figures]]:
    """Return a result and the tables of its mean, if it has the suite's own tables and its figures fit together."""
    result = read_result(file)
    suite = suites.read_suite()
    with error_context(file):
        if not isinstance(result, SuiteResult) or (result.suite, result.seed) != (suite["name"], suite["seed"]):
            raise FormatError(f"it is no result of {suite['name']}: play fatfish tournament --standard AGENT --json")
        if result.unpinned:
            raise FormatError(f"{shown(result.unpinned[0])} did not play as the suite pins it")
        opponents = [opponent for opponent in suite["opponents"] if not opponent.get("optional")]
        names = [opponent["agent"] for opponent in opponents]
        rows = [row for row in result.rows if row.figures.opponent in names]
        tables = [row.figures for row in rows]
        most_deals = whole_number("deals", max((table.deals for table in tables), default=1), 1, error=FormatError)
        matchups = suite_matchups(suite, opponents, MAX_DEALS if result.complete else most_deals)
        if len(rows) != len(matchups):
            raise FormatError(f"it has {len(rows)} of the suite's {len(matchups)} tables")
        for row, matchup in zip(rows, matchups, strict=True):
            players = matchup.rules.players
            opponent = names[matchup.agents[1] - 1]
            with error_context(f"the table of {opponent}, {players} players, {matchup.rules.licence_count} licences"):
                expected = {"agent": result.agent, "opponent": opponent, "weights": tables[0].weights}
                expected |= {"players": players, "licences": matchup.rules.licence_count}
                expected |= {"deals": matchup.deals, "games": matchup.deals * players, "block_size": matchup.block_size}
                for name, value in expected.items():
                    if (found := row.fields().get(name)) != value:
                        raise FormatError(f"its {name} must be {shown(value)}, not {shown(found)}")
                _check_win_rate(row.figures)
        mean, interval = mean_win_rate(tables)
        given = (result.win_rate or 0, *(result.win_rate_interval or (0, 0)))
        if not math.dist(given, (mean, *interval)) <= _ROUNDING:
            raise FormatError(f"its win_rate and interval are not those of its tables: {share(mean, interval)}")
    return result, tables


def check_entry(file: Path, agent: str | None, tables: int | None, workers: int, trust: bool) -> str:
    """Check a contributed file, play its games again if the agent is at hand, and return what was found.

    The games are seeded, so each table must come out as the file has it. Only an agent that says that it does not
    repeat itself may differ, within chance. The arguments are those of ``fatfish leaderboard``.

    Raises:
        FormatError: The file's figures do not fit together, or the agent does not give them.
    """
    result, claimed = read_entry(file)
    count = len(claimed) if tables is None else whole_number("tables", tables, 1, len(claimed))
    verdict = escaped(f"{file} is a well-formed result: {result.agent} has {share(*mean_win_rate(claimed))}.")
    try:
        if agent is None and runs_code(result.agent) and not trust:
            raise AgentError("its agent is code. Read that, and then pass --trust")
        (entrant,) = enter([agent or result.agent], trust)
    except AgentError as problem:
        if agent is not None:
            raise
        return f"{verdict}\nNot replayed: {escaped(str(problem))}. If the agent is elsewhere, name it with --agent."
    if entrant.weights != claimed[0].weights:
        raise FormatError(f"{file} measured the weights {shown(claimed[0].weights)}, not {shown(entrant.weights)}")

    chosen = sorted(random.sample(range(len(claimed)), count))
    host = Host("replay", deals=max(table.deals for table in claimed), workers=workers)
    found = [row.figures for row in play_suite(entrant, host, champion=False, only=chosen).rows]
    claimed = [claimed[index] for index in chosen]
    same = sum(map(_is_same, claimed, found))
    if same == count:
        return f"{verdict}\nReplayed {count} tables: all are the same."
    then = mean_win_rate(claimed)
    now = mean_win_rate(found)
    outcome = f"{count} replayed tables, {same} are the same, and their mean is {share(*now)}, not {share(*then)}"
    if is_repeatable(entrant.agent) or abs(now[0] - then[0]) > math.hypot(reach(*now), reach(*then)):
        raise FormatError(f"{file} does not hold. Of {outcome}")
    return f"{verdict}\nOf {outcome}. That is within chance for an agent that does not repeat itself."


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


def _as_code(name: str) -> str:
    """Return a name as a Markdown code span, with the two characters written out that could end it or its cell."""
    return "`" + re.sub(r"[`|]", lambda found: f"\\x{ord(found[0]):x}", escaped(name)) + "`"
