"""``FatFish-v0`` stays as it was released. If this fails, the change needs a new id, not new fixtures.

Running this file writes the playthroughs that have no fixture yet.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

FOLDER = Path(__file__).parents[1] / "data" / "FatFish-v0"
CASES = {
    "default": {},
    "two-players-win": {"players": 2, "seat": 1, "reward": "win"},
    "licences-score": {"players": 6, "licences": 6, "reward": "score", "opponents": "random"},
    "vector": {"num_envs": 2, "players": 3, "opponents": ["greedy", "random"]},
}


def playthrough(options, engine):
    """A line for the seeded reset and for each of 30 steps, which reach into a second episode."""
    is_vector = "num_envs" in options
    env = (gymnasium.make_vec if is_vector else gymnasium.make)("fatfish_env:FatFish-v0", engine=engine, **options)
    (observation, info), action, reward, ended = env.reset(seed=2018), None, 0.0, False
    for step in range(31):
        line = {"action": action, "reward": np.round(reward, 5), "terminated": ended, "seat": info["seat"]}
        line = {key: np.asarray(value).tolist() for key, value in line.items()}
        yield line | {"mask": as_text(info["action_mask"]), "observation": as_text(observation)}
        wishes = np.roll(np.arange(1, 14), 5 * step)
        action = (wishes * (info["action_mask"] | (step % 7 == 6))).argmax(-1)  # now and then, a mistake
        if not is_vector and ended:
            (observation, info), action, reward, ended = env.reset(), None, 0.0, False
        else:
            observation, reward, ended, _, info = env.step(action)


def as_text(array):
    return " ".join(f"{number:.9g}" for number in array.ravel().tolist())


@pytest.mark.parametrize("name", CASES)
def test_a_seeded_playthrough_is_unchanged(name, engine):
    stored = [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text("utf-8").splitlines()]
    assert any(np.any(line["terminated"]) for line in stored)
    for step, (line, expected) in enumerate(zip(playthrough(CASES[name], engine), stored, strict=True)):
        assert line == expected, f"step {step}"


if __name__ == "__main__":
    for name, options in CASES.items():
        if not (path := FOLDER / f"{name}.jsonl").exists():
            path.write_text("".join(f"{json.dumps(line)}\n" for line in playthrough(options, "numpy")), "utf-8")
