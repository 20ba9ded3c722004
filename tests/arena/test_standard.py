import json
from itertools import product
from types import SimpleNamespace

import pytest

from fatfish_agents import AgentFailure, tournament
from fatfish_agents.arena import standard
from fatfish_agents.arena.results import read_result
from fatfish_agents.cli import main
from fatfish_env import FatFishError

SUITE = standard.read_suite()


@pytest.fixture
def small_suite(monkeypatch, no_plot):
    """The suite with its two quickest opponents, the second of them optional, and few games."""
    first, second = (opponent | {"games": 24, "block_games": 12} for opponent in SUITE["opponents"][:2])
    suite = SUITE | {"opponents": [first, second | {"optional": True}]}
    monkeypatch.setattr(standard, "read_suite", lambda: suite)
    return suite


@pytest.mark.parametrize("opponent", SUITE["opponents"], ids=lambda opponent: opponent["agent"])
def test_the_opponents_play_as_pinned(opponent):
    """If this fails, published figures no longer hold: keep the old behaviour, or define a new suite."""
    assert opponent | standard.present_pins(opponent) == opponent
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
