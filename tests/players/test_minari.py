"""Rollouts as datasets that the real Minari loads."""

from dataclasses import replace

import numpy as np
import pytest

from fatfish_env import ArgumentError, Games, Rollout, Rules, collect, make_agent
from fatfish_env.players.agent import agent_name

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


def opponents_and_reward(env):
    return [agent_name(agent) for agent in env.opponents], env.reward


def test_the_recovered_env_has_the_opponents_and_the_reward_of_the_data():
    reward = {"margin": 0.5, "win": 2}
    rollout = collect(["greedy", "heuristic?licences=false", "random"], Rules(3), games=3, seed=0, reward=reward)
    rollout[rollout.agent == 0].to_minari("own-v0")
    dataset = minari.load_dataset("own-v0")
    assert dataset.env_spec.kwargs["opponents"] == ["heuristic?licences=false", "random"]
    env = dataset.recover_environment().unwrapped
    assert opponents_and_reward(env) == (["heuristic", "random"], reward)
    env.reset(seed=0)
    total, is_over = 0, False
    while not is_over:
        _, paid, is_over, _, info = env.step(env.action_masks().argmax())
        total += paid
    margin = env.game.to_games().margins[0, env.seat]
    assert total == pytest.approx(0.5 * margin / 10 + 2 * (info["win_share"] - 1 / 3), abs=1e-5)


def test_there_is_no_env_where_none_has_played_all_the_episodes():
    record = collect("random", Rules(2), games=1, seed=0).records()[0]
    rollouts = {
        "mixed-v0": collect(["random", "greedy"], Rules(2), games=1, seed=0),
        "object-v0": collect(make_agent("heuristic?licences=false"), Rules(2), games=1, seed=0),
        "code-v0": Rollout.from_records(replace(record, agents=["bot.py:Bot"] * 2)),
    }
    assert [name for name, rollout in rollouts.items() if rollout.to_minari(name).env_spec] == []
    assert Rollout.from_records(record).to_minari("stored-v0").env_spec.kwargs["opponents"] == ["random"]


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
