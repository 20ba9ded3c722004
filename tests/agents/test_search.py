import numpy as np
import pytest

from fatfish_agents import match
from fatfish_agents.search import outcomes
from fatfish_env import Games, Rules, make_agent
from helpers import advance

SEARCHES = ("search?playouts=100", "champion?playouts=20")


@pytest.mark.parametrize("name", [*SEARCHES, "champion?playouts=320", "ppo", "ppo?temperature=1"])
def test_choices_are_legal_and_ignore_the_true_hidden_cards(name, rules, rng):
    games = advance(Games(rules, 16, seed=1), rng, 16 * rules.players, 0.03)
    reshuffled = games.view().sample(rng)
    assert (reshuffled.hands != games.hands).any()
    first, second = (make_agent(name).act(batch.view(), np.random.default_rng(5)) for batch in (games, reshuffled))
    np.testing.assert_array_equal(first, second)
    assert games.action_mask()[np.arange(16), first].all()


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


def best_play(game):
    """Both seats' utilities under best play with open cards, action by action."""
    if game.done[0]:
        return [outcomes.utilities(game, seat)[0] for seat in (0, 1)]
    children = [game.copy() for _ in range(game.action_mask().sum())]
    for child, action in zip(children, np.flatnonzero(game.action_mask()[0]), strict=True):
        child.step([action])
    return max(map(best_play, children), key=lambda utilities: utilities[game.current_player[0]])


def test_the_solver_agrees_with_plain_minimax(rng):
    games, agent = Games(Rules(2, licences=3), 8, seed=3), make_agent("random")
    while (early := games.cards_left.sum(1) > make_agent("search").solved_cards).any():
        games.step(agent.act(games.view(), rng), where=early)
    for game in games:
        solved = outcomes.rate(outcomes.solve, game, game.view().turns().actions.astype(np.int8))
        assert solved.max() == pytest.approx(best_play(game)[game.current_player[0]])


def test_search_beats_heuristic():
    assert match("search?playouts=200", "heuristic", players=2, deals=100, progress=False).margin_interval[0] > 0
