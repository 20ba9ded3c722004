"""Lets `make_agent` take OpenSpiel's policies and bots. It is apart from the rest so that it needs no OpenSpiel."""

import sys

from fatfish_env.contracts import Agent


def openspiel_adapter(thing: object) -> Agent | None:
    """Return an agent for a ``Policy``, a ``Bot``, or a list with one bot for each seat; None for anything else."""
    if (pyspiel := sys.modules.get("pyspiel")) is None:
        return None
    from open_spiel.python.policy import Policy

    from fatfish_env.envs.openspiel.players import BotPlayer, PolicyPlayer, RememberingAgent

    if isinstance(thing, Policy | pyspiel.Policy):
        player = PolicyPlayer(thing)
        return RememberingAgent(player) if player.needs_memory else player
    bots = list(thing) if isinstance(thing, list | tuple) else [thing]
    if bots and all(isinstance(bot, pyspiel.Bot) for bot in bots):
        return RememberingAgent(BotPlayer(bots))
    return None
