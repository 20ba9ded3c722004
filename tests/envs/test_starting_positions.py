"""Environments of one game start from a position."""

import numpy as np
import pytest

from env_helpers import Diarist, episode, first_legal
from fatfish_env import FatFishError, Game, Rules, aec_env, parallel_env
from fatfish_env.envs.single import FatFishEnv

RULES = Rules(3, licences=2)


@pytest.fixture
def position(rng):
    game = Game(RULES, seed=4)
    while game.current_player != 1 or not game.scores[1]:
        game.step(rng.choice(game.legal_actions()))
    return game


@pytest.mark.parametrize("make", [FatFishEnv, aec_env, parallel_env])
def test_it_starts_at_the_position_and_then_goes_on_with_its_seed_s_deals(make, position):
    env, plain = make(RULES, reward="score"), Game(RULES, seed=1)
    env.reset(seed=1, options={"position": position.to_text()})
    assert env.game.to_text() == position.to_text() and env.reward == "score"
    env.reset()
    plain.reset()
    assert env.game.deck == plain.deck


def test_the_learner_takes_the_seat_on_turn_and_is_paid_for_what_follows(position):
    env = FatFishEnv(RULES, reward="score")
    observation, info = env.reset(options={"position": position.to_text()})
    seat, paid = position.current_player, 0
    assert info["seat"] == seat and position.scores[seat] != 0
    np.testing.assert_array_equal(observation, position.observe())
    while "scores" not in info:
        _, reward, _, _, info = env.step(info["action_mask"].argmax())
        paid += reward
    assert paid == pytest.approx((info["scores"][seat] - position.scores[seat]) / 10, abs=1e-4)


def test_opponents_play_up_to_a_fixed_seat(position):
    seat = (position.current_player + 1) % 3
    env = FatFishEnv(RULES, seat=seat, opponents=first_legal)
    env.reset(options={"position": position.to_text()})
    while position.current_player != seat:
        position.step(position.legal_actions()[0])
    assert env.game.to_text() == position.to_text()


def test_the_aec_agent_on_turn_is_selected(position):
    env = aec_env(RULES)
    env.reset(options={"position": position.to_text()})
    assert env.agent_selection == f"player_{position.current_player}" != "player_0"


def test_an_opponent_s_memory_does_not_carry_over_between_a_position_and_a_deal():
    env = FatFishEnv(players=2, seat=1, opponents=(agent := Diarist()))
    episode(env, 0)
    env.reset(options={"position": Game(Rules(2), seed=1).to_text()})
    env.reset()
    assert len(agent.spawned) == 3


def test_a_position_that_cannot_be_played_is_refused_and_the_game_goes_on():
    env, game, texts = FatFishEnv("tiny", seat=0), Game(Rules.tiny(), seed=0), {}
    env.reset(seed=0)
    before = env.game.to_text()
    while not game.done:
        if not game.hand(0):
            texts["no card left"] = game.to_text()
        game.step(game.legal_actions()[0])
    texts |= {"is over": game.to_text(), "position has players=4": Game(seed=0).to_text(), "cannot read": "fatfish 1"}
    assert len(texts) == 4
    for message, text in texts.items():
        with pytest.raises(FatFishError, match=message):
            env.reset(seed=5, options={"position": text})
    assert (env.game.to_text(), env.np_random_seed) == (before, 0)
    env.step(env.game.legal_actions()[0])
