"""What the trainer's defaults rest on: one change at a time, on three seeds, at four players.

python benchmarks/ablations.py [--steps N] [NAME...]
"""

import argparse
import tempfile

import numpy as np
from scipy.stats import ttest_1samp

from fatfish_agents import match, train

PLAYERS, SEEDS, TUNING_SEED = 4, (1, 2, 3), 1000
VARIANTS = {
    "the defaults": {},
    "no entropy bonus": {"entropy": 0},
    "Adam": {"optimiser": "adam"},
    "self-play only": {"opponents": "self"},
    "the MLP": {"policy": "mlp"},
}


def trial(**settings):
    """Return the win rates against greedy and heuristic."""
    with tempfile.TemporaryDirectory() as folder:
        run = train(players=PLAYERS, out=folder, deals=0, progress=False, **settings)
        options = {"players": PLAYERS, "deals": 1500, "seed": TUNING_SEED, "progress": False}
        return [100 * match(run, name, **options).win_rate for name in ("greedy", "heuristic")]


def with_spread(values):
    low, high = ttest_1samp(values, 0).confidence_interval()
    return f"{values.mean():.1f}% ± {(high - low) / 2:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600_000)
    parser.add_argument("names", nargs="*", default=VARIANTS)
    arguments = parser.parse_args()
    print("| Change | Against `greedy` | Against `heuristic` |\n|---|---|---|")
    for name in arguments.names:
        greedy, heuristic = np.array([trial(steps=arguments.steps, seed=seed, **VARIANTS[name]) for seed in SEEDS]).T
        print(f"| {name} | {with_spread(greedy)} | {with_spread(heuristic)} |", flush=True)


if __name__ == "__main__":
    main()
