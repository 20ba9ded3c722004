import numpy as np
import pytest

from fatfish_agents import exploit, exploitability, match
from fatfish_agents.analysis.posterior import Posterior
from fatfish_agents.analysis.response_playouts import policy_of
from fatfish_agents.exact.tree import card_counts
from fatfish_env import AgentError, Games, Rules, make_agent
from helpers import advance

WITH_PILE = Rules(2, colours=2, copies=(2, 0, 1, 0, 0, 1), cards_each=3, hand_size=2, rows=2, catch_size=4)


class Lowest:
    """Lays its lowest cards first, one a turn, which tells much of its hand."""

    def act(self, view, rng):
        return np.where(view.laid > 0, 12, view.action_mask().argmax(1))


def test_samples_look_to_the_seat_like_its_view(rng):
    rules = Rules(3, licences=2)
    games = advance(Games(rules, 60, seed=0), rng, 30, mistakes=0.03)
    view = games.view(where=(games.laid == 0) & (games.mistakes == 0) & (games.fiasco != games.current_player))
    worlds = Posterior(view, policy_of(make_agent("greedy"), rng), rng).sample(np.arange(len(view)), 2)
    assert (view.fiasco >= 0).any()
    np.testing.assert_array_equal(worlds.observe(), view.observe().repeat(2, axis=0))
    np.testing.assert_array_equal(worlds.history, np.repeat(view.history, 2, axis=1))


def test_the_true_hand_is_like_a_sample_from_the_posterior(rng):
    games, agent = Games(Rules(2), 300, seed=0), Lowest()
    while (goes_on := (games.cards_left[:, 0] > 10) | (games.current_player == 0)).any():
        games.step(agent.act(games.view(), rng), where=goes_on)
    view, count = games.view(), 12
    weighed = Posterior(view, policy_of(agent, rng), rng).sample(np.arange(len(games)), count)
    uniform = view[np.arange(len(games)).repeat(count)].sample(rng)
    truth = games.hands[:, 0].mean(0)
    np.testing.assert_allclose(weighed.hands[:, 0].mean(0), truth, atol=1)
    assert abs(uniform.hands[:, 0].mean(0) - truth).max() > 5
    assert (card_counts(weighed.decks) <= games.rules.card_copies).all()


def test_the_bound_comes_close_to_the_exact_figure_and_says_that_there_is_one():
    bound = exploit(Lowest(), method="search", rules=WITH_PILE, deals=500, worlds=64, progress=False)
    low, high = bound.gain_interval
    unaware = match("heuristic", Lowest(), rules=WITH_PILE, deals=500, progress=False).win_rate - 0.5
    assert unaware < low < exploitability(Lowest(), WITH_PILE).exploitability < high
    assert bound.match.mistakes == 0
    assert "--method exact" in str(bound)


def test_it_plays_the_printed_game_against_an_agent_with_memory():
    class Remembering(Lowest):
        def spawn(self):
            return Remembering()

    bound = exploit(Remembering(), method="search", players=3, licences=1, deals=2, worlds=4, progress=False)
    assert (bound.match.games, bound.match.mistakes) == (6, 0)
    assert bound.gain > 0.4
    assert bound.to_dict()["stronger_method"] is None


def test_an_agent_whose_memory_cannot_be_kept_apart_is_refused():
    agent = Lowest()
    agent.end = lambda view: None
    with pytest.raises(AgentError, match="end but no spawn"):
        exploit(agent, method="search", rules="tiny")
