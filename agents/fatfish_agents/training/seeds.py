"""Several runs that differ only in their seed, here or on a Ray cluster."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fatfish_agents.parallel.workers import run_tasks
from fatfish_agents.progress import progress_bar
from fatfish_agents.training import run_folder
from fatfish_agents.training.curves import draw_curve
from fatfish_agents.training.league import League
from fatfish_agents.training.runs import Request, Run, carry_out
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.formats.storage import write_atomically
from fatfish_env.utils.checks import whole_number

Files = dict[str, bytes]


def run_seeds(request: Request, seeds: Sequence[int], workers: int, ray: str | None) -> Run:
    """Train each seed in a folder ``seed-N`` of its own, and draw their mean."""
    if not isinstance(seeds, list | tuple | range) or not seeds or "seed" in request.chosen:
        raise ArgumentError(f"give either seed, or seeds as a list such as 0,1,2, not {shown(seeds)}")
    seeds = [whole_number("each of seeds", seed, 0) for seed in seeds]
    if len(set(seeds)) < len(seeds):
        raise ArgumentError(f"seeds lists a seed twice: {seeds}")
    folder, in_turn = request.folder, workers == 1 and ray is None
    if (folder / run_folder.SETTINGS).exists():
        raise ArgumentError(f"{folder} holds a single run: choose another folder for several seeds")
    if not request.resume:
        request.settings()
    elif sorted(seeds) != (stored := stored_seeds(folder)):
        raise ArgumentError(f"cannot resume {folder} with the seeds {seeds}: it holds runs of {stored or 'none'}")
    requests = []
    for seed in seeds:
        own = replace(request, folder=folder / f"seed-{seed}", chosen=request.chosen | {"seed": seed})
        agents = League(own.settings(), request.given).agents  # made here, so that workers need none of our files
        requests.append(replace(own, given=agents, progress=request.progress and in_turn))

    runs: dict[int, Run] = {}
    with run_folder.claimed(folder), progress_bar("Seeds", request.progress and not in_turn) as show:
        for own in requests:  # stored at once, so that a resume finds the settings of seeds that had not begun
            if not own.resume:
                settings = own.settings()
                with run_folder.claimed(own.folder):
                    run_folder.save_settings(own.folder, settings)
        requests = [replace(own, resume=True) for own in requests]
        finished = run_tasks(carry_out, requests, workers=workers) if ray is None else _on_ray(requests, workers, ray)
        for index, run in finished:
            runs[seeds[index]] = run
            show(len(runs) / len(seeds), f"{len(runs)} of {len(seeds)} finished")
        metrics, evaluation = (
            pd.concat({seed: getattr(runs[seed], name) for seed in seeds}, names=["seed"]).reset_index(level=0)
            for name in ("metrics", "evaluation")
        )
        run_folder.save_table(folder / run_folder.METRICS, metrics)
        run_folder.save_table(folder / run_folder.EVALUATION, evaluation)
        draw_curve([runs[seed].metrics for seed in seeds], folder / run_folder.CURVE)
    return Run(folder, metrics.reset_index(drop=True), evaluation.reset_index(drop=True))


def stored_seeds(folder: Path) -> list[int]:
    """Return the seeds whose runs a folder holds."""
    names = (path.parent.name.removeprefix("seed-") for path in folder.glob(f"seed-*/{run_folder.SETTINGS}"))
    return sorted(int(name) for name in names if name.isdecimal())


def _on_ray(requests: list[Request], workers: int, ray: str) -> Iterator[tuple[int, Run]]:
    """Send each run's folder to a worker and fetch it back, since a cluster shares no disk with us."""
    tasks = [(_self_contained(request), _read_files(request.folder)) for request in requests]
    for index, (run, files) in run_tasks(_carry_out_elsewhere, tasks, workers=workers, ray=ray):
        with run_folder.claimed(folder := requests[index].folder):
            _write_files(folder, files)
        yield index, replace(run, folder=folder)


def _self_contained(request: Request) -> Request:
    settings = request.settings()
    tables = {"rules": settings.rules, "players": None, "licences": None}
    return replace(request, tables=tables, given=request.given | request.starter(settings))


def _carry_out_elsewhere(task: tuple[Request, Files]) -> tuple[Run, Files]:
    request, files = task
    with tempfile.TemporaryDirectory() as name:
        _write_files(Path(name), files)
        return carry_out(replace(request, folder=Path(name))), _read_files(Path(name))


def _read_files(folder: Path) -> Files:
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_atomically(folder / name, content)
