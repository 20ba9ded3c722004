"""Tasks on a Ray cluster. The function travels through Ray's object store, so the nodes need no shared disk."""

import importlib
import logging
import os
import pickle
import socket
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from fatfish_agents.runs.processes import ONE_THREAD, Worker, WorkerError, attempt, call_packed, outcome, pack
from fatfish_env.errors import ArgumentError, shown

_RETRIES = 5
_CONNECT_SECONDS = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LOCAL_STORE_BYTES = 512 << 20
_isolated: dict[bytes, Worker] = {}
"""In a Ray worker: the process that runs the last function, if that has to be stoppable."""


def run_on_ray(
    function: bytes, tasks: Iterable[Any], address: str, gpus: float, isolate: bool
) -> Generator[tuple[int, Any], None, None]:
    """Yield each task's index and result. Ray runs a task again if its worker dies.

    Tasks that are no longer wanted end with the connection, or else run out. They are not cancelled, since Ray aborts
    the whole program if a task finishes just as it is cancelled.
    """
    with connected(address, with_gpus=gpus > 0) as ray:
        if gpus > (present := ray.cluster_resources().get("GPU", 0)):  # the tasks would wait for ever
            raise WorkerError(f"each task asks for {gpus:g} GPUs, and the Ray cluster has {present:g}")
        shared = ray.put(function)
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES)(_run)
        waiting = enumerate(tasks)
        running: dict[Any, int] = {}
        try:
            while True:
                room = 2 * int(ray.cluster_resources().get("CPU", 1)) + 1 - len(running)
                for index, task in islice(waiting, max(room, 0)):
                    running[remote.remote(shared, pack(task), isolate)] = index
                if not running:
                    return
                for reference in ray.wait(list(running), timeout=1)[0]:
                    yield running.pop(reference), outcome(ray.get(reference))
        except ray.exceptions.RayError as cause:
            raise WorkerError(f"Ray could not run a task: {str(cause).strip().splitlines()[-1]}") from cause


@contextmanager
def connected(address: str, with_gpus: bool = False) -> Iterator[Any]:
    """Yield the `ray` module, connected to `address`. A connection that the program already has is used and kept."""
    try:
        import ray
    except ImportError:
        raise ArgumentError("Ray is not installed: pip install 'fatfish-env[ray]'") from None
    if ray.is_initialized():
        yield ray
        return
    with ExitStack() as stack:
        options: dict[str, Any] = {}
        defaults = {
            "RAY_BACKEND_LOG_LEVEL": "warning",  # or its notices go to standard output
            "RAY_worker_niceness": "0",  # or a busy machine starves its workers
            "PYTHONBREAKPOINT": "",  # Ray sets this to its own debugger, and would leave it so.
        }
        variables = {name: os.environ.get(name, default) for name, default in defaults.items()}
        stack.enter_context(temporary_environ(RAY_USAGE_STATS_ENABLED="0", **variables))
        if address == "local" or (address != "auto" and _reachable_host(address) in _LOOPBACK):
            # Otherwise Ray listens on the machine's outer address, which it finds by a socket aimed at public DNS.
            stack.enter_context(temporary_environ(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
            _replace(stack, "ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False)
        if address == "local":
            # Even with the dashboard and usage statistics off, this server starts and asks the clouds' metadata
            # addresses where it is. Tasks do not need it. Looking for a TPU can ask there too.
            _replace(stack, "ray._private.services", "start_api_server", lambda *_, **__: ("", None))
            options = {"num_gpus": None if with_gpus else 0, "resources": {"TPU": 0}, "include_dashboard": False}
            options["object_store_memory"] = _LOCAL_STORE_BYTES
            # On macOS, since a worker loads NumPy before `_run` begins.
            stack.enter_context(temporary_environ(VECLIB_MAXIMUM_THREADS="1"))
        stack.callback(ray.shutdown)
        try:
            # Ray would copy the workers' output to standard output, among the results.
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as cause:
            raise WorkerError(f"cannot use Ray at {shown(address)}: {cause}") from cause
        yield ray


@contextmanager
def temporary_environ(**variables: str) -> Iterator[None]:
    """Set environment variables for a block. Whatever else changes in the environment meanwhile stays."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _replace(stack: ExitStack, module_name: str, name: str, value: object) -> None:
    """Replace one of Ray's private names until `stack` closes, or refuse to go on if Ray no longer has it."""
    try:
        module = importlib.import_module(module_name)
        stack.callback(setattr, module, name, getattr(module, name))
    except (AttributeError, ImportError):
        raise WorkerError(
            f"this version of Ray has no {module_name}.{name}, so a local instance might probe addresses outside this "
            "machine: install the version that 'fatfish-env[ray]' asks for, or use workers in place of Ray"
        ) from None
    setattr(module, name, value)


def _reachable_host(address: str) -> str:
    """Return an address's host once something listens there. Ray itself would try for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except (ValueError, TypeError):
        host = port = None
    if not host or not port:
        raise ArgumentError(f"a Ray address is HOST:PORT, ray://HOST:PORT, auto or local, not {shown(address)}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as cause:
        raise WorkerError(f"no Ray cluster answers at {address}: {cause}") from None
    return host


def _run(function: bytes, task: bytes, isolate: bool) -> bytes:
    """Run one task in a Ray worker, and return the packed reply."""
    os.environ.update(ONE_THREAD)
    return attempt(_call_isolated if isolate else call_packed, function, task)


def _call_isolated(function: bytes, task: bytes) -> Any:
    worker = _isolated.pop(function, None) or Worker(function)
    while _isolated:
        _isolated.popitem()[1].close()
    try:
        result = worker.submit(pickle.loads(task)).result()
    except BaseException:
        worker.close()
        raise
    _isolated[function] = worker
    return result
