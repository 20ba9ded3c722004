import numpy as np
import pytest

from fatfish_agents.training import rollouts
from fatfish_agents.training.league import League
from fatfish_agents.training.learner import SelfPlayPPO
from fatfish_agents.training.rollouts import Tick
from fatfish_agents.training.settings import Settings, opponent_shares
from fatfish_env import Games, Rules


def test_advantages_run_along_each_seats_own_decisions():
    moves = [(0, 1.0, [0, 0]), (1, 2.0, [-3, 3]), (1, 4.0, [0, 0]), (0, 8.0, [5, -5])]
    ticks = [Tick([0], [seat], np.array([value]), np.array([paid], float)) for seat, value, paid in moves]
    last_of_0, last_of_1 = 5 - 8, -5 - 4
    expected = [(-3 + 8 - 1) + last_of_0 / 2, (3 + 4 - 2) + last_of_1 / 2, last_of_1, last_of_0]
    assert rollouts.advantages(ticks, 0.5).tolist() == expected


@pytest.mark.parametrize("opponents", ["self", "self,greedy,past"])
def test_every_decision_of_the_learner_is_data_and_earns_its_seats_result(opponents, rng):
    settings = Settings((Rules(2), Rules(5, licences=2)), opponents=opponents, rollout=1000, width=4)
    learner, league = SelfPlayPPO(settings), League(settings)
    league.remember(learner.policy.snapshot())
    tables = league.tables(0, rng)
    decisions, ticks = rollouts.play(tables, lambda views: learner._decide(views, rng), 0.0, rng)
    returns = rollouts.advantages(ticks, 1.0) + np.concatenate([tick.values for tick in ticks])
    rows, seats = (np.concatenate(column) for column in list(zip(*ticks, strict=True))[:2])
    assert len(returns) == sum(len(each.actions) for each in decisions)
    if opponents == "self":
        assert len(returns) == sum(table.games.steps.sum() for table in tables)
    games, line_up = tables[1].games, tables[1].line_up
    for game in range(len(games)):
        mine = rows == len(tables[0].games) + game
        assert set(seats[mine]) == set(np.flatnonzero(line_up[game] == -1))
        if line_up[game, 0] == -1:  # Seat 0 decides before any reward is paid.
            margin = games.scores[game, 0] - games.scores[game, 1:].mean()
            assert returns[mine][0] == pytest.approx(margin / 10, abs=1e-4)


def test_the_league_seats_its_mix_on_fresh_training_deals(rng):
    settings = Settings((Rules(2),), opponents="self=1,greedy=3", rollout=64_000)
    first, second = (League(settings).tables(number, rng)[0] for number in (0, 1))
    assert (first.line_up == -1).any(1).all()
    assert (first.line_up == 0).any(1).mean() == pytest.approx(0.75, abs=0.03)
    others = [Games(Rules(2), 2000, seed=0, stream=stream) for stream in ("play", "match")]
    decks = np.concatenate([games.decks for games in (first.games, second.games, *others)])
    assert len(np.unique(decks, axis=0)) == len(decks)


def test_opponents_with_options():
    shares = opponent_shares(" Self=2, search?playouts=50 , search?playouts=9=0.5,")
    assert shares == {"self": 2, "search?playouts=50": 1, "search?playouts=9": 0.5}
