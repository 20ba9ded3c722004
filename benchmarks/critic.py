"""What a critic that sees the hidden cards gains: the scorer with three critics, on three seeds, at two players.

    python benchmarks/critic.py [--steps N] [none] [observation] [full_state]

The second critic has the layers of the third but sees only the observation, which separates the worth of the hidden
cards from that of a further network. Each critic also gets the scorer's own value, and learns what to add to it.
"""

import argparse
import tempfile
from functools import partial

import numpy as np
import torch
from scipy.stats import ttest_1samp

from fatfish_agents import match, train
from fatfish_agents.networks.modules import Scorer

SEEDS, DEALS, MATCH_SEED = (1, 2, 3), 4000, 1001


class WithCritic(Scorer):
    def __init__(self, sees_hidden_cards):
        super().__init__(width=64)
        self.sees_hidden_cards = sees_hidden_cards
        self["judge"] = torch.nn.Sequential(torch.nn.LazyLinear(64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
        torch.nn.init.zeros_(self["judge"][2].weight)

    def critic_inputs(self, rollout):
        state = rollout.full_state if self.sees_hidden_cards else rollout.observation
        return {"state": state, "blind_value": np.nan_to_num(rollout.extras["value"])}

    def critic(self, state, blind_value):
        return blind_value + self["judge"](state).squeeze(1)


CRITICS = {
    "none": ("the scorer's own value", "scorer"),
    "observation": ("a critic that sees the observation", partial(WithCritic, sees_hidden_cards=False)),
    "full_state": ("a critic that sees `full_state`", partial(WithCritic, sees_hidden_cards=True)),
}


def trial(**settings):
    """Return the win rate against heuristic, and the share of the returns' variance that the critic explains."""
    with tempfile.TemporaryDirectory() as folder:
        run = train(players=2, licence_block=True, points=1, out=folder, deals=0, progress=False, **settings)
        result = match(run.agent, "heuristic", players=2, deals=DEALS, seed=MATCH_SEED, progress=False)
        return 100 * result.win_rate, 100 * run.metrics["explained_variance"].iloc[-1]


def with_spread(values):
    low, high = ttest_1samp(values, 0).confidence_interval()
    return f"{values.mean():.1f}% ± {(high - low) / 2:.1f} ({', '.join(f'{value:.1f}' for value in values)})"


def main(names, steps):
    print("| Critic | Against `heuristic` | Explained variance |\n|---|---|---|")
    for name in names:
        label, policy = CRITICS[name]
        rates, variances = np.array([trial(policy=policy, steps=steps, seed=seed) for seed in SEEDS]).T
        print(f"| {label} | {with_spread(rates)} | {with_spread(variances)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=CRITICS)
    parser.add_argument("--steps", type=int, default=600_000)
    main(**vars(parser.parse_args()))
