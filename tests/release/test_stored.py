"""What users stored with the first release opens and goes on. The release itself wrote these fixtures."""

import gzip
import json
import pickle
import shutil

import pandas as pd
import pytest

from fatfish_agents import match, tournament, train
from helpers import DATA
from release_fixtures import figures, play_on, stored_objects, stored_results

STORED = DATA / "release-1"


def pinned(part):
    return json.loads((STORED / f"{part}.json").read_text("ascii"))


def assert_goes_on_as_pinned(name, thing):
    found, expected = play_on(thing), pinned("pickles")[name]
    assert ({column: found[column] for column in expected} if isinstance(expected, dict) else found) == expected, name


@pytest.mark.parametrize("name", pinned("pickles"))
def test_a_pickle_goes_on_as_it_would_have(name):
    thing = pickle.loads(gzip.decompress((STORED / "pickles" / f"{name}.pickle.gz").read_bytes()))
    assert repr(thing) and str(thing)
    assert_goes_on_as_pinned(name, thing)


def test_the_seeded_calls_that_made_the_pickles_give_the_same_today():
    things = stored_objects() | stored_results()
    # A new model's weights depend on the version of torch, and test_interface.py has the searches' seeded games.
    for name in sorted(things.keys() - {"model", "search", "champion"}):
        assert_goes_on_as_pinned(name, things[name])


def test_a_half_played_tournament_ends_with_the_releases_result(tmp_path):
    folder = shutil.copytree(STORED / "tournament", tmp_path / "tournament")
    saved = (folder / "blocks.jsonl").read_bytes()
    found = figures(tournament(out=folder, resume=True, progress=False))
    assert {column: found[column] for column in pinned("tournament")} == pinned("tournament")
    blocks = (folder / "blocks.jsonl").read_bytes()
    assert blocks.startswith(saved)
    assert blocks.count(b"\n") == 2 * saved.count(b"\n")


def test_an_unfinished_run_resumes_and_keeps_its_curve(tmp_path):
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    before = pd.read_csv(folder / "metrics.csv")
    assert before["steps"].iloc[-1] < 12_000
    run = train(out=folder, resume=True, deals=0, progress=False)
    assert run.metrics["steps"].iloc[-1] >= 12_000
    pd.testing.assert_frame_equal(run.metrics[before.columns].iloc[: len(before)], before, check_dtype=False)
    assert match(run, "random", players=2, deals=50, progress=False).mistakes == 0
