"""Compiled code in other processes and threads, its cache, and life without it."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fatfish_env
from fatfish_env import Games, Rules
from fatfish_env.engine import numba_engine, numpy_engine

NOTICE = "compiling for this machine"
# One small kernel, whose callee lies in another file of the engine.
PROBE = """
from fatfish_env.engine.compiler import lean_kernel
from fatfish_env.engine.numba_engine.catches import worth_change

@lean_kernel
def probe():
    return worth_change(0, 5)
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package with the probe in it."""
    package = tmp_path / "site" / "fatfish_env"
    shutil.copytree(Path(fatfish_env.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").write_text("", encoding="utf-8")
    (package / "engine" / "numba_engine" / "probe.py").write_text(PROBE, encoding="utf-8")
    return package


def python(code, folder=None, **variables):
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    return done


def run_probe(package, cache):
    """Return the probe's result, and how often the notice was given."""
    code = "from fatfish_env.engine.numba_engine.probe import probe; print(probe())"
    done = python(code, package.parent, NUMBA_CACHE_DIR=str(cache))
    return int(done.stdout), done.stderr.count(NOTICE)


def test_the_cache_is_used_until_it_is_damaged_or_a_callee_changes(install, tmp_path):
    cache = tmp_path / "cache"
    assert run_probe(install, cache) == (5, 1)
    for file in cache.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run_probe(install, cache) == (5, 1)
    assert run_probe(install, cache) == (5, 0)
    callee = install / "engine" / "numba_engine" / "catches.py"
    callee.write_text(callee.read_text("utf-8").replace("return 2 * max(", "return 3 * max("), encoding="utf-8")
    assert run_probe(install, cache) == (10, 1)


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_read_only_install_works_with_or_without_a_cache_folder(install, tmp_path, has_cache):
    """An administrator may write anywhere, so the test also looks that nothing was written."""
    files = sorted(install.rglob("*"))
    if not has_cache:
        (tmp_path / "home").write_text("a file, under which no folder can be made", encoding="utf-8")
    try:
        for path in (install, *files):
            path.chmod(0o555)
        assert run_probe(install, tmp_path / "home" / "cache") == (5, 1)
    finally:
        for path in (install, *files):
            path.chmod(0o755)
    assert sorted(install.rglob("*")) == files
    assert any(tmp_path.rglob("*.nbc")) == has_cache


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ('sys.modules["numba"] = None', "Numba cannot be imported"),
        ('os.environ["NUMBA_DISABLE_JIT"] = "1"', "NUMBA_DISABLE_JIT turns Numba off"),
        ("import numba.core.caching; del numba.core.caching.FunctionCache", "lacks numba.core.caching:FunctionCache"),
    ],
)
def test_without_a_usable_numba_there_is_one_warning_and_the_same_game(fault, reason):
    code = f"""
import os, pickle, sys, warnings
{fault}
import numpy as np
from fatfish_env import FatFishError, Game, Games, Rules, make_agent
warnings.simplefilter("always")
games = Games(Rules(2), 3, seed=0)
games.step(make_agent("greedy").act(games.view(), np.random.default_rng(0)))
Game().observe()
games.engine = "numba"  # as if it had been pickled on another machine
make_agent("random").act(pickle.loads(pickle.dumps(games)).view(), np.random.default_rng(0))
try:
    Game(engine="numba")
except FatFishError as error:
    print(error)
print(games.decks.tolist())
"""
    done = python(code)
    assert done.stderr.count("Warning") == done.stderr.count(reason) == 1
    assert 'use engine="numpy"' in done.stdout
    assert str(Games(Rules(2), 3, seed=0, engine="numba").decks.tolist()) in done.stdout


def played(seed):
    games = Games(Rules(2), 600, seed=seed, engine="numba")
    games.play_out(np.random.default_rng(seed))
    return games.scores.tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize(
    "method", [name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()]
)
def test_a_child_process_plays_on_after_the_parent_has_used_threads(method, monkeypatch, rng):
    monkeypatch.setenv("FATFISH_THREADS", "3")
    games = Games(Rules(2), 13_000, seed=0, engine="numba")
    games.play_out(rng)
    with multiprocessing.get_context(method).Pool(1) as pool:
        observations = pool.apply_async(Games.observe, (games,)).get(280)
    assert observations.tobytes() == games.observe().tobytes()


def test_several_python_threads_play_their_own_batches(monkeypatch):
    monkeypatch.setenv("FATFISH_THREADS", "2")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(played, range(24))) == [played(seed) for seed in range(24)]


def test_the_engines_offer_the_same_names():
    assert numba_engine.__all__ == numpy_engine.__all__
