"""The shipped agent `ppo-v2`, and what it reads."""

import numpy as np
import pytest
import torch

from fatfish_agents import match, train
from fatfish_agents.inputs.hand_reader import CLUE, read_clues
from fatfish_agents.networks.checkpoint import MODELS
from fatfish_env import Games, Rules, make_agent
from helpers import MANY_RULES, SMALL_RULES, advance, arranged, midgame, play_turn
from twins import twins


@pytest.fixture(scope="module")
def agent():
    return make_agent("ppo-v2")


@pytest.mark.parametrize("rules", MANY_RULES[:3], ids=str)
def test_hidden_cards_change_nothing(agent, rules, rng):
    for first, second in zip(*(agent.evaluate(games.view()) for games in twins(rules, rng)), strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("rules", [*MANY_RULES, *SMALL_RULES], ids=str)
def test_it_plays_legally_at_any_table_and_alike_in_any_batch(agent, rules, rng):
    view = advance(Games(rules, 60, seed=1), rng, midgame(rules), 0.03).view()
    assert view.action_mask()[np.arange(60), agent.act(view, rng)].all()
    np.testing.assert_allclose(agent.evaluate(view)[0][:7], agent.evaluate(view[:7])[0], atol=0.01)


def test_the_clues_are_the_next_seats_last_turn():
    game = arranged("R3 Y2 B1", "R5 G6 G1 P4")
    play_turn(game, "G6 G1", 1)
    clues = read_clues(game.view())
    latest, earlier = clues.turns.view(CLUE)[0, :2, :, 0]
    assert (clues.seat[0], clues.kept[0]) == (0, 2)
    assert latest["laid_of_colour"].tolist() == [0, 0, 2, 0, 0]
    assert (latest["rows"]["worth"][0] * 8).tolist() == [2, 3, 1]
    assert (latest["gain"][0] * 4, latest["caught"][0]) == (5, 0)
    assert not earlier["happened"].any()


def test_the_reader_favours_the_cards_that_ppo_really_holds(agent, rng):
    games, ppo = Games(Rules(2), 400, seed=2), make_agent("ppo")
    while (early := (games.cards_left.sum(1) > 14) | (games.laid > 0)).any():
        games.step(ppo.act(games.view(), rng), where=early)
    games = games[games.cards_left.min(1) >= 4]
    clues, unseen = read_clues(games.view()), games.view().unseen
    odds = agent.module.reader(torch.from_numpy(clues.turns)).exp().numpy()
    odds /= (odds * unseen).sum(1, keepdims=True) / unseen.sum(1, keepdims=True)
    of_held = np.take_along_axis(odds, games.hands[np.arange(len(games)), clues.seat], 1).mean(1)
    assert of_held.mean() > 1 + 4 * of_held.std() / len(of_held) ** 0.5


@pytest.mark.parametrize(("players", "licences", "floor"), [(2, 0, 0.72), (4, 3, 0.44)])
def test_it_is_strong(agent, players, licences, floor):
    result = match(agent, "heuristic", players=players, licences=licences, deals=250, block_size=250, progress=False)
    assert result.win_rate > floor


def test_it_is_small_and_guides_a_search_and_starts_a_run(agent, tmp_path, rng):
    assert sum(path.stat().st_size for path in (MODELS / "ppo-v2").iterdir()) < 5_000_000
    champion, view = (
        make_agent("champion?playouts=70&network=ppo-v2"),
        advance(Games(Rules(2), 4, seed=0), rng, 12).view(),
    )
    assert champion.win_weight == 0.7
    assert view.action_mask()[np.arange(4), champion.act(view, rng)].all()
    run = train(start="ppo-v2", players=2, steps=50, learning_rate=0, deals=0, out=tmp_path, progress=False)
    np.testing.assert_array_equal(make_agent(run).evaluate(view)[0], agent.evaluate(view)[0])
