"""Self-play with a stock MaskablePPO: a callback makes frozen copies of the learner its opponents.

python examples/sb3_selfplay.py --steps 1000000
"""

import argparse
from collections import deque

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from fatfish_agents import match
from fatfish_env import make_agent, sb3_env


class SelfPlay(BaseCallback):
    """Every few updates, copy the learner, and share the games among its latest copies."""

    def __init__(self, every=4, copies=4):
        super().__init__()
        self.every, self.updates = every, 0
        self.league = deque(maxlen=copies)

    def _on_rollout_start(self):
        if self.updates % self.every == 0:
            # The agent has its own copy of the weights, and draws its actions as the learner does.
            self.league.append(make_agent(self.model, deterministic=False))
            shares = np.array_split(np.arange(self.training_env.num_envs), len(self.league))
            for agent, rows in zip(self.league, shares, strict=True):
                self.training_env.set_attr("opponents", agent, indices=rows)  # from each game's next deal on
        self.updates += 1

    def _on_step(self):
        return True


def main(steps=1_000_000, games=256, players=2, deals=2000, seed=0):
    env = sb3_env(games, players=players, opponents="random")
    model = MaskablePPO(
        "MlpPolicy", env, n_steps=32, batch_size=4 * games, n_epochs=2, learning_rate=2e-3, gae_lambda=0.8, seed=seed
    )
    model.learn(steps, callback=SelfPlay())
    print(match(model, "greedy", players=players, deals=deals))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1_000_000, help="the learner's decisions")
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
