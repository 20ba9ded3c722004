"""The module that the stored runs of `tests/data/release-2` name. Never change it."""

import torch


class Net(torch.nn.Module):
    def __init__(self, width=2):
        super().__init__()
        self.body = torch.nn.Linear(12, width)
        self.actor = torch.nn.Linear(width, 13)
        self.critic = torch.nn.Linear(width, 1)

    def forward(self, observation):
        hidden = self.body(observation[:, :12]).tanh()
        return self.actor(hidden), self.critic(hidden).squeeze(1)
