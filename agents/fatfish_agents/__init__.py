"""Who plays Fat Fish, and how players are trained and compared. Each command is also a function."""

import importlib
from typing import TYPE_CHECKING, Any

from fatfish_agents import migrations

if TYPE_CHECKING:
    from fatfish_agents.analysis.advice import advise
    from fatfish_agents.analysis.exploit import exploit
    from fatfish_agents.analysis.review import review, review_turns, summarise_review
    from fatfish_agents.analysis.tables import tables
    from fatfish_agents.arena.matches import compare, match
    from fatfish_agents.arena.results import read_result
    from fatfish_agents.arena.tournaments import tournament
    from fatfish_agents.baselines.language import TextAgent, describe
    from fatfish_agents.exact.best_response import exploitability
    from fatfish_agents.exact.solver import solve
    from fatfish_agents.inputs.features import features
    from fatfish_agents.play.page import replay
    from fatfish_agents.search.analysis import Budget, analyse
    from fatfish_agents.search.beliefs import posterior
    from fatfish_agents.training.curves import learning_curves, plot_curves
    from fatfish_agents.training.trainer import train
    from fatfish_env.formats.turns import parse_turn
    from fatfish_env.players.agent import AgentFailure
    from fatfish_env.players.mixture import Mixture

__all__ = [
    "AgentFailure",
    "Budget",
    "Mixture",
    "TextAgent",
    "advise",
    "analyse",
    "compare",
    "describe",
    "exploit",
    "exploitability",
    "features",
    "learning_curves",
    "match",
    "parse_turn",
    "plot_curves",
    "posterior",
    "read_result",
    "replay",
    "review",
    "review_turns",
    "solve",
    "summarise_review",
    "tables",
    "tournament",
    "train",
]

migrations.register_old_modules()

# Imported on first use, so that `fatfish --help` and playing an agent load neither torch nor pandas.
_HOMES = {
    "AgentFailure": "fatfish_env.players.agent",
    "Budget": "search.analysis",
    "Mixture": "fatfish_env",
    "TextAgent": "baselines.language",
    "advise": "analysis.advice",
    "analyse": "search.analysis",
    "compare": "arena.matches",
    "describe": "baselines.language",
    "exploit": "analysis.exploit",
    "exploitability": "exact.best_response",
    "features": "inputs.features",
    "learning_curves": "training.curves",
    "match": "arena.matches",
    "parse_turn": "fatfish_env.formats.turns",
    "plot_curves": "training.curves",
    "posterior": "search.beliefs",
    "read_result": "arena.results",
    "replay": "play.page",
    "review": "analysis.review",
    "review_turns": "analysis.review",
    "solve": "exact.solver",
    "summarise_review": "analysis.review",
    "tables": "analysis.tables",
    "tournament": "arena.tournaments",
    "train": "training.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES[name]
    return getattr(importlib.import_module(home if home.startswith("fatfish_env") else f"{__name__}.{home}"), name)
