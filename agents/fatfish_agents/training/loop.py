"""The training loop of one run, from top to bottom."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from torch.utils.tensorboard import SummaryWriter

from fatfish_agents.arena.intervals import average_interval
from fatfish_agents.arena.matches import match
from fatfish_agents.networks.checkpoint import Network, save_network
from fatfish_agents.networks.player import NetworkAgent
from fatfish_agents.training import run_folder
from fatfish_agents.training.league import SNAPSHOTS, League
from fatfish_agents.training.learner import SelfPlayPPO, one_thread
from fatfish_agents.training.run_folder import Counters, State
from fatfish_env import Games, make_agent
from fatfish_env.errors import ArgumentError

REPORTS = 20
"""How often, over its budget, a run is measured against `greedy`."""
CHECKPOINT_SECONDS = 15
CURVE_SEED = 2**32
"""The deals of the learning curve, which no match with an ordinary seed plays."""
_STEPS_PER_TEST_GAME = 200
"""Keeps the learning curve at a few percent of the training time."""


def run_loop(folder: Path, learner: SelfPlayPPO, league: League, show: Callable[[float, str], None]) -> pd.DataFrame:
    """Train until the budget is spent, from the folder's state if it has one, and return the metrics."""
    settings, policy = learner.settings, learner.policy
    counters = _resume(folder, learner, league) if (folder / run_folder.STATE).exists() else Counters()
    metrics = run_folder.load_metrics(folder, counters.steps)
    progress = settings.progress(counters.steps, counters.seconds)
    _warm_up(policy.snapshot(), learner)
    started, saved = time.perf_counter() - counters.seconds, counters.seconds
    board = SummaryWriter(folder / "tensorboard", purge_step=counters.steps + 1)

    with board, one_thread(), _deferred_interrupt() as interrupted:
        while progress < 1:
            # All chance comes from the seed and the rollout's number, so a resumed run repeats an unbroken one.
            rng = np.random.default_rng([settings.seed, counters.rollouts])
            statistics = learner.learn_from(league.tables(counters.rollouts, rng), progress, rng)
            network = policy.snapshot()
            if not all(np.isfinite(weights).all() for weights in network.weights.values()):
                raise ArgumentError(
                    f"training diverged to NaN weights after {counters.steps:,} steps: lower the learning rate; "
                    f"the last checkpoint in {folder} is untouched"
                )
            counters.steps, counters.rollouts = learner.num_timesteps, counters.rollouts + 1
            counters.seconds = time.perf_counter() - started
            before, progress = progress, settings.progress(counters.steps, counters.seconds)

            if int(progress * SNAPSHOTS) > int(before * SNAPSHOTS):
                league.remember(network)
            reports = not metrics or int(progress * REPORTS) > int(before * REPORTS)
            if reports:
                games = (counters.steps - (metrics[-1]["steps"] if metrics else 0)) // _STEPS_PER_TEST_GAME
                figures = _against_greedy(network, learner, int(np.clip(games, 200, 20_000))) | statistics
                metrics.append({"steps": counters.steps, "seconds": round(counters.seconds, 2)} | figures)
                for name, value in figures.items():
                    board.add_scalar(name, value, counters.steps)
            speed, rate = counters.steps / counters.seconds, metrics[-1]["win_rate"]
            show(progress, f"{counters.steps:,} steps, {speed:,.0f}/s, wins {rate:.0%} against greedy")

            stops = interrupted.is_set()
            if reports or stops or counters.seconds - saved > CHECKPOINT_SECONDS:
                counters.updates, moments = policy.optimiser_state()
                run_folder.save_table(folder / run_folder.METRICS, pd.DataFrame(metrics))
                run_folder.save_state(folder, State(counters, network, moments, league.snapshots))
                saved = counters.seconds
            if stops:
                raise KeyboardInterrupt
    return pd.DataFrame(metrics)


def _resume(folder: Path, learner: SelfPlayPPO, league: League) -> Counters:
    state = run_folder.load_state(folder, learner.policy.snapshot())
    learner.policy.restore(state.network)
    learner.policy.restore_optimiser(state.counters.updates, state.moments)
    learner.num_timesteps, league.snapshots = state.counters.steps, state.snapshots
    save_network(state.network, folder)  # A crash may have come between the state and the checkpoint.
    return state.counters


def _warm_up(network: Network, learner: SelfPlayPPO) -> None:
    """Compile what a rollout needs before the clock starts."""
    view = Games(learner.settings.rules[0], 1, seed=0).view()
    learner.inputs(view)
    match(NetworkAgent(network), "greedy", rules=view.rules, deals=1, progress=False)
    make_agent("heuristic").act(view, np.random.default_rng(0))


def _against_greedy(network: Network, learner: SelfPlayPPO, games: int) -> dict[str, float]:
    """Return the win rate, its interval and the margin, as means over the run's tables."""
    tables, agent = dict.fromkeys(learner.settings.rules), NetworkAgent(network)
    deals = max(games // sum(rules.players for rules in tables), 10)
    results = [match(agent, "greedy", rules=rules, deals=deals, seed=CURVE_SEED, progress=False) for rules in tables]
    rates = [result.win_rate for result in results]
    low, high = average_interval(rates, [result.win_rate_interval for result in results])
    margin = fmean(result.margin for result in results)
    return {"win_rate": fmean(rates), "win_rate_low": low, "win_rate_high": high, "margin": margin}


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that it cannot land in the middle of an update. A second one stops."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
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
