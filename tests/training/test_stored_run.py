"""A run and a checkpoint that version 1 stored must open, play and resume in every later version."""

import shutil

import numpy as np
import pytest

from fatfish_agents import train
from fatfish_agents.training.run import load_state, read_run
from fatfish_env import Games, Rules, make_agent
from helpers import DATA

STORED = DATA / "v1"


def play(agent):
    """Let the agent play some games, and return the scores and the sum of its logits."""
    games, total = Games(Rules(3, licences=6), 4, seed=0), 0.0
    while not games.done.all():
        logits = agent.logits(games.view())
        total += np.abs(logits[games.action_mask() & ~games.done[:, None]]).sum(dtype=float)
        games.step(logits.argmax(1))
    return games.scores.tolist(), total


@pytest.mark.parametrize(
    ("name", "scores", "total"),
    [
        ("run", [[51, 20, 37], [21, 21, 42], [47, 50, 45], [21, 43, 20]], 29.4887),
        ("checkpoint", [[21, 25, 48], [28, 43, 16], [18, 23, 20], [22, 16, 35]], 32.8614),
    ],
)
def test_stored_networks_play_as_they_did(name, scores, total):
    assert play(make_agent(STORED / name)) == (scores, pytest.approx(total, rel=1e-5))


def test_a_stored_run_resumes(tmp_path):
    settings = read_run(STORED / "run").config
    assert settings.rules == (Rules(2), Rules(2, licences=3))
    assert (settings.steps, settings.width, settings.learning_rate) == (600, 2, (0.004, 0.0001))
    run = train(out=shutil.copytree(STORED / "run", tmp_path / "run"), resume=True, steps=1500, deals=0, progress=False)
    assert run.metrics["steps"].tolist()[:2] == [398, 751]
    assert run.metrics["steps"].max() >= 1500


@pytest.mark.parametrize(
    "text",
    [
        "Steps; Seconds; Win rate; Win rate low; Win rate high; Note;\r\n398;0,7;0,25;0,2;0,3;mine;\r\n;;;;;;\r\n",
        "note, steps, seconds, win_rate, win_rate_low, win_rate_high\nmine, 398.0, 0.7, 0.25, 0.2, 0.3\n",
    ],
)
def test_metrics_that_a_spreadsheet_saved_read_like_ours(tmp_path, text):
    shutil.copy(STORED / "run" / "resume.safetensors", tmp_path)
    (tmp_path / "metrics.csv").write_text(text, "utf-8-sig", newline="")
    rates = {"win_rate": 0.25, "win_rate_low": 0.2, "win_rate_high": 0.3}
    assert load_state(tmp_path).metrics == [{"steps": 398, "seconds": 0.7, **rates, "note": "mine"}]


@pytest.mark.parametrize("written", ["1.035", '"1,035"', "1035.0"])
def test_steps_with_a_thousands_mark_are_not_read_as_a_few(tmp_path, written):
    folder = shutil.copytree(DATA / "release-1" / "run", tmp_path / "run")
    text = f"steps,seconds,win_rate,win_rate_low,win_rate_high\n{written},0.7,0.25,0.2,0.3\n"
    (folder / "metrics.csv").write_text(text, "ascii")
    assert load_state(folder).metrics[0]["steps"] == 1035
