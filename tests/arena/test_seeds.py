"""Matches and comparisons of agents with several training seeds."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy import stats

from fatfish_agents import AgentFailure, compare, match, read_result, train
from fatfish_agents.cli import main
from fatfish_agents.networks.checkpoint import MODELS
from fatfish_env import FatFishError, make_agent

OPTIONS = {"players": 2, "deals": 200, "block_size": 200, "progress": False}


class Sloppy:
    """Plays like `heuristic`, apart from a share of random actions."""

    def __init__(self, share):
        self.share, self.name = share, f"sloppy {share}"
        self.good, self.bad = make_agent("heuristic"), make_agent("random")

    def act(self, view, rng):
        return np.where(rng.random(len(view)) < self.share, self.bad.act(view, rng), self.good.act(view, rng))


def seeds(*shares):
    return [Sloppy(share) for share in shares]


def add_noise(folder, seed):
    rng, file = np.random.default_rng(seed), folder / "model.safetensors"
    save_file(
        {name: each + rng.normal(0, 0.02, each.shape).astype("f4") for name, each in load_file(file).items()}, file
    )


@pytest.fixture
def folder(tmp_path):
    for seed in (0, 2, 10):
        add_noise(shutil.copytree(MODELS / "ppo-v1", tmp_path / "run" / f"seed-{seed}"), seed)
    return tmp_path / "run"


def test_a_matchs_intervals_are_students_over_the_seeds():
    result = match(seeds(0, 0.2, 0.5), **OPTIONS)
    assert result.deals == 600 and [seed.deals for seed in result.seeds] == [200] * 3
    for name in ("win_rate", "margin", "score"):
        values = [getattr(seed, name) for seed in result.seeds]
        expected = np.array(stats.ttest_1samp(values, 0).confidence_interval())
        assert getattr(result, name) == pytest.approx(np.mean(values))
        assert getattr(result, f"{name}_interval") == pytest.approx(
            expected.clip(0, 1) if name == "win_rate" else expected
        )
    assert result.opponent_figures.margin_interval == pytest.approx(-np.array(result.margin_interval)[::-1])
    assert "has 3 seeds, and the intervals cover their spread too" in str(result)


def test_equal_training_is_not_told_apart_although_single_seeds_are():
    first, second = seeds(0, 0.1, 0.4), seeds(0.3, 0.05, 0.25, 0.2)
    assert compare(first[0], second[0], **OPTIONS).difference_interval[0] > 0
    result = compare(first, second, **OPTIONS)
    assert result.difference_interval[0] < 0 < result.difference_interval[1] and "do not show" in str(result)
    margins = ([seed.margin for seed in side.seeds] for side in (result.first, result.second))
    low, high = stats.ttest_ind(*margins, equal_var=False).confidence_interval()
    assert result.margin_difference == pytest.approx((low + high) / 2)
    assert np.ptp(result.margin_difference_interval) == pytest.approx(high - low, rel=0.25)
    assert compare(seeds(0, 0.02, 0.04), seeds(0.5, 0.55, 0.6), **OPTIONS).difference_interval[0] > 0


def test_the_opponents_seeds_widen_the_intervals_too():
    alike, varied = (match("heuristic", seeds(*shares), **OPTIONS) for shares in [(0.3, 0.3, 0.3), (0, 0.3, 0.9)])
    assert np.ptp(varied.margin_interval) > 3 * np.ptp(alike.margin_interval)
    assert len(compare("heuristic", "greedy", against=seeds(0, 1), **OPTIONS).opponent_figures.seeds) == 2


def test_a_comparisons_opponent_counts_each_deal_once():
    """Both agents play the same games here, so the second match can add no certainty."""
    twice = compare("heuristic", "heuristic", against=seeds(0.3, 0.3), **OPTIONS).opponent_figures
    once = match("heuristic", seeds(0.3, 0.3), **OPTIONS).opponent_figures
    for found, expected in zip((twice, *twice.seeds), (once, *once.seeds), strict=True):
        assert (found.deals, found.games) == (expected.deals, 2 * expected.games)
        assert found.win_rate_interval == pytest.approx(expected.win_rate_interval)
        assert found.margin_interval == pytest.approx(expected.margin_interval)


def test_seeds_whose_training_was_interrupted_are_refused_until_it_is_finished(tmp_path):
    def interrupt_the_second_seed(metrics, agent):
        if (tmp_path / "seed-1" / "model.json").exists():
            raise KeyboardInterrupt

    tiny = {"rules": "tiny", "policy": "mlp", "steps": 400, "rollout": 200, "width": 4, "points": 2}
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path, seeds=[0, 1], callback=interrupt_the_second_seed, deals=0, progress=False, **tiny)
    with pytest.raises(FatFishError, match=r"has not finished.*--resume"):
        match(tmp_path, rules="tiny", deals=2, progress=False)
    train(out=tmp_path, resume=True, deals=0, progress=False)
    assert len(match(tmp_path, rules="tiny", deals=2, progress=False).seeds) == 2


def test_seeds_cannot_share_one_models_statistics(folder):
    with pytest.raises(FatFishError, match="vec_normalize fits one model"):
        match(f"{folder}?vec_normalize=stats.pkl", **OPTIONS)


def test_a_folder_of_seeds_is_played_saved_and_resumed(folder, tmp_path, capsys):
    out, single = tmp_path / "out", match(folder / "seed-2", deals=2, progress=False)
    assert main(["compare", f"{folder}?temperature=0.5", "ppo", "--deals", "4", "--out", str(out)]) == 0
    text, result = capsys.readouterr().out, read_result(out)
    assert [seed.agent for seed in result.first.seeds] == [f"{folder}/seed-{n}?temperature=0.5" for n in (0, 2, 10)]
    hashes = [each.weights for each in (*result.first.seeds, result.second)]
    assert hashes[1] == single.weights and len(set(hashes)) == 4 and all(each in text for each in hashes)
    (out / "blocks.jsonl").write_bytes(b"".join((out / "blocks.jsonl").read_bytes().splitlines(keepends=True)[:4]))
    assert compare(out=out, resume=True, progress=False) == result
    add_noise(folder / "seed-10", 1)
    with pytest.raises(FatFishError, match=r"\(weights\) changed"):
        compare(out=out, resume=True)


def test_a_result_for_single_checkpoints_says_so(folder):
    result = compare(folder / "seed-0", "random", **OPTIONS)
    assert f"With these weights, {folder / 'seed-0'} wins more often" in str(result)
    assert all("about these checkpoints alone" in text for text in (str(result), result._repr_html_()))
    assert result.to_dict()["first"]["weights"] == result.first.weights is not None
    assert "checkpoint" not in str(match(folder, deals=2, progress=False)) + str(match("greedy", progress=False))


def test_what_seeds_cannot_do_is_refused_before_any_work(tmp_path):
    for option, value in {"record": tmp_path / "games.jsonl", "until_precision": 0.01}.items():
        with pytest.raises(FatFishError, match=f"{option} takes single agents"):
            match(["greedy", "random"], out=tmp_path / "out", **{option: value})
    assert not list(tmp_path.iterdir())


def test_a_failure_that_leaves_a_seed_unplayed_bounds_nothing():
    with pytest.raises(AgentFailure) as caught:
        match(["greedy", lambda observation, mask: 13], **OPTIONS)
    assert caught.value.partial.win_rate_interval == (0, 1) and "unbounded" in str(caught.value.partial)
