"""`exploitability`: the exact best response to an agent in a small game."""

from dataclasses import dataclass
from typing import Any

from fatfish_agents.arena.figures import rules_data
from fatfish_agents.exact.deals import AllDeals
from fatfish_agents.exact.policies import ExactPolicy
from fatfish_agents.exact.tree import walk
from fatfish_agents.progress import progress_bar
from fatfish_env import Rules, make_agent
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import RulesLike, resolve_rules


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
