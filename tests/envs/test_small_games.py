"""Every environment plays the smaller games."""

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test

from env_helpers import ID, episode, expected_return, legal_actions
from fatfish_env import Rules, aec_env, sb3_env

KEYWORDS = {"players": 3, "colours": 2, "cards_each": 2, "hand_size": 1, "rows": 1, "catch_size": 3, "licences": 2}
GAMES = pytest.mark.parametrize(
    ("options", "expected"),
    [({"rules": "tiny"}, Rules.tiny()), ({"rules": "small"}, Rules.small()), (KEYWORDS, Rules(**KEYWORDS))],
)


@GAMES
@pytest.mark.filterwarnings("ignore:Observation", "ignore:Action mask numpy array is all zeros")
def test_the_environments_of_one_game(options, expected):
    env, every_seat = gymnasium.make(ID, **options).unwrapped, aec_env(**options)
    check_env(env, skip_render_check=True)
    api_test(every_seat, num_cycles=20)
    assert env.game.rules == every_seat.game.rules == expected
    for seed in range(8):
        steps = episode(env, seed, mistakes=0.2)
        paid = sum(step.reward for step in steps)
        assert paid == pytest.approx(expected_return(env.game.scores, env.seat, "margin"), abs=1e-4)
        assert all(step.observation in env.observation_space for step in steps)


@GAMES
def test_the_batched_environments(options, expected, rng):
    env, endings = sb3_env(16, seed=0, illegal="raise", **options), 0
    env.reset()
    for _ in range(12):
        _, _, ended, infos = env.step(legal_actions(env.action_masks(), rng))
        for info in (infos[row] for row in ended.nonzero()[0]):
            margin = expected_return(info["scores"], info["seat"], "margin")
            assert info["episode"]["r"] == pytest.approx(margin, abs=1e-4)
            endings += 1
    assert endings >= 32 and env.get_attr("cards_each", 0) == [expected.cards_each]
