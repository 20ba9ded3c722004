import errno
import itertools
import json
import os
import shutil
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from fatfish_agents import exploit, match, train
from fatfish_agents.cli import main
from fatfish_agents.networks.checkpoint import read_arrays
from fatfish_agents.runs.folder import RunFolder
from fatfish_agents.training.ppo import PPO
from fatfish_agents.training.run import STATE, read_run
from fatfish_env import FatFishError, make_agent
from training_helpers import weights

TINY = {"players": 2, "steps": 3000, "rollout": 500, "minibatch": 128, "width": 8, "deals": 0, "progress": False}
TINY |= {"points": 3}


def at_rollout(monkeypatch, number, event):
    """Let something happen to the learner just before one rollout."""
    iterate, calls = PPO.iterate, itertools.count(1)

    def patched(self, iteration):
        if next(calls) == number:
            event(self)
        return iterate(self, iteration)

    monkeypatch.setattr(PPO, "iterate", patched)


def test_a_short_run_learns_and_leaves_a_whole_folder(tmp_path, capsys, real_picture):
    folder = tmp_path / "first run é"
    arguments = ["--players", "2", "--steps", "32000", "--rollout", "2000", "--minibatch", "200", "--deals", "200"]
    assert main(["train", *arguments, "--points", "4", "--out", str(folder)]) == 0
    printed = capsys.readouterr()
    assert "heuristic" in printed.out
    assert "against greedy" in printed.err
    lows = pd.read_csv(folder / "evaluation.csv", index_col="opponent")["win_rate_low"]
    assert lows["random"] > 0.85
    assert lows["greedy"] > 0.6
    assert match(str(folder), "random", players=5, licences=2, deals=50, progress=False).win_rate > 0.5
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((folder / "run.json").read_bytes())["versions"]["torch"] == torch.__version__
    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("win_rate")] == [8000, 16_000, 24_000, 32_000]
    stored = board.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    hparams = metadata.parse_session_start_info_plugin_data(stored).hparams
    assert (hparams["rollout"].number_value, hparams["policy"].string_value) == (2000, "scorer")


def test_the_mlp_learns(tmp_path):
    run = train(out=tmp_path, **TINY | {"policy": "mlp", "steps": 36_000, "rollout": 3000, "width": 32, "deals": 200})
    assert run.evaluation["win_rate_low"][0] > 0.7


@pytest.mark.parametrize("policy", ["scorer", "mlp"])
def test_mixed_tables_and_a_time_budget(tmp_path, policy):
    mix = {"players": [2, 5], "licences": [0, ["rainbow"]], "steps": None, "minutes": 0.003, "deals": 8}
    run = train(out=tmp_path, policy=policy, **TINY | mix)
    tables = set(zip(run.evaluation["players"], run.evaluation["licences"], strict=True))
    assert tables == {(2, 0), (2, "rainbow"), (5, 0), (5, "rainbow")}
    assert make_agent(run).network.licence_block


def test_ctrl_c_saves_and_the_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    settings = TINY | {"opponents": "self,past"}
    states = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    whole, other_seed = (train(out=tmp_path / str(seed), seed=seed, **settings) for seed in (0, 1))
    assert torch.equal(states[0], torch.get_rng_state())
    assert (states[1] == np.random.get_state()[1]).all()  # noqa: NPY002
    at_rollout(monkeypatch, 3, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "broken", **settings)
    assert weights(tmp_path / "broken") != weights(whole.folder)
    resumed = train(out=tmp_path / "broken", resume=True, deals=0, progress=False)
    assert weights(resumed.folder) == weights(whole.folder) != weights(other_seed.folder)
    assert resumed.metrics["steps"].tolist() == whole.metrics["steps"].tolist()


@pytest.mark.parametrize("fault", ["NaN", "No space left"])
def test_a_fault_leaves_the_last_checkpoint(tmp_path, monkeypatch, fault):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def strike(learner):
        saved.append(weights(tmp_path))
        if fault == "NaN":
            learner.module["value"].bias.register_hook(lambda gradient: gradient * torch.nan)
        else:
            monkeypatch.setattr(os, "fsync", full_disk)

    saved = []
    at_rollout(monkeypatch, 4, strike)  # after the first point of the curve
    with pytest.raises(FatFishError, match=fault):
        train(out=tmp_path, **TINY)
    assert [weights(tmp_path)] == saved
    monkeypatch.undo()
    assert train(out=tmp_path, resume=True, deals=0, progress=False).metrics["steps"].max() >= 3000


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(out=tmp_path_factory.mktemp("run"), **TINY | {"steps": 500}).folder


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "is not empty"),
        ({"resume": True, "players": 3}, "other rules"),
        ({"resume": True, "licences": 2}, "other rules"),
        ({"resume": True, "seed": 1}, "seed changed from 0 to 1"),
        ({"resume": True, "steps": 10}, "the budget is the run's total"),
        ({"seeds": [0, 1]}, "is not empty"),
        ({"resume": True, "seeds": [0, 1]}, "seeds changed from None"),
    ],
)
def test_a_run_is_never_overwritten(finished, arguments, message):
    before = weights(finished)
    with pytest.raises(FatFishError, match=message):
        train(out=finished, **arguments)
    assert weights(finished) == before


@pytest.mark.parametrize(
    ("header_changes", "array_changes", "message"),
    [
        ({"steps": "many"}, {}, "steps must be a whole number"),
        ({"rollouts": -1}, {}, "rollouts must be a whole number"),
        ({"seconds": None}, {}, "seconds must be a number"),
        ({"metrics": [{"steps": 1}]}, {}, "damaged.*seconds"),
        ({}, {"weights/value.bias": np.nan}, "NaN in 'weights/value.bias'"),
        ({}, {"weights/value.bias": np.inf}, "infinite"),
        ({}, {"optimiser/value.bias/exp_avg": np.nan}, "NaN in 'optimiser/value.bias/exp_avg'"),
        ({}, {"optimiser/other/exp_avg": 0}, "'other', which is no trained parameter"),
        ({}, {"snapshot/0/other": 0}, "its snapshots have other arrays"),
        ({}, {"snapshot/9/value.bias": 0}, "damaged.*snapshot"),
    ],
)
def test_a_damaged_state_is_refused_and_spoils_no_output(finished, tmp_path, header_changes, array_changes, message):
    folder = shutil.copytree(finished, tmp_path / "copy")
    arrays, stored = read_arrays(folder / STATE)
    arrays |= {name: np.array([value], np.float32) for name, value in array_changes.items()}
    header = json.loads(stored["state"]) | header_changes
    safetensors.numpy.save_file(arrays, folder / STATE, {"state": json.dumps(header)})
    with pytest.raises(FatFishError, match=message):
        train(out=folder, resume=True, deals=0, progress=False)
    for name in ("model.safetensors", "metrics.csv"):
        assert (folder / name).read_bytes() == (finished / name).read_bytes()


def test_the_agent_that_cannot_go_to_a_worker_is_named(tmp_path):
    def locked(observation, mask, lock=threading.Lock()):  # noqa: B008
        return mask.argmax()

    with pytest.raises(FatFishError, match=r"agent .*locked.* cannot be sent to a worker.*lock"):
        train(out=tmp_path / "run", opponents=["greedy", locked], workers=2, **TINY)
    assert not (tmp_path / "run").exists()


def test_a_second_writer_is_refused(finished):
    with RunFolder(finished, "run").claimed(), pytest.raises(FatFishError, match="another run is running in it"):
        train(out=finished, resume=True)


def test_a_stored_reference_to_code_needs_trust(tmp_path):
    (source := tmp_path / "bot.py").write_text("play = lambda observation, mask: mask.argmax()", "utf-8")
    run = train(out=tmp_path / "run", opponents=f"{source}:play", **TINY | {"steps": 100})
    with pytest.raises(FatFishError, match="--trust"):
        train(out=run, resume=True)
    assert train(out=run, resume=True, trust=True, steps=600, deals=0).metrics["steps"].max() >= 600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--players 7", "from 2 to 6"),
        ("--players two", "not a list of whole numbers"),
        ("--minutes 1 --steps 5", "not both"),
        ("--minutes nan", "minutes must be a number"),
        ("--opponents gredy", "did you mean 'greedy'"),
        ("--opponents self=0", "at least one share"),
        ("--licences rainbo", "did you mean 'rainbow'"),
        ("--device abacus", "cannot train on device"),
        ("--start greedy", "start must be ppo, td or"),
        ("--start ppo --width 3", "unlike this run"),
        ("--start ppo-v2 --policy mlp", "ppo_v2:TableReader, unlike this run"),
        ("--start ppo-v2 --licence-block false", "licence_block=True, unlike this run"),
        ("--entropy 1,2,3", "one number, or two"),
        ("--resume", "holds no run"),
        ("--ray local", "needs seeds"),
        ("--learning-rate 0,001", "looks like a decimal comma: write 0.001"),
        ("--entropy 2,5e-2", "write 2.5e-2"),
        ("--opponents self=0,8,greedy=0,2", "decimal comma"),
        ("--seeds 1,000", "write one as 1000"),
        ("--seeds 0,1 --start greedy", "start must be ppo, td or"),
        ("--seeds 0,1 --start ppo --policy mlp", "start has the policy scorer, unlike this run"),
        ("--seeds 0,1 --device abacus", "cannot train on device"),
        ("--deals 10000000000000", "deals must be a whole number from 0 to"),
        ("--policy scoer", "did you mean 'scorer'"),
        ("--optimiser adamm", "did you mean 'adam'"),
        ("--optimiser adam?moment=1", "unexpected keyword argument 'moment'"),
        ("--curve-opponent pop", "did you mean 'ppo'"),
        ("--magnet greedy", "needs the weight of its penalty"),
        ("--kl 1 --magnet search", "must have evaluate(view) or probabilities(view)"),
        ("--algorithm po", "did you mean 'ppo'"),
        ("--gamma 1.5", "gamma must be a number from 0 to 1"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(tmp_path, capsys, arguments, message):
    assert main(["train", "--out", str(tmp_path / "run"), *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_the_number_of_threads_changes_no_weight(tmp_path, monkeypatch):
    usual, found = torch.get_num_threads(), []
    for threads in (1, 3):
        monkeypatch.setenv("FATFISH_THREADS", str(threads))
        torch.set_num_threads(threads)
        try:
            found.append(weights(train(out=tmp_path / str(threads), **TINY | {"width": 64, "steps": 500}).folder))
            assert torch.get_num_threads() == threads
        finally:
            torch.set_num_threads(usual)
    assert found[0] == found[1]


def test_seeds_that_had_not_begun_resume_with_the_same_settings(tmp_path, monkeypatch):
    at_rollout(monkeypatch, 1, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path, seeds=[0, 1], **TINY | {"steps": 500})
    train(out=tmp_path, resume=True, deals=0, progress=False)
    first, second = (read_run(tmp_path / f"seed-{seed}").config for seed in (0, 1))
    assert replace(first, seed=1) == second


def test_a_resume_spares_what_it_cannot_continue(tmp_path, finished):
    (tmp_path / "metrics.csv").write_text("mine", "ascii")
    with pytest.raises(FatFishError, match="holds no run"):
        train(out=tmp_path, seeds=[0], resume=True)
    folder = shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns("resume.*"))
    with pytest.raises(FatFishError, match="--start"):
        train(out=folder, resume=True)
    assert weights(folder) == weights(finished)


def test_a_start_brings_its_policy_before_the_licence_block_is_judged(tmp_path):
    settings = TINY | {"steps": 100, "licence_block": False}
    first = train(out=tmp_path / "first", policy="mlp", **settings)
    network = train(out=tmp_path / "second", start=first, **settings).agent.network
    assert (network.policy, network.licence_block) == ("mlp", False)


def test_a_run_stands_for_its_folder(tmp_path):
    run = train(out=tmp_path / "first", **TINY | {"steps": 100})
    assert match(run, deals=2, progress=False).agent == str(run.folder)
    train(out=tmp_path / "second", start=run, opponents={run: 1}, **TINY | {"steps": 100})
    assert read_run(tmp_path / "second").config.start == str(run.folder)


def test_exploit_finds_the_weakness_of_greedy(tmp_path):
    result = exploit("greedy", out=tmp_path, **TINY | {"steps": 30_000, "rollout": 2000, "width": 32, "deals": 300})
    assert result.gain_interval[1] > result.gain > result.gain_interval[0] > 0.1
    assert "lower bound" in str(result)
    assert result.to_dict()["gain"] == result.match.win_rate - 0.5
    assert exploit("greedy", out=tmp_path, resume=True, deals=300, progress=False) == result
    with pytest.raises(FatFishError, match="opponents changed from 'greedy"):
        exploit("random", out=tmp_path, resume=True)
