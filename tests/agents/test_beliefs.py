import numpy as np
import pytest

from fatfish_agents.analysis.situation import complete
from fatfish_agents.search import beliefs
from fatfish_agents.search.beliefs import Beliefs
from fatfish_agents.search.guide import Guide
from fatfish_env import Game, Games, Rules, make_agent
from fatfish_env.engine.compiled import engine_arrays
from fatfish_env.formats.staging import stage
from helpers import advance


@pytest.fixture(scope="module")
def guide():
    return Guide("ppo")


def positions(rules, rng):
    games = advance(Games(rules, 8, seed=1), rng, 18 * rules.players, 0.05)
    return games[~games.done]


def test_samples_are_possible_games_that_look_the_same_to_the_seat(guide, rules, rng):
    for game in positions(rules, rng):
        samples = Beliefs(guide, game.view(), 40, rng).sample(30, rng)
        assert {state.tobytes() for state in samples.view()._states} == {game.view()._states.tobytes()}
        for deck in samples.decks:
            assert (np.bincount(deck, minlength=30) <= rules.copies * 5).all()
        assert (
            Game.from_text(Game.from_games(samples, 0).to_text()).to_games().hands.tolist()
            == samples.hands[:1].tolist()
        )


def test_the_turns_lead_from_the_new_deal_to_the_sampled_hands(rules, rng):
    for game in positions(rules, rng):
        worlds, turns = game.view()[np.zeros(20, int)].sample(rng), beliefs._past_turns(game.view())
        replayed = beliefs._dealt_anew(worlds, turns, rng)
        for number, (_, row, cards) in enumerate(turns, 1):
            beliefs._lay(*engine_arrays(replayed), row, cards, number < len(turns) or not game.laid[0])
        np.testing.assert_array_equal(np.sort(replayed.hands), np.sort(worlds.hands))
        np.testing.assert_array_equal(replayed.rows, worlds.rows)


def test_every_seat_that_has_played_and_holds_cards_is_read(guide, rules, rng):
    for game in positions(rules, rng):
        others = set(game.history.seat[0].tolist()) & set(np.flatnonzero(game.cards_left[0]).tolist())
        assert set(Beliefs(guide, game.view(), 8, rng).weights) == others - {game.current_player[0]}


def test_nothing_is_read_into_a_past_that_was_made_up(guide, rng):
    for view in stage(complete(Rules(2), "R3 B6 G2 G5", "R1 Y4 / B2 / P3", left="5 6"), 5, rng):
        believed = Beliefs(guide, view, 50, rng)
        assert not believed.weights
        assert (believed.sample(3, rng).rows == view.rows).all()


def beliefs_in_mid_game(guide, opponent, rng):
    games, agent = Games(Rules(2), 120, seed=2), make_agent(opponent)
    while (early := (games.cards_left.sum(1) > 14) | (games.laid > 0)).any():
        games.step(agent.act(games.view(), rng), where=early)
    return [(game, Beliefs(guide, game.view(), 200, rng)) for game in games[games.cards_left.min(1) > 0]]


def test_samples_hold_the_networks_true_cards_more_often_than_blind_ones(guide, rng):
    gains = []
    for game, believed in beliefs_in_mid_game(guide, "ppo", rng):
        other, samples = 1 - game.current_player[0], (believed.sample(400, rng), game.view()[[0] * 400].sample(rng))
        with_beliefs, blind = (np.isin(each.hands[:, other], game.hands[0, other]).mean() for each in samples)
        gains.append(with_beliefs - blind)
    assert np.mean(gains) > 3 * np.std(gains) / np.sqrt(len(gains))


def test_little_is_read_into_the_turns_of_a_stranger(guide, rng):
    def unevenness(opponent):
        weights = [each.weights.values() for _, each in beliefs_in_mid_game(guide, opponent, rng)]
        return np.median([seat.std() / seat.mean() for (seat,) in weights])

    assert unevenness("random") < unevenness("ppo") / 10
