"""A population of agents as one agent."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fatfish_env.actions import END_TURN
from fatfish_env.contracts import Agent, Counting, Ending, Spawning, is_batched, is_repeatable
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.games import View
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.rules import MAX_PLAYERS, NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys
from fatfish_env.utils.checks import real_number


class Mixture:
    """An agent that draws one of its members for each game and seat, and lets it play that seat to the end.

    The draw comes from the generator that `act` is given, so a seed repeats it. No other seat learns who was drawn.

    Args:
        members: A dict from agents to their shares, such as ``{"ppo": 3, mine: 1}``, or a list of agents. An agent is
            anything that `make_agent` takes.
        shares: For a list, one for each agent; by default they are equal. Shares are relative, and may be 0.
        name: What results call it; by default its members and their shares.

    Attributes:
        members: The agents whose share is above 0.
        member_names: What each of them is called.
        shares: The probability with which each is drawn.
    """

    def __init__(
        self,
        members: Mapping[Any, float] | Sequence[AgentLike],
        shares: Sequence[float] | Array | None = None,
        *,
        name: str | None = None,
    ) -> None:
        drawable = _with_shares(members, shares)
        self.members = [make_agent(member) for member, _ in drawable]
        self.member_names = [agent_name(member) for member, _ in drawable]
        self.shares = np.array([share for _, share in drawable])
        self.shares /= self.shares.max()  # The sum of huge shares might overflow.
        self.shares /= self.shares.sum()
        terms = (f"{share:.3g} {member}" for share, member in zip(self.shares, self.member_names, strict=True))
        self.name = name or " + ".join(terms)
        self._forget()

    def __repr__(self) -> str:
        return f"<Mixture {self.name}>"

    @property
    def repeatable(self) -> bool:
        """Whether all members repeat their play, given the same views and generator."""
        return all(map(is_repeatable, self.members))

    @property
    def batched(self) -> bool:
        """Whether a member wants to be asked about as many games at once as possible."""
        return any(map(is_batched, self.members))

    @property
    def reported_counts(self) -> dict[str, int]:
        """The sums of the members' running totals."""
        totals: Counter[str] = Counter()
        for member in {id(member): member for member in self.members}.values():
            if isinstance(member, Counting):
                totals.update(member.reported_counts)
        return dict(totals)

    @property
    def weights(self) -> dict[str, Array]:
        """The arrays of the members' networks, and the shares, whose hash identifies the mixture in results."""
        arrays: dict[str, Array] = {}
        for place, member in enumerate(self.members):
            if isinstance(weights := getattr(member, "weights", None), Mapping):
                arrays |= {f"{place}.{name}": array for name, array in weights.items()}
        return arrays | {"shares": self.shares} if arrays else {}

    def spawn(self) -> "Mixture":
        """Return a mixture for one seat, with no draws yet and with its own copy of each member that has memory."""
        spawned = copy.copy(self)
        spawned.members = [call(each, "spawn") if isinstance(each, Spawning) else each for each in self.members]
        spawned._forget()
        return spawned

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return the action of each game's member. It is drawn when the seat first has to act in a game."""
        is_on_turn = view.current_player == view.seat
        has_all_cards = view.cards_left[np.arange(len(view)), view.seat] == view.rules.cards_each
        is_first_decision = has_all_cards & (view.mistakes == 0)
        is_new = is_on_turn & (is_first_decision | (self._drawn_for(view) == NOBODY))
        if is_new.any():
            uniform = draw_keys(rng, int(is_new.sum())) / 2**64
            seats = (view.game_id[is_new], view.seat[is_new])
            self._drawn[seats] = np.searchsorted(self.shares.cumsum()[:-1], uniform, "right")
            self._episodes[seats] = view.episode[is_new]
        actions = np.full(len(view), END_TURN)
        for member, games in self._games_by_member(view, is_on_turn):
            actions[games] = ask(member, view[games], rng)
        return actions

    def end(self, view: View) -> None:
        """Tell each member that has `end` which of its games are over."""
        for member, games in self._games_by_member(view, view.done):
            if isinstance(member, Ending):
                call(member, "end", view[games])
        self._drawn[view.game_id, view.seat] = NOBODY

    def _forget(self) -> None:
        self._drawn = np.zeros((0, MAX_PLAYERS), int)  # by game id and seat: the member's place
        self._episodes = self._drawn.copy()  # for which that was drawn

    def _drawn_for(self, view: View) -> Array:
        """Return the place of the member that plays each game of a view, or NOBODY if none has been drawn."""
        missing = view.game_id.max(initial=-1) + 1 - len(self._drawn)
        if missing > 0:
            blank = np.full((missing, MAX_PLAYERS), NOBODY)
            self._drawn = np.vstack([self._drawn, blank])
            self._episodes = np.vstack([self._episodes, blank])
        seats = (view.game_id, view.seat)
        return np.where(self._episodes[seats] == view.episode, self._drawn[seats], NOBODY)

    def _games_by_member(self, view: View, is_chosen: Array) -> Iterator[tuple[Agent, Array]]:
        drawn = np.where(is_chosen, self._drawn_for(view), NOBODY)
        return ((self.members[place], drawn == place) for place in np.unique(drawn[drawn != NOBODY]))


def _with_shares(members: Any, shares: Any) -> list[tuple[AgentLike, float]]:
    """Return each member whose share is above 0, with that share."""
    if isinstance(members, Mapping) and shares is None:
        shares = list(members.values())
    elif not isinstance(members, list | tuple):
        raise ArgumentError(
            f"a Mixture takes a dict from agents to shares, or a list of agents and their shares, not {shown(members)}"
        )
    elif shares is None:
        shares = [1] * len(members)
    elif np.shape(np.asarray(shares, object)) != (len(members),):
        raise ArgumentError(f"a Mixture of {len(members)} agents needs a list of as many shares, not {shown(shares)}")
    pairs = [
        (member, real_number(f"the share of {shown(agent_name(member))}", share, 0))
        for member, share in zip(members, shares, strict=True)
    ]
    if not any(share for _, share in pairs):
        raise ArgumentError("a Mixture needs at least one agent whose share is above 0")
    return [(member, share) for member, share in pairs if share]
