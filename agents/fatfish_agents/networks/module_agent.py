"""Any torch module as an agent: what it reads, what it must return, and how its state becomes arrays and back."""

import copy
import io
import json
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from fatfish_agents.networks.architectures import Architecture
from fatfish_agents.networks.modules import ILLEGAL
from fatfish_agents.networks.player import Network, PolicyAgent, Weights
from fatfish_env import Agent, Game, Rules, View
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import AgentError, FormatError, error_context, shown
from fatfish_env.players.agent import call
from fatfish_env.utils.arrays import Array

TOLERANCE = 0.01
"""By what share the same module's outputs may differ between machines and between batches."""
_SERIALISED = " (serialised)"
"""Ends the name of an array whose bytes are what `torch.save` wrote for a module's extra state."""
_NO_PARAMETER = torch.empty(0, dtype=torch.float32, device="cpu")


class NetworkOutputs(NamedTuple):
    """What a module returned, in float32 and with the mask applied to its logits."""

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
    """Plays a torch `module` in evaluation mode, on one CPU thread unless its class puts it on another device."""

    def __init__(self, network: Network, architecture: Architecture, name: str, *, temperature: float = 0.0) -> None:
        super().__init__(name, temperature)
        self.network = network
        self.architecture = architecture
        self.module = architecture.build(seed=-1).eval()  # No run has this seed, so what the weights lack will show.
        with error_context(f"{name} does not fit the policy {architecture.name}"):
            load_weights(self.module, network.weights)
        if network.probe and not agrees_with(self, network.probe):
            raise AgentError(
                f"{name} gives other outputs than when it was saved: its policy {network.policy}, or code that this "
                "calls, has changed. Give the class as it was, with policy=FILE.py:CLASS, or train the new one from "
                "these weights, with start= and policy="
            )

    @torch.no_grad()
    @one_torch_thread()
    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Run the module on the games in which the view's seat is on turn."""
        logits = np.full((len(view), ACTIONS), -np.inf, np.float32)
        values = np.zeros(len(view), np.float32)
        if (on_turn := view.current_player == view.seat).any():
            view = view if on_turn.all() else view[on_turn]
            masks = view.action_mask()
            outputs = run_module(self.module, read_inputs(self.module, view, self.network.licence_block), masks)
            own_logits, values[on_turn] = finite_arrays(outputs)
            logits[on_turn] = np.where(masks, own_logits, -np.inf)
        return logits, values


def per_legal_action(module: nn.Module) -> tuple[str, ...]:
    """Return the names of the module's inputs that have an entry for each legal action, in place of each game."""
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


def as_tensors(module: nn.Module, arrays: dict[str, Array], device: torch.device | str | None = None) -> dict[str, Any]:
    """Return arrays as a module takes them: by default on its device, and in its precision if that is not float32.

    A module whose parameters differ in precision gets float32, and converts its inputs itself.
    """
    first: Tensor = next(module.parameters(), _NO_PARAMETER)
    tensors = {name: torch.from_numpy(array).to(device or first.device) for name, array in arrays.items()}
    is_usual = first.dtype == torch.float32 or not first.is_floating_point()
    if is_usual or any(parameter.dtype != first.dtype for parameter in module.parameters()):
        return tensors
    return {name: each.to(first.dtype) if each.is_floating_point() else each for name, each in tensors.items()}


def run_module(
    module: nn.Module, inputs: dict[str, Array], masks: Array, device: torch.device | str | None = None
) -> NetworkOutputs:
    """Call a module on its inputs, check the shapes of what it returns, and apply the masks."""
    found = module(**as_tensors(module, inputs, device))
    if not (isinstance(found, tuple | list) and len(found) in (2, 3) and all(map(torch.is_tensor, found[:2]))):
        raise AgentError(f"forward must return two tensors, the logits and the values, not {shown(found)}")
    logits, values = found[:2]
    extra_loss = found[2] if len(found) == 3 else None
    games = len(masks)
    if logits.shape != (games, ACTIONS):
        raise AgentError(f"its logits must have the shape (games, {ACTIONS}), not {tuple(logits.shape)} for {games}")
    if values.shape != (games,) and (games, values.ndim) != (1, 0):  # `squeeze()` leaves no axis of a single game
        raise AgentError(f"its values must have the shape (games,), not {tuple(values.shape)} for {games}")
    if extra_loss is not None and not (torch.is_tensor(extra_loss) and extra_loss.ndim == 0):
        raise AgentError(f"its extra loss must be a tensor of one number, not {shown(extra_loss)}")
    legal_logits = torch.where(torch.from_numpy(masks).to(logits.device), logits.float(), ILLEGAL)
    return NetworkOutputs(legal_logits, values.float().view(games), extra_loss)


def finite_arrays(outputs: NetworkOutputs) -> tuple[Array, Array]:
    """Return the logits and the values as arrays, unless there is NaN or infinity in them."""
    logits = outputs.logits.cpu().numpy()
    values = outputs.values.cpu().numpy()
    for name, array in (("logits", logits), ("values", values)):
        if not np.isfinite(array).all():
            raise AgentError(f"its {name} are NaN or infinite")
    return logits, values


def weights_of(module: nn.Module) -> Weights:
    """Return a copy of a module's parameters, buffers and extra state, less the lazy layers that have never run."""
    weights = {}
    for name, value in module.state_dict().items():
        if not isinstance(value, Tensor):
            torch.save(value, stream := io.BytesIO())
            weights[name + _SERIALISED] = np.frombuffer(stream.getvalue(), np.uint8)
        elif not is_lazy(value):
            weights[name] = as_array(value)
    return weights


def as_array(value: Tensor | float) -> Array:
    """Return a copy of a tensor. NumPy lacks bfloat16, which float32 holds exactly."""
    tensor = torch.as_tensor(value)
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True).copy()


def load_weights(module: nn.Module, weights: Weights) -> None:
    """Give a module what `weights_of` returned. Its lazy layers that the weights lack stay as they are."""
    tensors = (*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False))
    state: dict[str, Any] = {name: tensor for name, tensor in tensors if is_lazy(tensor)}
    for name, array in weights.items():
        is_serialised = name.endswith(_SERIALISED)
        state[name.removesuffix(_SERIALISED)] = _extra_state(array) if is_serialised else torch.tensor(array)
    try:
        module.load_state_dict(state)
    except RuntimeError as cause:
        raise AgentError(" ".join(str(cause).split())[:400]) from None


def _extra_state(serialised: Array) -> object:
    try:
        return torch.load(io.BytesIO(serialised.tobytes()), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise AgentError(
            "get_extra_state must return tensors and plain Python data, such as a dict of numbers: "
            "anything else could run code when it is loaded"
        ) from None


def new_probe(agent: Agent, rules: Rules) -> str:
    """Return, as JSON, one game of random actions and the agent's outputs at each of its decisions.

    A checkpoint only names its module's class, so it keeps these answers to notice if the class has been edited.
    """
    game = Game(rules, seed=0)
    position = game.to_text()
    rng = np.random.default_rng(0)
    actions = []
    while not game.done:
        actions.append(int(rng.choice(game.legal_actions())))
        game.step(actions[-1])
    return json.dumps({"position": position, "actions": actions, "outputs": _outputs(agent, position, actions)})


def agrees_with(agent: ModuleAgent, written: str, tolerance: float = TOLERANCE) -> bool:
    """Return whether an agent gives the outputs that `new_probe` has written."""
    try:
        probe = json.loads(written)
        saved = np.array(probe["outputs"], float)
        typical_size = np.quantile(abs(saved), 0.9)  # Rounding errors follow this, also in an output near zero.
        position = str(probe["position"])
        actions = [int(action) for action in probe.get("actions", [])]
    except (ValueError, TypeError, LookupError, RecursionError):
        raise FormatError(f"the checkpoint of {agent.name} is damaged: its probe cannot be read") from None
    outputs = _outputs(agent, position, actions)
    return saved.shape == (len(outputs),) and np.allclose(outputs, saved, tolerance, tolerance * typical_size)


def _outputs(agent: Agent, position: str, actions: list[int]) -> list[float]:
    """Return the values, and the logits of the legal actions, at a position and after each of the actions."""
    steps = np.arange(len(actions) + 1)
    games = Game.from_text(position).to_games()[np.zeros_like(steps)]
    for step, action in enumerate(actions):
        games.step(np.full_like(steps, action), where=steps > step)
    view = games.view(where=~games.done)
    logits, values = call(agent, "logits_and_values", view)
    return [*values.tolist(), *logits[view.action_mask()].tolist()]
