"""A lower bound on how beatable an agent is, from a match of some response against it."""

import math
from dataclasses import dataclass
from typing import Any

from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.intervals import Interval
from fatfish_agents.arena.matches import MatchResult, match
from fatfish_agents.exact.deals import is_solvable
from fatfish_agents.exact.responder import LocalBestResponse
from fatfish_env import AgentError, Rules
from fatfish_env.players.registry import AgentLike
from fatfish_env.utils.checks import whole_number

_MAX_WORLDS = 2**14
_BLOCKS, _MAX_BLOCK_SIZE = 4, 250
"""The search is much faster on large batches of games, so its blocks are larger than a match's usual ones."""


class LowerBound:
    """What a response's `match` against a table of `agent` shows. A better response may exist."""

    agent: str
    match: MatchResult

    @property
    def gain(self) -> float:
        """The response's win rate less 1 / players."""
        return self.match.win_rate - 1 / self.match.rules.players

    @property
    def gain_interval(self) -> Interval:
        """Its 95% interval."""
        (low, high), par = self.match.win_rate_interval, 1 / self.match.rules.players
        return low - par, high - par

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish exploit --json`` prints."""
        gain = {"gain": self.gain, "gain_interval": list(self.gain_interval), "is_lower_bound": True}
        names = {"format": "fatfish-exploit", "version": 1, "opponent": self.agent}
        return self.match.to_dict() | names | gain | {"stronger_method": self._stronger_method()}

    def __str__(self) -> str:
        (low, high), (least, most) = self.match.win_rate_interval, self.gain_interval
        hints = {
            "exact": "\nThis game is small enough for the exact figure: use --method exact.",
            "search": "\nA stronger method exists: --method search usually finds a far better response.",
            None: "",
        }
        return (
            f"The {self._response()} wins {self.match.win_rate:.1%} ({low:.1%} to {high:.1%}) "
            f"of {self.match.games:,} games against {self.agent}.\n"
            f"Its gain over par is {self.gain:+.1%} ({least:+.1%} to {most:+.1%}), with 95% intervals.\n"
            "That is a lower bound on how beatable the agent is: a better response may exist."
        ) + hints[self._stronger_method()]

    def _response(self) -> str:
        return self.match.agent

    def _stronger_method(self) -> str | None:
        if is_solvable(self.match.rules):
            return "exact"
        return None if isinstance(self, SearchBound) else "search"


@dataclass(frozen=True)
class SearchBound(LowerBound):
    """The match of the local best response against a table of `agent`, with at most `worlds` for each turn."""

    agent: str
    worlds: int
    match: MatchResult

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish exploit --method search --json`` prints."""
        return super().to_dict() | {"method": "search", "worlds": self.worlds}


def search_bound(
    agent: AgentLike, rules: Rules, *, worlds: int = 512, deals: int = 1000, trust: bool = False, **playing: Any
) -> SearchBound:
    """Play the local best response against a table of `agent`. The arguments after `worlds` are those of `match`."""
    worlds, deals = whole_number("worlds", worlds, 1, _MAX_WORLDS), whole_number("deals", deals, 2)
    (model,) = enter([agent], trust)
    if hasattr(model.agent, "end") and not hasattr(model.agent, "spawn"):
        raise AgentError(f"agent {model.name} has end but no spawn, so the search's questions would change its memory")
    responder, block_size = LocalBestResponse(model.agent, worlds), min(math.ceil(deals / _BLOCKS), _MAX_BLOCK_SIZE)
    result = match(responder, agent, rules=rules, deals=deals, block_size=block_size, trust=trust, **playing)
    return SearchBound(model.name, worlds, result)
