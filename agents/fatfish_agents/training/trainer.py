"""`train`: one run, or one for each of several seeds, here or on a Ray cluster."""

import os
import tempfile
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from fatfish_agents.arena.contest import MAX_DEALS
from fatfish_agents.arena.matches import match
from fatfish_agents.arena.results import MatchResult
from fatfish_agents.runs.cluster import connected
from fatfish_agents.runs.folder import RunFolder
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.runs.workers import run_tasks
from fatfish_agents.training import curves
from fatfish_agents.training.arguments import prepare
from fatfish_agents.training.config import PAST, SELF
from fatfish_agents.training.curves import CURVE, EVALUATION, EVALUATION_SEED, METRICS, TrainingResult
from fatfish_agents.training.group import launched_group, launched_size
from fatfish_agents.training.loop import dry_run, packed_run, run_training, worker_loop
from fatfish_agents.training.run import STATE, Callback, Run
from fatfish_env import Rules
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.rules import LicenceNames
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import write_atomically

Files = dict[str, bytes]


def train(
    *,
    players: int | Sequence[int] | None = None,
    licences: LicenceNames | int | Sequence[LicenceNames | int] | None = None,
    rules: Rules | FilePath | Sequence[Rules] | None = None,
    config: FilePath | None = None,
    out: FilePath | None = None,
    resume: bool = False,
    trust: bool = False,
    device: str = "cpu",
    deals: int = 2000,
    seeds: Sequence[int] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> TrainingResult:
    """Train an agent by self-play, by default for five minutes at four players, and evaluate it.

    Args:
        players: 2 to 6, or a list of those to mix. Each table gets as many games, so a repeat counts twice.
        licences: As in `Rules`, or a list to mix, such as ``[0, 3]``.
        rules: `Rules`, their name or file, or a list to mix.
        config: A TOML file of settings, or another run's folder or ``run.json``. The other arguments override it.
        out: The run's folder, which must be new or empty; by default one under ``runs``, named by the time.
        resume: Continue the run in `out`. Only its budget, which is the total, `points` and `workers` may change.
        trust: Allow the code that a file names: the config, the resumed run, the start or an opponent.
        device: A torch device.
        deals: For each opponent of the final evaluation, shared between the tables; 0 for none.
        seeds: Train one run for each.
        workers: Local processes, by default 1 or as many as the resumed run had. They share one run, or the `seeds`.
        ray: The address of a Ray cluster that shares the `seeds` instead, or ``"local"``.
        progress: Show a progress bar on standard error.
        callback: Called as ``callback(metrics, agent)`` at each point of the learning curve, once the run is saved.
            If it returns False, the run stops with that agent as its checkpoint. What it raises passes through.
        **settings: Those that ``fatfish train --help`` and the page on training list, such as ``algorithm``, the
            budget (``minutes`` or ``steps``), ``seed``, ``policy`` and ``opponents``.
    """
    if (ranks := launched_size()) > 1:
        workers = ranks if workers in (None, 1) else workers
        if device == "cuda":
            device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        if launched_group().rank:
            return worker_loop(launched_group(), device)  # type: ignore[no-any-return]
    if ray is not None and workers is None:
        workers = 1
    deals = whole_number("deals", deals, 0, MAX_DEALS)
    if not (callback is None or callable(callback)):
        raise ArgumentError(f"callback must be a function of the metrics and the agent, not {shown(callback)}")

    settings |= {"players": players, "licences": licences, "rules": rules, "seeds": seeds, "workers": workers}
    run = prepare(_run_folder(out, resume), settings, None if config is None else file_path(config), resume, trust)
    run = replace(run, device=str(device), deals=deals, progress=progress, callback=callback)
    if ranks > 1 and (run.config.seeds or workers != ranks):
        raise ArgumentError(f"the {ranks} ranks of torchrun share one run: give neither seeds nor workers")
    if ray is not None and not run.config.seeds:
        raise ArgumentError("ray shares out several runs, so it needs seeds; workers or torchrun share one run")
    return _train_seeds(run, ray) if run.config.seeds else run_training(run)


def train_against(
    agent: Any,
    /,
    *,
    out: FilePath | None = None,
    resume: bool = False,
    trust: bool = False,
    device: str = "cpu",
    deals: int = 10_000,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> tuple[Path, MatchResult]:
    """Train against a table of one agent, by default for ten minutes. Return the folder, and a match on fresh deals."""
    if "opponents" in settings:
        raise ArgumentError("exploit trains against its agent alone, so it takes no opponents")
    if launched_size() > 1:
        raise ArgumentError("exploit does not run under torchrun: give it workers")
    deals = whole_number("deals", deals, 2, MAX_DEALS)
    if not resume and settings.get("minutes") is None and settings.get("steps") is None:
        settings["minutes"] = 10
    if isinstance(agent, str) and agent.strip().lower() in (SELF, PAST):
        agent = Path(agent)  # a folder that is named like one of the league's own words
    run = prepare(_run_folder(out, resume, "exploit-"), settings | {"opponents": [(agent, 1)]}, None, resume, trust)
    if len(run.config.rules) > 1 or run.config.seeds:
        raise ArgumentError("exploit trains one response at one table, not several seeds or a mix")
    response = run_training(replace(run, device=str(device), progress=progress, callback=callback)).agent
    (name,) = run.shares
    (rules,) = run.config.rules
    result = match(response, run.agents[name], rules=rules, deals=deals, seed=EVALUATION_SEED, progress=progress)
    return run.folder, result


def _run_folder(out: FilePath | None, resume: bool, prefix: str = "") -> Path:
    """Return the folder `out`, or else one under ``runs`` that does not exist yet."""
    if out is not None:
        return file_path(out)
    if resume:
        raise ArgumentError("--resume needs --out, the run's folder")
    name = prefix + time.strftime("%Y%m%d-%H%M%S")
    paths = (Path("runs", f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in paths if not path.exists())


def _train_seeds(run: Run, ray: str | None) -> TrainingResult:
    """Train each seed in a folder of its own, and join their results."""
    workers = run.config.workers
    if workers > 1 and ray is not None:
        raise ArgumentError("give either workers or a Ray address: Ray uses all the cores of its cluster")
    in_turn = workers == 1 and ray is None
    if not in_turn:
        packed_run(run)
    dry_run(run if ray is None else replace(run, device="cpu"))  # A cluster may have devices that we lack.
    runs = []
    for seed, path in run.folders.items():
        config = replace(run.config, seed=seed, seeds=None, workers=1)
        runs.append(replace(run, config=config, folder=path, resume=True, progress=run.progress and in_turn))

    folder = RunFolder(run.folder, "run")
    results: dict[int, TrainingResult] = {}
    with folder.claimed(), progress_bar("Seeds", run.progress and not in_turn) as show:
        if not run.resume:
            folder.refuse_used()
        run.save_config()  # one file, so that a resume finds all the seeds or none
        folder.write_outputs({METRICS: None, CURVE: None})  # Those of an earlier finish will not hold.
        finished = run_tasks(run_training, runs, workers=workers) if ray is None else _on_ray(runs, ray)
        with closing(finished):
            for index, result in finished:
                results[runs[index].config.seed] = result
                show(len(results) / len(runs), f"{len(results)} of {len(runs)} finished")
        metrics = _by_seed({seed: result.metrics for seed, result in results.items()})
        evaluation = _by_seed({seed: result.evaluation for seed, result in results.items()})
        joined = TrainingResult(run.folder, metrics, evaluation)
        curves.write_results(joined, run.config)
    return joined


def _by_seed(tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(dict(sorted(tables.items())), names=["seed"]).reset_index(level=0).reset_index(drop=True)


def _on_ray(runs: list[Run], address: str) -> Generator[tuple[int, TrainingResult], None, None]:
    """Train on a cluster that shares no disk with us. Each run fetches its files, and sends them at every save."""
    gpus = int(runs[0].device.startswith("cuda"))
    with connected(address, with_gpus=gpus > 0) as ray, ThreadPoolExecutor(1) as thread:
        from ray.exceptions import RayError
        from ray.util.queue import Queue

        def keep_files() -> None:
            for folder, message in iter(inbox.get, None):
                if isinstance(message, Queue):
                    with suppress(RayError):  # if the worker that asked has died since
                        message.put(_read_files(folder))
                else:
                    with RunFolder(folder, "run").claimed():
                        _write_files(folder, message)

        def train_there(run: Run) -> TrainingResult:
            reply = Queue(actor_options={"num_cpus": 0})
            inbox.put((run.folder, reply))  # So a task that Ray runs again, after its worker died, has the last save.
            with tempfile.TemporaryDirectory() as name:
                scratch = Path(name, run.folder.name)
                _write_files(scratch, reply.get(timeout=600))
                return run_training(replace(run, folder=scratch), lambda: inbox.put((run.folder, _read_files(scratch))))

        inbox = Queue(actor_options={"num_cpus": 0})
        keeping = thread.submit(keep_files)
        # Without the queue a run fails at its next save, so none trains on when its files can no longer be kept.
        keeping.add_done_callback(lambda _: ray.kill(inbox.actor))
        try:
            yield from run_tasks(train_there, runs, ray=address, gpus=gpus)
        finally:
            with suppress(RayError):
                inbox.put(None)
            keeping.result()


def _read_files(folder: Path) -> Files:
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _write_files(folder: Path, files: Files) -> None:
    """Remove an evaluation that no longer holds, and then write the state first, as a run does."""
    if EVALUATION not in files:
        curves.remove_evaluation(folder)
    for name in sorted(files, key=lambda name: name != STATE):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in (METRICS, EVALUATION, CURVE):
            RunFolder(folder, "run").write_outputs({name: files[name]})
        else:
            write_atomically(folder / name, files[name])
