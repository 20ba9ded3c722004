"""OpenSpiel's policies and bots among our agents, and ours among its algorithms."""

import itertools

import numpy as np
import pytest

from fatfish_agents import AgentFailure, exploitability, match
from fatfish_env import AgentError, ArgumentError, Games, make_agent

pyspiel = pytest.importorskip("pyspiel")
openspiel = pytest.importorskip("fatfish_env.envs.openspiel")
policies = pytest.importorskip("open_spiel.python.policy")


def load(**parameters):
    return pyspiel.load_game("python_fat_fish", parameters)


def test_its_exploitability_agrees_with_ours_and_its_cfr_converges():
    game = pyspiel.load_game("cached_tree(game=python_fat_fish(rules=tiny,colours=2,copies=2 1 0 0 0 0))")
    rules = load(rules="tiny", colours=2, copies="2 1 0 0 0 0").rules
    ours = exploitability("random", rules).exploitability
    assert pyspiel.exploitability(game, pyspiel.UniformRandomPolicy(game)) == pytest.approx(ours, abs=1e-9)
    assert ours > 0.1
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(10):
        solver.evaluate_and_update_policy()
    assert pyspiel.exploitability(game, solver.average_policy()) < 0.01
    solved = match(solver.average_policy(), "random", rules=rules, deals=60, progress=False)
    assert solved.mistakes == 0
    assert solved.win_rate_interval[0] > 0.5


def test_our_agent_as_its_policy_is_as_exploitable_there_as_here():
    from open_spiel.python.algorithms.exploitability import exploitability as theirs

    game = load(rules="tiny", colours=2, copies="3 0 0 0 0 0", licences="two_tone")
    ours = exploitability(agent := "ppo?temperature=5", game.rules).exploitability
    assert theirs(game, openspiel.AgentPolicy(game, agent)) == pytest.approx(ours, abs=1e-6)
    assert ours > 0.01


def test_a_policy_refuses_unstated_chance_mistakes_and_memory():
    state = (game := load(rules="tiny")).new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])

    class Drawing:
        act = make_agent("random").act

    own_choices = itertools.cycle(state.legal_actions())
    for agent in (Drawing(), lambda observation, mask: next(own_choices)):
        with pytest.raises(AgentError, match="without giving its probabilities"):
            openspiel.AgentPolicy(game, agent).action_probabilities(state)
    with pytest.raises(AgentError, match="without giving its probabilities"):
        openspiel.AgentPolicy(game, "search?ms=1")
    with pytest.raises(AgentError, match="makes a mistake"):
        openspiel.AgentPolicy(game, lambda observation, mask: 12).action_probabilities(state)
    with pytest.raises(AgentError, match="has memory"):
        openspiel.AgentPolicy(game, pyspiel.make_uniform_random_bot(0, 0))
    with pytest.raises(ArgumentError, match="without a wrapper"):
        openspiel.AgentPolicy(pyspiel.load_game("cached_tree(game=python_fat_fish(rules=tiny))"), "random")


class Listening(policies.UniformRandomPolicy):
    def action_probabilities(self, state, player_id=None):
        self.state = state
        return super().action_probabilities(state, player_id)


def test_its_policy_gets_the_true_information_state_and_no_hidden_card(rng):
    game = load(players=3, colours=2, copies="9 0 0 0 0 9", cards_each=8, drawn_licences=1)
    agent, state, peeks = make_agent(policy := Listening(game)), game.new_initial_state(), []
    while state.is_chance_node():
        state.apply_action(rng.choice(state.legal_actions()))
    while not state.is_terminal():
        action = agent.act(state.game.view(), rng)[0]
        assert policy.state.information_state_string() == state.information_state_string()
        peeks.append(policy.state.game.deck == state.game.deck)
        state.apply_action(action)
    assert not any(peeks[:12])


def test_its_policy_plays_on_after_mistakes_and_refuses_other_rules():
    class Clumsy:
        def act(self, view, rng):
            return rng.integers(13, size=len(view))

    policy = policies.UniformRandomPolicy(load(rules="small"))
    result = match(policy, Clumsy(), rules="small", deals=5, progress=False)
    assert result.mistakes == 0 < result.opponent_figures.mistakes
    with pytest.raises(AgentFailure, match=r"is a policy for .*cards_each=3.*cannot play"):
        match(policy, "random", rules="tiny", deals=2, progress=False)


def test_without_piles_its_policy_can_be_measured_exactly():
    game = load(rules="tiny", colours=2, copies="1 1 0 0 0 0", cards_each=1, hand_size=1, rows=1)
    agent, view = (
        make_agent(policies.UniformRandomPolicy(load(rules="tiny"))),
        Games(load(rules="tiny").rules, 9).view(),
    )
    np.testing.assert_allclose(agent.probabilities(view), make_agent("random").probabilities(view))
    assert exploitability(policies.UniformRandomPolicy(game), game.rules).exploitability == pytest.approx(0)


def bots():
    from open_spiel.python.algorithms import ismcts, mcts
    from open_spiel.python.bots.policy import PolicyBot
    from open_spiel.python.bots.uniform_random import UniformRandomBot

    game, rng = load(rules="small"), np.random.RandomState(0)
    return {
        "C++, of player 1": pyspiel.make_uniform_random_bot(1, 0),
        "Python, of player 0": UniformRandomBot(0, rng),
        "one a seat": [PolicyBot(seat, rng, openspiel.AgentPolicy(game, "greedy")) for seat in range(2)],
        "ISMCTS": ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), 0.7, 3, random_state=rng),
        "MCTS": mcts.MCTSBot(game, 0.7, 3, mcts.RandomRolloutEvaluator(1, rng), random_state=rng),
        "C++ policy": pyspiel.UniformPolicy(),
    }


@pytest.mark.parametrize("kind", bots())
def test_its_bots_play_every_seat_in_the_arena(kind):
    result = match(bots()[kind], "random", rules="small", deals=2, progress=False)
    assert (result.games, result.mistakes) == (4, 0)


def test_the_bots_that_would_crash_the_process_are_refused():
    evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
    searches = (
        pyspiel.MCTSBot(load(rules="tiny"), evaluator, 0.7, 3, 10, False, 0, False),
        pyspiel.ISMCTSBot(0, evaluator, 0.7, 3),
    )
    for bot in searches:
        with pytest.raises(AgentError, match=f"use its Python {type(bot).__name__}"):
            make_agent(bot)


def test_a_bot_of_player_0_plays_for_itself_in_seat_1():
    class Farsighted(pyspiel.Bot):
        def player_id(self):
            return 0

        def step(self, state):
            end = state.clone()
            while not end.is_terminal():
                end.apply_action(end.legal_actions()[0])
            seen.append((state.current_player(), end.returns()[0] + 0.5, end.game.win_shares[1]))
            return state.legal_actions(0)[0]

    seen, games = [], Games(load(rules="tiny").rules, 12, seed=0)
    games.step(games.action_mask().argmax(1))
    make_agent(Farsighted()).act(games.view(1), np.random.default_rng(0))
    assert {(player, own - of_seat) for player, own, of_seat in seen} == {(0, 0)}
    assert any(own != 0.5 for _, own, _ in seen)
