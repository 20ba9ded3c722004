"""Large batches are split over threads, whose kernels release the GIL.

Idle threads sleep. The caller does one share itself, and then any that no thread has started, so the cores are not
oversubscribed beside torch's threads. The pool is made anew after a fork, where the old threads are gone.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from fatfish_env.engine.state import Array
from fatfish_env.errors import ArgumentError, shown

THREADS_VARIABLE = "FATFISH_THREADS"


def thread_count() -> int:
    """Return how many threads a batch may use: ``FATFISH_THREADS``, or else this process's cores."""
    if setting := os.environ.get(THREADS_VARIABLE, "").strip():
        if not setting.isdecimal() or len(setting) > 4 or int(setting) < 1:
            raise ArgumentError(f"{THREADS_VARIABLE} must be a whole number from 1 to 9999, not {shown(setting)}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, "fatfish")


def run_split(kernel: Callable[..., object], share: int, batched: tuple[Array, ...], *shared: object) -> None:
    """Call ``kernel(*batched, *shared)`` in parts. `share` is the fewest games worth waking a thread for."""
    count = len(batched[0])
    if count < 2 * share or (threads := thread_count()) == 1:
        kernel(*batched, *shared)
        return
    parts = min(threads, count // share)
    bounds = [count * part // parts for part in range(parts + 1)]
    own, *others = ([array[low:high] for array in batched] for low, high in pairwise(bounds))
    pool = _pool(os.getpid(), threads)
    futures = [pool.submit(kernel, *arrays, *shared) for arrays in others]
    try:
        kernel(*own, *shared)
    finally:  # Even after an interrupt every part is done, so that no game of the batch is left behind.
        for future, arrays in zip(futures, others, strict=True):
            if future.cancel():  # no core was free to start it
                kernel(*arrays, *shared)
        for future in futures:
            if not future.cancelled():
                future.result()
