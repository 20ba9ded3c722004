"""Several runs that differ only in their seed, here or on a Ray cluster."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.runs.workers import run_tasks
from fatfish_agents.training import run_folder
from fatfish_agents.training.curves import draw_curve
from fatfish_agents.training.learner import one_thread
from fatfish_agents.training.plan import Plan
from fatfish_agents.training.rehearsal import rehearse
from fatfish_agents.training.runs import TrainingResult, carry_out, packed_plan
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import write_atomically

Files = dict[str, bytes]


def checked_seeds(seeds: object) -> list[int]:
    """Return the seeds, if they are a list of different whole numbers."""
    if not isinstance(seeds, list | tuple | range) or not seeds:
        raise ArgumentError(f"seeds must be a list such as 0,1,2, not {shown(seeds)}")
    numbers = [whole_number("each of seeds", seed, 0) for seed in seeds]
    if len(set(numbers)) < len(numbers):
        raise ArgumentError(f"seeds lists a seed twice: {numbers}")
    return numbers


def run_seeds(plan: Plan, seeds: Sequence[int], workers: int, ray: str | None) -> TrainingResult:
    """Train each seed in a folder ``seed-N`` of its own, and draw their mean."""
    folder, in_turn = plan.folder, workers == 1 and ray is None
    plans = [
        replace(
            plan,
            settings=replace(plan.settings, seed=seed),
            folder=run_folder.seed_folder(folder, seed),
            resume=True,
            progress=plan.progress and in_turn,
        )
        for seed in seeds
    ]
    if not in_turn:
        packed_plan(plan)
    with one_thread():
        rehearse(plan if ray is None else replace(plan, device="cpu"))  # A cluster may have devices that we lack.
    finished = run_tasks(carry_out, plans, workers=workers) if ray is None else _on_ray(plans, workers, ray)

    runs: dict[int, TrainingResult] = {}
    with run_folder.claimed(folder), progress_bar("Seeds", plan.progress and not in_turn) as show:
        if not plan.resume:
            run_folder.refuse_used(folder)
        run_folder.save_settings(plan, list(seeds))  # one file, so that a resume finds all the seeds or none
        for name in (run_folder.METRICS, run_folder.EVALUATION):
            run_folder.save_table(folder / name, pd.DataFrame())  # Those of an earlier finish will not hold.
        for index, run in finished:
            runs[seeds[index]] = run
            show(len(runs) / len(seeds), f"{len(runs)} of {len(seeds)} finished")
        metrics, evaluation = (
            pd.concat({seed: getattr(runs[seed], name) for seed in seeds}, names=["seed"]).reset_index(level=0)
            for name in ("metrics", "evaluation")
        )
        run_folder.save_table(folder / run_folder.METRICS, metrics)
        run_folder.save_table(folder / run_folder.EVALUATION, evaluation)
        if curves := [runs[seed].metrics for seed in seeds if not runs[seed].metrics.empty]:
            draw_curve(curves, plan.settings.curve_opponent, folder / run_folder.CURVE)
    return TrainingResult(folder, metrics.reset_index(drop=True), evaluation.reset_index(drop=True))


def _on_ray(plans: list[Plan], workers: int, ray: str) -> Iterator[tuple[int, TrainingResult]]:
    """Send each run's folder to a worker and fetch it back, since a cluster shares no disk with us."""
    tasks = ((plan, _read_files(plan.folder)) for plan in plans)
    gpus = int(plans[0].device.startswith("cuda"))
    finished = run_tasks(_carry_out_elsewhere, tasks, workers=workers, ray=ray, gpus=gpus)
    return ((index, _fetched(plans[index].folder, *result)) for index, result in finished)


def _fetched(folder: Path, run: TrainingResult, files: Files) -> TrainingResult:
    with run_folder.claimed(folder):
        run_folder.save_table(folder / run_folder.EVALUATION, pd.DataFrame())
        _write_files(folder, files)
    return replace(run, folder=folder)


def _carry_out_elsewhere(task: tuple[Plan, Files]) -> tuple[TrainingResult, Files]:
    plan, files = task
    with tempfile.TemporaryDirectory() as name:
        _write_files(Path(name), files)
        return carry_out(replace(plan, folder=Path(name))), _read_files(Path(name))


def _read_files(folder: Path) -> Files:
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _write_files(folder: Path, files: Files) -> None:
    """Write the state first, as a run does."""
    for name in sorted(files, key=lambda name: name != run_folder.STATE):
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        with run_folder.optional_output(path) if path.suffix in (".csv", ".png") else nullcontext():
            write_atomically(path, files[name])
