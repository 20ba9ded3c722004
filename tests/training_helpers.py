"""What the tests of training share: a run that takes a moment, and modules as users write them."""

import torch
from torch import nn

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
