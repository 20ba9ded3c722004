"""`train`: self-play with MaskablePPO."""

import os
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fatfish_agents.training.runs import Request, Run, carry_out
from fatfish_agents.training.seeds import run_seeds, stored_seeds
from fatfish_agents.training.settings import NAMES
from fatfish_env import Rules
from fatfish_env.errors import ArgumentError
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.rules import LicenceNames
from fatfish_env.utils.checks import one_of, whole_number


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
    **settings: Any,
) -> Run:
    """Train an agent, by default for five minutes at four players, and evaluate it.

    Args:
        players: 2 to 6, or a list of those to mix.
        licences: As in `Rules`, or a list to mix, such as ``[0, 3]``.
        rules: `Rules`, a file of house rules, or a list to mix.
        out: The run's folder, which must be new or empty; by default one under ``runs``, named by the time.
        resume: Continue the run in `out`. Of its settings only the budget, which is the total, may change.
        trust: Allow a resumed run to import the code that its settings name.
        device: A torch device.
        deals: For each opponent of the final evaluation, shared between the tables; 0 for none.
        seeds: Train one run for each, in `workers` processes or on the Ray cluster at `ray`.
        progress: Show a progress bar on standard error.
        **settings: The fields of `Settings`: ``minutes`` or ``steps``, ``seed``, ``opponents``, ``policy`` and so on.
    """
    folder = new_folder("") if out is None else file_path(out)
    if resume and out is None:
        raise ArgumentError("--resume needs --out, the run's folder")
    if resume and seeds is None:
        seeds = stored_seeds(folder) or None
    if seeds is None and (workers != 1 or ray is not None):
        raise ArgumentError("workers and ray share out several runs, so they need seeds")
    tables = {"rules": rules, "players": players, "licences": licences}
    deals = whole_number("deals", deals, 0)
    request = Request(folder, tables, chosen_settings(settings), resume, trust, device, deals, progress, {})
    return carry_out(request) if seeds is None else run_seeds(request, seeds, workers, ray)


def chosen_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that are not None, once their names are known to be right."""
    return {one_of("setting", name, NAMES): value for name, value in settings.items() if value is not None}


def new_folder(prefix: str) -> Path:
    """Return a folder under ``runs`` that does not exist yet."""
    name = prefix + time.strftime("%Y%m%d-%H%M%S")
    return next(path for n in count(1) if not (path := Path("runs", name + f"-{n}" * (n > 1))).exists())
