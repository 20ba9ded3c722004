import tracemalloc

import numpy as np
import pytest

from fatfish_agents import Budget, analyse, posterior
from fatfish_agents.search import analysis
from fatfish_agents.search.guides import make_guide
from fatfish_agents.search.playouts import Playouts
from fatfish_env import FatFishError, Games, Rules, make_agent
from helpers import advance, midgame
from search_helpers import Counter, Lowest, after_the_first_turn, play_until, possible_worlds


def take(games, actions):
    for action in actions[actions >= 0]:
        games.step(np.full(len(games), action))
    return games


def every_turn(view, turns, utilities):
    return np.ones(len(turns), bool)


def noise(games, seats, rng):
    return rng.random(len(games)), rng.normal(0, 10, len(games))


@pytest.mark.parametrize("agent", ["heuristic", "ppo"])
def test_its_values_are_the_exact_ones_on_small(agent):
    games = after_the_first_turn(Rules.small(), agent, 6)
    view = games.view()
    found = analyse(view, agent, playouts=200, candidates=every_turn, belief=posterior(view, agent, doubt=0))
    worlds = [possible_worlds(game, agent) for game in games]
    ends = [
        play_until(take(worlds[game].copy(), actions), make_agent(agent), lambda games: games.done)
        for game, actions in zip(found.turns.game, found.turns.actions, strict=True)
    ]
    win = np.array([end.win_shares[:, 1].mean() for end in ends])
    margin = np.array([end.margins[:, 1].mean() for end in ends])
    assert margin.std() > 1
    assert (abs(found.win - win) <= 4 * found.win_error + 0.02).all()
    assert (abs(found.margin - margin) <= 4 * found.margin_error + 0.05).all()
    values = 0.03 * margin + 2.1 * (win - 0.5)
    np.testing.assert_allclose(values[found.best], values[found.turns.best(values)], atol=0.1)


def test_the_best_turn_is_not_overrated_and_the_errors_are_right():
    view = Games(Rules(2), 300, seed=0).view()
    found = analyse(view, "greedy", playouts=8, belief="uniform", evaluator=noise)
    assert found.margin[found.turns.best(found.margin)].mean() > 5
    assert abs(found.margin[found.best].mean()) < 0.6
    assert abs(found.win[found.best].mean() - 0.5) < 0.02
    assert np.mean(found.margin_error**2) == pytest.approx(100 / 8, rel=0.05)
    assert np.mean(np.delete(found.behind_error, found.best) ** 2) == pytest.approx(200 / 8, rel=0.08)
    assert not found.behind[found.best].any()


@pytest.mark.parametrize("playouts", [100, 1500])
def test_the_errors_cover_the_luck_of_the_beliefs_particles(playouts):
    def next_hand(games, seats, rng):
        return np.zeros(len(games)), games.hands[:, 0].sum(1)

    view = after_the_first_turn(Rules(2), "greedy", 1).view()[np.zeros(100, int)]
    belief = posterior(view, "greedy", particles=50)
    found = analyse(view, Counter(), budget=Budget(0, playouts), candidates=1, belief=belief, evaluator=next_hand)
    error = np.sqrt(np.mean(found.margin_error[found.best] ** 2))
    assert found.margin[found.best].std() == pytest.approx(error, rel=0.2)


def test_it_finds_what_its_evaluator_rewards_in_each_game_whatever_the_batches(monkeypatch, rng):
    for name, size in (("_GAMES_AT_ONCE", 7), ("_PLAYOUTS_AT_ONCE", 100), ("_WORLDS_AT_ONCE", 2)):
        monkeypatch.setattr(analysis, name, size)
    games = advance(Games(Rules(3), 20, seed=0), rng, 20)
    view = games.view(np.where(np.arange(20) % 5, games.current_player, (games.current_player + 1) % 3))

    def score(games, seats, rng):
        return np.zeros(len(games)), games.scores[np.arange(len(games)), seats]

    found = analyse(view, "greedy", playouts=5, evaluator=score, belief=posterior(view, "greedy", particles=4))
    turns = found.turns
    scores = view.scores[turns.game, view.seat[turns.game]] + turns.catches * turns.worth
    np.testing.assert_allclose(found.margin, scores)
    np.testing.assert_array_equal(found.best[found.best >= 0], turns.best(scores))
    np.testing.assert_allclose(found.behind, scores[found.best[turns.game]] - scores)
    np.testing.assert_array_equal(found.best < 0, np.arange(20) % 5 == 0)
    assert (found.action[::5] == 12).all()
    assert np.isnan(found.value[::5]).all()
    np.testing.assert_allclose(found.policy.sum(1), 1)
    table = found.table()
    assert table.groupby("game").head(1).index.tolist() == found.best[found.best >= 0].tolist()
    assert table.groupby("game")["margin"].is_monotonic_decreasing.all()


def test_without_playouts_it_is_the_agents_own_opinion(rules, rng):
    view = advance(Games(rules, 10, seed=0), rng, midgame(rules)).view()
    found = analyse(view, Counter(), playouts=0)
    np.testing.assert_array_equal(found.margin, Counter().rate_turns(view)[2])
    np.testing.assert_array_equal(found.action, Counter().act(view, rng))
    assert not found.playouts.any()
    assert np.isnan(found.margin_error).all()
    assert not found.policy[~view.action_mask()].any()


def test_a_policy_network_values_its_favourite_turn_as_the_position(rng):
    view, ppo = advance(Games(Rules(2), 30, seed=0), rng, 12).view(), make_agent("ppo")
    found = analyse(view, ppo, playouts=0, win_weight=0.5)
    earned = 0.05 * view.margins[np.arange(30), view.seat]
    np.testing.assert_allclose(found.value, earned + ppo.evaluate(view)[1], atol=1e-5)
    assert (found.action == ppo.act(view, rng)).mean() > 0.8


@pytest.mark.parametrize("players", [2, 3])
def test_a_playout_is_valued_at_the_seats_next_turn_or_among_the_last_cards_by_the_result(players, rng):
    class Clock(Lowest):
        """Lays one card a turn, and expects a margin of 100 more than the cards to come."""

        def rate_turns(self, view):
            turns = view.turns().distinct()
            return turns, np.full(len(turns), 0.25), 101.0 + view.cards_left.sum(1)[turns.game] - turns.count

    stops = np.array([20, 12, 7, 6]) + players - 1
    games = play_until(Games(Rules(players), 4, seed=0), Lowest(), lambda games: games.cards_left.sum(1) <= stops)
    seats = (games.current_player - 1) % players
    win, margin = Playouts(make_guide(Clock()))(games, seats, rng)
    assert games.done.tolist() == [False, False, False, True]
    assert margin.tolist() == [120, 112, 107, games.margins[3, seats[3]]]
    assert win.tolist() == [0.25, 0.25, 0.25, games.win_shares[3, seats[3]]]


def test_turns_that_were_not_tried_keep_their_place_behind_the_others():
    def far_better(games, seats, rng):
        return np.ones(len(games)), np.full(len(games), 50.0)

    view = Games(Rules(2), 1, seed=0).view()
    found = analyse(view, Counter(), playouts=2, candidates=1, evaluator=far_better)
    opinion = Counter().rate_turns(view)[2]
    assert found.playouts.sum() == 2
    np.testing.assert_allclose(found.margin, opinion - opinion.max() + 50)


def test_every_legal_turn_has_an_entry_that_leaves_the_same_table(rng):
    view = advance(Games(Rules(2), 4, seed=3), rng, 3).view()
    found, legal, games = analyse(view, Counter(), playouts=0), view.turns(), view.sample(rng)
    assert len(legal) > len(found.turns)
    for game, actions in zip(legal.game, legal.actions, strict=True):
        entry = found.entry(game, actions)
        assert found.entry(game, actions[actions >= 0].tolist()) == entry
        one, other = (take(games[int(game)], each) for each in (actions, found.turns.actions[entry]))
        assert found.turns.game[entry] == game
        assert (one.hands == other.hands).all()
        assert (np.sort(one.rows) == np.sort(other.rows)).all()
        assert (one.action_mask() == other.action_mask()).all()
    for wrong in ([], [0, 0], [0, 4], [0, 3, 6, 9, 12]):
        with pytest.raises(FatFishError, match="no legal turn"):
            found.entry(0, wrong)


def test_a_belief_of_ones_own_deals_the_worlds():
    games, seen = Games(Rules(2), 5, seed=0), []

    def clairvoyant(view, rng):
        return view.sample(rng, hands=games.hands[view.game_id])

    def watching(worlds, seats, rng):
        seen.extend(worlds.hands[:, 1].tolist())
        return noise(worlds, seats, rng)

    analyse(games.view(), Counter(), playouts=2, belief=clairvoyant, evaluator=watching)
    assert {tuple(hand) for hand in seen} == {tuple(hand) for hand in games.hands[:, 1].tolist()}


@pytest.mark.parametrize("agent", [Counter(), "ppo", "greedy"], ids=["rater", "policy", "plain"])
def test_a_seed_repeats_it(agent, rng):
    view = advance(Games(Rules(3, licences=2), 2, seed=0), rng, 30, 0.05).view()
    first, again, other = (analyse(view, agent, playouts=4, seed=seed).margin for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_memory_does_not_grow_with_the_playouts_or_the_games():
    def peak(games, playouts):
        view = Games(Rules(2), games, seed=0).view()
        tracemalloc.start()
        analyse(view, Counter(), playouts=playouts, candidates=2, belief="uniform", evaluator=noise)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(1, 20_000) < 1.5 * peak(1, 2000)
    assert peak(1200, 40) < 1.5 * peak(300, 40)


def test_a_view_without_a_turn_gives_no_entries(rng):
    games = Games(Rules(2), 2, seed=0)
    games.play_out(rng)
    for view in (games.view(), games.view(where=[])):
        found = analyse(view, "ppo", playouts=2)
        assert found.table().empty
        assert found.action.tolist() == [12] * len(view)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"playouts": 1}, "at least 2"),
        ({"playouts": 0, "agent": "greedy"}, "greedy has neither rate_turns nor evaluate"),
        ({"candidates": 0}, "candidates"),
        ({"candidates": lambda view, turns, values: values > 99}, "at least one turn"),
        ({"candidates": lambda view, turns, values: [0, 1]}, "must return a mask"),
        ({"belief": "nobody"}, "nobody"),
        ({"belief": lambda view, rng: view}, "one for each in its view"),
        ({"belief": posterior(Games(Rules(2), 1, seed=5).view(), Counter(), particles=1)}, "another view"),
        ({"evaluator": "td"}, "evaluator must be a function"),
        ({"evaluator": lambda games, seats, rng: (seats, seats * np.nan)}, "must return win and margin"),
        ({"belief": lambda view, rng: Games(Rules(4), len(view), seed=0)}, "rules, rows and own hand"),
        ({"belief": lambda view, rng: Games(Rules(2), len(view), seed=5)}, "rules, rows and own hand"),
        ({"evaluator": lambda games, seats, rng: (seats - 7, seats)}, "win chances from 0 to 1"),
        ({"evaluator": lambda games, seats, rng: (seats, seats), "playouts": 0}, "needs playouts"),
        ({"budget": 100}, "must be a Budget"),
        ({"win_weight": 2}, "win_weight"),
    ],
)
def test_parts_that_do_not_fit_are_refused(change, reason):
    with pytest.raises(FatFishError, match=reason):
        analyse(Games(Rules(2), 1, seed=0).view(), **{"agent": Counter(), "playouts": 2} | change)


def test_a_budget_limits_the_playouts():
    counts = []

    def counting(games, seats, rng):
        counts.append(len(games))
        return noise(games, seats, rng)

    view = Games(Rules(2), 1, seed=0).view()
    analyse(view, "greedy", budget=Budget(choosing=100, limit=600), evaluator=counting)
    assert 200 < sum(counts) <= 600


def test_win_chances_may_overshoot_by_rounding_or_in_an_agents_own_opinion():
    class Linear(Counter):
        def rate_turns(self, view):
            turns, _, margin = super().rate_turns(view)
            return turns, 2 + margin / 1000, margin

    view = Games(Rules(2), 1, seed=0).view()
    assert analyse(view, Linear(), playouts=2).win.max() == 1
    assert analyse(view, Counter(), playouts=2, evaluator=lambda _, seats, __: (seats + 1 + 1e-9, seats)).win.max() == 1
