"""Keeps the module paths of earlier releases importable, since users' programs and pickles name them.

A class that a pickle may hold must stay reachable, under its old name, in the module that its old path leads to.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "fatfish_agents.analysis.rating": "fatfish_agents.analysis.playouts",
    "fatfish_agents.analysis.replay": "fatfish_agents.play.replay",
    "fatfish_agents.analysis.staging": "fatfish_env.formats.staging",
    "fatfish_agents.analysis.studies.common": "fatfish_agents.studies.common",
    "fatfish_agents.analysis.studies.decks": "fatfish_agents.studies.decks",
    "fatfish_agents.analysis.studies.habits": "fatfish_agents.studies.habits",
    "fatfish_agents.analysis.studies.licences": "fatfish_agents.studies.licences",
    "fatfish_agents.analysis.studies.plots": "fatfish_agents.studies.plots",
    "fatfish_agents.analysis.studies.seats": "fatfish_agents.studies.seats",
    "fatfish_agents.analysis.studies.thumb": "fatfish_agents.studies.thumb",
    "fatfish_agents.analysis.studies.training": "fatfish_agents.studies.training",
    "fatfish_agents.analysis.terminal": "fatfish_agents.play.terminal",
    "fatfish_agents.analysis.typed_turns": "fatfish_env.formats.turns",
    "fatfish_agents.arena.cluster": "fatfish_agents.runs.cluster",
    "fatfish_agents.arena.processes": "fatfish_agents.runs.processes",
    "fatfish_agents.arena.workers": "fatfish_agents.runs.workers",
    "fatfish_agents.ppo.checkpoint": "fatfish_agents.networks.checkpoint",
    "fatfish_agents.ppo.curves": "fatfish_agents.training.curves",
    "fatfish_agents.ppo.exploiting": "fatfish_agents.analysis.exploit",
    "fatfish_agents.ppo.features": "fatfish_agents.inputs.features",
    "fatfish_agents.ppo.inference": "fatfish_agents.networks.inference",
    "fatfish_agents.ppo.league": "fatfish_agents.training.league",
    "fatfish_agents.ppo.learner": "fatfish_agents.training.learner",
    "fatfish_agents.ppo.loop": "fatfish_agents.training.loop",
    "fatfish_agents.ppo.optimiser": "fatfish_agents.training.optimiser",
    "fatfish_agents.ppo.outside": "fatfish_agents.networks.sb3_models",
    "fatfish_agents.ppo.player": "fatfish_agents.networks.player",
    "fatfish_agents.ppo.policy": "fatfish_agents.training.policy",
    "fatfish_agents.ppo.prospects": "fatfish_agents.inputs.prospects",
    "fatfish_agents.ppo.rollouts": "fatfish_agents.training.learner",
    "fatfish_agents.ppo.run_folder": "fatfish_agents.training.run_folder",
    "fatfish_agents.ppo.runs": "fatfish_agents.training.runs",
    "fatfish_agents.ppo.seeds": "fatfish_agents.training.seeds",
    "fatfish_agents.ppo.settings": "fatfish_agents.training.settings",
    "fatfish_agents.ppo.shapes": "fatfish_agents.networks.shapes",
    "fatfish_agents.ppo.training": "fatfish_agents.training.trainer",
    "fatfish_agents.scripted.baselines": "fatfish_agents.baselines.scripted",
    "fatfish_agents.scripted.heuristic": "fatfish_agents.baselines.scripted",
    "fatfish_agents.storage": "fatfish_env.formats.storage",
    "fatfish_env.agent": "fatfish_env.players.agent",
    "fatfish_env.checks": "fatfish_env.utils.checks",
    "fatfish_env.engine.keys": "fatfish_env.utils.chance",
    "fatfish_env.engine.layout": "fatfish_env.layout",
    "fatfish_env.position": "fatfish_env.formats.position",
    "fatfish_env.reading": "fatfish_env.formats.reading",
    "fatfish_env.registry": "fatfish_env.players.registry",
    "fatfish_env.render.sight": "fatfish_env.render.visible",
    "fatfish_env.retrace": "fatfish_env.formats.retrace",
    "fatfish_env.rules_file": "fatfish_env.formats.rules_file",
    "fatfish_env.rules_table": "fatfish_env.formats.rules_table",
    "fatfish_env.seating": "fatfish_env.players.seating",
}
_EMPTIED_PACKAGES = ("fatfish_agents.analysis.studies", "fatfish_agents.ppo", "fatfish_agents.scripted")


class MovedModules:
    """An import hook that makes each old path in `MOVED` a second name of its new module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Claim the old paths."""
        if name in _EMPTIED_PACKAGES:
            return ModuleSpec(name, None, is_package=True)
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a placeholder."""

    def exec_module(self, module: ModuleType) -> None:
        """Put the new module in the placeholder's place."""
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
