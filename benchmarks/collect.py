"""The speed of `collect` beside a plain loop over `Games`, and its memory beside the size of its data.

Both play the same deals with the same agent, and both make every observation and mask. The loop throws them away, or
keeps them in a list; `collect` also sorts them by game and credits the rewards. Times are processor times on one
thread, and each is the best of several runs.
"""

import os

os.environ["FATFISH_THREADS"] = "1"

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np

from fatfish_env import Games, Rules, collect, make_agent

RULES = Rules(players=4)
ARRAYS = ("game", "seat", "agent", "observation", "mask", "action", "reward", "terminal", "next")


def loop(name, count, keep):
    games, agent, rng, kept = Games(RULES, count, seed=0), make_agent(name), np.random.default_rng(0), []
    while not games.done.all():
        view = games.view()
        seen = view.observe(), view.action_mask()
        if keep:
            kept.append(seen)
        games.step(agent.act(view, rng))
    return int(games.steps.sum())


def collected(name, count):
    return len(collect(name, RULES, games=count, seed=0).observation)


def speeds(runs, repeats):
    """Return the best decisions a second of each run. They take turns, so that a busy machine slows all alike."""
    best = np.zeros(len(runs))
    for _ in range(repeats):
        for index, run in enumerate(runs):
            began = time.process_time()
            best[index] = max(best[index], run() / (time.process_time() - began))
    return best


def memory(count):
    """Return the bytes of a rollout's arrays, and the most that was allocated while it was made."""
    tracemalloc.start()
    rollout = collect("random", RULES, games=count, seed=0)
    size = sum(getattr(rollout, name).nbytes for name in ARRAYS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return size, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, nargs="+", default=[512, 4096])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("| Agent | Games | `collect`, decisions/s | Over a loop that keeps its observations | that drops them |")
    print("|---|---|---|---|---|")
    for name in ("random", "greedy", "heuristic"):
        for count in options.games:
            runs = [partial(collected, name, count), *(partial(loop, name, count, keep) for keep in (True, False))]
            ours, keeping, dropping = speeds(runs, options.repeats)
            print(f"| `{name}` | {count:,} | {ours:,.0f} | {ours / keeping:.2f} | {ours / dropping:.2f} |")
    print("\n| Games | Data, MB | Peak over data |\n|---|---|---|")
    for count in options.games:
        size, peak = memory(count)
        print(f"| {count:,} | {size / 1e6:.0f} | {peak / size:.2f} |")


if __name__ == "__main__":
    main()
