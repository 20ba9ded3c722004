"""Bad input is named, changes nothing, and never reaches an engine, which checks no bounds."""

import pickle

import numpy as np
import pytest

from fatfish_env import Game, Games, Rules
from fatfish_env.errors import ActionError, ArgumentError, CardError, FormatError, IllegalActionError, RulesError
from helpers import advance, some_actions

DECK = [str(card) for card in Game(Rules(2), seed=0, engine="numpy").deck]


class NoEngine:
    def __getattr__(self, name):
        def kernel(*arguments):
            pytest.fail(f"unchecked input reached the engine's {name}")

        return kernel


def snapshot(games):
    return [array.tobytes() for array in (games._states, games._log, games._episodes)]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 13, 0], "action 13 in game 1 is not one of 0 to 12"),
        ([0, 0, -1], "action -1 in game 2"),
        ([256, 0, 0], "action 256"),
        (np.array([0, 2**64 - 1, 0], np.uint64), "not one of 0 to 12"),
        ([0, 10**30, 0], "must be integers"),
        ([0, 2.5, 0], "must be integers"),
        (np.zeros(3), "must be integers"),
        ([True] * 3, "must be integers"),
        ([0, None, 0], "must be integers"),
        (["0"] * 3, "must be integers"),
        ([0, [1, 2], 0], r"integers of shape \(3,\)"),
        (np.ma.array([0, 99, 0], mask=[0, 1, 0]), "action 99"),
        *((actions, r"shape \(3,\)") for actions in (None, 0, [0, 0], [0] * 4, np.zeros((3, 1), int), {})),
    ],
)
def test_one_bad_action_leaves_the_whole_batch_unchanged(engine, rng, actions, message):
    games = advance(Games(Rules(2), 3, seed=0, engine=engine), rng, 4)
    before, games._kernels = snapshot(games), NoEngine()
    with pytest.raises(ActionError, match=message):
        games.step(actions)
    assert snapshot(games) == before


@pytest.mark.parametrize("action", [13, -1, np.int64(13), np.int64(-1), 2.5, 1.0, None, True, "3", [3], np.array([3])])
def test_a_single_game_takes_only_the_13_actions(action):
    game = Game(seed=0)
    game._games._kernels = NoEngine()
    with pytest.raises(ActionError, match="from 0 to 12"):
        game.step(action)


def test_a_finished_game_takes_no_step(engine, rng):
    games = Games(Rules(2), 1, seed=0, engine=engine)
    games.play_out(rng)
    with pytest.raises(ActionError, match="over"):
        Game.from_games(games).step(12)


def test_a_mistake_raises_if_the_rules_say_so(engine, rng):
    games = Games(Rules(2, illegal="raise"), 3, seed=0, engine=engine)
    before, actions = snapshot(games), some_actions(games, rng)
    actions[2] = 12
    with pytest.raises(IllegalActionError, match=r"action 12 in game 2 is a mistake; the legal actions are \["):
        games.step(actions)
    assert snapshot(games) == before


BAD_CALLS = {
    "seat": [
        *(lambda games, seat=seat: games.observe(seat) for seat in (2, -1, 256, True, 0.0, "0", [0, 1], [0, 2, 0])),
        lambda games: games.view([0, 0, 256]),
        lambda games: games.view(np.array([0, -1, 0], np.int8)),
        *(lambda games, seat=seat: Game.from_games(games).view(seat) for seat in (2, -1, True, 1.0)),
        lambda games: Game.from_games(games).observe(2),
        lambda games: Game.from_games(games).hand(-1),
    ],
    "select": [
        *(lambda games, which=which: games.reset(which) for which in (3, -4, [0, 3], [True], 0.5, "all", True)),
        lambda games: games.reset(np.ones(4, bool)),
        lambda games: games.view(where=[[0]]),
        lambda games: games.step([0, 0, 0], where=[7]),
        lambda games: games[10**30],
    ],
    "licence_block": [lambda games: games.observe(licence_block="yes")],
    "rng": [lambda games: games.play_out(0), lambda games: games.play_out(np.random.RandomState(0))],
    "index": [lambda games: Game.from_games(games, 3)],
}


@pytest.mark.parametrize(("word", "call"), [(word, call) for word, calls in BAD_CALLS.items() for call in calls])
def test_bad_arguments_stop_short_of_the_engine(word, call):
    games = Games(Rules(2), 3, seed=0)
    before, games._kernels = snapshot(games), NoEngine()
    with pytest.raises(ArgumentError, match=word):
        call(games)
    assert snapshot(games) == before


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Rules(7), RulesError, "from 2 to 6, not 7"),
        (lambda: Rules(6, copies=(2,) * 6), RulesError, "too few cards"),
        (lambda: Games(4, 10), RulesError, "Rules object"),
        (lambda: Games(Rules(), 0), ArgumentError, "number of games"),
        (lambda: Games(Rules(), 2.0), ArgumentError, "number of games"),
        (lambda: Games(Rules(), 10**11), ArgumentError, "with their observations would need .* MiB"),
        (lambda: Games(Rules(), 2, seed=-1), ArgumentError, "seed"),
        (lambda: Games(Rules(), 2, engine="numbah"), ArgumentError, "did you mean 'numba'"),
        (lambda: Games(Rules(), 2, reward="points"), ArgumentError, "margin, score, win"),
        (lambda: Games(Rules(), 2, stream=None), ArgumentError, "stream"),
        (lambda: Games(Rules(), 2, deal_ids=[1]), ArgumentError, "deal_ids"),
        (lambda: Games(Rules(), deal_ids=[-1]), ArgumentError, "deal_ids"),
        (lambda: Games(Rules(), deal_ids=np.array(5)), ArgumentError, "deal_ids"),
        (lambda: Game(Rules(2), deck=DECK[1:]), CardError, "29 cards, and 2 players need exactly 30"),
        (lambda: Game(Rules(2), deck=["R1"] * 30), CardError, "30 copies of R1, and the box holds 3"),
        (lambda: Game(Rules(2), deck=["X9", *DECK[1:]]), CardError, "X9"),
        (lambda: Games.from_decks(Rules(2), np.full((1, 30), 30)), CardError, "from 0 to 29"),
        (lambda: Games.from_decks(Rules(2), np.full((1, 30), 256)), CardError, "from 0 to 29"),
        (lambda: Games.from_decks(Rules(2), []), CardError, "at least one"),
        (lambda: Game(Rules(2, licences=2), deck=DECK), RulesError, "name them"),
        (lambda: Game(Rules(2), deck=DECK, licences="modest"), RulesError, "do not fit"),
    ],
)
def test_what_makes_no_game_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("dtype", ["u1", "i1", ">i4", "u8"])
def test_any_array_of_integers_will_do(engine, rng, dtype):
    games = Games(Rules(2), 4, seed=0, engine=engine)
    twin, actions = games.copy(), some_actions(games, rng)
    strided = np.repeat(actions, 2).astype(dtype)[::2]
    strided.flags.writeable = False
    games.step(actions)
    twin.step(strided)
    assert snapshot(twin) == snapshot(games)
    assert (twin.observe(np.ones(4, dtype)) == games.observe(1)).all()


def test_games_pickled_with_another_layout_are_refused():
    games = Games(Rules(2), 1, seed=0)
    games._states = games._states[["legal", "seat"]]
    with pytest.raises(FormatError, match="another version"):
        pickle.loads(pickle.dumps(games))


@pytest.mark.parametrize("setting", ["0", "-2", "many", "1.5"])
def test_a_bad_thread_count_is_named_before_any_game_changes(monkeypatch, rng, setting):
    games = Games(Rules(2), 200, seed=0, engine="numba")
    monkeypatch.setenv("FATFISH_THREADS", setting)
    with pytest.raises(ArgumentError, match="FATFISH_THREADS must be"):
        games.play_out(rng)
    assert not games.steps.any()
