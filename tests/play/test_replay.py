import re

import pytest

from fatfish_agents import replay
from fatfish_agents.analysis.story import Verdict, play_turns
from fatfish_agents.analysis.tables import tables
from fatfish_agents.cli import main
from fatfish_agents.play import server
from fatfish_env import Game, Games, Rules, write_records
from helpers import advance, arranged, play_turn


@pytest.fixture(scope="module")
def blunder():
    """Seat 0 lays out a row of sixes, and seat 1 catches it."""
    game = arranged("R6 R1 R2", "Y6 G6 B6 R3", "P6 R3 R3 R4")
    play_turn(game, "Y6 G6 B6", 0)
    play_turn(game, "P6", 0)
    while not game.done:
        game.step(game.legal_actions()[0])
    return game.record(["Ann", "greedy"])


def test_turns_are_told_as_the_tables_count_them(rules, rng):
    (record,) = advance(Games(rules, 1, seed=2), rng, 200, mistakes=0.15).records()
    turns = list(play_turns(record.replay(0), record.actions))
    told = [(t.seat, " ".join(map(str, t.cards)), t.row, t.worth or 0, t.mistakes) for t in turns if t.is_whole]
    assert told == list(tables([record]).turns[["seat", "cards", "row", "worth", "mistakes"]].itertuples(index=False))
    assert sum((turn.actions for turn in turns), ()) == record.actions


def test_the_judge_blames_the_gift_and_not_its_catch(blunder):
    page = replay(blunder, judge="heuristic", playouts=32)
    gift, catch, *_, last = page.verdicts
    assert [verdict.is_costly for verdict in (gift, catch, last)] == [True, False, False]
    assert gift.cost > 10 > catch.cost
    assert last.margin == blunder.scores[page.turns[-1].seat] - blunder.scores[1 - page.turns[-1].seat]


def test_a_seats_page_does_not_depend_on_hidden_cards():
    game = arranged("R6 R1 R2", "Y6 G6 B6 R3", "P6 R3 R3 R4")
    other = arranged("R6 R1 R2", "Y6 G6 B6 R3", "P6 R3 R3 R4 P5")
    for each in (game, other):
        play_turn(each, "Y6", 0)
        play_turn(each, "P6", 0)
    pages = [
        [replay(each.record(), seat=seat, judge="greedy", playouts=4).html for each in (game, other)] for seat in (0, 1)
    ]
    assert pages[0][0] == pages[0][1]
    assert pages[1][0] != pages[1][1]


def test_the_command_writes_a_page_or_tells_the_game(blunder, tmp_path, capsys):
    write_records(path := tmp_path / "games.jsonl", [Game(seed=0).record(), blunder])
    assert main(["replay", str(path), "--game=1", f"--html={tmp_path / 'new/out.html'}", "--licences=0"]) == 0
    assert (tmp_path / "new/out.html").read_text("ascii") == replay(blunder).html
    assert main(["replay", str(path), "--game=1", "--judge=heuristic", "--playouts=16"]) == 0
    assert "Seat 0 lays Y6 G6 B6 on row 0.\n  COSTLY" in capsys.readouterr().out
    assert main(["replay", str(path)]) == 0
    for wrong, reason in ((f"--html={path}", "overwrite"), ("--licences=2", "its own rules"), ("--seat=4", "seat")):
        assert main(["replay", str(path), wrong]) == 2
        assert reason in capsys.readouterr().err


def test_the_command_serves_one_game_or_the_list_of_several(blunder, tmp_path, monkeypatch):
    served = []
    monkeypatch.setattr(server, "serve", lambda lobby, port, browser, screen: served.append((screen, lobby)))
    path = tmp_path / "games.jsonl"
    command = ["replay", str(path), "--web", "--seat=1", "--judge=greedy", "--playouts=2"]
    for games, options in ((1, []), (2, []), (2, ["--game=1"])):
        write_records(path, [blunder] * games, overwrite=True)
        assert main([*command, *options]) == 0
    assert [screen for screen, _ in served] == ["#game=0", "#list=0", "#game=1"]
    state = served[-1][1]["1"].state(None)
    served[-1][1].close_all()
    assert (state["viewer"], state["names"], state["review"]["judge"]) == (1, ["Ann", "greedy"], "greedy")
    for wrong in ("--html=out.html", "--game=2", "--seat=2", "--playouts=0"):
        assert main([*command, wrong]) == 2


def test_named_rules_are_checked_for_every_game_of_a_list(blunder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(server, "serve", lambda lobby, *_: lobby.close_all())
    write_records(path := tmp_path / "games.jsonl", [blunder, blunder, Game(Rules(2, licences=1), seed=0).record()])
    command = ["replay", str(path), "--web", "--judge=greedy", "--licences=0"]
    assert (main(command), main([*command, "--game=1"])) == (2, 0)
    assert "game 2: this game brings its own rules" in capsys.readouterr().err


def test_a_seats_page_does_not_tell_whether_another_seat_could_have_gone_on():
    stopped, stuck = (arranged("R6 Y1 B2", hand, "P6 R3 R3 R4") for hand in ("R1 R2 Y2 Y3", "R1 B3 Y2 Y3"))
    for game in (stopped, stuck):
        play_turn(game, "R1", 0)
    assert len(stopped.record().actions) == len(stuck.record().actions) + 1
    assert replay(stopped.record(), seat=1).html == replay(stuck.record(), seat=1).html


def test_a_page_replaces_only_another_page_unasked(blunder, tmp_path, capsys):
    write_records(path := tmp_path / "games.jsonl", blunder)
    (other := tmp_path / "other.html").write_text("mine", "ascii")
    command = ["replay", str(path), f"--html={other}"]
    assert (main(command), other.read_text("ascii")) == (2, "mine")
    assert (main([*command, "--overwrite"]), main(command)) == (0, 0)


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(blunder, tmp_path, capsys):
    write_records(path := tmp_path / "games.jsonl", [blunder] * 2)
    path.write_bytes(path.read_bytes()[:-50])
    assert main(["replay", str(path)]) == 0
    assert capsys.readouterr().err.startswith(f"fatfish: warning: {path}, line 2: the last line is cut off;")


@pytest.mark.parametrize(
    ("rival", "cost", "is_better", "words"),
    [
        ("R3 on row 1", (2.4, 1.1, 3.7), True, "Costly: R3 on row 1 would have gained 2.4 points (1.1 to 3.7)."),
        ("R3 on row 1", (0.5, 0.5, 0.5), True, "A small slip: R3 on row 1 would have gained 0.5 points."),
        ("R3 on row 1", (2.4, -0.1, 4.9), False, "The judge's choice, R3 on row 1, is not clearly better."),
        (None, (0, 0, 0), False, "The judge would have played the same."),
    ],
)
def test_a_verdict_is_in_plain_words(rival, cost, is_better, words):
    text = str(Verdict(-3.0, 0.08, rival, *cost, better=rival if is_better else None))
    assert text == f"{words} The turn played leaves a chance to win of 8%, and an expected margin of -3.0."


@pytest.mark.parametrize("body", ["raise SystemExit(0)", "raise EOFError", "return 13"])
def test_a_failing_judge_is_named_and_no_page_is_written(blunder, tmp_path, capsys, body):
    write_records(path := tmp_path / "games.jsonl", blunder)
    (tmp_path / "mine.py").write_text(f"def judge(observation, mask): {body}", "ascii")
    assert main(["replay", str(path), f"--html={tmp_path / 'out.html'}", f"--judge={tmp_path / 'mine.py'}:judge"]) == 2
    assert re.fullmatch("fatfish: agent judge failed: .*\n", capsys.readouterr().err)
    assert not (tmp_path / "out.html").exists()
