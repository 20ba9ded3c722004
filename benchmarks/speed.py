"""Steps a second, ours and the peers', in one run. It prints Markdown tables and draws rate against batch size.

The peers come with ``pip install -e ".[peers]"``. All loops take turns, so that a slow spell of the machine hits all.
"""

import argparse
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

import speed_loops as loops
from fatfish_agents.progress import progress_bar
from fatfish_env import Rules
from fatfish_env.engine.threads import thread_count

SIZES = (1, 16, 256, 4096, 40_960)
LEDUC, UNO = "Pgx `leduc_holdem`, batch 4,096", "RLCard UNO"
SYNC = "`SyncVectorEnv` over 1,024 single envs"
CURVES: dict[str, Callable[[int], loops.Loop]] = {
    "Numba engine": lambda size: loops.batch(size, "numba"),
    "NumPy engine": lambda size: loops.batch(size, "numpy"),
    "Pgx `leduc_holdem`": lambda size: loops.pgx_batch("leduc_holdem", size),
}
OTHERS: dict[str, Callable[[], loops.Loop]] = {
    "Numba engine, batch 409,600": lambda: loops.batch(409_600, "numba"),
    "Numba engine, batch 4,096, one thread": lambda: loops.on_one_thread(loops.batch(4096, "numba")),
    "Numba engine, batch 4,096, six licences": lambda: loops.batch(4096, "numba", Rules(4, licences=6)),
    "Playouts without observations, one thread": lambda: loops.on_one_thread(loops.playouts()),
    "One PettingZoo AEC env": loops.aec,
    "One Gymnasium env, `greedy` opponents, every seat's steps": loops.single,
    "`make_vec`, 1,024 envs, the learner's steps": lambda: loops.vector(1024, "vector_entry_point"),
    SYNC: lambda: loops.vector(1024, "sync"),
    "Pgx `sparrow_mahjong`, batch 4,096": lambda: loops.pgx_batch("sparrow_mahjong", 4096),
    UNO: lambda: loops.rlcard_single("uno"),
    "OpenSpiel `crazy_eights`": lambda: loops.openspiel_single("crazy_eights"),
    "OpenSpiel `leduc_poker`": lambda: loops.openspiel_single("leduc_poker"),
}
TARGETS = (
    ("NumPy engine, batch 4,096", LEDUC, 0.6),
    ("Numba engine, batch 4,096", LEDUC, 4),
    ("Playouts without observations, one thread", LEDUC, 8),
    ("One PettingZoo AEC env", UNO, 2),
    ("One Gymnasium env, `greedy` opponents, every seat's steps", UNO, 2),
    ("`make_vec`, 1,024 envs, the learner's steps", SYNC, 20),
    ("Numba engine, batch 409,600", "Numba engine, batch 40,960", 0.5),
)


MAKERS = {f"{name}, batch {size:,}": partial(make, size) for name, make in CURVES.items() for size in SIZES} | OTHERS


@cache
def warm_loop(name: str) -> loops.Loop:
    """Return a loop after its first two calls, which may compile."""
    loop = MAKERS[name]()
    loop()
    loop()
    return loop


def rate(name: str, seconds: float) -> float:
    """Return the steps a second of a loop that runs for at least `seconds`."""
    loop = warm_loop(name)
    loop()  # refills the processor's caches
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        steps += loop()
    return steps / elapsed


def measure(repeats: int, seconds: float) -> dict[str, float]:
    """Return each loop's median rate. Each has its own process, so that none meets another's heap or threads."""
    rates: dict[str, list[float]] = {name: [] for name in MAKERS}
    with ExitStack() as stack, progress_bar("measuring") as update:
        homes = {name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for name in MAKERS}
        for repeat in range(repeats):
            for name, home in homes.items():
                rates[name].append(home.submit(rate, name, seconds).result())
            update((repeat + 1) / repeats, "")
    return {name: median(values) for name, values in rates.items()}


def state_bytes() -> float:
    """Return what a batch holds for each game after some episodes: state, action log and counters."""
    games = loops.games_under_way(4096, "numba")
    arrays = [value for value in vars(games).values() if isinstance(value, np.ndarray) and len(value) == len(games)]
    return sum(array.nbytes for array in arrays) / len(games)


def machine() -> str:
    info, processor = Path("/proc/cpuinfo"), platform.processor() or platform.machine()
    for line in info.read_text(encoding="utf-8").splitlines() if info.is_file() else ():
        if line.startswith("model name"):
            processor = line.partition(":")[2].strip()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "jax", "pgx", "rlcard", "open_spiel")
    )
    return f"{processor}, {thread_count()} threads, Python {platform.python_version()}, {libraries}."


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}"


def print_tables(rates: dict[str, float]) -> None:
    print(f"{machine()}\n\n| What | Steps/s | Against | Ratio | Target |\n|---|--:|---|--:|--:|")
    for name, yardstick, target in TARGETS:
        ratio = rates[name] / rates[yardstick]
        verdict = "" if ratio >= target else ", missed"
        print(f"| {name} | {rounded(rates[name])} | {yardstick} | {ratio:.2f} | {target}{verdict} |")
    print("\n| What | Steps/s |\n|---|--:|")
    targeted = {name for name, _, _ in TARGETS}
    for name, value in rates.items():
        if name not in targeted and (name in OTHERS or any(name == yardstick for _, yardstick, _ in TARGETS)):
            print(f"| {name} | {rounded(value)} |")
    print(f"\nA game holds {state_bytes():.0f} bytes; the target is under 512.")


def draw(rates: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(CURVES, "os^", strict=True):
        label = name.replace("`", "") if name.startswith("Pgx") else f"Fat Fish, {name}"
        axes.loglog(SIZES, [rates[f"{name}, batch {size:,}"] for size in SIZES], marker=marker, label=label)
    points = (("Pgx `sparrow_mahjong`, batch 4,096", 4096), (UNO, 1), ("OpenSpiel `crazy_eights`", 1))
    for (name, size), marker in zip(points, "vDP", strict=True):
        axes.plot(size, rates[name], marker, label=name.replace("`", "").partition(",")[0])
    axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    axes.set(xlabel="games in the batch", ylabel="steps a second")
    figure.suptitle("Random legal play with observation, mask and redealing")
    axes.set_title("The peers play other games, with other observation sizes.", fontsize="small")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=21)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each loop in each repeat")
    parser.add_argument("--image", type=Path, default=Path(__file__).parents[1] / "docs" / "images" / "speed.png")
    options = parser.parse_args()
    if options.repeats < 1 or not options.seconds > 0:
        parser.error("--repeats and --seconds must be positive")
    rates = measure(options.repeats, options.seconds)
    print_tables(rates)
    draw(rates, options.image)


if __name__ == "__main__":
    main()
