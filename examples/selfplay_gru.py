"""Self-play PPO with a GRU over the cards shown so far, in one file.

    python examples/selfplay_gru.py                   # three minutes on one core, then a match against greedy
    python examples/selfplay_gru.py --rules tiny --seconds 20

The GRU reads `view.history_tokens()`, and an MLP joins its state with the observation. A seat's history only grows,
so the update runs the GRU once over each episode's last history, and looks up its state at each earlier decision.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from fatfish_agents import match
from fatfish_env import TOKEN_COLUMNS, Rules, collect

TWO_PLAYERS = Rules(players=2)


@dataclass
class Args:
    rules: Rules | str = TWO_PLAYERS  # or tiny, small, or a rules file
    seed: int = 1
    seconds: float = 180.0  # of processor time; the learning rate and the entropy bonus fall over this budget
    games: int = 256  # played between updates
    width: int = 128
    gru_width: int = 16
    minibatch: int = 32  # episodes
    learning_rate: float = 3e-3
    gae_lambda: float = 0.5
    clip_coef: float = 0.2
    ent_coef: float = 0.08
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    deals: int = 2000  # of the final match


class Network(nn.Module):
    def __init__(self, inputs, actions, width, gru_width):
        super().__init__()
        # Each column has embeddings of its own, and a token is their mean.
        sizes = torch.tensor(list(TOKEN_COLUMNS.values()))
        self.register_buffer("offsets", sizes.cumsum(0) - sizes)
        self.embedding = nn.EmbeddingBag(int(sizes.sum()), gru_width)
        self.gru = nn.GRU(gru_width, gru_width, batch_first=True)
        self.trunk = nn.Sequential(nn.Linear(inputs + gru_width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.actor, self.critic = nn.Linear(width, actions), nn.Linear(width, 1)

    def read(self, tokens):
        """Return the GRU's state after each token, (histories, longest, gru_width)."""
        embedded = self.embedding((tokens + self.offsets).flatten(0, 1))
        return self.gru(embedded.unflatten(0, tokens.shape[:2]))[0]

    def forward(self, state, observation, mask):
        """Return the log-probabilities of the actions, and the values."""
        hidden = self.trunk(torch.cat([state, observation], 1))
        logits = self.actor(hidden).masked_fill(~mask, -1e8)
        return logits.log_softmax(1), self.critic(hidden).squeeze(1)


class Agent:
    """Plays with a network. It samples from the policy, or with `deterministic` takes its most likely action."""

    name = "selfplay_gru"

    def __init__(self, network, deterministic=False):
        self.network, self.deterministic = network, deterministic

    @torch.no_grad()
    def decide(self, view, rng):
        """`collect` calls this, and keeps the extras. It pads the tokens of all calls to one length."""
        tokens, lengths = view.history_tokens()
        games = np.arange(len(view))
        state = self.network.read(torch.from_numpy(tokens))[games, lengths - 1]
        outputs = self.network(state, torch.from_numpy(view.observe()), torch.from_numpy(view.action_mask()))
        log_probs, values = (output.numpy() for output in outputs)
        noise = 0 if self.deterministic else rng.gumbel(size=log_probs.shape)
        actions = (log_probs + noise).argmax(1)
        history = {"tokens": tokens.astype(np.int8), "length": lengths}
        return actions, {"log_prob": log_probs[games, actions], "value": values, **history}

    def act(self, view, rng):
        """A match calls this."""
        return self.decide(view, rng)[0]


def train(args):
    """Yield some metrics and the agent after each update. Time spent by the caller does not count."""
    torch.manual_seed(args.seed)
    sample = collect("random", args.rules, games=1)
    network = Network(sample.observation.shape[1], sample.mask.shape[1], args.width, args.gru_width)
    optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)
    agent, games, steps, seconds = Agent(network), 0, 0, 0.0

    while seconds < args.seconds:
        began, remaining = time.process_time(), 1 - seconds / args.seconds
        optimizer.param_groups[0]["lr"] = args.learning_rate * remaining

        rollout = collect(agent, args.rules, games=args.games, seed=args.seed, first_deal=games)
        extras, episodes = rollout.extras, torch.from_numpy(rollout.episodes())
        advantages = rollout.advantages(extras["value"], gamma=1.0, gae_lambda=args.gae_lambda)
        returns = advantages + extras["value"]
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        arrays = rollout.observation, rollout.mask, rollout.action, extras["log_prob"], advantages, returns
        batch = [torch.from_numpy(array) for array in arrays]
        tokens, lengths = torch.from_numpy(extras["tokens"]), torch.from_numpy(extras["length"])

        for chosen in episodes[torch.randperm(len(episodes))].split(args.minibatch):
            episode, step = (chosen >= 0).nonzero(as_tuple=True)
            lines, last_lines = chosen[episode, step], chosen.amax(1)
            state = network.read(tokens[last_lines])[episode, lengths[lines] - 1]
            observation, mask, action, old_log_prob, advantage, target = (column[lines] for column in batch)
            log_probs, value = network(state, observation, mask)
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
