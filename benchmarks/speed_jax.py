"""Steps a second of `jax_env` and of two of Pgx's card games, in one run, on JAX's default device.

It needs ``pip install -e ".[peers]"``. All loops take turns, so that a slow spell of the machine hits all.
"""

import argparse
import time
from statistics import median

import jax
import pgx

import speed_loops as loops
from fatfish_env import jax_env
from speed import rounded

OURS = "`jax_env`, four players"
SPARROW = "`sparrow_mahjong`"
LEDUC = "`leduc_holdem`"
TARGET = 5


def rates(loop: loops.Loop, seconds: float) -> tuple[float, float]:
    """Return a loop's steps for each second on the clock, and for each second of processor time."""
    steps = 0
    start = time.perf_counter()
    processor_start = time.process_time()
    while (elapsed := time.perf_counter() - start) < seconds:
        steps += loop()
    return steps / elapsed, steps / (time.process_time() - processor_start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=4096)
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each loop in each repeat")
    options = parser.parse_args()
    if min(options.batch, options.repeats) < 1 or not options.seconds > 0:
        parser.error("--batch, --repeats and --seconds must be positive")

    games = {
        OURS: loops.jax_batch(jax_env(players=4), options.batch),
        "`jax_env`, with six licences": loops.jax_batch(jax_env(players=4, licences=6), options.batch),
        SPARROW: loops.pgx_batch("sparrow_mahjong", options.batch),
        LEDUC: loops.pgx_batch("leduc_holdem", options.batch),
    }
    for loop in games.values():
        loop()  # compiles
        loop()
    repeats = [{name: rates(loop, options.seconds) for name, loop in games.items()} for _ in range(options.repeats)]

    print(f"{jax.devices()[0].device_kind}, batch {options.batch:,}, jax {jax.__version__}, pgx {pgx.__version__}.")
    for column, unit in enumerate(("Steps/s", "Steps a processor second")):
        rate = {name: median(repeat[name][column] for repeat in repeats) for name in games}
        print(f"\n| Game | {unit} | Ratio to {SPARROW} | Ratio to {LEDUC} |\n|---|--:|--:|--:|")
        for name, steps in rate.items():
            print(f"| {name} | {rounded(steps)} | {steps / rate[SPARROW]:.2f} | {steps / rate[LEDUC]:.2f} |")
        ratio = rate[OURS] / rate[SPARROW]
        print(f"\n{'met' if ratio >= TARGET else 'MISSED'}: {ratio:.2f} for a target of {TARGET}")


if __name__ == "__main__":
    main()
