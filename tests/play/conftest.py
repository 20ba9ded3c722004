import os
import shutil
import threading

import pytest

from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.lobby import Lobby
from fatfish_agents.play.players import Player, Roster
from fatfish_agents.play.server import listen

OFFLINE = ("disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run")


@pytest.fixture
def roster():
    """`heuristic` is the opponent, whose `act` a test may replace, and `greedy` the adviser."""
    return Roster(["heuristic", "greedy"])


@pytest.fixture
def make_lobby(roster):
    lobbies = []

    def make(rules, keep=None):
        line_up = [Player("Ann"), Player("heuristic", "heuristic")]
        lobbies.append(Lobby(rules, line_up, Adviser(roster, "greedy", 8), seed=1, keep=keep))
        return lobbies[-1]

    yield make
    for lobby in lobbies:
        lobby.close_all()


@pytest.fixture
def hang(roster, monkeypatch):
    """Makes the opponent think until the event is set."""
    act, release = roster["heuristic"].act, threading.Event()
    monkeypatch.setattr(roster["heuristic"], "act", lambda view, rng: release.wait() and act(view, rng))
    monkeypatch.setattr("fatfish_agents.play.hosted.SLOW_SECONDS", 0)
    yield release
    release.set()


@pytest.fixture
def address_of():
    """Serves a lobby on a free port."""
    servers = []

    def serve(lobby):
        servers.append(server := listen(lobby))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{server.port}/"

    yield serve
    for server in servers:
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := os.environ.get("FATFISH_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH, and FATFISH_CHROMIUM names none")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in OFFLINE])
        yield browser
        browser.close()
