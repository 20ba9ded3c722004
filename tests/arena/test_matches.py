import json
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest

from fatfish_agents import AgentFailure, match
from fatfish_agents.arena.statistics import reach
from fatfish_agents.cli import main
from fatfish_env import FatFishError, Game, Games, Mixture, Rules, read_records


def lowest(observation, mask):
    return mask.argmax()


class Calling:
    """An agent whose actions are any function of the view."""

    def __init__(self, choose):
        self.choose = choose

    def act(self, view, rng):
        return self.choose(view)


def test_the_figures_are_those_of_the_recorded_games(tmp_path):
    path = tmp_path / "games.jsonl.gz"
    result = match("heuristic", "greedy", players=3, licences=2, deals=30, block_size=7, record=path, progress=False)
    records = list(read_records(path))
    seats = [record.agents.index("heuristic") for record in records]
    assert seats == [0, 1, 2] * 30 and result.games == 90
    deals = [(record.deck, record.licences) for record in records]
    assert deals[0::3] == deals[1::3] == deals[2::3] and len(set(deals)) == 30

    scores = np.array([np.roll(record.scores, -seat) for record, seat in zip(records, seats, strict=True)])
    shares = [record.replay().win_shares[seat] for record, seat in zip(records, seats, strict=True)]
    margins = (scores[:, 0] - scores[:, 1:].mean(1)).reshape(30, 3).mean(1)
    assert result.win_rate == pytest.approx(np.mean(shares))
    assert (result.score, result.margin) == pytest.approx((scores[:, 0].mean(), margins.mean()))
    rare = 2 * scores[:, 0].reshape(30, 3).mean(1).std(ddof=1)
    padded = np.append(margins, margins.mean() + np.array([rare, -rare]))
    assert reach(result.margin, result.margin_interval) == pytest.approx(2.039513 * padded.std(ddof=1) / 30**0.5)
    assert result.win_rate + 2 * result.opponent_figures.win_rate == pytest.approx(1)
    assert result.moves + result.opponent_figures.moves == sum(len(record.actions) for record in records)
    assert result.table.loc["heuristic", "win_rate_low"] == result.win_rate_interval[0]

    for stream in ("match", "train", "play"):
        decks = Games(result.rules, 30, seed=0, stream=stream).decks.tolist()
        assert ([card.code for card in records[0].deck] in decks) == (stream == "match")


def test_duplicate_deals_cancel_all_luck_between_copies_of_a_deterministic_agent():
    result = match(lowest, lowest, deals=8, block_size=8, progress=False)
    assert (result.win_rate, result.margin) == pytest.approx((0.25, 0))
    assert (result.agent, result.opponent) == ("lowest", "lowest #2") and "-0.00" not in str(result)


def test_a_margins_interval_stays_open_when_no_deal_differs():
    """The true margin is 0.008, from the few deals that the two play otherwise."""
    result = match("heuristic", "ppo", rules="tiny", deals=10, progress=False)
    assert result.margin == 0 and result.margin_interval[0] < 0.008 < result.margin_interval[1] < 1


def test_a_mixture_plays_the_same_across_workers_and_between_its_members():
    options = {"players": 2, "deals": 300, "block_size": 300, "progress": False}
    mixture = Mixture({"random": 1, "heuristic": 1})
    result = match(mixture, **options)
    assert result == match(mixture, workers=2, **options)
    expected = np.mean([match(member, **options).win_rate for member in ("random", "heuristic")])
    assert result.win_rate_interval[0] < expected < result.win_rate_interval[1]


def test_numpys_numbers_are_settings_too(tmp_path):
    settings = {"deals": np.int64(2), "seed": np.uint8(1), "until_precision": np.float32(0.25)}
    assert match("greedy", out=tmp_path, progress=False, **settings).deals == 2


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_record_is_overwritten_only_once_a_deal_has_been_played(tmp_path, name, error):
    def stop(view):
        assert record.read_bytes() == before  # so a kill would lose nothing either
        raise error

    options = {"record": (record := tmp_path / name), "overwrite": True, "deals": 2, "progress": False}
    match("greedy", "random", **options)
    before = record.read_bytes()
    for resume in (False, True):
        with pytest.raises((AgentFailure, KeyboardInterrupt)) as caught:
            match(Calling(stop), out=tmp_path / "out", resume=resume, **options)
        assert record.read_bytes() == before and "AssertionError" not in str(caught.value)


def test_a_seed_fixes_the_result():
    first, again, other = (match("greedy", "random", deals=50, seed=seed, progress=False) for seed in (1, 1, 2))
    assert first == again != replace(other, seed=1)


def test_until_precision_stops_at_the_first_block_that_is_precise():
    result = match("heuristic", "greedy", until_precision=0.02, progress=False)
    assert reach(result.win_rate, result.win_rate_interval) <= 0.02
    size = result.block_size
    shorter = match("heuristic", "greedy", deals=result.deals - size, block_size=size, progress=False)
    assert reach(shorter.win_rate, shorter.win_rate_interval) > 0.02
    assert match("heuristic", "greedy", until_precision=1e-300, deals=40, progress=False).deals == 40


def test_slow_agents_get_small_blocks_and_a_progress_report(capsys):
    assert match(lowest, deals=10, players=2).block_size == 1
    printed = capsys.readouterr()
    assert printed.err.count("Match") >= 9 and printed.out == ""


def test_mistakes_are_counted_or_under_strict_rules_stop_the_match():
    stubborn = Calling(lambda view: np.full(len(view), 12))
    result = match(stubborn, players=2, deals=3, block_size=3, progress=False)
    assert result.mistakes == result.moves == 6 * 12 * 3 and result.opponent_figures.mistakes == 0
    with pytest.raises(AgentFailure, match="Calling failed: action 12 is a mistake"):
        match(stubborn, rules=Rules(illegal="raise"), deals=1, progress=False)


def test_an_agent_with_memory_is_spawned_for_each_seat_and_hears_of_each_end():
    spawned = []

    class Remembering:
        def __init__(self):
            self.seats, self.ended = set(), 0

        def spawn(self):
            spawned.append(Remembering())
            return spawned[-1]

        def act(self, view, rng):
            self.seats |= set(view.seat.tolist())
            return view.action_mask().argmax(1)

        def end(self, view):
            self.ended += view.done.sum()

    match(Remembering(), players=3, deals=4, block_size=2, progress=False)
    assert [(each.seats, each.ended) for each in spawned] == [({0}, 2), ({1}, 2), ({2}, 2)] * 2


def test_a_failure_names_the_very_position_and_keeps_the_finished_deals(tmp_path):
    def fussy(view):
        if (view.hand == 29).sum(1).max() == 3:
            raise KeyError("three purple sixes")
        return view.action_mask().argmax(1)

    options = {"players": 2, "block_size": 50, "progress": False}
    with pytest.raises(AgentFailure, match=r"Calling failed: KeyError: 'three purple sixes'\. Position") as caught:
        match(Calling(fussy), deals=5000, record=tmp_path / "kept.jsonl", **options)
    game, kept = Game.from_text(caught.value.position), caught.value.partial
    assert [str(card) for card in game.hand(game.current_player)].count("P6") == 3
    assert kept == match(Calling(fussy), deals=kept.deals, **options)
    assert len(list(read_records(tmp_path / "kept.jsonl"))) == kept.games


@pytest.mark.parametrize(
    ("choose", "cause"),
    [
        (lambda view: np.full(len(view), 13), "chose 13"),
        (lambda view: np.full(len(view), 0.5), "must be integers"),
        (lambda view: None, "shape"),
        (lambda view: [0], "shape.*in a batch of 4 games"),
        (lambda view: exit(3), "SystemExit: 3"),
    ],
)
def test_nonsense_stops_the_match(choose, cause):
    with pytest.raises(AgentFailure, match=cause) as caught:
        match(Calling(choose), deals=4, block_size=4, progress=False)
    assert caught.value.partial is None and Game.from_text(caught.value.position).current_player == 0


@pytest.mark.parametrize("method", ["spawn", "end"])
def test_a_failing_memory_stops_the_match(method):
    agent = Calling(lambda view: view.action_mask().argmax(1))
    setattr(agent, method, lambda *view: 1 / 0)
    with pytest.raises(AgentFailure, match=rf"in {method}\(\), ZeroDivisionError"):
        match(agent, deals=1, progress=False)


@pytest.mark.parametrize(
    "options",
    [
        *({"deals": 0}, {"deals": 2.5}, {"seed": -1}, {"workers": 0}, {"block_size": 0}, {"move_timeout": 0}),
        *({"until_precision": 1}, {"until_precision": float("nan")}, {"players": 7}, {"workers": 2, "ray": "local"}),
    ],
)
def test_bad_settings_are_refused_by_name_and_touch_no_file(tmp_path, options):
    (tmp_path / "old").write_text("mine", "ascii")
    with pytest.raises(FatFishError, match=next(iter(options))):
        match("greedy", record=tmp_path / "old", overwrite=True, progress=False, **options)
    assert (tmp_path / "old").read_text("ascii") == "mine"


def test_the_command_prints_strict_json_and_overwrites_only_when_told(tmp_path, capsys):
    (rules := tmp_path / "house.toml").write_text("players = 3", "ascii")
    record = tmp_path / "games.jsonl"
    command = ["match", "greedy", "random", "--rules", str(rules), "--licences", "rainbow,modest", "--deals", "1"]
    command += ["--record", str(record)]
    assert main([*command, "--json"]) == 0
    data = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (data["games"], data["win_rate_interval"], data["margin_interval"]) == (3, [0, 1], [None, None])
    assert data["rules"]["licences"] == ["rainbow", "modest"] and "numpy" in data["versions"]

    written = record.read_bytes()
    assert main([*command, "--seed", "1"]) == 2
    assert "--overwrite" in capsys.readouterr().err and record.read_bytes() == written
    assert main([*command, "--seed", "1", "--overwrite"]) == 0
    assert "win rate" in capsys.readouterr().out and record.read_bytes() != written


def test_the_command_prints_what_was_finished_before_a_failure(tmp_path, capsys):
    source = "calls = iter(range(999))\ndef play(observation, mask): return mask.argmax() + 99 * (next(calls) > 99)"
    (tmp_path / "tiring.py").write_text(source, "ascii")
    assert main(["match", f"{tmp_path / 'tiring.py'}:play", "--deals", "9", "--players", "2", "--json"]) == 2
    printed = capsys.readouterr()
    data = json.loads(printed.out)
    assert 0 < data["deals"] < 9
    assert data["failure"]["position"] in printed.err.splitlines()[-1] and "tiring.py:play failed" in printed.err


def test_recording_the_same_game_for_each_seat_gives_one_warning(tmp_path):
    with pytest.warns(UserWarning, match=r"same game several times.*collect") as caught:
        match(lowest, lowest, deals=4, record=tmp_path / "copies.jsonl", progress=False)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        match("random", "random", deals=4, record=tmp_path / "distinct.jsonl", progress=False)


NO_NUMBA = """
import importlib.metadata as metadata
sys.modules["numba"], installed = None, metadata.version
metadata.version = lambda name: installed("not-installed" if name == "numba" else name)
"""


@pytest.mark.parametrize("set_up", [NO_NUMBA, "os.environ['NUMBA_DISABLE_JIT'] = '1'"], ids=["absent", "turned off"])
def test_the_command_gives_the_same_json_without_numba(set_up):
    code = f"import os, sys\n{set_up}\nfrom fatfish_agents.cli import main\nsys.exit(main())"
    command = [sys.executable, "-c", code, "match", "heuristic", "--deals", "4", "--json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    data, usual = json.loads(printed.stdout), match("heuristic", deals=4, progress=False)
    assert (data["win_rate"], data["margin"], data["moves"]) == (usual.win_rate, usual.margin, usual.moves)
    assert "slower NumPy engine" in printed.stderr and ("numba" in data["versions"]) == (set_up != NO_NUMBA)


def test_a_small_game_is_played_recorded_and_resumed_by_its_name(tmp_path):
    files = {"out": tmp_path, "record": tmp_path / "games.jsonl", "progress": False}
    result = match("heuristic", "random", rules="tiny", deals=300, **files)
    assert result.rules == Rules.tiny() and result.win_rate_interval[0] > 0.5
    assert str(result).startswith("the tiny game, 2 players: 300 deals")
    assert {record.rules for record in read_records(files["record"])} == {Rules.tiny()}
    assert match(resume=True, **files) == result
    with pytest.raises(FatFishError, match=r"rules \(cards_each\) changed from 2 to 3"):
        match(rules="small", resume=True, **files)
    assert "4 players, rows 2:" in str(match("greedy", rules=Rules(cards_each=12, rows=2), deals=1, progress=False))
