"""The optimisers by name. The default is Muon for the hidden layers' matrices, and Adam for the rest.

Muon evens out the singular values of a matrix's momentum before it takes the step. torch's own version works in
bfloat16, which most CPUs only emulate, and takes no biases.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from fatfish_agents.networks.module_agent import as_array
from fatfish_agents.networks.player import Weights
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import ArgumentError, FormatError, shown, unknown
from fatfish_env.players.registry import import_reference, is_code_reference, split_options

_TORCH_OPTIMISERS = {
    name.lower(): getattr(torch.optim, name)
    for name in ("Adam", "AdamW", "SGD", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam", "Adafactor")
}
_STEP_SIZE = 0.8
"""The root mean square of a matrix's step, in learning rates."""
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4


def optimiser_name(optimiser: Any) -> str:
    """Return the text for an optimiser that is given as text or as a class."""
    if isinstance(optimiser, str):
        name, mark, options = optimiser.strip().partition("?")
        return (name if is_code_reference(name) else name.lower()) + mark + options
    for name, known in _TORCH_OPTIMISERS.items():
        if optimiser is known:
            return name
    raise ArgumentError(
        "optimiser must be a class of torch.optim, or text such as adamw?weight_decay=0.1 or optimisers.py:Lion"
    )


def make_optimiser(text: str, module: nn.Module, learning_rate: float) -> Optimizer:
    """Return the optimiser that a text such as ``adamw?weight_decay=0.1`` names."""
    name, options = split_options(text)
    if name == "muon":
        return Muon(module, learning_rate, **options)
    if name not in _TORCH_OPTIMISERS and not is_code_reference(name):
        raise ArgumentError(unknown("optimiser", name, ["muon", *_TORCH_OPTIMISERS]))
    kind: type[Optimizer] = _TORCH_OPTIMISERS.get(name) or import_reference(name)
    return kind(trained_parameters(module), **options, lr=learning_rate)  # type: ignore[call-arg]


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Round the tiniest floats to zero in this thread.

    The momentum of a weight that gets no gradient decays into them, and on Intel's processors they make an update
    several times slower.
    """
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def trained_parameters(module: nn.Module) -> list[nn.Parameter]:
    """Return the parameters that are not frozen."""
    return [weights for weights in module.parameters() if weights.requires_grad]


class Muon(torch.optim.Adam):
    """Adam keeps the running averages of all weights, and moves only those that are not hidden matrices.

    A matrix counts as hidden if it is no embedding and has more outputs than there are actions. Its steps have a
    fixed size, so without `weight_decay` it would grow without end in a long run.
    """

    def __init__(self, module: nn.Module, learning_rate: float, weight_decay: float = 0.2) -> None:
        embeddings = {layer.weight for layer in module.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)}
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for weights in trained_parameters(module):
            is_hidden = weights.ndim == 2 and len(weights) > ACTIONS and weights not in embeddings
            (matrices if is_hidden else others).append(weights)
        super().__init__([{"params": matrices}, {"params": others}], learning_rate, eps=1e-6, fused=True)
        self.matrix_decay = weight_decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Take one step."""
        group = self.param_groups[0]
        rate, group["lr"] = group["lr"], 0.0
        loss = super().step(closure)
        group["lr"] = rate
        for matrix in group["params"]:
            if matrix.grad is not None:
                direction = matrix.grad.lerp(self.state[matrix]["exp_avg"], group["betas"][0])
                matrix.mul_(1 - rate * self.matrix_decay)
                matrix.sub_(orthogonalised(direction), alpha=rate * _STEP_SIZE * max(matrix.shape) ** 0.5)
        return loss


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:  # which makes the Gram matrix the smaller one
        return orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def optimiser_arrays(optimiser: Optimizer, module: nn.Module) -> dict[str, Weights]:
    """Return what an optimiser remembers of each of a module's parameters, by that parameter's name."""
    return {
        name: {key: as_array(value) for key, value in optimiser.state[parameter].items() if value is not None}
        for name, parameter in module.named_parameters()
        if parameter in optimiser.state
    }


def restore_optimiser(optimiser: Optimizer, module: nn.Module, stored: dict[str, Weights]) -> None:
    """Give an optimiser what `optimiser_arrays` returned."""
    trained = {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}
    for name, arrays in stored.items():
        if name not in trained:
            raise FormatError(f"the optimiser has a state for {shown(name)}, which is no trained parameter")
        optimiser.state[trained[name]] = {key: torch.tensor(array) for key, array in arrays.items()}
    optimiser.load_state_dict(optimiser.state_dict())  # which gives each tensor its device and its precision
