"""A user's own MaskablePPO model as an agent, from the object or from its file.

`MaskablePPO.load` unpickles, so a stranger's file could run code. Unless the user says ``trust=True``, only its plain
data is read, and a model is refused unless it is the stock `MlpPolicy` with settings that we know.
"""

import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_agents.networks import sb3_files
from fatfish_agents.networks.player import PolicyAgent
from fatfish_agents.networks.sb3_files import TRUST_HINT
from fatfish_agents.networks.sb3_wrappers import Normaliser, has_licence_block, normaliser_for, refuse_wrapped_envs
from fatfish_env import AgentError, FatFishError, View
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import error_context, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag

_STOCK_MODULE = "sb3_contrib.common.maskable.policies"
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

_Layers = list[tuple[Array, Array]]


class ModelAgent(PolicyAgent):
    """Plays the likeliest legal action of a model's policy, or with ``deterministic=False`` draws one."""

    def __init__(
        self, name: str, model: "_StockNetwork | _OwnNetwork", normaliser: Normaliser | None, deterministic: bool
    ) -> None:
        super().__init__(name, temperature=0 if flag("deterministic", deterministic, True) else 1)
        self.model, self.normaliser, self.licence_block = model, normaliser, has_licence_block((model.inputs,))

    def logits(self, view: View) -> Array:
        """Return the logits alone, which spares the critic."""
        mask = view.action_mask()
        return np.where(mask, self.model.logits(self._inputs(view), mask), -np.inf)

    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Run the actor and the critic."""
        return self.logits(view), self.model.values(self._inputs(view))

    def _inputs(self, view: View) -> Array:
        observations = view.observe(licence_block=self.licence_block)
        return observations if self.normaliser is None else self.normaliser(observations)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model" not in state:  # a pickle of the first release
            state = state | {"temperature": 0 if state["deterministic"] else 1, "normaliser": None}
            state["model"], state["name"] = state.pop("logits"), state.get("name", "MaskablePPO")
        vars(self).update(state)


class _StockNetwork:
    """The actor and the critic of `MlpPolicy`, copied into NumPy."""

    critic: _Layers | None = None  # The first release's pickles lack it.

    def __init__(self, tensors: Mapping[str, Any], activation: str) -> None:
        actor, critic = (
            _layer_names(tensors, "policy_net", "action_net"),
            _layer_names(tensors, "value_net", "value_net"),
        )
        expected = {f"{layer}.{part}" for layer in (*actor, *critic) for part in ("weight", "bias")}
        for name in sorted(expected ^ tensors.keys())[:1]:
            raise AgentError(f"its weights are not those of MlpPolicy (see {shown(name)}); {TRUST_HINT}")
        if sum(tensor.numel() * tensor.element_size() for tensor in tensors.values()) > sb3_files.MAX_WEIGHT_BYTES:
            raise AgentError(f"its weights are larger than {sb3_files.MAX_WEIGHT_BYTES >> 20} MiB")
        self.inputs, self.activation = tensors[f"{actor[0]}.weight"].shape[-1], activation
        has_licence_block((self.inputs,))
        self.layers, self.critic = (_copied(tensors, names, self.inputs) for names in (actor, critic))
        if (actions := len(self.layers[-1][1])) != ACTIONS:
            raise AgentError(f"it chooses among {actions} actions, and Fat Fish has {ACTIONS}")

    def logits(self, observations: Array, mask: Array) -> Array:
        return self._run(self.layers, observations)

    def values(self, observations: Array) -> Array:
        if self.critic is None:
            raise AgentError("this agent was pickled without its critic: make it anew from the model")
        return self._run(self.critic, observations)[:, 0]

    def _run(self, layers: _Layers, signal: Array) -> Array:
        for weight, bias in layers[:-1]:
            signal = _ACTIVATIONS[self.activation](signal @ weight + bias)
        return np.asarray(signal @ layers[-1][0] + layers[-1][1])


def _layer_names(tensors: Mapping[str, Any], hidden: str, last: str) -> list[str]:
    """Return the names of one network's linear layers. The activations between them have the odd numbers."""
    count = sum(name.startswith(f"mlp_extractor.{hidden}.") for name in tensors) // 2
    return [*(f"mlp_extractor.{hidden}.{2 * layer}" for layer in range(count)), last]


def _copied(tensors: Mapping[str, Any], names: list[str], width: int) -> _Layers:
    layers = []
    for name in names:
        weight, bias = (tensors[f"{name}.{part}"].cpu().numpy() for part in ("weight", "bias"))
        if bias.ndim != 1 or weight.shape != (len(bias), width):
            raise AgentError("its layers do not fit together")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise AgentError("its weights are not all finite")
        layers.append((weight.T.copy(), bias.copy()))
        width = len(bias)
    return layers


class _OwnNetwork:
    """Any other maskable policy, run by torch."""

    def __init__(self, policy: Any) -> None:
        self.policy, self.inputs = policy, policy.observation_space.shape[0]

    def logits(self, observations: Array, mask: Array) -> Array:
        return self._run(lambda inputs: self.policy.get_distribution(inputs, mask).distribution.logits, observations)

    def values(self, observations: Array) -> Array:
        return self._run(self.policy.predict_values, observations)[:, 0]

    def _run(self, method: Callable[[Any], Any], observations: Array) -> Array:
        import torch

        was_training = self.policy.training
        self.policy.set_training_mode(False)
        try:
            with torch.no_grad():
                return np.asarray(method(self.policy.obs_to_tensor(observations)[0]).cpu().numpy())
        finally:
            self.policy.set_training_mode(was_training)


def model_adapter(model: Any, deterministic: bool = True, vec_normalize: Any = None) -> ModelAgent | None:
    """Return an agent for a `MaskablePPO` or its policy, and None for anything else.

    `vec_normalize` is the `VecNormalize` of its training, or the file of that. By default it is the model's own.
    """
    if (policies := sys.modules.get(_STOCK_MODULE)) is None:  # then nobody has made such a model
        return None
    if not isinstance(policy := getattr(model, "policy", model), policies.MaskableActorCriticPolicy):
        return None
    with error_context("cannot play the model"):
        network = _network_of(policy)
        if (env := getattr(model, "env", None)) is not None:
            refuse_wrapped_envs(env)
            vec_normalize = model.get_vec_normalize_env() if vec_normalize is None else vec_normalize
        last, raw = (getattr(model, name, None) for name in ("_last_obs", "_last_original_obs"))
        normaliser = normaliser_for("the model", network.inputs, vec_normalize, last, raw)
    # The statistics stay in step with the weights, which only a stock network copies, if training goes on.
    normaliser = deepcopy(normaliser) if isinstance(network, _StockNetwork) else normaliser
    return ModelAgent("MaskablePPO", network, normaliser, deterministic)


def zip_loader(path: Path) -> Callable[..., ModelAgent] | None:
    """Return what makes an agent of a model's file, and None for any other path."""
    if not sb3_files.is_model_file(path):
        return None

    def load(*, trust: bool = False, deterministic: bool = True, vec_normalize: Any = None) -> ModelAgent:
        try:
            settings = sb3_files.read_settings(path)
            if flag("trust", trust, False):
                network = _unpickled(path)
            else:
                activation = _stock_activation(settings)
                network = _StockNetwork(sb3_files.read_tensors(path), activation)
            last, raw = (sb3_files.stored_array(settings, name) for name in ("_last_obs", "_last_original_obs"))
            normaliser = normaliser_for(str(path), network.inputs, vec_normalize, last, raw)
            return ModelAgent(str(path), network, deepcopy(normaliser), deterministic)
        except FatFishError as problem:
            raise AgentError(f"cannot play {path}: {problem}") from None
        except Warning:
            raise  # The user has made warnings errors.
        except Exception as cause:
            raise AgentError(f"{path} is damaged, or no MaskablePPO model: {shown(cause)}") from cause

    return load


def _network_of(policy: Any) -> _StockNetwork | _OwnNetwork:
    policies, shape = sys.modules[_STOCK_MODULE], policy.observation_space.shape
    if shape is None or getattr(policy.action_space, "n", None) != ACTIONS:
        raise AgentError(f"it is for another game: it maps {policy.observation_space} to {policy.action_space}")
    has_licence_block(shape)
    activation = _activation_name(str(policy.activation_fn))
    is_stock = type(policy) is policies.MaskableActorCriticPolicy
    if is_stock and activation and policy.features_extractor_class is policies.FlattenExtractor:
        return _StockNetwork(policy.state_dict(), activation)
    return _OwnNetwork(policy)


def _unpickled(path: Path) -> _StockNetwork | _OwnNetwork:
    from sb3_contrib import MaskablePPO

    # Loading would otherwise reseed the global generators, and allocate the rollout buffer of training.
    return _network_of(MaskablePPO.load(path, device="cpu", seed=None, n_envs=1).policy)


def _stock_activation(settings: dict[str, Any]) -> str:
    """Return the activation that a zip's JSON names, if all that it says of the policy is on our allow-list."""
    module, options = settings["policy_class"].get("__module__"), dict(settings.get("policy_kwargs") or {})
    if module != _STOCK_MODULE:
        raise AgentError(f"its policy comes from {shown(module)}, not from MaskablePPO; {TRUST_HINT}")
    if options.get("features_extractor_class") == "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>":
        del options["features_extractor_class"]
    for key in sorted(options.keys() - _KNOWN_SETTINGS)[:1]:
        raise AgentError(f"its policy has the setting {shown(key)}, which we do not know; {TRUST_HINT}")
    written = options.get("activation_fn", "<class 'torch.nn.modules.activation.Tanh'>")
    if (activation := _activation_name(written)) is None:
        raise AgentError(f"its activation {shown(written)} is not one of {', '.join(_ACTIVATIONS)}; {TRUST_HINT}")
    return activation


def _activation_name(written: object) -> str | None:
    return next((name for name in _ACTIVATIONS if written == f"<class 'torch.nn.modules.activation.{name}'>"), None)
