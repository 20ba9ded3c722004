"""The agent `td`: its turns are legal and the best by its own values, and it sees no hidden card."""

import pickle

import numpy as np
import pytest
import torch

from fatfish_agents import match
from fatfish_agents.inputs.afterstates import INPUT_COUNT, INPUTS
from fatfish_agents.networks import td_kernels
from fatfish_agents.networks.checkpoint import MODELS
from fatfish_agents.training.td import ValueNetwork
from fatfish_env import ActionError, ArgumentError, Game, Games, Rules, make_agent
from fatfish_env.engine.compiled import engine_arrays
from helpers import CUSTOM, MANY_RULES, SMALL_RULES, advance, midgame

EVERY_RULES = pytest.mark.parametrize("rules", [*MANY_RULES, *SMALL_RULES], ids=range(9))


@pytest.fixture(scope="module")
def td():
    return make_agent("td")


@pytest.fixture
def games(rules, rng):
    return advance(Games(rules, 200, seed=1), rng, midgame(rules), mistakes=0.05)


def play(games, actions):
    for column in actions.T:
        assert games.action_mask()[np.arange(len(games)), column][column >= 0].all()
        games.step(column, where=column >= 0)


@EVERY_RULES
def test_it_plays_the_best_of_the_turns_that_it_considers(td, games, rng):
    view = games.view(where=~games.done)
    turns, win, margin = td.rate_turns(view)
    np.testing.assert_array_equal(turns.actions, view.turns().distinct().actions)
    assert ((win >= 0) & (win <= 1)).all() and np.isfinite(margin).all()

    laid = view.laid[turns.game]
    is_endgame = view.cards_left.sum(1)[turns.game] + laid <= 6
    considered = turns.catches | (turns.count == 0) | (turns.count + laid == 1) | is_endgame
    best = turns.best(np.where(considered, win + margin / 70, -np.inf))
    actions, best_win, best_margin = td.best_turns(view)
    np.testing.assert_allclose(best_win + best_margin / 70, (win + margin / 70)[best], atol=1e-6)
    np.testing.assert_allclose(td.value_turns(view, actions), (best_win, best_margin), atol=1e-5)
    np.testing.assert_array_equal(td.act(view, rng), actions[:, 0])
    np.testing.assert_array_equal(td.probabilities(view).argmax(1), actions[:, 0])
    play(games[~games.done], actions)


@EVERY_RULES
def test_hidden_cards_change_nothing_even_in_complete_games(td, games, rng):
    view = games.view()
    twins = view.sample(rng)
    for batch in (games, twins, twins.view()):
        for found, expected in zip(td.best_turns(batch), td.best_turns(view), strict=True):
            np.testing.assert_array_equal(found, expected)


@EVERY_RULES
def test_the_last_turn_has_its_exact_value(td, games):
    turns, win, margin = td.rate_turns(games.view())
    after = games[turns.game]
    seats = after.current_player
    play(after, turns.actions)
    last = np.flatnonzero(after.done)
    assert len(last)
    np.testing.assert_allclose(win[last], after.win_shares[last, seats[last]])
    np.testing.assert_allclose(margin[last], after.margins[last, seats[last]])


@EVERY_RULES
def test_of_any_actions_only_a_legal_turn_has_a_value(td, games, rng):
    view = games.view(np.where(rng.random(len(games)) < 0.1, 0, np.maximum(games.current_player, 0)))
    turns = view.turns()
    owners = np.append(turns.game, rng.integers(len(view), size=4000))
    noise = np.where(np.arange(4) < rng.integers(5, size=(4000, 1)), rng.integers(-1, 13, size=(4000, 4)), -1)
    actions = np.vstack([turns.actions, noise])
    lays = list(zip(owners.tolist(), map(tuple, np.where(actions == 12, -1, actions).tolist()), strict=True))
    legal = set(lays[: len(turns)])
    win, margin = td.value_turns(view[owners], actions)
    assert np.isfinite(win).tolist() == np.isfinite(margin).tolist() == [turn in legal for turn in lays]


def test_bad_input_is_refused(td):
    games = Games(Rules(2), 3, seed=0)
    for actions in (np.zeros((2, 4), int), np.zeros((3, 3), int), np.zeros((3, 4)), np.full((3, 4), 256), None):
        with pytest.raises(ActionError, match=r"from -1 to 12 in the shape \(3, 4\)"):
            td.value_turns(games, actions)
    for wrong in (Game(Rules(2), seed=0), games.observe(), None):
        for method in (td.rate_turns, td.best_turns, td.expected_hand, td.probabilities):
            with pytest.raises(ArgumentError, match="td needs a View"):
                method(wrong)
    with pytest.raises(ArgumentError, match="td needs a View, such"):
        td.rate_turns(games)


def test_it_finishes_the_turn_that_it_began(td, rng):
    games = advance(Games(Rules(3, licences=3), 400, seed=2), rng, 40)
    games = games[~games.done & (games.laid == 0)]
    planned = games.copy()
    play(planned, td.best_turns(games)[0])
    games.step(td.act(games.view(), rng))
    while games.laid.any():
        games.step(td.act(games.view(), rng), where=games.laid > 0)
    np.testing.assert_array_equal(np.sort(games.rows), np.sort(planned.rows))


@pytest.mark.parametrize("temperature", [0, 0.05])
def test_off_turn_it_ends_the_turn(temperature, rng):
    agent = make_agent(f"td?temperature={temperature}")
    view = Games(Rules(2), 3, seed=0).view([1, 0, 1])
    assert (agent.act(view, rng) == 12).tolist() == [True, False, True]
    assert agent.expected_hand(view).sum(1) == pytest.approx([0, 4, 0], abs=1e-5)


def test_a_temperature_draws_actions_as_often_as_it_says(rng):
    agent = pickle.loads(pickle.dumps(make_agent("td?temperature=0.05")))
    view = Games(Rules(2), 1, seed=0).view()
    stated = agent.probabilities(view)[0]
    assert 0.1 < stated.max() < 0.9
    assert np.bincount(agent.act(view[[0] * 2000], rng), minlength=13) / 2000 == pytest.approx(stated, abs=0.04)


def test_both_engines_give_the_same_values(td):
    numpy, numba = (td.rate_turns(Games(Rules(4, licences=2), 9, seed=0, engine=e).view()) for e in ("numpy", "numba"))
    np.testing.assert_array_equal(numpy[1:], numba[1:])


def test_its_reading_of_the_next_hand_beats_the_blind_guess(td, rng):
    games = Games(Rules(2), 2000, seed=4)
    for _ in range(8):
        play(games, td.best_turns(games)[0])
    games = games[games.cards_left.all(1)]
    view = games.view()
    hands = games.hands[np.arange(len(games)), 1 - view.seat]
    read, blind = td.expected_hand(view), view.unseen

    def log_likelihood(copies):
        return np.log(np.take_along_axis(copies / copies.sum(1, keepdims=True), hands % 30, 1)[hands < 30]).mean()

    assert log_likelihood(read) > log_likelihood(blind) + 0.05


def test_the_shipped_network_is_small_and_strong(td):
    assert (MODELS / "td-v1" / "model.safetensors").stat().st_size <= 5_000_000
    assert match(td, "heuristic", players=2, deals=500, progress=False).win_rate > 0.74


@pytest.mark.parametrize("rules", [*MANY_RULES, *SMALL_RULES, Rules(6, licences=CUSTOM[:4])], ids=range(10))
def test_self_play_stays_within_its_arrays_and_targets_the_results(td, rules):
    """With a trace of 1 and no exploration, a target is the result of the game."""
    games = Games(rules, 8, seed=0)
    inputs, targets = np.zeros(8 * 72, INPUTS), np.zeros((8 * 72, 2), np.float32)
    gradient = np.zeros_like(td.weights["log_likelihoods"])
    replayed = games.copy()
    states, packed = engine_arrays(games)
    keys = np.arange(8, dtype=np.uint64)
    count, steps = td_kernels.self_play(states, keys, packed, td._layers, 0.0, 0.0, 1.0, inputs, targets, gradient)
    on = np.arange(100) < inputs["count"][:, None]
    assert inputs["count"].max() < 100 and inputs["places"][on].max() < INPUT_COUNT
    assert np.isfinite(inputs["weights"][on]).all() and np.isfinite(gradient).all()

    turns = []
    for game, history in enumerate(
        zip(*(getattr(games.history, name) for name in ("seat", "card", "row", "turn")), strict=True)
    ):
        one = replayed[game]
        for seat, card, row, turn, following in zip(*history, [*history[3][1:], -1], strict=True):
            one.step([3 * one.hands[0, seat].tolist().index(card) + row])
            if turn != following:
                one.step([12], where=one.laid > 0)
                turns.append((games.win_shares[game, seat], (games.margins - one.margins)[game, seat] / 10))
        turns.pop()
    assert count == len(turns) and steps >= games.history.card.size
    np.testing.assert_allclose(targets[:count], turns, atol=1e-3)


def test_the_compiled_network_is_the_one_that_torch_trains(td):
    module = ValueNetwork(128)
    module.load_state_dict({name: torch.tensor(array) for name, array in td.weights.items()})
    games = Games(Rules(2), 1, seed=0)
    _, win, margin = td.best_turns(games)
    inputs, targets = np.zeros(24, INPUTS), np.zeros((24, 2), np.float32)
    gradient = np.zeros_like(td.weights["log_likelihoods"])
    states, packed = engine_arrays(games)
    td_kernels.self_play(states, np.zeros(1, np.uint64), packed, td._layers, 0.0, 0.0, 0.0, inputs, targets, gradient)
    dense = torch.zeros(INPUT_COUNT)
    on = inputs[0]
    dense.index_add_(
        0, torch.tensor(on["places"][: on["count"]].astype(int)), torch.tensor(on["weights"][: on["count"]])
    )
    outputs = module(dense[None] @ module.first)[0]
    assert outputs[0].sigmoid().item() == pytest.approx(win[0], abs=1e-5)
    assert games.history.turn[0, 3] > 0  # The first turn caught nothing, so all of its margin is to come.
    assert 10 * outputs[1].item() == pytest.approx(margin[0], abs=1e-4)

    outputs.sum().backward()
    sums = (dense[None] @ module.first).detach().requires_grad_()
    module(sums).sum().backward()
    found = np.zeros_like(td.weights["first"])
    td_kernels.add_first_gradient(inputs[:1], sums.grad.numpy(), found)
    np.testing.assert_allclose(found, module.first.grad, atol=1e-6)
