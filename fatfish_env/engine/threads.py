"""Large batches are split over threads, whose kernels release the GIL.

Each thread gets the same part of a batch at every call, so those games stay in its core's cache. Idle threads sleep.
The caller does one part itself, and then any that no thread has started, so the cores are not oversubscribed beside
torch's threads. The threads are started anew after a fork, where the old ones are gone. They are our own because a
part takes some hundred microseconds, and with `concurrent.futures` a second thread gains next to nothing.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from queue import SimpleQueue

from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.arrays import Array

THREADS_VARIABLE = "FATFISH_THREADS"


def thread_count() -> int:
    """Return how many threads a batch may use: ``FATFISH_THREADS``, or else this process's cores."""
    if setting := os.environ.get(THREADS_VARIABLE, "").strip():
        if not setting.isdecimal() or len(setting) > 4 or int(setting) < 1:
            raise ArgumentError(f"{THREADS_VARIABLE} must be a whole number from 1 to 9999, not {shown(setting)}")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Part:
    """One call of a kernel, which is made by the first thread that gets to it."""

    def __init__(self, kernel: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self._kernel, self._waiting, self._running = kernel, [arguments], threading.Lock()
        self.error: Exception | None = None

    def finish(self) -> None:
        """Make the call, or wait for the thread that is making it."""
        with self._running:
            if self._waiting:
                try:
                    self._kernel(*self._waiting.pop())
                except Exception as error:
                    self.error = error


@cache
def _worker(process: int, number: int) -> SimpleQueue[_Part]:
    """Start a thread, once in each process, and return its queue."""
    parts: SimpleQueue[_Part] = SimpleQueue()

    def serve() -> None:
        while True:
            parts.get().finish()

    threading.Thread(target=serve, name=f"fatfish-{number}", daemon=True).start()
    return parts


def run_split(kernel: Callable[..., object], share: int, batched: tuple[Array, ...], *shared: object) -> None:
    """Call ``kernel(*batched, *shared)`` in parts. `share` is the fewest games worth waking a thread for."""
    count = len(batched[0])
    if count < 2 * share or (threads := thread_count()) == 1:
        kernel(*batched, *shared)
        return
    pieces, lead = min(threads, count // share), share // 2  # The caller gets ahead while the others wake.
    bounds = [0, *(lead + (count - lead) * piece // pieces for piece in range(1, pieces + 1))]
    parts = [_Part(kernel, (*(array[low:high] for array in batched), *shared)) for low, high in pairwise(bounds)]
    try:
        for number in range(1, pieces):
            _worker(os.getpid(), number).put(parts[number])
        parts[0].finish()
    finally:  # Even after an interrupt every part is done, so that no game of the batch is left behind.
        for part in reversed(parts):
            part.finish()
    for part in parts:
        if part.error is not None:
            raise part.error
