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
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import Rules
from fatfish_env.engine.threads import thread_count

SIZES = (1, 16, 256, 4096, 40_960)
LEDUC, UNO = "Pgx `leduc_holdem`, batch 4,096", "RLCard UNO"
SELF_PLAY, ONE_THREAD = "`SelfPlayEnv`, batch 4,096", "`SelfPlayEnv`, one thread"
TWO_PROCESSES, LICENCES = "Two processes of one thread, 4,096 games each", "`SelfPlayEnv`, one thread, six licences"
AEC, SINGLE = "One PettingZoo AEC env", "One Gymnasium env, `greedy` opponents, every seat's steps"
VECTOR, SYNC = "`make_vec`, 1,024 envs, the learner's steps", "`SyncVectorEnv` over 1,024 single envs"
PLAYOUTS, HUGE = "Playouts without observations, one thread", "`Games`, batch 409,600"
CURVES: dict[str, Callable[[int], loops.Loop]] = {
    "`SelfPlayEnv`": loops.self_play,
    "`Games`": lambda size: loops.batch(size, "numba"),
    "`Games`, NumPy engine": lambda size: loops.batch(size, "numpy"),
    "Pgx `leduc_holdem`": lambda size: loops.pgx_batch("leduc_holdem", size),
}
MAKERS: dict[str, Callable[[], loops.Loop]] = {
    **{f"{name}, batch {size:,}": partial(make, size) for name, make in CURVES.items() for size in SIZES},
    ONE_THREAD: lambda: loops.on_one_thread(loops.self_play(4096)),
    TWO_PROCESSES: lambda: loops.on_one_thread(loops.self_play(4096)),
    LICENCES: lambda: loops.on_one_thread(loops.self_play(4096, rules=Rules(4, licences=6))),
    "`SelfPlayEnv`, `copy=True`": lambda: loops.self_play(4096, copy=True),
    "`SelfPlayEnv`, NumPy engine": lambda: loops.self_play(4096, "numpy"),
    HUGE: lambda: loops.batch(409_600, "numba"),
    PLAYOUTS: lambda: loops.on_one_thread(loops.playouts()),
    AEC: loops.aec,
    SINGLE: loops.single,
    VECTOR: lambda: loops.vector(1024, "vector_entry_point"),
    SYNC: lambda: loops.vector(1024, "sync"),
    "Pgx `sparrow_mahjong`, batch 4,096": lambda: loops.pgx_batch("sparrow_mahjong", 4096),
    UNO: lambda: loops.rlcard_single("uno"),
    "OpenSpiel `crazy_eights`": lambda: loops.openspiel_single("crazy_eights"),
    "OpenSpiel `leduc_poker`": lambda: loops.openspiel_single("leduc_poker"),
}

Row = tuple[str, str | None, float | None]
"""A loop, the loop that it is set against, and the ratio that it should reach."""
SELF_PLAY_ROWS: tuple[Row, ...] = (
    (SELF_PLAY, LEDUC, 9),
    (ONE_THREAD, LEDUC, 6),
    (TWO_PROCESSES, ONE_THREAD, None),
    (LICENCES, ONE_THREAD, 0.5),
    ("`SelfPlayEnv`, `copy=True`", LEDUC, None),
    ("`SelfPlayEnv`, NumPy engine", LEDUC, None),
    ("`Games`, batch 4,096", LEDUC, 4),
    (LEDUC, None, None),
)
OTHER_ROWS: tuple[Row, ...] = (
    ("`Games`, NumPy engine, batch 4,096", LEDUC, 0.6),
    (HUGE, "`Games`, batch 40,960", 0.5),
    (PLAYOUTS, LEDUC, 8),
    (AEC, UNO, 2),
    (SINGLE, UNO, 2),
    (VECTOR, SYNC, 20),
    *((name, None, None) for name in MAKERS if name.startswith(("Pgx `sparrow", "RLCard", "OpenSpiel"))),
)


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


def measure(names: list[str], repeats: int, seconds: float) -> dict[str, float]:
    """Return each loop's median rate. Each has its own process, so that none meets another's heap or threads."""
    rates: dict[str, list[float]] = {name: [] for name in names}
    with ExitStack() as stack, progress_bar("measuring") as update:

        def processes(count: int) -> list[ProcessPoolExecutor]:
            return [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in range(count)]

        homes = {name: processes(2 if name == TWO_PROCESSES else 1) for name in names}
        for repeat in range(repeats):
            for name in names:
                running = [home.submit(rate, name, seconds) for home in homes[name]]
                rates[name].append(sum(each.result() for each in running))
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


def print_table(rows: tuple[Row, ...], rates: dict[str, float]) -> None:
    """Print a table for the docs, and under it whether each target is met."""
    print("\n| What | Steps/s | Against | Ratio |\n|---|--:|---|--:|")
    verdicts = []
    for name, yardstick, target in rows:
        ratio = f"{rates[name] / rates[yardstick]:.2f}" if yardstick else ""
        print(f"| {name} | {rounded(rates[name])} | {yardstick or ''} | {ratio} |")
        if target:
            verdicts.append(
                f"{'met' if float(ratio) >= target else 'MISSED'}: {ratio} for a target of {target}, {name}"
            )
    print("", *verdicts, sep="\n")


def draw(rates: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(CURVES, "*os^", strict=True):
        label = (name if name.startswith("Pgx") else f"Fat Fish, {name}").replace("`", "")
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
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each loop in each repeat")
    parser.add_argument("--image", type=Path, default=Path(__file__).parents[1] / "docs" / "images" / "speed.png")
    parser.add_argument("--self-play", action="store_true", help="only the first table, and no image")
    options = parser.parse_args()
    if options.repeats < 1 or not options.seconds > 0:
        parser.error("--repeats and --seconds must be positive")
    names = [name for name, _, _ in SELF_PLAY_ROWS] if options.self_play else list(MAKERS)
    rates = measure(names, options.repeats, options.seconds)
    print(machine())
    print_table(SELF_PLAY_ROWS, rates)
    if not options.self_play:
        print_table(OTHER_ROWS, rates)
        print(f"\nA game holds {state_bytes():.0f} bytes; the target is under 512.")
        draw(rates, options.image)


if __name__ == "__main__":
    main()
