"""TD(λ) on afterstates, by self-play (Tesauro, 1995). The hand reader learns alongside, from the true hands.

Compiled code plays the games and sums the sparse first layer. Torch differentiates the rest and makes the updates.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fatfish_agents.inputs.afterstates import FIRST_LICENCE_INPUT, INPUTS
from fatfish_agents.networks import td_kernels
from fatfish_agents.networks.architectures import seeded
from fatfish_agents.networks.player import Network, Weights
from fatfish_agents.networks.td import TDAgent
from fatfish_agents.networks.td_kernels import MARGIN, WIN, Layers
from fatfish_agents.training.config import ACTIONS_PER_CARD, scheduled
from fatfish_agents.training.group import ProcessGroup
from fatfish_agents.training.loop import Iteration, Learner
from fatfish_agents.training.run import Run
from fatfish_env import Games
from fatfish_env.engine.compiled import engine_arrays
from fatfish_env.errors import ArgumentError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys

_UPDATES_PER_ITERATION = 8
_WIN_LOSS_WEIGHT = 6
_RANDOM_SHARE = 0.01
"""This share of the turns in self-play is drawn uniformly, so that the network learns to judge bad turns too."""
_READER_RATE = 5
_DENSE_RATE = 0.4
"""The learning rates of the hand reader and of the dense layers, as multiples of the first layer's."""


class ValueNetwork(nn.Module):
    """The parameters of `td_kernels.Layers`, and the part of the network that follows the first layer's sums."""

    def __init__(self, width: int) -> None:
        super().__init__()
        shapes = TDAgent.weight_shapes(Network("td", width, True, {}))
        self.log_likelihoods = nn.Parameter(torch.zeros(shapes["log_likelihoods"]))
        self.first = nn.Parameter(0.03 * torch.randn(shapes["first"]))
        self.second = nn.Parameter(torch.randn(shapes["second"]) / width**0.5)
        self.second_bias = nn.Parameter(torch.zeros(shapes["second_bias"]))
        self.heads = nn.Parameter(0.05 * torch.randn(shapes["heads"]))
        self.first.data[FIRST_LICENCE_INPUT:] = 0  # A network that never met licences then ignores them.
        self.second.data[:, [WIN, MARGIN]] = 0

    def forward(self, sums: Tensor) -> Tensor:
        """Return (afterstates, 2): the logit of the win, and the margin to come."""
        second = torch.addmm(self.second_bias, sums.relu(), self.second)
        return second[:, :2] + second.relu() @ self.heads


class TD(Learner):
    """Learns the values of whole turns."""

    def __init__(self, run: Run, group: ProcessGroup) -> None:
        if torch.device(run.device).type != "cpu":
            raise ArgumentError("device is for the algorithm ppo: td trains on the CPU")
        super().__init__(run, group)
        with seeded(run.config.seed):
            self.module = module = ValueNetwork(run.config.width)
        self.layers = Layers(**{name: parameter.detach().numpy() for name, parameter in module.named_parameters()})

        # All gradients lie in one tensor, which the workers sum in one exchange.
        sizes = [parameter.numel() for parameter in module.parameters()]
        self.gradient = torch.zeros(sum(sizes))
        for parameter, part in zip(module.parameters(), torch.split(self.gradient, sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        self.gradients = Layers(*(np.asarray(parameter.grad) for parameter in module.parameters()))
        groups: list[dict[str, Any]] = [
            {"params": [module.log_likelihoods], "weight_decay": 0},
            {"params": [module.first]},
            {"params": [module.second, module.second_bias, module.heads]},
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.995), eps=2e-5, weight_decay=0.02, fused=True)

    def iterate(self, iteration: Iteration) -> tuple[int, dict[str, float]]:
        """Make several small updates, each from new games."""
        config = self.config
        rate = scheduled(config.learning_rate, iteration.progress)
        for group, factor in zip(self.optimiser.param_groups, (_READER_RATE, 1, _DENSE_RATE), strict=True):
            group["lr"] = factor * rate
        budget = min(iteration.steps_left, _UPDATES_PER_ITERATION * config.rollout)
        updates = math.ceil(min(self.group.gather(budget)) / config.rollout)
        cards = sum(rules.players * rules.cards_each for rules in config.rules)
        is_last = budget == iteration.steps_left  # It plays enough games to spend the budget.
        games = math.ceil(budget / updates / cards / (1 if is_last else ACTIONS_PER_CARD))
        steps = 0
        losses = []
        for update in range(updates):
            first_deal = iteration.first_deal + update * games * len(config.rules)
            inputs, targets, played = self._play(games, first_deal, iteration)
            losses.append(self._learn(inputs, targets))
            steps += played
        return int(min(steps, iteration.steps_left)), {"value_loss": float(np.mean(losses)), "learning_rate": rate}

    def _play(self, games_per_table: int, first_deal: int, iteration: Iteration) -> tuple[Array, Array, int]:
        """Return the afterstates of new games, their targets and the steps, and add the hand reader's gradient."""
        config = self.config
        room = games_per_table * sum(rules.players * rules.cards_each for rules in config.rules)
        inputs = np.empty(room, INPUTS)
        targets = np.empty((room, 2), np.float32)
        written = 0
        steps = 0
        for rules, repeats in Counter(config.rules).items():
            deal_ids = first_deal + np.arange(games_per_table * repeats)
            first_deal += len(deal_ids)
            states, packed_rules = engine_arrays(Games(rules, deal_ids=deal_ids, seed=config.seed, stream="train"))
            afterstates, played = td_kernels.self_play(
                states,
                draw_keys(iteration.rng, len(states)),
                packed_rules,
                self.layers,
                scheduled(config.temperature, iteration.progress),
                _RANDOM_SHARE,
                config.td_lambda,
                inputs[written:],
                targets[written:],
                self.gradients.log_likelihoods,
            )
            written += afterstates
            steps += played
        return inputs[:written], targets[:written], steps

    def _learn(self, inputs: Array, targets: Array) -> float:
        """Take one step of the optimiser, and return the loss."""
        sums = torch.empty(len(inputs), self.config.width)
        td_kernels.first_layer(inputs, sums.numpy(), self.layers.first)
        outputs = self.module(sums.requires_grad_())
        wanted = torch.from_numpy(targets)
        win_loss = nn.functional.binary_cross_entropy_with_logits(outputs[:, WIN], wanted[:, WIN])
        loss = nn.functional.mse_loss(outputs[:, MARGIN], wanted[:, MARGIN]) + _WIN_LOSS_WEIGHT * win_loss
        loss.backward()  # type: ignore[no-untyped-call]
        td_kernels.add_first_gradient(inputs, np.asarray(sums.grad), self.gradients.first)
        self.gradients.log_likelihoods[...] /= len(inputs)
        self.group.all_reduce(self.gradient)  # Adam's step hardly depends on the scale of the sum.
        self.optimiser.step()
        self.gradient.zero_()
        return loss.item()

    def dry_run(self) -> None:
        """Compile the kernels."""
        self.iterate(Iteration(0, 1, 0, np.random.default_rng(0), []))

    def agent(self, weights: Weights, sampling: bool = False) -> TDAgent:
        """Return the agent that plays the best turn, or one that explores as at the end of training."""
        temperature = self.config.temperature[1] if sampling else 0
        return TDAgent(Network("td", self.config.width, True, weights), str(self.run.folder), temperature=temperature)
