import os
import shutil

import pytest

from fatfish_agents.analysis.judge import judge_turn
from fatfish_agents.analysis.story import play_turns
from fatfish_agents.analysis.tables import tables
from fatfish_agents.cli import main
from fatfish_agents.play.replay import replay
from fatfish_env import Game, Games, make_agent, write_records
from helpers import advance, arranged, play_turn

NAME = '</script><img src=x onerror="window.ran=1">$css "Zoë"'
OFFLINE = ("disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run")


@pytest.fixture(scope="module")
def blunder():
    """Seat 0 lays out a row of sixes, and seat 1 catches it."""
    game = arranged("R6 R1 R2", "Y6 G6 B6 R3", "P6 R3 R3 R4")
    play_turn(game, "Y6 G6 B6", 0)
    play_turn(game, "P6", 0)
    while not game.done:
        game.step(game.legal_actions()[0])
    return game.record([NAME, "greedy"])


def test_turns_are_told_as_the_tables_count_them(rules, rng):
    (record,) = advance(Games(rules, 1, seed=2), rng, 200, mistakes=0.15).records()
    turns = list(play_turns(record.replay(0), record.actions))
    told = [(t.seat, " ".join(map(str, t.cards)), t.row, t.worth or 0, t.mistakes) for t in turns if t.is_whole]
    assert told == list(tables([record]).turns[["seat", "cards", "row", "worth", "mistakes"]].itertuples(index=False))
    assert sum((turn.actions for turn in turns), ()) == record.actions


def test_the_judge_blames_the_gift_and_not_its_catch(blunder, rng):
    gift, catch, *_, last = play_turns(blunder.replay(0), blunder.actions)
    verdicts = [judge_turn(turn, make_agent("heuristic"), 64, rng) for turn in (gift, catch, last)]
    assert [verdict.is_costly for verdict in verdicts] == [True, False, False]
    assert verdicts[0].cost > 15 > 0 > verdicts[1].cost
    assert verdicts[2].margin == blunder.scores[last.seat] - blunder.scores[1 - last.seat]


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


@pytest.fixture
def page():
    if not (chromium := os.environ.get("FATFISH_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH, and FATFISH_CHROMIUM names none")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in OFFLINE])
        yield browser.new_page(offline=True)
        browser.close()


def test_the_page_works_in_a_browser_and_in_a_notebook(page, blunder, tmp_path):
    result, last, problems, requests = replay(blunder, judge="heuristic", playouts=16), len(blunder.actions), [], []
    result.save(path := tmp_path / "replay.html")
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    for key, step in (("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowDown", 3), ("ArrowUp", 0), ("End", last)):
        page.keyboard.press(key)
        assert page.text_content("#step") == f"step {step} of {last}"
    assert "Game over" in page.text_content("#table")
    page.fill("#slider", "3")
    page.press("#slider", "ArrowRight")
    assert page.text_content("#step") == f"step 4 of {last}"
    assert "seat 1, worth 30" in page.text_content("#table")
    page.click("#turns li.costly >> nth=0")
    assert "lays Y6 G6 B6 on row 0" in page.text_content("#turns li.current")
    assert page.locator("#chart .score").count() == 2
    assert page.locator("#chart circle").count() == sum(verdict.is_costly for verdict in result.verdicts)
    assert page.locator("#table use").first.bounding_box()["width"] > 30

    assert page.text_content("#legend li") == f"Seat 0 {NAME}"
    assert page.locator("img").count() == 0
    assert (problems, requests) == ([], [path.as_uri()])

    page.goto("about:blank")
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#forward").click()
    assert frame.locator("#step").text_content() == f"step 1 of {last}"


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
