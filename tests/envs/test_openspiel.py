import pickle
import sys

import numpy as np
import pytest

from fatfish_agents import match
from fatfish_env import FatFishError, Game, Games, Rules, make_agent
from fatfish_env.rules import resolve_rules
from helpers import advance

pyspiel = pytest.importorskip("pyspiel")
pytest.importorskip("fatfish_env.envs.openspiel")


def load(players=0, **parameters):
    return pyspiel.load_game("python_fat_fish", {"players": players, **parameters})


def sampler(seed):
    return pyspiel.UniformProbabilitySampler(seed, 0.0, 1.0)


def states(game, rng):
    """Every state of one random game. It is one object, which moves on."""
    state = game.new_initial_state()
    while not state.is_terminal():
        yield state
        state.apply_action(rng.choice(state.legal_actions()))
    yield state


@pytest.mark.parametrize("players", [2, 6])
def test_random_sim_test_passes(players):
    pyspiel.random_sim_test(load(players), num_sims=1, serialize=players == 2, verbose=False)


def test_the_parameter():
    assert pyspiel.load_game("python_fat_fish").num_players() == 4
    assert pickle.loads(pickle.dumps(pyspiel.load_game("python_fat_fish(players=3)"))).num_players() == 3
    with pytest.raises(FatFishError, match="from 2 to 6"):
        load(7)


@pytest.mark.parametrize(
    ("parameters", "rules"),
    [
        ({"rules": "small", "drawn_licences": 2}, resolve_rules("small", licences=2)),
        (
            {"players": 3, "colours": 2, "copies": "3 0 0 1 2 2", "cards_each": 3, "hand_size": 2, "rows": 1}
            | {"catch_size": 4, "licences": "two_tone modest"},
            Rules(3, colours=2, copies=(3, 0, 0, 1, 2, 2), cards_each=3, hand_size=2, rows=1, catch_size=4),
        ),
    ],
)
def test_sizes_and_licences_are_parameters(parameters, rules, rng):
    game = pickle.loads(pickle.dumps(load(**parameters)))
    assert game.rules == resolve_rules(rules, licences=parameters.get("licences"))
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)
    for step, state in enumerate(states(game, rng)):
        twin = state.resample_from_infostate(1, sampler(step))
        assert twin.information_state_tensor(1) == state.information_state_tensor(1)
    assert len(state.game.licences) == 2
    assert state.game.licences[1].name in state.information_state_string(0)
    assert state.observation_tensor(0) == state.game.observe(0).tolist()


def test_a_game_starts_from_a_position(rng):
    text = Game.from_games(advance(Games(Rules(2, licences=1), 1, seed=0), np.random.default_rng(2), 20)).to_text()
    game = pickle.loads(pickle.dumps(load(position=text)))
    assert "turns" in text
    pyspiel.random_sim_test(game, num_sims=1, serialize=True, verbose=False)
    state = game.new_initial_state()
    assert str(state) == text
    state.apply_action(state.legal_actions()[0])
    twin = state.resample_from_infostate(0, sampler(0))
    assert twin.information_state_tensor(0) == state.information_state_tensor(0)
    assert twin.information_state_string(0) == state.information_state_string(0)
    assert twin.game.hand(1) != state.game.hand(1)
    with pytest.raises(FatFishError, match="give it alone"):
        load(3, position=text)


def test_the_playthrough_generator_works():
    from open_spiel.python.algorithms.generate_playthrough import playthrough

    text = playthrough("python_fat_fish(rules=tiny)", None, seed=0)
    assert "InformationStateString(0)" in text
    assert "IsTerminal() = True" in text


def test_chance_deals_from_the_box():
    state = load(2).new_initial_state()
    assert dict(state.chance_outcomes())[2] == 4 / 100
    for _ in range(3):
        state.apply_action(0)
    assert 0 not in dict(state.chance_outcomes())
    assert dict(state.chance_outcomes())[2] == 4 / 97


def test_clones_are_independent_and_illegal_actions_change_nothing(rng):
    state = next(state for state in states(load(2), rng) if not state.is_chance_node())
    before = str(state), state.information_state_string(0), state.history()
    state.clone().apply_action(state.legal_actions()[0])
    with pytest.raises(FatFishError, match="not legal"):
        state.apply_action(12)
    assert (str(state), state.information_state_string(0), state.history()) == before


@pytest.mark.parametrize("players", [2, 5])
def test_a_resampled_state_looks_the_same_and_owes_nothing_to_hidden_cards(players, rng):
    for step, state in enumerate(states(load(players), rng)):
        if state.is_chance_node() and step % 20:
            continue
        seat = step % players
        twin = state.resample_from_infostate(seat, sampler(step))
        assert twin.information_state_string(seat) == state.information_state_string(seat)
        assert twin.information_state_tensor(seat) == state.information_state_tensor(seat)
        assert (twin.current_player(), twin.returns()) == (state.current_player(), state.returns())
        # Two states that differ only in what the seat cannot know must give the very same samples.
        one, other = (each.resample_from_infostate(seat, sampler(1000)) for each in (state, twin))
        assert one.history() == other.history()
        if 0 < step < 20 * players:
            assert twin.deck != state.deck


def test_an_information_state_forgets_nothing(rng):
    game, known = load(2), {}
    deal = next(state for state in states(game, rng) if not state.is_chance_node())
    for _ in range(40):
        state, past = deal.clone(), ((), ())
        while not state.is_terminal():
            seat, action = state.current_player(), rng.choice(state.legal_actions()[:2])
            text, tensor = state.information_state_string(), np.float32(state.information_state_tensor()).tobytes()
            for key in (text, tensor):
                assert known.setdefault(key, (text, past[seat])) == (text, past[seat])
            past = tuple((*each, hash(text), action) if place == seat else each for place, each in enumerate(past))
            state.apply_action(action)


def test_the_stock_bot_plays_with_our_resampling(rng):
    from open_spiel.python.algorithms import ismcts, mcts

    game = load(2)
    state = next(state for state in states(game, rng) if len(state.history()) == 40)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(), 0.7, 10)
    assert bot.step(state) in state.legal_actions()


def test_the_agent_plays_legally_and_repeatably_under_any_rules(rules, rng):
    games, agent = (
        advance(Games(rules, 4, seed=0), rng, 20 * rules.players, mistakes=0.1),
        make_agent("ismcts?simulations=15"),
    )
    actions = agent.act(games.view(), np.random.default_rng(1))
    assert games.action_mask()[np.arange(4), actions].all()
    np.testing.assert_array_equal(actions, agent.act(games.view().sample(rng).view(), np.random.default_rng(1)))


def test_the_agent_beats_random_in_the_arena():
    result = match("ismcts?simulations=40", "random", players=2, deals=4, seed=0, progress=False)
    assert result.margin > 0


def test_the_agent_plays_small_games():
    result = match("ismcts?simulations=10", "random", rules="small", deals=3, progress=False)
    assert (result.games, result.mistakes) == (6, 0)


def test_the_agent_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    with pytest.raises(FatFishError, match=r"fatfish-env\[openspiel\]"):
        make_agent("ismcts")


def test_a_card_that_the_box_lacks_is_refused_and_changes_nothing():
    state = load(2).new_initial_state()
    for _ in range(3):
        state.apply_action(0)
    with pytest.raises(FatFishError, match="no further R1"):
        state.apply_action(0)
    assert state.history() == state.deck == [0, 0, 0]
