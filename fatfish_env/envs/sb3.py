"""Many games at once, as a native Stable-Baselines3 `VecEnv`."""

import secrets
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from fatfish_env.envs.common import KEYWORDS, METADATA, checked_seed, reset_options
from fatfish_env.envs.opponents import OpponentsLike
from fatfish_env.envs.vector import FatFishVectorEnv, Infos
from fatfish_env.errors import ArgumentError
from fatfish_env.rules import RulesLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import selected


class FatFishVecEnv(VecEnv):
    """A same-step vector environment in SB3's form. Each row is one seat for a whole episode.

    It reports episodes as `Monitor` would, so SB3 logs their rewards, and the win rate as ``success_rate``.
    """

    def __init__(self, vector_env: FatFishVectorEnv) -> None:
        self.vector_env = vector_env
        super().__init__(vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space)
        self.metadata = METADATA.copy()
        self._actions: Any = None
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._started = time.time()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in KEYWORDS:
            self.set_attr(name, value)
        super().__setattr__(name, value)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Store the seed for the next `reset`. Games of one seed differ by their index, so all rows get the same."""
        self._seeds = [secrets.randbits(63) if seed is None else checked_seed(seed)] * self.num_envs
        return self._seeds

    def reset(self) -> Array:
        observations, infos = self.vector_env.reset(seed=self._seeds[0])
        self._reset_seeds()
        self.reset_infos = _by_row(infos)
        self._returns[:] = 0
        self._lengths[:] = 0
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Take the stored actions. A game that ends is dealt anew at once, and its info has the last observation."""
        observations, rewards, ended, _, infos = self.vector_env.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        rows = _by_row(infos)
        seconds = round(time.time() - self._started, 6)
        for row in np.flatnonzero(ended).tolist():
            self.reset_infos[row] = dict(rows[row])
            final = infos["final_info"]
            rows[row] |= {
                "scores": final["scores"][row].copy(),
                "win_share": final["win_share"].item(row),
                "seat": final["seat"].item(row),
                "terminal_observation": infos["final_obs"][row].copy(),
                "TimeLimit.truncated": False,
                "is_success": final["win_share"].item(row),
                "episode": {"r": self._returns.item(row), "l": self._lengths.item(row), "t": seconds},
            }
        self._returns[ended] = 0
        self._lengths[ended] = 0
        return observations, rewards.astype(np.float32), ended, rows

    def action_masks(self) -> Array:
        """Return bool (games, 13): the legal actions."""
        return self.vector_env.action_masks()

    def get_images(self) -> Sequence[Array | None]:
        """Return a picture of each table, if `render_mode` is ``rgb_array``."""
        return self.vector_env.render() if self.render_mode == "rgb_array" else [None] * self.num_envs

    def render(self, mode: str | None = None) -> Any:
        """Return the tables' texts joined or their pictures tiled, or print them."""
        if mode is None and self.render_mode == "ansi":
            return "\n\n".join(self.vector_env.render())
        return super().render(mode)

    def set_opponents(self, opponents: OpponentsLike, indices: VecEnvIndices = None) -> None:
        """Play against other opponents from each game's next deal on: in the chosen rows, by default in all."""
        self.set_attr("opponents", opponents, indices)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = self.vector_env.get_attr(attr_name)
        return [values[row] for row in self._rows(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set ``opponents`` or ``seat`` for the chosen rows' next deals, or another attribute for all rows."""
        _refuse_same_info_keys({attr_name: value})
        self.vector_env._set(attr_name, [value], self._rows(indices))
        vars(self)["render_mode"] = self.vector_env.render_mode

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Refuse options that would be ignored: `reset` takes none."""
        for each in options if isinstance(options, list) else [options]:
            reset_options(each, [])

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call ``action_masks``, ``render`` or ``set_opponents``, and return a list with each chosen row's result."""
        if method_name == "set_opponents":
            self.set_opponents(*args, indices=indices, **kwargs)  # type: ignore[misc]
            return [None] * len(self._rows(indices))
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"the rows have only action_masks, render and set_opponents, not {method_name!r}")
        results = getattr(self.vector_env, method_name)(*args, **kwargs)
        return list(results) if indices is None else [results[row] for row in self._rows(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Return for each chosen row whether it acts as that wrapper does, which is so only for `Monitor`."""
        return [wrapper_class is Monitor] * len(self._rows(indices))

    def close(self) -> None:
        self.vector_env.close()

    def _rows(self, indices: VecEnvIndices) -> Array:
        rows = list(indices) if isinstance(indices, Iterable) else indices
        return selected(slice(None) if rows is None else rows, self.num_envs)


def sb3_env(num_envs: int, rules: RulesLike = None, *, seed: int | None = None, **options: Any) -> FatFishVecEnv:
    """Return a Stable-Baselines3 `VecEnv`, in which you play one seat of each game.

    The `seed` is for the first reset. The `options` are ``opponents``, ``seat`` and those of `aec_env`.
    """
    _refuse_same_info_keys(options)
    env = FatFishVecEnv(FatFishVectorEnv(num_envs, rules, autoreset_mode=AutoresetMode.SAME_STEP, **options))
    if seed is not None:
        env.seed(seed)
    return env


def _refuse_same_info_keys(settings: dict[str, Any]) -> None:
    if settings.get("same_info_keys"):
        raise ArgumentError("same_info_keys is not for SB3, which tells an episode's end by the keys of its info")


def _by_row(infos: Infos) -> list[dict[str, Any]]:
    rows = zip(infos["action_mask"], infos["seat"].tolist(), strict=True)
    return [{"action_mask": mask, "seat": seat} for mask, seat in rows]
