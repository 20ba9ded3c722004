"""The arena's figures: its speed beside the bare engine, two workers, memory, what duplicate deals save, and coverage.

python benchmarks/arena.py [speed] [workers] [memory] [duplicates] [seeds]
"""

import subprocess
import sys
import time

import numpy as np
import psutil

from fatfish_agents import compare, match
from fatfish_agents.arena.statistics import reach
from fatfish_env import Games, Rules, make_agent
from fatfish_env.players.seating import Seating


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def bare_games(names, count, batch=8192):
    """Play games with nothing counted. One agent for all seats needs no seating either."""
    agents, rng = [make_agent(name) for name in names], np.random.default_rng(0)
    line_up = np.tile(1 - np.eye(4, dtype=int), (batch // 4, 1))
    for seed in range(count // batch):
        games = Games(Rules(4), batch, seed=seed)
        if names[0] != names[1]:
            Seating(agents).play(games, line_up, rng)
        while not games.done.all():
            games.step(agents[0].act(games.view(), rng))


def speed(count=65_536):
    for names in (("random", "random"), ("greedy", "greedy"), ("greedy", "random"), ("heuristic", "greedy")):
        rounds = [
            (seconds(bare_games, names, count), seconds(match, *names, deals=count // 4, progress=False))
            for _ in range(3)
        ]
        bare, arena = np.min(rounds, axis=0)
        print(
            f"{' against '.join(names)}: {count / arena:,.0f} games a second, "
            f"{bare / arena:.2f} of the bare engine's {count / bare:,.0f} (target 0.5)"
        )


def slow_agent(observation, mask):
    sum(range(200_000))
    return mask.argmax()


def workers():
    match(slow_agent, deals=1, progress=False)
    for length in (20, 60):  # about so many seconds alone; starting the workers costs the same in both
        deals = 16 * max(1, round(length / 16 / seconds(match, slow_agent, deals=1, progress=False)))
        one, two = (seconds(match, slow_agent, deals=deals, workers=count, progress=False) for count in (1, 2))
        print(f"a slow agent: {one:.1f} s alone, {two:.1f} s with two workers: {one / two:.2f}x (target 1.7)")


def memory():
    command = [sys.executable, "-m", "fatfish_agents", "match", "random", "random", "--players", "2"]
    process = psutil.Popen([*command, "--deals", "1000000"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0
    print(f"a million deals: {peak / 1e6:.0f} MB at the peak (target 1,000)")


def duplicates(count=12_000):
    """Compare the variance of a duplicate match's estimates with that of as many games on separate deals."""
    for names in (("heuristic", "greedy"), ("heuristic", "heuristic?licences=false")):
        for players in (2, 4, 6):
            rules = Rules(players, licences=3 * ("?" in names[1]))
            result = match(*names, rules=rules, deals=count // players, progress=False)
            games, own = Games(rules, count, seed=0), np.arange(players) == np.arange(count)[:, None] % players
            Seating([make_agent(name) for name in names]).play(games, 1 - own, np.random.default_rng(0))
            margins = games.scores[own] - games.scores[~own].reshape(count, -1).mean(1)
            saved = [
                1 - (reach(estimate, interval) / 1.96) ** 2 / (separate.var() / count)
                for estimate, interval, separate in (
                    (sum(result.win_rate_interval) / 2, result.win_rate_interval, games.win_shares[own]),
                    (result.margin, result.margin_interval, margins),
                )
            ]
            print(f"{' against '.join(names)}, {rules}: {saved[0]:.0%} fewer games (win rate), {saved[1]:.0%} (margin)")


class Sloppy:
    """Stands in for a training seed: it plays like `heuristic`, apart from its own share of random actions."""

    def __init__(self, share):
        self.share, self.good, self.bad = share, make_agent("heuristic"), make_agent("random")

    def act(self, view, rng):
        return np.where(rng.random(len(view)) < self.share, self.bad.act(view, rng), self.good.act(view, rng))


def seeds(trials=300):
    """Count how often the intervals over seeds and deals hold the truth, in real games of the tiny game."""
    rng, options = np.random.default_rng(0), {"rules": "tiny", "deals": 300, "block_size": 300, "progress": False}

    def drawn(count):
        return [Sloppy(share) for share in rng.beta(3, 3, count)]

    for count in (3, 5, 10):
        results = [match(drawn(count), seed=trial, **options) for trial in range(trials)]
        truth = np.mean([result.win_rate for result in results])
        held = np.mean([low <= truth <= high for low, high in (result.win_rate_interval for result in results)])
        print(f"match, {count} seeds: {held:.1%} of {trials} intervals hold the mean of all")
    for count in (1, 3, 5, 10):
        results = [compare(drawn(count), drawn(count), seed=trial, **options) for trial in range(trials)]
        held = np.mean([low <= 0 <= high for low, high in (result.difference_interval for result in results)])
        print(f"compare, {count} seeds each of equal training: {held:.1%} of {trials} intervals hold 0")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, workers, memory, duplicates, seeds)}
    for name in sys.argv[1:] or parts:
        parts[name]()
