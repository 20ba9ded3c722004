import numpy as np
import pytest

from fatfish_agents import posterior
from fatfish_agents.analysis.situation import complete
from fatfish_env import FatFishError, Games, Rules, make_agent
from fatfish_env.formats.staging import stage
from helpers import advance, midgame
from search_helpers import WITH_COPIES, Counter, Lowest, after_the_first_turn, play_until, possible_worlds


def copies(hands):
    return (hands[..., None] == np.arange(30)).sum(-2)


def blind_guess(view):
    shares = view.unseen / view.unseen.sum(1, keepdims=True)
    return view.hand_sizes[..., None] * shares[:, None]


@pytest.mark.parametrize(("rules", "agent"), [(Rules.small(), "ppo"), (WITH_COPIES, Lowest())])
def test_it_agrees_with_the_exact_posterior(rules, agent, rng):
    games = after_the_first_turn(rules, agent, 8)
    exact = np.array([copies(possible_worlds(game, agent).hands).mean(0) for game in games])
    view = games.view()
    assert abs(blind_guess(view) - exact)[:, 0].max() > 0.2

    belief = posterior(view, agent, doubt=0, particles=4096)
    np.testing.assert_allclose(belief.hands, exact, atol=0.04)
    sampled = copies(belief.sample(rng, np.arange(8).repeat(2000)).hands).reshape(8, 2000, 2, 30).mean(1)
    np.testing.assert_allclose(sampled, exact, atol=0.06)
    np.testing.assert_allclose(posterior(view, agent).hands, exact, atol=0.08)


@pytest.mark.parametrize("players", [2, 3])
def test_without_doubt_it_asks_less_and_finds_the_same(players):
    class Asked(Lowest):
        questions = 0

        def act(self, view, rng):
            self.questions += len(view)
            return super().act(view, rng)

    games = play_until(Games(Rules(players), 4, seed=0), Lowest(), lambda games: games.cards_left.max(1) < 10)
    view, sure, almost_sure = games.view(0), Asked(), Asked()
    hands = posterior(view, sure, particles=512, doubt=0).hands
    np.testing.assert_allclose(hands, posterior(view, almost_sure, particles=512, doubt=1e-30).hands, atol=1e-9)
    assert (abs(hands - blind_guess(view)).sum(2)[:, 1:] > 0.2).all()
    assert sure.questions < 0.45 * almost_sure.questions  # With doubt, each turn is asked about twice.


def test_samples_are_possible_games_that_look_the_same_to_the_seat(rules, rng):
    games = advance(Games(rules, 12, seed=1), rng, midgame(rules), 0.05)
    view = games.view(rng.integers(rules.players, size=12))
    belief = posterior(view, "greedy", particles=16)
    owners = np.arange(12).repeat(5)
    samples = belief.sample(rng, owners)
    assert samples.view(view.seat[owners])._states.tobytes() == view[owners]._states.tobytes()
    assert (copies(samples.decks) <= rules.card_copies).all()
    np.testing.assert_allclose(belief.hands.sum(2), view.hand_sizes, atol=1e-6)
    np.testing.assert_array_equal(belief.hands[np.arange(12), view.seat], copies(view.hand))
    assert len(belief.sample(rng)) == 12


def test_every_seat_that_has_played_is_read():
    games = play_until(Games(Rules(3, licences=2), 20, seed=0), Counter(), lambda games: games.cards_left.sum(1) < 22)
    view = games.view(0)
    moved = abs(posterior(view, Counter(), particles=64).hands - blind_guess(view)).sum(2)
    assert (moved[:, 1:] > 0.05).all()


def test_it_beats_the_blind_guess_and_a_random_player_hardly_misleads_it():
    def gain(opponent):
        games = play_until(Games(Rules(2), 100, seed=0), opponent, lambda games: games.cards_left.sum(1) < 19)
        view = games.view(0)
        guesses = blind_guess(view), posterior(view, Lowest(), particles=256).hands
        blind, read = (((guess - copies(games.hands))[:, 1] ** 2).sum() for guess in guesses)
        return 1 - read / blind

    assert gain(Lowest()) > 0.03
    assert gain(make_agent("random")) > -0.025


def test_nothing_is_read_into_a_past_that_was_made_up(rng):
    view = stage(complete(Rules(2, illegal="raise"), "R3 B6 G2 G5", "R1 Y4 / B2 / P3", left="5 6"), 5, rng)
    belief = posterior(view, "heuristic", particles=32)
    np.testing.assert_allclose(belief.hands[:, 1], blind_guess(view)[:, 1])
    assert (belief.sample(rng).rows == view.rows).all()


def test_a_seed_repeats_it_on_both_engines():
    def hands(engine, seed):
        games = advance(Games(Rules(2), 4, seed=1, engine=engine), np.random.default_rng(0), 14)
        return posterior(games.view(), "greedy", particles=32, seed=seed).hands

    np.testing.assert_array_equal(hands("numba", 1), hands("numpy", 1))
    assert (hands("numba", 1) != hands("numba", 2)).any()


@pytest.mark.parametrize(("change", "reason"), [({"particles": 0}, "particles"), ({"doubt": 2}, "doubt")])
def test_bad_settings_are_refused(change, reason):
    games = Games(Rules(2), 1, seed=0)
    with pytest.raises(FatFishError, match=reason):
        posterior(games.view(), "greedy", **change)
    with pytest.raises(FatFishError, match="must be a View"):
        posterior(games, "greedy")
