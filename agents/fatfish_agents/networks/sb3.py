"""A user's own MaskablePPO model as an agent, from the object or from its file.

`MaskablePPO.load` unpickles, so a stranger's file could run code. Unless the user says ``trust=True``, only its JSON
and its tensors are read, and they must describe the stock `MlpPolicy`.

A policy that gets other inputs than it learned from still plays, only badly. So `VecNormalize` is applied, and a model
with any sign of another wrapper is refused. `make_agent` asks this module about every file and every object, which is
why torch is imported only inside functions.
"""

import base64
import io
import json
import os
import pickle
import sys
import zipfile
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from fatfish_agents.networks.player import PolicyAgent, Weights
from fatfish_env import AgentError, FatFishError, View
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import error_context, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.layout import HIGH, LOW, observation_layout, observation_size
from fatfish_env.rules import MIN_PLAYERS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag

MAX_BYTES = 1 << 30
"""The most that a file may unpack to, and that its network may take, unless it is trusted."""
_STOCK_MODULE = "sb3_contrib.common.maskable.policies"
_STOCK_EXTRACTOR = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
_ACTIVATION = "<class 'torch.nn.modules.activation.{}'>"
_KNOWN_SETTINGS = {
    *(":type:", ":serialized:", "net_arch", "activation_fn", "share_features_extractor"),
    *("ortho_init", "optimizer_class", "optimizer_kwargs", "normalize_images"),
}
_COMPILED = "_orig_mod"
"""The attribute under which `torch.compile` keeps the module that it was given."""
_SIZES = (observation_size(False), observation_size(True))
_TRUST_HINT = "if you trust the file, which can run code, name it as FILE.zip?trust=true, or give a match --trust"
_WRAPPER_HINT = "write an agent that prepares its inputs in the same way and calls model.predict"


@dataclass(frozen=True)
class Normaliser:
    """Does to observations what `VecNormalize` does. `statistics` has their ``mean`` and ``var``."""

    statistics: Any
    epsilon: float
    clip: float

    def __call__(self, observations: Array) -> Array:
        """Return the observations as the policy knows them."""
        scaled = (observations - self.statistics.mean) / np.sqrt(self.statistics.var + self.epsilon)
        return np.asarray(scaled.clip(-self.clip, self.clip), np.float32)


class ModelAgent(PolicyAgent):
    """Plays the likeliest legal action of a maskable policy, or with ``deterministic=False`` draws one."""

    def __init__(self, name: str, policy: Any, normaliser: Normaliser | None, deterministic: bool) -> None:
        super().__init__(name, temperature=0 if flag("deterministic", deterministic, True) else 1)
        if not all(parameter.isfinite().all() for parameter in policy.parameters()):
            raise AgentError("its weights are not all finite")
        policy.set_training_mode(False)
        self.policy = policy.requires_grad_(False)
        self.normaliser = normaliser

    @property
    def weights(self) -> Weights:
        """The arrays of the policy, and the statistics of its observations."""
        from fatfish_agents.networks.module_agent import weights_of

        if self.normaliser is None:
            return weights_of(self.policy)
        statistics = self.normaliser.statistics
        return weights_of(self.policy) | {"obs_rms.mean": statistics.mean, "obs_rms.var": statistics.var}

    def logits(self, view: View) -> Array:
        """Return the logits alone, which spares the critic."""
        policy = self.policy
        masks = view.action_mask()

        def actor(inputs: Any) -> Any:
            if type(policy).__module__ != _STOCK_MODULE:
                return policy.get_distribution(inputs, masks).distribution.logits
            # Building the distribution would take several times as long as these layers.
            return policy.action_net(policy.mlp_extractor.forward_actor(policy.pi_features_extractor(inputs)))

        return np.where(masks, self._run(actor, view), -np.inf)

    def logits_and_values(self, view: View) -> tuple[Array, Array]:
        """Run the actor and the critic."""
        return self.logits(view), self._run(self.policy.predict_values, view)[:, 0]

    def _run(self, network: Callable[[Any], Any], view: View) -> Array:
        import torch

        from fatfish_agents.networks.module_agent import one_torch_thread

        observations = view.observe(licence_block=self.policy.observation_space.shape[0] == observation_size(True))
        if self.normaliser is not None:
            observations = self.normaliser(observations)
        with one_torch_thread():
            return np.asarray(network(torch.from_numpy(observations)).numpy(force=True))


def model_adapter(model: Any, deterministic: bool = True, vec_normalize: Any = None) -> ModelAgent | None:
    """Return an agent that plays a copy of a `MaskablePPO` or of its policy, and None for anything else.

    `vec_normalize` is the `VecNormalize` of its training, the file of that, or False if it had none. A model knows
    this itself, and a bare policy must be told.
    """
    if (policies := sys.modules.get(_STOCK_MODULE)) is None:  # then nobody has made such a model
        return None
    given = getattr(model, "policy", model)
    policy = getattr(given, _COMPILED, given)
    if not isinstance(policy, policies.MaskableActorCriticPolicy):
        return None
    with error_context("cannot play the model"):
        inputs = _input_size(policy.observation_space, policy.action_space)
        if given is model and vec_normalize is None:
            raise AgentError(
                "a bare policy does not show whether it was trained under VecNormalize. Give the model itself, or "
                "make_agent(policy, vec_normalize=env), with vec_normalize=False if it had no such wrapper"
            )
        if (env := getattr(model, "env", None)) is not None:
            _refuse_wrapped_envs(env)
            vec_normalize = model.get_vec_normalize_env() if vec_normalize is None else vec_normalize
        last, raw = (getattr(model, name, None) for name in ("_last_obs", "_last_original_obs"))
        normaliser = _normaliser_for(inputs, vec_normalize, last, raw)
        return ModelAgent("MaskablePPO", _snapshot(policy), normaliser, deterministic)


def _snapshot(policy: Any) -> Any:
    """Return an uncompiled copy of a policy on the CPU, which further training does not change."""
    import torch

    kept = (value for module in policy.modules() for value in vars(module).values())
    # `deepcopy` takes these in place of the originals. It refuses tensors that training has left in a graph.
    stand_ins: dict[int, Any] = {id(value): value.detach().clone() for value in kept if torch.is_tensor(value)}
    stand_ins[id(policy.optimizer)] = None
    stand_ins[id(getattr(policy.action_dist, "distribution", None))] = None
    copied = deepcopy(policy, stand_ins).cpu()
    for module in list(copied.modules()):
        for name, child in module.named_children():
            setattr(module, name, getattr(child, _COMPILED, child))
    return copied


def zip_loader(path: Path) -> Callable[..., ModelAgent] | None:
    """Return what makes an agent of a model's file, and None for any other path."""
    if not _is_model_file(path):
        return None

    def load(*, trust: bool = False, deterministic: bool = True, vec_normalize: Any = None) -> ModelAgent:
        try:
            policy, settings = _read_model(path, flag("trust", trust, False))
            last, raw = (_stored_array(settings.get(name)) for name in ("_last_obs", "_last_original_obs"))
            normaliser = _normaliser_for(policy.observation_space.shape[0], vec_normalize, last, raw)
            return ModelAgent(str(path), policy, normaliser, deterministic)
        except FatFishError as problem:
            raise AgentError(f"cannot play {path}: {problem}") from None
        except Exception as cause:
            raise AgentError(f"{path} is damaged, or no MaskablePPO model: {shown(cause)}") from cause

    return load


def _is_model_file(path: Path) -> bool:
    """Return whether a file is meant as a model. ``model.save("ppo_lr0.002")`` adds no ``.zip`` to the name."""
    if path.suffix.lower() == ".zip":
        return path.is_file()
    try:
        with zipfile.ZipFile(path) as archive:
            return "policy.pth" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _read_model(path: Path, trust: bool) -> tuple[Any, dict[str, Any]]:
    """Return the policy of a saved model, and its attributes as its JSON has them."""
    import torch
    from stable_baselines3.common.save_util import load_from_zip_file

    with path.open("rb") as file, torch.random.fork_rng([]):  # New layers draw from the global generator.
        archive = zipfile.ZipFile(file)
        if not trust and sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise AgentError(f"it unpacks to more than {MAX_BYTES >> 20} MiB; {_TRUST_HINT}")
        settings = json.loads(archive.read("data"))
        try:
            data, parameters, _ = load_from_zip_file(file, load_data=trust, device="cpu")
        except pickle.UnpicklingError:
            raise AgentError("its weights hold something that is no tensor") from None
        stored: Any = parameters["policy"]
        tensors = {name.replace(f"{_COMPILED}.", ""): tensor for name, tensor in stored.items()}
        data = data or _stock_data(settings, tensors)
        spaces = (data["observation_space"], data["action_space"])
        _input_size(*spaces)
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
    if not isinstance(policy, sys.modules[_STOCK_MODULE].MaskableActorCriticPolicy):
        raise AgentError(f"its policy is a {type(policy).__name__}, not one of MaskablePPO")
    try:
        policy.load_state_dict(tensors)
    except RuntimeError as cause:
        raise AgentError(f"its weights do not fit its policy: {' '.join(str(cause).split())[:300]}") from None
    return policy, settings


def _stock_data(settings: dict[str, Any], tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Return what unpickling would say of a saved model, if all that its JSON says of the policy is known to us."""
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from torch.nn.modules import activation

    if (module := settings["policy_class"].get("__module__")) != _STOCK_MODULE:
        raise AgentError(f"its policy comes from {shown(module)}, not from MaskablePPO; {_TRUST_HINT}")
    options = dict(settings.get("policy_kwargs") or {})
    if options.get("features_extractor_class") == _STOCK_EXTRACTOR:
        del options["features_extractor_class"]
    if unknown := options.keys() - _KNOWN_SETTINGS:
        raise AgentError(f"its policy has the setting {shown(min(unknown))}, which we do not know; {_TRUST_HINT}")
    activations = {_ACTIVATION.format(name): getattr(activation, name) for name in activation.__all__}
    if (written := options.get("activation_fn", _ACTIVATION.format("Tanh"))) not in activations:
        raise AgentError(f"its activation {shown(written)} is not one of torch.nn; {_TRUST_HINT}")

    def matrices(prefix: str) -> list[Any]:
        return [tensor for name, tensor in tensors.items() if name.startswith(prefix) and tensor.ndim == 2]

    actor = matrices("mlp_extractor.policy_net.") + matrices("action_net.")
    critic = matrices("mlp_extractor.value_net.") + matrices("value_net.")
    inputs = actor[0].shape[1]
    widths = {"pi": [len(matrix) for matrix in actor[:-1]], "vf": [len(matrix) for matrix in critic[:-1]]}
    layers = [*pairwise([inputs, *widths["pi"], ACTIONS]), *pairwise([inputs, *widths["vf"], 1])]
    if np.float32().itemsize * sum(before * after for before, after in layers) > MAX_BYTES:
        raise AgentError(f"its network is larger than {MAX_BYTES >> 20} MiB; {_TRUST_HINT}")
    return {
        "policy_class": MaskableActorCriticPolicy,
        "policy_kwargs": {"net_arch": widths, "activation_fn": activations[written], "ortho_init": False},
        "observation_space": gymnasium.spaces.Box(-np.inf, np.inf, (inputs,)),
        "action_space": gymnasium.spaces.Discrete(len(actor[-1])),
    }


def _input_size(observation_space: Any, action_space: Any) -> int:
    """Return how many numbers a policy reads, if its spaces are those of this game."""
    shape = observation_space.shape
    if shape not in [(size,) for size in _SIZES] or action_space != gymnasium.spaces.Discrete(ACTIONS):
        raise AgentError(
            f"it maps the shape {shape} to {shown(action_space)}, and ours are {_SIZES[0]} or {_SIZES[1]} numbers and "
            f"{ACTIONS} actions. If it was trained under a wrapper such as frame stacking, {_WRAPPER_HINT}"
        )
    return int(shape[0])


def _refuse_wrapped_envs(vec_env: Any) -> None:
    """Refuse a model whose single envs have a Gymnasium wrapper that changes observations or actions."""
    for env in getattr(vec_env.unwrapped, "envs", []):
        while isinstance(env, gymnasium.Wrapper):
            changes = isinstance(env, gymnasium.ObservationWrapper | gymnasium.ActionWrapper)
            if changes and not isinstance(env, gymnasium.wrappers.FlattenObservation):  # ours are flat already
                raise AgentError(f"it was trained under the wrapper {type(env).__name__}: {_WRAPPER_HINT}")
            env = env.env


def _normaliser_for(inputs: int, vec_normalize: Any, last: Array | None, raw: Array | None) -> Normaliser | None:
    """Return what must be done to a model's observations, if anything.

    `vec_normalize` is None if that is not known. `last` are the observations that the policy saw last in training, if
    it kept them. `raw` are those that went into its `VecNormalize`, which it keeps if, and only if, it had one.
    """
    normaliser = None if vec_normalize is None or vec_normalize is False else _normaliser(vec_normalize, inputs)
    unwrapped = last if raw is None else raw
    if unwrapped is not None and not _are_ours(unwrapped):
        raise AgentError(f"it was trained under a wrapper that changes the observations: {_WRAPPER_HINT}")
    if last is None:  # Then only the user can say whether the wrapper normalised more than the rewards.
        was_normalised = raw is not None and (vec_normalize is None or normaliser is not None)
    else:
        was_normalised = not _are_ours(last)
    if normaliser is not None and last is not None and not was_normalised:
        raise AgentError("it was trained on observations that were not normalised, so vec_normalize does not fit it")
    if was_normalised and (normaliser is None or normaliser.statistics.count < 1):  # as in a new wrapper
        raise AgentError(
            "it was trained under VecNormalize, and plays far worse without those statistics. Save them with "
            "env.save('stats.pkl'), and give the agent the option vec_normalize=stats.pkl"
        )
    return normaliser


def _are_ours(observations: Array) -> bool:
    """Return whether these could be the game's own: within bounds, and with the flags of the first two seats set."""
    size = observations.shape[-1]
    if size not in _SIZES or not ((LOW[:size] <= observations) & (observations <= HIGH[:size])).all():
        return False
    return bool((observations[..., observation_layout()["seats"]][..., :MIN_PLAYERS] == 1).all())


def _normaliser(source: Any, inputs: int) -> Normaliser | None:
    """Return a copy of what a `VecNormalize`, or its file, does to observations."""
    from stable_baselines3.common.vec_env import VecNormalize

    methods = ("normalize_obs", "_normalize_obs")
    if isinstance(source, str | os.PathLike):
        source = _read_wrapper(source)
    elif not isinstance(source, VecNormalize):
        raise AgentError(f"vec_normalize must be a VecNormalize, the file of one, or false, not {shown(source)}")
    elif any(getattr(type(source), name) != getattr(VecNormalize, name) for name in methods):
        raise AgentError(f"its {type(source).__name__} normalises in its own way: {_WRAPPER_HINT}")
    if not source.norm_obs:
        return None
    if isinstance(source.obs_rms, dict):
        raise AgentError("the statistics of vec_normalize are for another game, whose observations are dicts")
    mean = np.array(source.obs_rms.mean)
    variance = np.array(source.obs_rms.var)
    if not mean.shape == variance.shape == (inputs,):
        raise AgentError(f"it reads {inputs} numbers, and the statistics of vec_normalize are for {mean.size}")
    if not (np.isfinite(mean).all() and (variance + source.epsilon > 0).all() and source.clip_obs > 0):
        raise AgentError("the statistics of vec_normalize are damaged")
    statistics = SimpleNamespace(mean=mean, var=variance, count=source.obs_rms.count)
    return Normaliser(statistics, float(source.epsilon), float(source.clip_obs))


def _read_wrapper(path: str | os.PathLike[str]) -> "_StandIn":
    """Return the attributes of a `VecNormalize`, from the file that it saved."""
    with error_context(path):
        content = file_path(path).read_bytes()
        try:
            wrapper: _StandIn = _StandInUnpickler(io.BytesIO(content)).load()
        except Exception as cause:
            raise AgentError(f"it is damaged, or not what VecNormalize.save writes: {shown(cause)}") from cause
        if (name := type(wrapper).__name__) != "VecNormalize":
            raise AgentError(f"it holds a {shown(name)}, and not what VecNormalize.save writes")
    return wrapper


def _stored_array(entry: dict[str, Any] | None) -> Array | None:
    """Return the array that an entry of a model's JSON holds as a pickle."""
    if entry is None:
        return None
    return np.array(_StandInUnpickler(io.BytesIO(base64.b64decode(entry[":serialized:"]))).load())


class _StandIn:
    """Takes the place of an object in a pickle. It has that object's attributes, or NumPy can read it as an array."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state
        if isinstance(state, dict):
            vars(self).update(state)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        if type(self).__name__ == "_frombuffer":  # from pickle's protocol 5 on
            content, kind, shape, order = self.arguments
        else:
            _, shape, kind, is_fortran, content = self.state
            order = "F" if is_fortran else "C"
        return np.frombuffer(content, kind.arguments[0]).reshape(shape, order=order)  # It refuses arrays of objects.


class _StandInUnpickler(pickle.Unpickler):
    """Reads a pickle's plain data, and imports and calls nothing that it names."""

    def find_class(self, module: str, name: str) -> type[_StandIn]:
        return type(name, (_StandIn,), {})
