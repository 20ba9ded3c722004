"""The arrays that an agent's `decide` returns beside its actions, from each call to the lines of a rollout."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.view import View


class AgentExtras(NamedTuple):
    """One agent's lines in a whole rollout, in rising order, and its extras on those lines."""

    lines: Array
    arrays: dict[str, Array]


class ExtrasLog:
    """Checks and keeps the extras of one agent, call by call."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._calls: list[tuple[Array, int]] = []
        self._parts: dict[str, list[Array]] = {}

    def add(self, extras: Mapping[str, Any], view: View, step: int) -> None:
        """Keep the extras that `decide` returned for a view at a step."""
        if self._calls and extras.keys() != self._parts.keys():
            raise AgentError(f"{self.name} gave the extras {list(self._parts)} at first, and then {list(extras)}")
        for key, values in extras.items():
            self._parts.setdefault(key, []).append(self._checked(key, values, len(view)))
        self._calls.append((view.game_id, step))

    def _checked(self, key: str, values: Any, games: int) -> Array:
        what = f"the extra {shown(key)} of {self.name}"
        try:
            array = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as cause:
            raise AgentError(f"{what} is no array: {cause}") from None
        if array.shape[:1] != (games,):
            raise AgentError(f"{what} must have the {games} games as its first axis, but its shape is {array.shape}")
        if array.dtype.kind not in "biuf":
            raise AgentError(f"{what} must hold numbers, not {array.dtype}")
        if (earlier := self._parts[key]) and earlier[0].ndim != array.ndim:
            raise AgentError(f"{what} had the shape {earlier[0].shape} at first, and then {array.shape}")
        return array.copy()  # The agent may write to its array again.

    def by_line(self, first_lines: Array) -> AgentExtras:
        """Sort the extras by line, given the first line of each game. This empties the log."""
        called = [first_lines[games] + step for games, step in self._calls]
        lines = np.concatenate([np.empty(0, np.int64), *called])
        order = np.argsort(lines)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        places = np.split(ranks, np.cumsum([len(each) for each in called[:-1]], dtype=int))
        arrays = {key: _merged(self._parts.pop(key), places, len(lines)) for key in list(self._parts)}
        return AgentExtras(lines[order], arrays)


class Extras(Mapping[str, Array]):
    """The extras on some lines of a rollout, by name. Each array is put together when it is first read."""

    def __init__(self, agents: Sequence[AgentExtras], lines: Array) -> None:
        self._lines = lines
        self._agents = [agent for agent in agents if not len(lines) or np.isin(lines, agent.lines).any()]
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
            raise KeyError(f"no agent on these lines returned {shown(key)} from decide; the extras are {list(self)}")
        if key not in self._read:
            self._read[key] = self._gather(key)
        return self._read[key]

    def _gather(self, key: str) -> Array:
        parts, places = [], []
        for lines, arrays in self._agents:
            if key in arrays:
                if np.array_equal(lines, self._lines):
                    return arrays[key]
                found = np.searchsorted(lines, self._lines).clip(max=len(lines) - 1)
                is_own = lines[found] == self._lines
                parts.append(arrays[key][found[is_own]])
                places.append(np.flatnonzero(is_own))
        if len({part.ndim for part in parts}) > 1:
            raise ArgumentError(
                f"the agents' extras {shown(key)} have different numbers of axes:"
                " select one agent first, as in rollout[rollout.agent == 0]"
            )
        return _merged(parts, places, len(self._lines))


def _merged(parts: Sequence[Array], places: Sequence[Array], count: int) -> Array:
    """Return `count` lines with each part at its places, and later axes padded with zeros to the widest part.

    Lines that no part fills are NaN, so that they cannot pass for data, or zero if the parts hold no floats.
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
