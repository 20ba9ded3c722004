"""A setting that is given to a finished environment takes effect or is refused."""

import copy
import gc
import pickle
import weakref

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from env_helpers import ID, Diarist, episode, legal_actions
from fatfish_env import FatFishError, Licence, Rules, SelfPlayEnv, aec_env, parallel_env, sb3_env
from fatfish_env.envs.single import FatFishEnv


class Witness:
    """An opponent that notes each game and episode in which it moves."""

    def __init__(self):
        self.played = set()

    def act(self, view, rng):
        self.played |= set(zip(view.game_id.tolist(), view.episode.tolist(), strict=True))
        return view.action_mask().argmax(1)


def masks_of(env):
    return env.action_masks() if hasattr(env, "action_masks") else np.array(env.call("action_masks"))


def play(env, steps):
    rng = np.random.default_rng(0)
    for _ in range(steps):
        env.step(legal_actions(masks_of(env), rng))


@pytest.mark.parametrize(
    "change",
    [
        lambda env, agent: env.get_wrapper_attr("set_opponents")(agent),
        lambda env, agent: env.set_wrapper_attr("opponents", agent),
        lambda env, agent: setattr(env.unwrapped, "opponents", [agent, agent]),
    ],
)
def test_new_opponents_join_a_single_environment_with_its_next_deal(change):
    old, new = Witness(), Witness()
    env = gymnasium.make(ID, players=3, opponents=old)
    _, info = env.reset(seed=0)
    change(env, new)
    while "scores" not in info:
        info = env.step(info["action_mask"].argmax())[-1]
    episode(env, None)
    assert (old.played, new.played) == ({(0, 0)}, {(0, 1)})
    assert env.get_wrapper_attr("opponents") == [new, new]


BATCHES = {
    "next_step": lambda **options: gymnasium.make_vec(ID, 4, **options),
    "same_step": lambda **options: gymnasium.make_vec(ID, 4, autoreset_mode="same_step", **options),
    "sb3": lambda **options: sb3_env(4, **options),
}


@pytest.mark.parametrize("kind", BATCHES)
@pytest.mark.parametrize("by_attribute", [False, True])
def test_new_opponents_join_each_game_of_a_batch_with_its_own_next_deal(kind, by_attribute):
    old, new = Witness(), Witness()
    env = BATCHES[kind](players=2, opponents=old)
    batch = getattr(env, "vector_env", env)
    batch.reset(seed=0)
    while len(set(batch.games.episode)) == 1:
        play(env, 1)
    episodes = batch.games.episode
    env.set_attr("opponents", new) if by_attribute else env.set_opponents(new)
    play(env, 40)
    assert old.played == {(game, nth) for game in range(4) for nth in range(episodes[game] + 1)}
    assert new.played >= set(enumerate(episodes + 1)) and not new.played & old.played


@pytest.mark.parametrize("kind", ["next_step", "sync", "sb3"])
def test_each_game_may_have_its_own_opponents_and_seat(kind):
    one, other = Witness(), Witness()
    env = gymnasium.make_vec(ID, 4, "sync", players=2) if kind == "sync" else BATCHES[kind](players=2)
    if kind == "sb3":
        env.opponents = one
        env.env_method("set_opponents", other, indices=[1, 3])
        env.set_attr("seat", 1)
        env.set_attr("seat", 0, indices=2)
    else:
        env.set_attr("opponents", [one, other, one, other])
        env.set_attr("seat", [1, 1, 0, 1])
    env.reset()
    assert list(env.get_attr("seat")) == [1, 1, 0, 1]
    assert list(env.get_attr("opponents")) == [[one], [other], [one], [other]]
    play(env, 5)
    games = [{game for game, _ in agent.played} for agent in (one, other)]
    assert games == ([{0}, {0}] if kind == "sync" else [{0, 2}, {1, 3}])


def test_replaced_opponents_keep_their_memory_to_the_end_and_are_then_let_go():
    env, old = BATCHES["same_step"](players=2, seat=0, opponents="random"), Diarist()
    env.set_opponents(old)
    env.reset(seed=0)
    play(env, 5)
    env.set_opponents("greedy")
    play(env, 30)
    (spawned,) = old.spawned
    assert sorted(spawned.ended) == [(game, 0) for game in range(4)]
    env.set_opponents("random")
    left = [weakref.ref(old), weakref.ref(spawned)]
    del old, spawned
    gc.collect(1)
    assert [each() for each in left] == [None, None]


def test_after_a_seed_it_makes_no_difference_when_the_opponents_were_set():
    made, changed = (BATCHES["next_step"](players=3, opponents=pair) for pair in (["random", "greedy"], "greedy"))
    changed.reset(seed=1)
    changed.set_opponents(["random", "greedy"])
    np.testing.assert_equal(made.reset(seed=0), changed.reset(seed=0))
    for step in range(20):
        np.testing.assert_equal(made.step([step % 13] * 4), changed.step([step % 13] * 4))


REFUSED = {
    "players": 3,
    "rules": Rules(3),
    "licences": 2,
    "illegal": "raise",
    "hand_size": 2,
    "reward": "win",
    "engine": "numpy",
    "licence_block": True,
    "seat": 9,
    "opponents": "gredy",
    "render_mode": "svg",
    "autoreset_mode": "disabled",
}


@pytest.mark.parametrize("kind", ["single", *BATCHES])
def test_what_cannot_take_effect_is_refused_and_changes_nothing(kind):
    env, twin = (BATCHES.get(kind, FatFishEnv)(players=2) for _ in range(2))
    for name, value in REFUSED.items():
        if (kind, name) == ("single", "autoreset_mode"):
            continue
        with pytest.raises(FatFishError, match=f"{name}|did you mean 'greedy'"):
            (env.set_wrapper_attr if kind == "single" else env.set_attr)(name, value)
    np.testing.assert_equal(*(getattr(each, "vector_env", each).reset(seed=0) for each in (env, twin)))


@pytest.mark.parametrize("make", [FatFishEnv, aec_env, parallel_env])
def test_settings_read_as_attributes_and_only_drawing_changes(make):
    env = make(players=3, reward="win", licences=1)
    assert (env.reward, env.licence_block, env.engine) == ("win", True, "numba")
    assert {name: getattr(env, name) for name in vars(env.rules)} == vars(Rules(3, licences=1))
    env.reward, env.render_mode = "win", "ansi"
    with pytest.raises(FatFishError, match="new environment with reward="):
        env.reward = "score"
    env.reset()
    assert "row 0" in env.render()


def test_options_of_reset_that_would_be_ignored_are_refused():
    for options in ({"opponents": "random"}, {"reset_mask": [True]}, "text"):
        with pytest.raises(FatFishError, match="option"):
            FatFishEnv().reset(options=options)
    with pytest.raises(FatFishError, match="no option 'position'"):
        gymnasium.make_vec(ID, 2).reset(options={"position": "text"})
    with pytest.raises(FatFishError, match="no option 'position'"):
        sb3_env(2).set_options([{}, {"position": "text"}])
    with pytest.raises(FatFishError, match="one value for each of 2 games"):
        gymnasium.make_vec(ID, 2).set_attr("opponents", ["greedy"] * 3)


OWN = Licence("reds", kind="instant", measure="count", colour="R", at_least=2, points=4)


@pytest.mark.parametrize(
    "options",
    [{"rules": Rules(3, licences=["modest", OWN])}, {"rules": Rules.tiny()}, {"rules": "small"}, {"licences": [OWN]}],
)
def test_a_spec_comes_back_from_json(options):
    for make in (gymnasium.make, gymnasium.make_vec):
        env = make(ID, **options)
        again = make(EnvSpec.from_json(env.spec.to_json()))
        assert again.unwrapped.rules == env.unwrapped.rules
        np.testing.assert_equal(again.reset(seed=0), env.reset(seed=0))


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_unseeded_episodes_repeat_from_np_random_seed(make):
    def played(env, seed):
        action = 12 if make is gymnasium.make else [12]
        return [env.reset(seed=seed), *(env.step(action) for _ in range(9)), env.reset()]

    env, other = (make(ID, opponents="random") for _ in range(2))
    env.np_random.random()
    np.testing.assert_equal(played(env, None), played(other, env.np_random_seed))
    assert make(ID).np_random_seed != env.np_random_seed


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_generator_that_the_user_sets_decides_the_deals(make):
    def first_observation(seed):
        env = make(ID)
        env.np_random = np.random.default_rng(seed)
        return env.reset()[0]

    assert (first_observation(0) == first_observation(0)).all() and (first_observation(0) != first_observation(1)).any()


UNSEEDED = {
    "single": FatFishEnv,
    "vector": lambda: gymnasium.make_vec(ID, 1),
    "sb3": lambda: sb3_env(1),
    "selfplay": lambda: SelfPlayEnv(1),
    "aec": aec_env,
    "parallel": parallel_env,
}


def first_deal(env):
    env.reset()
    env = getattr(env, "vector_env", env)
    return str(env.game.deck if hasattr(env, "game") else env.games.decks)


@pytest.mark.parametrize("kind", UNSEEDED)
def test_copies_of_an_unseeded_environment_play_different_deals(kind):
    env = UNSEEDED[kind]()
    copies = [pickle.loads(pickle.dumps(env)), pickle.loads(pickle.dumps(env)), copy.deepcopy(env), env]
    assert len(set(map(first_deal, copies))) == 4
    assert first_deal(copy.deepcopy(env)) == first_deal(env), "a copy of a running one goes on as it would"


def test_supersuits_copies_play_different_deals():
    supersuit = pytest.importorskip("supersuit")
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(parallel_env(players=2)), 8)
    observations, _ = envs.reset()
    assert len(np.unique(observations[::2], axis=0)) == 8


def test_self_play_pays_a_weighted_reward(engine):
    rewards = ({"margin": 0.5, "win": 2, "score": -1}, "margin", "win", "score")
    envs = [SelfPlayEnv(3, "small", seed=0, reward=reward, engine=engine) for reward in rewards]
    mix, *_ = [env.reset() for env in envs]
    for _ in range(15):
        actions = mix.action_mask.argmax(1)
        mix, margin, win, score = (env.step(actions) for env in envs)
        np.testing.assert_array_equal(mix.rewards, 0.5 * margin.rewards + 2 * win.rewards - score.rewards)
    assert envs[0].games.episode.all() and envs[0].games.records() == envs[1].games.records()
