"""A population as one agent."""

import gymnasium
import numpy as np
import pytest

import fatfish_agents
from fatfish_agents import TextAgent, match, train
from fatfish_env import ArgumentError, Game, Games, Mixture, Rules, collect, make_agent


class Spy:
    """Plays at random, and notes the seats that it plays and those whose end it is told."""

    def __init__(self):
        self.played = set()
        self.ended = []

    def act(self, view, rng):
        self.played.update(self.seats(view))
        return make_agent("random").act(view, rng)

    def end(self, view):
        self.ended += self.seats(view)

    def seats(self, view):
        return list(zip(view.game_id.tolist(), view.episode.tolist(), view.seat.tolist(), strict=True))


class Counter:
    """Fails unless one copy of it makes all decisions of one seat, and no others."""

    def spawn(self):
        spawned = Counter()
        spawned.cards_left = {}
        return spawned

    def act(self, view, rng):
        (seat,) = set(view.seat.tolist())
        actions = view.action_mask().argmax(1)
        for game, left, action in zip(view.game_id.tolist(), view.cards_left[:, seat], actions, strict=True):
            assert left == self.cards_left.get(game, view.rules.cards_each)
            self.cards_left[game] = left - (action < 12)
        return actions

    def end(self, view):
        assert [self.cards_left.pop(game) for game in view.game_id.tolist()] == [0] * len(view)


def test_one_member_plays_each_game_and_seat_and_hears_of_its_end():
    often, seldom, never = Spy(), Spy(), Spy()
    collect(Mixture({often: 3, seldom: 1, never: 0}), Rules(2), 600, seed=0)
    assert not often.played & seldom.played and not never.played
    assert sorted(often.ended) == sorted(often.played) and sorted(seldom.ended) == sorted(seldom.played)
    assert len(often.played) / 1200 == pytest.approx(0.75, abs=0.04)
    both_seats = sum((game, 0, 0) in often.played and (game, 0, 1) in often.played for game in range(600))
    assert both_seats / 600 == pytest.approx(0.75**2, abs=0.06)


def test_a_seed_repeats_the_draws():
    mixture = Mixture(["greedy", "heuristic", Counter()])
    first, again = (collect(mixture, Rules(3), 20, seed=0).action for _ in range(2))
    np.testing.assert_array_equal(first, again)


def test_an_environment_draws_anew_for_each_episode_also_after_one_that_was_cut_short(rng):
    first, second = Spy(), Spy()
    env = gymnasium.make_vec("FatFish-v0", 8, rules="small", opponents=Mixture([first, second, Counter()]))
    _, info = env.reset(seed=0)
    for _ in range(40):
        *_, info = env.step(info["action_mask"].argmax(1))
    assert not first.played & second.played
    assert {(game, seat) for game, _, seat in first.played} & {(game, seat) for game, _, seat in second.played}

    first, second = Spy(), Spy()
    mixture = Mixture([first, second])
    for _ in range(12):
        mixture.act(Game(Rules(2), seed=0).view(), rng)
    assert first.played and second.played


def test_a_mistake_does_not_change_the_member(rng):
    first, second = Spy(), Spy()
    games, mixture = Games(Rules(2), 30, seed=0), Mixture([first, second])
    mixture.act(games.view(), rng)
    games.step(np.full(30, 12))
    mixture.act(games.view(), rng)
    assert len(first.played) + len(second.played) == 30


def test_a_match_is_the_same_on_workers_and_lies_between_those_of_the_members():
    mixture = fatfish_agents.Mixture({"heuristic": 0.5, "random": 0.5})
    options = {"players": 2, "deals": 300, "progress": False}
    result = match(mixture, "greedy", **options)
    assert result.agent == "0.5 heuristic + 0.5 random"
    assert result.win_rate == match(mixture, "greedy", workers=2, **options).win_rate
    alone = [match(member, "greedy", **options).win_rate for member in mixture.members]
    assert alone[0] - alone[1] > 0.3
    assert result.win_rate == pytest.approx(np.mean(alone), abs=0.06)


def test_it_is_an_opponent_in_training(tmp_path):
    first, second = Spy(), Spy()
    opponents = {Mixture([first, second, Counter()]): 1}
    train(rules="small", policy="mlp", opponents=opponents, steps=300, deals=0, out=tmp_path / "run", progress=False)
    assert first.ended and second.ended


def test_it_passes_on_what_its_members_report():
    text = TextAgent(lambda prompt: prompt.splitlines()[-2])
    result = match(Mixture([text, text, "random"]), "random", rules="tiny", deals=8, progress=False)
    assert 0 < result.reported_counts["turns"] == text.reported_counts["turns"]
    assert not Mixture([text, "random"]).repeatable


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["random"], "takes a dict"),
        ([{"random": 1}, [1]], "takes a dict"),
        ([[]], "at least one agent"),
        ([{"random": 0}], "at least one agent"),
        ([{"random": -1, "greedy": 2}], "share of 'random'"),
        ([{"random": float("nan")}], "share of 'random'"),
        ([["random", "greedy"], [1]], "as many shares"),
    ],
)
def test_bad_shares_are_refused(arguments, reason):
    with pytest.raises(ArgumentError, match=reason):
        Mixture(*arguments)
