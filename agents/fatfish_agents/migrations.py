"""All that exists only so that the files and pickles which earlier releases stored still open.

A pickle names each class by its module. When a class that a stored pickle holds moves, it gets a line in `MOVED`.
Every command imports this module, so it imports the rest of the project only inside functions.
"""

import pkgutil
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

MOVED = {
    "analysis.replay:Replay": "play.replay:Replay",
    "language.agent:TextAgent": "baselines.language:TextAgent",
    "ppo.checkpoint:Network": "networks.checkpoint:Network",
    "ppo.exploiting:Exploitation": "training.exploiting:Exploitation",
    "ppo.outside:ModelAgent": "networks.sb3_models:ModelAgent",
    "ppo.outside:_StockNetwork": "networks.sb3_models:_StockNetwork",
    "ppo.player:NetworkAgent": "networks.player:NetworkAgent",
    "ppo.runs:Run": "training.runs:Run",
    "scripted.baselines:GreedyAgent": "baselines.scripted:GreedyAgent",
    "scripted.baselines:RandomAgent": "baselines.scripted:RandomAgent",
    "scripted.heuristic:HeuristicAgent": "baselines.scripted:HeuristicAgent",
}
"""For each class as a stored pickle names it, where it is today. Both are relative to this package.

If the old module still exists, it must import the class or set ``__getattr__ = partial(moved_class, __name__)``.
"""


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
