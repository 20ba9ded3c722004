import pickle
from collections import Counter

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from env_helpers import expected_return, legal_actions
from fatfish_env import FatFishError, Game, Rules, parallel_env


def choose(infos, rng):
    return {agent: legal_actions(info["action_mask"], rng) for agent, info in infos.items()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"players": 2}, {"players": 6, "licences": 6}, {"rules": "tiny"}])
def test_the_checkers_pass(options):
    parallel_api_test(parallel_env(**options), num_cycles=200)
    parallel_seed_test(lambda: parallel_env(**options), num_cycles=20)


def test_it_is_the_game_of_its_seed_whatever_the_seats_off_turn_do(rules, rng):
    env, game, sums = parallel_env(rules), Game(rules, seed=3), Counter()
    observations, infos = env.reset(seed=3)
    while env.agents:
        for seat, agent in enumerate(env.possible_agents):
            np.testing.assert_array_equal(observations[agent], game.observe(seat))
            assert infos[agent]["on_turn"] is (seat == game.current_player)
            legal = game.legal_actions() if seat == game.current_player else [12]
            assert np.flatnonzero(infos[agent]["action_mask"]).tolist() == legal
        on_turn, action = env.possible_agents[game.current_player], rng.choice(game.legal_actions())
        game.step(action)
        others = dict(zip(env.agents, [None, 99, 0], strict=False))
        observations, rewards, terminated, truncated, infos = env.step(others | {on_turn: action})
        assert terminated == dict.fromkeys(env.possible_agents, game.done) and not any(truncated.values())
        sums.update(rewards)
    for seat, agent in enumerate(env.possible_agents):
        assert sums[agent] == pytest.approx(expected_return(game.scores, seat, "margin"), abs=1e-4)
        assert (infos[agent]["scores"].tolist(), infos[agent]["win_share"]) == (game.scores, game.win_shares[seat])
    with pytest.raises(FatFishError, match="call reset"):
        env.step({})


@pytest.mark.parametrize("actions", [{}, {"player_1": 0}, {"player_0": 13}, {"player_0": 0, "player_9": 0}, [0, 0]])
def test_bad_actions_change_nothing(actions, rng):
    env = parallel_env(Rules(2))
    legal = choose(env.reset(seed=0)[1], rng)
    twin = pickle.loads(pickle.dumps(env))
    with pytest.raises(FatFishError, match=r"action|unknown agent"):
        env.step(actions)
    np.testing.assert_equal(env.step(legal), twin.step(legal))


def test_supersuit_stacks_its_frames(rng):
    supersuit = pytest.importorskip("supersuit")
    plain, stacked = parallel_env(players=3), supersuit.frame_stack_v1(parallel_env(players=3), 3)
    first, infos = plain.reset(seed=0)
    stacked.reset(seed=0)
    frames = [first["player_1"]]
    while plain.agents:
        actions = choose(infos, rng)
        frames.append(plain.step(actions)[0]["player_1"])
        observations, _, _, _, infos = stacked.step(actions)
        np.testing.assert_array_equal(observations["player_1"].reshape(3, -1)[-len(frames[-3:]) :], frames[-3:])
    assert not stacked.agents and len(frames) > 36


def test_supersuit_flattens_it_and_marks_its_agents():
    supersuit = pytest.importorskip("supersuit")
    env = supersuit.agent_indicator_v0(supersuit.flatten_v0(parallel_env(players=3)))
    observations, infos = env.reset(seed=0)
    assert observations["player_1"][-3:].nonzero()[0].tolist() == [1] and infos["player_0"]["action_mask"][:12].any()


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_it_is_in_pettingzoo_s_registry():
    assert isinstance(pettingzoo.make("parallel", "FatFish-v0", players=3), pettingzoo.ParallelEnv)
