import pickle
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import VecCheckNan, VecEnv, VecMonitor, VecNormalize

from env_helpers import expected_return, legal_actions
from fatfish_env import FatFishError, Games, Rules, observation_layout, sb3_env


@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_a_row_is_one_seat_for_a_whole_episode_and_resets_in_the_same_step(reward, rng):
    env, layout = sb3_env(8, players=5, reward=reward, seed=0), observation_layout()
    previous, sums, lengths, endings = env.reset(), np.zeros(8), np.zeros(8), 0
    seats = [info["seat"] for info in env.reset_infos]
    for _ in range(50):
        observations, rewards, ended, infos = env.step(legal_actions(get_action_masks(env), rng))
        assert not np.shares_memory(observations, previous)
        assert observations[:, layout["on_turn"].start].all()
        np.testing.assert_array_equal([info["action_mask"] for info in infos], env.action_masks())
        assert env.action_masks().any(1).all()
        previous, sums, lengths = observations, sums + rewards, lengths + 1
        for row, info in enumerate(infos):
            assert seats[row] == info["seat"]
            assert ("terminal_observation" in info) == ended[row]
            seats[row] = env.reset_infos[row]["seat"]
            if ended[row]:
                assert not info["terminal_observation"][layout["cards_left"]].any()
                assert info["terminal_observation"].flags.owndata
                assert info["TimeLimit.truncated"] is False
                expected = pytest.approx(expected_return(info["scores"], info["seat"], reward), abs=1e-4)
                assert (sums[row], info["episode"]["r"], info["episode"]["l"]) == (expected, expected, lengths[row])
                sums[row], lengths[row], endings = 0, 0, endings + 1
    assert endings >= 16


def test_a_seed_waits_for_the_next_reset_and_is_used_once():
    env = sb3_env(4)
    env.reset()
    decks = env.vector_env.games.decks
    assert len(env.seed(3)) == 4
    np.testing.assert_array_equal(env.vector_env.games.decks, decks)
    np.testing.assert_array_equal(first := env.reset(), sb3_env(4, seed=3).reset())
    assert (env.reset() != first).any()


def test_seeding_touches_no_global_state():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    sb3_env(2).seed()
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_attributes_and_methods():
    env = sb3_env(3, players=2)
    env.reset()
    assert isinstance(env, VecEnv)
    assert is_masking_supported(env)
    assert env.get_attr("render_mode") == [None] * 3
    assert env.get_attr("action_space", 1) == [env.action_space]
    assert type(env.env_method("action_masks")) is list
    np.testing.assert_array_equal(env.env_method("action_masks"), env.action_masks())
    np.testing.assert_array_equal(env.env_method("action_masks", indices=[2, 0]), env.action_masks()[[2, 0]])
    for ask in (env.get_attr, env.env_method):
        with pytest.raises(AttributeError):
            ask("no_such_thing")
    with pytest.raises(FatFishError, match="only for all"):
        env.set_attr("note", 1, indices=0)
    env.set_attr("note", 1)
    assert env.get_attr("note") == [1] * 3


def test_a_bad_action_changes_nothing_and_a_pickle_goes_on_alike():
    env = sb3_env(3, seed=0)
    env.reset()
    twin = pickle.loads(pickle.dumps(env))
    with pytest.raises(FatFishError, match="13"):
        env.step(np.array([0, 0, 13]))
    np.testing.assert_equal(env.step(np.zeros(3, int)), twin.step(np.zeros(3, int)))


@pytest.mark.filterwarnings("ignore:The environment is already wrapped with a `Monitor`")
def test_maskable_ppo_trains_through_sb3_s_wrappers_without_a_mistake():
    env = VecNormalize(VecCheckNan(VecMonitor(sb3_env(8, players=2, illegal="raise")), raise_exception=True))
    model = MaskablePPO("MlpPolicy", env, n_steps=32, batch_size=256, n_epochs=1, seed=0, device="cpu").learn(256)
    assert len(model.ep_info_buffer) == len(model.ep_success_buffer) >= 8
    returns, _ = evaluate_policy(model, env, 8, return_episode_rewards=True)
    assert len(returns) == 8


@pytest.mark.filterwarnings("error")
def test_evaluation_sees_the_built_in_monitor_and_so_the_rewards_before_normalising():
    env, scores = VecNormalize(sb3_env(4, players=2, reward="score")), []

    def note(variables, _):
        if variables["done"]:
            scores.append(variables["info"]["scores"][variables["info"]["seat"]] / 10)

    model = MaskablePPO("MlpPolicy", env, n_steps=16, seed=0, device="cpu")
    returns, _ = evaluate_policy(model, env, 4, return_episode_rewards=True, callback=note)
    assert returns == pytest.approx(scores, abs=1e-4) and any(scores)
    assert env.env_is_wrapped(gymnasium.wrappers.TimeLimit) == [False] * 4


def test_the_self_play_example_plays_against_copies_of_the_learner(capsys):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "sb3_selfplay.py")
    env = example["main"](steps=5 * 32 * 4, games=4, deals=4).get_env()
    (old,), _, (new,), _ = env.get_attr("opponents")
    view = Games(Rules(2), 500, seed=0).view()
    assert (old.act(view, np.random.default_rng(0)) != new.act(view, np.random.default_rng(0))).any()
    assert "greedy" in capsys.readouterr().out


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"players": 2}, {"players": 6, "licences": 6}])
def test_sb3_s_check_env_passes_on_the_single_environment(options):
    check_env(gymnasium.make("fatfish_env:FatFish-v0", **options))


def test_texts_are_joined_and_pictures_tiled():
    texts, pictures = (sb3_env(2, seed=0, render_mode=mode) for mode in ("ansi", "rgb_array"))
    texts.reset()
    pictures.reset()
    assert texts.render() == "\n\n".join(texts.vector_env.render())
    assert pictures.render().size == 2 * pictures.get_images()[0].size
