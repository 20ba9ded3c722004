"""Records: how much memory reading takes for a small and a large file, and how long the analysis tables take."""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from fatfish_env import Games, Rules, read_records, write_records

BLOCK = 10_000


def write_games(path: Path, block: bytes, count: int) -> Path:
    """Write `count` records by repeating a block of them. The reader keeps nothing that repeats could spare it."""
    with path.open("wb") as file:
        for _ in range(count // BLOCK):
            file.write(block)
        file.writelines(block.splitlines(keepends=True)[: count % BLOCK])
    return path


def read_games(path: Path) -> tuple[int, float, int]:
    """Return the number of records, the seconds taken, and the most memory that the process held meanwhile."""
    next(read_records(path))  # loads the engine
    process, peak, count, start = psutil.Process(), 0, 0, time.perf_counter()
    for count, _ in enumerate(read_records(path), 1):
        if count % 500 == 1:
            peak = max(peak, process.memory_info().rss)
    return count, time.perf_counter() - start, peak


def time_tables(path: Path) -> tuple[int, float]:
    """Return the number of turns, and the seconds from the file to the three tables."""
    from fatfish_agents.analysis.tables import tables

    tables([next(read_records(path))])
    start = time.perf_counter()
    return len(tables(path).turns), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[100_000, 1_000_000], help="records to read")
    parser.add_argument("--tables", type=int, default=100_000, help="games to turn into tables; 0 for none")
    parser.add_argument("--players", type=int, default=4)
    parser.add_argument("--licences", type=int, default=0, help="how many to draw with each deal")
    parser.add_argument("--workers", type=int, default=2, help="measurements to run side by side")
    options = parser.parse_args()

    games = Games(Rules(options.players, licences=options.licences), BLOCK, seed=0)
    games.play_out(np.random.default_rng(0))
    fresh = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(options.workers, fresh, max_tasks_per_child=1) as pool,
    ):
        folder, start = Path(name), time.perf_counter()
        write_records(folder / "block", games.records(["random"] * options.players))
        speed, block = BLOCK / (time.perf_counter() - start), (folder / "block").read_bytes()
        print(f"{games.rules}: {len(block) // BLOCK} bytes a record; {speed:,.0f} made and written a second")
        sizes = sorted(set(options.sizes), reverse=True)
        readings = [pool.submit(read_games, write_games(folder / f"{size}", block, size)) for size in sizes]
        if options.tables:
            turns, seconds = pool.submit(time_tables, write_games(folder / "tables", block, options.tables)).result()
            print(f"tables of {options.tables:,} games ({turns:,} turns) from a file: {seconds:.1f} s")
        for count, seconds, peak in (reading.result() for reading in reversed(readings)):
            print(f"reading {count:,} records: {peak / 2**20:.0f} MiB at most, {count / seconds:,.0f} a second")


if __name__ == "__main__":
    main()
