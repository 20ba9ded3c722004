"""Take page.png, the picture in the README: python docs/images/page.py

It needs the dev extra, and Chromium on the PATH or in FATFISH_CHROMIUM.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ARGUMENTS = "play --web --no-browser human:You champion ppo heuristic --licences 3 --seed 2"
ROUNDS = 3
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]

command = [sys.executable, "-m", "fatfish_agents", *ARGUMENTS.split()]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
    try:
        chromium = os.environ.get("FATFISH_CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 660}, reduced_motion="reduce")
        page.set_default_timeout(300_000)
        page.goto(next(word for word in server.stdout.readline().split() if word.startswith("http")))
        page.click("#deal")
        for played in range(ROUNDS + 1):
            page.click("#hint")
            page.wait_for_selector("#hint-panel:has(.hints):not(:has(progress))")
            page.click(".hints button")
            if played < ROUNDS:
                page.click("#confirm")
                page.wait_for_selector("#confirm", state="detached")
        page.mouse.move(0, 0)
        page.screenshot(path=Path(__file__).with_suffix(".png"))
    finally:
        server.terminate()
