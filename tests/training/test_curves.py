"""Learning curves: where their points lie, and their table and plot over runs and seeds."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fatfish_agents import learning_curves, plot_curves, train
from fatfish_agents.training import loop
from fatfish_agents.training.ppo import PPO
from fatfish_env import FatFishError
from training_helpers import TINY, weights

QUICK = TINY | {"width": 4}


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    return train(out=tmp_path_factory.mktemp("seeds"), seeds=[0, 1], **QUICK | {"points": 7, "deals": 2})


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return train(out=tmp_path_factory.mktemp("single"), **QUICK)


def test_seeds_log_at_the_same_steps_and_the_points_change_no_weight(seeds, single):
    by_seed = seeds.metrics.groupby("seed")["steps"].agg(list)
    assert by_seed[0] == by_seed[1] == [143, 286, 429, 572, 715, 858, 1000]
    assert set(seeds.evaluation["seed"]) == {0, 1}
    assert weights(seeds.folder / "seed-0") == weights(single.folder) != weights(seeds.folder / "seed-1")
    assert (seeds.folder / "curve.png").exists()


def test_a_point_measures_the_weights_that_the_run_had_after_that_many_steps(tmp_path, monkeypatch):
    history, measured, iterate = {}, {}, PPO.iterate

    def noting(self, iteration):
        history[round(iteration.progress * 1000)] = self.module["value"].bias.item()
        return iterate(self, iteration)

    def callback(metrics, agent):
        measured[metrics["steps"]] = agent.weights["value.bias"]

    monkeypatch.setattr(PPO, "iterate", noting)
    run = train(out=tmp_path, callback=callback, **QUICK | {"points": 10})
    history[1000] = run.agent.weights["value.bias"]
    assert len(history) > 2
    assert measured == {steps: history[max(at for at in history if at <= steps)] for steps in range(100, 1001, 100)}


def test_several_runs_make_one_table_and_one_plot(seeds, single, tmp_path):
    table = learning_curves({"two": seeds, "$one_": single.folder})
    assert table.groupby(["run", "seed"]).size().to_dict() == {("two", 0): 7, ("two", 1): 7, ("$one_", 0): 2}
    pd.testing.assert_frame_equal(table[seeds.metrics.columns][:14], seeds.metrics)
    assert table["progress"].tolist() == [point / 7 for point in range(1, 8)] * 2 + [0.5, 1]
    (axes,) = plot_curves(table).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["two, 2 seeds", "$one_, one seed"]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), seeds.metrics.groupby("steps")["win_rate"].mean())
    with pytest.raises(FatFishError, match="did you mean 'entropy'"):
        plot_curves([seeds], "entorpy")
    with pytest.raises(FatFishError, match="not a run's metrics"):
        plot_curves(seeds.metrics)
    with pytest.raises(FatFishError, match="holds no run"):
        learning_curves(tmp_path)
    with pytest.raises(FatFishError, match=r"sedes\.json: No such file"):
        learning_curves(seeds.folder / "sedes.json")


def test_under_a_budget_of_minutes_seeds_meet_at_the_same_progress(tmp_path, monkeypatch):
    now, iterate = [0.0], PPO.iterate

    def timed(self, iteration):
        now[0] += (14.001, 10.001)[self.config.seed]
        return iterate(self, iteration)

    monkeypatch.setattr(PPO, "iterate", timed)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    table = learning_curves(train(out=tmp_path, seeds=[0, 1], **QUICK | {"steps": None, "minutes": 1, "points": 3}))
    assert table["seconds"].tolist() == pytest.approx([28, 42, 70, 20, 40, 60], abs=0.02)
    assert table["progress"].tolist() == [1 / 3, 2 / 3, 1] * 2
    (line,) = plot_curves(table, x="progress").axes[0].lines
    np.testing.assert_allclose(line.get_ydata(), table.groupby("progress")["win_rate"].mean())

    slow, fast = (curve for _, curve in table.groupby("seed"))
    (line,) = plot_curves(table).axes[0].lines
    end = slow["steps"].max()
    assert line.get_xdata()[-1] == end < fast["steps"].max()
    expected = (slow["win_rate"].iloc[-1] + np.interp(end, fast["steps"], fast["win_rate"])) / 2
    assert line.get_ydata()[-1] == pytest.approx(expected)


def band(values, metric):
    """Return the ends of the band at one point, for seeds whose win rates are each known to within 0.05."""
    table = pd.DataFrame({"run": "", "opponent": "", "seed": range(len(values)), "steps": 1, metric: values})
    table = table.assign(win_rate_low=table[metric] - 0.05, win_rate_high=table[metric] + 0.05)
    paths = plot_curves(table, metric).axes[0].collections[0].get_paths()
    return sorted({y for path in paths for _, y in path.vertices})


def test_the_band_covers_seeds_and_deals_and_never_claims_certainty():
    assert band([0.6, 0.6, 0.6], "win_rate") == pytest.approx([0.55, 0.65])
    assert band([1, 2, 4], "entropy") == pytest.approx([*stats.ttest_1samp([1, 2, 4], 0).confidence_interval()])
    low, high = band([0.5, 0.6, 0.7], "win_rate")
    assert high - low > 2 * stats.t.ppf(0.975, 2) * 0.1 / 3**0.5
    assert band([0.3, 0.3, 0.3], "entropy") == []


def test_a_callback_that_stops_the_run_gets_the_weights_that_it_judged(tmp_path, single):
    judged = []

    def callback(metrics, agent):
        judged.append(agent.weights)
        return len(judged) < 2

    run = train(out=tmp_path, callback=callback, **QUICK | {"points": 40, "deals": 2})
    assert len(learning_curves(run)) > len(run.metrics) == len(judged) == 2  # The iteration went past that point.
    np.testing.assert_equal(run.agent.weights, judged[-1])
    assert set(run.evaluation["steps"]) == {run.metrics["steps"].iloc[-1]}
    resumed = train(out=tmp_path, resume=True, deals=0, progress=False)
    np.testing.assert_equal(resumed.agent.weights, single.agent.weights)
