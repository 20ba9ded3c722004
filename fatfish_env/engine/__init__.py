"""The rules, twice: `numpy_engine` defines them, and `numba_engine` gives the same bits faster.

The two packages have the same modules and functions. Neither checks its input; `Games` does.
"""

import importlib
import warnings
from functools import cache
from typing import Protocol, cast

import numpy as np

from fatfish_env.engine.state import Deals, Outputs
from fatfish_env.errors import ArgumentError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of
from fatfish_env.utils.machine import numba_problem

ENGINES = ("numpy", "numba")


class Engine(Protocol):
    """What an engine offers. `states` is an array of `STATE`, and `packed_rules` comes from `pack_rules`."""

    def shuffle(self, packed_rules: Array, key: np.uint64, deal_ids: Array, episodes: Array) -> tuple[Array, Array]:
        """Return the decks and the licences of these deals."""

    def start(self, states: Array, packed_rules: Array, games: Array, decks: Array, licences: Array) -> None:
        """Set up the games at these indices."""

    def step(self, states: Array, packed_rules: Array, log: Array, actions: Array, reward: int) -> Array:
        """Take and log one int8 action in each live game, unless it is NO_ACTION, and return the rewards."""

    def advance(
        self, states: Array, packed_rules: Array, log: Array, actions: Array, reward: int, deals: Deals, out: Outputs
    ) -> None:
        """Step, start the next episode of each finished game, and describe it all for the seats on turn."""

    def observe_replay(self, states: Array, packed_rules: Array, actions: Array, starts: Array, out: Array) -> None:
        """Play int8 actions (games, steps), padded with NO_ACTION, and observe the seat on turn before each.

        A game's observations go into `out`, one after another, from its index in `starts` on.
        """

    def random_actions(self, legal: Array, key: np.uint64) -> Array:
        """Return one uniformly chosen action from each set of bits."""

    def play_out(self, states: Array, packed_rules: Array, log: Array, keys: Array) -> None:
        """Finish every game with uniformly chosen legal actions."""

    def action_mask(self, states: Array) -> Array:
        """Return which actions are legal."""

    def observe(self, states: Array, packed_rules: Array, seats: Array, licence_block: bool) -> Array:
        """Return the observation of one int8 seat in each game."""

    def history_tokens(self, states: Array, packed_rules: Array, seats: Array, lengths: Array, width: int) -> Array:
        """Return (games, width, columns): a token for the latest of the `lengths` cards that each game has shown."""

    def turns(self, states: Array, packed_rules: Array) -> Array:
        """Return a `TURN` for every way to finish the turn: by game, number of cards, row and slots."""

    def hide(self, states: Array, packed_rules: Array, games: Array, seats: Array) -> Array:
        """Return copies of some games without what their seats may not know."""

    def fill(self, states: Array, packed_rules: Array, seats: Array, keys: Array) -> None:
        """Deal the unseen cards at random to the places that `hide` emptied."""


@cache
def usable_engine(name: str) -> str:
    """Return `name`, or with a warning ``"numpy"`` if that engine cannot run here."""
    if name == "numba" and (problem := numba_problem()):
        warnings.warn(f"{problem}, so Fat Fish uses its slower NumPy engine", RuntimeWarning, stacklevel=5)
        return "numpy"
    return name


def engine_name(name: str | None) -> str:
    """Return the name of the engine to use for the argument ``engine=``."""
    if name is None:
        return usable_engine("numba")
    name = one_of("engine", name, ENGINES)
    if name == "numba" and (problem := numba_problem()):
        raise ArgumentError(f'engine="numba" needs Numba, and {problem}: use engine="numpy"')
    return name


@cache
def load_engine(name: str) -> Engine:
    """Return a usable engine by name."""
    return cast(Engine, importlib.import_module(f"{__name__}.{name}_engine"))
