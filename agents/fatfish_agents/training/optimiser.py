"""Muon for the hidden layers' matrices, and Adam for the rest.

Muon evens out the singular values of a matrix's momentum before it takes the step. torch's own version works in
bfloat16, which most CPUs only emulate, and takes no biases.
"""

from typing import Any

import torch
from torch import Tensor

_STEP_SIZE = 0.8
"""The root mean square of a matrix's step, in learning rates."""
_WEIGHT_DECAY = 0.2
"""Steps of a fixed size would otherwise let the matrices grow without end in a long run."""
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Adam):
    """Adam keeps the running averages of all weights, and moves only those that are not `matrices`."""

    def __init__(self, matrices: list[Tensor], others: list[Tensor], learning_rate: float) -> None:
        super().__init__([{"params": matrices}, {"params": others}], learning_rate, eps=1e-6, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Take one step."""
        group = self.param_groups[0]
        rate, group["lr"] = group["lr"], 0.0
        loss = super().step(closure)
        group["lr"] = rate
        for matrix in group["params"]:
            direction = matrix.grad.lerp(self.state[matrix]["exp_avg"], group["betas"][0])
            matrix.mul_(1 - rate * _WEIGHT_DECAY)
            matrix.sub_(orthogonalised(direction), alpha=rate * _STEP_SIZE * max(matrix.shape) ** 0.5)
        return loss


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with the same singular vectors, and singular values near 1."""
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
