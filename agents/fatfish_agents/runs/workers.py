"""One function over many tasks: here, in local processes, or on a Ray cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

from fatfish_agents.runs.processes import Worker, pack
from fatfish_env.errors import ArgumentError
from fatfish_env.utils.checks import whole_number

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_WORKERS = 1024


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    workers: int = 1,
    ray: str | None = None,
    gpus: float = 0,
    isolate: bool = False,
) -> Generator[tuple[int, Result], None, None]:
    """Yield ``(index, function(task))`` for each task, as they finish.

    Tasks are drawn only as they are needed. The first error is raised here; that, or closing the generator, stops the
    local workers. Each worker gets the function once, by cloudpickle, and computes on one thread.

    Args:
        function: Takes one task.
        tasks: Its arguments.
        workers: How many local processes. With 1 the tasks run in this process, in order.
        ray: The address of a Ray cluster to use instead, or ``"local"`` to start one on this machine.
        gpus: How many GPUs each task asks Ray for; a fraction lets tasks share one. Local processes see all GPUs.
        isolate: Run in a process that can be stopped even with one worker, so that `begin_step` holds.
    """
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if ray is not None:
        if workers > 1:
            raise ArgumentError("give either workers or a Ray address: Ray uses all the cores of its cluster")
        from fatfish_agents.runs.cluster import run_on_ray

        return run_on_ray(pack(function), tasks, ray, gpus, isolate)
    if workers == 1 and not isolate:
        return ((index, function(task)) for index, task in enumerate(tasks))
    return _run_in_processes(pack(function), tasks, workers)


@contextmanager
def start_tasks(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[list[Future[Result]]]:
    """Start one local process for each task and yield their futures at once. The processes end with the block."""
    packed = pack(function)
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Worker(packed))).submit(task) for task in tasks]


def _run_in_processes(function: bytes, tasks: Iterable[Any], workers: int) -> Generator[tuple[int, Any], None, None]:
    waiting = enumerate(tasks)
    running: dict[Future[Any], tuple[Worker, int]] = {}
    with ExitStack() as stack:
        for index, task in islice(waiting, workers):
            worker = stack.enter_context(closing(Worker(function)))
            running[worker.submit(task)] = worker, index
        while running:
            finished = wait(running, 0.1, FIRST_COMPLETED).done  # On Windows, Ctrl-C cannot end an endless wait.
            for future in sorted(finished, key=lambda future: future.exception() is not None):  # keep what succeeded
                result = future.result()
                worker, index = running.pop(future)
                for next_index, task in islice(waiting, 1):
                    running[worker.submit(task)] = worker, next_index
                yield index, result
