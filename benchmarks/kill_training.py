"""Kill a training run outright at random moments, resume it each time, and compare with one that ran undisturbed.

python benchmarks/kill_training.py [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fatfish_env import make_agent

# Rollouts this small spend much of their time writing checkpoints, which is where a kill can do harm.
COMMAND = [sys.executable, "-m", "fatfish_agents", "train", "--players", "2", "--steps", "12000", "--rollout", "600"]
COMMAND += ["--minibatch", "128", "--deals", "0", "--opponents", "self,past,greedy"]


def start(folder):
    resume = ["--resume"] * (folder / "run.json").exists()
    quiet = subprocess.DEVNULL
    return subprocess.Popen([*COMMAND, "--out", str(folder), *resume], stdout=quiet, stderr=quiet)


def written_at(folder):
    return (folder / "metrics.csv").stat().st_mtime_ns if (folder / "metrics.csv").exists() else 0


def main(kills=8):
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as root:
        calm, killed = Path(root, "calm"), Path(root, "killed")
        assert start(calm).wait() == 0
        for _ in range(kills):
            before, process = written_at(killed), start(killed)
            while process.poll() is None and written_at(killed) == before:  # The metrics begin each checkpoint.
                time.sleep(0.001)
            time.sleep(chance.uniform(0, chance.choice([0.02, 0.3])))
            assert process.poll() is None, "the run ended or failed before it could be killed"
            process.kill()
            process.wait()
            if (killed / "model.safetensors").exists():
                make_agent(killed)
        assert start(killed).wait() == 0
        weights = {(folder / "model.safetensors").read_bytes() for folder in (calm, killed)}
        assert len(weights) == 1, "the weights differ"
    print(f"after {kills} kills every checkpoint opened, and the final weights are identical")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
