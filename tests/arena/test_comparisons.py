import json

import numpy as np
import pytest

from fatfish_agents import AgentFailure, compare, match, read_result
from fatfish_agents.arena.statistics import reach
from fatfish_agents.cli import main
from fatfish_env import read_records

OPTIONS = {"players": 3, "deals": 40, "block_size": 15, "seed": 4, "progress": False}


def test_the_difference_is_that_of_two_matches_deal_by_deal(tmp_path):
    result, shares, margins, scores = compare("heuristic", "random", against="greedy", **OPTIONS), [], [], []
    for name, figures in (("heuristic", result.first), ("random", result.second)):
        assert match(name, "greedy", record=tmp_path / name, **OPTIONS).fields().items() > {
            item for item in figures.fields().items() if item[0] != "seconds_per_move"
        }
        games = [(record, record.agents.index(name)) for record in read_records(tmp_path / name)]
        shares.append([record.replay().win_shares[seat] for record, seat in games])
        scores.append([record.scores[seat] for record, seat in games])
        margins.append([1.5 * record.scores[seat] - sum(record.scores) / 2 for record, seat in games])
    wins, leads = (np.subtract(*each).reshape(40, 3).mean(1) for each in (shares, margins))
    assert (result.difference, result.margin_difference) == pytest.approx((wins.mean(), leads.mean()))
    rare_lead = 2 * np.reshape(scores, (80, 3)).mean(1).std(ddof=1)
    for values, rare, found in (
        (wins, 1, result.difference_interval),
        (leads, rare_lead, result.margin_difference_interval),
    ):
        half = 2.01954 * np.append(values - values.mean(), [rare, -rare]).std(ddof=1) / 40**0.5
        assert found == pytest.approx((values.mean() - half, values.mean() + half), abs=1e-4)
    assert "heuristic wins more often against greedy" in str(result)
    assert "heuristic wins more often against greedy" in str(compare("random", "heuristic", **OPTIONS))


def test_an_agent_does_not_differ_from_itself_although_it_plays_at_random():
    result = compare("random", "random", against="random", **OPTIONS)
    assert result.difference == result.margin_difference == 0
    assert result.difference_interval[0] < 0 < result.difference_interval[1] and "do not show" in str(result)


def test_until_precision_looks_at_the_difference():
    agents, options = ("heuristic", "greedy"), {"players": 2, "block_size": 50, "progress": False}
    result = compare(*agents, until_precision=0.04, **options)
    shorter = compare(*agents, deals=result.deals - 50, **options)
    assert reach(result.difference, result.difference_interval) <= 0.04
    assert reach(shorter.difference, shorter.difference_interval) > 0.04


def test_the_command_saves_resumes_and_gives_the_same_with_workers(tmp_path, capsys):
    command = ["compare", "heuristic", "greedy", "--against", "random", "--deals", "30", "--block-size", "10"]
    assert main([*command, "--out", str(tmp_path), "--workers", "2", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    here = compare("heuristic", "greedy", against="random", deals=30, block_size=10, progress=False)
    assert (data["difference"], tuple(data["difference_interval"])) == (here.difference, here.difference_interval)
    (tmp_path / "blocks.jsonl").write_bytes((tmp_path / "blocks.jsonl").read_bytes().splitlines(keepends=True)[1])
    assert read_result(tmp_path) == here == compare(out=tmp_path, resume=True, progress=False)
    assert main(["compare", "heuristic"]) == 2 and "an agent is missing" in capsys.readouterr().err


def test_a_small_game_is_compared_on_its_own_deals():
    options = {"rules": "small", "deals": 100, "progress": False}
    rates = [match(name, "random", **options).win_rate for name in ("heuristic", "greedy")]
    result = compare("heuristic", "greedy", against="random", **options)
    assert result.difference == pytest.approx(rates[0] - rates[1]) != 0 and str(result).startswith("the small game")


def test_the_agent_that_fails_is_named():
    with pytest.raises(AgentFailure, match="agent <lambda> failed: ZeroDivisionError"):
        compare("greedy", lambda observation, mask: 1 / 0, deals=1, progress=False)
