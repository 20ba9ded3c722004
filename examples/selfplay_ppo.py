"""Self-play PPO with a plain MLP, in one file: `collect` plays whole games, and every seat's decisions are learnt from.

    python examples/selfplay_ppo.py                   # three minutes on one core, then a match against greedy
    python examples/selfplay_ppo.py --rules tiny --seconds 20

As a module, ``for metrics, agent in train(Args(seconds=20))`` gives the agent after each update.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from fatfish_agents import match
from fatfish_env import Rules, collect

TWO_PLAYERS = Rules(players=2)


@dataclass
class Args:
    rules: Rules | str = TWO_PLAYERS  # or tiny, small, or a rules file
    seed: int = 1
    seconds: float = 180.0  # of processor time; the learning rate and the entropy bonus fall over this budget
    games: int = 256  # played between updates
    width: int = 128
    epochs: int = 1
    minibatch: int = 512
    learning_rate: float = 3e-3
    gae_lambda: float = 0.5
    clip_coef: float = 0.2
    ent_coef: float = 0.08
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    deals: int = 2000  # of the final match


def layer(inputs, outputs, gain=2**0.5):
    linear = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(linear.weight, gain)
    nn.init.zeros_(linear.bias)
    return linear


class Network(nn.Module):
    def __init__(self, inputs, actions, width):
        super().__init__()
        self.trunk = nn.Sequential(layer(inputs, width), nn.ReLU(), layer(width, width), nn.ReLU())
        self.actor, self.critic = layer(width, actions, gain=0.01), layer(width, 1, gain=1)

    def forward(self, observation, mask):
        """Return the log-probabilities of the actions, and the values."""
        hidden = self.trunk(observation)
        logits = self.actor(hidden).masked_fill(~mask, -1e8)
        return logits.log_softmax(1), self.critic(hidden).squeeze(1)


class Agent:
    """Plays with a network. It samples from the policy, or with `deterministic` takes its most likely action."""

    name = "selfplay_ppo"

    def __init__(self, network, deterministic=False):
        self.network, self.deterministic = network, deterministic

    @torch.no_grad()
    def run_network(self, view):
        log_probs, values = self.network(torch.from_numpy(view.observe()), torch.from_numpy(view.action_mask()))
        return log_probs.numpy(), values.numpy()

    def decide(self, view, rng):
        """`collect` calls this, and keeps the extras on the lines of these decisions."""
        log_probs, values = self.run_network(view)
        noise = 0 if self.deterministic else rng.gumbel(size=log_probs.shape)
        actions = (log_probs + noise).argmax(1)
        return actions, {"log_prob": log_probs[np.arange(len(view)), actions], "value": values}

    def act(self, view, rng):
        """A match calls this."""
        return self.decide(view, rng)[0]

    def probabilities(self, view):
        """`exploitability` calls this."""
        log_probs, _ = self.run_network(view)
        return np.eye(log_probs.shape[1])[log_probs.argmax(1)] if self.deterministic else np.exp(log_probs)


def train(args):
    """Yield some metrics and the agent after each update. Time spent by the caller does not count."""
    torch.manual_seed(args.seed)
    sample = collect("random", args.rules, games=1)
    network = Network(sample.observation.shape[1], sample.mask.shape[1], args.width)
    optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)
    agent, games, steps, seconds = Agent(network), 0, 0, 0.0

    while seconds < args.seconds:
        began, remaining = time.process_time(), 1 - seconds / args.seconds
        optimizer.param_groups[0]["lr"] = args.learning_rate * remaining

        # The agent plays every seat. Advantages run along each seat's own decisions, and the games are whole.
        rollout = collect(agent, args.rules, games=args.games, seed=args.seed, first_deal=games)
        advantages = rollout.advantages(rollout.extras["value"], gamma=1.0, gae_lambda=args.gae_lambda)
        returns = advantages + rollout.extras["value"]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        arrays = rollout.observation, rollout.mask, rollout.action, rollout.extras["log_prob"], advantages, returns
        batch = [torch.from_numpy(array) for array in arrays]

        for _ in range(args.epochs):
            for lines in torch.randperm(len(rollout)).tensor_split(max(len(rollout) // args.minibatch, 1)):
                observation, mask, action, old_log_prob, advantage, target = (column[lines] for column in batch)
                log_probs, value = network(observation, mask)
                ratio = (log_probs.gather(1, action[:, None]).squeeze(1) - old_log_prob).exp()
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                policy_loss = -torch.min(advantage * ratio, advantage * clipped).mean()
                value_loss = (value - target).square().mean()
                entropy = -(log_probs.exp() * log_probs).sum(1).mean()
                loss = policy_loss + args.vf_coef * value_loss - args.ent_coef * remaining * entropy

                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), args.max_grad_norm)
                optimizer.step()

        games, steps, seconds = games + args.games, steps + len(rollout), seconds + time.process_time() - began
        yield {"seconds": seconds, "steps": steps, "value_loss": value_loss.item(), "entropy": entropy.item()}, agent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in vars(Args()).items():
        kind = str if name == "rules" else type(default)
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default, help=f"[{default}]")
    args = Args(**vars(parser.parse_args()))
    torch.set_num_threads(1)

    for update, (metrics, agent) in enumerate(train(args)):  # noqa: B007, since the last agent plays the match
        if update % 100 == 0:
            print(", ".join(f"{name} {round(value, 3):,}" for name, value in metrics.items()), flush=True)
    agent.deterministic = True
    print(match(agent, "greedy", rules=args.rules, deals=args.deals, seed=args.seed, progress=False))


if __name__ == "__main__":
    main()
