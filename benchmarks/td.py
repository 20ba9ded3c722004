"""The agent `td` and its trainer, on deals that no training or tuning has used.

python benchmarks/td.py time           # for a move, beside ppo; run it with nothing else running
python benchmarks/td.py calibration    # how often it wins when it states a chance
python benchmarks/td.py training       # three minutes from nothing, against ppo
"""

import argparse
import os
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

from fatfish_agents import match, train
from fatfish_env import Games, Rules, make_agent

SEED = 2027
TABLES = (Rules(2), Rules(4), Rules(4, licences=3))


def time_for_a_move():
    """Each agent plays whole games against itself, in turn, and its quickest of five rounds counts."""
    os.environ["FATFISH_THREADS"] = "1"
    print("| Players | Licences | `td`, microseconds a step | `ppo` | Ratio |\n|---|---|---|---|---|")
    for rules in TABLES:
        with threadpool_limits(1):  # Idle BLAS threads would add to ppo's processor time.
            rounds = [[_seconds_a_step(name, rules) for name in ("td", "ppo")] for _ in range(5)]
        td, ppo = 1e6 * np.min(rounds, axis=0)
        print(f"| {rules.players} | {rules.licence_count} | {td:.1f} | {ppo:.1f} | {td / ppo:.2f} |")


def _seconds_a_step(name, rules):
    agent = make_agent(name)
    games = Games(rules, 1024, seed=SEED)
    rng = np.random.default_rng(0)
    seconds = 0
    while not games.done.all():
        view = games.view()
        began = time.process_time()
        actions = agent.act(view, rng)
        seconds += time.process_time() - began
        games.step(actions)
    return seconds / games.steps.sum()


def calibration():
    """One turn is drawn from each game of `td` against itself, so the cases are independent."""
    td = make_agent("td")
    rng = np.random.default_rng(SEED)
    centres = np.arange(0.1, 1, 0.2)
    print("| Players | Licences |", " | ".join(f"Says {centre:.0%}" for centre in centres), "|")
    print("|---" * (2 + len(centres)) + "|")
    for rules in TABLES:
        games = Games(rules, 20_000, seed=SEED, stream="calibration")
        every = np.arange(len(games))
        turns = []
        while not games.done.all():
            actions, win, _ = td.best_turns(games)
            turns.append((games.current_player, win))
            for column in actions.T:
                games.step(column, where=column >= 0)
        seats, wins = map(np.array, zip(*turns, strict=True))
        drawn = rng.integers((seats >= 0).sum(0))
        said = wins[drawn, every]
        won = games.win_shares[every, seats[drawn, every]]
        cells = []
        for centre in centres:
            near = abs(said - centre) < 0.05
            cells.append(f"{won[near].mean():.1%} ± {196 * won[near].std() / near.sum() ** 0.5:.1f}")
        print(f"| {rules.players} | {rules.licence_count} |", " | ".join(cells), "|")


def training():
    with tempfile.TemporaryDirectory() as folder:
        result = train(algorithm="td", players=2, minutes=3, deals=0, out=folder)
        print(f"{result.metrics['steps'].iloc[-1]:,} steps")
        print(match(folder, "ppo", players=2, deals=12_000, seed=SEED))


PARTS = {"time": time_for_a_move, "calibration": calibration, "training": training}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default all")
    chosen = parser.parse_args().part
    for part in [chosen] if chosen else PARTS:
        PARTS[part]()
