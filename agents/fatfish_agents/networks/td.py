"""The agent that plays the whole turn whose afterstate its network values most, as TD-Gammon did (Tesauro, 1995)."""

from functools import cache
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from fatfish_agents.networks.player import Network, Shapes, Weights
from fatfish_env import Games, Turns, View
from fatfish_env.actions import ACTIONS, END_TURN, NO_ACTION
from fatfish_env.cards import CARDS, SLOTS
from fatfish_env.errors import ActionError, AgentError, ArgumentError, shown
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_from
from fatfish_env.utils.checks import real_number
from fatfish_env.utils.machine import require_numba

_CACHE_LINE = 64


@cache
def _kernels() -> ModuleType:
    """Return the compiled network, which needs Numba."""
    require_numba("a td network")
    from fatfish_agents.networks import td_kernels

    return td_kernels


class TDAgent:
    """Plays the turn of the highest utility, which is its chance of the win plus its final margin over 70.

    To save time it lays several cards without a catch only among the game's last six cards; `rate_turns` rates such
    turns too. With a `temperature` above 0, each action is the first of a turn that is drawn from the softmax of all
    turns' utilities; 0.02 varies its play a little.
    """

    win_weight = 0.7
    """The share of `win` in the mix of rewards that ranks turns as the utility does."""

    def __init__(self, network: Network, name: str = "td", *, temperature: float = 0.0) -> None:
        self.network = network
        self.name = name
        self.temperature = real_number("temperature", temperature, 0, 100)
        arrays = {name: _aligned(network.weights[name]) for name in self.weight_shapes(network)}
        self._layers = _kernels().Layers(**arrays)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the weights once, and align them again on arrival."""
        return type(self), (self.network, self.name), {"temperature": self.temperature}

    @staticmethod
    def weight_shapes(network: Network) -> Shapes:
        """Return the shape that each array of weights must have, for a network of this width."""
        if network.width % (step := _kernels().WIDTH_STEP):
            raise AgentError(f"the width of a td network must be a multiple of {step}, not {network.width}")
        return dict(_kernels().layer_shapes(network.width))

    @property
    def weights(self) -> Weights:
        """The arrays that decide how it plays. A result names their hash."""
        return self.network.weights

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        if not self.temperature:
            return self._best_actions(view)
        return draw_from(self.probabilities(view), rng)

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): the probability with which `act` takes each action."""
        if not self.temperature:
            return np.asarray(np.eye(ACTIONS)[self._best_actions(view)])
        turns, win, margin = self.rate_turns(view)
        utility = win + margin / _kernels().POINTS_PER_WIN
        highest = np.full(len(view), -np.inf)
        np.maximum.at(highest, turns.game, utility)
        weights = np.zeros((len(view), ACTIONS))
        odds = np.exp((utility - highest[turns.game]) / self.temperature)
        np.add.at(weights, (turns.game, turns.actions[:, 0]), odds)
        weights[view.current_player != view.seat, END_TURN] = 1
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def _best_actions(self, view: View) -> Array:
        first = self._choose(view, needs_values=False)[0][:, 0]
        return np.where(first == NO_ACTION, END_TURN, first)

    def rate_turns(self, view: View) -> tuple[Turns, Array, Array]:
        """Return the distinct turns of all games, and after each the seat's chance of the win and its final margin."""
        _require(view, View)
        turns = view.turns().distinct()
        return turns, *self._values(view, turns.game, turns.actions)

    def value_turns(self, batch: View | Games, actions: ArrayLike) -> tuple[Array, Array]:
        """Return the chance of the win and the final margin after one turn of each game, or NaN if it is not legal.

        Args:
            batch: A view, or complete games, of which it reads only what the seat on turn may know.
            actions: (games, 4), padded with -1, as in `Turns`. A closing action 12 may be left out.
        """
        _require(batch, View, Games)
        turns = np.asarray(actions)
        shape = (len(batch), SLOTS)
        if turns.shape != shape or turns.dtype.kind not in "iu" or ((turns < NO_ACTION) | (turns > END_TURN)).any():
            raise ActionError(f"actions must be integers from -1 to 12 in the shape {shape}, not {shown(actions)}")
        return self._values(batch, np.arange(len(batch)), turns)

    def _values(self, batch: View | Games, games: Array, actions: Array) -> tuple[Array, Array]:
        values = np.full((len(games), 2), np.nan)
        _kernels().rate(batch, games, np.ascontiguousarray(actions, np.int8), values, self._layers)
        return values[:, 0], values[:, 1]

    def best_turns(self, batch: View | Games) -> tuple[Array, Array, Array]:
        """Return the actions (games, 4) of the turn that it would play in each game, and that turn's two values.

        Also in complete `Games` it reads only what the seat on turn may know. Where nobody is on turn, or not the
        view's seat, the actions are -1 and the values 0.
        """
        return self._choose(batch, needs_values=True)

    def _choose(self, batch: View | Games, needs_values: bool) -> tuple[Array, Array, Array]:
        _require(batch, View, Games)
        actions = np.full((len(batch), SLOTS), NO_ACTION)
        values = np.zeros((len(batch), 2))
        _kernels().choose(batch, actions, values, self._layers, needs_values)
        return actions, values[:, 0], values[:, 1]

    def expected_hand(self, view: View) -> Array:
        """Return (games, 30): the copies of each card that it expects in the hand of the next seat that has any.

        They are zeros where the view's seat is not on turn, or is the last with cards.
        """
        _require(view, View)
        copies = np.zeros((len(view), CARDS))
        _kernels().read_hands(view, copies, self._layers)
        return copies


def _require(batch: object, *kinds: type) -> None:
    if not isinstance(batch, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ArgumentError(f"td needs a {wanted}, such as games.view(), not {shown(batch)}")


def _aligned(array: Array) -> Array:
    """Return a copy that starts at a cache line, from which the processor reads it a quarter faster."""
    room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    copy = room[start : start + array.nbytes].view(np.float32).reshape(array.shape)
    copy[...] = array
    return copy
