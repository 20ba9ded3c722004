"""What everyone at the table can see, for a batch of games. `Games` and `View` both offer it."""

from typing import cast

import numpy as np

from fatfish_env.engine import Engine, load_engine, usable_engine
from fatfish_env.engine.numpy_engine.catches import is_plus as is_plus
from fatfish_env.engine.numpy_engine.history import Catches, catches, history, starters
from fatfish_env.engine.numpy_engine.history import History as History
from fatfish_env.engine.numpy_engine.play import win_shares
from fatfish_env.engine.state import STATE, pack_rules, take
from fatfish_env.errors import FormatError
from fatfish_env.rules import NOBODY, Rules, margins
from fatfish_env.utils.arrays import Array


def state_field(name: str, doc: str, width: str | None = None) -> Array:
    """Return a property that copies one field of the states. `width` names the figure of the rules that cuts it."""

    def copied(games: "PublicState") -> Array:
        field = games._states[name]
        return (field if width is None else field[:, : getattr(games.rules, width)]).astype(np.int64)

    return cast(Array, property(copied, doc=doc))


class PublicState:
    """The public state of a batch of games. Every array is a fresh copy, with the games as its first axis."""

    rules: Rules
    engine: str
    licence_block: bool
    _states: Array
    _packed_rules: Array
    _kernels: Engine
    _episodes: Array

    current_player = state_field("seat", "The seat on turn, or -1 in a finished game.")
    turn_row = state_field("row", "The row on which this turn's cards lie, or -1 before its first card.")
    laid = state_field("laid", "How many cards have been laid in this turn.")
    mistakes = state_field("mistakes", "How many mistakes have been made in this turn.")
    fiasco = state_field("fiasco", "The seat that holds the fiasco card, or -1.")
    rows = state_field("rows", "(games, 3, 4): the cards in the rows, padded with NO_CARD. A closed row has none.")
    row_worths = state_field("worth", "(games, 3): the plus values less the minus values of the cards in each row.")
    reserve = state_field("reserve", "How many cards the reserve still holds.")
    cards_left = state_field("left", "(games, players): how many cards each seat has in hand and pile.", "players")
    scores = state_field("scores", "(games, players): the running scores.", "players")
    tallies = state_field(
        "tallies", "(games, players, 5): each seat's catches, plus and minus cards, plus and minus points.", "players"
    )
    licences = state_field(
        "licences", "(games, licences): those on the table, as indices into ``rules.licence_pool``.", "licence_count"
    )
    licence_figures = state_field(
        "figure", "(games, licences): what the catch that won each showed on its measure, or 0.", "licence_count"
    )

    def _adopt(self, rules: Rules, engine: str, licence_block: bool, states: Array) -> None:
        self.rules = rules
        self.engine = engine
        self.licence_block = licence_block
        self._states = states
        self._packed_rules = pack_rules(rules)
        self._kernels = load_engine(engine)

    def _adopt_from(self, other: "PublicState", states: Array) -> None:
        """Take the rules and the engine of `other`, which is quicker than looking them up."""
        self.rules = other.rules
        self.engine = other.engine
        self.licence_block = other.licence_block
        self._states = states
        self._packed_rules = other._packed_rules
        self._kernels = other._kernels

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_packed_rules", "_kernels")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if self._states.dtype != STATE:
            raise FormatError("these games were pickled by another version of Fat Fish; records last across versions")
        for name, value in state.items():  # Shared memory, as Ray uses it, gives read-only arrays.
            if isinstance(value, np.ndarray) and name != "_states":
                setattr(self, name, value.copy())
        self._adopt(
            self.rules, usable_engine(self.engine), self.licence_block, take(self._states, np.arange(len(self)))
        )

    def __len__(self) -> int:
        return len(self._states)

    def action_mask(self) -> Array:
        """Return bool (games, 13): the legal actions. A finished game allows only action 12."""
        return self._kernels.action_mask(self._states)

    @property
    def episode(self) -> Array:
        """How often each game has been dealt anew."""
        return self._episodes.astype(np.int64)

    @property
    def done(self) -> Array:
        """Whether each game has ended."""
        return np.asarray(self._states["seat"] == NOBODY)

    @property
    def margins(self) -> Array:
        """(games, players): each seat's running score less the mean of the others'."""
        return margins(self._states["scores"][:, : self.rules.players])

    @property
    def win_shares(self) -> Array:
        """(games, players): each seat's share of the win; zeros while a game lasts."""
        return win_shares(self._states, self.rules.players)

    @property
    def licence_holders(self) -> Array:
        """Bool (games, licences, players): who holds each licence."""
        holders = self._states["holders"][:, : self.rules.licence_count, None]
        return np.asarray(holders >> np.arange(self.rules.players) & 1 == 1)

    @property
    def starters(self) -> Array:
        """(games, rules.catches): the cards that have started rows, in order, padded with NO_CARD."""
        return starters(self._states, self._packed_rules[0])

    @property
    def history(self) -> History:
        """Seat, card, row and turn of each card laid, and whether it made a catch."""
        return history(self._states, self._packed_rules[0])

    def catches(self) -> Catches:
        """Return the seat, row, cards and worth of each catch so far."""
        return catches(self._states, self._packed_rules[0])
