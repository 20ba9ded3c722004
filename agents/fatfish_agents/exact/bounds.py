"""A lower bound on how beatable an agent is, from a match of some response against it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fatfish_agents.arena.blocks import MAX_DEALS
from fatfish_agents.arena.entrants import enter
from fatfish_agents.arena.intervals import Interval
from fatfish_agents.arena.matches import MatchResult, match
from fatfish_agents.exact.responder import LocalBestResponse
from fatfish_agents.exact.tree import is_solvable
from fatfish_env import AgentError, Rules
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.players.registry import AgentLike
from fatfish_env.utils.checks import whole_number

_MAX_WORLDS = 2**14
_BLOCKS, _MAX_BLOCK_SIZE = 4, 250
"""The search is much faster on large batches of games, so its blocks are larger than a match's usual ones."""
_HINTS = {
    "exact": "This game is small enough for the exact figure: use --method exact.",
    "search": "A stronger method exists: against a strong agent, --method search usually finds a far better response.",
}


@dataclass(frozen=True)
class ExploitabilityBound:
    """A lower bound on how beatable an agent is: what one response gains against it. A better response may exist.

    Attributes:
        agent: The name of the agent that was measured.
        folder: Where the trained response, or the search's match, is stored; None for a search without `out`.
        match: Of the response against a table of the agent.
        method: How the response was found: ``"train"`` or ``"search"``.
        worlds: The search's setting; None for a trained response.
    """

    agent: str
    folder: Path | None
    match: MatchResult
    method: Literal["train", "search"] = "train"
    worlds: int | None = None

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
        """Return what ``fatfish exploit --json`` prints. As in a match's JSON, ``agent`` is the one who challenges."""
        response = str(self.folder) if self.method == "train" else self.match.agent
        names = {"format": "fatfish-exploit", "version": 1, "agent": response, "opponent": self.agent}
        gain = {"gain": self.gain, "gain_interval": list(self.gain_interval), "is_lower_bound": True}
        method = {"method": self.method, "worlds": self.worlds, "stronger_method": self._stronger_method()}
        return self.match.to_dict() | names | gain | method

    def __str__(self) -> str:
        (low, high), (least, most) = self.match.win_rate_interval, self.gain_interval
        response = f"best response in {self.folder}" if self.method == "train" else self.match.agent
        stronger = self._stronger_method()
        return (
            f"The {response} wins {self.match.win_rate:.1%} ({low:.1%} to {high:.1%}) "
            f"of {self.match.games:,} games against {self.agent}.\n"
            f"Its gain over par is {self.gain:+.1%} ({least:+.1%} to {most:+.1%}), with 95% intervals.\n"
            "That is a lower bound on how beatable the agent is: a better response may exist."
        ) + (f"\n{_HINTS[stronger]}" if stronger else "")

    def _stronger_method(self) -> str | None:
        if is_solvable(self.match.rules):
            return "exact"
        return "search" if self.method == "train" else None


def search_bound(
    agent: AgentLike,
    rules: Rules,
    *,
    worlds: int = 512,
    deals: int = 1000,
    out: FilePath | None = None,
    trust: bool = False,
    **playing: Any,
) -> ExploitabilityBound:
    """Play the local best response against a table of `agent`. The arguments after `worlds` are those of `match`."""
    worlds, deals = whole_number("worlds", worlds, 1, _MAX_WORLDS), whole_number("deals", deals, 2, MAX_DEALS)
    (model,) = enter([agent], trust)
    if hasattr(model.agent, "end") and not hasattr(model.agent, "spawn"):
        raise AgentError(f"agent {model.name} has end but no spawn, so the search's questions would change its memory")
    responder, block_size = LocalBestResponse(model.agent, worlds), min(math.ceil(deals / _BLOCKS), _MAX_BLOCK_SIZE)
    result = match(responder, agent, rules=rules, deals=deals, block_size=block_size, out=out, trust=trust, **playing)
    return ExploitabilityBound(model.name, None if out is None else file_path(out), result, "search", worlds)
