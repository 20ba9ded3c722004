"""What every network agent tells about its policy."""

import numpy as np
import pytest

from fatfish_env import END_TURN, Games, Rules, make_agent
from helpers import DATA, advance


@pytest.mark.parametrize("name", ["ppo", DATA / "v1" / "checkpoint"])
@pytest.mark.parametrize("temperature", [0, 0.5])
def test_probabilities_are_what_act_does(name, temperature, rng):
    agent, view = make_agent(name, temperature=temperature), Games(Rules(3, licences=2), 1, seed=1).view()
    counts = np.bincount(agent.act(view[[0] * 4000], rng), minlength=13)
    np.testing.assert_allclose(counts / 4000, agent.probabilities(view)[0], atol=0.03)
    assert ((counts > 0).sum() > 1) == (temperature > 0)


@pytest.mark.parametrize("name", ["ppo", DATA / "v1" / "checkpoint"])
def test_evaluate_gives_the_policy_at_any_temperature(name, rng):
    view = advance(Games(Rules(2), 50, seed=0), rng, 31).view(0)
    on_turn = view.current_player == 0
    assert 0 < on_turn.sum() < 50
    probabilities, values = make_agent(name).evaluate(view)
    np.testing.assert_allclose(probabilities, make_agent(name, temperature=1).probabilities(view))
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert not probabilities[on_turn][~view.action_mask()[on_turn]].any()
    assert (probabilities[~on_turn, END_TURN] == 1).all()
    assert ((values != 0) == on_turn).all()
