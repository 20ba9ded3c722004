"""A solved game's strategy as an agent, and its file: plain arrays and JSON, so opening one runs no code."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from fatfish_agents.exact.tree import is_same_game, view_keys
from fatfish_agents.networks.checkpoint import open_arrays
from fatfish_agents.runs.folder import rules_data
from fatfish_env import END_TURN, AgentError, ArgumentError, FormatError, Rules, View
from fatfish_env.actions import ACTIONS
from fatfish_env.errors import error_context
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.rules import rules_from_table
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_from
from fatfish_env.utils.checks import check_version
from fatfish_env.utils.files import write_atomically

FORMAT = "fatfish-equilibrium"
VERSION = 1
SUFFIX = ".equilibrium"
_TYPES = {"keys": "U64", "sizes": "U8", "weights": "F32"}


class EquilibriumAgent:
    """Plays one set of rules from a table. It takes no notice of mistakes and the fiasco card.

    Args:
        keys: The key of each view in which a seat has a choice.
        sizes: How many legal actions each of them has.
        weights: For each legal action, view after view, a number in proportion to its probability.
    """

    def __init__(self, rules: Rules, keys: Array, sizes: Array, weights: Array, name: str = "equilibrium") -> None:
        self.rules = rules
        self.name = name
        self._table = {"keys": keys, "sizes": sizes.astype(np.uint8), "weights": weights.astype(np.float32)}
        order = keys.argsort()
        self._keys = keys[order]
        self._sizes = sizes[order]
        self._starts = (sizes.cumsum(dtype=int) - sizes)[order]

    @property
    def weights(self) -> dict[str, Array]:
        """The arrays of its table, whose hash identifies it in results."""
        return self._table

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): the probability with which `act` takes each action."""
        if not is_same_game(view.rules, self.rules):
            raise AgentError(f"agent {self.name} is an equilibrium of {self.rules}, and cannot play {view.rules}")
        weights = view.action_mask().astype(float)
        weights[~weights.any(1), END_TURN] = 1
        if len(games := np.flatnonzero(weights.sum(1) > 1)):
            keys = view_keys(view[games])
            choices, actions = weights[games].nonzero()
            places = np.searchsorted(self._keys, keys)
            is_known = (places < len(self._keys)).all() and (self._keys[places] == keys).all()
            if not is_known or (self._sizes[places] != np.bincount(choices)).any():
                raise AgentError(f"agent {self.name} does not know this position: no deal and legal play lead to it")
            nth_action = np.arange(len(choices)) - np.searchsorted(choices, choices)
            weights[games[choices], actions] = self._table["weights"][self._starts[places[choices]] + nth_action]
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Draw one action for each game of the view."""
        return draw_from(self.probabilities(view), rng)

    def save(self, path: FilePath) -> None:
        """Write the agent to a file whose name ends in ``.equilibrium``. `make_agent` takes that path."""
        description = {"format": FORMAT, "version": str(VERSION), "rules": json.dumps(rules_data(self.rules))}
        write_atomically(checked_path(path), safetensors.numpy.save(self._table, description))


def checked_path(path: FilePath) -> Path:
    """Return a path if `make_agent` would know it for that of an equilibrium."""
    path = file_path(path)
    if path.suffix.lower() != SUFFIX:
        raise ArgumentError(f"the name of an equilibrium's file must end in {SUFFIX}, and {path} does not")
    return path


def equilibrium_loader(path: Path) -> Callable[[], EquilibriumAgent] | None:
    """Return what makes the agent in an equilibrium's file; None for other paths."""
    return partial(_load, path) if path.suffix.lower() == SUFFIX and path.is_file() else None


def _load(path: Path) -> EquilibriumAgent:
    with open_arrays(path) as stored, error_context(path):
        description = stored.metadata() or {}
        if description.get("format") != FORMAT:
            raise FormatError(f"its format is not {FORMAT}")
        try:
            check_version(FORMAT, json.loads(description["version"]), VERSION)
            rules = rules_from_table(json.loads(description["rules"]))
        except (KeyError, AttributeError, RecursionError, json.JSONDecodeError):
            raise FormatError("it is damaged: its version or its rules cannot be read") from None
        names = stored.keys()
        if {name: stored.get_slice(name).get_dtype() for name in names} != _TYPES:
            raise FormatError(f"it is damaged: its arrays must be {_TYPES}")
        keys, sizes, weights = (stored.get_tensor(name).ravel() for name in _TYPES)
        fits = len(keys) == len(sizes) and sizes.sum() == len(weights) and (sizes <= ACTIONS).all()
        if not (fits and ((weights > 0) & (weights <= 1)).all()):
            raise FormatError("it is damaged: its arrays are no table of probabilities")
    return EquilibriumAgent(rules, keys, sizes, weights, str(path))
