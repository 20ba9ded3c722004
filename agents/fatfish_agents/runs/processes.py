"""Worker processes that call one function on the tasks they are sent, and that can be stopped at any moment.

Why not a library's pool? The arena times each move inside a task, and names the agent and the position when a move
hangs or takes its process down. That needs messages from a running task, and the fate of each worker on its own.

- pebble times only whole tasks. It also starts workers through `multiprocessing`, which either forks a process that has
  threads or runs the user's script again, so that every script would need a ``__main__`` guard.
- loky needs no guard, but it cannot stop one task, and a crashed worker fails all tasks with the same error.

Here the two sides exchange cloudpickles over the worker's standard streams, alike in scripts and notebooks.
"""

import json
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import IO, Any

import cloudpickle

from fatfish_env.errors import FatFishError

ONE_THREAD = dict.fromkeys(
    ("FATFISH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

HangError = Callable[[int, str], Exception]
"""Makes the error for a step that never ended, from the step's number (-1 if unknown) and the cause."""

_IGNORE_CTRL_C = "import json, os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
_SERVE = f"{_IGNORE_CTRL_C}sys.path[:] = json.loads(sys.argv[1]); from {__name__} import serve; serve()"
_WATCH = f"{_IGNORE_CTRL_C}sys.stdin.read(); os.kill(int(sys.argv[1]), 9)"
"""Kills a worker once the parent is gone. A thread of the worker could not, during a call that holds Python's lock."""
_POLL_SECONDS = 0.05
_to_parent: IO[bytes] | None = None


class WorkerError(FatFishError, RuntimeError):
    """A worker process or a Ray cluster that was lost."""


def pack(thing: object) -> bytes:
    """Pickle anything, lambdas too. Code from a ``file.py:attribute`` goes along, since no import would find it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("_fatfish_agent_"):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(thing))


def load_function(packed: bytes) -> Callable[[Any], Any]:
    """Unpickle a worker's function, and hold the libraries that this loaded to one thread."""
    import threadpoolctl

    function: Callable[[Any], Any] = pickle.loads(packed)
    threadpoolctl.threadpool_limits(1)
    return function


def announce(make_error: HangError | None) -> None:
    """In a worker, tell the parent what to raise if the coming steps hang or crash; None once they are over."""
    if _to_parent is not None:
        _write(_to_parent, pickle.dumps(("announcement", make_error and pickle.dumps(make_error))))


def begin_step(step: int, seconds: float) -> None:
    """In a worker, have the parent end this process unless the next step or announcement comes within `seconds`."""
    if _to_parent is not None:
        _write(_to_parent, pickle.dumps(("step", (step, seconds))))


class Worker:
    """The parent's side of a worker process, which runs one task at a time."""

    def __init__(self, function: bytes) -> None:
        pipe = subprocess.PIPE
        folders = json.dumps([str(folder) for folder in sys.path])
        serve = [sys.executable, "-P", "-c", _SERVE, folders]
        self._process = subprocess.Popen(serve, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD)
        watch = [sys.executable, "-IS", "-c", _WATCH, str(self._process.pid)]
        self._watcher = subprocess.Popen(watch, stdin=pipe, stderr=subprocess.DEVNULL)
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._outbox.put(function)
        self._futures: queue.Queue[Future[Any] | None] = queue.Queue()
        self._make_error: bytes | None = None
        self._step: tuple[int, float, float] | None = None  # its number, its limit and when it began
        self._overrun: str | None = None
        for target, stream in ((self._feed, self._process.stdin), (self._listen, self._process.stdout)):
            threading.Thread(target=target, args=(stream,), daemon=True).start()

    def submit(self, task: object) -> Future[Any]:
        """Start a task."""
        future: Future[Any] = Future()
        self._outbox.put(pack(task))
        self._futures.put(future)
        return future

    def enforce_limit(self) -> None:
        """End the process if its present step is overdue. Its task then fails."""
        if (step := self._step) is not None and time.monotonic() - step[2] > step[1]:
            self._overrun = f"it made no move within {step[1]:g} seconds"
            self._process.kill()

    def close(self) -> None:
        """End the process at once."""
        self._outbox.put(None)
        self._futures.put(None)
        self._process.kill()
        self._wait()

    def _wait(self) -> int:
        with self._watcher:  # It goes first, since another process may get the worker's number afterwards.
            self._watcher.kill()
        return self._process.wait()

    def _feed(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:  # a dead worker is noticed by `_listen`
            while (message := self._outbox.get()) is not None:
                _write(stream, message)

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            for future in iter(self._futures.get, None):
                try:
                    future.set_result(self._result(stream))
                except Exception as error:
                    future.set_exception(error)

    def _result(self, stream: IO[bytes]) -> Any:
        """Follow one task's messages to its end."""
        self._make_error = None
        while (message := _read(stream)) is not None:
            try:
                kind, content = pickle.loads(message)
            except Exception as cause:
                kind, content = "error", WorkerError(f"cannot read a worker's reply: {cause!r}")
            self._step = (content[0], content[1], time.monotonic()) if kind == "step" else None
            if kind == "announcement":
                self._make_error = content
            elif kind == "error":
                raise content
            elif kind == "result":
                return content
        ending = f"process ended with exit status {self._wait()}"
        if self._make_error is None:
            raise WorkerError(f"a worker {ending}")
        raise pickle.loads(self._make_error)(self._step[0] if self._step else -1, self._overrun or f"its {ending}")


class Pool:
    """Up to `size` workers of one packed function, each started when it is first needed."""

    def __init__(self, function: bytes, size: int) -> None:
        self._function = function
        self._size = size
        self._workers: list[Worker] = []

    def run(self, tasks: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
        """Yield each task's index and result. After an error, close the pool."""
        waiting = enumerate(tasks)
        idle = list(self._workers)
        running: dict[Future[Any], tuple[Worker, int]] = {}

        def start_more() -> None:
            for index, task in islice(waiting, self._size - len(running)):
                if not idle:
                    self._workers.append(Worker(self._function))
                worker = idle.pop() if idle else self._workers[-1]
                running[worker.submit(task)] = worker, index

        start_more()
        while running:
            for worker in self._workers:
                worker.enforce_limit()
            finished = wait(running, _POLL_SECONDS, FIRST_COMPLETED).done
            for future in sorted(finished, key=lambda future: future.exception() is not None):  # keep what succeeded
                result = future.result()
                worker, index = running.pop(future)
                idle.append(worker)
                start_more()
                yield index, result

    def close(self) -> None:
        """End all workers."""
        for worker in self._workers:
            worker.close()


def serve() -> None:
    """Be a worker: read a function, then tasks, until the parent is gone."""
    global _to_parent
    from_parent = os.fdopen(os.dup(0), "rb")
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an agent prints must not mix with the replies
    sys.stdout = sys.stderr
    messages = iter(partial(_read, from_parent), None)
    load = cache(partial(load_function, next(messages, b"")))
    for message in messages:
        _write(_to_parent, attempt(partial(lambda task: load()(pickle.loads(task)), message)))


def attempt(work: Callable[[], object]) -> bytes:
    """Return a packed reply: ``("result", what the work returned)`` or ``("error", what it raised)``."""
    try:
        return pack(("result", work()))
    except Exception as error:
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        try:
            return pack(("error", error))
        except Exception:
            return pack(("error", WorkerError(f"a task failed: {error!r}")))


def _write(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8) + message)
    stream.flush()


def _read(stream: IO[bytes]) -> bytes | None:
    """Return the next message, or None once the other side is gone."""
    if len(header := stream.read(8)) < 8:
        return None
    message = stream.read(size := int.from_bytes(header))
    return message if len(message) == size else None
