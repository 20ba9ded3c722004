"""Rollouts as datasets that the real Minari loads."""

import numpy as np
import pytest

from fatfish_env import ArgumentError, Games, Rollout, Rules, collect

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore:.*None:UserWarning")


@pytest.fixture(autouse=True)
def datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def test_minari_loads_one_episode_for_each_seat():
    rules = Rules(3, licences=2)
    rollout = collect("random", rules, games=2, seed=0, reward="score")
    rollout.to_minari("fatfish/random-v0", description="two games")
    dataset = minari.load_dataset("fatfish/random-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (6, len(rollout))
    assert dataset.storage.metadata["description"] == "two games"
    for place, episode in enumerate(dataset):
        game, seat = divmod(place, 3)
        own, final = rollout[(rollout.game == game) & (rollout.seat == seat)], rollout.records()[game].replay()
        np.testing.assert_array_equal(episode.observations, [*own.observation, final.observe(seat)])
        np.testing.assert_array_equal(episode.infos["action_mask"], [*own.mask, final.action_mask()])
        np.testing.assert_array_equal(episode.actions, own.action)
        assert 10 * episode.rewards.sum() == pytest.approx(final.scores[seat], abs=1e-4)
        assert (np.flatnonzero(episode.terminations).tolist(), episode.truncations.any()) == ([len(own) - 1], False)
        assert episode.observations[0] in dataset.observation_space
    env = dataset.recover_environment().unwrapped
    assert env.rules == rules


def test_a_selection_gives_its_seats_and_an_unfinished_game_is_truncated():
    begun = Games(Rules(3), 1, seed=0)
    begun.step(begun.action_mask().argmax(1))
    rollout = Rollout.from_records(collect("random", Rules(2), games=1, seed=0).records() + begun.records())
    finished, unfinished = rollout[rollout.seat == 0].to_minari("mixed-v0")
    assert (finished.terminations[-1], finished.truncations[-1]) == (True, False)
    assert (unfinished.terminations.tolist(), unfinished.truncations.tolist()) == ([False], [True])


def test_a_bad_or_taken_id_is_refused_before_anything_is_written(tmp_path):
    rollout = collect("random", Rules(2), games=1, seed=0)
    for part, name in ((rollout, "no version"), (rollout, "plain"), (rollout[:5], "cut-v0"), (rollout[:0], "empty-v0")):
        with pytest.raises(ArgumentError):
            part.to_minari(name)
    assert not list(tmp_path.iterdir())
    rollout.to_minari("once-v0")
    with pytest.raises(ArgumentError, match="exists"):
        rollout.to_minari("once-v0")
    assert minari.load_dataset("once-v0").total_episodes == 2
