"""Every setting of the trainer takes effect, and its outputs never disagree with its weights."""

import errno
import os
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch

from fatfish_agents import exploitability, match, train
from fatfish_agents.cli import main
from fatfish_agents.runs.folder import RunFolder
from fatfish_agents.training.arguments import prepare
from fatfish_env import FatFishError, Games, Rules, make_agent
from helpers import advance
from training_helpers import TINY, weights

QUICK = TINY | {"width": 8, "steps": 500, "points": 2}


class Lowest:
    def __init__(self, takes_last=False):
        self.takes_last, self.calls = takes_last, 0

    def act(self, view, rng):
        self.calls += 1
        masks = view.action_mask()
        return 12 - masks[:, ::-1].argmax(1) if self.takes_last else masks.argmax(1)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return weights(train(out=tmp_path_factory.mktemp("usual"), **QUICK).folder)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"gamma": 0.9},
        {"clip_range": 1e-4},
        {"epochs": 2},
        {"value_weight": 2},
        {"max_grad_norm": 1e-4},
        {"optimiser": torch.optim.SGD},
        {"optimiser": "muon?weight_decay=0"},
    ],
    ids=str,
)
def test_a_setting_changes_the_weights(usual, change, tmp_path):
    assert (weights(train(out=tmp_path, **QUICK | change).folder) != usual) == bool(change)


def test_the_magnet_pulls_the_policy_towards_it(tmp_path, rng):
    view = advance(Games(Rules(2), 200, seed=0), rng, 8).view()
    wanted = make_agent("greedy").probabilities(view)
    agreement = {}
    for kl in (0, 10):
        run = train(out=tmp_path / str(kl), kl=kl, magnet="greedy", epochs=20, **QUICK)
        agreement[kl] = (run.agent.evaluate(view)[0] * (wanted > 0)).sum(1).mean()
    assert agreement[10] > agreement[0] + 0.1
    assert "magnet_kl" in run.metrics


def test_the_past_magnet_holds_the_policy_back(tmp_path):
    settings = QUICK | {"epochs": 20, "rollout": 1000}
    weak, strong = (train(out=tmp_path / str(kl), kl=kl, **settings).metrics["magnet_kl"].max() for kl in (1e-6, 10))
    assert 0 < strong < weak / 5


def test_a_run_whose_magnet_has_no_weight_serves_as_a_config(tmp_path):
    train(out=tmp_path / "first", kl=0, magnet="greedy", **QUICK | {"steps": 50, "points": 1})
    again = prepare(tmp_path / "again", {}, tmp_path / "first", resume=False, trust=False).config
    assert (again.magnet, again.kl) == ("greedy", (0, 0))


def test_a_setting_of_another_algorithm_is_refused(tmp_path):
    with pytest.raises(FatFishError, match="kl is for the algorithm ppo, not td"):
        train(out=tmp_path, algorithm="td", kl=0.1)


def test_a_config_file_gives_the_settings_and_arguments_override_it(usual, tmp_path):
    text = """# as an editor on Windows saves it
        players = 2
        Minutes = 3
        rollout = 400
        minibatch = 128
        width = 4
        learning-rate = [0.004, 1e-4]
        opponents = {self = 3, past = 1}
    """
    (tmp_path / "mine.toml").write_text(text, "utf-8-sig", newline="\r\n")
    options = ["--config", str(tmp_path / "mine.toml"), "--steps", "500", "--width", "8", "--points", "1"]
    assert main(["train", *options, "--deals", "0", "--out", str(tmp_path / "first")]) == 0
    again = train(config=tmp_path / "first" / "run.json", out=tmp_path / "again", deals=0, progress=False)
    assert weights(tmp_path / "first") == weights(again.folder) == usual
    changed = prepare(tmp_path / "new", {"policy": "mlp", "players": 3}, again.folder, resume=False, trust=False).config
    assert (changed.rules, changed.rollout, changed.licence_block) == ((Rules(3),), 400, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("entorpy = 0", "did you mean 'entropy'"),
        ("gamma = 2", "gamma must be a number from 0 to 1"),
        ("steps = ", "not valid TOML"),
        ("", "no settings"),
        ("magnet = 'greedy'", "needs the weight of its penalty"),
        ("policy = 'scoer'", "did you mean 'scorer'"),
        *((f"{name} = 'code.py:Thing'", "--trust") for name in ("policy", "optimiser", "opponents", "curve_opponent")),
        ("start = 'code.py:Thing'", "--trust"),
        ("magnet = 'code.py:Thing'\nkl = 1", "--trust"),
        ("opponents = ['code.py:Thing?a=1,2']", "--trust"),
    ],
)
def test_a_faulty_config_file_is_refused_and_runs_no_code(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    Path("code.py").write_text("open('ran', 'w').close()", "ascii")
    Path("mine.toml").write_text(text, "ascii")
    with pytest.raises(FatFishError, match=message):
        train(config="mine.toml", out="run")
    assert sorted(os.listdir()) == ["code.py", "mine.toml"]


def test_a_resume_shows_no_control_characters(tmp_path):
    opponent = Lowest()
    opponent.name = "red\x1b[31m"
    train(out=tmp_path, **QUICK | {"opponents": opponent, "steps": 50})
    changed = Lowest(takes_last=True)
    changed.name = opponent.name
    for opponents in (None, "greedy", changed):
        with pytest.raises(FatFishError, match="red") as refusal:
            train(out=tmp_path, resume=True, opponents=opponents)
        assert "\x1b" not in str(refusal.value)


def test_a_budget_of_steps_is_met_exactly(tmp_path):
    assert train(out=tmp_path, **QUICK | {"steps": 777}).metrics["steps"].max() == 777


def test_an_object_as_opponent_plays_and_must_be_given_again_to_resume(tmp_path):
    opponent = Lowest()
    train(out=tmp_path, **QUICK | {"opponents": {"self": 1, opponent: 3}})
    assert opponent.calls > 20
    again = {"out": tmp_path, "resume": True, "steps": 700, "deals": 0, "progress": False}
    with pytest.raises(FatFishError, match="give opponents= again"):
        train(**again)
    with pytest.raises(FatFishError, match="Lowest"):
        train(opponents={"self": 1, Lowest(takes_last=True): 3}, **again)
    assert train(opponents={"self": 1, Lowest(): 3}, **again).metrics["steps"].max() == 700


def test_the_curve_is_against_the_chosen_opponent_and_the_callback_gets_each_point(tmp_path):
    opponent, points = Lowest(), []

    def report(metrics, agent):
        points.append((metrics["steps"], agent))

    run = train(out=tmp_path, curve_opponent=opponent, callback=report, **QUICK)
    assert opponent.calls > 20
    assert [steps for steps, _ in points] == run.metrics["steps"].tolist()
    scores = (match(agent, "greedy", deals=20, progress=False).score for agent in (points[-1][1], run))
    assert len(set(scores)) == 1


def test_a_small_game_has_its_exact_exploitability_as_its_curve(tmp_path, real_picture):
    rules = Rules(2, colours=3, copies=(1, 1, 0, 0, 0, 0), cards_each=2, hand_size=2, rows=2, catch_size=3)
    settings = QUICK | {"players": None, "steps": 4000, "rollout": 1500, "curve_opponent": "exact"}
    run = train(out=tmp_path, rules=rules, **settings)
    sampling, likeliest = (exploitability(make_agent(run, temperature=t), rules).exploitability for t in (1, 0))
    assert run.metrics["exploitability"].iloc[-1] == pytest.approx(sampling)
    assert run.metrics["win_rate"].iloc[-1] == pytest.approx(0.5 - likeliest)
    assert sampling < exploitability("random", rules).exploitability
    assert (tmp_path / "curve.png").exists()


def test_an_exact_curve_of_the_printed_game_is_refused_at_once(tmp_path):
    with pytest.raises(FatFishError, match="exact answers stop at"):
        train(out=tmp_path / "run", curve_opponent="exact", **QUICK)
    assert not (tmp_path / "run").exists()


def test_no_evaluation_outlives_its_weights(tmp_path):
    train(out=tmp_path, **QUICK | {"deals": 2})
    assert (tmp_path / "evaluation.csv").exists()
    train(out=tmp_path, resume=True, steps=700, deals=0, progress=False)
    assert not (tmp_path / "evaluation.csv").exists()


def test_the_joint_evaluation_goes_when_one_seed_trains_on(tmp_path):
    train(out=tmp_path, seeds=[0], **QUICK | {"deals": 2})
    assert pd.read_csv(tmp_path / "evaluation.csv")["steps"].tolist() == [500] * 3
    train(out=tmp_path / "seed-0", resume=True, steps=700, deals=0, progress=False)
    assert not (tmp_path / "evaluation.csv").exists()


def test_the_weights_stay_while_their_evaluation_cannot_be_removed(usual, tmp_path):
    train(out=tmp_path, **QUICK)
    (tmp_path / "evaluation.csv").mkdir()
    with pytest.raises(FatFishError, match=r"cannot remove .*evaluation\.csv"):
        train(out=tmp_path, resume=True, steps=700, deals=0, progress=False)
    assert weights(tmp_path) == usual


def test_the_metrics_file_is_only_output(tmp_path):
    before = train(out=tmp_path, **QUICK).metrics["steps"].tolist()
    (tmp_path / "metrics.csv").write_text("steps;win_rate\n13.500;0,5\n", "ascii")
    train(out=tmp_path, resume=True, steps=700, deals=0, progress=False)
    assert pd.read_csv(tmp_path / "metrics.csv")["steps"].tolist() == [*before, 700]


def test_a_csv_that_another_program_holds_open_costs_only_a_warning(usual, tmp_path, monkeypatch):
    def replace(source, target, replace=os.replace):
        if Path(target).suffix == ".csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.warns(UserWarning, match="cannot write .*metrics.csv"):
        train(out=tmp_path, **QUICK)
    assert weights(tmp_path) == usual


def test_seeds_that_were_stopped_during_set_up_all_resume(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "write_outputs", lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            train(out=tmp_path, seeds=[3, 4], **QUICK)
    assert not list(tmp_path.glob("seed-*"))
    assert set(train(out=tmp_path, resume=True, deals=0, progress=False).metrics["seed"]) == {3, 4}
