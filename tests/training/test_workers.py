"""One run shared by several processes: local workers, and ranks as torchrun starts them."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from fatfish_agents import train
from fatfish_agents.training.state import load_state
from training_helpers import Net, weights

SETTINGS = {"players": 2, "steps": 12_000, "rollout": 300, "minibatch": 128, "deals": 0, "opponents": "self=3,past=1"}
ARGUMENTS = [f"--{name}={value}" for name, value in (SETTINGS | {"policy": "training_helpers:Net"}).items()]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    torch.optim.Adam(Net().actor.parameters())  # From now on torch runs Muon's step hooks twice, in this process only.
    return train(policy=Net, workers=2, out=tmp_path_factory.mktemp("shared"), progress=False, **SETTINGS)


def start_ranks(*arguments):
    """Start two ranks on loopback, with the variables that torchrun sets."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    loopback = next(name for name, found in psutil.net_if_addrs().items() for each in found if each[1] == "127.0.0.1")
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "PYTHONPATH": paths}
    command = [sys.executable, "-m", "fatfish_agents", "train", *arguments]
    return [
        subprocess.Popen(
            command,
            env=os.environ | variables | {"RANK": str(rank), "GLOO_SOCKET_IFNAME": loopback},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in range(2)
    ]


def test_the_workers_steps_add_up_to_the_budget(shared):
    state = load_state(shared.folder)
    assert state.steps == 12_000
    assert state.steps / state.rollouts == pytest.approx(300, rel=0.3)


def test_a_killed_rank_stops_the_run_which_resumes_to_the_same_weights(shared, tmp_path):
    leader, other = start_ranks(*ARGUMENTS, f"--out={tmp_path}")
    try:
        while not (tmp_path / "metrics.csv").exists():
            assert leader.poll() is None, leader.communicate()[0]
            time.sleep(0.005)
        other.kill()
        printed = leader.communicate(timeout=120)[0]
    finally:
        for rank in (leader, other):
            rank.kill()
            rank.communicate()
    assert leader.returncode == 2
    assert "lost another of the run's 2 workers" in printed
    assert "--resume" in printed.splitlines()[-1]
    assert "Traceback" not in printed
    assert 0 < load_state(tmp_path).steps < 12_000

    ranks = start_ranks("--resume", "--trust", "--deals=0", f"--out={tmp_path}")
    printed = [rank.communicate(timeout=240)[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0], printed
    assert ["Saved in" in text for text in printed] == [True, False]
    assert weights(tmp_path) == weights(shared.folder)
