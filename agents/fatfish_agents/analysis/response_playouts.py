"""What a turn is worth to the responder, when a known policy plays all other seats."""

import numpy as np

from fatfish_agents.baselines.scripted import HeuristicAgent
from fatfish_agents.exact.tree import Policy, ask_once
from fatfish_agents.networks.checkpoint import ppo
from fatfish_agents.search.outcomes import utilities
from fatfish_env import Agent, Games, Rules, View
from fatfish_env.actions import ACTIONS
from fatfish_env.players.agent import ask, call
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.machine import has_numba

_TURNS_AHEAD, _LAMBDA = 3, 0.7
_LOGIT_A_UTILITY = 1.6
"""Turns the network's value, a mix of margin and win, into the log odds of a win."""


def policy_of(agent: Agent, rng: np.random.Generator) -> Policy:
    """Return an agent's probabilities, or else a sample of its actions, as a policy.

    It is not asked about forced moves. An agent with memory is asked as a fresh copy that remembers nothing.
    """

    def answer(view: View) -> Array:
        player = call(agent, "spawn") if hasattr(agent, "spawn") else agent
        if hasattr(player, "probabilities"):
            return np.asarray(call(player, "probabilities", view))
        return np.eye(ACTIONS)[ask(player, view, rng)]

    def policy(view: View) -> Array:
        probabilities = view.action_mask().astype(float)
        if (has_choice := probabilities.sum(1) > 1).any():
            probabilities[has_choice] = ask_once(answer, view[has_choice])
        return probabilities

    return policy


class Playouts:
    """Plays games on, with a guide in the responder's seat: `ppo` for the printed sizes, and else `heuristic`."""

    def __init__(self, rules: Rules, others: Policy, rng: np.random.Generator) -> None:
        self.network = ppo() if rules.has_printed_sizes and has_numba() else None
        self._guide, self._others, self._rng = policy_of(self.network or HeuristicAgent(), rng), others, rng

    def wins(self, games: Games, seat: int) -> Array:
        """Play games on, and return the seat's estimated share of the win in each.

        With the network this is a lambda-return: it blends the network's values at the seat's next few turns, and the
        result if the game ends before. That has far less noise than results alone.
        """
        wins, rest, turns = np.zeros(len(games)), np.ones(len(games)), np.zeros(len(games), int)
        actions = np.zeros(len(games), int)
        while (is_live := (rest > 0) & ~games.done).any():
            if (of_others := is_live & (games.current_player != seat)).any():
                cumulative = self._others(games.view(where=of_others)).cumsum(1)
                draws = self._rng.random((len(cumulative), 1)) * cumulative[:, -1:]
                actions[of_others] = (cumulative > draws).argmax(1)
                games.step(actions, where=of_others)
                continue
            is_valued = is_live & (games.laid == 0) & (self.network is not None)
            if is_valued.any():
                answers = ask_once(self._evaluate, games.view(where=is_valued))
                actions[is_valued], values = answers[:, :ACTIONS].argmax(1), answers[:, ACTIONS]
                turns += is_valued
                shares = np.where(turns < _TURNS_AHEAD, (1 - _LAMBDA) * rest, rest)[is_valued]
                odds = np.exp(_LOGIT_A_UTILITY * (utilities(games, seat)[is_valued] + values))
                wins[is_valued] += shares * odds / (odds + games.rules.players - 1)
                rest[is_valued] -= shares
            if (guided := is_live & ~is_valued).any():
                actions[guided] = self._guide(games.view(where=guided)).argmax(1)
            games.step(actions, where=is_live)
        return np.asarray(wins + rest * games.win_shares[:, seat])

    def _evaluate(self, view: View) -> Array:
        assert self.network is not None
        return np.column_stack(self.network.evaluate(view))
