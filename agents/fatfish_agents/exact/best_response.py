"""`exploitability`: the exact best response to an agent in a small game."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fatfish_agents.exact.tree import AllDeals, ask_once, walk
from fatfish_agents.runs.folder import rules_data
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import Agent, AgentError, Games, Rules, View, make_agent
from fatfish_env.actions import ACTIONS
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose, draw_keys


@dataclass(frozen=True)
class Exploitability:
    """How beatable an agent is, exactly.

    Attributes:
        agent: Its name.
        rules: The game.
        best_response: The win rate of the best response to it, in seat 0 and in seat 1. A tie counts half.
    """

    agent: str
    rules: Rules
    best_response: tuple[float, float]

    @property
    def exploitability(self) -> float:
        """The best response's win rate, averaged over the two seats, less one half. It is 0 for an equilibrium."""
        return max(sum(self.best_response) / 2 - 0.5, 0.0)  # Only rounding can make it negative.

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish exploit --method exact --json`` prints."""
        return {
            "format": "fatfish-exploitability",
            "version": 1,
            "agent": self.agent,
            "exploitability": self.exploitability,
            "best_response": list(self.best_response),
            "is_lower_bound": False,
            "rules": rules_data(self.rules),
        }

    def __str__(self) -> str:
        first, second = self.best_response
        return (
            f"The exploitability of {self.agent} is exactly {self.exploitability:z.6f}.\n"
            f"The best response wins {first:.4%} in seat 0 and {second:.4%} in seat 1."
        )


def exploitability(agent: AgentLike, rules: RulesLike, *, progress: bool = False) -> Exploitability:
    """Compute the exact best response to an agent, by walking every deal of a small two-player game.

    Args:
        agent: Anything that `make_agent` takes. If it draws at random, it needs ``probabilities(view)``.
        rules: `Rules`, ``"tiny"``, ``"small"`` or a file of rules.
        progress: Show a progress bar on standard error.

    Raises:
        AgentError: The agent has memory, or draws at random without giving its probabilities.
        ArgumentError: The game is too large, or has more than two players.
    """
    rules, name = resolve_rules(rules), agent_name(agent)
    deals, policy = AllDeals(rules, keeps_trees=False), ExactPolicy(make_agent(agent), name, rules)
    wins = [0.0, 0.0]
    with progress_bar("Best response", progress) as show:
        for number, (games, probabilities) in enumerate(deals, 1):
            for seat in range(rules.players):
                wins[seat] += float(walk(games, probabilities, [seat], policy).best_response()[0])
            show(number / len(deals), "")
    return Exploitability(name, rules, (wins[0], wins[1]))


_BATCH, _TRIAL_GAMES = 8192, 32
_CHECKED_ONE_IN, _FEWEST_CHECKED = 32, 32
"""On how many of the views `act` is compared with `probabilities`."""
_MAX_DEVIATIONS = 6
"""An agent that plays by its probabilities strays this many standard deviations from them once in a billion times."""


class ExactPolicy:
    """Gives the probabilities of an agent's actions, and keeps checking that the agent plays by them."""

    def __init__(self, agent: Agent, name: str, rules: Rules) -> None:
        self.agent, self.name, self._rng = agent, name, np.random.default_rng(0)
        self._surplus = self._variance = 0.0  # of the number of times that it took its likeliest action
        if hasattr(agent, "spawn") or hasattr(agent, "end"):
            raise self._refusal("it has memory (spawn or end), so its play depends on more than the view")
        if not getattr(agent, "repeatable", True) and not hasattr(agent, "probabilities"):
            raise self._refusal("it says that it does not repeat itself, and has no probabilities(view)")
        self._check_memory(rules)

    def __call__(self, view: View) -> Array:
        """Return (games, 13) for views of seats on turn."""
        return ask_once(self._in_batches, view)

    def _check_memory(self, rules: Rules) -> None:
        """Show the agent some games from start to end, and then backwards. It must give the same answers."""
        games, answers = Games(rules, _TRIAL_GAMES, seed=0), []
        while not games.done.all():
            answers.append((view := games.view(where=~games.done), self._in_batches(view)))
            games.step(choose(games.action_mask(), draw_keys(self._rng, len(games))))
        if not all(np.allclose(self._in_batches(view), answer) for view, answer in reversed(answers)):
            raise self._refusal("its play depends on the views that it was shown before, so it has memory")

    def _in_batches(self, view: View) -> Array:
        read = self._stated if hasattr(self.agent, "probabilities") else self._observed
        return np.concatenate([read(view[first : first + _BATCH]) for first in range(0, len(view), _BATCH)])

    def _observed(self, view: View) -> Array:
        """Return the actions of an agent that seems to be deterministic, one-hot."""
        before = self._rng.bit_generator.state
        actions = ask(self.agent, view[:], self._rng).copy()
        if self._rng.bit_generator.state != before:
            raise self._refusal("it draws random numbers without giving its probabilities: add probabilities(view)")
        backwards = np.arange(len(view))[::-1]  # An agent may seed a generator of its own anew for each batch.
        if (ask(self.agent, view[backwards], self._rng) != actions[backwards]).any():
            raise self._refusal(
                "it chose different actions for the same view, so it has memory or draws at random; "
                "in the second case, add probabilities(view)"
            )
        return np.eye(ACTIONS)[actions]

    def _stated(self, view: View) -> Array:
        probabilities: Array = call(self.agent, "probabilities", view)
        probabilities = probabilities / probabilities.sum(1, keepdims=True)
        self._check_act(view[self._rng.integers(len(view), size=max(len(view) // _CHECKED_ONE_IN, _FEWEST_CHECKED))])
        return np.asarray(probabilities)

    def _check_act(self, view: View) -> None:
        probabilities = call(self.agent, "probabilities", view).copy()
        if not np.allclose(call(self.agent, "probabilities", view), probabilities):
            raise self._refusal("it gave different probabilities for the same view, so it has memory or draws them")
        actions, top = ask(self.agent, view, self._rng), probabilities.max(1).clip(max=1)
        self._surplus += ((actions == probabilities.argmax(1)) - top).sum()
        self._variance += (top * (1 - top)).sum()
        is_impossible = probabilities[np.arange(len(view)), actions] == 0
        if is_impossible.any() or abs(self._surplus) > _MAX_DEVIATIONS * (self._variance**0.5 + 1):
            raise self._refusal("act(view, rng) does not choose with the probabilities that probabilities(view) gives")

    def _refusal(self, reason: str) -> AgentError:
        return AgentError(f"agent {self.name} cannot be measured exactly: {reason}")
