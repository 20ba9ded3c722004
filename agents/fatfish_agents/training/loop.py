"""One run, from top to bottom. Every worker runs the loop, and the leader keeps the record."""

import math
import pickle
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from fatfish_agents.exact.tree import AllDeals
from fatfish_agents.networks.module_agent import one_torch_thread
from fatfish_agents.networks.player import Weights
from fatfish_agents.runs.cluster import temporary_environ
from fatfish_agents.runs.folder import RunFolder
from fatfish_agents.runs.processes import pack
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.training.config import EXACT, LEARNERS, PAST, SELF, Config
from fatfish_agents.training.curves import (
    TrainingResult,
    evaluate,
    measure,
    measure_exactly,
    remove_evaluation,
    write_results,
)
from fatfish_agents.training.group import ProcessGroup, leading
from fatfish_agents.training.league import opponent_shares
from fatfish_agents.training.run import Run
from fatfish_agents.training.state import STATE, State, load_state, save_state
from fatfish_env import Agent, Games
from fatfish_env.contracts import has_memory
from fatfish_env.errors import ArgumentError, error_context, escaped, shown
from fatfish_env.players.agent import ask

SNAPSHOTS = 16
"""How many snapshots a run takes, evenly over its budget, and how many it keeps."""
CHECKPOINT_SECONDS = 15
DEALS_PER_ITERATION = 2**24


@dataclass(frozen=True)
class Iteration:
    """What one worker is told for one round of play and updates.

    Attributes:
        progress: The share of the budget that is spent, from 0 to 1.
        steps_left: The most steps that this worker may still learn from; infinite under a budget of minutes.
        first_deal: From this id on, `DEALS_PER_ITERATION` deals of the stream "train" are this iteration's alone.
        rng: The source of all chance. It depends only on the seed and the iteration, so a resume repeats a run.
        snapshots: The learner's earlier weights, oldest first, if its settings name `past`.
    """

    progress: float
    steps_left: float
    first_deal: int
    rng: np.random.Generator
    snapshots: list[Weights]


class Learner(Protocol):
    """An algorithm, as the loop drives it. Each worker has one, and all must keep the same weights."""

    def __init__(self, run: Run, group: ProcessGroup) -> None:
        """Make the network and the optimiser. The first weights follow ``run.config.seed``."""

    def dry_run(self) -> None:
        """Learn a little at each table, to compile and to refuse what cannot work. This learner is then discarded."""

    def iterate(self, iteration: Iteration) -> tuple[int, dict[str, float]]:
        """Play and learn. Return how many steps this worker learned from, and statistics for the learning curve."""

    def weights(self) -> Weights:
        """Return a copy of the network's arrays. It is called after every iteration."""

    def optimiser_state(self) -> dict[str, Weights]:
        """Return, for each parameter by its name, the arrays that the optimiser keeps."""

    def restore(self, state: State) -> None:
        """Take over the weights and the optimiser's arrays of a stored state."""

    def agent(self, weights: Weights, sampling: bool = False) -> Agent:
        """Return the agent of a checkpoint with these weights, or with `sampling` one that draws from its policy."""

    def save_checkpoint(self, weights: Weights) -> None:
        """Write the checkpoint with these weights into the run's folder."""


class Point(NamedTuple):
    """A row of the learning curve, and the weights that it measured."""

    metrics: dict[str, float]
    weights: Weights


def run_training(run: Run, after_save: Callable[[], object] = lambda: None) -> TrainingResult:
    """Train one run and evaluate it, as the leader of its workers."""
    folder = RunFolder(run.folder, "run")
    packed = packed_run(replace(run, callback=None)) if run.config.workers > 1 else b""
    dry_run(run)
    with _one_thread(), leading(run.config.workers, worker_loop) as group:
        group.broadcast(packed)
        group.barrier()  # Every worker has passed its own dry run.
        with folder.claimed():
            if not run.resume:
                folder.refuse_used()  # Another run may have begun and ended here meanwhile.
            state = group.broadcast(load_state(run.folder))
            learner = _restored_learner(run, state, group)
            run.save_config()
            if run.progress:
                print(f"Training in {escaped(str(run.folder))}; after Ctrl-C, continue with --resume", file=sys.stderr)
            with progress_bar("Training", run.progress) as show, _tensorboard(run, state) as board:
                recorder = _Recorder(run, learner, state, show, board, after_save, saved_at=state.seconds)
                _train(run, learner, state, group, recorder)

            # All outputs are written again, since a crash or another program may have left one out of date.
            learner.save_checkpoint(state.weights)
            evaluation = evaluate(run, learner.agent(state.weights), state.steps)
            result = TrainingResult(run.folder, pd.DataFrame(state.metrics), evaluation)
            write_results(result, run.config)
            after_save()
            return group.broadcast(result)


def worker_loop(group: ProcessGroup, device: str | None = None) -> Any:
    """Take part in the run that the group's leader sends, by default on the same device, and return its result."""
    run: Run = pickle.loads(group.broadcast(b""))
    run = replace(run, device=device or run.device)
    dry_run(run)
    group.barrier()
    with _one_thread():
        state = group.broadcast(State())
        _train(run, _restored_learner(run, state, group), state, group, recorder=None)
    return group.broadcast(None)


def _train(run: Run, learner: Learner, state: State, group: ProcessGroup, recorder: "_Recorder | None") -> None:
    """Advance the state until the budget is spent or the callback says stop."""
    config = run.config
    needs_snapshots = PAST in (*opponent_shares(config.opponents or SELF), config.active_magnet)
    if config.active_magnet == PAST and not state.snapshots:
        state.snapshots = [state.weights]
    own_core = temporary_environ(FATFISH_THREADS="1") if group.size > 1 else nullcontext()
    group.barrier()
    started = time.perf_counter() - state.seconds

    with own_core, _deferred_interrupt() as interrupt:
        while (progress := config.progress(state.steps, state.seconds)) < 1:
            earlier = replace(state)
            number = state.rollouts + group.rank
            steps_left = max((config.steps - state.steps + group.rank) // group.size, 2) if config.steps else math.inf
            rng = np.random.default_rng([config.seed, number])
            iteration = Iteration(progress, steps_left, number * DEALS_PER_ITERATION, rng, state.snapshots)
            own_steps, statistics = learner.iterate(iteration)

            reports = group.gather((own_steps, time.perf_counter() - started, interrupt.is_set()))
            steps, clocks, interrupts = zip(*reports, strict=True)
            state.steps += sum(steps)
            state.rollouts += group.size
            state.seconds = clocks[0]
            state.weights = learner.weights()
            _refuse_divergence(run, earlier, state)
            if needs_snapshots and _passed_marks(config, earlier, state, SNAPSHOTS):
                state.snapshots = [*state.snapshots, state.weights][-SNAPSHOTS:]

            points = _new_points(run, learner, earlier, state, group)
            state.metrics += [point.metrics | statistics for point in points]
            if points and config.curve_opponent == EXACT:  # Its time would leave little of the budget.
                started = time.perf_counter() - state.seconds
            goes_on = recorder is None or recorder.record([point.weights for point in points], any(interrupts))
            if any(interrupts):
                raise KeyboardInterrupt
            if points and not group.broadcast(goes_on):
                return


def _passed_marks(config: Config, earlier: State, state: State, marks: int) -> range:
    """Cut the budget into equal parts, and return the numbers of those that ended between two states."""
    before, after = (config.parts_spent(each.steps, each.seconds, marks) for each in (earlier, state))
    return range(before + 1, after + 1)


def _new_points(run: Run, learner: Learner, earlier: State, state: State, group: ProcessGroup) -> list[Point]:
    """Measure the points of the curve that the last iteration passed.

    A budget of steps puts them at the same steps for every seed. One that falls inside an iteration gets the weights
    that played that step, so measuring never changes the training, and never credits steps that came later.
    """
    config = run.config
    marks = _passed_marks(config, earlier, state, config.points)
    if config.steps:
        due = sorted({-(-mark * config.steps // config.points) for mark in marks})
    else:
        due = [state.steps] if marks else []
    end = min(state.steps, config.steps or state.steps)
    inside = [steps for steps in due if steps < end]

    points = []
    for listed, weights in ((inside, earlier.weights), (due[len(inside) :], state.weights)):
        if not listed:
            continue
        if config.curve_opponent != EXACT:
            new_steps = listed[-1] - (state.metrics[-1]["steps"] if state.metrics else 0)
            figures = measure(run, learner.agent(weights), new_steps, group)
        else:
            agents = learner.agent(weights, sampling=True), learner.agent(weights)
            figures = group.broadcast({} if group.rank else measure_exactly(config, *agents))
        for steps in listed:
            seconds = float(np.interp(steps, (earlier.steps, end), (earlier.seconds, state.seconds)))
            points.append(Point({"steps": steps, "seconds": round(seconds, 2)} | figures, weights))
    return points


def _refuse_divergence(run: Run, earlier: State, state: State) -> None:
    """Stop at NaN or infinity in the weights, except where a module has always kept it, as in an attention mask."""
    for name, array in state.weights.items():
        if not np.isfinite(array).all() and not np.array_equal(array, earlier.weights.get(name, 0)):
            raise ArgumentError(
                f"the network diverged to NaN weights in {name} within {state.steps:,} steps: "
                f"lower the learning rate; the last checkpoint in {run.folder} is untouched"
            )


@dataclass
class _Recorder:
    """The leader's part of the loop: the folder, TensorBoard, the progress bar and the user's callback."""

    run: Run
    learner: Learner
    state: State
    show: Callable[[float, str], None]
    board: SummaryWriter
    after_save: Callable[[], object]
    saved_at: float

    def record(self, measured: list[Weights], is_interrupted: bool) -> bool:
        """Take note of an iteration and of the weights of its new points. Return whether the run is to go on."""
        config = self.run.config
        state = self.state
        self.show(config.progress(state.steps, state.seconds), self._status())
        points = state.metrics[len(state.metrics) - len(measured) :]
        for point in points:
            for name in point.keys() - {"steps", "seconds"}:
                self.board.add_scalar(name, point[name], point["steps"])
        if points or is_interrupted or state.seconds - self.saved_at > CHECKPOINT_SECONDS:
            self._save(checkpoint=measured[-1] if measured and not is_interrupted else state.weights)
        if self.run.callback is not None:
            for point, weights in zip(points, measured, strict=True):
                answer = self.run.callback(point | {"seed": config.seed}, self.learner.agent(weights))
                if answer is False or answer is np.False_:
                    return False
        return True

    def _status(self) -> str:
        state = self.state
        speed = f"{state.steps:,} steps, {state.steps / state.seconds:,.0f}/s"
        if not state.metrics:
            return speed
        if (opponent := self.run.config.curve_opponent) == EXACT:
            return f"{speed}, exploitability {state.metrics[-1]['exploitability']:.4f}"
        return f"{speed}, wins {state.metrics[-1]['win_rate']:.0%} against {escaped(opponent)}"

    def _save(self, checkpoint: Weights) -> None:
        """Write the state, the checkpoint and the metrics."""
        remove_evaluation(self.run.folder)
        self.state.optimiser = self.learner.optimiser_state()
        save_state(self.run.folder, self.state)
        self.learner.save_checkpoint(checkpoint)
        write_results(TrainingResult(self.run.folder, pd.DataFrame(self.state.metrics), pd.DataFrame()))
        self.board.flush()
        self.saved_at = self.state.seconds
        self.after_save()


def _tensorboard(run: Run, state: State) -> SummaryWriter:
    """Open the run's TensorBoard log, and give it the hyperparameters."""
    board = SummaryWriter(run.folder / "tensorboard", purge_step=state.steps + 1)
    rules = run.config.distinct_rules
    settings = {"players": [table.players for table in rules], "licences": [table.licence_count for table in rules]}
    values: dict[str, Any] = {}
    for name, value in (settings | run.config.settings).items():
        if isinstance(value, tuple):  # a schedule
            values |= {name: value[0], f"{name}_end": value[1]}
        elif isinstance(value, list):
            values[name] = ",".join(map(str, value))
        elif value is not None:
            values[name] = value
    metrics = ["exploitability", "win_rate"] if run.config.curve_opponent == EXACT else ["win_rate", "margin"]
    # `add_hparams` would log these metrics once more, as a run of their own.
    for summary in hparams(values, dict.fromkeys(metrics)):  # type: ignore[no-untyped-call]
        board.file_writer.add_summary(summary)  # type: ignore[attr-defined]
    return board


def dry_run(run: Run) -> None:
    """Try the device, the opponents and the learner before anything is written. That also compiles their kernels."""
    try:
        device = torch.zeros(1, device=run.device).device
        if device.type == "cuda":
            torch.cuda.set_device(device)
        torch.zeros(1, device=device).cpu()
    except Exception as cause:  # torch raises a different error for each kind of device
        raise ArgumentError(f"cannot train on device {shown(run.device)}: {str(cause).splitlines()[0]}") from None
    config = run.config
    opponents = [run.agents[name] for name in opponent_shares(config.opponents or SELF) if name in run.agents]
    with _one_thread():
        for rules in config.distinct_rules:
            if config.curve_opponent == EXACT:
                AllDeals(rules, keeps_trees=False)  # refuses a game that is too large
            view = Games(rules, 1, seed=0, licence_block=config.licence_block).view()
            for agent in opponents:
                if not has_memory(agent):
                    ask(agent, view, np.random.default_rng(0))
        learner = _restored_learner(run, State(), ProcessGroup())
        learner.dry_run()
        if config.curve_opponent != EXACT:
            measure(run, learner.agent(learner.weights()), 0, ProcessGroup())


def packed_run(run: Run) -> bytes:
    """Return a run for another process, or say which part cannot go there."""
    parts = {f"policy {run.config.policy}": run.architecture, "the callback": run.callback}
    for name, part in (parts | {f"agent {name}": agent for name, agent in run.agents.items()}).items():
        try:
            pack(part)
        except Exception as cause:
            raise ArgumentError(f"{escaped(name)} cannot be sent to a worker: {cause!r}") from cause
    return pack(run)


def _restored_learner(run: Run, state: State, group: ProcessGroup) -> Learner:
    """Return a learner with the state's weights. A state that has none gets the learner's first ones."""
    learner: Learner = pkgutil.resolve_name(LEARNERS[run.config.algorithm])(run, group)
    if state.weights:
        with error_context(f"{run.folder / STATE} does not fit the run's network"):
            learner.restore(state)
    state.weights = learner.weights()
    return learner


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep torch and BLAS to one thread. More gain little on so small a network, and they change how sums round."""
    with one_torch_thread(), threadpool_limits(1, "blas"):
        yield


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that it cannot land in the middle of an update. A second one stops."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        yield interrupted
        return

    def note(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    usual = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
