"""Any torch module as a player: what it reads, what it must return, and its checkpoint as an agent."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fatfish_agents.networks.architectures import Architecture, named_architecture, stored_architecture
from fatfish_agents.networks.checkpoint import Network, Weights
from fatfish_agents.networks.modules import ILLEGAL
from fatfish_agents.networks.player import PolicyAgent
from fatfish_agents.networks.probes import warn_if_changed
from fatfish_env import View
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import AgentError, error_context, shown
from fatfish_env.utils.arrays import Array


class NetworkOutputs(NamedTuple):
    """What a module returned, with the mask applied to its logits."""

    logits: Tensor
    values: Tensor
    extra_loss: Tensor | None


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keep torch to one thread. More change how sums round, so results would depend on the machine and the workers."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


class ModuleAgent(PolicyAgent):
    """A torch module with stored weights, on one CPU thread and in evaluation mode.

    Attributes:
        module: The torch module.
    """

    def __init__(self, network: Network, architecture: Architecture, name: str, *, temperature: float = 0.0) -> None:
        super().__init__(name, temperature)
        self.network, self.architecture = network, architecture
        self.module = architecture.build(seed=-1).eval()  # No run has this seed, so what the weights lack will show.
        with error_context(f"{name} does not fit the policy {architecture.name}"):
            load_weights(self.module, network.weights)
        warn_if_changed(self)

    @torch.no_grad()
    @one_torch_thread()
    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Run the module on the games in which the view's seat is on turn."""
        logits, values = np.full((len(view), ACTIONS), -np.inf, np.float32), np.zeros(len(view), np.float32)
        if (on_turn := view.current_player == view.seat).any():
            view = view if on_turn.all() else view[on_turn]
            masks = view.action_mask()
            outputs = run_module(self.module, read_inputs(self.module, view, self.network.licence_block), masks)
            own_logits, values[on_turn] = finite_arrays(outputs)
            logits[on_turn] = np.where(masks, own_logits, -np.inf)
        return logits, values


def checkpoint_agent(
    network: Network, folder: Path, name: str, *, temperature: float = 0.0, trust: bool = False, policy: object = None
) -> ModuleAgent:
    """Return the agent of a module's checkpoint. `policy` stands in for the class that it names, and needs no trust."""
    architecture = stored_architecture(network.policy, folder, trust) if policy is None else named_architecture(policy)
    return ModuleAgent(network, architecture, name, temperature=temperature)


def per_legal_action(module: nn.Module) -> tuple[str, ...]:
    """Return the names of the module's inputs that have a line for each legal action, in place of each game."""
    return tuple(getattr(module, "per_legal_action", ()))


def read_inputs(module: nn.Module, view: View, licence_block: bool) -> dict[str, Array]:
    """Return the arrays that a module reads. Its observations have the same size at every table."""
    if not callable(inputs := getattr(module, "inputs", None)):
        return {"observation": view.observe(licence_block=licence_block)}
    if view.licence_block != licence_block:
        view = copy.copy(view)
        view.licence_block = licence_block
    return checked_arrays("inputs(view)", inputs(view), len(view), per_legal_action(module))


def checked_arrays(what: str, found: object, games: int, ragged: tuple[str, ...] = ()) -> dict[str, Array]:
    """Return a module's dict as arrays, with float32 for float64. All but the `ragged` have the games first."""
    if not isinstance(found, Mapping):
        raise AgentError(f"{what} must return a dict of arrays, not {shown(found)}")
    arrays = {}
    for name, given in found.items():
        array = np.asarray(given)
        if array.dtype.kind not in "biuf" or not array.ndim or (name not in ragged and len(array) != games):
            raise AgentError(
                f"{what} must return numbers with the {games} games on the first axis, "
                f"but {shown(name)} is {array.dtype} of shape {array.shape}"
            )
        arrays[name] = np.require(array, np.float32 if array.dtype == np.float64 else None, ["C", "W"])
    return arrays


def run_module(
    module: nn.Module, inputs: dict[str, Array], masks: Array, device: torch.device | str = "cpu"
) -> NetworkOutputs:
    """Call a module on its inputs, check the shapes of what it returns, and apply the masks."""
    found = module(**{name: torch.from_numpy(array).to(device) for name, array in inputs.items()})
    if not (isinstance(found, tuple | list) and len(found) in (2, 3) and all(map(torch.is_tensor, found[:2]))):
        raise AgentError(f"forward must return two tensors, the logits and the values, not {shown(found)}")
    logits, values, extra_loss = found[0], found[1], found[2] if len(found) == 3 else None
    games = len(masks)
    if logits.shape != (games, ACTIONS):
        raise AgentError(f"its logits must have the shape (games, {ACTIONS}), not {tuple(logits.shape)} for {games}")
    if values.shape != (games,) and (games, values.ndim) != (1, 0):  # `squeeze()` leaves no axis of a single game
        raise AgentError(f"its values must have the shape (games,), not {tuple(values.shape)} for {games}")
    if extra_loss is not None and not (torch.is_tensor(extra_loss) and extra_loss.ndim == 0):
        raise AgentError(f"its extra loss must be a tensor of one number, not {shown(extra_loss)}")
    legal_logits = torch.where(torch.from_numpy(masks).to(device), logits.float(), ILLEGAL)
    return NetworkOutputs(legal_logits, values.float().view(games), extra_loss)


def finite_arrays(outputs: NetworkOutputs) -> tuple[Array, Array]:
    """Return the logits and the values as arrays, unless there is NaN or infinity in them."""
    arrays = logits, values = outputs.logits.cpu().numpy(), outputs.values.cpu().numpy()
    for name, array in (("logits", logits), ("values", values)):
        if not np.isfinite(array).all():
            raise AgentError(f"its {name} are NaN or infinite")
    return arrays


def weights_of(module: nn.Module) -> Weights:
    """Return a copy of a module's parameters and buffers."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, weights: Weights) -> None:
    """Give a module stored parameters and buffers."""
    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as cause:
        raise AgentError(" ".join(str(cause).split())[:400]) from None
