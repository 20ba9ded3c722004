"""The wrappers under which a Stable-Baselines3 model was trained: `VecNormalize` is applied, and others are refused.

A policy that gets other inputs than it learned from still plays, only badly. So this looks for every sign of a
wrapper: the env of a model object, and the last observations of training, which every model and its file keep.
"""

import os
import warnings
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from fatfish_agents.networks.sb3_files import read_pickle
from fatfish_env import AgentError, FatFishError
from fatfish_env.errors import error_context, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.layout import HIGH, LOW, observation_layout, observation_size
from fatfish_env.rules import MIN_PLAYERS
from fatfish_env.utils.arrays import Array

_ADVICE = "to play it, write an agent that prepares its inputs in the same way and calls model.predict"
_SIZES = (observation_size(False), observation_size(True))


@dataclass(frozen=True)
class Normaliser:
    """What `VecNormalize` does to observations. `statistics` has their ``mean`` and ``var``."""

    statistics: Any
    epsilon: float
    clip: float

    def __call__(self, observations: Array) -> Array:
        """Return the observations as the policy knows them."""
        scaled = (observations - self.statistics.mean) / np.sqrt(self.statistics.var + self.epsilon)
        return np.asarray(scaled.clip(-self.clip, self.clip), np.float32)


def has_licence_block(shape: tuple[int, ...]) -> bool:
    """Return whether a model with inputs of this shape reads the licence block. Refuse one that reads other inputs."""
    inputs = int(np.prod(shape))
    if len(shape) == 1 and inputs in _SIZES:
        return inputs == observation_size(True)
    for size in _SIZES:
        if inputs > size and inputs % size == 0:
            raise AgentError(f"it reads {inputs // size} observations at once, as under frame stacking: {_ADVICE}")
    found = "x".join(map(str, shape))
    raise AgentError(f"it reads {found} numbers, and our observations have {_SIZES[0]} or {_SIZES[1]}")


def normaliser_for(
    name: str, inputs: int, vec_normalize: Any, last: Array | None, raw: Array | None
) -> Normaliser | None:
    """Return what must be done to a model's observations, if anything.

    Args:
        name: The model, for messages.
        inputs: How many numbers it reads.
        vec_normalize: Its `VecNormalize` or the file of one, False if it had none, or None if that is not known.
        last: The observations that its policy saw last in training, if it kept them.
        raw: Observations that went into its `VecNormalize`. A model keeps them if, and only if, it had one.
    """
    normaliser = None if vec_normalize is None or vec_normalize is False else _normaliser(vec_normalize, inputs)
    looks_plain = last is not None and _are_ours(last)
    if normaliser is not None and looks_plain:
        raise AgentError("it was trained on observations that were not normalised, so vec_normalize does not fit it")
    lacks_statistics = vec_normalize is None and raw is not None and not looks_plain
    unwrapped = raw if normaliser is not None or lacks_statistics else last
    if unwrapped is not None and not _are_ours(unwrapped):
        raise AgentError(f"it was trained under a wrapper that changes the observations: {_ADVICE}")
    if lacks_statistics:
        warnings.warn(
            f"{name} was trained under VecNormalize, and plays far worse without its statistics. Save them with "
            "env.save('stats.pkl'), and give the agent the option vec_normalize=stats.pkl",
            stacklevel=1,
        )
    return normaliser


def refuse_wrapped_envs(vec_env: Any) -> None:
    """Refuse a model whose single envs have a Gymnasium wrapper that changes observations or actions."""
    for env in getattr(vec_env.unwrapped, "envs", []):
        while isinstance(env, gymnasium.Wrapper):
            changes = isinstance(env, gymnasium.ObservationWrapper | gymnasium.ActionWrapper)
            if changes and not isinstance(env, gymnasium.wrappers.FlattenObservation):  # ours are flat already
                raise AgentError(f"it was trained under the wrapper {type(env).__name__}: {_ADVICE}")
            env = env.env


def _are_ours(observations: Array) -> bool:
    """Return whether these could be the game's own: within bounds, and with the flags of the first two seats set."""
    size = observations.shape[-1]
    if size not in _SIZES or not ((LOW[:size] <= observations) & (observations <= HIGH[:size])).all():
        return False
    return bool((observations[..., observation_layout()["seats"]][..., :MIN_PLAYERS] == 1).all())


def _normaliser(source: Any, inputs: int) -> Normaliser | None:
    wrapper = _read_wrapper(source) if isinstance(source, str | os.PathLike) else source
    if not hasattr(wrapper, "norm_obs"):
        raise AgentError(f"vec_normalize must be a VecNormalize, the file of one, or false, not {shown(source)}")
    if any("normalize_obs" in name for kind in _subclasses(wrapper) for name in vars(kind)):
        raise AgentError(f"its {type(wrapper).__name__} normalises in its own way: {_ADVICE}")
    if not wrapper.norm_obs:
        return None
    mean, variance = wrapper.obs_rms.mean, wrapper.obs_rms.var
    if not mean.shape == variance.shape == (inputs,):
        raise AgentError(f"it reads {inputs} numbers, and the statistics of vec_normalize are for {mean.size}")
    if not (np.isfinite(mean).all() and (variance + wrapper.epsilon > 0).all() and wrapper.clip_obs > 0):
        raise AgentError("the statistics of vec_normalize are damaged")
    return Normaliser(wrapper.obs_rms, float(wrapper.epsilon), float(wrapper.clip_obs))


def _subclasses(wrapper: object) -> list[type]:
    """Return those of an object's classes that are not part of Stable-Baselines3."""
    return [kind for kind in type(wrapper).__mro__ if not kind.__module__.startswith("stable_baselines3.")]


def _read_wrapper(path: str | os.PathLike[str]) -> SimpleNamespace:
    """Return the attributes that normalise observations, from the file that `VecNormalize.save` wrote."""
    with error_context(path):
        content = file_path(path).read_bytes()
        try:
            saved = read_pickle(content)
            if saved.name != "VecNormalize":
                raise AgentError(f"it holds a {saved.name}, not a VecNormalize")
            wrapper = SimpleNamespace(**{key: saved.state[key] for key in ("norm_obs", "epsilon", "clip_obs")})
            if wrapper.norm_obs:
                moments = saved.state["obs_rms"].state
                wrapper.obs_rms = SimpleNamespace(mean=moments["mean"].to_array(), var=moments["var"].to_array())
        except FatFishError:
            raise
        except Exception as cause:
            raise AgentError(f"it is damaged, or not what VecNormalize.save writes: {shown(cause)}") from cause
    return wrapper
