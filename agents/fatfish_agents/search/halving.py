"""Monte Carlo search over whole turns, by sequential halving. `search` and `champion` build on it.

A *world* is a determinisation: a complete game that agrees with the view, with the hidden cards dealt at random.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from fatfish_env import Games, View
from fatfish_env.actions import END_TURN
from fatfish_env.cards import COLOUR_OF, NO_CARD
from fatfish_env.errors import ArgumentError
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import real_number, whole_number
from fatfish_env.utils.machine import require_numba

_USUAL_PLAYOUTS = 1000
_WORLDS_AT_ONCE = 1024
_PLAYOUTS_BETWEEN_CLOCKS = 64
_SOLVED_PLAYOUTS = 256
"""Near the end little is left to chance, and a solved deal costs many playouts, so at most this many are solved."""

Sampler = Callable[[int], Games]
"""Returns so many complete games that agree with a view."""


class HalvingSearch(ABC):
    """Plays the likeliest turns out in the same worlds. Each round drops the worse half of these candidate turns.

    Args:
        playouts: The budget for one action. With it the choice depends only on the view and the generator.
        ms: Or a budget of time for one action, in milliseconds.
    """

    name: str
    solved_cards: int
    """With this many cards still to be laid, or fewer, each sampled game is solved and not played out."""

    def __init__(self, playouts: int | None = None, ms: float | None = None) -> None:
        require_numba(f"agent {self.name}")
        if playouts is not None and ms is not None:
            raise ArgumentError(f"give {self.name} a budget of playouts or of ms, not both")
        self.playouts = whole_number("playouts", _USUAL_PLAYOUTS if playouts is None else playouts, 1, 10**9)
        self.seconds = None if ms is None else real_number("ms", ms, 0.01, 1e9) / 1000

    @property
    def repeatable(self) -> bool:
        """Whether the same view and generator always give the same action, which a budget of time does not."""
        return self.seconds is None

    @abstractmethod
    def _shortlist(self, view: View, turns: Turns, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the turns worth trying, best first, and for each a head start in utility."""

    @abstractmethod
    def _play_out(self, worlds: Games, candidates: Array) -> Array:
        """Return the utility (worlds, candidates) of each candidate's actions in each sampled game."""

    def _sampler(self, view: View, rng: np.random.Generator) -> Sampler:
        return lambda count: view[np.zeros(count, int)].sample(rng)

    def _budget(self, candidates: int) -> int:
        """Return how many playouts to spend on a choice between so many turns."""
        return self.playouts

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        actions = np.full(len(view), END_TURN)
        for index in np.flatnonzero(view.current_player == view.seat).tolist():
            actions[index] = self._choose(view[index], rng)
        return actions

    def _choose(self, view: View, rng: np.random.Generator) -> int:
        from fatfish_agents.search.outcomes import rate, solve

        started, turns = time.perf_counter(), view.turns()
        is_ending = view.cards_left.sum() <= self.solved_cards
        chosen, head_start = (distinct(turns), np.zeros(1)) if is_ending else self._shortlist(view, turns, rng)
        candidates = turns.actions[chosen].astype(np.int8)
        head_start = np.broadcast_to(head_start, len(chosen))
        sums, samples = np.zeros(len(chosen)), 0
        rounds = (len(chosen) - 1).bit_length()
        playouts = min(self.playouts, _SOLVED_PLAYOUTS) if is_ending else self._budget(len(chosen))
        sample: Sampler | None = None
        for number in range(1, rounds + 1):
            if (candidates[:, 0] == candidates[0, 0]).all():
                break
            sample = sample or self._sampler(view, rng)
            deadline = started + (self.seconds or 0) * number / rounds
            for count in self._batches(len(candidates), playouts // rounds, deadline):
                worlds = sample(count)
                utilities = rate(solve, worlds, candidates) if is_ending else self._play_out(worlds, candidates)
                sums, samples = sums + utilities.sum(0), samples + count
            kept = np.argsort(-(sums / samples + head_start), kind="stable")[: (len(candidates) + 1) // 2]
            candidates, head_start, sums = candidates[kept], head_start[kept], sums[kept]
        return int(candidates[0, 0])

    def _batches(self, candidates: int, playouts: int, deadline: float) -> Iterator[int]:
        """Yield how many worlds to sample at a time, until this round's share of the budget is spent."""
        if self.seconds is None:
            worlds = max(playouts // candidates, 1)
            yield from (min(_WORLDS_AT_ONCE, worlds - done) for done in range(0, worlds, _WORLDS_AT_ONCE))
            return
        while True:
            began = time.perf_counter()
            yield max(_PLAYOUTS_BETWEEN_CLOCKS // candidates, 1)
            if 2 * time.perf_counter() - began >= deadline:  # Another batch would overrun.
                return


def distinct(turns: Turns, order: Array | None = None) -> Array:
    """Return the first, in `order`, of each set of one game's turns that leave the same table and hand."""
    order = np.arange(len(turns)) if order is None else order
    ends = np.where(turns.catches, -1, COLOUR_OF[turns.cards[np.arange(len(turns)), turns.length - 1]])
    results = np.column_stack([turns.row, ends, np.sort(turns.cards, axis=1)]) + 1
    _, firsts = np.unique((results @ (NO_CARD + 2) ** np.arange(results.shape[1]))[order], return_index=True)
    return np.asarray(order[np.sort(firsts)])
