"""One run shared by several processes: local workers, and ranks as torchrun starts them."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import torch

from fatfish_agents import AgentFailure, train
from fatfish_agents.training import trainer
from fatfish_agents.training.run import load_state
from training_helpers import TINY, weights

SETTINGS = {"players": 2, "steps": 6000, "rollout": 300, "minibatch": 128, "deals": 0, "points": 5, "kl": 0.1}
SETTINGS |= {"policy": "training_helpers:Awkward", "opponents": "self=3,past=1,training_helpers:MIXTURE=1"}
ARGUMENTS = [f"--{name}={value}" for name, value in SETTINGS.items()]
LAUNCHER = """
import gc, os, sys
gc.disable()  # Collecting would double the time that these processes take to start and to end.
import torch._dynamo, fatfish_agents.training.ppo, fatfish_agents.training.trainer  # once, for both ranks
from fatfish_agents.cli import main

gc.freeze()
logs, *arguments = sys.argv[1:]
ranks = []
for rank in range(2):
    ranks.append(os.fork())
    if not ranks[-1]:
        os.environ["RANK"] = str(rank)
        log = open(f"{logs}/{rank}.log", "wb")
        os.dup2(log.fileno(), 1), os.dup2(log.fileno(), 2)
        sys.exit(main(["train", *arguments]))
print(ranks[1], flush=True)
print(*(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in ranks))
"""


@pytest.fixture(scope="module")
def noted():
    """What the leader's callback sees."""
    yield {}
    os.environ.pop("SET_BY_A_CALLBACK", None)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, noted):
    def callback(metrics, agent):
        os.environ["SET_BY_A_CALLBACK"] = "kept"
        noted["timeout"] = torch.distributed.group.WORLD._get_backend(torch.device("cpu")).options._timeout

    noted["environ"] = dict(os.environ)
    return train(workers=2, out=tmp_path_factory.mktemp("shared"), progress=False, callback=callback, **SETTINGS)


@contextmanager
def two_ranks(logs, *arguments):
    """Start them on loopback, with the variables that torchrun sets. Yield their launcher and the second's pid."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    loopback = next(name for name, found in psutil.net_if_addrs().items() for each in found if each[1] == "127.0.0.1")
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "PYTHONPATH": paths}
    command = [sys.executable, "-c", LAUNCHER, logs, *arguments]
    environment = os.environ | variables | {"GLOO_SOCKET_IFNAME": loopback}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, start_new_session=True) as launcher:
        try:
            yield launcher, int(launcher.stdout.readline())
        finally:
            if launcher.poll() is None:
                os.killpg(launcher.pid, signal.SIGKILL)


def test_the_workers_steps_add_up_to_the_budget(shared):
    state = load_state(shared.folder)
    assert state.steps == 6000
    assert state.steps / state.rollouts == pytest.approx(300, rel=0.3)


def test_a_parameter_without_a_gradient_stays_and_the_others_learn(shared):
    module = shared.agent.module
    assert (module.unused.weight == 1).all()
    assert module.note == "updated"
    assert {"guess.weight", "judge.weight", "transposed"} < load_state(shared.folder).optimiser.keys()


def test_a_rank_waits_for_days_and_the_environment_keeps_its_changes(shared, noted):
    assert noted["timeout"].days >= 7
    changed = {name for name, _ in noted["environ"].items() ^ os.environ.items()}
    assert changed - {"PYTEST_CURRENT_TEST", "TORCHINDUCTOR_CACHE_DIR"} == {"SET_BY_A_CALLBACK"}  # set by an import


def test_a_resume_keeps_its_workers_unless_it_is_told_otherwise(shared, monkeypatch):
    monkeypatch.setattr(trainer, "run_training", lambda run: run.config.workers)
    assert [train(out=shared, resume=True, trust=True, workers=workers) for workers in (None, 3)] == [2, 3]


def test_the_error_of_a_worker_reaches_the_caller(tmp_path):
    class FailsElsewhere:
        home = os.getpid()

        def act(self, view, rng):
            assert os.getpid() == self.home or len(view) == 1, "far from home"
            return view.action_mask().argmax(1)

    with pytest.raises(AgentFailure, match="far from home"):
        train(out=tmp_path, workers=2, policy="mlp", **TINY | {"opponents": FailsElsewhere()})


def test_a_killed_rank_stops_the_run_which_resumes_to_the_same_weights(shared, tmp_path):
    folder, logs = tmp_path / "run", [tmp_path / f"{rank}.log" for rank in range(2)]
    with two_ranks(tmp_path, *ARGUMENTS, f"--out={folder}") as (launcher, second):
        while not (folder / "metrics.csv").exists():
            assert launcher.poll() is None, logs[0].read_text("utf-8")
            time.sleep(0.005)
        os.kill(second, signal.SIGKILL)
        assert launcher.communicate(timeout=120)[0].split() == [b"2", b"-9"]
    printed = logs[0].read_text("utf-8")
    assert "lost another of the run's 2 workers" in printed
    assert "--resume" in printed.splitlines()[-1]
    assert "Traceback" not in printed
    assert 0 < load_state(folder).steps < 6000

    with two_ranks(tmp_path, "--resume", "--trust", "--deals=0", f"--out={folder}") as (launcher, _):
        statuses = launcher.communicate(timeout=240)[0].split()
    printed = [log.read_text("utf-8") for log in logs]
    assert statuses == [b"0", b"0"], printed
    assert ["Saved in" in text for text in printed] == [True, False]
    assert weights(folder) == weights(shared.folder)
