"""The standard suite, whose fixed tables, deals and opponents make two papers' figures comparable.

The suite is data in ``standard-v1.json``, with hashes of each opponent's weights and of how it plays. The optional
opponent is no part of the mean and may improve: ``python -m fatfish_agents.arena.suite`` pins it anew.
"""

import json
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_agents.arena.contest import MAX_DEALS, Contest, Matchup, Scoreboard
from fatfish_agents.arena.display import as_json
from fatfish_agents.arena.entrants import Entrant, enter
from fatfish_agents.arena.hosting import Host
from fatfish_agents.arena.results import Figures, SuiteResult, SuiteRow
from fatfish_agents.arena.statistics import Interval, average_interval
from fatfish_agents.runs.folder import digest, versions, weights_hash
from fatfish_env import Games, Rules, make_agent
from fatfish_env.players.agent import ask
from fatfish_env.utils.chance import choose, draw_keys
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


def play_suite(entrant: Entrant, host: Host, champion: bool, only: Sequence[int] | None = None) -> SuiteResult:
    """Play an agent at the suite's tables, or `only` at some: all their deals, or the host's first `deals` of each."""
    suite = read_suite()
    most_deals = host.number("deals", MAX_DEALS, 1, MAX_DEALS)
    opponents = [opponent for opponent in suite["opponents"] if champion or not opponent.get("optional")]
    unpinned = tuple(each["agent"] for each in opponents if each | present_pins(each) != each)
    if unpinned:
        warnings.warn(f"{', '.join(unpinned)} does not play here as {suite['name']} pins it", stacklevel=3)
    matchups = suite_matchups(suite, opponents, most_deals)
    if only is not None:
        matchups = [matchups[index] for index in only]
    agents = [entrant.listed(), *({"name": each["agent"], "source": each["agent"]} for each in opponents)]
    if champion:
        agents[-1]["edition"] = opponents[-1]["behaviour"]
    deals = None if most_deals == MAX_DEALS else most_deals
    settings = {"suite": suite["name"], "deals": deals, "champion": champion, "agents": agents}
    entrants = [entrant, *enter(each["agent"] for each in opponents)]
    contest = Contest(entrants, matchups, suite["seed"], host.move_timeout)
    summarise = partial(_summary, suite["name"], opponents, unpinned)
    return host.play(contest, settings, summarise, pinned=range(1, len(entrants)))


def _summary(name: str, opponents: list[dict[str, Any]], unpinned: tuple[str, ...], board: Scoreboard) -> SuiteResult:
    entrant = board.contest.entrants[0]
    rows = []
    required = []  # the figures of each table that counts for the mean, or None if it is unplayed
    complete = True
    for matchup, tally, deals in zip(board.contest.matchups, board.tallies, board.deals, strict=True):
        opponent = opponents[matchup.agents[1] - 1]
        complete &= deals * matchup.rules.players == opponent["games"]
        figures = Figures.of(tally, 0, entrant.name, opponent["agent"], entrant.weights) if deals else None
        if figures:
            rows.append(SuiteRow(matchup.rules.players, matchup.rules.licence_count, matchup.block_size, figures))
        if not opponent.get("optional"):
            required.append(figures)
    mean, interval = mean_win_rate(list(filter(None, required))) if all(required) else (None, None)
    seed = board.contest.seed
    return SuiteResult(name, entrant.name, mean, interval, tuple(rows), complete, unpinned, seed, versions())


def mean_win_rate(tables: Sequence[Figures]) -> tuple[float, Interval]:
    """Return the mean of some tables' win rates, with its interval."""
    rates = [table.win_rate for table in tables]
    return sum(rates) / len(rates), average_interval(rates, [table.win_rate_interval for table in tables])


def _pin_optional_opponents() -> None:
    suite = read_suite()
    for opponent in suite["opponents"]:
        if opponent.get("optional"):
            opponent |= present_pins(opponent)
            print(f"Pinned {opponent['agent']} in {SUITE_FILE}")
    write_atomically(SUITE_FILE, as_json(suite))


if __name__ == "__main__":
    _pin_optional_opponents()
