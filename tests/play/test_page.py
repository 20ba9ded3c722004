"""The page in Chromium, on a phone and on a laptop. Set FATFISH_SCREENSHOTS to a folder to keep what is checked."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from fatfish_agents.play.replay import replay
from fatfish_env import Game, Games, Rules, read_records
from helpers import arranged

expect = pytest.importorskip("playwright.sync_api").expect

PHONE, LAPTOP = (390, 720), (1366, 657)
NAME = '</script><img src=x onerror="window.ran=1">$css "Zoë" ' + "W" * 300
CROWDED = Rules(6, licences=("rainbow", "heavy_net", "long_cast", "modest", "bone_collector", "busy_angler"))

LAYOUT_FAULTS = """() => {
  const faults = [], root = document.documentElement, isWide = innerWidth > 900;
  const texts = document.createTreeWalker(document.querySelector("main:not([hidden])"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const parent = texts.currentNode.parentNode;
    const size = parseFloat(getComputedStyle(parent).fontSize) * (parent.getScreenCTM?.()?.a ?? 1);
    if (parent.checkVisibility() && size < 11) faults.push(`${size} px: ${parent.textContent}`);
  }
  if (root.scrollWidth > innerWidth) faults.push("the page is too wide");
  if (isWide && root.scrollHeight > innerHeight) faults.push("the page is too high");
  const wanted = "#whose, .seat, .row, #result, #caption, #hand, #actions > *";
  for (const part of document.querySelectorAll(isWide ? `${wanted}, #timeline, #licences li` : wanted)) {
    const { top, bottom } = part.getBoundingClientRect(), name = part.id || part.className || part.textContent;
    if (part.checkVisibility() && (top < 0 || bottom > innerHeight)) faults.push(`out of sight: ${name}`);
  }
  for (const part of document.querySelectorAll("#licences, #caption, #dock, .seat, .row")) {
    const excess = Math.max(part.scrollHeight - part.clientHeight, part.scrollWidth - part.clientWidth);
    if (excess > 1) faults.push(`cut off by ${excess} px: ${part.id || part.className}`);
  }
  return faults;
}"""


@pytest.fixture
def size():
    return LAPTOP


both_sizes = pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])


@pytest.fixture
def page(browser, size):
    """A page that must raise no error, run no name as code, and load nothing but itself."""
    viewport = dict(zip(("width", "height"), size, strict=True))
    page, problems = browser.new_page(viewport=viewport, has_touch=size == PHONE, reduced_motion="reduce"), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: "Failed to load resource" in message.text or problems.append(message.text))
    page.on("request", lambda request: re.match(r"file:|http://127\.0\.0\.1:", request.url) or problems.append(request))
    yield page
    assert (problems, page.locator("img").count(), page.evaluate("window.ran")) == ([], 0, None)
    page.context.close()


def check_layout(page, name):
    if folder := os.environ.get("FATFISH_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{page.viewport_size['width']}-{name}.png"))
    assert page.evaluate(LAYOUT_FAULTS) == []


def skip_to_my_turn(page):
    """Return whether there is one, or else the game is over."""
    page.wait_for_function("() => game && !isSending && (game.live.choices.length || game.live.is_stopped)")
    page.keyboard.press("End")
    return page.evaluate("isChoosing()")


def play_a_card(page):
    """By tap on a phone, and by keyboard on a laptop."""
    turns = page.evaluate("latest()")
    if page.viewport_size["width"] == PHONE[0]:
        for target in ("#slot-0", ".legal .target", "#confirm"):
            page.tap(target)
    else:
        for key in ("1", "ArrowDown", "Enter", "Enter"):
            page.keyboard.press(key)
    page.wait_for_function("turns => latest() > turns", arg=turns)


def deal(page, address):
    page.goto(address)
    page.click("#deal")


@both_sizes
def test_a_whole_game_from_the_start_screen_to_a_second_try(page, make_lobby, address_of, tmp_path):
    page.goto(address_of(make_lobby(Rules(2))))
    expect(page.locator("#primer")).to_contain_text("Card number 5 catches the row")
    page.select_option("#players", "6")
    page.select_option("#licence-count", "6")
    page.get_by_label("Who plays seat 2").select_option(label="random")
    page.get_by_label("The name at seat 0").fill(NAME)
    page.click("#deal")
    while skip_to_my_turn(page):
        check_layout(page, "play")
        play_a_card(page)
    check_layout(page, "end")

    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "game.jsonl")
    (record,) = read_records(tmp_path / "game.jsonl")
    assert (record.agents[:3], len(record.licences)) == ((NAME, "heuristic", "random"), 6)
    lines = [
        line.replace("\N{MINUS SIGN}", "-").split("\t")[1:] for line in page.locator("#result tr").all_inner_texts()
    ]
    assert lines[0] == ["Plus", "Minus", "Licences", "Score"]
    assert [sum(map(int, line[:-1])) for line in lines[1:]] == sorted(record.scores, reverse=True)

    page.wait_for_function("() => game.review.done === 1")
    page.click("#showReview")
    expect(page.locator(".seat-review h2").first).to_be_in_viewport()
    page.click(".seat-review button")
    expect(page.locator(".row.better")).to_be_in_viewport(ratio=1)
    check_layout(page, "review")
    place = page.inner_text("#place")
    page.click("#explore")
    expect(page.locator("#whose")).to_contain_text("What if")
    assert skip_to_my_turn(page)
    assert place.startswith(page.inner_text("#place") + " of ")
    play_a_card(page)
    page.get_by_text("Return").click()
    expect(page.locator("#place")).to_have_text(place)


def test_a_turn_is_laid_explained_taken_back_and_kept_over_a_reload(page, make_lobby, address_of, monkeypatch):
    game = arranged("R6 Y1 B2", "R3 G6 B5 P4")
    monkeypatch.setattr("fatfish_agents.play.lobby.Game", lambda rules, seed: game)
    deal(page, address_of(make_lobby(Rules(2))))
    caption, rows = page.locator("#caption"), page.locator(".row")
    page.get_by_role("button", name="red 3").click()
    expect(page.locator(".legal")).to_have_count(1)
    page.click("#row-1", force=True)
    expect(caption).to_contain_text("R3 may not go on row 1: red is at the end of row 0.")
    for target in ("#row-0", "#slot-1", "#slot-2"):
        page.click(target)
    expect(caption).to_contain_text("B5 may not go on row 0: blue is at the end of row 2.")
    page.reload()
    expect(caption).to_contain_text("You lay R3G6 on row 0.")
    page.keyboard.press("Backspace")
    page.click("#takeBack")
    expect(caption).to_contain_text("Your turn.")
    expect(rows.locator(".card")).to_have_count(3)

    page.click("#unseen-tab")
    assert "93 cards unseen" in page.inner_text("#unseen-panel")
    assert page.locator("td", has=page.get_by_label("red 3")).inner_text().strip() == "\N{MULTIPLICATION SIGN}3"
    page.click("#showRules")
    expect(page.locator("#rules")).to_contain_text("Follow colour")


@pytest.mark.parametrize("size", [PHONE])
def test_a_catch_is_priced_and_a_hint_can_be_laid(page, make_lobby, address_of, monkeypatch):
    game = arranged("R6 R1 R2", "Y6 G6 B6 P6")
    monkeypatch.setattr("fatfish_agents.play.lobby.Game", lambda rules, seed: game)
    page.goto(address_of(make_lobby(Rules(2))))
    page.get_by_label("Who plays seat 1").select_option(label="ppo")
    page.click("#deal")
    expect(page.locator(".row em")).to_have_text(["can catch +30", "can catch +25", "can catch +26"])
    page.click("#hint")
    expect(page.locator(".hints tbody tr").first).to_contain_text(re.compile(r"catches \+30\d+%"), timeout=120_000)
    expect(page.locator(".opinion")).to_contain_text(re.compile(r"ppo.*value .\d\.\d\d.*\d+%"))
    expect(page.locator(".opinion")).to_be_in_viewport()
    page.click(".hints button")
    expect(page.locator("#caption")).to_contain_text("and catch +30")
    expect(page.locator(".row.draft")).to_be_in_viewport(ratio=1)
    check_layout(page, "hint")


def test_the_opponents_turns_are_shown_one_after_another(page, make_lobby, address_of):
    page.clock.install(time=0)
    deal(page, address_of(make_lobby(Rules(4))))
    skip_to_my_turn(page)
    page.clock.pause_at(3600)
    for key in ("1", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#slider")).to_have_attribute("max", "4")
    shown = []
    for _ in range(20):
        shown.append((page.inner_text(".seat.lit .badge"), page.locator("#turns li").count()))
        page.clock.run_for(500)
    assert list(dict.fromkeys(shown)) == [("1", 2), ("2", 3), ("3", 4), ("0", 5)]


def test_a_small_game_for_two_people_hides_each_hand_from_the_other(page, make_lobby, address_of):
    page.goto(address_of(make_lobby(Rules.tiny())))
    expect(page.locator("#primer")).to_contain_text("Card number 3 catches the row")
    page.get_by_label("Who plays seat 1").select_option(label="A person")
    page.click("#deal")
    skip_to_my_turn(page)
    check_layout(page, "tiny")
    for seat in (1, 0, 1):
        play_a_card(page)
        expect(page.locator("#changePlaces")).to_be_visible()
        assert {card.get_attribute("href") for card in page.locator("#seats use, #hand use").all()} == {"#fatfish-back"}
        page.click("#changePlaces")
        expect(page.locator("#whose .badge")).to_have_text(str(seat))
    play_a_card(page)
    expect(page.locator("#caption")).to_contain_text("Game over")


def test_a_failing_or_slow_agent_can_be_replaced_and_a_refusal_is_shown(page, make_lobby, address_of, roster, hang):
    hanging, roster["heuristic"].act = roster["heuristic"].act, lambda view, rng: 1 / 0
    deal(page, address_of(lobby := make_lobby(Rules(2))))
    skip_to_my_turn(page)
    play_a_card(page)
    expect(page.locator("#caption")).to_contain_text("heuristic could not play its turn")
    roster["heuristic"].act = hanging
    page.click("#askAgain")
    expect(page.locator("#caption")).to_contain_text("heuristic is thinking")
    page.click("#takeOver")
    assert skip_to_my_turn(page)
    lobby.close(lobby.offer()["games"][0]["id"])
    page.click("#hint")
    expect(page.locator("#problem")).to_contain_text("There is no such game")
    expect(page.locator("#deal")).to_be_visible()


@pytest.fixture(scope="module")
def judged():
    games = Games(CROWDED, 1, seed=0)
    games.play_out(np.random.default_rng(0))
    return replay(games.records([NAME] * 6)[0], judge="greedy", playouts=16)


def open_file(page, result, folder):
    result.save(folder / "replay.html")
    page.context.set_offline(True)
    page.goto((folder / "replay.html").as_uri())


@both_sizes
def test_a_replay_of_the_fullest_table_fits_at_every_turn_and_ends_with_the_result(page, judged, tmp_path):
    open_file(page, judged, tmp_path)
    for _ in judged.turns:
        assert page.evaluate(LAYOUT_FAULTS) == []
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Home")
    check_layout(page, "replay")
    assert page.locator("#licences p").all_inner_texts() == [each.sentence for each in Game(CROWDED).licences]
    page.fill("#slider", "20")
    assert re.search(r"leads? with \d", page.inner_text("#licences"))
    page.keyboard.press("End")
    check_layout(page, "replay-end")
    page.locator("#turns").scroll_into_view_if_needed()
    expect(last := page.locator("#turns li").last).to_be_in_viewport(ratio=0.9)
    expect(last).to_contain_text(re.compile(r"modest \(\+10\) goes to .*Game over"))
    assert page.locator("#seats .name").first.text_content() == NAME


@both_sizes
def test_a_click_leads_to_the_turn_that_it_hits(page, judged, tmp_path):
    open_file(page, judged, tmp_path)
    costly = [number for number, verdict in enumerate(judged.verdicts, 1) if verdict.is_costly]
    assert len(costly) == page.locator("#chart .dot").count() > 3
    for index, number in enumerate(costly[:12]):
        page.locator("#chart .dot").nth(index).click(force=True)
        assert page.inner_text("#place").startswith(f"Turn {number} of")
    for number in (len(judged.turns) - 3, costly[0], costly[-1]):
        page.locator("#turns button").nth(number - 1).dblclick(delay=40)
        expect(page.locator(".row.played")).to_be_in_viewport(ratio=1)
        assert page.inner_text("#place").startswith(f"Turn {number} of")
    page.reload()
    assert page.inner_text("#place").startswith(f"Turn {number} of")
    assert page.text_content("#caption .remark") == str(judged.verdicts[number - 1])

    page.click("#review-tab")
    for seat, section in enumerate(page.locator(".seat-review").all()):
        own = [verdict for turn, verdict in zip(judged.turns, judged.verdicts, strict=True) if turn.seat == seat]
        costs = sorted((verdict.cost for verdict in own if verdict.better), reverse=True)
        assert [float(text[1:]) for text in section.locator(".cost").all_inner_texts()] == pytest.approx(
            costs, abs=0.051
        )


def test_a_seats_replay_says_whose_view_it_is_and_works_in_a_notebook(page, judged):
    record = judged.turns[9].before.record(["Ann", *["greedy"] * 5])
    page.context.set_offline(True)
    page.set_content(replay(record, seat=0)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#forward").click()
    expect(frame.locator("#place")).to_have_text("Turn 2 of 9")
    expect(frame.locator("#whose")).to_have_text("As seen by 0Ann")
    assert frame.locator("#hand use").first.bounding_box()["width"] > 30
