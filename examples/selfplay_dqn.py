"""Self-play double DQN in one file: `SelfPlayEnv` steps many games, and one network plays every seat.

    python examples/selfplay_dqn.py                   # three minutes on one core, then a match against greedy
    python examples/selfplay_dqn.py --rules tiny --seconds 20

A transition runs from one decision of a seat to that seat's next one, and has all that the seat got in between.
As a module, ``for metrics, agent in train(Args(seconds=20))`` gives the agent each time the target network is renewed.
"""

import argparse
import copy
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from fatfish_agents import match
from fatfish_env import Rules, SelfPlayEnv

TWO_PLAYERS = Rules(players=2)


@dataclass
class Args:
    rules: Rules | str = TWO_PLAYERS  # or tiny, small, or a rules file
    seed: int = 1
    seconds: float = 180.0  # of processor time; the learning rate and epsilon fall over this budget
    games: int = 512  # stepped together, once for each gradient step
    width: int = 128
    buffer_size: int = 100_000
    minibatch: int = 512
    learning_rate: float = 1e-3
    epsilon: float = 0.15
    target_frequency: int = 100  # gradient steps between copies to the target network
    deals: int = 2000  # of the final match


class QNetwork(nn.Module):
    """A duelling network: the position's value, plus what each legal action adds to the mean of them."""

    def __init__(self, inputs, actions, width):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.value, self.advantage = nn.Linear(width, 1), nn.Linear(width, actions)

    def forward(self, observation, mask):
        hidden = self.trunk(observation)
        advantage = self.advantage(hidden)
        mean = (advantage * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        return (self.value(hidden) + advantage - mean).masked_fill(~mask, -1e8)


class Agent:
    """Takes the legal action with the highest value."""

    name = "selfplay_dqn"

    def __init__(self, network):
        self.network = network

    @torch.no_grad()
    def best_actions(self, observation, mask):
        return self.network(torch.from_numpy(observation), torch.from_numpy(mask)).argmax(1).numpy()

    def act(self, view, rng):
        return self.best_actions(view.observe(), view.action_mask())


class ReplayBuffer:
    """A ring of decisions. One is complete once its seat has decided again, or its game has ended."""

    def __init__(self, size, step):
        self.observation = np.zeros((size, *step.observation.shape[1:]), np.float32)
        self.mask = np.ones((size, *step.action_mask.shape[1:]), bool)
        self.action, self.reward = np.zeros(size, np.int64), np.zeros(size, np.float32)
        self.next = np.zeros(size, np.int64)  # the line of the seat's next decision, or -1 after its last
        self.is_complete = np.zeros(size, bool)
        self.latest = np.full(step.rewards.shape, -1)  # (games, players): each seat's open line, or -1
        self.count = 0

    def add(self, before, actions, after):
        """Store the actions that led from one step of the environment to the next."""
        games = np.arange(len(actions))
        lines, self.count = (self.count + games) % len(self.action), self.count + len(games)
        self.observation[lines], self.mask[lines], self.action[lines] = before.observation, before.action_mask, actions
        self.reward[lines], self.is_complete[lines] = 0, False
        self.complete(self.latest[games, before.seat], lines)
        self.latest[games, before.seat] = lines

        is_open = self.latest >= 0
        self.reward[self.latest[is_open]] += after.rewards[is_open]
        ended = self.latest[after.done]
        self.complete(ended, np.full_like(ended, -1))
        self.latest[after.done] = -1

    def complete(self, lines, next_lines):
        is_open = lines >= 0
        self.next[lines[is_open]], self.is_complete[lines[is_open]] = next_lines[is_open], True

    def sample(self, size, rng):
        """Return at most `size` complete transitions."""
        lines = rng.integers(min(self.count, len(self.action)), size=size)
        lines = lines[self.is_complete[lines]]
        after = self.next[lines]
        now = self.observation[lines], self.mask[lines], self.action[lines], self.reward[lines]
        return map(torch.from_numpy, (*now, after >= 0, self.observation[after], self.mask[after]))


def train(args):
    """Yield some metrics and the agent at each renewal of the target network. The caller's time does not count."""
    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    env = SelfPlayEnv(args.games, rules=args.rules, seed=args.seed)
    step = env.reset()
    network = QNetwork(step.observation.shape[1], step.action_mask.shape[1], args.width)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    # A line must not be overwritten while it is open, and no game without mistakes has 150 steps.
    agent, buffer, seconds = Agent(network), ReplayBuffer(max(args.buffer_size, 150 * args.games), step), 0.0

    while seconds < args.seconds:
        began, remaining = time.process_time(), 1 - seconds / args.seconds
        optimizer.param_groups[0]["lr"] = args.learning_rate * remaining
        target_network = copy.deepcopy(network)

        for _ in range(args.target_frequency):
            explores = rng.random(args.games) < args.epsilon * remaining
            best = agent.best_actions(step.observation, step.action_mask)
            actions = np.where(explores, env.random_actions(rng), best)
            before, step = step, env.step(actions)
            buffer.add(before, actions, step)

            observation, mask, action, reward, goes_on, next_observation, next_mask = buffer.sample(args.minibatch, rng)
            if not len(action):
                continue
            with torch.no_grad():
                next_action = network(next_observation, next_mask).argmax(1, keepdim=True)
                next_value = target_network(next_observation, next_mask).gather(1, next_action).squeeze(1)
            value = network(observation, mask).gather(1, action[:, None]).squeeze(1)
            loss = nn.functional.mse_loss(value, reward + goes_on * next_value)

            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        seconds += time.process_time() - began
        yield {"seconds": seconds, "steps": buffer.count, "loss": loss.item()}, agent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in vars(Args()).items():
        kind = str if name == "rules" else type(default)
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"[{default}]")
    args = Args(**vars(parser.parse_args()))
    torch.set_num_threads(1)

    for update, (metrics, agent) in enumerate(train(args)):  # noqa: B007, since the last agent plays the match
        if update % 20 == 0:
            print(", ".join(f"{name} {round(value, 3):,}" for name, value in metrics.items()), flush=True)
    print(match(agent, "greedy", rules=args.rules, deals=args.deals, seed=args.seed, progress=False))


if __name__ == "__main__":
    main()
