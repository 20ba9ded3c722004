import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest

from fatfish_agents import AgentFailure, tournament
from fatfish_agents.arena import suite as suites
from fatfish_agents.arena.leaderboard import leaderboard
from fatfish_agents.arena.results import read_result
from fatfish_agents.cli import main
from fatfish_env import FatFishError, make_agent

SUITE = suites.read_suite()


@pytest.fixture
def small_suite(monkeypatch, no_plot):
    """The suite with its two quickest opponents, the second of them optional, and few games."""
    first, second = (opponent | {"games": 24, "block_games": 12} for opponent in SUITE["opponents"][:2])
    suite = SUITE | {"opponents": [first, second | {"optional": True}]}
    monkeypatch.setattr(suites, "read_suite", lambda: suite)
    return suite


@pytest.mark.parametrize("opponent", SUITE["opponents"], ids=lambda opponent: opponent["agent"])
def test_the_opponents_play_as_pinned(opponent):
    """If this fails, published figures no longer hold: keep the old behaviour, or define a new suite."""
    assert opponent | suites.present_pins(opponent) == opponent
    assert all(opponent[size] % players == 0 for size in ("games", "block_games") for players in SUITE["players"])


def test_the_summary_is_the_mean_over_the_required_tables(small_suite):
    result = tournament("heuristic", standard=True, progress=False)
    assert list(result.table.index) == list(product(["random"], [2, 4, 6], [0, 3]))
    assert result.complete and not result.unpinned and set(result.table.games) == {24}
    assert result.win_rate == pytest.approx(result.table.win_rate.mean())
    assert result.win_rate_interval[0] < result.win_rate < result.win_rate_interval[1]
    longer = tournament("heuristic", standard=True, champion=True, progress=False)
    assert (longer.win_rate, longer.rows[:6], len(longer.rows)) == (result.win_rate, result.rows, 12)


def test_a_prefix_is_marked_saved_and_resumed(small_suite, tmp_path, capsys):
    assert main(["tournament", "--standard", "greedy", "--deals", "2", "--out", str(tmp_path)]) == 0
    assert "Only the first deals" in capsys.readouterr().out
    first = read_result(tmp_path)
    assert not first.complete and set(first.table.deals) == {2}
    assert main(["tournament", "--out", str(tmp_path), "--resume", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == first.to_dict()


@pytest.mark.parametrize("is_of_the_release", [False, True])
def test_a_resume_plays_the_optional_tables_again_once_if_that_opponent_is_new(
    small_suite, tmp_path, monkeypatch, is_of_the_release
):
    options = {"standard": True, "champion": True, "deals": 2, "progress": False}
    earlier = tournament("heuristic", out=tmp_path, **options)
    if is_of_the_release:
        settings = json.loads((tmp_path / "tournament.json").read_bytes())
        settings["agents"] = [{"name": agent["name"], "source": agent["source"]} for agent in settings["agents"]]
        (tmp_path / "tournament.json").write_text(json.dumps(settings), "ascii")
    monkeypatch.setattr("fatfish_agents.baselines.scripted.GreedyAgent.act", make_agent("random").act)
    optional = small_suite["opponents"][1]
    optional |= suites.present_pins(optional)
    with pytest.warns(UserWarning, match="an earlier greedy.*as it was saved"):
        assert tournament(out=tmp_path, resume=True, progress=False) == earlier

    (tmp_path / "result.json").unlink()
    with pytest.warns(UserWarning, match="kept as earlier-blocks.jsonl"):
        resumed = tournament(out=tmp_path, resume=True, progress=False)
    assert resumed == tournament("heuristic", **options) != earlier
    blocks = (tmp_path / "blocks.jsonl").read_bytes()
    assert tournament(out=tmp_path, resume=True, progress=False) == resumed
    assert (tmp_path / "blocks.jsonl").read_bytes() == blocks


def test_an_opponent_that_has_drifted_is_reported(small_suite):
    small_suite["opponents"][0]["behaviour"] = "other"
    with pytest.warns(UserWarning, match="random does not play here"):
        result = tournament("greedy", standard=True, deals=1, progress=False)
    assert result.unpinned == ("random",) and "Not comparable" in str(result)


@pytest.mark.parametrize("options", [{"players": 3}, {"seed": 1}, {"licences": 2}, {"mixed": True}, {"block_size": 9}])
def test_the_suite_cannot_be_changed(options):
    with pytest.raises(FatFishError, match=f"{next(iter(options))} cannot be set"):
        tournament("greedy", standard=True, **options)


def test_the_suite_takes_one_agent():
    with pytest.raises(FatFishError, match="one agent, not 2"):
        tournament("greedy", "random", standard=True)


def test_an_agent_that_cannot_play_some_table_fails_before_the_long_work(small_suite, tmp_path, capsys):
    source = "def play(observation, mask): return mask.argmax() + int(observation.reshape(228)[0] * 0)"
    (tmp_path / "narrow.py").write_text(source, "ascii")
    agent, options = f"{tmp_path / 'narrow.py'}:play", ["--deals", "1", "--out", str(tmp_path / "out"), "--json"]
    assert main(["tournament", "--standard", agent, *options]) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and "licence_block=false" in printed.err
    assert main(["tournament", "--standard", f"{agent}?licence_block=false", *options]) == 0
    assert len(json.loads(capsys.readouterr().out)["tables"]) == 6


def test_a_result_that_lacks_tables_has_no_summary_figure(small_suite):
    def act(view, rng):
        if view.rules.players == 6 and view.game_id.max() >= 6:  # so it passes the trial, which has one deal
            raise MemoryError
        return view.action_mask().argmax(1)

    with pytest.raises(AgentFailure) as caught:
        tournament(SimpleNamespace(act=act), standard=True, progress=False)
    partial = caught.value.partial
    assert len(partial.rows) == 4 and partial.to_dict()["win_rate"] is partial.to_dict()["win_rate_interval"] is None
    assert "%" not in str(partial).partition("\n\n")[2] and "tables are missing" in str(partial)


@pytest.fixture
def entry(small_suite, tmp_path, capsys):
    """A contributed file, made as the docs say."""
    assert main(["tournament", "--standard", "heuristic", "--json"]) == 0
    (tmp_path / "mine.json").write_text(capsys.readouterr().out, "ascii")
    return tmp_path / "mine.json"


def checked(capsys, *arguments):
    status = main(["leaderboard", *map(str, arguments)])
    printed = capsys.readouterr()
    return status, printed.out + printed.err


def test_the_docs_leaderboard_is_that_of_the_result_files():
    root = Path(__file__).parents[2]
    assert f"\n\n{leaderboard(root / 'leaderboard')}\n\n" in (root / "docs" / "arena.md").read_text("utf-8")


def test_a_contributed_file_is_replayed_and_takes_its_place(entry, capsys):
    status, text = checked(capsys, entry)
    assert status == 0 and "Replayed 6 tables: all are the same" in text
    assert "Replayed 2 tables: all are the same" in checked(capsys, entry, "--tables", 2)[1]
    other = tournament({"a|`b`\n<i>": "random"}, standard=True, deals=3, progress=False)
    (entry.parent / "a.json").write_text(json.dumps(other.to_dict()), "utf-16")
    first, second = checked(capsys, entry.parent)[1].splitlines()[2:]
    assert first.startswith(f"| `heuristic` | **{read_result(entry).win_rate:.1%}**") and first.endswith("| all |")
    assert second.startswith(r"| `a\x7c\x60b\x60\n<i>` |") and second.endswith("| first 3 |")
    assert "Not replayed: unknown agent" in checked(capsys, entry.parent / "a.json")[1]


def test_figures_that_the_agent_does_not_give_are_refused(entry, capsys):
    status, text = checked(capsys, entry, "--agent", "random")
    assert status == 2 and "does not hold. Of 6 replayed tables, 0 are the same" in text
    assert "measured the weights None" in checked(capsys, entry, "--agent", "ppo")[1]


def test_a_win_rate_that_is_changed_within_its_interval_is_refused(entry, capsys):
    result = read_result(entry)
    first, *others = result.rows
    changed = replace(first, figures=replace(first.figures, win_rate=first.figures.win_rate - 0.001))
    mean, interval = suites.mean_win_rate([row.figures for row in (changed, *others)])
    forged = replace(result, rows=(changed, *others), win_rate=mean, win_rate_interval=interval)
    entry.write_text(json.dumps(forged.to_dict()), "ascii")
    status, text = checked(capsys, entry)
    assert status == 2 and "does not hold. Of 6 replayed tables, 5 are the same" in text


def test_only_an_agent_that_does_not_repeat_itself_may_differ_and_only_by_chance(entry, capsys):
    source = """
from fatfish_env import make_agent
class Like:
    def __init__(self, name, repeatable):
        self.agent, self.repeatable = make_agent(name), repeatable
    def act(self, view, rng):
        return self.agent.act(view, rng) if rng.random() > 0.02 else view.action_mask().argmax(1)
"""
    (code := entry.with_suffix(".py")).write_text(source, "ascii")
    for options, status, message in [
        ("name=heuristic&repeatable=false", 0, "within chance"),
        ("name=heuristic&repeatable=true", 2, "does not hold"),
        ("name=random&repeatable=false", 2, "does not hold"),
    ]:
        found, text = checked(capsys, entry, "--agent", f"{code}:Like?{options}")
        assert found == status and message in text


def test_a_contributed_file_runs_code_only_with_trust(entry, capsys):
    source = "from fatfish_env import make_agent\nopen(__file__ + '.ran', 'w').close()\nmine = make_agent('heuristic')"
    (code := entry.with_suffix(".py")).write_text(source, "ascii")
    entry.write_text(entry.read_text("ascii").replace('"heuristic"', json.dumps(f"{code}:mine")), "ascii")
    assert "Not replayed: its agent is code" in checked(capsys, entry)[1] and not entry.with_suffix(".py.ran").exists()
    assert "all are the same" in checked(capsys, entry, "--trust")[1] and entry.with_suffix(".py.ran").exists()


def test_a_file_whose_figures_do_not_fit_together_is_refused(entry, capsys):
    original = entry.read_text("ascii")
    for change, message in [
        (lambda data: data.update(win_rate=0.999), "are not those of its tables"),
        (lambda data: data.update(win_rate=float("nan")), "are not those of its tables"),
        (lambda data: data.update(seed=1), "no result of standard-v1"),
        (lambda data: data.update(unpinned=["ppo"]), "did not play as the suite pins it"),
        (lambda data: data["tables"].pop(), "5 of the suite's 6 tables"),
        (lambda data: data["tables"][2].update(deals=5), "4 players, 0 licences: its deals must be 6, not 5"),
        (lambda data: data["tables"][2].update(weights="other"), "its weights must be None"),
        (lambda data: data["tables"][0].update(win_rate=95), "from 0 to 1"),
        (lambda data: data["tables"][0].update(win_rate=1, win_rate_interval=[0.99, 1]), "12 deals cannot give"),
    ]:
        change(data := json.loads(original))
        entry.write_text(json.dumps(data), "ascii")
        for path in (entry, entry.parent):
            status, text = checked(capsys, path)
            assert status == 2 and message in text and "mine.json" in text
