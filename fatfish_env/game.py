"""One game, for people and notebooks: a batch of one that speaks in cards and plain numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.cards import NO_CARD, Card, Cards, cards_of
from fatfish_env.engine.state import MASKS
from fatfish_env.errors import ActionError, ArgumentError
from fatfish_env.formats.position import read_position, write_position
from fatfish_env.games import ONE_NUMBER, ONLY_GAME, Games, Reward
from fatfish_env.licences import Licence, LicenceNames
from fatfish_env.rules import NOBODY, Rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, whole_number
from fatfish_env.view import View

if TYPE_CHECKING:
    from fatfish_env.formats.records import Record

_PLAIN_INTEGERS = (int, np.int64)


class Game:
    """One game. Give `deck` for a chosen deal, with its `licences` if the rules draw them; see `Games` for the rest."""

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        seed: int | None = None,
        deck: Cards | None = None,
        licences: LicenceNames | None = None,
        engine: str | None = None,
        reward: Reward = "margin",
        licence_block: bool | None = None,
    ) -> None:
        rules = Rules() if rules is None else rules
        if deck is not None:
            self._games = Games.from_decks(
                rules, [deck], licences=licences, seed=seed, engine=engine, reward=reward, licence_block=licence_block
            )
        elif licences is not None:
            raise ArgumentError("licences= goes with deck=; to play with licences, use Rules(licences=...)")
        else:
            self._games = Games(rules, 1, seed=seed, engine=engine, reward=reward, licence_block=licence_block)

    @classmethod
    def from_games(cls, games: Games, index: int = 0) -> "Game":
        """Return a copy of one game of a batch."""
        game = cls.__new__(cls)
        game._games = games[whole_number("index", index, 0, len(games) - 1)]
        return game

    @classmethod
    def from_text(
        cls, text: str, *, engine: str | None = None, reward: Reward = "margin", licence_block: bool | None = None
    ) -> "Game":
        """Return the game at a position that `to_text` wrote."""
        return cls.from_games(read_position(text, engine=engine, reward=reward, licence_block=licence_block))

    def to_text(self) -> str:
        """Return the whole position, hidden cards included, as one line."""
        return write_position(self._games)

    def to_svg(self, seat: int | None = None) -> str:
        """Return a picture of the table as one seat sees it, or with every hand open."""
        from fatfish_env.render.svg import draw_svg  # Most programs draw nothing, and start sooner without it.

        return draw_svg(self, None if seat is None else self._seat(seat))

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __str__(self) -> str:
        from fatfish_env.render.text import draw_text

        return draw_text(self)

    def to_games(self) -> Games:
        """Return a copy as a batch of one."""
        return self._games.copy()

    def record(self, agents: Sequence[str] | None = None) -> "Record":
        """Return the record of the game so far. `agents` names who played each seat."""
        return self._games.records(agents)[0]

    def copy(self) -> "Game":
        """Return an independent copy."""
        return self.from_games(self._games)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Game":
        return self.copy()

    def __repr__(self) -> str:
        status = "over" if self.done else f"seat {self.current_player} on turn"
        return f"<Game of {self.rules}: {status}, scores {self.scores}>"

    @property
    def rules(self) -> Rules:
        """The rules."""
        return self._games.rules

    @property
    def licence_block(self) -> bool:
        """Whether observations describe the licences."""
        return self._games.licence_block

    @property
    def current_player(self) -> int:
        """The seat on turn, or -1 once the game is over."""
        seat: int = self._games._states["seat"].item()
        return seat

    @property
    def done(self) -> bool:
        """Whether the game has ended."""
        return bool(self._games._states["seat"].item() == NOBODY)

    @property
    def scores(self) -> list[int]:
        """The running score of each seat."""
        return list(self._games._states["scores"][0, : self.rules.players].tolist())

    @property
    def win_shares(self) -> list[float]:
        """Each seat's share of the win; zeros while the game lasts."""
        return list(self._games.win_shares[0].tolist())

    @property
    def rows(self) -> list[list[Card]]:
        """The cards of the three rows. A closed row is empty, and so is one that a smaller game lacks."""
        return [list(cards_of(row)) for row in self._games.rows[0]]

    @property
    def deck(self) -> list[Card]:
        """The deal."""
        return list(cards_of(self._games.decks[0]))

    @property
    def licences(self) -> list[Licence]:
        """The licences on the table."""
        return [self.rules.licence_pool[place] for place in self._games.licences[0]]

    def hand(self, seat: int) -> list[Card]:
        """Return the cards in a seat's hand."""
        return [card for card in self.slots(seat) if card is not None]

    def slots(self, seat: int) -> list[Card | None]:
        """Return what is in each of a seat's four slots. A card laid in this turn leaves a gap."""
        return [None if code == NO_CARD else Card(code) for code in self._games.hands[0, self._seat(seat)]]

    def legal_actions(self) -> list[int]:
        """Return the legal actions in rising order; none once the game is over."""
        legal = 0 if self.done else self._games._states["legal"].item()
        return [action for action in range(ACTIONS) if legal >> action & 1]

    def action_mask(self) -> Array:
        """Return bool (13,): the legal actions. A finished game allows only action 12."""
        mask: Array = MASKS[self._games._states["legal"].item()]
        return mask.copy()

    def step(self, action: int | np.integer | Array) -> Array:
        """Take an action for the seat on turn, and return every seat's reward."""
        if type(action) not in _PLAIN_INTEGERS or not 0 <= action <= END_TURN:
            number = action[()] if isinstance(action, np.ndarray) and action.ndim == 0 else action
            action = whole_number("an action", number, 0, END_TURN, ActionError)
        games = self._games
        if games._states["seat"].item() == NOBODY:
            raise ActionError("the game is over, so it takes no more actions")
        rewards: Array = games._apply(ONE_NUMBER[action])[0]
        return rewards

    def reset(self) -> None:
        """Deal anew: the next episode of this game's seed."""
        self._games.reset(0)

    def observe(self, seat: int | None = None, *, licence_block: bool | None = None) -> Array:
        """Return a seat's observation: by default that of the seat on turn, or of seat 0 at the end."""
        games = self._games
        block = games.licence_block if licence_block is None else flag("licence_block", licence_block, False)
        seats = ONE_NUMBER[seat if type(seat) is int and 0 <= seat < games.rules.players else self._seat(seat)]
        observation: Array = games._kernels.observe(games._states, games._packed_rules, seats, block)[0]
        return observation

    def full_state(self) -> Array:
        """Return `Games.full_state` of this game: hidden cards too, for a critic and never for an agent."""
        return np.asarray(self._games.full_state()[0])

    def view(self, seat: int | None = None) -> View:
        """Return what a seat, chosen as in `observe`, may know, as a batch of one."""
        return self._games._view(ONLY_GAME, ONE_NUMBER[self._seat(seat)])

    def _seat(self, seat: int | None) -> int:
        if seat is None:
            on_turn: int = self._games._states["seat"].item()
            return 0 if on_turn == NOBODY else on_turn
        return whole_number("seat", seat, 0, self.rules.players - 1)
