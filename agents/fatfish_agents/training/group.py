"""The processes that share one run, over `torch.distributed`: local workers, or the ranks that `torchrun` starts.

Rank 0 leads. It alone reads and writes the run's folder, so the others need no shared disk.
"""

import atexit
import os
import pickle
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

import psutil
from torch import Tensor, distributed, nn

from fatfish_agents.runs.cluster import temporary_environ
from fatfish_agents.runs.processes import WorkerError, pack
from fatfish_agents.runs.workers import start_tasks
from fatfish_env.errors import ArgumentError

Thing = TypeVar("Thing")

PATIENCE = timedelta(days=20)
"""How long a rank waits for a slow one, as during an evaluation. A rank that has died is noticed at once."""
_POLL_SECONDS = 0.02
_FileStore = distributed.FileStore  # type: ignore[attr-defined]


class ProcessGroup:
    """One process's part in a run, with no `gloo` if it trains alone. All members must make the same calls."""

    def __init__(self, gloo: Any = None) -> None:
        self.gloo = gloo
        self.rank: int = 0 if gloo is None else gloo.rank()
        self.size: int = 1 if gloo is None else gloo.size()

    def gather(self, own: Thing) -> list[Thing]:
        """Return what each member passed, by rank."""
        gathered = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(gathered, own, group=self.gloo)
        return gathered

    def broadcast(self, thing: Thing) -> Thing:
        """Return what the leader passed."""
        holder = [thing]
        if self.size > 1:
            distributed.broadcast_object_list(holder, src=0, group=self.gloo)
        return holder[0]

    def all_reduce(self, values: Tensor) -> None:
        """Replace a contiguous tensor by the sum of all members'. All get the very same bits."""
        if self.size > 1:
            distributed.all_reduce(values, group=self.gloo)

    def barrier(self) -> None:
        """Wait until all members have come this far."""
        self.gather(None)

    def averaging_gradients(self, module: nn.Module) -> nn.Module:
        """Give all members the leader's weights, and return a module whose backward pass averages their gradients."""
        if self.size == 1:
            return module
        # A parameter that no member uses then keeps no gradient, so that weight decay leaves it alone.
        return nn.parallel.DistributedDataParallel(module, process_group=self.gloo, find_unused_parameters=True)

    @contextmanager
    def noticing_loss(self) -> Iterator[None]:
        """Turn the error that gloo raises for a lost member, also if another error wraps it, into advice."""
        try:
            yield
        except Exception as error:
            cause = error.__cause__ or error
            if self.size == 1 or not isinstance(cause, RuntimeError) or "gloo" not in str(cause):
                raise
            raise WorkerError(
                f"rank {self.rank} lost another of the run's {self.size} workers, so training stopped: "
                "continue from the last checkpoint with --resume"
            ) from cause


def launched_size() -> int:
    """Return how many processes a launcher such as `torchrun` has started for this program, or 1."""
    is_launched = all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"))
    return int(os.environ["WORLD_SIZE"]) if is_launched else 1


@cache
def launched_group() -> ProcessGroup:
    """Join the launcher's processes, for the rest of the program."""
    if not distributed.is_initialized():
        try:
            distributed.init_process_group("gloo")
        except (RuntimeError, ValueError) as cause:
            raise WorkerError(f"cannot join the other ranks: {cause}") from cause
        atexit.register(distributed.destroy_process_group)
    return ProcessGroup(distributed.new_group(backend="gloo", timeout=PATIENCE))


@contextmanager
def leading(size: int, worker_loop: Callable[[ProcessGroup], object]) -> Iterator[ProcessGroup]:
    """Lead the launcher's ranks, or else new local processes that call `worker_loop` and end with the block."""
    if size == 1 or launched_size() > 1:
        yield ProcessGroup() if size == 1 else launched_group()
        return
    if distributed.is_initialized():
        raise ArgumentError("this program already has a torch.distributed process group, so it cannot start workers")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, "rendezvous")
        with start_tasks(partial(_be_worker, path, size, worker_loop), range(1, size)) as workers:
            store = _FileStore(path, size)
            # Joining would wait in vain for a worker that has failed to start.
            while not store.check([f"ready {rank}" for rank in range(1, size)]):
                for worker in wait(workers, _POLL_SECONDS).done:
                    worker.result()
            group = _join_locally(store, 0, size)
            try:
                yield group
            except WorkerError:
                if store.check(["error"]):
                    raise pickle.loads(store.get("error")) from None
                raise
            finally:
                distributed.destroy_process_group()


def _be_worker(path: str, size: int, worker_loop: Callable[[ProcessGroup], object], rank: int) -> None:
    store: Any = _FileStore(path, size)
    store.set(f"ready {rank}", "")
    try:
        worker_loop(_join_locally(store, rank, size))
    except BaseException as error:
        try:
            if not isinstance(error, WorkerError):  # The member that was lost has the error to tell.
                store.set("error", pack(error))
        finally:
            os._exit(1)  # Only that is sure to close this member's sockets, on which the others are waiting.


def _join_locally(store: Any, rank: int, size: int) -> ProcessGroup:
    """Join a group on the loopback interface. By itself gloo would listen on that of the host's name."""
    interfaces = psutil.net_if_addrs().items()
    loopback = next(
        name for name, addresses in interfaces for each in addresses if each[:2] == (socket.AF_INET, "127.0.0.1")
    )
    with temporary_environ(GLOO_SOCKET_IFNAME=loopback):
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=PATIENCE)
    return ProcessGroup(distributed.group.WORLD)
