"""All that exists only so that the files and pickles which earlier releases stored still open.

A pickle names each class by its module. When a class that a stored pickle holds moves, it gets a line in `MOVED`.
Every command imports this module, so it imports the rest of the project only inside functions.
"""

import csv
import io
import json
import pkgutil
import re
import sys
import warnings
from abc import ABC
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

MOVED = {
    "analysis.judge:Verdict": "analysis.story:Verdict",
    "analysis.replay:Replay": "play.page:Replay",
    "arena.figures:Figures": "arena.results:Figures",
    "arena.results.comparison:ComparisonResult": "arena.results:ComparisonResult",
    "arena.results.match:MatchResult": "arena.results:MatchResult",
    "arena.results.suite:SuiteResult": "arena.results:SuiteResult",
    "arena.results.suite:SuiteRow": "arena.results:SuiteRow",
    "arena.results.tournament:Rating": "arena.results:Rating",
    "arena.results.tournament:TournamentResult": "arena.results:TournamentResult",
    "exact.bounds:ExploitabilityBound": "analysis.exploit:ExploitabilityBound",
    "language.agent:TextAgent": "baselines.language:TextAgent",
    "networks.checkpoint:Network": "networks.player:Network",
    "networks.features:Features": "inputs.features:Features",
    "networks.sb3_models:ModelAgent": "migrations:NumPyModelAgent",
    "networks.sb3_models:_OwnNetwork": "migrations:StoredAttributes",
    "networks.sb3_models:_StockNetwork": "migrations:StoredAttributes",
    "networks.sb3_wrappers:Normaliser": "networks.sb3:Normaliser",
    "play.replay:Replay": "play.page:Replay",
    "ppo.checkpoint:Network": "networks.player:Network",
    "ppo.exploiting:Exploitation": "analysis.exploit:ExploitabilityBound",
    "ppo.outside:ModelAgent": "migrations:NumPyModelAgent",
    "ppo.outside:_OwnNetwork": "migrations:StoredAttributes",
    "ppo.outside:_StockNetwork": "migrations:StoredAttributes",
    "ppo.player:NetworkAgent": "networks.player:NetworkAgent",
    "ppo.runs:Run": "training.curves:TrainingResult",
    "scripted.baselines:GreedyAgent": "baselines.scripted:GreedyAgent",
    "scripted.baselines:RandomAgent": "baselines.scripted:RandomAgent",
    "scripted.heuristic:HeuristicAgent": "baselines.scripted:HeuristicAgent",
    "search.champion:ChampionAgent": "migrations:PpoChampion",
    "search.guide:Guide": "migrations:StoredAttributes",
    "search.searcher:SearchAgent": "search.agents:SearchAgent",
    "training.runs:TrainingResult": "training.curves:TrainingResult",
}
"""For each class as a stored pickle names it, where it is today. Both are relative to this package.

If the old module still exists, it must import the class or set ``__getattr__ = partial(moved_class, __name__)``.
"""
UNSTORED_WORLDS = 512
"""The default of `worlds` in the release whose bounds did not store it."""
EDITIONS = {"ChampionAgent": 2, "LocalBestResponse": 2, "ThumbPlayer": 2}
"""The classes of the agents that may improve. A release in which one plays otherwise raises its number."""


def moved_class(module: str, name: str) -> Any:
    """Return today's class for the name that it had in a module."""
    old = f"{module.removeprefix(f'{__package__}.')}:{name}"
    if old not in MOVED:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__package__}.{MOVED[old]}")


def register_old_modules() -> None:
    """Put a stand-in where `pickle` looks for each module in `MOVED` that is gone, and for its packages."""
    package = Path(__file__).parent
    for old in MOVED:
        path = Path(*old.partition(":")[0].split("."))
        for each in (path, *path.parents):
            if (package / f"{each}.py").exists() or (package / each / "__init__.py").exists():
                break
            name = ".".join((package.name, *each.parts))
            sys.modules[name] = stand_in = ModuleType(name)
            vars(stand_in)["__getattr__"] = partial(moved_class, name)


class StoredAttributes:
    """Holds the attributes of a pickled object whose class is gone."""


class PpoChampion:
    """A pickled `champion` that was built on `ppo`. It becomes today's, with its budget and its network."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        from fatfish_agents.search.agents import ChampionAgent

        network = state["guide"].agent if "guide" in state else "ppo"
        champion = ChampionAgent(network=network, win_weight=state.get("win_weight"))
        vars(self).update(vars(champion), playouts=state["playouts"], seconds=state["seconds"])
        self.__class__ = ChampionAgent  # type: ignore[assignment]


class NumPyModelAgent(ABC):  # noqa: B024
    """A pickled agent of a Stable-Baselines3 model, whose stock policy was kept as arrays. It becomes today's."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        from fatfish_agents.networks.sb3 import ModelAgent

        network = vars(state.get("model") or state["logits"])
        policy = network["policy"] if "policy" in network else _stock_policy(network)
        deterministic = state["deterministic"] if "deterministic" in state else state["temperature"] == 0
        agent = ModelAgent(state.get("name", "MaskablePPO"), policy, state.get("normaliser"), deterministic)
        if "critic" not in network and "policy" not in network:  # The first release dropped it, so no value is known.
            policy.value_net.bias.fill_(float("nan"))
        vars(self).update(vars(agent))
        self.__class__ = ModelAgent  # type: ignore[assignment]


def _stock_policy(network: dict[str, Any]) -> Any:
    """Return the `MlpPolicy` for the ``layers`` and the ``critic``, each a list of transposed matrices with biases."""
    import torch
    from gymnasium.spaces import Box, Discrete
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

    actor = network["layers"]
    critic = network.get("critic") or []
    widths = {"pi": [len(bias) for _, bias in actor[:-1]], "vf": [len(bias) for _, bias in critic[:-1]]}
    spaces = (Box(-float("inf"), float("inf"), (network["inputs"],)), Discrete(len(actor[-1][1])))
    with torch.random.fork_rng([]):
        policy = MaskableActorCriticPolicy(*spaces, lambda _: 0.0, widths, getattr(torch.nn, network["activation"]))
    hidden = policy.mlp_extractor
    layers = [*list(hidden.policy_net)[::2], policy.action_net, *list(hidden.value_net)[::2], policy.value_net]
    for layer, (matrix, bias) in zip(layers, actor + critic, strict=False):
        layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
    return policy


def upgrade_figures(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of pickled `Figures`. The first release had no `reported_counts`."""
    return {"reported_counts": {}} | state


@contextmanager
def upgrading_contest(folder: Any, agents: list[dict[str, Any]], recorder: Any) -> Iterator[bool]:
    """Keep a resumed contest from mixing two `EDITIONS` of an agent, and yield whether it is to go on.

    A finished one stays as it is. An unfinished one sets aside the games of the earlier edition, and plays them again.
    No file changes until the block, which checks the other agents, has ended without an error.
    """
    from fatfish_env.errors import FormatError, escaped
    from fatfish_env.formats.records import holds_anything
    from fatfish_env.utils.files import write_atomically

    saved = folder.settings["agents"]
    pairs = zip(saved, agents, strict=True)
    outdated = {new["name"]: new for old, new in pairs if old.get("edition") != new.get("edition")}
    if not outdated:
        yield True
        return
    problem = escaped(f"{folder.path} has the games of an earlier {' and '.join(outdated)}, which played otherwise")
    if (folder.path / "result.json").exists():
        warnings.warn(f"{problem}. This is its result as it was saved; for today's, use another folder", stacklevel=1)
        yield False
        return

    contest = folder.contest
    places = {place for place, entrant in enumerate(contest.entrants) if entrant.name in outdated}
    lines = folder.lines
    kept = {block: lines[block] for block in lines if places.isdisjoint(contest.matchups[block.matchup].agents)}
    folder.lines = kept
    yield True
    earlier = [folder.blocks_file] if len(kept) < len(lines) else []
    if recorder and recorder.has_own_games(contest, sorted(lines)):
        earlier.append(recorder.path)
    elif recorder and not recorder.overwrite and recorder.path.is_file() and holds_anything(recorder.path):
        raise FormatError(f"{recorder.path} is not this match's record: choose another name, or give --overwrite")
    _set_aside(earlier, problem)
    if len(kept) < len(lines):
        write_atomically(folder.blocks_file, b"".join(kept.values()))
    folder.write_settings(folder.settings | {"agents": [outdated.get(agent["name"], agent) for agent in saved]})


def _set_aside(paths: list[Path], problem: str) -> None:
    from fatfish_env.errors import FormatError

    asides = {path: path.with_name(f"earlier-{path.name}") for path in paths}
    if taken := [aside for aside in asides.values() if aside.exists()]:
        raise FormatError(f"{problem}. To keep those, move {taken[0]} away")
    for path, aside in asides.items():
        path.rename(aside)
        warnings.warn(f"{problem}. They are played again, and {path.name} is kept as {aside.name}", stacklevel=1)


def upgrade_fingerprints(folder: Path, fingerprints: dict[str, str | None]) -> dict[str, str | None]:
    """Return the fingerprints of a resumed training run that still hold. Warn if it met a release's `champion`."""
    files = [*folder.glob("seeds.json"), *folder.glob("run.json"), *folder.glob("seed-*/run.json")]
    settings = json.loads(files[0].read_bytes())["settings"]
    champion = re.compile(r"(^|,)\s*champion\s*($|[?=,])", re.IGNORECASE)
    is_release = "algorithm" not in settings
    if not is_release or not champion.search(f"{settings.get('opponents')},{settings.get('curve_opponent')}"):
        return fingerprints
    warnings.warn(
        f"{folder} was begun against an earlier release's champion, and goes on against today's, which is another "
        "agent. A curve against it has a break here",
        stacklevel=1,
    )
    return {name: saved for name, saved in fingerprints.items() if not champion.match(name)}


def unlisted_seeds(folder: Path) -> tuple[int, ...]:
    """Return the seeds of a folder of training runs of version 1, which had no file that lists them."""
    names = (path.parent.name.removeprefix("seed-") for path in folder.glob("seed-*/run.json"))
    return tuple(sorted(int(name) for name in names if name.isdecimal()))


def upgrade_run_state(header: dict[str, Any], groups: dict[str, Any], folder: Path) -> tuple[Any, Any]:
    """Return today's header and groups of arrays for a training run's state of version 1.

    That numbered its groups: the weights, Adam's two running averages, and then the snapshots.
    """
    import numpy as np

    from fatfish_env.utils.checks import whole_number

    weights, first, second, *snapshots = (groups[str(place)] for place in range(max(len(groups), 3)))
    step = np.array(whole_number("updates", header["updates"], 0, 2**40), np.float32)
    upgraded = {"weights": weights} | {f"snapshot/{place}": each for place, each in enumerate(snapshots)}
    for name in weights:
        upgraded[f"optimiser/{name}"] = {"step": step, "exp_avg": first[name], "exp_avg_sq": second[name]}
    return header | {"metrics": _curve_from_csv(folder / "metrics.csv", header["steps"])}, upgraded


def _curve_from_csv(path: Path, steps: int) -> list[dict[Any, Any]]:
    """Read the only copy of a curve of version 1, which a spreadsheet may have saved, perhaps with a later row."""
    import pandas as pd

    from fatfish_env.errors import FormatError, error_context
    from fatfish_env.formats.reading import read_lines, spelled

    if not path.exists():
        return []
    with error_context(path):
        try:
            text = "".join(read_lines(path))
            decimal = "," if ";" in text.partition("\n")[0] and "," in text else "."
            options: dict[str, Any] = {"sep": None, "engine": "python", "skipinitialspace": True}
            table, cells = (
                pd.read_csv(io.StringIO(text), decimal=decimal, dtype=dtype, **options).rename(columns=spelled)
                for dtype in (None, str)
            )
            needed = ("steps", "seconds", "win_rate", "win_rate_low", "win_rate_high")
            if missing := [column for column in needed if column not in table]:
                raise ValueError(f"its first line names no column {missing[0]}")
            # Steps are whole, so a mark before three digits groups thousands.
            table["steps"] = cells["steps"].str.replace(r"[.,'\s](?=\d{3}\b)|[.,]0{1,2}$", "", regex=True)
            table = table.dropna(how="all")
            table = table.loc[:, table.notna().any() | ~table.columns.str.startswith("unnamed:")]
            table = table.astype(dict.fromkeys(needed, float) | {"steps": int})
            if not table["win_rate"].between(0, 1).all():
                raise ValueError("its win rates are not from 0 to 1")
            return list(table[table["steps"] <= steps].to_dict("records"))
        except (ValueError, TypeError, EOFError, OverflowError, csv.Error) as cause:
            raise FormatError(f"cannot be read ({cause}); remove it to resume without the earlier metrics") from None
