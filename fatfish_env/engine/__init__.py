"""The rules, twice: `numpy_engine` defines them, and `numba_engine` gives the same bits faster.

The two packages have the same modules and functions. Neither checks its input; `Games` does.
"""

import importlib
import warnings
from functools import cache
from typing import Protocol, cast

import numpy as np

from fatfish_env.errors import ArgumentError
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of

ENGINES = ("numpy", "numba")


class Engine(Protocol):
    """What an engine offers. `states` is an array of `STATE`, and `packed_rules` comes from `pack_rules`."""

    def shuffle(self, packed_rules: Array, key: np.uint64, deal_ids: Array, episodes: Array) -> tuple[Array, Array]:
        """Return the decks and the licences of these deals."""

    def start(self, states: Array, packed_rules: Array, games: Array, decks: Array, licences: Array) -> None:
        """Set up the games at these indices."""

    def step(self, states: Array, packed_rules: Array, log: Array, actions: Array, reward: int) -> Array:
        """Take and log one int8 action in each live game, unless it is NO_ACTION, and return the rewards."""

    def play_out(self, states: Array, packed_rules: Array, log: Array, keys: Array) -> None:
        """Finish every game with uniformly chosen legal actions."""

    def action_mask(self, states: Array) -> Array:
        """Return which actions are legal."""

    def observe(self, states: Array, packed_rules: Array, seats: Array, licence_block: bool) -> Array:
        """Return the observation of one int8 seat in each game."""

    def turns(self, states: Array, packed_rules: Array) -> Array:
        """Return a `TURN` for every way to finish the turn: by game, number of cards, row and slots."""

    def hide(self, states: Array, packed_rules: Array, games: Array, seats: Array) -> Array:
        """Return copies of some games without what their seats may not know."""

    def fill(self, states: Array, packed_rules: Array, seats: Array, keys: Array) -> None:
        """Deal the unseen cards at random to the places that `hide` emptied."""


@cache
def has_numba() -> bool:
    """Return whether Numba can be imported."""
    try:
        import numba  # noqa: F401
    except (ImportError, OSError):  # llvmlite raises the second if its library does not load
        return False
    return True


@cache
def _default_engine() -> str:
    if has_numba():
        return "numba"
    warnings.warn("Numba cannot be imported, so Fat Fish uses its slower NumPy engine", RuntimeWarning, stacklevel=4)
    return "numpy"


def engine_name(name: str | None) -> str:
    """Return the name of the engine to use for the argument ``engine=``."""
    if name is None:
        return _default_engine()
    name = one_of("engine", name, ENGINES)
    if name == "numba" and not has_numba():
        raise ArgumentError('engine="numba" needs Numba, which cannot be imported: install it, or use engine="numpy"')
    return name


@cache
def load_engine(name: str) -> Engine:
    """Return an engine by name. A batch pickled where Numba exists still plays where it does not."""
    if name == "numba":
        name = _default_engine()
    return cast(Engine, importlib.import_module(f"{__name__}.{name}_engine"))
