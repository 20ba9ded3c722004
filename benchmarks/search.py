"""The figures of docs/search.md and docs/studying.md, at two players. Times are CPU seconds on one thread.

python benchmarks/search.py [speed] [honesty] [posterior] [points]
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.update(dict.fromkeys(("FATFISH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import numpy as np

from fatfish_agents import Budget, analyse, posterior, review
from fatfish_env import Games, Rules, collect, make_agent, write_records

SEED = 2027
"""No training or tuning has used its deals."""
RULES = Rules(players=2)


def timed(function, *arguments, **options):
    began = time.process_time()
    function(*arguments, **options)
    return time.process_time() - began


def mean(samples, digits=1):
    """Return the mean of independent samples with its 95% interval."""
    return f"{np.mean(samples):.{digits}f} ± {1.96 * np.std(samples, ddof=1) / len(samples) ** 0.5:.{digits}f}"


def positions(count, opponent="td", rules=RULES):
    """Return games in which `td`, in seat 0, begins a turn after 15% to 70% of the cards."""
    games = Games(rules, count, seed=SEED)
    rng = np.random.default_rng(SEED)
    to_come = rules.players * rules.cards_each * np.linspace(0.3, 0.85, count)
    agents = make_agent("td"), make_agent(opponent)
    while True:
        is_there = (games.cards_left.sum(1) <= to_come) & (games.current_player == 0) & (games.laid == 0)
        if not (goes_on := ~is_there & ~games.done).any():
            return games[is_there & (games.cards_left[:, 1] > 0)]
        own, others = (agent.act(games.view(), rng) for agent in agents)
        games.step(np.where(games.current_player == 0, own, others), where=goes_on)


def speed():
    records = collect(["ppo", "heuristic"], RULES, 1000, seed=SEED).records()
    review(records[0], playouts=2)  # This loads the compiled code.
    with TemporaryDirectory() as folder:
        write_records(path := Path(folder, "games.jsonl"), records)
        print(f"A file of 1,000 games, playouts=0: {timed(review, path):.1f} s")
    print(f"One game, playouts=256: {timed(review, records[:3], playouts=256) / 3:.2f} s")
    for players in (2, 4):
        seconds = [timed(analyse, view) for view in positions(20, rules=Rules(players)).view()]
        print(f"One position at {players} players, playouts=256: {np.mean(seconds):.3f} s, at most {max(seconds):.3f}")


def honesty():
    """Compare the best turn's win chance at 30 playouts with that of the same turn in 200 other playouts."""
    view = positions(250).view()
    found = analyse(view, playouts=30, belief="uniform")
    rated = np.where(found.playouts > 0, found.win, -1)
    for title, entries in (("The best turn", found.best), ("The highest figure", found.turns.best(rated))):
        is_chosen = np.isin(np.arange(len(found.turns)), entries)
        truth = np.empty(len(view))
        for game in range(len(view)):
            mask = is_chosen[found.turns.game == game]
            options = {"candidates": lambda *_, mask=mask: mask, "belief": "uniform", "seed": game + 1}
            again = analyse(view[game], budget=Budget(choosing=0, rating=200), **options)
            truth[game] = again.win[again.best[0]]
        print(f"{title} is overrated by {mean(100 * (found.win[entries] - truth), 2)} points of win rate")


def beliefs():
    """Compare the squared errors of the expected copies in the other hand, by card and by colour."""
    print("| The opponent plays as | Error removed, by card (%) | By colour (%) |\n|---|--:|--:|")
    for opponent in ("td", "ppo", "random"):
        games = positions(120, opponent)
        view = games.view()
        truth = (games.hands[:, 1, :, None] == np.arange(30)).sum(1)
        blind = view.hand_sizes[:, 1:] * view.unseen / view.unseen.sum(1, keepdims=True)
        misses = np.array([blind, posterior(view).hands[:, 1]]) - truth
        cells = []
        for each in (misses, misses.reshape(2, -1, 5, 6).sum(3)):
            blind_errors, errors = (each**2).sum(2)
            cells.append(mean(100 * (blind_errors - errors) / blind_errors.mean()))
        print(f"| `{opponent}` | {' | '.join(cells)} |", flush=True)


def points():
    """Hold the points that `td` says an agent loses against the margin by which it really beats that agent."""
    print("| Agent | Points lost | Margin of `td` | Spread of a game's loss | Of its margin |\n|---|--:|--:|--:|--:|")
    for agent in ("random", "greedy", "heuristic", "ppo", "ppo-v2"):
        records = collect([agent, "td"], RULES, 4000, seed=SEED).records()
        lost = review(records[:500]).query("agent == @agent").groupby("game")["loss"].sum()
        seats = np.array([record.agents.index("td") for record in records])
        margins = np.array([record.scores[0] - record.scores[1] for record in records]) * (1 - 2 * seats)
        print(f"| `{agent}` | {mean(lost)} | {mean(margins)} | {lost.std():.1f} | {margins.std():.1f} |", flush=True)


JOBS = {"speed": speed, "honesty": honesty, "posterior": beliefs, "points": points}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        JOBS[name]()
