"""Large batches are split over threads, whose kernels release the GIL.

Each thread gets the same part of a batch at every call, so those games stay in its core's cache. The caller does one
part itself, and then any that no thread has started, so the cores are not oversubscribed beside torch's threads. The
threads are started anew after a fork, where the old ones are gone.

They are our own because a part takes some hundred microseconds, and on a virtual machine waking a thread can cost as
much. So while parts follow each other closely, a thread spins for a moment before it sleeps.
"""

import os
import threading
import time
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from queue import SimpleQueue

import numpy as np

from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.machine import cpu_count

THREADS_VARIABLE = "FATFISH_THREADS"
_SHORT_PAUSE = 0.001
"""In seconds. After a longer pause between two parts, a thread expects another, and goes to sleep at once."""


def thread_count() -> int:
    """Return how many threads a batch may use: ``FATFISH_THREADS``, or else this process's cores."""
    if setting := os.environ.get(THREADS_VARIABLE, "").strip():
        if not setting.isdecimal() or len(setting) > 4 or int(setting) < 1:
            raise ArgumentError(f"{THREADS_VARIABLE} must be a whole number from 1 to 9999, not {shown(setting)}")
        return int(setting)
    return cpu_count()


class _Part:
    """One call of a kernel, which is made by the first thread that gets to it."""

    def __init__(self, kernel: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self._kernel, self._waiting, self._running = kernel, [arguments], threading.Lock()
        self.error: Exception | None = None

    @property
    def has_begun(self) -> bool:
        """Whether a thread has taken it."""
        return not self._waiting

    def finish(self) -> None:
        """Make the call, or wait for the thread that is making it."""
        with self._running:
            if self._waiting:
                try:
                    self._kernel(*self._waiting.pop())
                except Exception as error:
                    self.error = error


class _Worker:
    """A thread with its queue. The counters only say when to stop spinning; the queue and the locks keep the order."""

    def __init__(self, number: int) -> None:
        from fatfish_env.engine.numba_engine import spinning

        self._spinning, self._parts = spinning, SimpleQueue[_Part]()
        self._sent, self._finished = np.zeros(1, np.int64), np.zeros(1, np.int64)
        spinning.report_and_spin(self._finished, 0, self._sent)  # compiles both here, and not behind a fork's back
        self.catch_up()
        threading.Thread(target=self._serve, name=f"fatfish-{number}", daemon=True).start()

    def send(self, part: _Part) -> None:
        """Queue a part."""
        self._parts.put(part)
        self._sent[0] += 1

    def catch_up(self) -> None:
        """Spin until the thread has finished all that it was sent, or for a moment."""
        self._spinning.spin(self._finished, self._sent.item())

    def _serve(self) -> None:
        count, idle_since = 0, 0.0
        while True:
            part, count = self._parts.get(), count + 1
            pause = time.perf_counter() - idle_since
            part.finish()
            idle_since = time.perf_counter()
            if pause < _SHORT_PAUSE:
                self._spinning.report_and_spin(self._finished, count, self._sent)
            else:
                self._finished[0] = count


@cache
def _worker(process: int, number: int) -> _Worker:
    """Start a thread, once in each process."""
    return _Worker(number)


def run_split(kernel: Callable[..., object], share: int, batched: tuple[Array, ...], *shared: object) -> None:
    """Call ``kernel(*batched, *shared)`` in parts. `share` is the fewest games worth waking a thread for."""
    count = len(batched[0])
    if count < 2 * share or (threads := thread_count()) == 1:
        kernel(*batched, *shared)
        return
    pieces, lead = min(threads, count // share), share // 4  # The caller starts first, and has the actions at hand.
    bounds = [0, *(lead + (count - lead) * piece // pieces for piece in range(1, pieces + 1))]
    parts = [_Part(kernel, (*(array[low:high] for array in batched), *shared)) for low, high in pairwise(bounds)]
    helped = [(_worker(os.getpid(), number), parts[number]) for number in range(1, pieces)]
    try:
        for worker, part in helped:
            worker.send(part)
        parts[0].finish()
        for worker, part in helped:
            if part.has_begun:
                worker.catch_up()
    finally:  # Even after an interrupt every part is done, so that no game of the batch is left behind.
        for part in reversed(parts):
            part.finish()
    for part in parts:
        if part.error is not None:
            raise part.error
