"""The recipe of `ppo-v2`.

python benchmarks/train_ppo_v2.py runs/ppo-v2

It fits the hand reader to games whose hands are known, puts it beside the weights of `ppo`, and trains on from there by
self-play in two stages. The weights to ship end up in the folder `final`. Started again, the command resumes.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from fatfish_agents import train
from fatfish_agents.inputs.hand_reader import read_clues
from fatfish_agents.networks.checkpoint import load_network, save_network, shipped_network
from fatfish_agents.networks.module_agent import weights_of
from fatfish_agents.networks.player import Network, layer_sizes
from fatfish_agents.networks.ppo_v2 import WIN_WEIGHT, TableReader
from fatfish_agents.training.optimiser import Muon
from fatfish_env import Games, Rules, make_agent

POLICY = "fatfish_agents.networks.ppo_v2:TableReader"
READER_GAMES = [
    # agent, players, licences, games. Several kinds of player, so that the reader learns to tell them apart.
    ("ppo", 2, 0, 16_000),
    ("ppo", 4, 0, 8000),
    ("ppo", 2, 4, 2500),
    ("ppo", 3, 3, 2000),
    ("ppo", 6, 2, 1000),
    ("ppo?temperature=3", 3, 0, 2000),
    ("heuristic", 2, 0, 5000),
    ("heuristic", 4, 2, 2000),
    ("greedy", 2, 0, 2000),
    ("greedy", 4, 0, 1200),
    ("random", 3, 0, 1500),
]
TABLES = [
    *[Rules(2)] * 6,
    *[Rules(4)] * 8,
    *[Rules(2, licences=3)] * 2,
    Rules(3, licences=1),
    Rules(4, licences=4),
    Rules(5, licences=6),
    Rules(6),
]
SETTINGS = {
    "opponents": "self=0.88,heuristic=0.08,greedy=0.04",
    "curve_opponent": "ppo",
    "rollout": 262_144,
    "gae_lambda": 0.5,
    "win_weight": WIN_WEIGHT,
    "licence_block": True,
    "deals": 0,
}
STAGES = [
    {"rules": TABLES, "steps": 50_000_000, "minibatch": 4096, "learning_rate": (8e-4, 1e-5), "entropy": (0.03, 0.005)},
    {
        "rules": [*TABLES, *[Rules(4)] * 8],
        "steps": 28_000_000,
        "minibatch": 8192,
        "learning_rate": (4e-4, 5e-6),
        "entropy": (0.012, 0.002),
    },
]


def examples(agent, players, licences, count, seed):
    """Yield for each turn the clues, the unseen cards, the hand of the next seat and how much of it is kept."""
    games = Games(Rules(players, licences=licences), count, seed=seed, stream="reader")
    agent, rng = make_agent(agent), np.random.default_rng(seed)
    while not games.done.all():
        view = games.view(where=(games.laid == 0) & ~games.done)
        clues = read_clues(view)
        hands = (games.hands[view.game_id, clues.seat][..., None] == np.arange(view.unseen.shape[1])).sum(1)
        arrays = clues.turns, view.unseen, hands, clues.kept
        yield [torch.from_numpy(array[clues.kept > 0]).bfloat16() for array in arrays]
        games.step(agent.act(games.view(), rng))


def information(reader, clues, unseen, hands, kept):
    """Return the mean log of how much likelier the reader finds the true hands than a blind guess does."""
    with torch.autocast("cpu", torch.bfloat16):
        log_odds = reader(clues).float()
    blind, kept_share = (unseen.float() + 1e-9).log(), (kept.float() / hands.float().sum(1))[:, None]
    ratios = ((blind + log_odds).log_softmax(1) - blind.log_softmax(1)).exp()
    return (hands * (kept_share * ratios + (1 - kept_share) + 1e-4).log()).sum(1).mean()


def fit(reader, epochs=3, minibatch=1024, learning_rate=8e-3):
    parts = [part for seed, games in enumerate(READER_GAMES) for part in examples(*games, seed)]
    data = [torch.cat(column) for column in zip(*parts, strict=True)]
    del parts
    optimiser, steps = Muon(reader.requires_grad_(), learning_rate), epochs * len(data[0]) // minibatch
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = learning_rate * (1 - step / steps)
        lines = torch.randint(len(data[0]), (minibatch,))
        optimiser.zero_grad()
        (-information(reader, *(column.index_select(0, lines) for column in data))).backward()
        optimiser.step()
    for agent in ("ppo", "heuristic", "greedy", "random"):
        test = (torch.cat(column) for column in zip(*examples(agent, 2, 0, 500, seed=1000), strict=True))
        print(f"the reader gains {information(reader, *test):.2f} nats a hand on {agent}", flush=True)


@torch.no_grad()
def copy_ppo(module):
    """Make the module play exactly as `ppo`: what is new feeds none of the old units or outputs."""
    weights = shipped_network().weights
    for name in layer_sizes("scorer", shipped_network().width, licence_block=True):
        layer, old = module.get_submodule(name), torch.tensor(weights[f"{name}.weight"])
        outputs, inputs = old.shape
        layer.weight[:outputs] = 0
        layer.weight[:outputs, :inputs], layer.bias[:outputs] = old, torch.tensor(weights[f"{name}.bias"])


def save(weights, folder):
    folder.mkdir(parents=True, exist_ok=True)
    save_network(Network(POLICY, 0, True, weights), folder)


def main(folder):
    start = folder / "start"
    if not start.exists():
        torch.set_num_threads(1)
        torch.manual_seed(0)
        module = TableReader()
        fit(module.reader)
        copy_ppo(module)
        save(weights_of(module), start)
    for seed, stage in enumerate(STAGES):
        out = folder / f"stage-{seed + 1}"
        train(
            policy=f"{POLICY}?bfloat16=true", start=start, seed=seed, out=out, resume=out.exists(), **SETTINGS | stage
        )
        start = out
    save(load_network(start).weights, folder / "final")  # It plays in float32, which every processor has.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
