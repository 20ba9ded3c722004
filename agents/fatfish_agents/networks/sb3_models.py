"""A user's own MaskablePPO model as an agent, from the object or from its ``.zip``.

`MaskablePPO.load` unpickles, so a stranger's file could run code. Unless the user says ``trust=True``, only the plain
JSON and the tensors are read, and a model is refused unless it is the stock `MlpPolicy` with settings that we know.
"""

import io
import json
import pickletools
import sys
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_env import View
from fatfish_env.actions import ACTIONS
from fatfish_env.engine.layout import observation_size
from fatfish_env.errors import AgentError, FatFishError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys, mix
from fatfish_env.utils.checks import flag

MAX_WEIGHT_BYTES = 256 << 20
_MAX_SETTINGS_BYTES = 64 << 20  # they include the last observations of training
_MAX_INDEX_BYTES = 1 << 20
_STOCK_MODULE = "sb3_contrib.common.maskable.policies"
_TENSOR_PARTS = {"collections OrderedDict", "torch._utils _rebuild_tensor_v2", "torch FloatStorage"}
_KNOWN_SETTINGS = {
    *(":type:", ":serialized:", "net_arch", "activation_fn", "share_features_extractor"),
    *("ortho_init", "optimizer_class", "optimizer_kwargs", "normalize_images"),
}
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
    "ELU": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}
_TRUST_HINT = "if you trust the file, which can run code, name it as FILE.zip?trust=true, or give a match --trust"


class ModelAgent:
    """Plays the likeliest legal action of a network, or with ``deterministic=False`` draws one."""

    name = "MaskablePPO"

    def __init__(self, logits: Callable[[Array, Array], Array], inputs: int, deterministic: bool = True) -> None:
        if inputs not in (sizes := (observation_size(False), observation_size(True))):
            raise AgentError(f"the model reads {inputs} numbers, and our observations have {sizes[0]} or {sizes[1]}")
        self.logits, self.licence_block = logits, inputs == observation_size(True)
        self.deterministic = flag("deterministic", deterministic, True)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        mask = view.action_mask()
        logits = self.logits(view.observe(licence_block=self.licence_block), mask)
        if not self.deterministic:
            bits = mix(draw_keys(rng, len(view))[:, None], np.arange(ACTIONS)) >> np.uint64(12)
            logits = logits - np.log(-np.log((bits + 0.5) / 2**52))  # Gumbel noise
        return np.asarray(np.where(mask, logits, -np.inf).argmax(1))


class _StockNetwork:
    """The actor of `MlpPolicy`, copied into NumPy."""

    def __init__(self, tensors: Mapping[str, Any], activation: str) -> None:
        hidden = sum(name.startswith("mlp_extractor.policy_net.") for name in tensors) // 2
        layers = [*(f"mlp_extractor.policy_net.{2 * layer}" for layer in range(hidden)), "action_net"]
        critic = ("mlp_extractor.value_net.", "value_net.")
        expected = {f"{layer}.{part}" for layer in layers for part in ("weight", "bias")}
        for name in sorted(expected ^ {name for name in tensors if not name.startswith(critic)})[:1]:
            raise AgentError(f"its weights are not those of MlpPolicy (see {shown(name)}); {_TRUST_HINT}")
        if 4 * sum(tensors[name].numel() for name in expected) > MAX_WEIGHT_BYTES:
            raise AgentError(f"its weights are larger than {MAX_WEIGHT_BYTES >> 20} MiB")
        pairs = [(tensors[f"{layer}.weight"], tensors[f"{layer}.bias"]) for layer in layers]
        self.inputs = width = pairs[0][0].shape[-1]
        for weight, bias in pairs:
            if bias.ndim != 1 or tuple(weight.shape) != (len(bias), width):
                raise AgentError("its layers do not fit together")
            width = len(bias)
        if width != ACTIONS:
            raise AgentError(f"it chooses among {width} actions, and Fat Fish has {ACTIONS}")
        self.layers = [(weight.cpu().numpy().T.copy(), bias.cpu().numpy().copy()) for weight, bias in pairs]
        if not all(np.isfinite(array).all() for layer in self.layers for array in layer):
            raise AgentError("its weights are not all finite")
        self.activation = activation

    def __call__(self, observations: Array, mask: Array) -> Array:
        values = observations
        for weight, bias in self.layers[:-1]:
            values = _ACTIVATIONS[self.activation](values @ weight + bias)
        return np.asarray(values @ self.layers[-1][0] + self.layers[-1][1])


class _OwnNetwork:
    """Any other maskable policy, run by torch."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def __call__(self, observations: Array, mask: Array) -> Array:
        import torch

        was_training = self.policy.training
        self.policy.set_training_mode(False)
        try:
            with torch.no_grad():
                choice = self.policy.get_distribution(self.policy.obs_to_tensor(observations)[0], mask)
                return np.asarray(choice.distribution.logits.cpu().numpy())
        finally:
            self.policy.set_training_mode(was_training)


def model_adapter(model: object, deterministic: bool = True) -> ModelAgent | None:
    """Return an agent for a `MaskablePPO` or its policy, and None for anything else."""
    if (policies := sys.modules.get(_STOCK_MODULE)) is None:  # then nobody has made such a model
        return None
    policy: Any = getattr(model, "policy", model)
    if not isinstance(policy, policies.MaskableActorCriticPolicy):
        return None
    shape = policy.observation_space.shape
    if shape is None or len(shape) != 1 or getattr(policy.action_space, "n", None) != ACTIONS:
        raise AgentError(f"the model is for another game: it maps {policy.observation_space} to {policy.action_space}")
    activation = _activation_name(str(policy.activation_fn))
    is_stock = type(policy) is policies.MaskableActorCriticPolicy
    if is_stock and activation and policy.features_extractor_class is policies.FlattenExtractor:
        try:
            return ModelAgent(_StockNetwork(policy.state_dict(), activation), shape[0], deterministic)
        except AgentError as problem:
            raise AgentError(f"cannot play the model: {problem}") from None
    return ModelAgent(_OwnNetwork(policy), shape[0], deterministic)


def zip_loader(path: Path) -> Callable[..., ModelAgent] | None:
    """Return what makes an agent of a model's ``.zip``, and None for any other path."""
    if path.suffix.lower() != ".zip" or not path.is_file():
        return None

    def load(*, trust: bool = False, deterministic: bool = True) -> ModelAgent:
        try:
            agent = (_unpickled if flag("trust", trust, False) else _read)(path, deterministic)
        except FatFishError as problem:
            raise AgentError(f"cannot play {path}: {problem}") from None
        except Exception as cause:
            raise AgentError(f"{path} is damaged, or no MaskablePPO model: {shown(cause)}") from cause
        agent.name = str(path)
        return agent

    return load


def _unpickled(path: Path, deterministic: bool) -> ModelAgent:
    from sb3_contrib import MaskablePPO

    # Loading would otherwise reseed the global generators, and allocate the rollout buffer of training.
    agent = model_adapter(MaskablePPO.load(path, device="cpu", seed=None, n_envs=1), deterministic)
    if agent is None:
        raise AgentError("it is no MaskablePPO model")
    return agent


def _read(path: Path, deterministic: bool) -> ModelAgent:
    with zipfile.ZipFile(path) as archive:
        activation = _stock_activation(json.loads(_member(archive, "data", _MAX_SETTINGS_BYTES)))
        weights = io.BytesIO(_member(archive, "policy.pth", MAX_WEIGHT_BYTES))
    _check_tensor_file(weights)
    import torch

    weights.seek(0)
    network = _StockNetwork(torch.load(weights, map_location="cpu", weights_only=True), activation)
    return ModelAgent(network, network.inputs, deterministic)


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    entry = archive.getinfo(name)
    if entry.file_size > limit:
        raise AgentError(f"its {shown(name)} has {entry.file_size:,} bytes, and the limit is {limit >> 20} MiB")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without a bound
        raise AgentError(f"its {shown(name)} is compressed in a way that Stable-Baselines3 never writes")
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _check_tensor_file(weights: io.BytesIO) -> None:
    """Refuse a torch file that is larger than it looks or holds anything but tensors, before torch sees it."""
    if not weights.getvalue().startswith(b"PK\x03\x04"):  # torch would read it as a bare pickle
        raise AgentError(f"its weights are not in torch's archive format; {_TRUST_HINT}")
    with zipfile.ZipFile(weights) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WEIGHT_BYTES:
            raise AgentError(f"its weights are larger than {MAX_WEIGHT_BYTES >> 20} MiB")
        for name in archive.namelist():
            if name.lower().endswith(".pkl"):
                for code, argument, _ in pickletools.genops(_member(archive, name, _MAX_INDEX_BYTES)):
                    if code.name in ("GLOBAL", "STACK_GLOBAL", "INST") and argument not in _TENSOR_PARTS:
                        raise AgentError(f"its weights hold {shown(argument)}, which is no tensor; {_TRUST_HINT}")


def _stock_activation(settings: dict[str, Any]) -> str:
    """Return the activation that a zip's JSON names, if all that it says of the policy is on our allow-list."""
    module, options = settings["policy_class"].get("__module__"), dict(settings.get("policy_kwargs") or {})
    if module != _STOCK_MODULE:
        raise AgentError(f"its policy comes from {shown(module)}, not from MaskablePPO; {_TRUST_HINT}")
    if options.get("features_extractor_class") == "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>":
        del options["features_extractor_class"]
    for key in sorted(options.keys() - _KNOWN_SETTINGS)[:1]:
        raise AgentError(f"its policy has the setting {shown(key)}, which we do not know; {_TRUST_HINT}")
    written = options.get("activation_fn", "<class 'torch.nn.modules.activation.Tanh'>")
    if (activation := _activation_name(written)) is None:
        raise AgentError(f"its activation {shown(written)} is not one of {', '.join(_ACTIVATIONS)}; {_TRUST_HINT}")
    return activation


def _activation_name(written: object) -> str | None:
    return next((name for name in _ACTIVATIONS if written == f"<class 'torch.nn.modules.activation.{name}'>"), None)
