import csv
import inspect
import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from fatfish_agents import AgentFailure, compare, match, tournament
from fatfish_agents.arena.contest import Contest, Matchup
from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.results import read_result
from fatfish_agents.cli import main
from fatfish_agents.runs.folder import RunFolder
from fatfish_env import FatFishError, Rules
from helpers import DATA

AGENT = """
import os
def play(observation, mask):
    return mask.argmax()
if "CANARY" in os.environ:
    open(os.environ["CANARY"], "w").close()
"""


@pytest.fixture(autouse=True)
def short_bootstrap(request, monkeypatch):
    if "stored" not in request.node.name:
        monkeypatch.setattr("fatfish_agents.arena.tournaments._RESAMPLES", 20)


@pytest.fixture
def played(monkeypatch):
    """The blocks that get played. Putting None among them makes the block after the fifth fail like Ctrl-C."""
    blocks, play = [], Contest.play

    def spy(self, block):
        if None in blocks and len(blocks) > 5:
            blocks.remove(None)
            raise KeyboardInterrupt
        blocks.append(block)
        return play(self, block)

    monkeypatch.setattr(Contest, "play", spy)
    return blocks


@pytest.mark.parametrize("players", [2, 5])
def test_the_cross_table_holds_the_matches_and_greedy_is_added_at_1000(players):
    result = tournament("random", "heuristic", players=players, licences=2, deals=100, progress=False)
    assert list(result.ratings.index) == ["heuristic", "greedy", "random"]
    assert result.ratings.loc["greedy"].tolist() == [1000] * 3
    assert result.ratings.loc["heuristic", "rating_low"] > 1000 > result.ratings.loc["random", "rating_high"]
    alone = match("greedy", "heuristic", players=players, licences=2, deals=100, progress=False)
    assert result.cross_table.loc["greedy", "heuristic"] == alone.win_rate
    assert len(result.table) == 6 and result.cross_table.isna().to_numpy().tolist() == np.eye(3).tolist()
    assert result == tournament(["heuristic", "GREEDY", "random"], players=players, licences=2, deals=100)


@pytest.mark.parametrize("players", [2, 3, 6])
def test_mixed_tables_are_varied_and_move_everyone_through_every_seat(players):
    line_ups = Matchup(Rules(players), (0, 1, 2, 3), 400, 400, mixed=True).line_up(np.arange(400), seed=0)
    for deal in line_ups.reshape(400, players, players):
        assert len(set(deal[0])) == min(players, 4)
        assert all(Counter(seat) == Counter(deal[0]) for seat in deal.T)
    assert np.bincount(line_ups.ravel()) / line_ups.size == pytest.approx([0.25] * 4, abs=0.04)

    result = tournament("random", "heuristic", players=players, mixed=True, deals=200, progress=False)
    assert list(result.ratings.index) == ["heuristic", "greedy", "random"]
    assert np.nan_to_num(result.cross_table + result.cross_table.T, nan=1) == pytest.approx(1)
    assert (result.table.win_rate * result.table.games).sum() == pytest.approx(200 * players)


def test_ties_count_half_and_agents_that_never_met_are_still_rated():
    twins = {name: lambda observation, mask: mask.argmax() for name in "ab"}
    contest = Contest(enter(twins), [Matchup(Rules(2), (0, 1), 200, 200, rated=True)], 0)
    ahead = contest.play(next(contest.blocks())).tally.ahead
    assert (ahead[:200] == [[0, 1], [1, 0]]).all()
    result = tournament(twins, players=2, mixed=True, deals=1, progress=False)
    assert np.isfinite(result.ratings.to_numpy()).all()
    (absent,) = set(result.ratings.index) - {row.agent for row in result.figures}
    (line,) = [line.split() for line in str(result).splitlines() if line[:1].isdigit() and line.split()[1] == absent]
    assert line[-5:] == ["-", "-", "-", "0", "-"]  # against each of the three, its mistakes, its time
    assert f"{absent} never had a seat" in str(result)


def test_names_stay_text_in_every_output(tmp_path):
    names = ["=1+1", "[bold]x[/red]", r"$\nonsense$", "agent", "007", 'a,"b"\n\x1b[2J', "<b>é"]
    result = tournament(dict.fromkeys(names, "random"), mixed=True, deals=20, out=tmp_path, progress=False)
    assert {line.split()[1] for line in str(result).splitlines()[3:11]} > set(names[:5]) and "\x1b" not in str(result)
    assert "<b>" not in result._repr_html_() and "&lt;b&gt;é" in result._repr_html_()
    with (tmp_path / "ratings.csv").open(encoding="utf-8", newline="") as file:
        cells = {row[0] for row in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)}
    assert cells == {"'=1+1", *names[1:], "greedy"}
    assert '"\'=1+1"' in (tmp_path / "cross_table.csv").read_text("utf-8").splitlines()[0]
    assert (tmp_path / "ratings.png").read_bytes().startswith(b"\x89PNG")
    assert read_result(tmp_path) == result


def test_an_interrupted_tournament_resumes_and_plays_only_what_is_missing(tmp_path, played, no_plot):
    options = {"players": 3, "licences": 1, "deals": 20, "block_size": 10, "seed": 5, "progress": False}
    whole = tournament("random", "heuristic", **options)
    played[:] = [None]
    with pytest.raises(KeyboardInterrupt):
        tournament("random", "heuristic", out=tmp_path, **options)
    lines = (tmp_path / "blocks.jsonl").read_bytes().splitlines(keepends=True)
    assert len(lines) == 5
    damaged = lines[0].replace(b'"moments":[[[10.0', b'"moments":[[[11.0')
    (tmp_path / "blocks.jsonl").write_bytes(b"".join([damaged, lines[1], *lines[1:4], lines[4][:50]]))
    saved = played[1:4]
    played.clear()
    with pytest.warns(UserWarning, match="damaged line"):
        assert tournament(out=tmp_path, resume=True, progress=False) == whole
        checked = [block for block in played if block in saved]
        assert len(played) - len(checked) == 12 - 3 and 0 < len(checked) < len(saved)
        written = (tmp_path / "blocks.jsonl").read_bytes()
        assert tournament("heuristic", "random", out=tmp_path, resume=True, **options) == whole
        assert (tmp_path / "blocks.jsonl").read_bytes() == written


def test_a_failure_keeps_the_finished_blocks(tmp_path):
    with pytest.raises(AgentFailure, match="agent zero failed: ZeroDivisionError") as caught:
        tournament({"zero": lambda observation, mask: 1 / 0, "random": "random"}, deals=8, out=tmp_path)
    assert caught.value.partial.table.loc[("greedy", "random"), "deals"] == 2
    assert caught.value.partial.ratings.rating.isna().all() and "There are no ratings" in str(caught.value.partial)
    assert [row["rating"] for row in caught.value.partial.to_dict()["ratings"]] == [None] * 3
    assert (tmp_path / "blocks.jsonl").exists() and not (tmp_path / "result.json").exists()


def test_a_folder_is_never_overwritten_shared_or_resumed_with_changes(tmp_path, no_plot):
    (source := tmp_path / "mine.py").write_text(AGENT, "ascii")
    agent, out = f"{source}:play", tmp_path / "out"
    tournament(agent, players=2, deals=1, out=out, progress=False)
    before = {path.name: path.read_bytes() for path in out.glob("[!.]*")}

    def refused(message, *agents, **options):
        with pytest.raises(FatFishError, match=message):
            tournament(*agents or [agent], **{"out": out, "resume": True, "progress": False} | options)

    refused("--resume", resume=False)
    refused("not empty", out=tmp_path)
    refused("--out", out=None)
    refused(r"rules \(players\) changed from 2 to 3", players=3)
    refused(r"rules \(licences\)", licences=1)
    refused("seed changed", seed=1)
    refused("deals changed", deals=2)
    refused("mixed changed", mixed=True)
    refused("its agents were", agent, "random")
    with RunFolder(out, "match").claimed():
        refused("another tournament is running")
    source.write_text(AGENT.replace("argmax()", "nonzero()[0][-1]"), "ascii")
    refused(r"of agent .*mine\.py:play have changed")
    assert {path.name: path.read_bytes() for path in out.glob("[!.]*")} == before


def test_a_name_from_a_saved_file_runs_code_only_with_trust(tmp_path, monkeypatch, capsys, no_plot):
    (source := tmp_path / "mine.py").write_text(AGENT, "ascii")
    out = tmp_path / "out"
    assert main(["tournament", f"{source}:play", "--deals", "1", "--json", "--out", str(out)]) == 0
    first = json.loads(capsys.readouterr().out)
    # Another path, so that this process has not imported it yet.
    shutil.copy(source, tmp_path / "ours.py")
    (out / "tournament.json").write_bytes((out / "tournament.json").read_bytes().replace(b"mine.py", b"ours.py"))
    monkeypatch.setenv("CANARY", str(canary := tmp_path / "ran"))
    resume = ["tournament", "--out", str(out), "--resume", "--json"]
    assert main(resume) == 2
    assert "--trust" in capsys.readouterr().err and not canary.exists()
    assert main([*resume, "--trust"]) == 0
    assert json.loads(capsys.readouterr().out.replace("ours.py", "mine.py")) == first and canary.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-20], "not valid JSON"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2 is newer"),
        (lambda text: text.replace('"agents"', '"other"').replace('"ratings"', '"other"'), "damaged"),
        (lambda text: text.replace('"players": 3', '"players": []'), "players"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[]", "format"),
    ],
)
def test_damaged_files_are_refused_by_name(tmp_path, change, message):
    for name in ("result.json", "tournament.json"):
        (tmp_path / name).write_text(change((DATA / "v1" / "tournament" / name).read_text("ascii")), "ascii")
    with pytest.raises(FatFishError, match=rf"result\.json.*{message}"):
        read_result(tmp_path)
    with pytest.raises(FatFishError, match=rf"tournament\.json.*{message}"):
        tournament(out=tmp_path, resume=True)


def test_a_figure_that_is_no_number_is_refused(tmp_path):
    data = match("greedy", deals=2, progress=False).to_dict()
    (tmp_path / "result.json").write_text(json.dumps(data | {"win_rate": "0,25"}), "ascii")
    with pytest.raises(FatFishError, match=r"result\.json: win_rate must be a number, not '0,25'"):
        read_result(tmp_path)


def test_a_small_game_is_rated_and_saved(tmp_path, no_plot):
    result = tournament("random", "heuristic", rules="small", deals=200, out=tmp_path, progress=False)
    alone = match("heuristic", "random", rules="small", deals=200, progress=False)
    assert result.cross_table.loc["heuristic", "random"] == alone.win_rate > 0.7
    assert result.rules == Rules.small() and read_result(tmp_path) == result


def test_the_stored_tournament_reads_resumes_and_repeats(tmp_path, no_plot):
    """Made by: fatfish tournament random --players 3 --licences 2 --deals 20 --block-size 10 --seed 7 --out ..."""
    stored = shutil.copytree(DATA / "v1" / "tournament", tmp_path / "copy")
    result, data = read_result(stored), json.loads((stored / "result.json").read_bytes())
    tables = {path.name: path.read_text("utf-8").splitlines() for path in stored.glob("*.csv")}
    assert result.to_dict() == data
    blocks = (stored / "blocks.jsonl").read_bytes()
    resumed = tournament(out=stored, resume=True, progress=False)
    assert resumed.ratings.rating.equals(result.ratings.rating)
    assert (stored / "blocks.jsonl").read_bytes() == blocks
    assert all((stored / name).read_text("utf-8").splitlines()[0] == lines[0] for name, lines in tables.items())
    again = tournament("random", players=3, licences=2, deals=20, block_size=10, seed=7, progress=False)
    assert again.standings == resumed.standings
    numbers = [
        each.table.filter(regex="(deals|games|win_rate.*|margin|score|moves)$").to_numpy() for each in (again, result)
    ]
    assert numbers[0] == pytest.approx(numbers[1])


@pytest.mark.parametrize(
    ("play", "typed", "meant"),
    [(compare, "dael", "deals"), (compare, "agianst", "against"), (tournament, "mixd", "mixed")],
)
def test_a_misspelt_keyword_is_named_before_any_agent_or_folder_is_made(tmp_path, play, typed, meant):
    with pytest.raises(TypeError, match=f"keyword '{typed}': did you mean '{meant}'"):
        play("no such agent", "random", out=tmp_path / "out", **{typed: 1})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("play", [compare, tournament])
def test_help_names_every_keyword_that_is_shared_with_match(play):
    shared = inspect.signature(match).parameters.keys() - {
        "agent",
        "opponent",
        "until_precision",
        "record",
        "overwrite",
    }
    assert shared <= set(re.findall(r"`(\w+)`", play.__doc__.partition("options:")[2]))
