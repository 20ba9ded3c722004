"""RLlib on the Gymnasium environment: PPO against `greedy`, with masks, on this machine alone.

Under ``illegal="raise"``, one action outside the mask would end the run with an error.
"""

import os
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class MaskInObservation(gymnasium.ObservationWrapper):
    """The form of observation that RLlib's masking module reads."""

    def __init__(self, config: dict) -> None:
        super().__init__(gymnasium.make("fatfish_env:FatFish-v0", **config))
        mask = spaces.Box(0, 1, (13,), np.float32)
        self.observation_space = spaces.Dict({"observations": self.env.observation_space, "action_mask": mask})

    def observation(self, observation: np.ndarray) -> dict[str, np.ndarray]:
        return {"observations": observation, "action_mask": self.unwrapped.action_masks().astype(np.float32)}


def keep_ray_local(home: Path) -> None:
    """Stop Ray from contacting any address but this machine's. Call it before importing Ray."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Otherwise Ray finds its own address by way of a public DNS server's, even if told to use 127.0.0.1.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Without this file in the home folder, Ray asks the clouds' metadata services, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", "utf-8")
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(home)


def train() -> None:
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.core.rl_module.rl_module import RLModuleSpec
    from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule

    ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=2**27, _node_ip_address="127.0.0.1")
    config = (
        PPOConfig()
        .environment(MaskInObservation, env_config={"players": 2, "illegal": "raise"}, disable_env_checking=True)
        .env_runners(num_env_runners=0)
        .rl_module(rl_module_spec=RLModuleSpec(ActionMaskingTorchRLModule, model_config={"fcnet_hiddens": [64, 64]}))
        .training(train_batch_size_per_learner=512, minibatch_size=256, num_epochs=2, lr=1e-3)
        .debugging(seed=0)
    )
    try:
        algorithm = config.build_algo()
        for update in range(3):
            result = algorithm.train()
            games, loss = result["env_runners"]["num_episodes"], result["learners"]["default_policy"]["total_loss"]
            print(f"update {update}: {games:.0f} games, loss {loss:.3f}")
        algorithm.stop()
    finally:
        ray.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        keep_ray_local(Path(folder))
        train()
