"""What the compiled engine costs to start, and what the existence of licences costs a game without them."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import fatfish_env

FIRST_STEP = """
import time
from fatfish_env import Game
game = Game(seed=0)
game.observe()
game.step(game.legal_actions()[0])
print(time.process_time())
"""
THE_REST = """
import numpy as np
view, rng = game.view(), np.random.default_rng(0)
view.action_mask(), view.turns(), view.sample(rng).play_out(rng)
print(time.process_time())
"""
# It times some steps for each line that it is sent, so that two processes can take turns.
TIMER = """
import sys, time
import numpy as np
from fatfish_env import Games, Rules
games, rng = Games(Rules(4), 4096, seed=0, engine=sys.argv[1]), np.random.default_rng(0)
for line in sys.stdin:
    actions = (rng.random((4096, 13)) + games.action_mask()).argmax(1)
    start = time.process_time()
    games.step(actions), games.reset(games.done), games.observe(), games.action_mask()
    print(time.process_time() - start, flush=True)
"""


def run(code: str, variables: dict[str, str]) -> tuple[float, float]:
    """Return the seconds that a fresh process takes, and the processor seconds that it prints last."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, float(done.stdout.split()[-1])


def copy_without_licences(folder: Path) -> None:
    """Copy the package with a constant 0 wherever an engine asks about licences, so that their code drops out."""
    package = shutil.copytree(Path(fatfish_env.__file__).parent, folder / "fatfish_env")
    counts = r'(packed_)?rules(\.|\[")(licence_count|drawn|pool_size)("\])?(\.item\(\))?'
    for source in package.glob("engine/*_engine/*.py"):
        text = re.sub(f"{counts}|size > AT.licences|len\\(out\\) > _BASE_SIZE", "0", source.read_text(encoding="utf-8"))
        source.write_text(text, encoding="utf-8")


def licence_cost(engine: str, steps: int, stripped: Path, variables: dict[str, str]) -> float:
    """Return the median ratio of the times for the same steps, with and without the licences' code."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "env": variables}
    command, ratios = [sys.executable, "-c", TIMER, engine], []
    with subprocess.Popen(command, **options) as usual, subprocess.Popen(command, cwd=stripped, **options) as bare:
        for _ in range(steps):
            seconds = []
            for process in (usual, bare):
                process.stdin.write(b"\n")
                process.stdin.flush()
                seconds.append(float(process.stdout.readline()))
            ratios.append(seconds[0] / max(seconds[1], 1e-9))
    return median(ratios)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"NUMBA_CACHE_DIR": folder, "FATFISH_THREADS": "1"}
        print("| What | Seconds | Processor seconds | Target |\n|---|--:|--:|--:|")
        wall, processor = run(FIRST_STEP + THE_REST, variables)
        print(f"| First use: compiling the whole engine | {wall:.1f} | {processor:.1f} | 20 |", flush=True)
        wall, processor = map(median, zip(*(run(FIRST_STEP, variables) for _ in range(5)), strict=True))
        print(f"| Afterwards: a cold process to its first step | {wall:.2f} | {processor:.2f} | 1.5 |\n", flush=True)
        copy_without_licences(Path(folder))
        for engine, steps in (("numba", 600), ("numpy", 150)):
            cost = licence_cost(engine, steps, Path(folder), variables) - 1
            print(f"Licences' code costs a game without them {cost:+.1%} on the {engine} engine; the target is 5%.")


if __name__ == "__main__":
    main()
