"""The scorer and the MLP as torch modules, written as a user writes one. They play without torch, in `player`."""

import torch
from torch import Tensor, nn

from fatfish_agents.inputs.features import scorer_inputs
from fatfish_agents.networks.player import layer_sizes
from fatfish_env import View
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.machine import require_numba

ILLEGAL = -1e8
"""The logit of an action that is not legal. Minus infinity would make the entropy NaN."""
_OUTPUT_LAYERS = ("value", "head_out", "actor_out", "critic_out")


class _LinearLayers(nn.ModuleDict):
    """Named linear layers with orthogonal weights. The output layers start small, so that the first policy is even."""

    def __init__(self, sizes: dict[str, tuple[int, int]]) -> None:
        super().__init__()
        for name, size in sizes.items():
            self[name] = layer = nn.Linear(*size)
            nn.init.orthogonal_(layer.weight, 0.01 if name in _OUTPUT_LAYERS else 1)
            nn.init.zeros_(layer.bias)


class Scorer(_LinearLayers):
    """A trunk reads the table; one shared head scores each legal action from the trunk and the action's features.

    The head also says what each action adds to the value, so the critic sees what the actor sees.
    """

    per_legal_action = ("actions",)

    def __init__(self, width: int) -> None:
        require_numba("the scorer policy")
        super().__init__(layer_sizes("scorer", width, licence_block=True))

    def inputs(self, view: View) -> dict[str, Array]:
        """Return the features of the table and of each legal action, and the masks."""
        return scorer_inputs(view)._asdict()

    def forward(self, table: Tensor, actions: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values."""
        legal = masks.nonzero(as_tuple=True)
        games = legal[0]
        trunk = self["trunk_hidden"](self["trunk_in"](table).relu_()).relu_()
        head = self["head_in"](actions).add_(self["context"](trunk).index_select(0, games)).relu_()
        scores, added_values = self["head_out"](self["head_hidden"](head).relu_()).unbind(1)
        logits = torch.full_like(masks, ILLEGAL, dtype=scores.dtype).index_put_(legal, scores)
        probabilities = logits.detach().T.softmax(0).T[legal]  # faster than along a short last axis
        return logits, self["value"](trunk).squeeze(1).index_add(0, games, probabilities * added_values)


class MLP(_LinearLayers):
    """A plain actor and critic on the environment's observation."""

    def __init__(self, width: int, licence_block: bool) -> None:
        super().__init__(layer_sizes("mlp", width, licence_block))

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values."""
        return self._perceptron("actor", observation), self._perceptron("critic", observation).squeeze(1)

    def _perceptron(self, role: str, observation: Tensor) -> Tensor:
        hidden = self[f"{role}_hidden"](self[f"{role}_in"](observation).tanh()).tanh()
        outputs: Tensor = self[f"{role}_out"](hidden)
        return outputs
