"""One whole game in Firefox, through Selenium. `make ecosystem` runs this file, and `make test` does not collect it."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from fatfish_agents.play.controller import SavedGames
from fatfish_env import Rules, read_records

OFFLINE = {
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
"""Turns off what geckodriver's own preferences leave of Firefox's background networking."""


@pytest.fixture
def firefox(monkeypatch):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    assert program and driver, "this test needs firefox and geckodriver on the PATH"
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    monkeypatch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.preferences.update(OFFLINE)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        firefox.set_window_size(1366, 768)
        yield firefox


def test_a_whole_game_with_a_hint_and_its_review(firefox, make_lobby, address_of, tmp_path):
    def wait_for(condition):
        patience = WebDriverWait(firefox, 120, 0.1, ignored_exceptions=[StaleElementReferenceException])
        return patience.until(lambda _: condition())

    def found(selector):
        return [each for each in firefox.find_elements(By.CSS_SELECTOR, selector) if each.is_displayed()]

    def click(selector):
        wait_for(lambda: [each.click() for each in found(selector)[:1]])

    def skip_to_my_turn():
        webdriver.ActionChains(firefox).send_keys(Keys.END).perform()
        return found("#result, #confirm:disabled")

    saved = SavedGames(tmp_path / "game.jsonl")
    firefox.get(address_of(make_lobby(Rules(2, licences=3), saved, judge="td")))
    firefox.execute_script("window.errors = []; addEventListener('error', (event) => errors.push(event.message))")
    click("#deal")
    click("#hint")
    assert len(wait_for(lambda: found(".hints tbody tr"))) == 3
    while wait_for(skip_to_my_turn) and not found("#result"):
        for selector in ("#slot-0", ".legal .target", "#confirm"):
            click(selector)

    (record,) = read_records(saved.path)
    assert record.replay().done
    scores = [int(cell.text.replace("\N{MINUS SIGN}", "-")) for cell in found("#result tbody b")]
    assert scores == sorted(record.scores, reverse=True)
    click("#showReview")
    wait_for(lambda: "costly of 12 turns" in found(".seat-review h2")[0].text)
    click(".seat-review button")
    assert found(".row.better")
    if folder := os.environ.get("FATFISH_SCREENSHOTS"):
        firefox.save_screenshot(f"{folder}/firefox.png")
    assert firefox.execute_script("return window.errors") == []
