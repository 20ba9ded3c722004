"""`SelfPlayEnv` is the plain loop over `Games`, in one call."""

import copy
import pickle

import numpy as np
import pytest
from scipy.stats import chisquare

from fatfish_env import ActionError, ArgumentError, Game, Games, IllegalActionError, Rules
from fatfish_env.envs.selfplay import SelfPlayEnv
from helpers import ENGINES, midgame, some_actions


def as_bytes(step):
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in vars(step).items()}


@pytest.mark.parametrize(("reward", "copies"), [("margin", False), ("win", True)])
def test_it_is_the_loop_over_games(engine, rules, rng, reward, copies):
    env = SelfPlayEnv(16, rules, seed=3, engine=engine, reward=reward, copy=copies)
    games, step = Games(rules, 16, seed=3, reward=reward), env.reset()
    assert not (step.rewards.any() or step.done.any() or step.final_scores.any())
    for _ in range(midgame(rules) + 15):
        assert step.observation.tobytes() == games.observe().tobytes()
        assert (step.action_mask == games.action_mask()).all()
        assert step.seat.tolist() == games.current_player.tolist() == env.view().seat.tolist()
        actions = some_actions(games, rng, 0.03)
        step = env.step(actions)
        assert step.rewards.tobytes() == games.step(actions).tobytes()
        assert step.done.tolist() == games.done.tolist()
        assert (step.final_scores == games.scores * games.done[:, None]).all()
        games.reset(games.done)
    assert games.episode.any()
    assert env.games.records() == games.records()


def test_results_depend_neither_on_threads_nor_on_the_engine(monkeypatch):
    results = []
    for engine, threads in [("numpy", "1"), ("numba", "1"), ("numba", "2"), ("numba", "5")]:
        monkeypatch.setenv("FATFISH_THREADS", threads)
        env, rng = SelfPlayEnv(6001, "small", licences=2, seed=0, engine=engine), np.random.default_rng(0)
        results.append([as_bytes(env.reset()), *(as_bytes(env.step(env.random_actions(rng))) for _ in range(10))])
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("copies", [True, False])
def test_arrays_are_reused_only_on_request(copies, rng):
    env = SelfPlayEnv(4, seed=0, copy=copies)
    first, second = env.reset(), env.step(env.random_actions(rng))
    for name, array in vars(first).items():
        assert np.shares_memory(array, getattr(second, name)) != copies


def test_random_actions_are_legal_and_uniform_whatever_was_done_to_the_mask(rng):
    env = SelfPlayEnv(3, seed=0)
    env.reset().action_mask[:] = False
    drawn = np.array([env.random_actions(rng) for _ in range(2000)])
    for actions, mask in zip(drawn.T, env.games.action_mask(), strict=True):
        counts = np.bincount(actions, minlength=13)
        assert not counts[~mask].any()
        assert chisquare(counts[mask]).pvalue > 1e-3


def test_a_seed_starts_again_and_no_seed_goes_on(rng):
    env = SelfPlayEnv(4, players=3, seed=7)
    first = as_bytes(env.reset())
    env.step(env.random_actions(rng))
    assert as_bytes(env.reset()) != first
    assert env.games.episode.tolist() == [1] * 4
    assert as_bytes(env.reset(seed=7)) == first


@pytest.mark.parametrize("engine", ENGINES)
def test_bad_input_changes_no_game(engine, rng):
    env = SelfPlayEnv(3, seed=0, engine=engine, illegal="raise", copy=False)
    for call in (lambda: env.step([0, 0, 0]), lambda: env.random_actions(rng)):
        with pytest.raises(ActionError, match=r"call reset\(\) first"):
            call()
    step = env.reset()
    legal, before = env.random_actions(rng).tolist(), (as_bytes(step), env.games.records())
    for actions in (legal[:2], [legal], [*legal[:2], 13], [*legal[:2], -1], [*legal[:2], 256], [0.0] * 3, None):
        with pytest.raises(ActionError):
            env.step(actions)
    with pytest.raises(IllegalActionError, match="in game 2"):
        env.step([*legal[:2], 12])
    with pytest.raises(ArgumentError, match="seed"):
        env.reset(seed=-1)
    assert (as_bytes(step), env.games.records()) == before


@pytest.mark.parametrize(
    ("count", "options", "message"), [(10**12, {}, "memory"), (0, {}, "num_envs"), (1, {"copy": "no"}, "copy")]
)
def test_bad_arguments_are_named(count, options, message):
    with pytest.raises(ArgumentError, match=message):
        SelfPlayEnv(count, **options)


def test_a_setting_cannot_be_changed_without_effect():
    env = SelfPlayEnv(1, reward="win")
    with pytest.raises(ArgumentError, match="reward cannot be changed"):
        env.reward = "score"


def test_copies_play_on_alike_even_from_read_only_memory(rng):
    env, buffers = SelfPlayEnv(5, "tiny", seed=0, copy=False), []
    env.reset()
    pickled = pickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    twins = copy.deepcopy(env), pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])
    for _ in range(8):
        actions = env.random_actions(rng)
        assert [as_bytes(twin.step(actions)) for twin in twins] == [as_bytes(env.step(actions))] * 2


def test_a_table_is_drawn_without_the_other_hands():
    env = SelfPlayEnv(2, Rules(2), seed=0, render_mode="ansi")
    env.reset()
    game = Game.from_games(env.games, 1)
    own, other = (" ".join(map(str, game.hand(seat))) for seat in (0, 1))
    assert (own in env.render()[1], other in env.render()[1], other in str(game)) == (True, False, True)
