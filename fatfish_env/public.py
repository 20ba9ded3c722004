"""What everyone at the table can see, for a batch of games. `Games` and `View` both offer it."""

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


class PublicState:
    """The public state of a batch of games. Every array is a fresh copy, with the games as its first axis."""

    rules: Rules
    engine: str
    licence_block: bool
    _states: Array
    _packed_rules: Array
    _kernels: Engine

    def _adopt(self, rules: Rules, engine: str, licence_block: bool, states: Array) -> None:
        self.rules = rules
        self.engine = engine
        self.licence_block = licence_block
        self._states = states
        self._packed_rules = pack_rules(rules)
        self._kernels = load_engine(engine)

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

    def _field(self, name: str, width: int | None = None) -> Array:
        field = self._states[name]
        return (field if width is None else field[:, :width]).astype(np.int64)

    def action_mask(self) -> Array:
        """Return bool (games, 13): the legal actions. A finished game allows only action 12."""
        return self._kernels.action_mask(self._states)

    @property
    def current_player(self) -> Array:
        """The seat on turn, or -1 in a finished game."""
        return self._field("seat")

    @property
    def done(self) -> Array:
        """Whether each game has ended."""
        return np.asarray(self._states["seat"] == NOBODY)

    @property
    def scores(self) -> Array:
        """(games, players): the running scores."""
        return self._field("scores", self.rules.players)

    @property
    def margins(self) -> Array:
        """(games, players): each seat's running score less the mean of the others'."""
        return margins(self._states["scores"][:, : self.rules.players])

    @property
    def win_shares(self) -> Array:
        """(games, players): each seat's share of the win; zeros while a game lasts."""
        return win_shares(self._states, self.rules.players)

    @property
    def rows(self) -> Array:
        """(games, 3, 4): the cards in the rows, padded with NO_CARD. A closed row has none."""
        return self._field("rows")

    @property
    def row_worths(self) -> Array:
        """(games, 3): the plus values less the minus values of the cards that lie in each row."""
        return self._field("worth")

    @property
    def cards_left(self) -> Array:
        """(games, players): how many cards each seat has in hand and pile together."""
        return self._field("left", self.rules.players)

    @property
    def reserve(self) -> Array:
        """How many cards the reserve still holds."""
        return self._field("reserve")

    @property
    def turn_row(self) -> Array:
        """The row on which this turn's cards lie, or -1 before its first card."""
        return self._field("row")

    @property
    def laid(self) -> Array:
        """How many cards have been laid in this turn."""
        return self._field("laid")

    @property
    def mistakes(self) -> Array:
        """How many mistakes have been made in this turn."""
        return self._field("mistakes")

    @property
    def fiasco(self) -> Array:
        """The seat that holds the fiasco card, or -1."""
        return self._field("fiasco")

    @property
    def tallies(self) -> Array:
        """(games, players, 5): each seat's catches, plus cards, minus cards, plus points and minus points."""
        return self._field("tallies", self.rules.players)

    @property
    def licences(self) -> Array:
        """(games, licences): the licences on the table, as indices into ``rules.licence_pool``."""
        return self._field("licences", self.rules.licence_count)

    @property
    def licence_holders(self) -> Array:
        """Bool (games, licences, players): who holds each licence."""
        holders = self._field("holders", self.rules.licence_count)
        return np.asarray(holders[..., None] >> np.arange(self.rules.players) & 1 == 1)

    @property
    def licence_figures(self) -> Array:
        """(games, licences): what the catch that won each licence showed on its measure, or 0."""
        return self._field("figure", self.rules.licence_count)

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
