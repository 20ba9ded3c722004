"""What the tests of training share: a run that takes a moment, and modules as users write them."""

import torch
from torch import nn

from fatfish_env import Mixture

TINY = {"players": 2, "steps": 1000, "rollout": 400, "minibatch": 128, "deals": 0, "progress": False}
TINY |= {"opponents": "self=3,past=1", "points": 2}


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


class Net(nn.Module):
    """With all that makes a module hard to repeat: a lazy layer, batch norm, dropout and a random buffer."""

    def __init__(self, width=16):
        super().__init__()
        self.register_buffer("offset", torch.randn(width))
        self.body = nn.Sequential(nn.LazyLinear(width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.1))
        self.actor, self.critic = nn.Linear(width, 13), nn.Linear(width, 1)

    def forward(self, observation):
        hidden = self.body(observation) + self.offset
        return self.actor(hidden), self.critic(hidden).squeeze()


class Awkward(Net):
    """With an unused layer, a transposed parameter, extra state, and lazy layers that only an update calls."""

    def __init__(self):
        super().__init__()
        self.unused, self.guess, self.judge = nn.Linear(16, 16), nn.LazyLinear(1), nn.LazyLinear(1)
        nn.init.ones_(self.unused.weight)
        self.transposed = nn.Parameter(torch.randn(13, 228).T / 20)
        self.note = "first"

    def get_extra_state(self):
        return {"note": self.note}

    def set_extra_state(self, state):
        self.note = state["note"]

    def targets(self, rollout):
        return {"reward": rollout.reward}

    def critic(self, full_state):
        return self.judge(full_state).squeeze(1)

    def forward(self, observation, reward=None):
        hidden = self.body(observation)
        logits, values = self.actor(hidden) + observation @ self.transposed, hidden.mean(1)
        if reward is None:
            return logits, values
        self.note = "updated"
        return logits, values, (self.guess(hidden).squeeze(1) - reward).square().mean()


MIXTURE = Mixture({"greedy": 1, "random": 1})
