"""A checkpoint only names its module's class, so it keeps one answer of that class, to notice if it was edited."""

import json
import warnings

import numpy as np

from fatfish_agents.networks.player import PolicyAgent
from fatfish_env import Game, Rules
from fatfish_env.errors import FormatError
from fatfish_env.players.agent import call

TOLERANCE = 0.01
"""How far, absolutely and relatively, the same outputs may differ between machines and between batches."""


def new_probe(agent: PolicyAgent, rules: Rules) -> str:
    """Return, as JSON, a position some way into a game and the agent's outputs there."""
    game, rng = Game(rules, seed=0), np.random.default_rng(0)
    for _ in range(rules.cards_each):
        game.step(rng.choice(np.flatnonzero(game.action_mask())))
    position = game.to_text()
    return json.dumps({"position": position, "outputs": _outputs(agent, position)})


def warn_if_changed(agent: PolicyAgent) -> None:
    """Warn if an agent's outputs are not those in its network's probe, if that has one."""
    if not agent.network.probe:
        return
    try:
        probe = json.loads(agent.network.probe)
        position, saved = probe["position"], np.array(probe["outputs"], float)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise FormatError(f"the checkpoint of {agent.name} is damaged: its probe cannot be read") from None
    outputs = _outputs(agent, position)
    if saved.shape != (len(outputs),) or not np.allclose(outputs, saved, TOLERANCE, TOLERANCE):
        warnings.warn(
            f"{agent.name} gives other outputs than when it was saved, so it does not play as it was trained: "
            f"its policy {agent.network.policy}, or code that this calls, has changed",
            stacklevel=1,
        )


def _outputs(agent: PolicyAgent, position: str) -> list[float]:
    """Return the value, and the logits of the legal actions."""
    view = Game.from_text(position).view()
    logits, values = call(agent, "logits_and_values", view)
    return [*values.tolist(), *logits[view.action_mask()].tolist()]
