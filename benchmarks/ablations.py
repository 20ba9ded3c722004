"""What the trainer's defaults rest on: one change at a time, on three seeds, at four players.

python benchmarks/ablations.py [--steps N] [NAME...]
"""

import argparse
import time

import numpy as np
import torch

from fatfish_agents import match
from fatfish_agents.arena.intervals import mean_interval
from fatfish_agents.networks.player import NetworkAgent
from fatfish_agents.networks.shapes import TABLE_FEATURES
from fatfish_agents.training.league import SNAPSHOTS, League
from fatfish_agents.training.learner import SelfPlayPPO
from fatfish_agents.training.settings import Settings
from fatfish_env import Rules
from fatfish_env.cards import VALUE_OF
from fatfish_env.engine import load_engine
from fatfish_env.engine.state import take

PLAYERS, SEEDS, TUNING_DEALS = 4, (1, 2, 3), 1000


class WithAdam(SelfPlayPPO):
    def __init__(self, settings):
        super().__init__(settings)
        self.policy.optimizer = torch.optim.Adam(self.policy.parameters(), eps=1e-6, fused=True)


class WithSeeingCritic(SelfPlayPPO):
    """The value gets a second term, from the table and from the hidden cards."""

    def __init__(self, settings):
        super().__init__(settings)
        torch.manual_seed(settings.seed)
        size, blind = TABLE_FEATURES + 16 + 3 * PLAYERS, self.policy.logits_and_values
        critic = torch.nn.Sequential(torch.nn.Linear(size, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
        self.policy.critic = critic
        self.policy.optimizer.add_param_group({"params": list(critic.parameters())})

        def seeing(inputs):
            logits, values = blind(inputs._replace(table=inputs.table[:, :TABLE_FEATURES]))
            return logits, values + critic(torch.as_tensor(inputs.table)).squeeze(1)

        self.policy.logits_and_values = seeing

    def learn_from(self, tables, progress, rng):
        self.games = tables[0].games
        return super().learn_from(tables, progress, rng)

    def inputs(self, view):
        """Add every hand's values, and for each seat the pips in its pile and its best catch on the present table."""
        inputs, (states, packed_rules) = super().inputs(view), self.games._engine_arrays()
        states, every, hidden = take(states, view.game_id), np.arange(len(view)), []
        pips = VALUE_OF[states["deck"][:, : 12 * PLAYERS]].reshape(-1, PLAYERS, 12)
        for place in range(PLAYERS):
            seats = (view.seat + place) % PLAYERS
            states["seat"], states["row"], states["laid"] = seats, -1, 0
            turns = load_engine("numba").turns(states, packed_rules)
            catches, best, any_catch = turns[turns["length"] == 5], np.zeros(len(view)), np.zeros(len(view))
            np.maximum.at(best, catches["game"], catches["worth"] - 2.0 * catches["count"])
            any_catch[catches["game"]] = 1
            in_pile = np.arange(12) >= 16 - states["left"][every, seats, None]
            hand = np.sort(VALUE_OF[states["hands"][every, seats]]) / 4
            hidden += [hand, best / 8, any_catch, ((pips[every, seats] - 3.5) * in_pile).sum(1) / 4]
        return inputs._replace(table=np.column_stack([inputs.table, *hidden]).astype(np.float32))


BASELINE = {"entropy": (0.045, 0.005)}
VARIANTS = {
    "baseline": (SelfPlayPPO, {}),
    "entropy 0.1 to 0.02": (SelfPlayPPO, {"entropy": (0.1, 0.02)}),
    "no entropy bonus": (SelfPlayPPO, {"entropy": 0}),
    "critic sees hidden cards": (WithSeeingCritic, {}),
    "self-play only": (SelfPlayPPO, {"opponents": "self"}),
    "width 32": (SelfPlayPPO, {"width": 32}),
    "Adam": (WithAdam, {}),
    "width 96": (SelfPlayPPO, {"width": 96}),
}


def trial(kind, settings):
    """Return the win rates against greedy and heuristic, and the seconds of training."""
    learner, league, started = kind(settings), League(settings), time.process_time()
    rollout, progress = 0, 0.0
    while progress < 1:
        rng = np.random.default_rng([settings.seed, rollout])
        learner.learn_from(league.tables(rollout, rng), progress, rng)
        before, progress, rollout = progress, settings.progress(learner.num_timesteps, 0), rollout + 1
        if int(progress * SNAPSHOTS) > int(before * SNAPSHOTS):
            league.remember(learner.policy.snapshot())
    seconds, agent = time.process_time() - started, NetworkAgent(learner.policy.snapshot())
    options = {"players": PLAYERS, "deals": 1500, "seed": TUNING_DEALS, "progress": False}
    return [100 * match(agent, name, **options).win_rate for name in ("greedy", "heuristic")] + [seconds]


def with_spread(values):
    low, high = mean_interval(len(values), values.sum(), (values**2).sum())
    return f"{values.mean():.1f}% ± {(high - low) / 2:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600_000)
    parser.add_argument("names", nargs="*", default=VARIANTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Change | Against `greedy` | Against `heuristic` | Seconds |\n|---|---|---|---|")
    for name in arguments.names:
        kind, changes = VARIANTS[name]
        runs = [Settings((Rules(PLAYERS),), steps=arguments.steps, seed=seed, **BASELINE | changes) for seed in SEEDS]
        greedy, heuristic, seconds = np.array([trial(kind, settings) for settings in runs]).T
        print(f"| {name} | {with_spread(greedy)} | {with_spread(heuristic)} | {np.median(seconds):.0f} |", flush=True)


if __name__ == "__main__":
    main()
