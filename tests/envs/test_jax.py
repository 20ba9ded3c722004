"""The JAX game is the NumPy engine's game, in Pgx's shape. Compiling is the cost here, so few rules cover it all."""

import json
import pickle
import runpy
import sys
from itertools import permutations
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from scipy.stats import chisquare

import fatfish_env
from fatfish_env import (
    ActionError,
    AgentError,
    ArgumentError,
    CardError,
    Game,
    Games,
    Licence,
    Rules,
    RulesError,
    jax_env,
    make_agent,
)
from fatfish_env.engine.state import DECK
from fatfish_env.licences import BUILT_IN
from helpers import CUSTOM, DATA, SMALL_RULES, advance

jax = pytest.importorskip("jax")
play = pytest.importorskip("fatfish_env.envs.jax.game")
wrappers = pytest.importorskip("pgx.experimental")

ROOT = Path(__file__).parents[2]
DRAWN = Rules(2, colours=3, cards_each=2, hand_size=2, rows=2, catch_size=3, licences=2)


@pytest.mark.parametrize(
    ("rules", "reward"),
    [
        (Rules(6, licences=6, licence_pool=(*BUILT_IN, *CUSTOM)), "margin"),
        (SMALL_RULES[1], "win"),
        (Rules(2, copies=(15, 0, 0, 1, 0, 20)), {"score": 0.5, "win": 2}),
    ],
    ids=["six with licences", "small", "two"],
)
def test_every_step_is_that_of_the_numpy_engine(rules, reward, rng):
    compare = runpy.run_path(str(ROOT / "benchmarks" / "stress.py"))["play_jax_round"]
    games = Games(rules, 64, seed=0, engine="numpy", reward=reward, licence_block=reward != "win")
    compare(games, rng)
    assert games.done.all()
    assert 0 < (games.fiasco >= 0).sum() < len(games)


def test_the_reference_games():
    """Sizes are data to the rules' functions, so one compiled batch replays all games. Idle licences are padding."""
    files = (DATA / name for name in ("reference-games.jsonl", "reference-small-games.jsonl"))
    told = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]
    idle = [Licence(f"idle_{number}", kind="final", measure="catches", goes_to="most", points=0) for number in range(6)]
    longest = max(len(each["actions"]) for each in told)

    def inputs(each):
        settings = {key: each[key] for key in vars(Rules()) if key in each}
        rules = Rules(**settings | {"licences": [*each["licences"], *idle][:6]})
        games = Games.from_decks(rules, [each["deck"]], engine="numpy")
        actions = np.resize(each["actions"], longest)
        return play.setup_of(rules), np.resize(games.decks, DECK), games.licences[0], actions

    def replay(setup, deck, licences, actions):
        def step(game, action):
            after = play.act(setup, game, action)
            return after, (game.seat, game.legal, after.scores, after.seat)

        return jax.lax.scan(step, play.start(setup, deck, licences), actions)[1]

    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *map(inputs, told))
    for each, seats, masks, scores, next_seats in zip(
        told, *jax.device_get(jax.jit(jax.vmap(replay))(*batch)), strict=True
    ):
        steps = len(each["actions"])
        assert seats[:steps].tolist() == each["seats"]
        assert [np.flatnonzero(mask).tolist() for mask in masks[:steps]] == each["legal"]
        assert scores[:steps, : each["players"]].tolist() == each["scores"]
        assert next_seats[steps - 1] == -1


def test_every_order_is_drawn_equally_often():
    keys = jax.random.split(jax.random.key(0), 12_000)
    drawn = np.array(jax.jit(jax.vmap(lambda key: play.draw(key, 5, 4)))(keys))
    orders, counts = np.unique(drawn, axis=0, return_counts=True)
    assert list(map(tuple, orders)) == list(permutations(range(5), 4))
    assert chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("size", [100, 600])
def test_any_card_of_the_box_is_as_likely_at_any_place_of_the_deal(size):
    keys = jax.random.split(jax.random.key(0), 6000)
    drawn = np.array(jax.jit(jax.vmap(lambda key: play.draw(key, size, 90)))(keys))
    assert (np.diff(np.sort(drawn)) > 0).all()
    counts = [np.bincount(place, minlength=size) for place in drawn.T]
    assert chisquare(np.ravel(counts)).pvalue > 0.01


def test_pgx_resets_and_plays_it_in_one_scan():
    env = jax_env(DRAWN, reward="win")
    count = 200

    def step(state, key):
        actions = wrappers.act_randomly(key, state.legal_action_mask)
        after = jax.vmap(wrappers.auto_reset(env.step, env.init))(state, actions, jax.random.split(key, count))
        return after, (actions, after)

    first = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(0), count))
    last, (actions, states) = jax.device_get(jax.lax.scan(step, first, jax.random.split(jax.random.PRNGKey(1), 24)))
    assert (states.terminated.sum(0) >= 3).all()
    decks, places = np.array(first._game.deck), np.array(first._game.licences["place"])
    assert len(np.unique(np.vstack([decks, last._game.deck]), axis=0)) == 2 * count
    assert set(places.ravel()) == set(range(len(BUILT_IN)))

    licences = [[BUILT_IN[place] for place in pair] for pair in places]
    games = Games.from_decks(DRAWN, decks, licences=licences, engine="numpy", reward="win")
    for number in range(8):
        was_live = ~games.done
        np.testing.assert_array_equal(states.rewards[number][was_live], games.step(actions[number])[was_live])
        np.testing.assert_array_equal(states.terminated[number][was_live], games.done[was_live])
        np.testing.assert_array_equal(states.observation[number][~games.done], games.observe()[~games.done])
    assert games.done.all()


@pytest.mark.parametrize("has_64_bits", [False, True])
def test_the_types_are_pgxs_and_never_change(has_64_bits):
    with jax.enable_x64(has_64_bits):
        env = jax_env(DRAWN, reward="win")
        first = jax.eval_shape(env.init, jax.random.key(0))
        assert jax.eval_shape(env.step, first, 0) == first
    assert {name: (str(leaf.dtype), leaf.shape) for name, leaf in vars(first).items() if name != "_game"} == {
        "observation": ("float32", env.observation_shape),
        "legal_action_mask": ("bool", (env.num_actions,)),
        "current_player": ("int32", ()),
        "rewards": ("float32", (env.num_players,)),
        "terminated": ("bool", ()),
        "truncated": ("bool", ()),
        "_step_count": ("int32", ()),
    }


def test_bad_traced_values_give_nan_and_change_nothing():
    env = jax_env("tiny")
    deck = Games(env.rules, 1, seed=0, engine="numpy").decks[0]

    def run(deck, number):
        state = env.from_deck(deck)
        return state, env.step(state, number), env.observe(state, number)

    decks = np.array([deck, deck, deck, [*deck[:-1], deck[0]], [*deck[:-1], 30]])
    first, after, seen = jax.device_get(jax.jit(jax.vmap(run))(decks, np.array([0, 13, -1, 0, 0])))
    assert first.terminated.tolist() == np.isnan(first.rewards).all(1).tolist() == [False] * 3 + [True] * 2
    assert (
        np.isnan(after.rewards).all(1).tolist() == np.isnan(seen).all(1).tolist() == [False, True, True, False, False]
    )
    assert after._step_count.tolist() == [1, 0, 0, 0, 0]
    np.testing.assert_array_equal(after.observation[1:], first.observation[1:])
    assert after.legal_action_mask[3:].all() and (after._game.seat[3:] == -1).all()  # over, also for `auto_reset`


def test_traced_licences_must_be_those_that_the_rules_name():
    env = jax_env(DRAWN, licences="two_tone, rainbow")
    deck = Games(env.rules, 1, seed=0, engine="numpy").decks[0]
    is_refused = jax.jit(jax.vmap(lambda places: env.from_deck(deck, places).terminated))
    assert is_refused(np.array([[1, 2], [2, 1], [1, 3], [1, 1]])).tolist() == [False, False, True, True]


def test_a_deal_is_given_as_to_a_game():
    game = Game(DRAWN, deck="R1 G6 Y2 Y2 R3 G1", licences="modest, rainbow", engine="numpy")
    state = jax_env(DRAWN).from_deck("R1 G6 Y2 Y2 R3 G1", "modest, rainbow")
    np.testing.assert_array_equal(state.observation, game.to_games().observe()[0])


def test_bad_input_is_refused(monkeypatch):
    env = jax_env(DRAWN)
    state = jax.eval_shape(env.init, jax.random.key(0))
    batch = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((3, *leaf.shape), leaf.dtype), state)
    deck = "R1 G6 Y2 Y2 R3 G1"
    for error, message, call in [
        (RulesError, "cannot raise", lambda: jax_env(illegal="raise")),
        (RulesError, "did you mean 'players'", lambda: jax_env(player=2)),
        (ArgumentError, "unknown reward", lambda: jax_env(reward="wins")),
        (ActionError, "from 0 to 12, not 13", lambda: env.step(state, 13)),
        (ActionError, "from 0 to 12", lambda: env.step(state, jax.numpy.int32(-1))),
        (ActionError, "not float32", lambda: jax.eval_shape(env.step, state, 2.5)),
        (ArgumentError, "jax.vmap", lambda: env.step(batch, np.zeros(3, int))),
        (ArgumentError, "jax.vmap", lambda: env.observe(batch)),
        (ArgumentError, "from 0 to 1, not 2", lambda: env.observe(state, 2)),
        (CardError, "has 2 cards", lambda: env.from_deck("R1 R2")),
        (CardError, "6 copies of R1", lambda: env.from_deck(np.zeros(6, int))),
        (CardError, r"shape \(6,\)", lambda: jax.eval_shape(env.from_deck, np.zeros(5, int))),
        (RulesError, "name them", lambda: env.from_deck(deck)),
        (RulesError, "listed twice", lambda: env.from_deck(deck, np.array([1, 1]))),
    ]:
        with pytest.raises(error, match=message):
            call()
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ArgumentError, match=r"fatfish-env\[jax\]"):
        fatfish_env.jax_env()


def test_a_policy_is_an_agent(rng):
    env = jax_env(players=2)
    weights = rng.normal(size=(228, 13)).astype(np.float32) / 4
    shapes = []

    def policy(observations, masks):
        shapes.append(observations.shape)
        return observations @ weights

    view = advance(Games(Rules(3, licences=2), 300, seed=0, engine="numpy"), rng, 20).view()
    odds = np.exp(view.observe(licence_block=False) @ weights) * view.action_mask()
    agent = make_agent(env.agent(policy))
    np.testing.assert_allclose(agent.probabilities(view), odds / odds.sum(1, keepdims=True), atol=1e-5)
    shares = np.bincount(agent.act(view[[0] * 4000], rng), minlength=13) / 4000
    np.testing.assert_allclose(shares, odds[0] / odds[0].sum(), atol=0.03)
    assert (agent.act(Games(env.rules, 2, seed=0, engine="numpy").view([1, 0]), rng) == 12).tolist() == [True, False]
    assert len(set(shapes)) == 1

    best = cloudpickle.loads(cloudpickle.dumps(env.agent(policy, deterministic=True)))
    assert best.act(view, rng).tolist() == best.probabilities(view).argmax(1).tolist() == odds.argmax(1).tolist()
    weights = -weights  # An agent that had compiled the function would play on with the old ones.
    assert agent.probabilities(view).argmax(1).tolist() == np.where(odds > 0, odds, np.inf).argmin(1).tolist()
    assert pickle.loads(pickle.dumps(env.agent(np.add))).policy is np.add
    for wrong, message in [(lambda _, masks: masks.argmax(1), "shape"), (lambda _, masks: masks * np.nan, "NaN")]:
        with pytest.raises(AgentError, match=message):
            env.agent(wrong).act(view, rng)


def test_the_example_trains_on_all_devices_and_plays_a_match(monkeypatch, capsys):
    options = ["--updates=2", "--games=4", "--minibatches=2", "--width=8", "--deals=4"]
    monkeypatch.setattr(sys, "argv", ["selfplay_jax", *options])
    runpy.run_path(str(ROOT / "examples" / "selfplay_jax.py"), run_name="__main__")
    printed = capsys.readouterr().out
    steps = int(printed.split("steps ")[1].split(",")[0])
    assert 24 < steps / (2 * 4 * jax.device_count()) < 48  # A game of two players has 24 cards to lay.
    assert "nan" not in printed
    assert "selfplay_jax" in printed
