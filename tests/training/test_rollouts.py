"""What the learner learns from."""

import numpy as np
import pytest
import torch

from fatfish_agents import train
from fatfish_agents.networks.module_agent import load_weights, read_inputs, run_module, weights_of
from fatfish_agents.training import ppo
from fatfish_agents.training.arguments import prepare
from fatfish_agents.training.checks import opponent_shares
from fatfish_agents.training.group import ProcessGroup
from fatfish_agents.training.loop import Iteration
from fatfish_agents.training.ppo import LEARNER, League
from fatfish_agents.training.updates import ArrayLog, update
from fatfish_env import Games, Rules, collect
from helpers import advance
from training_helpers import TINY


def new_learner(folder, rules, **settings):
    return ppo.PPO(prepare(folder, settings | {"rules": rules}, None, resume=False, trust=False), ProcessGroup())


@pytest.fixture
def rollouts(monkeypatch):
    """All that the learner collects."""
    found = []
    monkeypatch.setattr(ppo, "collect", lambda *a, **k: found.append(collect(*a, **k)) or found[-1])
    return found


@pytest.mark.parametrize("policy", ["scorer", "mlp"])
def test_playing_agrees_with_training(policy, rules, rng, tmp_path):
    learner = new_learner(tmp_path, rules, policy=policy, width=7)
    weights = {name: array + rng.normal(0, 0.1, array.shape) for name, array in weights_of(learner.module).items()}
    load_weights(learner.module, weights)
    games = advance(Games(rules, 100, seed=0), rng, 16 * rules.players)
    view = games.view(where=~games.done)
    with torch.no_grad():
        inputs = read_inputs(learner.module, view, learner.config.licence_block)
        logits, values, _ = run_module(learner.module, inputs, view.action_mask())
    played = learner.agent(weights_of(learner.module)).logits_and_values(view)
    np.testing.assert_allclose(played[0], np.where(view.action_mask(), logits, -np.inf), atol=1e-4)
    np.testing.assert_allclose(played[1], values, atol=1e-4)


@pytest.mark.parametrize("opponents", ["self", "self,greedy,past"])
def test_each_decision_is_learned_once_with_its_own_inputs_and_its_seats_result(
    opponents, rollouts, tmp_path, monkeypatch
):
    updates = []
    monkeypatch.setattr(ppo, "update", lambda *arguments: updates.append(arguments) or update(*arguments))
    settings = {"opponents": opponents, "rollout": 1000, "minibatch": 100, "width": 4, "learning_rate": 0}
    learner = new_learner(tmp_path, [Rules(2), Rules(5, licences=2)], gae_lambda=1, win_weight=0, **settings)
    learner.module["head_out"].weight.data *= 100  # so that the inputs matter
    steps, _ = learner.iterate(Iteration(0, np.inf, 0, np.random.default_rng(0), [weights_of(learner.module)]))
    own = [rollout[rollout.agent == LEARNER] for rollout in rollouts]
    assert steps == sum(map(len, own))
    assert (steps == sum(map(len, rollouts))) == (opponents == "self")
    ((*_, policy, decisions, selections),) = updates
    minibatches = list(decisions.minibatches(selections))
    for batch in minibatches:
        played = {name: torch.from_numpy(column) for name, column in batch.columns.items()}
        values, log_probs, _ = policy.evaluate_actions(batch, played["action"].long())
        torch.testing.assert_close((values, log_probs), (played["value"], played["log_prob"]))
    returns = np.concatenate([batch.columns["return"] for batch in minibatches])
    np.testing.assert_allclose(np.sort(returns), np.sort(np.concatenate([each.returns() for each in own])), atol=1e-4)


def test_no_deal_is_played_twice_or_in_a_match(rollouts, tmp_path):
    train(out=tmp_path, licences=[0, 1], **TINY | {"width": 4, "steps": 1500})
    del rollouts[:2]  # those of the dry run
    decks = [tuple(record.deck) for rollout in rollouts for record in rollout.records()]
    decks += [tuple(r.deck) for name in ("play", "match") for r in Games(Rules(2), 50, seed=0, stream=name).records()]
    assert len(rollouts) >= 4
    assert len(set(decks)) == len(decks)


def test_the_league_seats_its_mix(rng):
    league = League("learner", {"self": 1, "past": 1, "greedy": 6}, {"greedy": "an agent", "curve": "another"})
    line_ups = league.line_ups(4000, 3, rng)
    assert league.agents == ["learner", "an agent"]
    assert set((line_ups == LEARNER).sum(1)) == {1, 3}
    np.testing.assert_allclose((line_ups == LEARNER).mean(0), 0.5, atol=0.03)
    assert league.learner_seats(3) == 1.5


def test_inputs_of_different_lengths_are_padded_with_zeros():
    log = ArrayLog()
    log.append({"tokens": np.full((9, 5), 7)})
    log.clear()
    for tokens in ([[1]], [[2, 2], [3, 3]], [[4] * 6]):
        log.append({"tokens": np.array(tokens)})
        expected = [[1, 0, 0, 0, 0, 0], [2, 2, 0, 0, 0, 0], [3, 3, 0, 0, 0, 0], [4] * 6]
        found = log.arrays()["tokens"]
        assert found.tolist() == [line[: len(tokens[0])] for line in expected[: len(found)]]
    assert found.shape == (4, 6)


@pytest.mark.parametrize("later", [300, 0.5, -200.25])
def test_an_array_whose_type_widens_keeps_its_values(later):
    log = ArrayLog()
    for _ in range(2):
        log.clear()
        log.append({"count": np.array([1, 2], np.int8)})
        assert log.arrays()["count"].dtype == np.int8
        log.append({"count": np.array([later])})
        assert log.arrays()["count"].tolist() == [1, 2, later]


def test_opponents_with_options():
    shares = opponent_shares(" Self=2, search?playouts=50 , search?playouts=9=0.5,")
    assert shares == {"self": 2, "search?playouts=50": 1, "search?playouts=9": 0.5}
