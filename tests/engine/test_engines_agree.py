"""The two engines give the same bits."""

import numpy as np
import pytest

from fatfish_env import Games, Licence, Rules
from helpers import ENGINES, advance, midgame, some_actions


def assert_same(first, second):
    assert (first.dtype, first.shape) == (second.dtype, second.shape)
    if first.dtype.names:
        assert [name for name in first.dtype.names if first[name].tobytes() != second[name].tobytes()] == []
    else:
        assert first.tobytes() == second.tobytes()


@pytest.mark.parametrize(("reward", "mistakes"), [("margin", 0.1), ("score", 0.9), ("win", 0.0)])
def test_play(rules, reward, mistakes, rng):
    plain, fast = (Games(rules, 48, seed=3, engine=engine, reward=reward) for engine in ENGINES)
    for step in range(40 * rules.players):
        assert_same(plain._states, fast._states)
        assert_same(plain.action_mask(), fast.action_mask())
        seats = rng.integers(rules.players, size=48) if step % 3 == 0 else None
        assert_same(*(games.observe(seats, licence_block=step % 2 == 0) for games in (plain, fast)))
        actions = some_actions(plain, rng, mistakes)
        assert_same(plain.step(actions), fast.step(actions))
        if step % 5 == 0:
            for games in (plain, fast):
                games.reset(games.done)
    assert plain.episode.max() > 0
    assert_same(plain._logged_actions(), fast._logged_actions())


def test_views_turns_samples_and_playouts(rules):
    results = []
    for engine in ENGINES:
        rng = np.random.default_rng(1)
        games = advance(Games(rules, 300, seed=4, engine=engine), rng, midgame(rules), 0.05)
        views = games.view(), games.view(rng.integers(rules.players, size=300))
        states = [batch._states for view in views for batch in (view, view.sample(rng))]
        states += [array for width in (None, 5) for array in views[1].history_tokens(width)]
        games.play_out(rng)
        results.append([*states, *vars(views[0].turns()).values(), views[1].turns().actions, games._states])
    for plain, fast in zip(*results, strict=True):
        assert_same(plain, fast)


def test_any_thread_count(monkeypatch):
    def played(engine, threads):
        monkeypatch.setenv("FATFISH_THREADS", threads)
        rng = np.random.default_rng(2)
        games = advance(Games(Rules(2, licences=2), 41_301, seed=5, engine=engine), rng, 8, 0.1)
        rewards, sample = games.step(some_actions(games, rng)), games.view().sample(rng)[:700]
        sample.play_out(rng)
        return [games._states, rewards, games.observe(), sample._states]

    expected = played("numpy", "1")
    for threads in ("1", "2", "5"):
        for plain, fast in zip(expected, played("numba", threads), strict=True):
            assert_same(plain, fast)


def test_the_last_licences_of_the_largest_pool(rng):
    pool = [Licence(f"over_{n}", kind="roaming", measure="total", at_least=n % 25, points=n) for n in range(64)]
    rules = Rules(2, licence_pool=pool, licences=pool[-3:] + pool[30:33])
    plain, fast = (Games(rules, 30, seed=0, engine=engine) for engine in ENGINES)
    while not plain.done.all():
        assert_same(plain.observe(), fast.observe())
        actions = some_actions(plain, rng)
        assert_same(plain.step(actions), fast.step(actions))
    assert plain.licence_holders.any((0, 2)).all()
