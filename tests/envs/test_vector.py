import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from env_helpers import ID, Diarist, expected_return, first_legal, legal_actions
from fatfish_env import FatFishError, Games, Rules
from fatfish_env.envs.vector import FatFishVectorEnv


def assert_same_infos(ours, theirs):
    assert set(ours) == set(theirs)
    for key in (key for key in theirs if not key.startswith("_")):
        has = theirs[f"_{key}"]
        np.testing.assert_array_equal(ours[f"_{key}"], has)
        if key == "final_info":
            assert_same_infos(ours[key], theirs[key])
        else:
            assert ours[key].dtype == theirs[key].dtype
            np.testing.assert_equal(list(ours[key][has]), list(theirs[key][has]))


def assert_same_results(ours, theirs):
    for our, their in zip(ours[:-1], theirs[:-1], strict=True):
        assert our.dtype == their.dtype
        np.testing.assert_allclose(our, their, atol=1e-5)
    assert_same_infos(ours[-1], theirs[-1])


def play_to_an_ending(env, rng):
    while not (result := env.step(legal_actions(env.action_masks(), rng)))[2].any():
        pass
    return result


@pytest.mark.parametrize("same_info_keys", [False, True])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_plays_and_resets_exactly_like_sync_vector_env(mode, same_info_keys, rng):
    options = {"players": 3, "licences": 2, "opponents": first_legal, "same_info_keys": same_info_keys}
    native = gymnasium.make_vec(ID, 4, autoreset_mode=mode, **options)
    sync = gymnasium.make_vec(ID, 4, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert isinstance(native, FatFishVectorEnv)
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    assert_same_results(native.reset(seed=[7, 8, 9, 10]), sync.reset(seed=7))
    endings = 0
    for _ in range(70):
        actions = legal_actions(native.action_masks(), rng)
        assert_same_results(result := native.step(actions), sync.step(actions))
        endings += (ended := result[2]).sum()
        if mode == AutoresetMode.DISABLED and ended.any():
            assert_same_results(*(env.reset(options={"reset_mask": ended}) for env in (native, sync)))
    assert endings >= 8
    mask, seeds = np.array([True, False, True, False]), [1, 2, None, 4]
    assert_same_results(*(env.reset(seed=seeds, options={"reset_mask": mask}) for env in (native, sync)))
    assert_same_results(*(env.reset(seed=seeds) for env in (native, sync)))


@pytest.mark.parametrize("mode", ["next_step", "SameStep"])
@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_rewards_sum_to_the_result(mode, reward, rng):
    env = FatFishVectorEnv(16, players=5, licences=3, reward=reward, autoreset_mode=mode)
    env.reset(seed=0)
    sums, endings = np.zeros(16), 0
    for _ in range(50):
        observations, rewards, ended, _, infos = env.step(legal_actions(env.action_masks(), rng))
        assert observations in env.observation_space
        sums += rewards
        results = infos.get("final_info", infos)
        for row in np.flatnonzero(ended):
            expected = expected_return(results["scores"][row], results["seat"][row], reward)
            assert sums[row] == pytest.approx(expected, abs=1e-4)
            sums[row], endings = 0, endings + 1
    assert endings >= 32


def test_the_mode_is_in_each_instance_s_own_metadata():
    envs = {mode: gymnasium.make_vec(ID, 2, autoreset_mode=mode.value) for mode in AutoresetMode}
    assert all(env.metadata["autoreset_mode"] is mode for mode, env in envs.items())
    assert gymnasium.make_vec(ID, 2).metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


def test_one_seed_gives_the_deals_of_a_batch_with_that_seed(engine):
    env = FatFishVectorEnv(4, engine=engine)
    env.reset(seed=0)
    np.testing.assert_array_equal(env.games.decks, decks := Games(Rules(), 4, seed=0).decks)
    mask = np.array([False, True, True, False])
    env.reset(seed=1, options={"reset_mask": mask})
    np.testing.assert_array_equal(env.games.decks, np.where(mask[:, None], Games(Rules(), 4, seed=1).decks, decks))


@pytest.mark.parametrize("seed", [3, [3, 1, 4]])
def test_a_seed_fixes_everything(seed):
    one, other = (FatFishVectorEnv(3, opponents="random") for _ in range(2))
    other.reset()
    np.testing.assert_equal(one.reset(seed=seed), other.reset(seed=seed))
    for step in range(30):
        np.testing.assert_equal(one.step([step % 13] * 3), other.step([step % 13] * 3))
    np.testing.assert_equal(one.reset(), other.reset())


def test_the_action_after_an_ending_is_ignored(rng):
    env = FatFishVectorEnv(4, illegal="raise")
    env.reset(seed=0)
    ended = play_to_an_ending(env, rng)[2]
    _, rewards, terminated, _, _ = env.step(np.where(ended, 999, env.action_masks().argmax(1)))
    assert not rewards[ended].any()
    assert not terminated[ended].any()
    assert (env.games.episode == ended).all()


def test_without_autoreset_a_finished_game_must_be_reset(rng):
    env = FatFishVectorEnv(4, autoreset_mode=AutoresetMode.DISABLED)
    with pytest.raises(FatFishError, match="call reset"):
        env.step([0] * 4)
    with pytest.raises(FatFishError, match="without a reset_mask"):
        env.reset(options={"reset_mask": np.arange(4) == 0})
    env.reset(seed=0)
    play_to_an_ending(env, rng)
    with pytest.raises(FatFishError, match="reset_mask"):
        env.step([0] * 4)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_bad_input_leaves_the_whole_batch_unchanged(mode):
    env = FatFishVectorEnv(3, players=6, illegal="raise", autoreset_mode=mode)
    legal = env.reset(seed=0)[1]["action_mask"].argmax(1)
    twin = pickle.loads(pickle.dumps(env))
    for actions in ([*legal[:2], 13], [*legal[:2], -1], [*legal[:2], 12], legal[:2], legal + 0.5, legal[:, None], None):
        with pytest.raises(FatFishError, match="action"):
            env.step(actions)
    for bad in ({"seed": -1}, {"seed": [1, 2]}, {"seed": [1, 2, 0.5]}, {"options": {"reset_mask": [1, 0, 1]}}):
        with pytest.raises(FatFishError, match=r"seed|reset_mask"):
            env.reset(**bad)
    np.testing.assert_equal(env.step(legal), twin.step(legal))


def test_nothing_that_it_returns_reaches_it(rng):
    env = FatFishVectorEnv(4)
    result = env.reset(seed=0)
    twin = copy.deepcopy(env)
    for _ in range(30):
        for array in (*result[:-1], *result[-1].values()):
            array[:] = 1
        actions = legal_actions(env.action_masks(), rng)
        np.testing.assert_equal(result := env.step(actions), twin.step(actions))


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_opponents_play_in_batches_and_hear_of_each_ending_once(mode, rng):
    agent = Diarist()
    env = FatFishVectorEnv(8, players=3, seat=0, opponents=agent, autoreset_mode=mode)
    env.reset(seed=0)
    endings = sum(env.step(legal_actions(env.action_masks(), rng))[2] for _ in range(45))
    assert sorted(tuple(spawned.seats) for spawned in agent.spawned) == [(1,), (2,)]
    for spawned in agent.spawned:
        assert spawned.largest_batch > 1
        assert sorted(spawned.ended) == [(game, nth) for game in range(8) for nth in range(endings[game])]


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_gymnasium_s_statistics_wrapper_agrees(mode, rng):
    if mode == "same_step" and tuple(map(int, gymnasium.__version__.split(".")[:2])) < (1, 4):
        pytest.skip("the wrapper of Gymnasium 1.2.2 loses each episode's first reward in this mode")
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, 4, autoreset_mode=mode))
    infos, endings = env.reset(seed=0)[1], 0
    while endings < 16:
        infos = env.step(legal_actions(infos["action_mask"], rng))[-1]
        results = infos.get("final_info", infos)
        for row in np.flatnonzero(infos.get("_episode", [])):
            margin = expected_return(results["scores"][row], results["seat"][row], "margin")
            assert infos["episode"]["r"][row] == pytest.approx(margin, abs=1e-4)
            endings += 1


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [(0, {}, "num_envs"), (10**10, {}, "memory"), (2, {"autoreset_mode": "never"}, "unknown autoreset_mode")],
)
def test_bad_options_are_refused_at_once(count, options, message):
    with pytest.raises(FatFishError, match=message):
        FatFishVectorEnv(count, **options)
