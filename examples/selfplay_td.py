"""Self-play TD(λ) on afterstates in one file, as TD-Gammon learned backgammon (Tesauro, 1995).

    python examples/selfplay_td.py                   # three minutes on one core, then a match against greedy
    python examples/selfplay_td.py --rules tiny --seconds 20

An afterstate is the table that a whole turn leaves, before any card is drawn. One network estimates the seat's final
margin from it, and the agent plays the turn with the highest estimate.
As a module, ``for metrics, agent in train(Args(seconds=20))`` gives the agent after each batch of games.
"""

import argparse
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
    seconds: float = 180.0  # of processor time; the learning rate and the temperature fall over this budget
    games: int = 128  # played between updates
    width: int = 128
    minibatch: int = 256
    learning_rate: float = 2e-3
    td_lambda: float = 0.5
    temperature: float = 0.05  # of the softmax over the turns' values, which are in tens of points
    deals: int = 2000  # of the final match


class Agent:
    """Plays the turn whose afterstate has the highest value."""

    name = "selfplay_td"

    def __init__(self, network):
        self.network = network

    @torch.no_grad()
    def rate(self, view):
        """Return the distinct turns of all games, their afterstates and their values."""
        turns = view.turns().distinct()
        afterstates = view.observe_after(turns)
        return turns, afterstates, self.network(torch.from_numpy(afterstates))[:, 0].numpy()

    def act(self, view, rng):
        turns, _, values = self.rate(view)
        return view.best_actions(turns, values)


def play(agent, games, temperature, td_lambda, rng):
    """Finish the games, and return the afterstates that were chosen with their λ-returns."""
    log = []
    while not games.done.all():
        view = games.view(where=~games.done)
        turns, afterstates, values = agent.rate(view)
        chosen = turns.best(values + temperature * rng.gumbel(size=len(values)))
        log.append((view.game_id, view.seat, afterstates[chosen], values[chosen], values[turns.best(values)]))
        actions = np.full((len(games), 4), -1)
        actions[view.game_id] = turns.actions[chosen]
        for column in actions.T:
            games.step(column, where=column >= 0)

    # Walk back along each seat's own afterstates. A return goes on from the best turn, so exploring does not lower it.
    returns = games.margins / 10
    inputs, targets = [], []
    for game, seat, afterstates, value, best_value in reversed(log):
        inputs.append(afterstates)
        targets.append(returns[game, seat])
        returns[game, seat] = best_value + td_lambda * (returns[game, seat] - value)
    return torch.from_numpy(np.concatenate(inputs)), torch.from_numpy(np.concatenate(targets)).float()


def train(args):
    """Yield some metrics and the agent after each batch of games. The caller's time does not count."""
    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    games = SelfPlayEnv(args.games, rules=args.rules, seed=args.seed).games
    size, width = games.observe().shape[1], args.width
    network = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    agent = Agent(network)
    seconds = steps = 0

    while seconds < args.seconds:
        began = time.process_time()
        remaining = 1 - seconds / args.seconds
        optimizer.param_groups[0]["lr"] = args.learning_rate * remaining
        afterstates, targets = play(agent, games, args.temperature * remaining, args.td_lambda, rng)
        steps += int(games.steps.sum())
        games.reset()

        for minibatch in torch.randperm(len(targets)).split(args.minibatch):
            loss = nn.functional.mse_loss(network(afterstates[minibatch])[:, 0], targets[minibatch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        seconds += time.process_time() - began
        yield {"seconds": seconds, "steps": steps, "loss": loss.item()}, agent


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
    print(match(agent, "greedy", rules=args.rules, deals=args.deals, seed=args.seed, progress=False))


if __name__ == "__main__":
    main()
