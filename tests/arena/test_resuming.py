"""Matches that are stopped and resumed, and agents that change in between."""

import gzip
import json
import shutil
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

from fatfish_agents import AgentFailure, match, read_result, tournament
from fatfish_agents.cli import main
from fatfish_agents.runs.folder import fingerprint, refuse_changed
from fatfish_env import FatFishError, Rules, make_agent, read_records
from helpers import DATA

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
OPTIONS = {"players": 2, "deals": 24, "block_size": 4, "seed": 3, "progress": False}


class Remote:
    """Plays at random, counts its requests, and fails after so many."""

    def __init__(self, fails_after=10**9):
        self.fails_after, self.reported_counts = fails_after, {"requests": 0, "refusals": 0}

    def act(self, view, rng):
        self.reported_counts["requests"] += len(view)
        if self.reported_counts["requests"] > self.fails_after:
            raise ConnectionError("no answer")
        return (rng.random((len(view), 13)) * view.action_mask()).argmax(1)


def stopped(out, **options):
    """Leave a match of which three blocks are finished."""
    moves = match(Remote(), **OPTIONS | {"deals": 12}).moves
    with pytest.raises(AgentFailure, match="ConnectionError") as caught:
        match(Remote(fails_after=moves + 1), out=out, **OPTIONS | options)
    assert caught.value.partial.deals == 12


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
def test_a_match_and_its_record_resume_to_those_of_an_undisturbed_one(tmp_path, name):
    whole = match(Remote(), record=tmp_path / name, **OPTIONS)
    assert whole.reported_counts == {"requests": whole.moves, "refusals": 0}
    stopped(out := tmp_path / "out", record=out / name)
    with pytest.raises(FatFishError, match="--record"):
        match(Remote(), out=out, resume=True)
    assert match(agent := Remote(), out=out, resume=True, record=out / name, progress=False) == whole
    assert agent.reported_counts["requests"] < 0.75 * whole.moves  # three missing blocks of six, and one to check
    assert list(read_records(out / name)) == list(read_records(tmp_path / name))
    assert read_result(out) == whole and f"Remote: {whole.moves:,} requests, 0 refusals" in str(whole)
    if name.endswith(".gz"):
        assert gzip.decompress((out / name).read_bytes()).count(b"\n") == whole.games


@pytest.mark.parametrize("lines", [0, 10])
def test_saved_deals_that_the_record_lacks_are_played_again(tmp_path, lines):
    whole = match(Remote(), record=tmp_path / "whole.jsonl", **OPTIONS)
    stopped(tmp_path / "out", record=(record := tmp_path / "games.jsonl"))
    record.write_bytes(b"".join(record.read_bytes().splitlines(keepends=True)[:lines]))
    with pytest.warns(UserWarning, match=f"lacks {12 - lines // 8 * 4} of the saved deals"):
        assert match(Remote(), out=tmp_path / "out", resume=True, record=record, progress=False) == whole
    assert record.read_bytes() == (tmp_path / "whole.jsonl").read_bytes()


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
def test_a_record_that_is_cut_off_anywhere_is_continued(tmp_path, name):
    options = OPTIONS | {"deals": 8, "out": tmp_path / "out", "record": (record := tmp_path / name)}
    whole = match("random", "random", **options)
    written, games = record.read_bytes(), list(read_records(record))
    for size in (1, 2, 11, 20, 300, len(written) // 2, len(written) - 3):
        record.write_bytes(written[:size])
        with warnings.catch_warnings(action="ignore"):
            assert match(resume=True, **options) == whole
        assert list(read_records(record)) == games
    record.write_bytes(b"my notes")
    with pytest.raises(FatFishError, match="overwrite"):
        match(resume=True, **options)


def test_control_characters_in_names_do_not_reach_a_resumes_messages(tmp_path):
    agent = Remote()
    agent.name = "evil\x1b[2J"
    match(agent, out=tmp_path, **OPTIONS)
    with pytest.raises(FatFishError, match=r"its agents were evil\\x1b\[2J"):
        match("random", out=tmp_path, resume=True)
    agent.act = make_agent("greedy").act
    with pytest.raises(FatFishError, match=r"of agent evil\\x1b\[2J have changed"):
        match(agent, out=tmp_path, resume=True, progress=False)
    agent.repeatable = False
    with pytest.warns(UserWarning, match=r"agent evil\\x1b\[2J has not"):
        match(agent, out=tmp_path, resume=True, progress=False)


def test_other_weights_are_refused_even_if_no_game_could_show_them(tmp_path):
    agent = Remote()
    agent.repeatable, agent.weights = False, {"layer": np.zeros(3)}
    measured = match(agent, out=tmp_path, **OPTIONS).weights
    agent.weights["layer"][1] = 1e-30
    with pytest.raises(FatFishError, match=rf"agent Remote \(weights\) changed from '{measured}'"):
        match(agent, out=tmp_path, resume=True)


def test_a_killed_writers_draft_is_cleared_away(tmp_path):
    (draft := tmp_path / ".result.json.0123.partial").touch()
    match("random", out=tmp_path, **OPTIONS)
    assert not draft.exists()


@pytest.mark.parametrize(("saved", "recorded"), [([1], [1]), ([0, 1, 3], [0, 1, 3]), ([0, 1, 2, 3, 4], [0, 1, 2, 4])])
def test_gaps_that_interrupted_workers_leave_in_a_record_are_filled(tmp_path, saved, recorded):
    whole = match(Remote(), out=tmp_path / "out", record=(record := tmp_path / "games.jsonl"), **OPTIONS)
    games = record.read_bytes()
    for path, blocks, size in ((tmp_path / "out" / "blocks.jsonl", saved, 1), (record, recorded, 8)):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(line for number, line in enumerate(lines) if number // size in blocks))
    with pytest.warns(UserWarning, match="played again"):
        assert match(Remote(), out=tmp_path / "out", resume=True, record=record, progress=False) == whole
    assert record.read_bytes() == games


@pytest.mark.parametrize("name", ["match.json", "blocks.jsonl", "result.json", "table.csv"])
def test_a_record_cannot_take_the_name_of_a_file_in_the_matchs_folder(tmp_path, name):
    with pytest.raises(FatFishError, match=f"saves its own {name}"):
        match("greedy", out=tmp_path, record=tmp_path / name, **OPTIONS)
    assert not list(tmp_path.iterdir())
    match("greedy", out=tmp_path, **OPTIONS)
    assert (tmp_path / name).exists() and len(list(tmp_path.glob("[!.]*"))) == 4


@pytest.mark.parametrize("difference", [{"seed": 4}, {"deals": 28}, {"licences": "modest"}])
def test_another_matchs_record_is_not_continued(tmp_path, difference):
    stopped(tmp_path / "out", record=tmp_path / "own.jsonl")
    match(Remote(), record=(other := tmp_path / "other.jsonl"), **OPTIONS | difference)
    before = other.read_bytes()
    with pytest.raises(FatFishError, match="--overwrite"):
        match(Remote(), out=tmp_path / "out", resume=True, record=other, progress=False)
    assert other.read_bytes() == before


def test_the_stopping_rule_fires_at_the_same_deal_after_resuming(tmp_path):
    options = {"deals": 400, "until_precision": 0.09}
    whole = match(Remote(), **OPTIONS | options)
    stopped(tmp_path, **options)
    for _ in range(2):
        assert match(Remote(), out=tmp_path, resume=True, progress=False) == whole and 30 <= whole.deals < 400


def test_the_command_resumes_from_the_folder_alone(tmp_path, capsys):
    assert main(["match", "random", "random", "--deals", "4", "--seed", "2", "--out", str(tmp_path), "--json"]) == 0
    first = capsys.readouterr().out
    assert main(["match", "--out", str(tmp_path), "--resume", "--json"]) == 0
    assert capsys.readouterr().out == first and json.loads(first)["opponent"] == "random #2"
    for arguments, message in [
        (["match"], "an agent is missing"),
        (["match", "--out", str(tmp_path / "typo"), "--resume"], "typo holds no match to resume"),
        (["tournament", "--out", str(tmp_path / "typo"), "--resume"], "typo holds no tournament to resume"),
        (["match", "random", "--out", str(tmp_path)], "holds a match already"),
        (["match", "greedy", "--out", str(tmp_path), "--resume"], "its agents were random, random #2"),
        (["match", "--out", str(tmp_path), "--resume", "--seed", "0"], "seed changed from 2 to 0"),
        (["tournament", "random", "--out", str(tmp_path), "--resume"], "holds a match:"),
    ]:
        assert main(arguments) == 2
        assert message in capsys.readouterr().err


def test_a_folder_without_games_can_be_used_again(tmp_path):
    with pytest.raises(AgentFailure):
        match(Remote(fails_after=0), out=tmp_path, **OPTIONS)
    assert match("random", out=tmp_path, **OPTIONS) == match(out=tmp_path, resume=True, progress=False)


def test_a_result_file_that_cannot_be_replaced_loses_nothing(tmp_path):
    whole = match("random", out=tmp_path, **OPTIONS)
    (tmp_path / "table.csv").unlink()
    (tmp_path / "table.csv").mkdir()
    with pytest.warns(UserWarning, match=r"cannot write .*table\.csv"):
        assert match(out=tmp_path, resume=True, progress=False) == whole


@pytest.mark.parametrize("play", [match, tournament])
def test_an_agent_is_judged_by_what_it_does(tmp_path, monkeypatch, no_plot, play):
    source = "import tuning\ndef play(observation, mask): return mask.nonzero()[0][tuning.CHOICE]"
    (file := tmp_path / "mine.py").write_text(source, "ascii")
    monkeypatch.setitem(sys.modules, "tuning", tuning := SimpleNamespace(CHOICE=0))
    monkeypatch.setattr("fatfish_agents.arena.tournaments._RESAMPLES", 2)
    whole = play(f"{file}:play", "random", out=tmp_path / "out", **OPTIONS)
    file.write_text(f"{source}  # with a comment, which changes nothing", "ascii")
    assert play(out=tmp_path / "out", resume=True, trust=True, progress=False) == whole
    tuning.CHOICE = -1
    with pytest.raises(FatFishError, match=r"cannot resume .* of agent \S*mine\.py:play have changed"):
        play(out=tmp_path / "out", resume=True, trust=True, progress=False)


def test_the_releases_tournament_refuses_a_changed_agent(tmp_path):
    folder = shutil.copytree(DATA / "release-1" / "tournament", tmp_path / "copy")
    agents = {"search?playouts=20": "search?playouts=20", "ppo": make_agent("ppo", temperature=1)}
    with pytest.raises(FatFishError, match="of agent ppo have changed"):
        tournament(agents, out=folder, resume=True, progress=False)


def test_an_agent_that_does_not_repeat_itself_resumes_with_a_warning(tmp_path):
    own_rng, asked = np.random.default_rng(0), []

    def erratic(observation, mask):
        asked.append(0)
        return own_rng.choice(mask.nonzero()[0])

    whole = match(erratic, out=tmp_path, **OPTIONS)
    with pytest.warns(UserWarning, match="cannot check that agent erratic has not changed"):
        assert match(erratic, out=tmp_path, resume=True, progress=False) == whole
    asked.clear()
    erratic.repeatable = False
    with pytest.warns(UserWarning, match="cannot check that agent erratic has not changed"):
        assert match(erratic, out=tmp_path, resume=True, progress=False) == whole and not asked


def test_adding_a_timeout_does_not_make_an_agent_look_changed(tmp_path):
    """This agent draws one number for a whole batch, so it plays otherwise when it is asked game by game."""
    agent = SimpleNamespace(act=lambda view, rng: (view.action_mask() * rng.random(13)).argmax(1))
    whole = match(agent, out=tmp_path, **OPTIONS)
    assert match(agent, out=tmp_path, resume=True, move_timeout=np.int64(60), progress=False) == whole


def test_a_fingerprint_tells_agents_apart_by_their_games():
    rules, own_rng = Rules(2), np.random.default_rng(0)
    saved = fingerprint(make_agent("greedy"), rules)
    with warnings.catch_warnings(action="error"):
        refuse_changed("victim", make_agent("greedy"), rules, saved)
    with pytest.raises(FatFishError, match="agent victim have changed"):
        refuse_changed("victim", make_agent("heuristic"), rules, saved)
    erratic = SimpleNamespace(act=lambda view, rng: make_agent("random").act(view, own_rng))
    assert fingerprint(erratic, rules) is None
    with pytest.warns(UserWarning, match="cannot check that agent victim"):
        refuse_changed("victim", erratic, rules, saved)
