"""Runs on a real Ray instance, which these tests start on loopback."""

import ipaddress
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from unittest.mock import MagicMock

import numpy as np
import psutil
import pytest

from fatfish_agents import AgentFailure, compare, match, tournament, train
from fatfish_agents.runs.cluster import connected
from fatfish_agents.runs.workers import run_tasks
from fatfish_agents.training.run import load_state
from fatfish_env import FatFishError, Game, Rules

pytest.importorskip("ray")

VANISHING = """
from pathlib import Path
import numpy as np

HERE = Path(__file__).parent

class Linear:
    def __init__(self):
        self.weights = np.load(HERE / "weights.npy")
        for name in ("weights.npy", "vanishing.py"):
            (HERE / name).unlink()

    def act(self, view, rng):
        scores = view.observe() @ self.weights + rng.random((len(view), 13))
        return np.where(view.action_mask(), scores, -np.inf).argmax(1)
"""


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray would write one into the home folder
        with connected("local") as ray:
            yield ray.get_runtime_context().gcs_address


def test_a_bad_address_is_refused_at_once():
    with pytest.raises(FatFishError, match="HOST:PORT"):
        match("greedy", ray="nonsense", progress=False)
    with socket.socket() as deaf, pytest.raises(FatFishError, match="no Ray cluster answers"):
        deaf.bind(("127.0.0.1", 0))
        match("greedy", ray=f"127.0.0.1:{deaf.getsockname()[1]}", progress=False)


@pytest.mark.parametrize(
    "name", ["ray._private.services.start_api_server", "ray._private.ray_constants.ENABLE_RAY_CLUSTER"]
)
def test_no_local_instance_starts_if_ray_lacks_a_name_that_keeps_it_local(monkeypatch, tmp_path, name):
    started = []
    monkeypatch.setattr("ray.init", lambda *args, **options: started.append(args))
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    monkeypatch.delattr(name)
    with pytest.raises(FatFishError, match=f"Ray has no {name}"):
        match("greedy", ray="local", out=tmp_path / "out", progress=False)
    assert not started and not (tmp_path / "out").exists()


def test_what_keeps_ray_local_holds_while_it_starts_and_is_undone_afterwards(monkeypatch):
    from ray._private import ray_constants, services

    def pretend_to_start(address, **options):
        assert not ray_constants.ENABLE_RAY_CLUSTER and services.start_api_server is not usual[1]
        assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        assert options["resources"] == {"TPU": 0} and not options["include_dashboard"]
        os.environ["PYTHONBREAKPOINT"] = "ray.util.rpdb._driver_set_trace"

    monkeypatch.setattr("ray.init", pretend_to_start)
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    usual = (ray_constants.ENABLE_RAY_CLUSTER, services.start_api_server, dict(os.environ))
    with connected("local"):
        assert "rpdb" in os.environ["PYTHONBREAKPOINT"]
    assert usual == (ray_constants.ENABLE_RAY_CLUSTER, services.start_api_server, dict(os.environ))


def test_tasks_ask_for_their_gpus(monkeypatch):
    ray = MagicMock(is_initialized=lambda: True, cluster_resources=lambda: {"CPU": 1, "GPU": 1})
    monkeypatch.setitem(sys.modules, "ray", ray)
    assert list(run_tasks(abs, [], ray="auto", gpus=0.5)) == []
    assert ray.remote.call_args.kwargs["num_gpus"] == 0.5
    with pytest.raises(FatFishError, match="asks for 2 GPUs, and the Ray cluster has 1"):
        match("greedy", ray="auto", gpus=2, progress=False)


def test_a_local_instance_stays_on_loopback_and_runs_no_dashboard(cluster):
    processes = [each for each in psutil.Process().children(recursive=True) if each.status() != psutil.STATUS_ZOMBIE]
    assert not any(part.endswith("dashboard.py") for each in processes for part in each.cmdline())
    hosts = [link.laddr.ip for each in processes for link in each.net_connections()]
    assert hosts and all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)


def test_local_workers_start_with_the_thread_limit_of_macos(cluster):
    (raylet,) = [each for each in psutil.Process().children(recursive=True) if each.name() == "raylet"]
    assert raylet.environ()["VECLIB_MAXIMUM_THREADS"] == "1"


def test_seeds_on_ray_keep_their_progress_at_ctrl_c_and_when_their_worker_dies(cluster, tmp_path):
    tiny = {"players": 2, "steps": 900, "rollout": 200, "policy": "mlp", "points": 3, "deals": 2, "progress": False}
    folder, released, driver = tmp_path / "run", tmp_path / "released", os.getpid()

    def interrupt_once_the_point_has_arrived(metrics, agent):
        while not (folder / "seed-3" / "metrics.csv").exists():
            time.sleep(0.01)
        os.kill(driver, signal.SIGINT)
        while not released.exists():
            time.sleep(0.01)
        return False

    def die_once(metrics, agent):
        with (points := tmp_path / "points").open("a", encoding="ascii") as noted:
            print(metrics["steps"], file=noted)
        if points.read_text("ascii") == "600\n":
            os._exit(1)

    with pytest.raises(KeyboardInterrupt):
        train(out=folder, seeds=[3], ray=cluster, callback=interrupt_once_the_point_has_arrived, **tiny)
    released.touch()
    assert 300 <= load_state(folder / "seed-3").steps < 600
    run = train(out=folder, resume=True, ray=cluster, deals=2, progress=False, callback=die_once)
    assert (tmp_path / "points").read_text("ascii").split() == ["600", "900"]
    assert run.metrics[["seed", "steps"]].to_numpy().tolist() == [[3, 300], [3, 600], [3, 900]]
    assert (folder / "seed-3" / "evaluation.csv").exists()
    assert match(folder / "seed-3", players=2, deals=2, progress=False).mistakes == 0


def test_code_and_weights_reach_workers_that_cannot_read_their_files(cluster, tmp_path, rng):
    weights, results = rng.normal(size=(len(Game(Rules()).observe()), 13)), []
    for address in (None, cluster):
        np.save(tmp_path / "weights.npy", weights)
        (tmp_path / "vanishing.py").write_text(VANISHING, "ascii")
        results.append(tournament(f"{tmp_path / 'vanishing.py'}:Linear", deals=16, ray=address, progress=False))
    assert results[0] == results[1] and not (tmp_path / "weights.npy").exists()


def test_the_command_joins_a_cluster_by_its_address(cluster):
    command = [sys.executable, "-m", "fatfish_agents", "match", "greedy", "--deals", "16", "--json", "--ray", cluster]
    on_ray = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    here = match("greedy", deals=16, progress=False)
    assert (on_ray["win_rate"], on_ray["margin"]) == (here.win_rate, here.margin)


def test_a_comparison_is_the_same_on_ray_and_resumes_there(cluster, tmp_path):
    here = compare("heuristic", "random", deals=20, block_size=5, out=tmp_path, progress=False)
    (tmp_path / "blocks.jsonl").write_bytes((tmp_path / "blocks.jsonl").read_bytes().splitlines(keepends=True)[0])
    assert compare(out=tmp_path, resume=True, ray=cluster, progress=False) == here


def test_a_worker_killed_in_mid_run_changes_nothing(cluster, tmp_path):
    driver, grave = os.getpid(), tmp_path / "killed"

    def mortal(observation, mask, calls=[]):  # noqa: B006
        calls.append(0)
        if os.getpid() != driver and len(calls) > 150 and not grave.exists():
            grave.touch()
            psutil.Process().kill()
        return mask.argmax()

    on_ray = match(mortal, deals=12, ray=cluster, progress=False)
    assert grave.exists() and on_ray == match(mortal, deals=12, progress=False)


def test_a_hang_on_ray_is_stopped_and_named(cluster):
    with pytest.raises(AgentFailure, match=r"<lambda> failed: it made no move within 0\.2 seconds"):
        match(lambda observation, mask: sum(range(10**15)), deals=1, move_timeout=0.2, ray=cluster, progress=False)
