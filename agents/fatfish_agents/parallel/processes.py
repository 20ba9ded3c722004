"""A fresh Python process that calls one function on the tasks it is sent, and that can be stopped at any moment.

`multiprocessing` would run the user's script again in each worker, and its pools cannot stop one task. Here the two
sides exchange cloudpickles over the worker's standard streams, which works alike from scripts and notebooks on every
system.
"""

import faulthandler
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
from contextlib import suppress
from functools import cache, partial
from typing import IO, Any

import cloudpickle

from fatfish_env.errors import FatFishError

ONE_THREAD = dict.fromkeys(("FATFISH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Blame = Callable[[int, str], Exception]
"""Makes the error for a step that never ended, from the step's number and the cause."""
Reply = tuple["Worker", bool, Any]
"""Who replies, whether the task succeeded, and its result or error."""

_START = (
    "import json, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = json.loads(sys.argv[1]); "
    f"from {__name__} import serve; serve()"
)
_POLL_SECONDS = 0.05
_SPARE_SECONDS = 10
_to_parent: IO[bytes] | None = None
_fuse_ends = 0.0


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


def announce(blame: Blame | None) -> None:
    """In a worker, tell the parent whom to blame if the coming steps hang or crash; None once they are over."""
    global _fuse_ends
    if _to_parent is not None:
        faulthandler.cancel_dump_traceback_later()
        _fuse_ends = 0.0
        _write(_to_parent, pickle.dumps(("blame", blame and pickle.dumps(blame))))


def begin_step(step: int, seconds: float) -> None:
    """In a worker, have the parent end this process unless the next step or announcement comes within `seconds`."""
    global _fuse_ends
    if _to_parent is not None:
        # Should the parent be killed during a hang that holds the interpreter lock, only this timer can end us.
        if time.monotonic() + seconds + _SPARE_SECONDS > _fuse_ends:
            _fuse_ends = time.monotonic() + seconds + 2 * _SPARE_SECONDS
            faulthandler.dump_traceback_later(min(seconds + 2 * _SPARE_SECONDS, 1e6), exit=True)
        _write(_to_parent, pickle.dumps(("step", (step, seconds))))


class Worker:
    """The parent's side of a worker. Each task that it is sent puts one reply into `replies`."""

    def __init__(self, function: bytes, replies: "queue.Queue[Reply]") -> None:
        command = [sys.executable, "-P", "-c", _START, json.dumps([str(folder) for folder in sys.path])]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD)
        self._replies = replies
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._outbox.put(function)
        self._blame: bytes | None = None
        self._step: tuple[int, float, float] | None = None  # its number, its limit and when it began
        self._overrun: str | None = None
        for target, stream in ((self._feed, self._process.stdin), (self._listen, self._process.stdout)):
            threading.Thread(target=target, args=(stream,), daemon=True).start()

    def send(self, task: object) -> None:
        """Start a task."""
        self._outbox.put(pack(task))

    def enforce_limit(self) -> None:
        """End the process if its present step is overdue. The error comes as its reply."""
        if (step := self._step) is not None and time.monotonic() - step[2] > step[1]:
            self._overrun = f"it made no move within {step[1]:g} seconds"
            self.stop()

    def stop(self) -> None:
        """End the process at once."""
        self._outbox.put(None)
        self._process.kill()
        self._process.wait()

    def _feed(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:  # a dead worker is noticed by `_listen`
            while (message := self._outbox.get()) is not None:
                _write(stream, message)

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            while (message := _read(stream)) is not None:
                try:
                    kind, content = pickle.loads(message)
                except Exception as cause:
                    kind, content = "error", WorkerError(f"cannot read a worker's reply: {cause!r}")
                self._step = (content[0], content[1], time.monotonic()) if kind == "step" else None
                if kind != "step":
                    self._blame = content if kind == "blame" else None
                if kind in ("result", "error"):
                    self._replies.put((self, kind == "result", content))
        status = self._process.wait()
        error: Exception = WorkerError(f"a worker process ended with exit status {status}")
        if self._blame is not None:
            reason = self._overrun or f"its process ended with exit status {status}"
            error = pickle.loads(self._blame)(self._step[0] if self._step else -1, reason)
        self._replies.put((self, False, error))


class Pool:
    """Up to `size` workers of one packed function, each started when it is first needed."""

    def __init__(self, function: bytes, size: int) -> None:
        self._function, self._size = function, size
        self._workers: list[Worker] = []
        self._replies: queue.Queue[Reply] = queue.Queue()

    def run(self, tasks: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
        """Yield each task's index and result. After an error, stop the pool."""
        waiting = enumerate(tasks)
        running: dict[Worker, int] = {}

        def fill() -> None:
            while len(running) < self._size and (item := next(waiting, None)) is not None:
                if len(running) == len(self._workers):
                    self._workers.append(Worker(self._function, self._replies))
                worker = next(worker for worker in self._workers if worker not in running)
                worker.send(item[1])
                running[worker] = item[0]

        fill()
        while running:
            worker, succeeded, content = self._next_reply()
            if not succeeded:
                raise content
            index = running.pop(worker)
            fill()
            yield index, content

    def stop(self) -> None:
        """End all workers."""
        for worker in self._workers:
            worker.stop()

    def _next_reply(self) -> Reply:
        while True:
            for worker in self._workers:
                worker.enforce_limit()
            try:
                return self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue


def serve() -> None:
    """Be a worker: read a function, then tasks, until the parent is gone."""
    global _to_parent
    from_parent, _to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an agent prints must not mix with the replies
    sys.stdout = sys.stderr
    inbox: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        while (message := _read(from_parent)) is not None:
            inbox.put(message)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    load = cache(partial(load_function, inbox.get()))
    while True:
        reply = attempt(partial(lambda task: load()(pickle.loads(task)), inbox.get()))
        with suppress(OSError):  # the parent is gone, and `listen` is about to exit
            _write(_to_parent, reply)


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
