import numpy as np
import pytest

from fatfish_agents import match
from fatfish_env import Game, Games, Rules, make_agent
from helpers import ENGINES, MANY_RULES, SMALL_RULES, action_for, advance, arranged, midgame, play_turn


@pytest.mark.parametrize("name", ["random", "greedy", "heuristic", "heuristic?licences=false"])
@pytest.mark.parametrize("rules", MANY_RULES + SMALL_RULES)
def test_both_engines_give_the_same_legal_actions(name, rules):
    chosen = []
    for engine in ENGINES:
        rng = np.random.default_rng(0)
        games = advance(Games(rules, 400, seed=1, engine=engine), rng, midgame(rules), 0.03)
        chosen.append(make_agent(name).act(games.view(), rng))
        assert games.action_mask()[np.arange(400), chosen[-1]].all()
        assert (make_agent(name).act(games.view((games.current_player + 1) % rules.players), rng) == 12).all()
    np.testing.assert_array_equal(*chosen)


def catches(game):
    """Every catch that can still be made in this turn, as (worth, first action), found by trying."""
    seat, found = game.current_player, []
    for action in set(game.legal_actions()) - {12}:
        after = game.copy()
        after.step(action)
        if len(game.rows[action % 3]) == game.rules.catch_size - 1:
            found.append((after.scores[seat] - game.scores[seat], action))
        elif 12 in after.legal_actions():
            found += [(worth, action) for worth, _ in catches(after)]
    return found


@pytest.mark.parametrize("rules", [Rules(3), Rules(3, colours=2, cards_each=7, rows=2, catch_size=4)])
def test_greedy_is_as_defined(rules, rng):
    games = advance(Games(rules, 400, seed=2), rng, midgame(rules))
    games, cases = games[~games.done], set()
    for index, action in enumerate(make_agent("greedy").act(games.view(), rng)):
        game = Game.from_games(games, index)
        found, legal = catches(game), game.legal_actions()
        best = [first for worth, first in found if worth == max(found)[0]]
        quiet = [each for each in legal if len(game.rows[each % 3]) < rules.catch_size - 1]
        case = 0 if found and max(found)[0] > 0 else 1 if 12 in legal else 2 if quiet else 3
        assert action in (best, [12], quiet, best)[case]
        cases.add(case)
    assert cases == {0, 1, 2, 3}


@pytest.mark.parametrize("name", ["random", "greedy"])
def test_random_choices_are_uniform(name, rng):
    game = arranged("R1 Y1 B1", "R2 Y2 B2 G2")
    actions = make_agent(name).act(game.view()[np.zeros(12_000, int)], rng)
    chosen, counts = np.unique(actions, return_counts=True)
    assert chosen.tolist() == game.legal_actions()
    np.testing.assert_allclose(counts, 12_000 / len(chosen), rtol=0.08)


@pytest.mark.parametrize("name", ["random", "greedy", "heuristic"])
def test_probabilities_are_how_often_each_action_is_taken(name, rng):
    agent, games = make_agent(name), advance(Games(Rules.small(), 60, seed=3), rng, 7)
    view = games.view(rng.integers(2, size=60))
    actions = agent.act(view[np.arange(60).repeat(2000)], rng).reshape(60, 2000, 1)
    shares, probabilities = (actions == np.arange(13)).mean(1), agent.probabilities(view)
    np.testing.assert_allclose(shares, probabilities, atol=0.05)
    np.testing.assert_array_equal(shares > 0, probabilities > 0)


def test_only_heuristic_plays_for_a_licence(rng):
    game = arranged("R1 Y1 B1", "R2 R3 R3 Y2", "R4 G6 Y3 Y3", rules=Rules(2, licences="one_kind"))
    play_turn(game, "R2 R3 R3", 0)
    assert make_agent("heuristic").act(game.view(), rng) == action_for(game, "R4", 0)
    for name in ("greedy", "heuristic?licences=false"):
        assert make_agent(name).act(game.view(), rng) == action_for(game, "G6", 0)


@pytest.mark.parametrize(
    ("agent", "opponent", "players", "licences", "floor"),
    [
        ("greedy", "random", 2, 0, 0.9),
        ("heuristic", "greedy", 2, 0, 0.6),
        ("heuristic", "greedy", 4, 0, 0.32),
        ("heuristic", "heuristic?licences=false", 4, 3, 0.25),
    ],
)
def test_strength(agent, opponent, players, licences, floor):
    assert match(agent, opponent, players=players, licences=licences, progress=False).win_rate_interval[0] > floor
