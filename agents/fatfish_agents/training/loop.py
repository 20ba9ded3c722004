"""One run, from top to bottom. Every worker runs the loop, and the leader keeps the record."""

import math
import pickle
import pkgutil
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from fatfish_agents.exact.tree import AllDeals
from fatfish_agents.networks.checkpoint import CheckpointAgent, save_network
from fatfish_agents.networks.module_agent import load_weights, new_probe, one_torch_thread, weights_of
from fatfish_agents.networks.player import Weights
from fatfish_agents.runs.cluster import temporary_environ
from fatfish_agents.runs.folder import RunFolder
from fatfish_agents.runs.processes import pack
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.training import curves
from fatfish_agents.training.config import EXACT, LEARNERS, PAST, Config
from fatfish_agents.training.group import ProcessGroup, leading
from fatfish_agents.training.optimiser import optimiser_arrays, restore_optimiser
from fatfish_agents.training.run import STATE, Run, State, load_state, save_state
from fatfish_env import Games
from fatfish_env.contracts import has_memory
from fatfish_env.errors import ArgumentError, error_context, escaped, shown
from fatfish_env.players.agent import ask

SNAPSHOTS = 16
"""How many snapshots a run takes, evenly over its budget, and how many it keeps."""
CHECKPOINT_SECONDS = 15
DEALS_PER_ITERATION = 2**24

Point = tuple[dict[str, float], Weights]
"""A row of the learning curve, and the weights that it measured."""
Record = Callable[[list[Point], bool], Point | None]
"""Is told an iteration's new points and whether Ctrl-C was pressed. It returns the point at which to stop, if any."""


@dataclass(frozen=True)
class Iteration:
    """What one worker is told for one round of play and updates."""

    progress: float  # the share of the budget that is spent
    steps_left: float  # the most that this worker may still learn from; infinite under a budget of minutes
    first_deal: int  # From this id on, `DEALS_PER_ITERATION` deals of the stream "train" are this iteration's alone.
    rng: np.random.Generator  # It depends only on the seed and the iteration, so a resume repeats a run.
    snapshots: list[Weights]


class Learner(ABC):
    """An algorithm, as the loop drives it. Each worker has one, and all must keep the same weights.

    Its constructor makes the `module`, whose first weights follow the config's seed, and the `optimiser`.
    """

    module: torch.nn.Module
    optimiser: torch.optim.Optimizer

    def __init__(self, run: Run, group: ProcessGroup) -> None:
        self.run = run
        self.config = run.config
        self.group = group

    @abstractmethod
    def dry_run(self) -> None:
        """Learn a little at each table, to compile and to refuse what cannot work. This learner is then discarded."""

    @abstractmethod
    def iterate(self, iteration: Iteration) -> tuple[int, dict[str, float]]:
        """Play and learn. Return how many steps this worker learned from, and statistics for the learning curve."""

    @abstractmethod
    def agent(self, weights: Weights, sampling: bool = False) -> CheckpointAgent:
        """Return the agent of a checkpoint with these weights, or with `sampling` one that draws from its policy."""


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep torch and BLAS to one thread. More gain little on so small a network, and they change how sums round."""
    with one_torch_thread(), threadpool_limits(1, "blas"):
        yield


@_one_thread()
def run_training(run: Run, after_save: Callable[[], object] = lambda: None) -> curves.TrainingResult:
    """Train one run and evaluate it, as the leader of its workers."""
    folder = RunFolder(run.folder, "run")
    packed = packed_run(replace(run, callback=None)) if run.config.workers > 1 else b""
    dry_run(run)
    with leading(run.config.workers, worker_loop) as group, group.noticing_loss():
        group.broadcast(packed)
        group.barrier()  # Every worker has passed its own dry run.
        with folder.claimed():
            if not run.resume:
                folder.refuse_used()  # Another run may have begun and ended here meanwhile.
            state = group.broadcast(load_state(run.folder))
            learner = _restored_learner(run, state, group)
            run.save_config()
            with _recording(learner, state, after_save) as record:
                stop = _train(learner, state, record)

            # A callback that stops the run gets the weights that it judged, even if the iteration went past them.
            last, weights = stop or ({"steps": state.steps}, state.weights)
            metrics = [point for point in state.metrics if point["steps"] <= last["steps"]]
            # All outputs are written again, since a crash or another program may have left one out of date.
            _save_checkpoint(learner, weights)
            evaluation = curves.evaluate(run, learner.agent(weights), int(last["steps"]))
            result = curves.TrainingResult(run.folder, pd.DataFrame(metrics), evaluation)
            curves.write_results(result, run.config)
            after_save()
            return group.broadcast(result)


@_one_thread()
def worker_loop(group: ProcessGroup, device: str | None = None) -> Any:
    """Take part in the run that the group's leader sends, by default on the same device, and return its result."""
    with group.noticing_loss():
        run: Run = pickle.loads(group.broadcast(b""))
        run = replace(run, device=device or run.device)
        dry_run(run)
        group.barrier()
        state = group.broadcast(State())
        _train(_restored_learner(run, state, group), state, record=lambda *_: None)
        return group.broadcast(None)


def _train(learner: Learner, state: State, record: Record) -> Point | None:
    """Advance the state until the budget is spent, or return the point at which the callback says stop."""
    config = learner.config
    group = learner.group
    needs_snapshots = PAST in (*learner.run.shares, config.active_magnet)
    if config.active_magnet == PAST and not state.snapshots:
        state.snapshots = [state.weights]
    own_core = temporary_environ(FATFISH_THREADS="1") if group.size > 1 else nullcontext()
    group.barrier()
    started = time.perf_counter() - state.seconds

    with own_core, _deferred_interrupt() as interrupt:
        while (progress := config.progress(state.steps, state.seconds)) < 1:
            # Each worker plays and learns.
            earlier = replace(state)
            number = state.rollouts + group.rank
            steps_left = math.inf
            if config.steps:
                steps_left = max((config.steps - state.steps + group.rank) // group.size, 2)
            rng = np.random.default_rng([config.seed, number])
            iteration = Iteration(progress, steps_left, number * DEALS_PER_ITERATION, rng, state.snapshots)
            own_steps, statistics = learner.iterate(iteration)

            # All agree on the new state.
            reports = group.gather((own_steps, time.perf_counter() - started, interrupt.is_set()))
            steps, clocks, interrupts = zip(*reports, strict=True)
            state.steps += sum(steps)
            state.rollouts += group.size
            state.seconds = clocks[0]
            state.weights = weights_of(learner.module)
            _refuse_divergence(learner.run, earlier, state)
            if needs_snapshots and _passed_marks(config, earlier, state, SNAPSHOTS):
                state.snapshots = [*state.snapshots, state.weights][-SNAPSHOTS:]

            # All measure the curve, and the leader records it.
            points = [(figures | statistics, weights) for figures, weights in _new_points(learner, earlier, state)]
            state.metrics += [figures for figures, _ in points]
            if points and config.curve_opponent == EXACT:  # Its time would leave little of the budget.
                started = time.perf_counter() - state.seconds
            stop = record(points, any(interrupts))
            if any(interrupts):
                raise KeyboardInterrupt
            if len(points) > 0 and group.broadcast(stop is not None):
                return stop
    return None


def _passed_marks(config: Config, earlier: State, state: State, marks: int) -> range:
    """Cut the budget into equal parts, and return the numbers of those that ended between two states."""
    before, after = (config.parts_spent(each.steps, each.seconds, marks) for each in (earlier, state))
    return range(before + 1, after + 1)


def _new_points(learner: Learner, earlier: State, state: State) -> Iterator[Point]:
    """Measure the points of the curve that the last iteration passed.

    A budget of steps puts them at the same steps for every seed. One that falls inside an iteration gets the weights
    that played that step, so measuring never changes the training, and never credits steps that came later.
    """
    config = learner.config
    marks = _passed_marks(config, earlier, state, config.points)
    if config.steps:
        due = sorted({-(-mark * config.steps // config.points) for mark in marks})  # rounded up
    else:
        due = [state.steps] if marks else []
    end = min(state.steps, config.steps or state.steps)
    inside = [steps for steps in due if steps < end]

    for listed, weights in ((inside, earlier.weights), (due[len(inside) :], state.weights)):
        if not listed:
            continue
        if config.curve_opponent == EXACT:
            agents = learner.agent(weights, sampling=True), learner.agent(weights)
            figures = learner.group.broadcast({} if learner.group.rank else curves.measure_exactly(config, *agents))
        else:
            new_steps = listed[-1] - (state.metrics[-1]["steps"] if state.metrics else 0)
            figures = curves.measure(learner.run, learner.agent(weights), new_steps, learner.group)
        for steps in listed:
            seconds = float(np.interp(steps, (earlier.steps, end), (earlier.seconds, state.seconds)))
            yield {"steps": steps, "seconds": round(seconds, 2)} | figures, weights


def _refuse_divergence(run: Run, earlier: State, state: State) -> None:
    """Stop at NaN or infinity in the weights, except where a module has always kept it, as in an attention mask."""
    for name, array in state.weights.items():
        if not np.isfinite(array).all() and not np.array_equal(array, earlier.weights.get(name, 0)):
            raise ArgumentError(
                f"the network diverged to NaN weights in {name} within {state.steps:,} steps: "
                f"lower the learning rate; the last checkpoint in {run.folder} is untouched"
            )


@contextmanager
def _recording(learner: Learner, state: State, after_save: Callable[[], object]) -> Iterator[Record]:
    """Yield the leader's part of the loop: the progress bar, TensorBoard, the folder and the user's callback."""
    run = learner.run
    saved_at = state.seconds

    def record(points: list[Point], is_interrupted: bool) -> Point | None:
        nonlocal saved_at
        show(run.config.progress(state.steps, state.seconds), _status(run.config, state))
        for figures, _ in points:
            for name in figures.keys() - {"steps", "seconds"}:
                board.add_scalar(name, figures[name], figures["steps"])

        if points or is_interrupted or state.seconds - saved_at > CHECKPOINT_SECONDS:
            curves.remove_evaluation(run.folder)
            state.optimiser = optimiser_arrays(learner.optimiser, learner.module)
            save_state(run.folder, state)
            _save_checkpoint(learner, points[-1][1] if points and not is_interrupted else state.weights)
            curves.write_results(curves.TrainingResult(run.folder, pd.DataFrame(state.metrics), pd.DataFrame()))
            board.flush()
            saved_at = state.seconds
            after_save()

        if run.callback is not None:
            for figures, weights in points:
                answer = run.callback(figures | {"seed": run.config.seed}, learner.agent(weights))
                if answer is False or answer is np.False_:
                    return figures, weights
        return None

    if run.progress:
        print(f"Training in {escaped(str(run.folder))}; after Ctrl-C, continue with --resume", file=sys.stderr)
    with progress_bar("Training", run.progress) as show, _tensorboard(run, state) as board:
        yield record


def _status(config: Config, state: State) -> str:
    speed = f"{state.steps:,} steps, {state.steps / state.seconds:,.0f}/s"
    if not state.metrics:
        return speed
    if config.curve_opponent == EXACT:
        return f"{speed}, exploitability {state.metrics[-1]['exploitability']:.4f}"
    return f"{speed}, wins {state.metrics[-1]['win_rate']:.0%} against {config.curve_opponent}"


def _save_checkpoint(learner: Learner, weights: Weights) -> None:
    """Write the checkpoint with these weights, and for a user's module with the probe that notices an edit."""
    run = learner.run
    agent = learner.agent(weights)
    is_users = run.architecture is not None and not run.architecture.is_shipped
    save_network(replace(agent.network, probe=new_probe(agent, run.config.rules[0]) if is_users else ""), run.folder)


def _tensorboard(run: Run, state: State) -> SummaryWriter:
    """Open the run's TensorBoard log, and give it the hyperparameters."""
    board = SummaryWriter(run.folder / "tensorboard", purge_step=state.steps + 1)
    values: dict[str, Any] = {
        "players": ",".join(str(rules.players) for rules in run.config.distinct_rules),
        "licences": ",".join(str(rules.licence_count) for rules in run.config.distinct_rules),
    }
    for name, value in run.config.settings.items():  # `hparams` leaves out those that are None.
        values |= {name: value[0], f"{name}_end": value[1]} if isinstance(value, tuple) else {name: value}
    metrics = ["exploitability", "win_rate"] if run.config.curve_opponent == EXACT else ["win_rate", "margin"]
    # `add_hparams` would log these metrics once more, as a run of their own.
    for summary in hparams(values, dict.fromkeys(metrics)):  # type: ignore[no-untyped-call]
        board.file_writer.add_summary(summary)  # type: ignore[attr-defined]
    return board


@_one_thread()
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
    for rules in config.distinct_rules:
        if config.curve_opponent == EXACT:
            AllDeals(rules, keeps_trees=False)  # refuses a game that is too large
        view = Games(rules, 1, seed=0, licence_block=config.licence_block).view()
        for name in run.shares:
            if name in run.agents and not has_memory(run.agents[name]):
                ask(run.agents[name], view, np.random.default_rng(0))
    learner = _restored_learner(run, State(), ProcessGroup())
    learner.dry_run()
    if config.curve_opponent != EXACT:
        curves.measure(run, learner.agent(weights_of(learner.module)), 0, ProcessGroup())


def packed_run(run: Run) -> bytes:
    """Return a run for another process, or say which part cannot go there."""
    parts = {f"agent {name}": agent for name, agent in run.agents.items()}
    for name, part in {"the policy": run.architecture, "the callback": run.callback, **parts}.items():
        try:
            pack(part)
        except Exception as cause:
            raise ArgumentError(f"{escaped(name)} cannot be sent to a worker: {cause!r}") from cause
    return pack(run)


def _restored_learner(run: Run, state: State, group: ProcessGroup) -> Learner:
    """Return a learner with the state's weights. A state that has none gets those of `start`, or else new ones."""
    learner: Learner = pkgutil.resolve_name(LEARNERS[run.config.algorithm])(run, group)
    if state.weights:
        with error_context(f"{run.folder / STATE} does not fit the run's network"):
            load_weights(learner.module, state.weights)
            restore_optimiser(learner.optimiser, learner.module, state.optimiser)
    elif run.start is not None:
        with error_context(f"start {shown(run.config.start)} is unlike this run's policy"):
            load_weights(learner.module, run.start)
    state.weights = weights_of(learner.module)
    return learner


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
