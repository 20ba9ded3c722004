"""The page in Chromium, on a phone and on a laptop. Set FATFISH_SCREENSHOTS to a folder to keep what is checked."""

import os
import re
import threading
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from fatfish_agents import analyse, replay
from fatfish_agents.play.controller import SavedGames
from fatfish_env import Game, Games, Rules, read_records
from fatfish_env.cards import COLOUR_NAMES, NO_CARD, parse_card
from fatfish_env.public import is_plus
from helpers import SMALL_RULES, arranged

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

MINUS = "\N{MINUS SIGN}"
OWN_ADDRESS = r"file:|http://127\.0\.0\.1:"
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
  const bar = document.getElementById("timeline").getBoundingClientRect();
  if (bar.bottom > innerHeight) faults.push("out of sight: the timeline");
  const wanted = "#whose, .seat, .row, #result, #caption, #hand, #actions > *, #licences li";
  for (const part of document.querySelectorAll(wanted)) {
    const { top, bottom } = part.getBoundingClientRect(), name = part.id || part.className || part.textContent;
    if (part.checkVisibility() && (top < 0 || bottom > bar.top)) faults.push(`out of sight: ${name}`);
  }
  for (const part of document.querySelectorAll("#licences, #whose, #caption, #dock, .seat, .row")) {
    const excess = Math.max(part.scrollHeight - part.clientHeight, part.scrollWidth - part.clientWidth);
    if (excess > 1) faults.push(`cut off by ${excess} px: ${part.id || part.className}`);
  }
  return faults;
}"""


@pytest.fixture
def size():
    return LAPTOP


both_sizes = pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])


@pytest.fixture(scope="module")
def open_page(browser):
    """Returns the page of a size, with the list of its problems. Tests share it, since a new one is slow to start."""

    @cache
    def opened(size, owner):
        viewport = dict(zip(("width", "height"), size, strict=True))
        page, problems = browser.new_page(viewport=viewport, has_touch=size == PHONE, reduced_motion="reduce"), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Failed to load resource" in message.text or problems.append(message.text))
        page.on("request", lambda request: re.match(OWN_ADDRESS, request.url) or problems.append(request))
        return page, problems

    return opened


@pytest.fixture
def page(open_page, size, request):
    """A page that must raise no error, run no name as code, and load nothing but itself."""
    page, problems = open_page(size, getattr(request, "param", "all"))
    problems.clear()
    yield page
    found = (problems.copy(), page.locator("img").count(), page.evaluate("window.ran"))
    page.context.set_offline(False)
    page.goto("about:blank")
    assert found == ([], 0, None)


def screenshot(page, name):
    if folder := os.environ.get("FATFISH_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{page.viewport_size['width']}-{name}.png"))


def check_layout(page, name):
    screenshot(page, name)
    assert page.evaluate(LAYOUT_FAULTS) == []


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text.replace(MINUS, "-"))]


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


def stop(page):
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#giveUp")
    page.wait_for_function("() => game.live.is_stopped")
    page.keyboard.press("End")


def deal(page, address):
    page.goto(address)
    page.click("#deal")


@both_sizes
def test_a_whole_game_from_the_start_screen_to_a_second_try(page, make_lobby, address_of, tmp_path):
    page.goto(address_of(make_lobby(Rules(2, cards_each=6), judge="td", playouts=0)))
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

    page.wait_for_function("() => game.review.is_done")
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
    stop(page)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "variation.jsonl")
    mark = f" (variation from {place.partition(' of ')[0].lower()})"
    assert all(name.endswith(mark) for name in next(read_records(tmp_path / "variation.jsonl")).agents)
    page.get_by_text("Return").click()
    expect(page.locator("#place")).to_have_text(place)

    page.keyboard.press("End")
    page.click("#dealAgain")
    expect(page.locator("#caption")).to_contain_text("Your turn.")
    assert page.evaluate("[game.names, game.licences.length]") == [list(record.agents), 6]


def test_a_turn_is_laid_explained_taken_back_and_kept_over_a_reload(page, make_lobby, address_of, monkeypatch):
    game = arranged("R6 Y1 B2", "R3 G6 B5 P4")
    monkeypatch.setattr("fatfish_agents.play.server.Game", lambda rules, seed: game)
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
    monkeypatch.setattr("fatfish_agents.play.server.Game", lambda rules, seed: game)
    page.goto(address_of(make_lobby(Rules(2))))
    page.get_by_label("Who plays seat 1").select_option(label="ppo")
    page.click("#deal")
    expect(page.locator(".row em")).to_have_text(["can catch +30", "can catch +25", "can catch +26"])
    page.click("#hint")
    expect(page.locator(".hints tbody tr").first).to_contain_text(re.compile(r"catches \+30\d+%"))
    expect(page.locator(".opinion")).to_contain_text(re.compile(r"ppo.*value .\d\.\d\d.*\d+%"))
    expect(page.locator(".opinion")).to_be_in_viewport()
    page.tap(".hints button")
    expect(page.locator("#caption")).to_contain_text("and catch +30")
    expect(page.locator("#whose")).to_be_in_viewport(ratio=1)
    check_layout(page, "hint")
    page.keyboard.press("Enter")
    expect(page.locator(".seat .score").first).to_contain_text("30")


def test_a_hint_shows_at_once_sharpens_and_is_played_with_enter(page, make_lobby, address_of, monkeypatch):
    def analyse_when_allowed(view, agent, playouts, **options):
        assert not playouts or may_search.wait(60)
        return analyse(view, agent, playouts=playouts, **options)

    may_search = threading.Event()
    monkeypatch.setattr("fatfish_agents.play.adviser.analyse", analyse_when_allowed)
    deal(page, address_of(make_lobby(Rules(2), judge="td", playouts=16)))
    skip_to_my_turn(page)
    page.keyboard.press("h")
    expect(page.locator(".hints tbody tr")).to_have_count(3)
    expect(page.locator("#hint-panel")).to_contain_text(re.compile("Searching.*own opinion"))
    may_search.set()
    expect(page.locator("#hint-panel")).to_contain_text("16 fresh playouts")
    check_layout(page, "hint")
    for cell in page.locator(".hints td").all_inner_texts():
        figure, low, high = numbers_in(cell)
        assert low <= figure <= high
    assert page.evaluate("[interval(3.61, 3.69, 1), interval(-0.4, 0.4)]") == ["3.6 to 3.7", f"{MINUS}1 to 1"]

    page.click("#unseen-tab")
    page.click("#askColours")
    expect(page.locator("#colours li")).to_have_text([re.compile(rf"{name}\d+%blind \d+%") for name in COLOUR_NAMES])
    check_layout(page, "colours")
    page.click("#hint-tab")
    best = page.evaluate("turnText(answerNow('hint').turns[0])")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.click("#turns-tab")
    expect(page.locator("#turns .told").first).to_contain_text(f"lays {best}")


@pytest.mark.parametrize("page", ["with a clock of its own"], indirect=True)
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


@both_sizes
def test_on_a_shared_screen_no_hand_shows_until_its_owner_asks(page, make_lobby, address_of, hang):
    def check_covered():
        expect(page.locator("#game")).to_be_visible()
        page.wait_for_function("() => game && !isSending")
        faces = page.locator(".cards use, #hand use").evaluate_all("uses => uses.map(use => use.href.baseVal)")
        assert set(faces) == {"#fatfish-back"}
        assert page.locator(".hints, .unseen").count() == 0  # not even in a closed tab

    def uncover(seat, ask=lambda: page.keyboard.press("s")):
        check_covered()
        page.keyboard.press("End")
        page.wait_for_selector("#uncover", state="attached")
        ask()
        expect(page.locator("#whose .badge")).to_have_text(str(seat))
        expect(page.locator("#hand button use")).to_have_count(4)

    page.goto(address_of(make_lobby(Rules(3))))
    page.get_by_label("Who plays seat 1").select_option(label="A person")
    page.click("#deal")
    uncover(0)
    page.click("#hint")
    page.reload()
    expect(page.locator("#hint-panel")).to_contain_text("whose hand you can see")
    uncover(0)
    page.get_by_role("link", name="Games").click()
    page.click("#games a")
    uncover(0)
    page.click("#hint")
    page.wait_for_selector(".hints")
    page.click("#unseen-tab")

    for target in ("#slot-0", ".legal .target"):
        page.click(target)
    pressed = page.locator("#confirm").bounding_box()
    page.dblclick("#confirm", delay=100)
    check_covered()
    page.keyboard.press("Enter")
    page.wait_for_function("() => latest() === 1")
    page.keyboard.press("End")
    page.wait_for_selector("#uncover")
    check_layout(page, "covered")
    button = page.locator("#uncover").bounding_box()
    assert button["x"] + button["width"] <= min(pressed["x"], page.locator("#actions").bounding_box()["x"])

    uncover(1, lambda: page.click("#uncover"))
    page.keyboard.press("ArrowLeft")
    page.click("#explore")
    expect(page.locator("#whose")).to_contain_text("What if")
    check_covered()
    page.get_by_text("Return").click()
    expect(page.locator("#whose")).to_have_text("Hands are covered")
    uncover(1)
    play_a_card(page)
    page.keyboard.press("End")
    expect(page.locator("#caption")).to_contain_text("heuristic is thinking")
    page.keyboard.press("s")
    check_covered()
    hang.set()
    page.wait_for_function("() => latest() === 3")
    uncover(0)
    for key in ("Home", "h"):
        page.keyboard.press(key)
    page.locator(".hints button").first.click()
    expect(page.locator(".row.hinted")).to_be_visible()
    assert "instead" not in page.evaluate("location.hash")


def test_a_failing_or_slow_agent_can_be_replaced_and_a_refusal_is_shown(page, make_lobby, address_of, roster, hang):
    hanging, roster.agent("heuristic").act = roster.agent("heuristic").act, lambda view, rng: 1 / 0
    deal(page, address_of(lobby := make_lobby(Rules(2))))
    skip_to_my_turn(page)
    play_a_card(page)
    expect(page.locator("#caption")).to_contain_text("heuristic could not play its turn")
    roster.agent("heuristic").act = hanging
    page.click("#askAgain")
    expect(page.locator("#caption")).to_contain_text("heuristic is thinking")
    page.click("#takeOver")
    assert skip_to_my_turn(page)
    lobby.close(lobby.offer()["games"][0]["id"])
    page.click("#hint")
    expect(page.locator("#problem")).to_contain_text("There is no such game")
    expect(page.locator("#deal")).to_be_visible()
    page.go_back()
    expect(page.locator("#problem")).to_be_empty()


def test_a_page_that_outlives_its_server_never_deals_another_opponent(page, make_lobby, address_of, roster):
    page.goto(address_of(lobby := make_lobby(Rules(2))))
    expect(page.get_by_label("Who plays seat 1")).to_have_value("agent:heuristic")
    roster.names.reverse()
    page.click("#deal")
    expect(page.locator(".seat .name").last).to_have_text("heuristic")
    page.get_by_role("link", name="Games").click()
    page.click("#deal")
    expect(page.locator(".seat .name").last).to_have_text("heuristic")
    expect(page.locator("#hint")).to_be_visible()
    lobby.token = "that of a new server"
    page.click("#hint")
    expect(page.locator("#problem")).to_contain_text("open the address that fatfish printed")


@pytest.mark.parametrize("size", [PHONE])
def test_games_are_told_apart_and_closed_only_after_a_question(page, make_lobby, address_of, tmp_path, full_disk):
    deal(page, address_of(make_lobby(Rules(2), SavedGames(tmp_path / "saved.jsonl"))))
    skip_to_my_turn(page)
    play_a_card(page)
    expect(page.locator("#unsaved")).to_contain_text("No space left on device")
    full_disk.set()
    skip_to_my_turn(page)
    play_a_card(page)
    expect(page.locator("#unsaved")).to_be_hidden()
    page.get_by_role("link", name="Games").click()
    page.get_by_label("Who plays seat 1").select_option(label="random")
    page.click("#deal")
    page.get_by_role("link", name="Games").click()
    games = page.locator("#games li")
    patterns = [
        r"Ann0.*random0 Under way, 0 of 24 cards laid. Began .*\d:\d\d",
        r"Ann.*heuristic.* [1-9]\d? of 24 cards",
    ]
    expect(games).to_have_text([re.compile(pattern) for pattern in patterns])
    screenshot(page, "games")
    for answer, left in (("dismiss", 2), ("accept", 1)):
        page.once("dialog", lambda dialog, answer=answer: getattr(dialog, answer)())
        games.first.get_by_role("button").click()
        page.reload()
        expect(games).to_have_count(left)


@both_sizes
def test_a_stopped_variation_has_its_scores_and_says_that_its_hands_are_new(page, make_lobby, address_of):
    deal(page, address_of(make_lobby(Rules(2, licences=2))))
    for _ in range(4):
        skip_to_my_turn(page)
        play_a_card(page)
    skip_to_my_turn(page)
    page.keyboard.press("ArrowLeft")
    page.click("#explore")
    expect(page.locator("#whose")).to_contain_text("What if")
    skip_to_my_turn(page)
    stop(page)
    expect(page.locator("#whose")).to_have_text("What ifHands dealt anew")
    lines = [numbers_in(line)[1:] for line in page.locator("#result tbody tr").all_inner_texts()]
    assert [sum(parts) for *parts, _ in lines] == [score for *_, score in lines] != [0, 0]
    check_layout(page, "stopped")
    page.get_by_text("Show rows").click()
    expect(page.locator(".row")).to_have_count(3)
    check_layout(page, "stopped-rows")


@pytest.mark.parametrize("rules", [Rules(2), *SMALL_RULES], ids=repr)
def test_the_rules_use_only_the_games_own_numbers_and_cards(page, make_lobby, address_of, rules):
    page.goto(address_of(make_lobby(rules)))
    primer = page.locator("#primer")
    expect(primer).to_contain_text(
        re.compile("without cards is skipped.*Whoever lays it takes.*Your score is the values")
    )
    assert f"Card number {rules.catch_size} catches" in primer.inner_text()
    assert primer.locator(".keys span").first.locator("kbd").count() == rules.hand_size
    catch = [parse_card(use.get_attribute("href")[-2:]) for use in primer.locator(".catch use").all()]
    for cards in (catch, [parse_card(text) for text in primer.locator(".chip").all_inner_texts()]):
        assert all(card.code // 6 < rules.colours and rules.copies[card.value - 1] for card in cards)
    assert len(catch) == rules.catch_size
    plus = is_plus(np.array([card.code for card in catch] + [NO_CARD] * (5 - len(catch))))
    worth = sum(card.value if is_a_plus else -card.value for card, is_a_plus in zip(catch, plus, strict=False))
    assert numbers_in(primer.locator(".catch b").inner_text()) == [worth]


@both_sizes
def test_a_file_is_listed_sorted_and_gone_through_game_by_game(page, make_lobby, address_of, rng):
    games = Games(Rules(2), 52, seed=0)
    games.play_out(rng)
    records = games.records([f"runs/a-long-experiment/seed-{seed}/model.safetensors" for seed in (1, 2)])
    order = sorted(range(52), key=lambda game: -abs(records[game].scores[0] - records[game].scores[1]))
    lobby = make_lobby(Rules(2), records=records, judge="td", playouts=0)
    page.goto(f"{address_of(lobby).partition('?')[0]}?ticket={lobby.ticket}#list=0")  # as the command opens it
    page.get_by_role("link", name="Result").click()
    titles = page.locator("#file tbody a")
    expect(titles).to_have_text([str(game) for game in order[:50]])
    expect(page.locator(".lost").last).to_have_text(re.compile(r"\d\.\d"))
    screenshot(page, "file")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="Next").click()
    expect(titles).to_have_text([str(game) for game in order[50:]])
    page.locator("#file td").first.click()
    for step, place in ((None, 50), ("next", 51), ("previous", 50), ("previous", 49)):
        if step:
            page.get_by_role("link", name=f"The {step} game").click()
        expect(page.locator("#to-list")).to_have_text(f"Game {order[place]}")
        assert page.evaluate("game.frames.at(-1).standings.scores") == list(records[order[place]].scores)
    check_layout(page, "file-game")
    for seed, name in enumerate(page.locator(".seat .name").all(), 1):
        kept = name.locator("span:not(.cut)")
        expect(kept).to_have_text(f"seed-{seed}")
        expect(kept).to_be_in_viewport(ratio=1)
    page.click("#to-list")
    expect(titles.first).to_have_text(str(order[0]))
    page.get_by_label("Go to game").fill("37")
    page.keyboard.press("Enter")
    expect(page.locator("#to-list")).to_have_text("Game 37")


@pytest.fixture(scope="module")
def judged():
    games = Games(CROWDED, 1, seed=0)
    games.play_out(np.random.default_rng(0))
    return replay(games.records([NAME] * 6)[0], judge="td", playouts=8)


def open_file(page, result, folder):
    result.save(folder / "replay.html")
    page.context.set_offline(True)
    page.goto((folder / "replay.html").as_uri())


@both_sizes
def test_a_replay_of_the_fullest_table_fits_at_every_turn_and_ends_with_the_result(page, judged, tmp_path):
    open_file(page, judged, tmp_path)
    button = page.locator("#forward").bounding_box()
    for after in [turn.before for turn in judged.turns[1:]]:
        assert page.evaluate(LAYOUT_FAULTS) == []
        assert numbers_in(" ".join(page.locator(".seat .score").all_inner_texts())) == after.scores
        page.mouse.click(button["x"] + 2, button["y"] + 2)  # The button must stay under the finger.
    assert page.locator("#forward").bounding_box() == button
    page.keyboard.press("Home")
    check_layout(page, "replay")
    page.fill("#slider", "20")
    check_layout(page, "replay-middle")
    latest = {turn.seat: " ".join(map(str, turn.cards)) for turn in judged.turns[:21]}
    assert [" ".join(each.locator(".chip").all_inner_texts()) for each in page.locator(".last").all()] == [
        *latest.values()
    ]
    page.click("#licences")
    assert page.locator("#rules li p").all_inner_texts() == [each.sentence for each in Game(CROWDED).licences]
    assert re.search(r"leads? with \d", page.inner_text("#rules"))
    page.keyboard.press("Escape")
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
    for index, number in enumerate(costly[:6]):
        page.locator("#chart .dot").nth(index).click(force=True)
        assert page.inner_text("#place").startswith(f"Turn {number} of")
    for number in (len(judged.turns) - 3, costly[0], costly[-1]):
        page.locator("#turns button").nth(number - 1).dblclick(delay=40)
        expect(page.locator(".row.played")).to_be_in_viewport(ratio=1)
        assert page.inner_text("#place").startswith(f"Turn {number} of")
    page.reload()
    assert page.inner_text("#place").startswith(f"Turn {number} of")
    verdict = judged.verdicts[number - 1]
    assert numbers_in(page.inner_text("#turns [aria-current] .cost")) == [-verdict.cost]
    for kind in ("played", "better"):
        expect(page.locator(f".row.{kind}")).to_be_visible()
        expect(page.locator("#caption .headline")).to_contain_text(str(judged.turns[number - 1].turn))
        expect(page.locator("#caption .other")).to_contain_text(
            re.compile(f"by {verdict.cost} points.*row {verdict.better.row}")
        )
        page.click("#swap")

    page.click("#review-tab")
    for seat, section in enumerate(page.locator(".seat-review").all()):
        own = [verdict for turn, verdict in zip(judged.turns, judged.verdicts, strict=True) if turn.seat == seat]
        costs = sorted((verdict.cost for verdict in own if verdict.better), reverse=True)
        assert [float(text[1:]) for text in section.locator(".cost").all_inner_texts()] == costs


def test_a_seats_replay_says_whose_view_it_is_and_works_in_a_notebook(page, judged):
    record = judged.turns[9].before.record(["Ann", *["greedy"] * 5])
    page.context.set_offline(True)
    page.set_content(replay(record, seat=0)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#forward").click()
    expect(frame.locator("#place")).to_have_text("Turn 2 of 9")
    expect(frame.locator("#whose")).to_have_text("As seen by 0Ann")
    assert frame.locator("#hand use").first.bounding_box()["width"] > 30
