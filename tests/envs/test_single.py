import copy
import pickle
import random
import warnings
from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from env_helpers import Diarist, episode, expected_return, first_legal
from fatfish_env import FatFishError, Game, Rules, observation_layout
from fatfish_env.envs.single import FatFishEnv


@pytest.mark.parametrize("options", [{"players": 2}, {"players": 6, "licences": 6}, {"engine": "numpy"}])
def test_check_env_passes_without_a_warning(options):
    env = gymnasium.make("fatfish_env:FatFish-v0", **options).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_rewards_sum_to_the_result(rules, reward):
    env = FatFishEnv(rules, reward=reward)
    for seed in range(4):
        steps = episode(env, seed, mistakes=0.1)
        assert env.game.done
        assert sum(step.reward for step in steps) == pytest.approx(
            expected_return(env.game.scores, env.seat, reward), abs=1e-4
        )
        assert all(step.observation in env.observation_space for step in steps)
        assert steps[-1].info["scores"].tolist() == env.game.scores
        assert steps[-1].info["win_share"] == env.game.win_shares[env.seat]


def test_what_happens_before_the_first_move_is_paid_with_it():
    env, early = FatFishEnv(players=6, seat=5), 0
    for seed in range(10):
        _, info = env.reset(seed=seed)
        early += any(env.game.scores)
        reward = env.step(info["action_mask"].argmax())[1]
        assert reward == pytest.approx(expected_return(env.game.scores, 5, "margin"), abs=1e-5)
    assert early


def test_results_have_the_types_that_libraries_expect():
    env = gymnasium.make("fatfish_env:FatFish-v0")
    _, info = env.reset(seed=0)
    _, reward, terminated, truncated, info = env.step(env.action_space.sample(info["action_mask"]))
    assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
    assert info["action_mask"].dtype == np.int8
    masks = env.get_wrapper_attr("action_masks")()
    assert masks.dtype == bool
    assert np.flatnonzero(masks).tolist() == np.flatnonzero(info["action_mask"]).tolist()
    assert np.flatnonzero(masks).tolist() == env.unwrapped.game.legal_actions()


def test_arrays_are_fresh():
    steps = episode(FatFishEnv(), 0)
    for arrays in ([step.observation for step in steps], [step.info["action_mask"] for step in steps]):
        assert not any(np.shares_memory(one, next_one) for one, next_one in pairwise(arrays))


def test_a_seed_fixes_deals_seats_and_opponents_and_touches_no_global_state():
    before = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    one, other = FatFishEnv(opponents="random"), FatFishEnv(opponents="random")
    episode(other, 99)
    for seed in (3, None, None):
        np.testing.assert_equal(episode(one, seed), episode(other, seed))
    assert before == (random.getstate(), pickle.dumps(np.random.get_state()))  # noqa: NPY002


def test_the_deals_are_those_of_a_game_with_the_same_seed():
    env, game = FatFishEnv(), Game(seed=5)
    env.reset(seed=5)
    assert env.game.deck == game.deck
    env.reset()
    game.reset()
    assert env.game.deck == game.deck


def test_the_seat_is_drawn_unless_it_is_given():
    for seat, expected in ((None, {0, 1, 2}), (1, {1})):
        env = FatFishEnv(players=3, seat=seat)
        assert {env.reset(seed=0 if turn == 0 else None)[1]["seat"] for turn in range(30)} == expected
        assert env.game.current_player == env.seat


def test_infos_and_observations_show_no_hidden_card():
    env = FatFishEnv(players=3, opponents=first_legal)
    observation, info = env.reset(seed=0)
    assert set(info) == {"action_mask", "seat"}
    twin = Game.from_games(env.game.view().sample(np.random.default_rng(0)))
    assert twin.deck != env.game.deck
    np.testing.assert_array_equal(observation, twin.observe())
    np.testing.assert_array_equal(info["action_mask"], twin.action_mask())
    assert all(set(step.info) == set(info) for step in episode(env, 0)[:-1])


def test_opponents_sit_in_playing_order_after_the_learner():
    next_one, last_one = Diarist(), Diarist()
    env = FatFishEnv(players=3, seat=1, opponents=[next_one, last_one])
    for seed in (0, None):
        episode(env, seed)
    for agent, seat in ((next_one, 2), (last_one, 0)):
        (spawned,) = agent.spawned
        assert spawned.seats == {seat}
        assert spawned.ended == [(0, 0), (0, 1)]
        assert not agent.seats


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_go_on_alike_and_apart(duplicate):
    env = gymnasium.make("fatfish_env:FatFish-v0", opponents="random", licences=2)
    env.reset(seed=0)
    env.step(0)
    twin = duplicate(env)
    np.testing.assert_equal([env.step(action) for action in (1, 4, 12)], [twin.step(action) for action in (1, 4, 12)])
    np.testing.assert_equal(env.reset(), twin.reset())


@pytest.mark.parametrize("action", [13, -1, 2.5, None, True, "0", [0, 1], 12])
def test_a_bad_action_changes_nothing(action):
    env = FatFishEnv(players=6, seat=5, illegal="raise")
    env.reset(seed=1)
    twin = copy.deepcopy(env)
    with pytest.raises(FatFishError, match="action"):
        env.step(action)
    legal = env.game.legal_actions()[0]
    np.testing.assert_equal(env.step(legal), twin.step(legal))


def test_a_step_needs_a_game_under_way():
    env = FatFishEnv()
    with pytest.raises(FatFishError, match="call reset"):
        env.step(0)
    episode(env, 0)
    with pytest.raises(FatFishError, match="call reset"):
        env.step(12)


def test_the_learner_does_not_play_on_for_an_opponent_that_failed():
    env = FatFishEnv(players=2, seat=1, opponents=lambda observation, mask: 13)
    with pytest.raises(FatFishError, match="chose 13"):
        env.reset(seed=0)
    with pytest.raises(FatFishError, match="call reset"):
        env.step(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 7}, "from 2 to 6"),
        ({"player": 3}, "did you mean 'players'"),
        ({"seat": 4}, "seat must be a whole number from 0 to 3"),
        ({"opponents": ["greedy", "random"]}, "one agent, or 3"),
        ({"opponents": []}, "one agent, or 3"),
        ({"opponents": "gredy"}, "did you mean 'greedy'"),
        ({"reward": "wins"}, "did you mean 'win'"),
        ({"engine": "jax"}, "unknown engine"),
        ({"render_mode": "svg"}, "unknown render_mode"),
        ({"licence_block": "yes"}, "licence_block"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(FatFishError, match=message):
        FatFishEnv(**options)


@pytest.mark.parametrize(("licences", "block", "has_block"), [(0, None, 0), (2, None, 1), (0, True, 1), (2, False, 0)])
def test_the_licence_block(licences, block, has_block):
    env = FatFishEnv(Rules(3), licences=licences, licence_block=block)
    size = max(part.stop for part in observation_layout(licence_block=bool(has_block)).values())
    assert env.reset(seed=0)[0].shape == env.observation_space.shape == (size,)
    assert env.game.rules == Rules(3, licences=licences)


@pytest.mark.filterwarnings("ignore:`.*` is set to None")  # Minari asks for an author and more
def test_minari_s_collector_records_the_infos_if_their_keys_stay_the_same(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gymnasium.make("fatfish_env:FatFish-v0", rules=Rules(2, licences=1), same_info_keys=True)
    collector = minari.DataCollector(env, record_infos=True)
    steps = episode(collector, 0)
    collector.create_dataset("fatfish/test-v0")
    dataset = minari.load_dataset("fatfish/test-v0")
    (stored,) = dataset
    for key in ("action_mask", "seat", "scores", "win_share"):
        np.testing.assert_array_equal(stored.infos[key], [step.info[key] for step in steps])
    assert stored.infos["scores"][-1].tolist() == env.unwrapped.game.scores
    np.testing.assert_equal(episode(dataset.recover_environment(), 0), steps)
