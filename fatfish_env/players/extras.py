"""The arrays that agents return from `decide`: checked, kept, and sorted into the order of a rollout's decisions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.utils.arrays import Array


class AgentExtras:
    """The extras of one agent, which `add` takes call by call.

    Attributes:
        entries: After `sort`, the indices of the agent's decisions in the whole rollout, in rising order.
        arrays: After `sort`, its extras at those decisions.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries = np.empty(0, np.int64)
        self.arrays: dict[str, Array] = {}
        self._calls: list[tuple[Array, Array]] = []
        self._parts: dict[str, list[Array]] = {}

    def add(self, extras: Mapping[str, Any], games: Array, steps: Array) -> None:
        """Keep the extras that `decide` returned for some games, after so many actions in each."""
        if self._calls and extras.keys() != self._parts.keys():
            raise AgentError(f"{self.name} gave the extras {list(self._parts)} at first, and then {list(extras)}")
        for key, values in extras.items():
            self._parts.setdefault(key, []).append(self._checked(key, values, len(games)))
        self._calls.append((games, steps))

    def _checked(self, key: str, values: Any, games: int) -> Array:
        what = f"the extra {shown(key)} of {self.name}"
        try:
            array = np.asarray(values).copy()  # The agent may write to its own array again.
        except (ValueError, TypeError, RuntimeError) as cause:
            raise AgentError(f"{what} is no array: {cause}") from None
        if array.shape[:1] != (games,):
            raise AgentError(f"{what} must have the {games} games as its first axis, but its shape is {array.shape}")
        if array.dtype.kind not in "biuf":
            raise AgentError(f"{what} must hold numbers, not {array.dtype}")
        if (earlier := self._parts[key]) and earlier[0].ndim != array.ndim:
            raise AgentError(f"{what} had the shape {earlier[0].shape} at first, and then {array.shape}")
        return array

    def sort(self, starts: Array) -> None:
        """Sort the extras by decision, given where each game starts in the rollout."""
        called = [starts[games] + steps for games, steps in self._calls]
        self.entries = np.sort(np.concatenate([self.entries, *called]))
        places = [np.searchsorted(self.entries, entries) for entries in called]
        self.arrays = {key: _merged(self._parts.pop(key), places, len(self.entries)) for key in list(self._parts)}
        self._calls.clear()

    def find(self, entries: Array) -> tuple[Array, Array]:
        """Return which of some decisions are this agent's, and where those are in its arrays."""
        places = np.searchsorted(self.entries, entries).clip(max=len(self.entries) - 1)
        is_own = self.entries[places] == entries
        return is_own, places[is_own]


class Extras(Mapping[str, Array]):
    """The extras at some decisions of a rollout, by name. Each array is put together when it is first read."""

    def __init__(self, agents: Sequence[AgentExtras], entries: Array) -> None:
        self._entries = entries
        self._agents = [each for each in agents if each.arrays and (not len(entries) or each.find(entries)[0].any())]
        self._read: dict[str, Array] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(key for agent in self._agents for key in agent.arrays))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, key: object) -> bool:
        return any(key in agent.arrays for agent in self._agents)

    def __repr__(self) -> str:
        return f"<Extras {list(self)}>"

    def __getitem__(self, key: str) -> Array:
        if key not in self:
            raise KeyError(f"no agent here returned {shown(key)} from decide; the extras are {list(self)}")
        if key not in self._read:
            self._read[key] = self._gather(key)
        return self._read[key]

    def _gather(self, key: str) -> Array:
        parts = []
        places = []
        for agent in self._agents:
            if key in agent.arrays:
                if np.array_equal(agent.entries, self._entries):
                    return agent.arrays[key]
                is_own, found = agent.find(self._entries)
                parts.append(agent.arrays[key][found])
                places.append(np.flatnonzero(is_own))
        if len({part.ndim for part in parts}) > 1:
            raise ArgumentError(
                f"the agents' extras {shown(key)} have different numbers of axes:"
                " select one agent first, as in rollout[rollout.agent == 0]"
            )
        return _merged(parts, places, len(self._entries))


def _merged(parts: Sequence[Array], places: Sequence[Array], count: int) -> Array:
    """Return `count` entries with each part at its places, and later axes padded with zeros to the widest part.

    Entries that no part fills are NaN, so that they cannot pass for data, or zero if the parts hold no floats.
    """
    widths = np.max([part.shape for part in parts], axis=0)[1:]
    merged = np.zeros((count, *widths), np.result_type(*{part.dtype for part in parts}))
    is_missing = np.ones(count, bool)
    for part, place in zip(parts, places, strict=True):
        corner: tuple[Any, ...] = (place, *map(slice, part.shape[1:]))
        merged[corner] = part
        is_missing[place] = False
    if merged.dtype.kind == "f":
        merged[is_missing] = np.nan
    return merged
