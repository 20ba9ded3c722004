"""Kill a tournament outright at random moments, resume it each time, and compare with one that ran undisturbed.

python benchmarks/kill_tournament.py [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fatfish_agents.arena.results import read_result

COMMAND = [sys.executable, "-m", "fatfish_agents", "tournament", "random", "heuristic", "--licences", "3"]
COMMAND += ["--deals", "2000", "--block-size", "50", "--resume", "--out"]
BLOCKS = 6 * 2000 // 50


def start(folder, workers=1):
    quiet = subprocess.DEVNULL
    return psutil.Popen([*COMMAND, str(folder), "--workers", str(workers)], stdout=quiet, stderr=quiet)


def saved_blocks(folder):
    return (folder / "blocks.jsonl").read_bytes().count(b"\n") if (folder / "blocks.jsonl").exists() else 0


def kill_once(folder, blocks, delay, workers):
    """Kill only the main process, `delay` seconds after it has saved so many blocks. Its workers must follow."""
    process, children = start(folder, workers), []
    while process.poll() is None and saved_blocks(folder) < blocks:
        time.sleep(0.005)
    time.sleep(delay)
    with suppress(psutil.NoSuchProcess):
        children = process.children()
        process.kill()
    assert process.wait() not in (1, 2), "the tournament did not resume"
    _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive), "a worker outlived its tournament"


def main(kills=8):
    chance = random.Random(0)
    # The first kill comes during the start, and the last while the results are made and written.
    moments = [0, *sorted(chance.sample(range(1, BLOCKS), kills - 2)), BLOCKS]
    with tempfile.TemporaryDirectory() as root:
        calm, killed = Path(root, "calm"), Path(root, "killed")
        assert start(calm).wait() == 0
        for number, blocks in enumerate(moments):
            kill_once(killed, blocks, chance.uniform(0, 0.02 if 0 < blocks < BLOCKS else 1.5), 1 + number % 2)
            print(f"killed with {saved_blocks(killed)} of {BLOCKS} blocks saved", flush=True)
        assert start(killed).wait() == 0
        assert saved_blocks(killed) == BLOCKS, "a saved block was played again"
        assert read_result(killed) == read_result(calm), "the results differ"
    print(f"after {kills} kills the result is identical, and no block was saved twice")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
