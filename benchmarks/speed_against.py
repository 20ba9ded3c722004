"""This checkout's speed on the printed game, side by side with another's. It should lose at most 5%.

    git worktree add ../release 9f51f7b && make -C ../release install
    taskset -c 0 python benchmarks/speed_against.py ../release

Both play the same loops in turns, on one thread, and are timed by the processor time that they use. Keep them on one
core, as above, since the cores of a virtual machine can differ in speed by half.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import fatfish_env
import speed_loops as loops

MAKERS: dict[str, Callable[[], loops.Loop]] = {
    "`Games`": lambda: loops.batch(4096, "numba"),
    "`Games`, six licences": lambda: loops.batch(4096, "numba", fatfish_env.Rules(4, licences=6)),
    "`Games`, NumPy engine": lambda: loops.batch(4096, "numpy"),
    "Playouts": loops.playouts,
    "`greedy`": lambda: loops.scripted("greedy"),
    "`heuristic`": lambda: loops.scripted("heuristic"),
    "One AEC env": loops.aec,
    "One Gymnasium env": loops.single,
    "`make_vec`": lambda: loops.vector(1024, "vector_entry_point"),
}


@cache
def loop_named(name: str) -> loops.Loop:
    return MAKERS[name]()


def rate(name: str, seconds: float) -> float:
    loop = loop_named(name)
    loop()  # compiles, or refills the processor's caches
    steps, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < seconds:
        steps += loop()
    return steps / elapsed


def package_path() -> Path:
    return Path(fatfish_env.__file__).resolve()


def process_in(checkout: Path) -> ProcessPoolExecutor:
    """Return a process that imports Fat Fish from a checkout."""
    installed = checkout.glob(".venv/lib/*/site-packages")  # Its entry points say where its agents are.
    usual = sys.path
    sys.path = [*map(str, (checkout, checkout / "agents", *installed)), *usual]
    process = ProcessPoolExecutor(1, get_context("spawn"))
    imported, sys.path = process.submit(package_path).result(), usual
    if imported.parents[1] != checkout:
        sys.exit(f"{checkout} holds no fatfish_env")
    return process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--repeats", type=int, default=31)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each loop in each repeat")
    options = parser.parse_args()
    os.environ[loops.THREADS_VARIABLE] = "1"
    with process_in(Path(__file__).resolve().parents[1]) as ours, process_in(options.checkout.resolve()) as theirs:
        print("| What | Our speed over theirs | Middle half of the repeats |\n|---|--:|--:|")
        for name in MAKERS:
            rates = np.array(
                [
                    [each.submit(rate, name, options.seconds).result() for each in (ours, theirs)]
                    for _ in range(options.repeats)
                ]
            )
            low, median, high = np.percentile(rates[:, 0] / rates[:, 1], [25, 50, 75])
            print(f"| {name} | {median:.2f} | {low:.2f} to {high:.2f} |", flush=True)


if __name__ == "__main__":
    main()
