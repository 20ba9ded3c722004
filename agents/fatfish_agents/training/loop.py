"""The training loop of one run, from top to bottom. Every member of a team runs it, and the leader keeps the record."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from torch.utils.tensorboard import SummaryWriter

from fatfish_agents.training import run_folder
from fatfish_agents.training.curves import measure
from fatfish_agents.training.league import SNAPSHOTS
from fatfish_agents.training.learner import SelfPlayPPO
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.settings import EXACT
from fatfish_agents.training.state import State, save_state
from fatfish_env.errors import ArgumentError

POINTS = 20
"""How many points the learning curve gets over the budget."""
CHECKPOINT_SECONDS = 15
_STEPS_PER_CURVE_GAME = 300
"""Keeps the learning curve at a few percent of the training time."""
_CURVE_GAMES = (200, 20_000)
"""The fewest and the most games of a point."""


class Recorder:
    """The leader's part of the loop: the folder, TensorBoard, the progress bar and the user's callback."""

    def __init__(self, plan: Plan, state: State, show: Callable[[float, str], None]) -> None:
        self._plan, self._state, self._show, self._saved_at = plan, state, show, state.counters.seconds
        self.board = SummaryWriter(plan.folder / "tensorboard", purge_step=state.counters.steps + 1)

    def record(self, learner: SelfPlayPPO, has_new_point: bool, is_interrupted: bool) -> bool:
        """Take note of a rollout, and return whether the run is to go on."""
        plan, state = self._plan, self._state
        counters, point = state.counters, state.metrics[-1]
        speed = f"{counters.steps:,} steps, {counters.steps / counters.seconds:,.0f}/s"
        strength = f"wins {point['win_rate']:.0%} against {plan.settings.curve_opponent}"
        if plan.settings.curve_opponent == EXACT:
            strength = f"exploitability {point['exploitability']:.4f}"
        self._show(plan.settings.progress(counters.steps, counters.seconds), f"{speed}, {strength}")
        if has_new_point or is_interrupted or counters.seconds - self._saved_at > CHECKPOINT_SECONDS:
            state.optimiser, self._saved_at = learner.optimiser_state(), counters.seconds
            _save(plan, state)
        if not has_new_point:
            return True
        for name in point.keys() - {"steps", "seconds"}:
            self.board.add_scalar(name, point[name], counters.steps)
        if plan.callback is None:
            return True
        answer = plan.callback(point | {"seed": plan.settings.seed}, plan.agent(state.weights))
        return answer is not False and answer is not np.False_


def _save(plan: Plan, state: State) -> None:
    """Write a state, its checkpoint and its metrics. An evaluation of earlier weights goes first."""
    run_folder.save_table(plan.folder / run_folder.EVALUATION, pd.DataFrame())
    save_state(plan.folder, state)
    plan.save_checkpoint(state.weights)
    run_folder.save_table(plan.folder / run_folder.METRICS, pd.DataFrame(state.metrics))


def run_loop(learner: SelfPlayPPO, state: State, recorder: Recorder | None) -> None:
    """Advance the state until the budget is spent or the callback says stop."""
    plan, team, counters = learner.plan, learner.team, state.counters
    progress = plan.settings.progress(counters.steps, counters.seconds)
    team.gather(None)  # The clock starts once all are ready.
    started, goes_on = time.perf_counter() - counters.seconds, True

    with team.own_core(), _deferred_interrupt() as interrupt:
        while progress < 1 and goes_on:
            statistics = learner.advance(state, progress)
            _refuse_divergence(learner, state)
            clocks, interrupts = zip(*team.gather((time.perf_counter() - started, interrupt.is_set())), strict=True)
            counters.seconds = clocks[0]
            before, progress = progress, plan.settings.progress(counters.steps, counters.seconds)

            if int(progress * SNAPSHOTS) > int(before * SNAPSHOTS):
                state.snapshots = [*state.snapshots, state.weights][-SNAPSHOTS:]
            has_new_point = not state.metrics or int(progress * POINTS) > int(before * POINTS)
            if has_new_point:
                _add_point(learner, state, statistics)
                if plan.settings.curve_opponent == EXACT:  # Its time would leave little of the budget.
                    started = time.perf_counter() - counters.seconds
            goes_on = recorder is None or recorder.record(learner, has_new_point, any(interrupts))
            if has_new_point:
                goes_on = team.from_leader(goes_on)
            if any(interrupts):
                raise KeyboardInterrupt


def _add_point(learner: SelfPlayPPO, state: State, statistics: dict[str, float]) -> None:
    counters = state.counters
    new_steps = counters.steps - (state.metrics[-1]["steps"] if state.metrics else 0)
    games = int(np.clip(new_steps // _STEPS_PER_CURVE_GAME, *_CURVE_GAMES))
    figures = measure(learner.plan, state.weights, games, learner.team)
    state.metrics.append({"steps": counters.steps, "seconds": round(counters.seconds, 2)} | figures | statistics)


def _refuse_divergence(learner: SelfPlayPPO, state: State) -> None:
    parameters = (state.weights[name] for name, _ in learner.module.named_parameters() if name in state.weights)
    has_nan = any(np.isnan(array).any() for array in state.weights.values())
    if has_nan or not all(np.isfinite(array).all() for array in parameters):
        raise ArgumentError(
            f"policy {learner.plan.settings.policy} diverged to NaN weights within {state.counters.steps:,} steps: "
            f"lower the learning rate; the last checkpoint in {learner.plan.folder} is untouched"
        )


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
