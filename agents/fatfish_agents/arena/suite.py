"""The standard suite: fixed tables, deals and opponents, so that two papers' figures can be compared.

All of it is data in ``standard-v1.json``, with hashes of each opponent's weights and of how it plays. The optional
opponent is no part of the mean and may improve: ``python -m fatfish_agents.arena.suite`` pins it anew.
"""

import json
import warnings
from collections.abc import Collection
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_agents.arena.contest import MAX_DEALS, Contest, Matchup, Scoreboard
from fatfish_agents.arena.display import as_json
from fatfish_agents.arena.entrants import Entrant, enter
from fatfish_agents.arena.hosting import Host, listed
from fatfish_agents.arena.results import Figures, SuiteResult, SuiteRow
from fatfish_agents.arena.statistics import average_interval
from fatfish_agents.runs.fingerprints import digest, weights_hash
from fatfish_agents.runs.folder import versions
from fatfish_env import Games, Rules, make_agent
from fatfish_env.players.agent import ask
from fatfish_env.utils.chance import choose, draw_keys
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import write_atomically

SUITE_FILE = Path(__file__).with_name("standard-v1.json")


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
    mean = interval = None
    if not lacks_tables:
        rates = [figures.win_rate for figures in required]
        mean = sum(rates) / len(rates)
        interval = average_interval(rates, [figures.win_rate_interval for figures in required])
    seed = board.contest.seed
    return SuiteResult(name, entrant.name, mean, interval, tuple(rows), complete, unpinned, seed, versions())


def _pin_optional_opponents() -> None:
    suite = read_suite()
    for opponent in suite["opponents"]:
        if opponent.get("optional"):
            opponent |= present_pins(opponent)
            print(f"Pinned {opponent['agent']} in {SUITE_FILE}")
    write_atomically(SUITE_FILE, as_json(suite))


if __name__ == "__main__":
    _pin_optional_opponents()
