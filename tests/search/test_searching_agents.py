import numpy as np
import pytest

from fatfish_agents import analyse, match
from fatfish_agents.networks.checkpoint import MODELS
from fatfish_agents.search import kernels
from fatfish_agents.search.guides import take_turns
from fatfish_env import FatFishError, Games, Rules, View, collect, make_agent
from helpers import MANY_RULES, SMALL_RULES, advance, arranged, midgame
from search_helpers import Counter
from twins import twins

SEARCHES = ("search?playouts=100", "champion?playouts=20")


def choices(name, games):
    return make_agent(name).act(games.view(), np.random.default_rng(5))


@pytest.mark.parametrize("name", [*SEARCHES, "champion?playouts=300", "ppo?temperature=1"])
@pytest.mark.parametrize("rules", MANY_RULES[:2], ids=str)
def test_the_true_hidden_cards_change_no_choice(name, rules, rng):
    games, others = twins(rules, rng)
    np.testing.assert_array_equal(choices(name, games), choices(name, others))


@pytest.mark.parametrize("name", SEARCHES)
def test_they_would_change_the_choices_of_a_search_that_saw_them(name, rng, monkeypatch):
    def peeking(games):
        monkeypatch.setattr(View, "sample", lambda view, rng: games[view.game_id])
        return choices(name, games)

    games, others = twins(Rules(2), rng)
    assert (peeking(games) != peeking(others)).any()


@pytest.mark.parametrize("name", [*SEARCHES, "champion?playouts=320", "ppo"])
@pytest.mark.parametrize("rules", [*MANY_RULES[2:5], *SMALL_RULES], ids=str)
def test_choices_are_legal(name, rules, rng):
    games = advance(Games(rules, 12, seed=1), rng, midgame(rules), 0.03)
    assert games.action_mask()[np.arange(12), choices(name, games)].all()


def test_the_seeded_choices_of_search_stay_as_released(rng):
    view = advance(Games(Rules(2), 40, seed=0), rng, 34).view()
    actions = make_agent("search?playouts=200").act(view, rng)
    assert "".join(f"{action:x}" for action in actions) == "c7c7c0b0027c2acc0ccc1467cc6c0cc4cc7c028c"


@pytest.mark.parametrize("name", SEARCHES)
def test_threads_and_engines_change_nothing(name, monkeypatch):
    chosen = []
    for threads, engine in (("1", "numba"), ("3", "numba"), ("1", "numpy")):
        monkeypatch.setenv("FATFISH_THREADS", threads)
        rng = np.random.default_rng(0)
        games = advance(Games(Rules(2), 6, seed=1, engine=engine), rng, 26)
        chosen.append(make_agent(name, playouts=300).act(games.view(), rng).tolist())
    assert chosen[0] == chosen[1] == chosen[2]


@pytest.mark.parametrize("name", ["search?ms=1", "champion?ms=1"])
def test_a_time_budget_plays_legally(name):
    assert match(name, "greedy", players=2, deals=1, progress=False).mistakes == 0
    assert not make_agent(name).repeatable


def best_play(game):
    """Both seats' utilities under best play with open cards, action by action."""
    if game.done[0]:
        return 0.05 * game.margins[0] + 1.5 * (game.win_shares[0] - 0.5)
    children = [game.copy() for _ in range(game.action_mask().sum())]
    for child, action in zip(children, np.flatnonzero(game.action_mask()[0]), strict=True):
        child.step([action])
    return max(map(best_play, children), key=lambda utilities: utilities[game.current_player[0]])


def test_the_solver_agrees_with_plain_minimax(rng):
    games, agent = Games(Rules(2, licences=3), 8, seed=3), make_agent("random")
    while (early := games.cards_left.sum(1) > 6).any():
        games.step(agent.act(games.view(), rng), where=early)
    for game in games:
        win, margin, utility = kernels.solve(game.copy(), game.current_player, rng)
        assert utility == pytest.approx(best_play(game)[game.current_player[0]])
        assert utility == pytest.approx(0.05 * margin + 1.5 * (win - 0.5))


def test_the_solver_skips_no_order_of_cards_that_matters(rng):
    games, agent = Games(Rules(3), 1000, seed=0), make_agent("random")
    while (early := games.cards_left.sum(1) > 6).any():
        games.step(agent.act(games.view(), rng), where=early)
    turns, seats = games.view().turns(), games.current_player
    after = games[turns.game]
    take_turns(after, turns.actions)
    utilities = kernels.solve(after, seats[turns.game], rng)[2]
    best = turns.best(utilities)
    np.testing.assert_allclose(kernels.solve(games, seats, rng)[2], utilities[best])

    cards = np.column_stack([turns.game, turns.row, np.sort(turns.cards)])
    first_orders = np.unique(cards, axis=0, return_index=True)[1]
    assert not np.isin(best, first_orders).all()  # Somewhere the first order of the best cards is not the best.


def test_search_beats_heuristic():
    assert match("search?playouts=200", "heuristic", players=2, deals=30, progress=False).margin_interval[0] > 0


def test_search_plays_a_small_game_well():
    assert match("search?playouts=50", "random", rules=Rules.small(), deals=60, progress=False).win_rate > 0.7


class Borrowed:
    """A user's network, which has only `act` and `evaluate`."""

    def __init__(self, change=lambda policy, values: (policy, values)):
        self.ppo, self.change = make_agent("ppo"), change
        self.act = self.ppo.act

    def evaluate(self, view):
        assert len(view)
        return self.change(*self.ppo.evaluate(view))


def test_champion_follows_the_network_that_it_is_given(rng):
    view = advance(Games(Rules(2), 20, seed=0), rng, 12).view()

    def chosen(network="ppo", **options):
        return make_agent("champion", playouts=200, network=network, **options).act(view, np.random.default_rng(0))

    usual = chosen()
    np.testing.assert_array_equal(chosen(Borrowed()), usual)
    np.testing.assert_array_equal(chosen(str(MODELS / "ppo-v1")), usual)
    assert (chosen(Borrowed(lambda policy, values: (policy, -5 * values))) != usual).any()
    assert (chosen(win_weight=0) != usual).any()
    assert (chosen(Counter()) != usual).any()
    stubborn = Borrowed()
    stubborn.evaluate = lambda view: (np.eye(13)[least_liked_in(view)], np.zeros(len(view)))
    np.testing.assert_array_equal(chosen(stubborn) % 3, least_liked_in(view) % 3)  # Its cards may come in any order.


def least_liked_in(view):
    return np.where(view.action_mask(), make_agent("ppo").logits(view), np.inf).argmin(1)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("greedy", "greedy has no such method"),
        ("runs/nowhere", "no such file or folder"),
        (Borrowed(lambda policy, values: (policy[:, :12], values)), "probabilities with the shape"),
        (Borrowed(lambda policy, values: (policy, values * np.nan)), "NaN"),
    ],
)
def test_champion_refuses_a_network_that_cannot_guide_it(network, message, rng):
    with pytest.raises(FatFishError, match=message):
        make_agent("champion", network=network).act(Games(Rules(2), 1, seed=0).view(), rng)


class Torn(Counter):
    """In the first turn, row 0 gives the better chance to win and the others more points. Later all turns are alike."""

    def rate_turns(self, view):
        turns = view.turns().distinct()
        is_first = view.cards_left.sum(1)[turns.game] == 24
        win = np.where(is_first, np.where(turns.row == 0, 0.6, 0.5), 0.8)
        margin = np.where(is_first, np.where(turns.row == 0, 0.0, 10.0), 5.0)
        return turns, win, margin


def test_champion_plays_to_win_and_reports_the_documented_value(rng):
    view = arranged("R1 Y1 G1", "R2 Y2 G2 B2").view()
    assert analyse(view, Torn(), playouts=4).action % 3 != 0
    actions, extras = make_agent("champion", playouts=16, network=Torn()).decide(view, rng)
    assert actions % 3 == 0
    assert extras["value"] == pytest.approx(0.3 * 5 / 10 + 2.1 * (0.8 - 0.5))


def test_collect_keeps_the_policy_and_the_value_of_the_search():
    rollout = collect("champion?playouts=16", Rules(2), 6, seed=0, reward={"margin": 0.3, "win": 2.1})
    policy, value = rollout.extras["policy"], rollout.extras["value"]
    np.testing.assert_allclose(policy.sum(1), 1, atol=1e-6)
    assert not policy[~rollout.mask].any()
    assert (policy.argmax(1) == rollout.action).mean() > 0.9
    last = np.flatnonzero(np.diff(rollout.game, append=6))
    np.testing.assert_allclose(value[last], rollout.returns()[last], atol=1e-5)
