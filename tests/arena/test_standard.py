import json
from itertools import product

import pytest

from fatfish_agents import tournament
from fatfish_agents.arena import standard
from fatfish_agents.arena.results import read_result
from fatfish_agents.cli import main
from fatfish_env import FatFishError

SUITE = standard.read_suite()


@pytest.fixture
def small_suite(monkeypatch):
    """The suite with its two quickest opponents, the second of them optional, and few games."""
    first, second = (opponent | {"games": 24, "block_games": 12} for opponent in SUITE["opponents"][:2])
    suite = SUITE | {"opponents": [first, second | {"optional": True}]}
    monkeypatch.setattr(standard, "read_suite", lambda: suite)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **options: None)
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
