"""`train(algorithm="td")` learns, repeats, resumes and refuses what does not apply to it."""

import numpy as np
import pytest

from fatfish_agents import match, train
from fatfish_env import Rules, make_agent
from fatfish_env.errors import FatFishError
from helpers import SMALL_RULES

QUICK = {"algorithm": "td", "width": 64, "deals": 0, "points": 2, "progress": False}


def assert_same_weights(first, second):
    for name, array in first.agent.weights.items():
        np.testing.assert_array_equal(array, second.agent.weights[name], err_msg=name)


def test_it_learns_to_beat_greedy(tmp_path):
    result = train(players=2, steps=100_000, rollout=1000, out=tmp_path, **QUICK)
    assert result.metrics["steps"].tolist() == [50_000, 100_000]
    assert match(tmp_path, "greedy", players=2, deals=300, progress=False).win_rate > 0.75
    assert np.abs(result.agent.weights["log_likelihoods"]).max() > 0.05


def test_a_seed_repeats_a_run_on_any_rules_also_across_a_resume(tmp_path):
    settings = {"rules": [Rules(3, licences=3), *SMALL_RULES], "steps": 6000, "rollout": 200, **QUICK}
    whole = train(out=tmp_path / "whole", **settings)
    stopped = train(out=tmp_path / "parts", callback=lambda metrics, agent: False, **settings)
    assert stopped.metrics["steps"].tolist() == [3000]
    assert_same_weights(whole, train(out=tmp_path / "parts", resume=True, deals=0, progress=False))
    other = train(out=tmp_path / "other", seed=1, **settings)
    assert not np.array_equal(whole.agent.weights["heads"], other.agent.weights["heads"])


def test_workers_share_a_run(tmp_path):
    settings = {"rules": "small", "steps": 3001, "rollout": 500, **QUICK}
    shared = train(workers=2, out=tmp_path / "two", **settings)
    assert shared.metrics["steps"].iloc[-1] == 3001
    alone = train(out=tmp_path / "one", **settings)
    assert not np.array_equal(shared.agent.weights["heads"], alone.agent.weights["heads"])


def test_it_trains_on_from_the_shipped_network(tmp_path):
    settings = QUICK | {"width": None, "start": "td", "steps": 100, "learning_rate": 1e-6}
    trained = train(out=tmp_path, **settings).agent.weights["first"]
    assert 0 < np.abs(trained - make_agent("td").weights["first"]).max() < 1e-5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"entropy": 0.1}, "entropy is for the algorithm ppo, not td"),
        ({"policy": "mlp"}, "policy is for the algorithm ppo, not td"),
        ({"algorithm": "ppo", "td_lambda": 0.3}, "td_lambda is for the algorithm td, not ppo"),
        ({"width": 100}, "multiple of 64"),
        ({"start": "ppo"}, "network for the algorithm ppo"),
        ({"start": "td"}, "start has the width 128"),
        ({"algorithm": "ppo", "start": "td"}, "network for the algorithm td"),
    ],
)
def test_what_does_not_apply_is_refused_before_anything_is_written(settings, message, tmp_path):
    with pytest.raises(FatFishError, match=message):
        train(out=tmp_path / "run", steps=100, **QUICK | settings)
    assert not (tmp_path / "run").exists()
