import copy
import pickle
from collections import Counter

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, seed_test

from env_helpers import expected_return, legal_actions
from fatfish_env import FatFishError, Game, aec_env

# PettingZoo advises against dict observations unless the environment is on a list of its own games.
pytestmark = pytest.mark.filterwarnings("ignore:Observation", "ignore:Action mask numpy array is all zeros")


def play(env, rng):
    """Play to the end, and return all that `last` showed to each agent."""
    seen = []
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        assert not truncated
        assert terminated == env.game.done
        seen.append((agent, observation, reward, info))
        env.step(None if terminated else legal_actions(observation["action_mask"], rng))
    return seen


@pytest.mark.parametrize("players", range(2, 7))
def test_the_checkers_pass(players):
    api_test(aec_env(players=players, licences=players - 2), num_cycles=60)
    seed_test(lambda: aec_env(players=players), num_cycles=20)


@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_every_seat_gets_all_its_rewards_even_after_its_last_card(rules, reward, rng):
    env, sums = aec_env(rules, reward=reward), Counter()
    env.reset(seed=0)
    seen = play(env, rng)
    for agent, _, paid, _ in seen:
        sums[agent] += paid
    for seat, agent in enumerate(env.possible_agents):
        assert sums[agent] == pytest.approx(expected_return(env.game.scores, seat, reward), abs=1e-4)
    during, after = seen[: -rules.players], seen[-rules.players :]
    assert not any(info for *_, info in during)
    assert [info["win_share"] for *_, info in after] == env.game.win_shares
    assert not env.agents


def test_any_seat_can_be_observed():
    env = aec_env(players=3)
    env.reset(seed=0, options={"unknown": 1})
    for seat, agent in enumerate(env.agents):
        seen = env.observe(agent)
        np.testing.assert_array_equal(seen["observation"], env.unwrapped.game.observe(seat))
        assert np.flatnonzero(seen["action_mask"]).tolist() == (env.game.legal_actions() if seat == 0 else [])
        assert seen in env.observation_space(agent)
        assert not any(np.shares_memory(seen[key], env.observe(agent)[key]) for key in seen)
        assert env.observation_space(agent) is env.observation_space(agent)
        assert env.action_space(agent) is env.action_space(agent)
    assert env.state() in env.state_space
    with pytest.raises(FatFishError, match="unknown agent"):
        env.observe("player_3")


def test_the_seed_decides_the_deals():
    env, decks = aec_env(), []
    for seed in (0, None, 1, 0, None):
        env.reset(seed=seed)
        decks.append(tuple(env.game.deck))
    assert decks[:2] == decks[3:]
    assert len(set(decks)) == 3
    assert list(decks[2]) == Game(seed=1).deck


def test_a_reset_among_the_last_steps_leaves_nothing_behind():
    used, fresh = aec_env(), aec_env()
    used.reset(seed=0)
    while not used.game.done:
        used.step(used.game.legal_actions()[0])
    used.step(None)
    for env in (used, fresh):
        env.reset(seed=1)
        assert env._skip_agent_selection is None
    np.testing.assert_equal(*(play(env, np.random.default_rng(0)) for env in (used, fresh)))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_keep_the_running_game(duplicate):
    env = aec_env()
    env.reset(seed=0)
    for _ in range(20):
        env.step(env.game.legal_actions()[0])
    np.testing.assert_equal(*(play(each, np.random.default_rng(0)) for each in (duplicate(env), env)))


@pytest.mark.parametrize("action", [13, -1, 2.5, None])
def test_a_bad_action_changes_nothing(action):
    env = aec_env(players=2)
    with pytest.raises(FatFishError, match="call reset"):
        env.step(0)
    env.reset(seed=0)
    while not env.last()[1]:
        env.step(env.game.legal_actions()[0])
    before = env.last()
    with pytest.raises(FatFishError, match="action"):
        env.step(action)
    np.testing.assert_equal(env.last(), before)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_it_is_in_pettingzoo_s_registry():
    assert pettingzoo.make("aec", "FatFish-v0", players=3).possible_agents == ["player_0", "player_1", "player_2"]
