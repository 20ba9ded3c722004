"""What holds in every game, whatever is sent."""

import copy
import pickle

import numpy as np
import pytest

from fatfish_env import NO_CARD, Card, Game, Games, Rules, observation_layout
from fatfish_env.batch import full_state_bounds
from fatfish_env.layout import HIGH, LOW, PARTS
from helpers import action_for, advance, arranged, midgame, play_turn, some_actions

COPIERS = {
    "copy": lambda thing: thing.copy(),
    "copy.copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda thing: pickle.loads(pickle.dumps(thing)),
}


def counted(*codes):
    """(games, 30): how often each card occurs in some arrays of codes."""
    return sum((part.reshape(len(part), -1, 1) == np.arange(30)).sum(1) for part in codes)


@pytest.mark.parametrize("mistakes", [0.1, 1.0])
def test_cards_legal_actions_and_bounds_at_every_step(engine, rules, rng, mistakes):
    games, players = Games(rules, 24, seed=0, engine=engine), rules.players
    decks, each, box = games.decks, rules.cards_each, rules.copies * rules.colours + (0,) * 6 * (5 - rules.colours)
    assert (counted(decks) <= box).all()
    while not games.done.all():
        assert games.steps.max() <= 12 * 12 * players
        games.step(some_actions(games, rng, mistakes))
        live, hands, history = ~games.done, games.hands, games.history
        assert games.action_mask()[live, :12].any(1).all()
        piles = games.cards_left - (hands != NO_CARD).sum(2)
        assert ((hands != NO_CARD).sum(2) <= rules.hand_size).all()
        own = decks[:, : each * players].reshape(-1, players, each)
        in_piles = np.where(np.arange(each) >= each - piles[..., None], own, NO_CARD)
        in_reserve = np.where(np.arange(rules.deal_size) >= rules.deal_size - games.reserve[:, None], decks, NO_CARD)
        assert (counted(hands, in_piles, in_reserve, history.card, games.starters) == counted(decks)).all()
        observation = games.observe(rng.integers(players, size=24), licence_block=True)
        assert ((observation >= LOW) & (observation <= HIGH)).all()
    tallies = games.tallies.sum(1)
    assert (tallies[:, 0] == rules.catches).all()
    assert (tallies[:, 1] + tallies[:, 2] == rules.deal_size).all()
    assert (tallies[:, 3] + tallies[:, 4] == (decks % 6 + 1).sum(1)).all()
    assert (games.rows == NO_CARD).all()


@pytest.mark.parametrize(("row", "change"), [("R6 R6 R6 R1", 11), ("R6 R6 R6 R6", 6)])
def test_the_widest_swings_of_worth_are_within_bounds(engine, row, change):
    game = arranged("R6 Y1 B1", row, rules=Rules(2, copies=(6,) * 6), engine=engine)
    *first, last = row.split()
    for card in first:
        game.step(action_for(game, card, 0))
    observation = game.observe(licence_block=True)
    what_if = observation[observation_layout()["what_if"]].reshape(12, 5) * PARTS["what_if"].divisor
    assert what_if[action_for(game, last, 0)].tolist() == [1, change, 1, change - 12, 0]
    assert ((observation >= LOW) & (observation <= HIGH)).all()


@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_rewards_sum_to_the_result(engine, rules, rng, reward):
    games, players = Games(rules, 64, seed=1, engine=engine, reward=reward), rules.players
    total = np.zeros((64, players))
    while not games.done.all():
        was_done = games.done
        rewards = games.step(some_actions(games, rng, 0.03))
        assert rewards.dtype == np.float32
        assert not rewards[~games.done | was_done if reward == "win" else was_done].any()
        total += rewards
    scores = games.scores
    wins = scores == scores.max(1, keepdims=True)
    np.testing.assert_allclose(games.win_shares, wins / wins.sum(1, keepdims=True))
    np.testing.assert_allclose(games.margins, scores - (scores.sum(1, keepdims=True) - scores) / (players - 1))
    expected = {
        "margin": games.margins / 10,
        "score": scores / 10,
        "win": games.win_shares - 1 / players,
    }
    np.testing.assert_allclose(total, expected[reward], atol=1e-4)


@pytest.mark.parametrize("weights", [{"win": 2}, {"margin": 0.5, "win": 2}, {"score": 3, "margin": -1, "win": 1}])
def test_a_weighted_reward_is_the_sum_of_its_kinds_at_every_step(engine, rng, weights):
    rules = Rules(3, cards_each=4, licences=3)
    mixed, *plain = (Games(rules, 32, seed=0, engine=engine, reward=reward) for reward in (weights, *weights))
    while not mixed.done.all():
        actions, acts = some_actions(mixed, rng, 0.6), rng.random(32) < 0.8
        expected = sum(weights[games.reward] * games.step(actions, where=acts) for games in plain)
        np.testing.assert_allclose(mixed.step(actions, where=acts), expected, atol=1e-5)
    assert mixed.records() == plain[0].records()


def test_a_game_in_a_batch_plays_as_it_does_alone(engine, rng):
    rules = Rules(3, licences=4)
    games = Games(rules, 40, seed=2, engine=engine)
    alone = Game(rules, deck=games.decks[17], licences=Game.from_games(games, 17).licences, engine=engine)
    while not alone.done:
        assert alone.observe().tobytes() == games.observe()[17].tobytes()
        assert alone.action_mask().tolist() == games.action_mask()[17].tolist()
        actions = some_actions(games, rng, 0.1)
        assert alone.step(actions[17]).tolist() == games.step(actions)[17].tolist()
    assert games.done[17]


def test_finished_and_unchosen_games_ignore_their_action(engine, rng):
    games = Games(Rules(2, illegal="raise"), 3, seed=0, engine=engine)
    while not games.done[0]:
        games.step(some_actions(games, rng), where=0)
    before = games._states[:2].tobytes()
    for ignored in (0, 99):
        assert not games.step([ignored, ignored, some_actions(games, rng)[2]], where=[0, 2])[:2].any()
    assert games._states[:2].tobytes() == before
    before = games._states[:1].tobytes()
    games.step([0, *some_actions(games, rng)[1:]])
    assert (games._states[:1].tobytes(), games.steps[1:].tolist()) == (before, [1, 3])


@pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
def test_copies_continue_identically_and_independently(engine, rng, copier):
    games = advance(Games(Rules(2, licences=3), 8, seed=3, engine=engine, reward="score"), rng, 20, 0.1)
    twin, resting = copier(games), copier(games)
    before = games._states.tobytes()
    for _ in range(40):
        actions = some_actions(games, rng, 0.1)
        assert games.step(actions).tobytes() == twin.step(actions).tobytes()
        for batch in (games, twin):
            batch.reset(batch.done)
    assert (twin._states.tobytes(), twin._log.tobytes()) == (games._states.tobytes(), games._log.tobytes())
    assert games.episode.any()
    assert (resting._states.tobytes(), resting.episode.any()) == (before, False)


@pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
def test_a_single_game_copies_too(engine, copier):
    game = arranged("R1 Y1 B1", "G2 G3 P1 P2", engine=engine)
    game.step(0)
    twin = copier(game)
    play_turn(twin, "G3", 0)
    assert (game.current_player, twin.current_player) == (0, 1)
    play_turn(game, "G3", 0)
    assert game.observe().tolist() == twin.observe().tolist()


@pytest.mark.parametrize("name", ["copy.copy", "deepcopy", "pickle"])
def test_views_cards_and_rules_copy(engine, rules, rng, name):
    view = advance(Games(rules, 5, seed=0, engine=engine), rng, 6).view()
    twin = COPIERS[name](view)
    assert (twin._states.tobytes(), twin.observe().tobytes()) == (view._states.tobytes(), view.observe().tobytes())
    assert len(twin.turns()) == len(view.turns())
    assert COPIERS[name]((Card(7), rules)) == (Card(7), rules)


def test_a_batch_unpickled_from_read_only_memory_plays_on(engine, rng):
    games, buffers = Games(Rules(2), 6, seed=0, engine=engine), []
    pickled = pickle.dumps(games, protocol=5, buffer_callback=buffers.append)
    twin = pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])
    twin.play_out(rng)
    twin.reset()
    games.reset()
    assert twin._states.tobytes() == games._states.tobytes()


def test_a_selection_is_a_copy_and_may_be_empty(engine, rng):
    games = Games(Rules(2), 4, seed=0, engine=engine)
    part, none = games[[3, 3, 0]], games[[]]
    part.play_out(rng)
    assert (part.decks == games.decks[[3, 3, 0]]).all()
    assert (part.done.all(), games.steps.any()) == (True, False)
    none.play_out(rng)
    none.reset()
    assert (none.step([]).shape, none.observe().shape, none.win_shares.shape) == ((0, 2), (0, 228), (0, 2))
    assert len(none.view().turns()) == len(none.view().sample(rng)) == len(none.full_state()) == 0


def test_the_log_holds_every_action_of_a_long_game(engine, rng):
    games, sent = Games(Rules(6), 4, seed=0, engine=engine), []
    while not games.done.all():
        sent.append(np.where(games.done, -1, rng.integers(13, size=4)))
        games.step(sent[-1])
    assert len(sent) > 200
    assert (games._logged_actions()[:, : len(sent)] == np.transpose(sent)).all()


def test_a_playout_is_a_legal_game_that_its_log_replays(engine, rng):
    games = Games(Rules(6, illegal="raise"), 30, seed=0, engine=engine)
    again = games.copy()
    advance(games, rng, 40).play_out(rng)
    for actions in games._logged_actions().T[: games.steps.max()]:
        again.step(actions)
    assert games.done.all()
    assert again._states.tobytes() == games._states.tobytes()


def test_the_full_state_is_the_observation_and_every_hidden_card(engine, rules, rng):
    players, each = rules.players, rules.cards_each
    games = advance(Games(rules, 30, seed=0, engine=engine, licence_block=False), rng, midgame(rules), 0.05)
    state, (low, high) = games.full_state(), full_state_bounds(False)
    assert (state.dtype, ((low <= state) & (state <= high)).all()) == (np.float32, True)
    assert (state[:, :228] == games.observe()).all()
    for game, numbers in zip(games, state[:, 228:].reshape(30, -1, 6), strict=True):
        codes = np.where(numbers.any(1), 6 * numbers[:, :5].argmax(1) + 4 * numbers[:, 5] - 1, NO_CARD).tolist()
        deck, expected = game.decks[0].tolist(), []
        for place in range(players):
            seat = (max(game.current_player[0], 0) + place) % players
            slots = game.hands[0, seat].tolist()
            pile = game.cards_left[0, seat] - sum(card != NO_CARD for card in slots)
            expected += slots + deck[each * (seat + 1) - pile : each * (seat + 1)] + [NO_CARD] * (8 - pile)
        reserve = deck[rules.deal_size - game.reserve[0] :]
        assert codes == expected + [NO_CARD] * 12 * (6 - players) + reserve + [NO_CARD] * (15 - len(reserve))
