"""`train`: self-play with MaskablePPO."""

import os
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fatfish_agents.runs.workers import MAX_WORKERS
from fatfish_agents.training import run_folder
from fatfish_agents.training.plan import Callback
from fatfish_agents.training.request import Request
from fatfish_agents.training.runs import TrainingResult, carry_out, follow
from fatfish_agents.training.seeds import checked_seeds, run_seeds
from fatfish_agents.training.team import launched_size, launched_team
from fatfish_env import Rules
from fatfish_env.errors import ArgumentError
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.rules import LicenceNames
from fatfish_env.utils.checks import whole_number


def train(
    *,
    players: int | Sequence[int] | None = None,
    licences: LicenceNames | int | Sequence[LicenceNames | int] | None = None,
    rules: Rules | FilePath | Sequence[Rules] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    trust: bool = False,
    device: str = "cpu",
    deals: int = 2000,
    seeds: Sequence[int] | None = None,
    workers: int = 1,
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
        out: The run's folder, which must be new or empty; by default one under ``runs``, named by the time.
        resume: Continue the run in `out`. Of its settings only the budget, which is the total, may change.
        trust: Allow the code that a stored run names: the resumed one, the start or an opponent.
        device: A torch device.
        deals: For each opponent of the final evaluation, shared between the tables; 0 for none.
        seeds: Train one run for each.
        workers: Local processes. They share one run, or else the `seeds`.
        ray: The address of a Ray cluster that shares the `seeds` instead, or ``"local"``.
        progress: Show a progress bar on standard error.
        callback: Called as ``callback(metrics, agent)`` at each point of the learning curve, once the run is saved.
            If it returns False, the run stops. What it raises passes through.
        **settings: The budget, ``minutes`` or ``steps``. The network: ``policy`` (``"scorer"``, ``"mlp"`` or a torch
            module's class), ``width``, ``licence_block`` and ``start``. The games: ``seed``, ``opponents``,
            ``curve_opponent`` and ``win_weight``. PPO's own: ``rollout``, ``minibatch``, ``epochs``, ``optimiser``,
            ``learning_rate``, ``entropy``, ``gamma``, ``gae_lambda``, ``clip_range``, ``value_weight`` and
            ``max_grad_norm``. The page on training describes each.
    """
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if (ranks := launched_size()) > 1:
        if seeds is not None or workers not in (1, ranks):
            raise ArgumentError(f"the {ranks} ranks of torchrun share one run: give neither seeds nor workers")
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device
        if launched_team().rank:
            return follow(launched_team(), device)  # type: ignore[no-any-return]
    folder = run_folder_for(out, resume)
    stored = run_folder.load_stored(folder) if resume else None
    seeds = _seeds(seeds, stored, folder)
    if seeds and settings.get("seed") is not None:
        raise ArgumentError("give either seed or seeds")
    if seeds and ranks > 1:
        raise ArgumentError(f"the {ranks} ranks of torchrun share one run, and {folder} holds several seeds")
    if ray is not None and not seeds:
        raise ArgumentError("ray shares out several runs, so it needs seeds; workers or torchrun share one run")
    request = Request(folder, {"rules": rules, "players": players, "licences": licences}, settings, stored, trust)
    plan = request.plan(device=str(device), deals=deals, progress=progress, callback=callback)
    return run_seeds(plan, seeds, workers, ray) if seeds else carry_out(plan, workers)


def run_folder_for(out: str | os.PathLike[str] | None, resume: bool, prefix: str = "") -> Path:
    """Return the folder `out`, or else one under ``runs`` that does not exist yet."""
    if out is not None:
        return file_path(out)
    if resume:
        raise ArgumentError("--resume needs --out, the run's folder")
    name = prefix + time.strftime("%Y%m%d-%H%M%S")
    return next(path for n in count(1) if not (path := Path("runs", name + f"-{n}" * (n > 1))).exists())


def _seeds(given: Sequence[int] | None, stored: run_folder.Stored | None, folder: Path) -> list[int]:
    """Return the seeds that were given or are stored; none for a single run."""
    if given is None:
        return stored.seeds if stored else []
    seeds = checked_seeds(given)
    if (folder / run_folder.SETTINGS).exists():
        raise ArgumentError(f"{folder} holds a single run: choose another folder for several seeds")
    if stored and sorted(seeds) != sorted(stored.seeds):
        raise ArgumentError(f"cannot resume {folder} with the seeds {seeds}: it holds runs of {stored.seeds}")
    return seeds
