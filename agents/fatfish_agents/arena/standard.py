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

import numpy as np

from fatfish_agents.arena.blocks import MAX_DEALS, Contest, Matchup
from fatfish_agents.arena.entrants import Entrant, enter
from fatfish_agents.arena.figures import Figures, as_json
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.intervals import average_interval
from fatfish_agents.arena.results import SuiteResult, SuiteRow
from fatfish_agents.arena.scoreboard import Scoreboard
from fatfish_agents.runs.fingerprints import digest
from fatfish_agents.runs.folder import versions
from fatfish_env import Agent, Games, Rules, make_agent
from fatfish_env.players.agent import ask
from fatfish_env.utils.chance import choose, draw_keys
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import write_atomically

SUITE_FILE = Path(__file__).with_name("standard-v1.json")
_WEIGHTS = Path(__file__).parents[1] / "models" / "ppo-v1" / "model.safetensors"


def read_suite() -> dict[str, Any]:
    """Return the suite's definition."""
    return dict(json.loads(SUITE_FILE.read_bytes()))


def behaviour(agent: Agent, positions: int) -> str:
    """Return a hash of an agent's actions in so many fixed positions of each of six kinds of table."""
    chosen = []
    for rules in (Rules(players, licences=licences) for players in (2, 4, 6) for licences in (0, 3)):
        games, rng = Games(rules, positions, seed=0, stream="fingerprint"), np.random.Generator(np.random.PCG64(0))
        stops = np.arange(positions) * (steps := rules.cards_each * rules.players) // positions
        for step in range(steps):
            games.step(choose(games.action_mask(), draw_keys(rng, positions)), where=step < stops)
        chosen.append(ask(agent, games.view(), rng).astype(np.int8).tobytes())
    return digest(chosen)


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
    matchups = []
    for (index, opponent), players, licences in product(enumerate(opponents, 1), suite["players"], suite["licences"]):
        # Each table has deals of its own, so that the tables' errors are independent.
        stream = f"{suite['name']} {opponent['agent'].partition('?')[0]} {players} {licences}"
        count, block_size = min(opponent["games"] // players, limit), opponent["block_games"] // players
        matchups.append(Matchup(Rules(players, licences=licences), (0, index), count, block_size, stream))
    entrants = [entrant, *enter(each["agent"] for each in opponents)]
    contest = Contest(entrants, matchups, suite["seed"], host.move_timeout)
    settings = {"suite": suite["name"], "deals": deals, "champion": champion}
    summarise = partial(_summary, suite["name"], opponents, unpinned)
    return host.play(contest, settings, summarise, pinned=range(1, len(entrants)))


def _summary(name: str, opponents: list[dict[str, Any]], unpinned: tuple[str, ...], board: Scoreboard) -> SuiteResult:
    agent = board.contest.entrants[0].name
    rows, required, lacks_tables, complete = [], [], False, True
    for matchup, tally, deals in zip(board.contest.matchups, board.tallies, board.deals, strict=True):
        opponent, rules = opponents[matchup.agents[1] - 1], matchup.rules
        complete &= deals * rules.players == opponent["games"]
        if not deals:
            lacks_tables |= not opponent.get("optional")
            continue
        figures = Figures.of(tally, 0, agent, opponent["agent"])
        rows.append(SuiteRow(rules.players, rules.licence_count, matchup.block_size, figures))
        if not opponent.get("optional"):
            required.append(figures)
    mean = interval = None
    if not lacks_tables:
        rates = [figures.win_rate for figures in required]
        mean = sum(rates) / len(rates)
        interval = average_interval(rates, [figures.win_rate_interval for figures in required])
    return SuiteResult(name, agent, mean, interval, tuple(rows), complete, unpinned, board.contest.seed, versions())


def _write_pins() -> None:
    suite = read_suite()
    suite["opponents"] = [opponent | present_pins(opponent) for opponent in suite["opponents"]]
    write_atomically(SUITE_FILE, as_json(suite).encode())
    print(f"Pinned {', '.join(opponent['agent'] for opponent in suite['opponents'])} in {SUITE_FILE}")


if __name__ == "__main__":
    _write_pins()
