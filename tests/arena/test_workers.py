import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
from numba.core import compiler_lock

from fatfish_agents import AgentFailure, match
from fatfish_agents.runs.processes import WorkerError
from fatfish_agents.runs.workers import run_tasks, start_tasks
from fatfish_env import FatFishError, Game, Mixture

NOISY = """
import threading
import numpy as np

class Noisy:
    def __init__(self, lock=False):
        self.lock = threading.Lock() if lock else None  # which cannot be pickled
        self.reported_counts = {"moves": 0}

    def act(self, view, rng):
        print("thinking")
        self.reported_counts["moves"] += len(view)
        return (rng.random((len(view), 13)) * view.action_mask()).argmax(1)
"""


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def test_results_and_records_are_the_same_for_any_number_of_workers(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY, "ascii")
    agents = (f"{tmp_path / 'noisy.py'}:Noisy", f"{tmp_path / 'noisy.py'}:Noisy?lock=true")
    options = {"players": 2, "until_precision": 0.12, "block_size": 10, "progress": False}
    alone, shared = (match(*agents, workers=count, record=tmp_path / str(count), **options) for count in (1, 2))
    assert shared.reported_counts == {"moves": shared.moves}
    assert alone == shared and alone.deals >= 30
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_tasks_run_on_one_thread_each_and_their_errors_come_back():
    def task(number):
        import threadpoolctl

        threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return 6 // number, os.environ["FATFISH_THREADS"] + os.environ["VECLIB_MAXIMUM_THREADS"], threads, os.getpid()

    results = run_tasks(task, [1, 2, 0], isolate=True)
    assert next(results)[1][:3] == (6, "11", {1})
    index, (quotient, _, _, process) = next(results)
    assert (index, quotient) == (1, 3) and process != os.getpid()
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_worker_that_dies_is_reported():
    with pytest.raises(WorkerError, match="exit status 5"):
        list(run_tasks(os._exit, [5], workers=2))


def test_a_worker_in_a_long_call_ends_with_its_terminated_parent():
    """The script has no guard against being run again, and its task holds the interpreter lock."""
    script = (
        "from fatfish_agents.runs.workers import run_tasks; "
        "list(run_tasks(lambda _: (print('busy', flush=True), sum(range(10**15))), [0], isolate=True))"
    )
    with psutil.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline().strip() == b"busy"
        children = parent.children()
        parent.terminate()
    deadline = time.monotonic() + 20
    while (alive := [child for child in children if is_alive(child)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    for child in alive:
        child.kill()
    assert children and not alive


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_started_tasks_run_meanwhile_and_end_with_the_block():
    with start_tasks(time.sleep, [0, 10**6]) as (quick, endless):
        assert quick.result() is None and not endless.done()
    assert isinstance(endless.exception(), WorkerError)


def test_a_hang_that_holds_the_interpreter_lock_stops_a_match_with_one_worker():
    def sticking(observation, mask, calls=[]):  # noqa: B006
        calls.append(0)
        if len(calls) > 150 and mask[12]:
            with compiler_lock.global_compiler_lock:  # The time for compiling ends with it.
                pass
            sum(range(10**15))
        return mask.argmax()

    began = time.monotonic()
    with pytest.raises(AgentFailure, match=r"sticking failed: it made no move within 0\.5 seconds") as caught:
        match(sticking, players=2, deals=50, block_size=3, move_timeout=0.5, progress=False)
    assert time.monotonic() - began < 100
    assert 12 in Game.from_text(caught.value.position).legal_actions()
    plain = match(lambda _, mask: mask.argmax(), players=2, deals=caught.value.partial.deals, block_size=3)
    assert caught.value.partial.margin == plain.margin


def test_compiling_does_not_count_as_a_hang_even_in_a_late_move_of_a_mixtures_member():
    def compiling(observation, mask, calls=[]):  # noqa: B006
        calls.append(0)
        if len(calls) == 5:
            with compiler_lock.global_compiler_lock:  # which Numba holds whenever it compiles
                time.sleep(0.8)
        return mask.argmax()

    mixture = Mixture([compiling, "heuristic"])
    assert match(mixture, players=2, deals=4, block_size=4, move_timeout=0.5, progress=False).deals == 4


def test_an_agent_that_takes_its_process_down_is_named():
    with pytest.raises(AgentFailure, match="<lambda> failed: its process ended with exit status 7") as caught:
        match(lambda observation, mask: os._exit(7), deals=1, workers=2, progress=False)
    assert not Game.from_text(caught.value.position).done


def test_an_object_that_cannot_travel_is_refused_with_advice():
    lock = threading.Lock()
    with pytest.raises(FatFishError, match=r"cannot be sent to another process.*file\.py:attribute"):
        match(lambda observation, mask: lock, workers=2, progress=False)
