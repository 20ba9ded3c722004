"""Worker processes that call one function on the tasks they are sent, and that can be stopped at any moment.

The arena times each move inside a task, and names the agent and the position when a move hangs or takes its process
down. That needs messages from a running task, and the fate of each worker on its own, which no library's pool offers:
pebble times only whole tasks and needs a ``__main__`` guard in every script, and loky cannot stop one task.
So the two sides exchange pickles over the worker's standard streams, alike in scripts and notebooks.
"""

import json
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import IO, Any

import cloudpickle

from fatfish_env.errors import FatFishError
from fatfish_env.utils.machine import has_numba

ONE_THREAD = dict.fromkeys(
    ("FATFISH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_IGNORE_CTRL_C = "import json, os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
_SERVE = f"{_IGNORE_CTRL_C}sys.path[:] = json.loads(sys.argv[1]); from {__name__} import serve; serve()"
_WATCH = f"{_IGNORE_CTRL_C}sys.stdin.read(); os.kill(int(sys.argv[1]), 9)"
"""Kills a worker once the parent is gone. A thread of the worker could not, during a call that holds Python's lock."""
_POLL_SECONDS = 0.05
_COMPILE_SECONDS = 120
"""How long Numba may take to compile. That time does not count for a step, whose limit begins anew afterwards."""
_to_parent: IO[bytes] | None = None


class WorkerError(FatFishError, RuntimeError):
    """A worker process or a Ray cluster that was lost."""


def pack(thing: object) -> bytes:
    """Pickle anything, lambdas too. Code from a ``file.py:attribute`` goes along, since no import would find it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("_fatfish_agent_"):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(thing))


class Worker:
    """The parent's side of a worker process, which calls a packed function on one task at a time."""

    def __init__(self, function: bytes) -> None:
        pipe = subprocess.PIPE
        folders = json.dumps([str(folder) for folder in sys.path])
        serve = [sys.executable, "-P", "-c", _SERVE, folders]
        self._process = subprocess.Popen(serve, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD)
        watch = [sys.executable, "-IS", "-c", _WATCH, str(self._process.pid)]
        self._watcher = subprocess.Popen(watch, stdin=pipe, stderr=subprocess.DEVNULL)
        self._tasks: queue.Queue[tuple[bytes, Future[Any]] | None] = queue.Queue()
        self._deadline = math.inf
        self._is_overdue = False
        threading.Thread(target=self._converse, args=(function,), daemon=True).start()
        threading.Thread(target=self._enforce_limits, daemon=True).start()

    def submit(self, task: object) -> Future[Any]:
        """Start a task."""
        future: Future[Any] = Future()
        self._tasks.put((pack(task), future))
        return future

    def close(self) -> None:
        """End the process at once."""
        self._tasks.put(None)
        self._process.kill()
        self._wait()

    def _wait(self) -> int:
        with self._watcher:  # It goes first, since another process may get the worker's number afterwards.
            self._watcher.kill()
        return self._process.wait()

    def _enforce_limits(self) -> None:
        while self._process.returncode is None:
            if time.monotonic() > self._deadline:
                self._is_overdue = True
                self._process.kill()
            time.sleep(_POLL_SECONDS)

    def _converse(self, function: bytes) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError), self._process.stdin as to_worker, self._process.stdout as from_worker:
            _write(to_worker, function)
            for task, future in iter(self._tasks.get, None):
                _write(to_worker, task)
                try:
                    future.set_result(self._result(from_worker))
                except Exception as error:
                    future.set_exception(error)

    def _result(self, stream: IO[bytes]) -> Any:
        """Follow one task's messages to its end."""
        make_error = None
        step = -1
        limit = math.inf
        compilations = 0  # that are under way, one within the other
        for message in iter(partial(_read, stream), None):
            match message:
                case "step", step, limit:
                    self._deadline = time.monotonic() + limit
                case "compiling", change:
                    compilations += change
                    self._deadline = time.monotonic() + limit + (_COMPILE_SECONDS if compilations else 0)
                case "announcement", make_error:
                    step = -1
                    limit = self._deadline = math.inf
                case "reply", reply:
                    self._deadline = math.inf
                    return outcome(reply)
        ending = f"process ended with exit status {self._wait()}"
        if make_error is None:
            raise WorkerError(f"a worker {ending}")
        cause = f"it made no move within {limit:g} seconds" if self._is_overdue else f"its {ending}"
        raise pickle.loads(make_error)(step, cause)


def serve() -> None:
    """Be a worker: read a function, then tasks, until the parent is gone."""
    global _to_parent
    from_parent = os.fdopen(os.dup(0), "rb")
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What an agent prints must not mix with the replies.
    sys.stdout = sys.stderr
    function = _read(from_parent)
    for task in iter(partial(_read, from_parent), None):
        _write(_to_parent, ("reply", attempt(call_packed, function, task)))


def announce(make_error: Callable[[int, str], Exception] | None) -> None:
    """In a worker, tell the parent what to raise if the coming steps hang or crash; None once they are over.

    `make_error` gets the step's number, or -1 if that is unknown, and the cause.
    """
    if _to_parent is not None:
        _write(_to_parent, ("announcement", make_error and pickle.dumps(make_error)))


def begin_step(step: int, seconds: float) -> None:
    """In a worker, have the parent end this process unless the next step or announcement comes within `seconds`."""
    if _to_parent is not None:
        _report_compiling(_to_parent)
        _write(_to_parent, ("step", step, seconds))


@cache
def _report_compiling(to_parent: IO[bytes]) -> None:
    if has_numba():
        from numba.core import event

        class Reporter(event.Listener):
            def on_start(self, _: object) -> None:
                _write(to_parent, ("compiling", +1))

            def on_end(self, _: object) -> None:
                _write(to_parent, ("compiling", -1))

        event.register("numba:compiler_lock", Reporter())  # type: ignore[no-untyped-call]


def call_packed(function: bytes, task: bytes) -> Any:
    """Call a packed function on a packed task."""
    return _loaded(function)(pickle.loads(task))


@lru_cache(maxsize=1)
def _loaded(function: bytes) -> Any:
    """Unpickle a worker's function, and hold the libraries that this loaded to one thread."""
    import threadpoolctl

    loaded = pickle.loads(function)
    threadpoolctl.threadpool_limits(1)
    return loaded


def attempt(work: Callable[..., object], *arguments: object) -> bytes:
    """Return a packed reply with what a call returned or raised, for `outcome` to read in another process."""
    try:
        return pack((work(*arguments), None))
    except Exception as error:
        _loaded.cache_clear()  # The next task gets a function that no failure has touched.
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        try:
            return pack((None, error))
        except Exception:
            return pack((None, WorkerError(f"a task failed: {error!r}")))


def outcome(reply: bytes) -> Any:
    """Return or raise what the call in an `attempt` did."""
    try:
        result, error = pickle.loads(reply)
    except Exception as cause:
        raise WorkerError(f"cannot read a worker's reply: {cause!r}") from None
    if error is not None:
        raise error
    return result


def _write(stream: IO[bytes], message: object) -> None:
    with suppress(OSError):  # If the other side is gone, the next `_read` says so.
        stream.write(pickle.dumps(message))
        stream.flush()


def _read(stream: IO[bytes]) -> Any:
    """Return the next message, or None once the other side is gone."""
    with suppress(EOFError, pickle.UnpicklingError):
        return pickle.load(stream)
