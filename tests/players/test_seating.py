"""Agents at the seats of a batch."""

import numpy as np
import pytest

from fatfish_env import Games, Rules
from fatfish_env.contracts import Agent, Ending, Spawning
from fatfish_env.errors import AgentError, ArgumentError
from fatfish_env.players.seating import Seating


class Lowest:
    """Plays the lowest legal action, and notes what it is asked and told."""

    def __init__(self):
        self.asked, self.ended = set(), []

    def act(self, view, rng):
        assert (view.current_player == view.seat).all()
        self.asked |= set(zip(view.game_id.tolist(), view.seat.tolist(), strict=True))
        return view.action_mask().argmax(1)

    def end(self, view):
        assert view.done.all()
        self.ended += zip(view.game_id.tolist(), view.seat.tolist(), strict=True)


class Remembering(Lowest):
    def __init__(self):
        super().__init__()
        self.children = []

    def spawn(self):
        self.children.append(Lowest())
        return self.children[-1]


LINE_UP = np.array([[0, 1, 1], [1, 0, 0], [1, 1, 0], [0, 0, 0]])


@pytest.mark.parametrize("count", [1, 4])
def test_each_agent_plays_its_seats_and_one_with_memory_is_spawned_once_a_seat(engine, rng, count):
    games, line_up = Games(Rules(3), count, seed=0, engine=engine, reward="score"), LINE_UP[:count]
    plain, remembering = Lowest(), Remembering()
    seating = Seating([plain, remembering])
    rewards = seating.play(games, line_up, rng)
    seating.end(games, line_up, games.done)
    np.testing.assert_allclose(rewards, games.scores / 10, atol=1e-5)

    def places(index):
        return set(map(tuple, np.argwhere(line_up == index).tolist()))

    assert plain.asked == places(0)
    assert sorted(plain.ended) == sorted(places(0))
    assert (remembering.asked, remembering.ended) == (set(), [])
    assert len(remembering.children) == len({seat for _, seat in places(1)})
    for child in remembering.children:
        (seat,) = {seat for _, seat in child.asked}
        assert sorted(child.ended) == sorted(child.asked) == sorted(each for each in places(1) if each[1] == seat)


@pytest.mark.parametrize("count", [1, 4])
def test_play_stops_at_the_callers_seat(engine, rng, count):
    games, line_up = Games(Rules(3), count, seed=0, engine=engine), -LINE_UP[:count]
    seating = Seating([Lowest()])
    seating.play(games, line_up, rng)
    assert games.current_player.tolist() == [1, 0, 0, -1][:count]
    assert seating.act(games, line_up, rng).tolist() == [-1] * count


def test_end_tells_only_of_the_games_named(engine, rng):
    games, agent = Games(Rules(3), 4, seed=0, engine=engine), Lowest()
    games.play_out(rng)
    Seating([agent]).end(games, -LINE_UP, np.array([True, False, True, False]))
    assert agent.ended == [(0, 0), (2, 2)]


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("action", [13, -1, 256, 2.5, None])
def test_an_agent_that_chooses_no_action_is_refused(engine, rng, count, action):
    class Wild:
        def act(self, view, rng):
            return np.array([action] * len(view))

    games = Games(Rules(3), count, seed=0, engine=engine)
    with pytest.raises(AgentError, match="Wild"):
        Seating([Wild()]).play(games, np.zeros((count, 3), int), rng)
    assert not games.steps.any()


def test_a_contract_is_met_by_forwarded_methods_but_a_subclass_only_by_its_instances():
    class Wrapper:
        def __getattr__(self, name):
            return getattr(Lowest(), name)

    class Inheriting(Agent):
        pass

    assert [isinstance(Wrapper(), kind) for kind in (Agent, Ending, Spawning, Inheriting)] == [True, True, False, False]
    assert isinstance(Inheriting(), Inheriting)


def test_a_line_up_that_names_no_agent_is_refused(rng):
    with pytest.raises(ArgumentError, match="line-up"):
        Seating([Lowest()]).play(Games(Rules(3), 4, seed=0), LINE_UP, rng)


def test_a_seating_of_some_agents_keeps_their_memories():
    seating = Seating([Remembering(), Remembering(), Lowest()])
    dropped, kept = seating.at_seat(0, 2), seating.at_seat(1, 2)
    fewer = seating.only([1, 2])
    assert fewer.agents == seating.agents[1:]
    assert fewer.at_seat(0, 2) is kept is not dropped
