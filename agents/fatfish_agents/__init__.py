"""Who plays Fat Fish, and how players are trained and compared. Each command is also a function."""

import importlib
from typing import TYPE_CHECKING, Any

from fatfish_agents import migrations

if TYPE_CHECKING:
    from fatfish_agents.analysis.advice import advise as advise
    from fatfish_agents.analysis.exploit import exploit as exploit
    from fatfish_agents.analysis.review import review as review
    from fatfish_agents.analysis.review import review_turns as review_turns
    from fatfish_agents.analysis.review import summarise_review as summarise_review
    from fatfish_agents.analysis.tables import tables as tables
    from fatfish_agents.arena.matches import compare as compare
    from fatfish_agents.arena.matches import match as match
    from fatfish_agents.arena.results import read_result as read_result
    from fatfish_agents.arena.tournaments import tournament as tournament
    from fatfish_agents.baselines.language import TextAgent as TextAgent
    from fatfish_agents.baselines.language import describe as describe
    from fatfish_agents.exact.best_response import exploitability as exploitability
    from fatfish_agents.exact.solver import solve as solve
    from fatfish_agents.inputs.features import features as features
    from fatfish_agents.play.page import replay as replay
    from fatfish_agents.search.analysis import Budget as Budget
    from fatfish_agents.search.analysis import analyse as analyse
    from fatfish_agents.search.beliefs import posterior as posterior
    from fatfish_agents.training.curves import learning_curves as learning_curves
    from fatfish_agents.training.curves import plot_curves as plot_curves
    from fatfish_agents.training.trainer import train as train
    from fatfish_env.formats.turns import parse_turn as parse_turn
    from fatfish_env.players.agent import AgentFailure as AgentFailure
    from fatfish_env.players.mixture import Mixture as Mixture

# Imported on first use, so that `fatfish --help` and playing an agent load neither torch nor pandas.
_EXPORTS = {
    ".analysis.advice": ["advise"],
    ".analysis.exploit": ["exploit"],
    ".analysis.review": ["review", "review_turns", "summarise_review"],
    ".analysis.tables": ["tables"],
    ".arena.matches": ["compare", "match"],
    ".arena.results": ["read_result"],
    ".arena.tournaments": ["tournament"],
    ".baselines.language": ["TextAgent", "describe"],
    ".exact.best_response": ["exploitability"],
    ".exact.solver": ["solve"],
    ".inputs.features": ["features"],
    ".play.page": ["replay"],
    ".search.analysis": ["Budget", "analyse"],
    ".search.beliefs": ["posterior"],
    ".training.curves": ["learning_curves", "plot_curves"],
    ".training.trainer": ["train"],
    "fatfish_env.formats.turns": ["parse_turn"],
    "fatfish_env.players.agent": ["AgentFailure"],
    "fatfish_env.players.mixture": ["Mixture"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)

migrations.register_old_modules()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
