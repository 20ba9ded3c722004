"""What users stored with a release opens and goes on. The releases themselves wrote these fixtures."""

import json
import pickle
import shutil
import subprocess
import sys
import warnings

import pandas as pd
import pytest

from fatfish_agents import compare, exploit, exploitability, features, match, read_result, tournament, train
from fatfish_env import FatFishError, Game, make_agent
from helpers import DATA
from release_fixtures import RUN_STEPS, SOLVED, figures, games_and_envs, pickle_bytes, play_on, seeded_actions, step_env

FIRST, SECOND = DATA / "release-1", DATA / "release-2"


def pinned(release, part):
    return json.loads((release / f"{part}.json").read_text("ascii"))


def assert_as_pinned(found, expected):
    """A table may have gained columns."""
    assert ({column: found[column] for column in expected} if isinstance(expected, dict) else found) == expected


def stored_run(name, folder):
    if name.startswith("pickled") and sys.version_info[:2] != (3, 11):
        pytest.skip("a pickled class holds the bytecode of one version of Python")
    return shutil.copytree(SECOND / "runs" / name, folder / name)


@pytest.mark.parametrize(
    ("release", "name"),
    [(release, name) for release in (FIRST, SECOND) for name in pinned(release, "pickles")],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_pickle_goes_on_as_it_would_have(release, name):
    if name == "against_ismcts":
        pytest.importorskip("pyspiel")
    thing = pickle.loads(pickle_bytes(release / "pickles" / f"{name}.pickle.gz"))
    assert repr(thing) and str(thing)
    if name.startswith("against_champion"):  # Its choices may change from one release to the next.
        assert any(step_env(thing)[1] for _ in range(20))
    elif name == "champion":
        assert play_on(thing) == play_on(make_agent("champion", playouts=thing.playouts, network="ppo"))
    else:
        assert_as_pinned(play_on(thing), pinned(release, "pickles")[name])


@pytest.mark.parametrize("name", ["record", "env", "heuristic"])
def test_a_pickle_opens_in_a_program_that_has_imported_nothing(name):
    program = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)).__name__)"
    stored = pickle_bytes(FIRST / "pickles" / f"{name}.pickle.gz")
    output = subprocess.run([sys.executable, "-c", program], input=stored, capture_output=True, check=True).stdout
    assert output.decode().strip() == type(pickle.loads(stored)).__name__


def test_the_seeded_calls_that_made_the_pickles_give_the_same_today():
    for name, thing in games_and_envs().items():
        assert play_on(thing) == pinned(SECOND, "pickles")[name], name


@pytest.mark.parametrize(
    ("play", "stored", "expected"),
    [
        (tournament, FIRST / "tournament", pinned(FIRST, "tournament")),
        (match, SECOND / "contests" / "match-unfinished", pinned(SECOND, "contests")["match"]),
        (compare, SECOND / "contests" / "comparison-unfinished", pinned(SECOND, "contests")["comparison"]),
    ],
    ids=["tournament", "match", "comparison"],
)
def test_a_half_played_contest_ends_with_the_releases_result(tmp_path, play, stored, expected):
    folder = shutil.copytree(stored, tmp_path / "contest")
    saved = (folder / "blocks.jsonl").read_bytes()
    widened = {"margin_low", "margin_high", "score_low", "score_high"}  # They were too narrow for so few deals.
    expected = {name: values for name, values in expected.items() if name not in widened}
    assert_as_pinned(figures(play(out=folder, resume=True, progress=False)), expected)
    blocks = (folder / "blocks.jsonl").read_bytes()
    assert blocks.startswith(saved)
    assert blocks.count(b"\n") == 2 * saved.count(b"\n")


def as_the_release_left_it(folder, kind, renamed=None, is_finished=False):
    """Turn a finished contest into one of the release, whose saved games today's agents do not repeat."""
    if not is_finished:
        (folder / "result.json").unlink()
    settings = json.loads((folder / f"{kind}.json").read_bytes())
    agents = [{"name": agent["name"], "source": agent["source"]} for agent in settings["agents"]]
    if renamed:
        agents[0] = {"name": renamed, "source": renamed}
    (folder / f"{kind}.json").write_text(json.dumps(settings | {"agents": agents}), "ascii")
    return (folder / "blocks.jsonl").read_bytes()


def test_an_unfinished_contest_plays_again_only_the_games_of_the_earlier_champion(tmp_path):
    options = {"players": 2, "deals": 2, "block_size": 2, "progress": False}
    tournament({"before": "random", "heuristic": "heuristic"}, out=tmp_path, **options)
    earlier = as_the_release_left_it(tmp_path, "tournament", "champion?playouts=2")
    with pytest.warns(UserWarning, match="kept as earlier-blocks.jsonl"):
        resumed = tournament(out=tmp_path, resume=True, progress=False)
    assert resumed == tournament("champion?playouts=2", "heuristic", **options)
    assert (tmp_path / "earlier-blocks.jsonl").read_bytes() == earlier
    blocks = (tmp_path / "blocks.jsonl").read_bytes()
    assert blocks.startswith(earlier.splitlines()[-1])

    (tmp_path / "result.json").unlink()
    assert tournament(out=tmp_path, resume=True, progress=False) == resumed
    assert (tmp_path / "blocks.jsonl").read_bytes() == blocks


def test_a_finished_contest_of_the_earlier_champion_stays_as_it_is(tmp_path):
    champion = "champion?playouts=2"
    earlier = match("random", players=2, deals=2, out=tmp_path, progress=False)
    as_the_release_left_it(tmp_path, "match", champion, is_finished=True)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    with pytest.warns(UserWarning, match=r"an earlier champion.*as it was saved"):
        assert match(out=tmp_path, resume=True, progress=False) == earlier
    assert {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before


def test_the_recorded_games_of_the_earlier_champion_are_kept(tmp_path):
    record = tmp_path / "games.jsonl"
    options = {"players": 2, "deals": 2, "out": tmp_path / "match", "record": record, "progress": False}
    first = match("champion?playouts=2", "random", **options)
    as_the_release_left_it(tmp_path / "match", "match")
    games = record.read_bytes()
    (taken := tmp_path / "earlier-games.jsonl").touch()
    with pytest.raises(FatFishError, match=r"move .* away"):
        match(resume=True, **options)
    assert not (tmp_path / "match" / "earlier-blocks.jsonl").exists()
    taken.unlink()
    with pytest.warns(UserWarning, match="kept as earlier-"):
        assert match(resume=True, **options) == first
    assert (tmp_path / "earlier-games.jsonl").read_bytes() == games == record.read_bytes()


def test_a_refused_resume_with_the_earlier_champion_changes_no_file(tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("[!.]*") if path.is_file()}

    options = {"players": 2, "deals": 2, "block_size": 1, "progress": False}
    match("greedy", "random", record=tmp_path / "other.jsonl", **options)
    match("random", "random", out=tmp_path / "match", **options)
    as_the_release_left_it(tmp_path / "match", "match", "champion?playouts=2")
    agents = {"a": "random", "mine": lambda _, mask: mask.argmax()}
    tournament(agents, out=tmp_path / "tournament", **options)
    as_the_release_left_it(tmp_path / "tournament", "tournament", "champion?playouts=2")
    before = files()
    with pytest.raises(FatFishError, match="not this match's record"):
        match(out=tmp_path / "match", resume=True, record=tmp_path / "other.jsonl", progress=False)
    agents = {"champion?playouts=2": "champion?playouts=2", "mine": lambda _, mask: 12 - mask[::-1].argmax()}
    with pytest.raises(FatFishError, match="agent mine have changed"):
        tournament(agents, out=tmp_path / "tournament", resume=True, progress=False)
    assert files() == before


def test_an_unfinished_bound_is_played_again_and_then_keeps_its_worlds(tmp_path):
    options = {"rules": "small", "deals": 8, "progress": False}
    exploit("greedy", worlds=1, out=tmp_path, **options)
    as_the_release_left_it(tmp_path, "match")
    with pytest.warns(UserWarning, match="kept as earlier-blocks.jsonl"):
        resumed = exploit("greedy", worlds=6, out=tmp_path, resume=True, **options)
    assert resumed.match == exploit("greedy", worlds=6, **options).match
    assert exploit("greedy", out=tmp_path, resume=True, **options).worlds == 6


def test_a_finished_bound_keeps_its_result_and_the_releases_default_worlds(tmp_path):
    options = {"rules": "small", "deals": 2, "out": tmp_path, "progress": False}
    earlier = exploit("greedy", worlds=1, **options)
    as_the_release_left_it(tmp_path, "match", is_finished=True)
    with pytest.warns(UserWarning, match="as it was saved"):
        resumed = exploit("greedy", resume=True, **options)
    assert resumed.match == earlier.match
    assert resumed.worlds == 512


def test_pickled_features_open_under_their_earlier_module():
    now = features(Game(seed=0).view())
    stored = pickle.dumps(now, protocol=2).replace(b"agents.inputs.features", b"agents.networks.features")
    assert b"networks.features" in stored
    assert (pickle.loads(stored).actions == now.actions).all()


@pytest.mark.parametrize(("name", "expected"), pinned(SECOND, "contests").items(), ids=pinned(SECOND, "contests"))
def test_a_result_reads_as_it_was(name, expected):
    assert_as_pinned(figures(read_result(SECOND / "contests" / name)), expected)


@pytest.mark.parametrize("name", pinned(SECOND, "runs"))
def test_a_runs_agent_plays_as_it_did(tmp_path, name):
    assert seeded_actions(make_agent(stored_run(name, tmp_path), trust=True)) == pinned(SECOND, "runs")[name]


def assert_resumes_and_keeps_its_curve(folder, steps):
    before = pd.read_csv(folder / "metrics.csv")
    assert before["steps"].iloc[-1] < steps
    run = train(out=folder, resume=True, trust=True, deals=0, progress=False)
    assert run.metrics["steps"].iloc[-1] >= steps
    pd.testing.assert_frame_equal(run.metrics[before.columns].iloc[: len(before)], before, check_dtype=False)
    assert match(run.agent, "random", players=2, deals=10, progress=False).mistakes == 0


def test_an_unfinished_run_of_the_first_release_resumes(tmp_path):
    assert_resumes_and_keeps_its_curve(shutil.copytree(FIRST / "run", tmp_path / "run"), 12_000)


@pytest.mark.parametrize("policy", ["scorer", "named", "pickled"])
def test_an_unfinished_run_resumes(tmp_path, policy):
    assert_resumes_and_keeps_its_curve(stored_run(f"{policy}-unfinished", tmp_path), RUN_STEPS)


def test_a_run_against_the_earlier_champion_goes_on_against_todays_and_says_so_once(tmp_path):
    folder = stored_run("scorer-unfinished", tmp_path)
    champion = "champion?playouts=1&network=ppo"
    content = json.loads((folder / "run.json").read_bytes())
    content["settings"]["opponents"] = f"self=0.99,{champion}=0.01"
    content["fingerprints"] = {champion: "of the earlier one"}
    (folder / "run.json").write_text(json.dumps(content), "ascii")
    with pytest.warns(UserWarning, match="earlier release's champion, and goes on against today's"):
        assert_resumes_and_keeps_its_curve(folder, RUN_STEPS)
    assert json.loads((folder / "run.json").read_bytes())["fingerprints"][champion] != "of the earlier one"
    with warnings.catch_warnings(action="error", category=UserWarning):
        train(out=folder, resume=True, deals=0, progress=False)


def test_unfinished_seeds_resume(tmp_path):
    run = train(out=stored_run("seeds-unfinished", tmp_path), resume=True, trust=True, deals=0, progress=False)
    assert run.metrics.groupby("seed")["steps"].max().to_dict() == {0: RUN_STEPS, 1: RUN_STEPS}


def test_a_finished_run_keeps_its_weights_and_its_curve(tmp_path):
    folder = stored_run("named", tmp_path)
    before = pd.read_csv(folder / "metrics.csv")
    run = train(out=folder, resume=True, trust=True, deals=0, progress=False)
    pd.testing.assert_frame_equal(run.metrics[before.columns], before, check_dtype=False)
    assert seeded_actions(run.agent) == pinned(SECOND, "runs")["named"]


def test_an_equilibrium_is_as_exploitable_as_it_was():
    found = exploitability(SECOND / "solved.equilibrium", SOLVED).exploitability
    assert found == pytest.approx(pinned(SECOND, "equilibrium")["exploitability"], abs=1e-6)
    assert found > 0
