"""The processes that share one run, over `torch.distributed`: local workers, or the ranks that `torchrun` starts.

Rank 0 leads. It alone reads and writes the run's folder, so the others need no shared disk.
"""

import atexit
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar
from unittest.mock import patch

import psutil
from torch import Tensor, distributed

from fatfish_agents.runs.processes import WorkerError
from fatfish_agents.runs.workers import start_tasks
from fatfish_env.errors import ArgumentError

Thing = TypeVar("Thing")

_FileStore = distributed.FileStore  # type: ignore[attr-defined]
_POLL_SECONDS = 0.02
_LAST_WORD_SECONDS = 5


class Team:
    """One process's part in a team. Every member must make the same calls in the same order.

    Args:
        group: The gloo process group, or None for a process that trains alone.
    """

    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.rank: int = 0 if group is None else group.rank()
        self.size: int = 1 if group is None else group.size()

    def own_core(self) -> AbstractContextManager[object]:
        """Keep the engine to one thread, if there are other members. They may need the other cores."""
        return patch.dict(os.environ, {"FATFISH_THREADS": "1"} if self.size > 1 else {})

    def gather(self, own: Thing) -> list[Thing]:
        """Return what each member passed, by rank."""
        gathered = [own] * self.size
        self._exchange(distributed.all_gather_object, gathered, own)
        return gathered

    def from_leader(self, thing: Thing) -> Thing:
        """Return what the leader passed."""
        holder = [thing]
        self._exchange(distributed.broadcast_object_list, holder, src=0)
        return holder[0]

    def mean(self, tensor: Tensor) -> Tensor:
        """Return the mean of the members' tensors, which is the same to the last bit for all."""
        total = tensor.cpu()
        self._exchange(distributed.all_reduce, total)
        return total.to(tensor.device) / self.size

    def copy_from_leader(self, tensors: list[Tensor]) -> None:
        """Overwrite each tensor with the leader's."""
        if self.size > 1 and tensors:
            for own, leaders in zip(tensors, self.from_leader([each.cpu() for each in tensors]), strict=True):
                own.copy_(leaders)

    def _exchange(self, collective: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        if self._group is not None:
            try:
                collective(*arguments, **keywords, group=self._group)
            except RuntimeError as cause:
                raise WorkerError(
                    f"rank {self.rank} lost another of the run's {self.size} workers, so training stopped: "
                    "continue from the last checkpoint with --resume"
                ) from cause


def launched_size() -> int:
    """Return how many processes a launcher such as `torchrun` has started for this program, or 1."""
    is_launched = all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"))
    return int(os.environ["WORLD_SIZE"]) if is_launched else 1


@cache
def launched_team() -> Team:
    """Join the launcher's processes, for the rest of the program."""
    if distributed.is_initialized():
        return Team(distributed.new_group(backend="gloo"))
    try:
        distributed.init_process_group("gloo")
    except (RuntimeError, ValueError) as cause:
        raise WorkerError(f"cannot join the other ranks: {cause}") from cause
    atexit.register(distributed.destroy_process_group)
    return Team(distributed.group.WORLD)


@contextmanager
def local_team(size: int, follow: Callable[[Team], object]) -> Iterator[Team]:
    """Lead a team on this machine. The other members are new processes that call `follow`, and end with the block."""
    if size == 1:
        yield Team()
        return
    if distributed.is_initialized():
        raise ArgumentError("this program already has a torch.distributed process group, so it cannot start workers")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, "rendezvous")
        with start_tasks(partial(_be_worker, path, size, follow), range(1, size)) as workers:
            store = _FileStore(path, size)
            # Joining would wait for half an hour for a worker that has failed to start.
            while not store.check([f"ready {rank}" for rank in range(1, size)]):
                for worker in wait(workers, _POLL_SECONDS).done:
                    worker.result()
            with _joined(store, 0, size) as team:
                try:
                    yield team
                except WorkerError:
                    _raise_own_error(workers)
                    raise


def _be_worker(path: str, size: int, follow: Callable[[Team], object], rank: int) -> None:
    store = _FileStore(path, size)
    store.set(f"ready {rank}", "")
    with _joined(store, rank, size) as team:
        follow(team)


@contextmanager
def _joined(store: Any, rank: int, size: int) -> Iterator[Team]:
    """Join a team on the loopback interface. By itself gloo would listen on that of the host's name."""
    interfaces = psutil.net_if_addrs().items()
    loopback = next(
        name for name, addresses in interfaces for each in addresses if each[:2] == (socket.AF_INET, "127.0.0.1")
    )
    with patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback):
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
    team = Team(distributed.group.WORLD)
    try:
        yield team
    finally:
        team._group = None  # The sockets close with the last reference, and only then do the others notice.
        distributed.destroy_process_group()


def _raise_own_error(workers: list[Future[Any]]) -> None:
    """If a worker left because of an error of its own, such as an opponent's failure, raise that."""
    for worker in wait(workers, _LAST_WORD_SECONDS, FIRST_COMPLETED).done:
        with suppress(WorkerError):
            worker.result()
