"""Licences in play, on both engines: what the reference games do not cover."""

import numpy as np
import pytest

from fatfish_env import Games, Licence, Rules, observation_layout
from helpers import CUSTOM, action_for, advance, arranged, play_turn


def two_catches(engine, *licences, **options):
    """Yield the game before play, after seat 0 catches R1 R2 R3 R6 G6, and after seat 1 catches Y2 Y2 Y4 P1 P6.

    The first has worth 6, total 18 and two colours; the second worth 5, total 15 and two colours.
    """
    rules = Rules(2, licences=licences)
    game = arranged("R1 Y2 B1", "R2 R3 R6 G6", "Y2 Y4 P1 P6", reserve="B2 B3", rules=rules, engine=engine, **options)
    yield game
    play_turn(game, "R2 R3 R6 G6", 0)
    yield game
    play_turn(game, "Y2 Y4 P1 P6", 1)
    yield game


@pytest.mark.parametrize(
    ("kind", "condition", "holders"),
    [
        ("instant", {"measure": "colours", "at_most": 2}, (0, 0)),
        ("roaming", {"measure": "colours", "at_most": 2}, (0, 1)),
        ("roaming", {"measure": "colours", "at_least": 3}, (None, None)),
        ("roaming", {"measure": "worth", "at_least": 6}, (0, 0)),
        ("instant", {"measure": "worth", "at_most": 5}, (None, 1)),
        ("roaming", {"measure": "total", "at_least": 15, "at_most": 17}, (None, 1)),
        ("roaming", {"measure": "total", "at_least": 16, "at_most": 18}, (0, 0)),
        ("roaming", {"measure": "laid", "at_least": 4}, (0, 1)),
        ("roaming", {"measure": "laid", "at_most": 3}, (None, None)),
        ("roaming", {"measure": "count", "colour": "red", "at_least": 4}, (0, 0)),
        ("roaming", {"measure": "count", "colour": "red", "at_most": 0}, (None, 1)),
        ("roaming", {"measure": "count", "value": 6, "at_least": 2}, (0, 0)),
        ("roaming", {"measure": "count", "colour": "Y", "value": 2, "at_least": 2}, (None, 1)),
        ("roaming", {"measure": "count", "colour": "R", "value": 6, "at_least": 2}, (None, None)),
        ("roaming", {"measure": "total", "record": "highest"}, (0, 0)),
        ("roaming", {"measure": "total", "record": "lowest"}, (0, 1)),
        ("roaming", {"measure": "total", "record": "lowest", "at_least": 16}, (0, 0)),
        ("roaming", {"measure": "count", "value": 2, "record": "highest"}, (0, 1)),
        ("roaming", {"measure": "count", "colour": "blue", "record": "highest"}, (0, 0)),  # 0 wins it, and 0 ties
        ("roaming", {"measure": "colours", "record": "highest"}, (0, 0)),
        ("roaming", {"measure": "colours", "record": "lowest"}, (0, 0)),
    ],
)
def test_who_holds_a_licence_after_each_catch(engine, kind, condition, holders):
    _, *scores = (game.scores for game in two_catches(engine, Licence("mine", kind=kind, points=7, **condition)))
    for actual, worths, holder in zip(scores, ([6, 0], [6, 5]), holders, strict=True):
        assert actual == [worth + 7 * (seat == holder) for seat, worth in enumerate(worths)]


def test_one_catch_wins_several_and_final_licences_wait(engine):
    stages = two_catches(engine, "two_tone", "long_cast", "two_sixes", "modest", "busy_angler")
    assert [game.scores for game in stages] == [[0, 0], [6 + 15, 0], [6 + 10, 5 + 5]]


def test_a_record_keeps_the_figure_that_won_it(engine):
    lowest, highest = (
        Licence(way, kind="roaming", measure="total", record=way, points=1) for way in ("lowest", "highest")
    )
    figures = [game.to_games().licence_figures[0].tolist() for game in two_catches(engine, lowest, highest)]
    assert figures == [[0, 0], [18, 18], [15, 18]]


@pytest.mark.parametrize(("reward", "paid"), [("score", [-0.5, 1.0]), ("margin", [-1.5, 1.5]), ("win", [0, 0])])
def test_what_if_and_rewards_show_a_licence_changing_hands(engine, reward, paid):
    stages = two_catches(engine, "long_cast", "two_tone", reward=reward)
    game = next(stages) and next(stages)
    for card in ("Y2", "Y4", "P1"):
        game.step(action_for(game, card, 1))
    action, layout = action_for(game, "P6", 1), observation_layout(game.rules)
    _, _, catches, worth, gain = game.observe()[layout["what_if"]].reshape(12, -1)[action]
    assert (catches, 8 * worth, 8 * gain) == (1, 5, 5)
    assert game.observe()[layout["licence_holders"]].reshape(6, 6)[:2, :2].tolist() == [[0, 1], [0, 1]]
    assert game.step(action).tolist() == pytest.approx(paid)
    assert game.observe(1)[layout["licence_holders"]].reshape(6, 6)[:2, :2].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("goes_to", ["most", "fewest"])
def test_final_licences_go_in_full_to_all_who_tie(engine, rng, goes_to):
    measures = ("catches", "plus_cards", "minus_cards", "plus_points", "minus_points")
    licences = [
        Licence(name, kind="final", measure=name, goes_to=goes_to, points=2**n) for n, name in enumerate(measures)
    ]
    games = Games(Rules(3, licences=licences), 200, seed=0, engine=engine)
    games.play_out(rng)
    tallies = games.tallies
    leads = tallies == (np.max if goes_to == "most" else np.min)(tallies, axis=1, keepdims=True)
    assert (leads.sum(1) > 1).any(0).all()
    assert (games.licence_holders == leads.transpose(0, 2, 1)).all()
    assert (games.scores == tallies[..., 3] - tallies[..., 4] + leads @ 2 ** np.arange(5)).all()


def test_samples_keep_the_licences(engine, rng):
    games = advance(Games(Rules(3, licences=4, licence_pool=CUSTOM), 50, seed=0, engine=engine), rng, 50)
    sample = games.view().sample(rng)
    assert games.licence_holders.any()
    for name in ("licences", "licence_holders", "licence_figures", "scores"):
        assert (getattr(sample, name) == getattr(games, name)).all()


def test_each_deal_draws_its_own_licences(engine):
    drawn = Games(Rules(licences=3), 200, seed=0, engine=engine).licences
    assert all(len(set(line)) == 3 for line in drawn.tolist())
    assert set(drawn.ravel()) == set(range(12))
    assert len(np.unique(drawn, axis=0)) > 150


def test_the_leaders_of_a_final_licence_are_those_that_the_engine_gives_it_to(rng):
    finals = [licence for licence in Rules().licence_pool if licence.kind == "final"]
    games = Games(Rules(3, licences=finals), 50, seed=0)
    games.play_out(rng)
    for tallies, holders in zip(games.tallies, games.licence_holders, strict=True):
        assert [licence.leaders(tallies) for licence in finals] == [held.nonzero()[0].tolist() for held in holders]
