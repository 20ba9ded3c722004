"""Expert iteration from nothing: a network guides a search, and then learns the search's policy and the games' results.

python examples/expert_iteration.py [--rounds 3] [--games 96] [--playouts 32] [--deals 500]

The method is that of Anthony, Tian and Barber (2017), and of AlphaZero. After each round the network plays alone,
without the search, against `heuristic`.
"""

import argparse

import numpy as np
import torch
from torch import nn

from fatfish_agents import features, match
from fatfish_env import Rules, collect, make_agent

RULES = Rules(players=2)
REWARD = {"margin": 0.3, "win": 2.1}  # the mix that the search maximises
WIDTH = 48
UPDATES, MINIBATCH = 300, 256


class Apprentice(nn.Module):
    """Scores each legal action from its features and the table's. With `evaluate` it can guide `champion`."""

    win_weight = 0.7  # tells the search which reward the values predict

    def __init__(self):
        super().__init__()
        self.table = nn.Sequential(nn.LazyLinear(WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.action = nn.LazyLinear(WIDTH)
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, 1))
        self.value = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, table, actions, mask):
        context = self.table(table)
        logits = self.score(context[:, None] + self.action(actions))[..., 0]
        return logits.masked_fill(~mask, -1e9), self.value(context)[:, 0]

    @torch.no_grad()
    def evaluate(self, view):
        logits, values = self(*map(torch.from_numpy, features(view)))
        return logits.softmax(1).numpy(), values.numpy()

    def act(self, view, rng):
        return self.evaluate(view)[0].argmax(1)


class Expert:
    """The search on top of the network. Beside its `policy` and `value`, it gives `collect` the network's inputs."""

    def __init__(self, network, playouts):
        self.search = make_agent("champion", network=network, playouts=playouts)
        self.act = self.search.act

    def decide(self, view, rng):
        actions, targets = self.search.decide(view, rng)
        return actions, targets | features(view)._asdict()


def training_data(rollout):
    """Return the inputs and the targets. The value to learn is the mean of the search's and of what really came."""
    extras = rollout.extras
    value = (extras["value"] + rollout.returns()) / 2
    arrays = (extras["table"], extras["actions"], extras["mask"], extras["policy"], value.astype(np.float32))
    return [torch.from_numpy(array) for array in arrays]


def fit(network, optimiser, data):
    table, actions, mask, policy, value = (torch.cat(parts) for parts in zip(*data, strict=True))
    for _ in range(UPDATES):
        batch = torch.randint(len(table), (MINIBATCH,))
        logits, predicted = network(table[batch], actions[batch], mask[batch])
        loss = nn.functional.cross_entropy(logits, policy[batch]) + nn.functional.mse_loss(predicted, value[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def report(title, network, deals):
    result = match(network, "heuristic", rules=RULES, deals=deals, progress=False)
    low, high = result.win_rate_interval
    print(f"{title}: the network wins {result.win_rate:.1%} ({low:.1%} to {high:.1%}) against heuristic", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--games", type=int, default=96, help="of self-play in each round")
    parser.add_argument("--playouts", type=int, default=32, help="the search's budget for each action")
    parser.add_argument("--deals", type=int, default=500, help="of each match")
    args = parser.parse_args()

    torch.manual_seed(0)
    network = Apprentice()
    report("Untrained", network, args.deals)
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.002, weight_decay=0.1)
    data = []
    for number in range(args.rounds):
        expert = Expert(network, args.playouts)
        rollout = collect(expert, RULES, args.games, seed=0, first_deal=number * args.games, reward=REWARD)
        data.append(training_data(rollout))
        fit(network, optimiser, data[-3:])
        report(f"Round {number + 1}", network, args.deals)


if __name__ == "__main__":
    main()
