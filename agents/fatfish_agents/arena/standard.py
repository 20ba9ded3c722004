"""The standard suite: fixed tables, deals and opponents, so that two papers' figures can be compared.

All of it is data in ``standard-v1.json``, with hashes of how each opponent plays and of the shipped weights.
``python -m fatfish_agents.arena.standard`` writes those hashes anew, which is right only before a suite is released.
"""

import hashlib
import json
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from fatfish_agents.arena.blocks import MAX_DEALS, Contest, Table
from fatfish_agents.arena.entrants import Entrant, enter
from fatfish_agents.arena.figures import Figures, versions
from fatfish_agents.arena.fingerprints import behaviour
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.intervals import average_interval
from fatfish_agents.arena.results import SuiteResult, SuiteRow
from fatfish_agents.arena.running import Run
from fatfish_agents.arena.saving import as_json
from fatfish_env import Rules, make_agent
from fatfish_env.formats.storage import write_atomically
from fatfish_env.utils.checks import whole_number

SUITE_FILE = Path(__file__).with_name("standard-v1.json")
_WEIGHTS = Path(__file__).parents[1] / "models" / "ppo-v1" / "model.safetensors"


def read_suite() -> dict[str, Any]:
    """Return the suite's definition."""
    return dict(json.loads(SUITE_FILE.read_bytes()))


def present_pins(opponent: dict[str, Any]) -> dict[str, Any]:
    """Return the hashes of how one of the suite's opponents plays here and now, and of its weights."""
    pins: dict[str, Any] = {"behaviour": behaviour(make_agent(opponent["agent"]), opponent["positions"])}
    if "weights" in opponent:
        pins["weights"] = hashlib.sha256(_WEIGHTS.read_bytes()).hexdigest()
    return pins


def play_suite(entrant: Entrant, host: Host, deals: int | None, champion: bool) -> SuiteResult:
    """Play an agent at the suite's tables: all their deals, or at most the first `deals` of each."""
    suite = read_suite()
    limit = MAX_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
    opponents = [opponent for opponent in suite["opponents"] if champion or not opponent.get("optional")]
    unpinned = tuple(each["agent"] for each in opponents if each | present_pins(each) != each)
    if unpinned:
        warnings.warn(f"{', '.join(unpinned)} does not play here as {suite['name']} pins it", stacklevel=3)
    tables = []
    for (index, opponent), players, licences in product(enumerate(opponents, 1), suite["players"], suite["licences"]):
        # Each table has deals of its own, so that the tables' errors are independent.
        stream = f"{suite['name']} {opponent['agent'].partition('?')[0]} {players} {licences}"
        count, block_size = min(opponent["games"] // players, limit), opponent["block_games"] // players
        tables.append(Table(Rules(players, licences=licences), (0, index), count, block_size, stream))
    contest = Contest([entrant, *enter(each["agent"] for each in opponents)], tables, suite["seed"], host.move_timeout)
    settings = {"suite": suite["name"], "deals": deals, "champion": champion}
    return host.play(contest, settings, partial(_summary, suite["name"], opponents, unpinned))


def _summary(name: str, opponents: list[dict[str, Any]], unpinned: tuple[str, ...], run: Run) -> SuiteResult:
    agent = run.contest.entrants[0].name
    rows, counted, complete = [], [], True
    for table, tally, deals in zip(run.contest.tables, run.tallies, run.deals, strict=True):
        opponent = opponents[table.agents[1] - 1]
        complete &= deals * table.rules.players == opponent["games"]
        if deals:
            figures = Figures.of(tally, 0, agent, opponent["agent"])
            rows.append(SuiteRow(table.rules.players, table.rules.licence_count, table.block_size, figures))
        if not opponent.get("optional"):  # A table that a failure left unplayed could have gone any way.
            counted.append((figures.win_rate, figures.win_rate_interval) if deals else (0.5, (0.0, 1.0)))
    rates, intervals = [rate for rate, _ in counted], [interval for _, interval in counted]
    mean, interval = sum(rates) / len(rates), average_interval(rates, intervals)
    return SuiteResult(name, agent, mean, interval, tuple(rows), complete, unpinned, run.contest.seed, versions())


def _write_pins() -> None:
    suite = read_suite()
    suite["opponents"] = [opponent | present_pins(opponent) for opponent in suite["opponents"]]
    write_atomically(SUITE_FILE, as_json(suite).encode())
    print(f"Pinned {', '.join(opponent['agent'] for opponent in suite['opponents'])} in {SUITE_FILE}")


if __name__ == "__main__":
    _write_pins()
