import errno
import os
import shutil
import threading

import pytest

from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import Player, Roster
from fatfish_agents.play.listing import HostedFile
from fatfish_agents.play.server import Lobby, listen
from fatfish_env import write_records

OFFLINE = ("disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run")
QUICK = ("disable-gpu", "disable-software-rasterizer", "disable-smooth-scrolling")


@pytest.fixture
def roster():
    """`heuristic` is the opponent, whose `act` a test may replace, and `greedy` the adviser."""
    return Roster(["heuristic", "greedy"])


@pytest.fixture
def make_lobby(roster, tmp_path):
    """With `records`, the lobby reviews a file of them."""
    lobbies = []

    def make(rules, saved=None, records=None, seat=None, judge="greedy", playouts=2):
        adviser = Adviser(roster, judge, playouts)
        file = None
        if records:
            write_records(tmp_path / "file.jsonl", records, overwrite=True)
            file = HostedFile(tmp_path / "file.jsonl", adviser, seat)
        lobbies.append(Lobby(rules, [Player("Ann"), Player("heuristic", "heuristic")], adviser, 1, saved, file))
        return lobbies[-1]

    yield make
    for lobby in lobbies:
        lobby.close_all()


@pytest.fixture
def hang(roster, monkeypatch):
    """Makes the opponent think until the event is set."""
    act, release = roster.agent("heuristic").act, threading.Event()
    monkeypatch.setattr(roster.agent("heuristic"), "act", lambda view, rng: release.wait() and act(view, rng))
    monkeypatch.setattr("fatfish_agents.play.hosted.SLOW_SECONDS", 0)
    yield release
    release.set()


@pytest.fixture
def full_disk(monkeypatch):
    """No file can be finished until the event is set."""
    has_room = threading.Event()

    def sync(descriptor):
        if not has_room.is_set():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync)
    return has_room


@pytest.fixture
def address_of():
    """Serves a lobby on a free port."""
    servers = []

    def serve(lobby):
        servers.append(server := listen(lobby))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{server.port}/?token={lobby.token}"

    yield serve
    for server in servers:
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := os.environ.get("FATFISH_CHROMIUM") or shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH, and FATFISH_CHROMIUM names none")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in (*OFFLINE, *QUICK)]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()
