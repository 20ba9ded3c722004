"""Seeded simulations: the intervals must hold the truth about 95% of the time."""

import numpy as np
import pytest

from fatfish_agents import compare, tournament
from fatfish_agents.arena.contest import Contest, Matchup
from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.results import Figures
from fatfish_agents.arena.statistics import (
    average_interval,
    difference_interval,
    is_precise,
    mean_interval,
    rate_interval,
    reach,
    sample_interval,
    widened_for_seeds,
)
from fatfish_agents.arena.tournaments import fit_ratings
from fatfish_env import Rules

TRIALS = 2000


def sums(values):
    return len(values), values.sum(), (values**2).sum()


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def deals_won(rng, rate, players, likeness, shape):
    """Each deal's share of won games. With chance `likeness` all games of a deal end alike."""
    alike = rng.random(shape) < likeness
    return np.where(alike, rng.random(shape) < rate, rng.binomial(players, rate, shape) / players)


@pytest.mark.parametrize("likeness", [0, 0.5, 1])
@pytest.mark.parametrize(("rate", "players"), [(0.5, 2), (0.25, 4), (0.9, 6)])
def test_win_rate_intervals_cover_however_alike_the_games_of_a_deal_are(rng, rate, players, likeness):
    trials = deals_won(rng, rate, players, likeness, (TRIALS, 200))
    assert 0.935 <= coverage((rate_interval(*sums(trial)) for trial in trials), rate) <= 0.97


@pytest.mark.parametrize("likeness", [0, 1])
@pytest.mark.parametrize("deals", [5, 100])
@pytest.mark.parametrize("rate", [0.0005, 0.002, 0.01, 0.03, 0.99, 0.9995])
def test_win_rate_intervals_cover_near_the_ends(rng, rate, deals, likeness):
    trials = deals_won(rng, rate, 4, likeness, (TRIALS, deals))
    assert coverage((rate_interval(*sums(trial)) for trial in trials), rate) >= 0.935


def test_an_interval_stays_open_when_every_deal_ended_alike():
    assert rate_interval(100, 0, 0) == (0, pytest.approx(0.045, abs=0.002))
    assert rate_interval(100, 100, 100) == (pytest.approx(0.955, abs=0.002), 1)
    assert reach(0.5, rate_interval(100, 50, 25)) > 0.01
    assert rate_interval(1, 1, 1) == (0, 1)
    assert mean_interval(1, 3, 9) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("rate", "likeness", "precision"),
    [(0.5, 0, 0.03), (0.25, 0.5, 0.05), (0.9, 0, 0.03), (0.01, 1, 0.02), (0.3, 0, 0.2)],
)
def test_intervals_cover_under_the_stopping_rule(rng, rate, likeness, precision):
    stopped = []
    for trial in deals_won(rng, rate, 4, likeness, (1000, 800)):
        totals, squares = trial.cumsum().tolist(), (trial**2).cumsum().tolist()
        for deals in range(10, 800, 10):
            interval = rate_interval(deals, totals[deals - 1], squares[deals - 1])
            if is_precise(deals, reach(totals[deals - 1] / deals, interval), precision):
                stopped.append(interval)
                break
    assert len(stopped) == 1000
    assert 0.93 <= coverage(stopped, rate) <= (0.985 if rate > 0.05 else 1)


def in_blocks(agent, opponent, rules, deals, matches):
    contest = Contest(enter([agent, opponent]), [Matchup(rules, (0, 1), deals * matches, deals)], seed=0)
    return [Figures.of(contest.play(block).tally, 0, agent, opponent) for block in contest.blocks()]


def test_intervals_cover_in_real_games():
    """Two copies of one agent: the true win rate is par, and the true margin 0."""
    found = in_blocks("greedy", "greedy", Rules(3), 40, 300)
    assert 0.92 <= coverage((each.win_rate_interval for each in found), 1 / 3) <= 0.99
    assert 0.92 <= coverage((each.margin_interval for each in found), 0) <= 0.98


@pytest.mark.parametrize("deals", [10, 100, 1000])
def test_the_margins_intervals_cover_when_few_deals_differ(deals):
    """These agents differ in one deal of 37. Student's own interval covers 25% at 10 deals, and 79% at 100."""
    found = in_blocks("heuristic", "greedy", Rules.tiny(), deals, 200)
    truth = 0.049  # over 20,000 other deals
    assert coverage((each.margin_interval for each in found), truth) >= 0.93


@pytest.mark.parametrize("chance", [0.002, 0.02, 0.1])
def test_the_interval_of_a_sample_covers_when_few_values_differ(rng, chance):
    assert coverage(map(sample_interval, 1.0 * (rng.random((TRIALS, 100)) < chance)), chance) >= 0.94


@pytest.mark.parametrize("spread", [0, 0.02, 0.08])
@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_over_seeds_and_deals_cover(rng, seeds, spread):
    """Each seed has a true win rate of its own. Over the deals alone, the coverage falls below 55%."""
    found, over_deals = [], []
    for rates in rng.normal(0.5, spread, (500, seeds)):
        wins = rng.binomial(400, rates)
        intervals = [rate_interval(400, won, won) for won in wins]
        over_deals.append(average_interval(wins / 400, intervals))
        found.append(widened_for_seeds(over_deals[-1], wins / 400))
    assert 0.925 <= coverage(found, 0.5) <= (0.975 if spread > 0.05 else 0.999)
    assert spread < 0.05 or coverage(over_deals, 0.5) < 0.55


@pytest.mark.parametrize("spreads", [(0.05, 0.05), (0.05, 0.01), (0, 0)])
@pytest.mark.parametrize("seeds", [(3, 3), (5, 5), (10, 10), (3, 10), (5, 1)])
def test_intervals_of_differences_between_two_agents_seeds_cover(rng, seeds, spreads):
    found, noise = [], 0.01
    for _ in range(600):
        first, second = (
            rng.normal(0, spread * (count > 1), count) for count, spread in zip(seeds, spreads, strict=True)
        )
        cells = first[:, None] - second + rng.normal(0, noise * np.prod(seeds) ** 0.5, seeds)
        found.append(widened_for_seeds((cells.mean() - 1.96 * noise, cells.mean() + 1.96 * noise), cells))
    assert 0.925 <= coverage(found, 0) <= (0.985 if spreads[0] else 1)


def test_seeds_that_agree_exactly_still_have_an_interval():
    low, high = widened_for_seeds(rate_interval(300, 300, 300), np.ones(3))
    assert 0.95 < low < 0.99 and high == 1


def deal_differences(rng, rates, players, likeness, shape):
    """Two agents' shares in each deal, subtracted. With chance `likeness` a game ends alike for both, if it can."""
    luck = rng.random((*shape, players))
    other_luck = np.where(rng.random(luck.shape) < likeness, luck, rng.random(luck.shape))
    return (luck < rates[0]).mean(-1) - (other_luck < rates[1]).mean(-1)


@pytest.mark.parametrize(
    ("rates", "players", "likeness", "deals", "at_most"),
    [
        ((0.5, 0.5), 2, 0, 400, 0.965),
        ((0.31, 0.3), 4, 0.5, 400, 0.975),
        ((0.9, 0.2), 6, 0, 400, 0.97),
        # With few deals, or agents that seldom differ, the interval errs on the wide side.
        ((0.505, 0.5), 2, 1, 100, 1),
        ((0.52, 0.5), 2, 0.95, 200, 1),
        ((0.999, 0.001), 2, 0, 100, 1),
        ((0.6, 0.4), 2, 0, 5, 1),
    ],
)
def test_intervals_of_paired_differences_cover(rng, rates, players, likeness, deals, at_most):
    trials = deal_differences(rng, rates, players, likeness, (TRIALS, deals))
    assert 0.935 <= coverage((difference_interval(*sums(trial)) for trial in trials), rates[0] - rates[1]) <= at_most


@pytest.mark.parametrize(("rates", "likeness", "at_most"), [((0.55, 0.5), 0.3, 0.975), ((0.51, 0.5), 1, 1)])
def test_intervals_of_paired_differences_cover_under_the_stopping_rule(rng, rates, likeness, at_most):
    stopped = []
    for trial in deal_differences(rng, rates, 2, likeness, (1000, 700)):
        totals, squares = trial.cumsum().tolist(), (trial**2).cumsum().tolist()
        for deals in range(20, 700, 20):
            interval = difference_interval(deals, totals[deals - 1], squares[deals - 1])
            if is_precise(deals, reach(totals[deals - 1] / deals, interval), 0.04):
                stopped.append(interval)
                break
    assert len(stopped) == 1000
    assert 0.93 <= coverage(stopped, rates[0] - rates[1]) <= at_most


@pytest.mark.parametrize(("rules", "at_most"), [(Rules(2), 0.99), (Rules.tiny(), 1)], ids=["printed", "tiny"])
def test_intervals_of_paired_differences_cover_in_real_games(rules, at_most):
    """The mean of all comparisons stands in for the truth. In the tiny game these two agents seldom differ."""
    results = [compare("heuristic", "greedy", rules=rules, deals=60, seed=seed, progress=False) for seed in range(200)]
    for name in ("difference", "margin_difference"):
        truth = np.mean([getattr(result, name) for result in results])
        assert 0.92 <= coverage((getattr(result, f"{name}_interval") for result in results), truth) <= at_most


def test_the_interval_of_a_mean_of_tables_covers(rng):
    rates, found = np.array([0.95, 0.6, 0.3, 0.05]), []
    for _ in range(1000):
        tables = [deals_won(rng, rate, 4, 0.2, deals) for rate, deals in zip(rates, (400, 60, 60, 400), strict=True)]
        found.append(
            average_interval([each.mean() for each in tables], [rate_interval(*sums(each)) for each in tables])
        )
    assert 0.93 <= coverage(found, rates.mean()) <= 0.975


def comparisons(rng, ratings, groups, games):
    chances = 1 / (1 + 10 ** ((ratings - ratings[:, None]) / 400))
    wins = np.triu(rng.binomial(games, chances, (groups, *chances.shape)), 1)
    return wins + np.triu(games - wins, 1).transpose(0, 2, 1).astype(float)


def test_ratings_find_the_truth_and_their_intervals_cover(rng, monkeypatch):
    monkeypatch.setattr("fatfish_agents.arena.tournaments._RESAMPLES", 80)
    truth, held = np.array([1000, 1200, 700, 1000, 900]), []
    for _ in range(25):
        ratings, intervals = fit_ratings(comparisons(rng, truth, 64, 8), anchor=0, deals=np.full(5, 512))
        assert ratings[0] == 1000 and np.abs(ratings - truth).max() < 45
        held += list((intervals[1:, 0] <= truth[1:]) & (truth[1:] <= intervals[1:, 1]))
    assert 0.85 <= np.mean(held) < 1


def test_ratings_do_not_depend_on_the_order_of_games_or_agents(rng, monkeypatch):
    monkeypatch.setattr("fatfish_agents.arena.tournaments._RESAMPLES", 2)
    ahead, order = comparisons(rng, np.array([1000, 1200, 700]), 32, 4), [2, 0, 1]
    deals = np.full(3, 128)
    shuffled = rng.permutation(ahead)[:, order][:, :, order]
    assert fit_ratings(shuffled, 1, deals)[0].tolist() == fit_ratings(ahead, 0, deals)[0][order].tolist()


def test_ratings_cover_when_few_deals_differ(monkeypatch):
    monkeypatch.setattr("fatfish_agents.arena.tournaments._RESAMPLES", 20)
    options = {"rules": "tiny", "progress": False}
    truth = tournament("heuristic", deals=50_000, **options).ratings.rating["heuristic"]
    ratings = (tournament("heuristic", deals=100, seed=seed, **options).ratings for seed in range(1, 41))
    assert truth > 1000 and coverage((each.loc["heuristic"].iloc[1:] for each in ratings), truth) >= 0.95


def test_winning_or_losing_everything_gives_a_finite_rating_and_a_wide_interval():
    ratings, intervals = fit_ratings(np.tile(np.triu(np.full((3, 3), 1000.0), 1), (256, 1, 1)), 1, np.full(3, 9000))
    assert np.isfinite(intervals).all()
    assert ratings[0] > 2000 and ratings[2] < 0
    assert intervals[0, 1] - intervals[0, 0] > 200
