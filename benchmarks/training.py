"""The trainer's speed at its default settings, side by side with another checkout's, and how soon it learns.

    git worktree add ../release 9f51f7b && make -C ../release install && python benchmarks/training.py ../release

Each run is at four players. `seconds` are those of a run's metrics, so they leave out starting and compiling. A run has
learned once its checkpoint wins 65% against `greedy`; the curve's own points are too noisy to tell, so every checkpoint
is copied as it appears, and plays a longer match afterwards.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fatfish_agents import match

HERE = Path(__file__).resolve().parents[1]
SEEDS, MARK, DEALS, MATCH_SEED = (1, 2, 3), 0.65, 1500, 2028


def checkpoints(checkout, workers, seed, steps, folder):
    """Train, and return the metrics and the weights at each point of the curve."""
    options = ["--steps", str(steps), "--seed", str(seed), "--workers", str(workers), "--deals", "0", "--out", folder]
    python = sys.executable if checkout == HERE else checkout / ".venv" / "bin" / "python"
    command = [python, "-m", "fatfish_agents", "train", *options]
    process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    metrics, copies = folder / "metrics.csv", {}
    while True:
        has_ended = process.poll() is not None
        points = metrics.read_bytes().count(b"\n") - 1 if metrics.exists() else 0
        time.sleep(0.1)  # The weights are written just before the metrics, or just after them.
        if points and points not in copies and (folder / "model.safetensors").exists():
            copies[points] = (folder / "model.safetensors").read_bytes()
        if has_ended:
            break
    if process.returncode:
        sys.exit(process.communicate()[1].decode())
    return pd.read_csv(metrics), copies


def seconds_to_learn(metrics, copies, folder):
    """Return the time of the first checkpoint that reaches the mark, or NaN, and the last one's win rate."""

    def win_rate(point):
        (folder / "model.safetensors").write_bytes(copies[point])
        return match(folder, "greedy", players=4, deals=DEALS, seed=MATCH_SEED, progress=False).win_rate

    worth_trying = [point for point in copies if metrics["win_rate_high"][point - 1] > MARK - 0.02]
    first = next((point for point in worth_trying if win_rate(point) >= MARK), None)
    return np.nan if first is None else metrics["seconds"][first - 1], win_rate(max(copies))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, nargs="?")
    parser.add_argument("--steps", type=int, default=1_200_000)
    options = parser.parse_args()
    trainers = {"One worker": (HERE, 1), "Two workers": (HERE, 2)}
    trainers |= {"The other checkout": (options.checkout.resolve(), 1)} if options.checkout else {}
    results = {name: [] for name in trainers}
    for seed in SEEDS:
        for name, (checkout, workers) in trainers.items():
            with tempfile.TemporaryDirectory() as parent:
                metrics, copies = checkpoints(checkout, workers, seed, options.steps, folder := Path(parent, "run"))
                speed = metrics["steps"].iloc[-1] / metrics["seconds"].iloc[-1]
                results[name].append((speed, *seconds_to_learn(metrics, copies, folder)))
            print(name, seed, np.round(results[name][-1], 3), file=sys.stderr, flush=True)
    print(f"| Trainer | Steps/s | Seconds until {MARK:.0%} | Win rate at the end |\n|---|--:|--:|--:|")
    for name, runs in results.items():
        speeds, seconds, rates = zip(*runs, strict=True)
        each_seed = ", ".join(f"{each:.0f}" for each in seconds), ", ".join(f"{each:.1%}" for each in rates)
        print(f"| {name} | {round(np.median(speeds), -2):,.0f} | {' | '.join(each_seed)} |")


if __name__ == "__main__":
    main()
