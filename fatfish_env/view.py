"""What one seat of each game may know. It is all that an agent gets."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import CARDS, NO_CARD, Card
from fatfish_env.engine.state import SCORE, take
from fatfish_env.errors import ArgumentError, CardError, shown
from fatfish_env.layout import PADDING_TOKEN
from fatfish_env.public import PublicState
from fatfish_env.rules import SLOTS
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys
from fatfish_env.utils.checks import Selection, fits_in_memory, flag, selected, whole_number

if TYPE_CHECKING:
    from fatfish_env.games import Games


class View(PublicState):
    """A snapshot of some games as one seat of each sees them. `Games.view` makes it.

    The hidden cards are not in it at all, and nothing done to it reaches the games.
    """

    def __init__(self, games: PublicState, known: Array, seats: Array, game_ids: Array, episodes: Array) -> None:
        self.rules, self.engine, self.licence_block = games.rules, games.engine, games.licence_block
        self._states, self._packed_rules, self._kernels = known, games._packed_rules, games._kernels
        self._seats, self._game_ids, self._episodes = seats, game_ids, episodes

    def __getitem__(self, selection: Selection) -> "View":
        """Return the view of some of its games."""
        games = selected(selection, len(self))
        return View(self, take(self._states, games), self._seats[games], self._game_ids[games], self._episodes[games])

    def __iter__(self) -> Iterator["View"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<View of {len(self)} games, {self.rules}>"

    @property
    def seat(self) -> Array:
        """Whose view this is."""
        return self._seats.astype(np.int64)

    @property
    def game_id(self) -> Array:
        """Each game's index in the batch that it came from."""
        return self._game_ids.astype(np.int64)

    @property
    def episode(self) -> Array:
        """How often each game has been dealt anew."""
        return self._episodes.astype(np.int64)

    @property
    def hand(self) -> Array:
        """(games, 4): the card in each of the seat's slots, or NO_CARD."""
        return np.asarray(self._states["hands"][np.arange(len(self)), self._seats], np.int64)

    @property
    def unseen(self) -> Array:
        """(games, 30): the copies of each card that are in other hands, any pile, the reserve or the box."""
        return np.asarray(self._field("face_down") - (self.hand[..., None] == np.arange(CARDS)).sum(1))

    @property
    def hand_sizes(self) -> Array:
        """(games, players): how many cards each seat holds."""
        laid = self.laid[:, None] * (self.current_player[:, None] == np.arange(self.rules.players))
        return np.asarray(np.minimum(self.cards_left, self.rules.hand_size - laid))

    def observe(self, *, licence_block: bool | None = None) -> Array:
        """Return float32 (games, size): the observations."""
        block = flag("licence_block", licence_block, self.licence_block)
        return self._kernels.observe(self._states, self._packed_rules, self._seats, block)

    def history_tokens(self, width: int | None = None) -> tuple[Array, Array]:
        """Return every card shown so far as a token, in order, and how many tokens each game has.

        The tokens are int64 (games, width, 8). `TOKEN_COLUMNS` names the columns, none of which is ever negative:

        - ``card``: its code, 0 to 29; ``colour``: 0 to 4; ``value``: 1 to 6.
        - ``seat``: who laid it, counted in the order of play from the observer, who is 0. A starter has 6.
        - ``row``, and ``place`` in that row, where the starter has 0.
        - ``laid``: 1 for the first card of a turn, 2 for the second and so on; 0 for a starter.
        - ``catches``: 1 if it caught the row. The row's next starter, if there is one, follows at once.

        Lines after a game's last token hold card 30, colour 5, seat 6 and zeros.

        Args:
            width: By default the most tokens that a game of the view has; ``rules.deal_size`` always suffices.
                A game with more tokens keeps its latest.
        """
        lengths = self._field("played") + self.rules.catches - self.reserve
        width = int(lengths.max(initial=0)) if width is None else whole_number("width", width, 1)
        fits_in_memory(f"the tokens of {len(self):,} games", len(self) * width * PADDING_TOKEN.nbytes)
        tokens = self._kernels.history_tokens(self._states, self._packed_rules, self._seats, lengths, width)
        return tokens, np.minimum(lengths, width)

    def turns(self) -> Turns:
        """Return every legal way to finish the turn."""
        turns = self._kernels.turns(self._states, self._packed_rules)
        columns = {name: turns[name].astype(np.int64) for name in Turns.__annotations__ if name != "catches"}
        return Turns(catches=columns["length"] == self.rules.catch_size, **columns)

    def observe_after(self, turns: Turns, *, licence_block: bool | None = None) -> Array:
        """Return float32 (turns, size): what the seat sees once it has laid each turn, before any card is drawn.

        These are the afterstates. The hand is not refilled, a caught row is empty and the reserve is as it was.
        The turn has passed on, and `what_if` is zero. After the game's last turn the scores are final.

        Args:
            turns: What `turns` returned for this view, or some of them.
        """
        block = flag("licence_block", licence_block, self.licence_block)
        if not isinstance(turns, Turns):
            raise ArgumentError(f"turns must come from view.turns(), not be {shown(turns)}")
        if turns.game.max(initial=-1) >= len(self):
            raise ArgumentError(f"these turns belong to another view: this one has only {len(self)} games")
        states = take(self._states, turns.game)
        reserve = states["reserve"].copy()
        states["reserve"] = 0  # Now no row is restarted. A view's piles are blank, so no hand is refilled either.
        log = np.zeros((len(turns), turns.actions.shape[1]), np.uint8)
        for actions in turns.actions.T.astype(np.int8, order="C"):
            is_legal = states["legal"] >> actions & 1 == 1
            if not is_legal[actions != NO_ACTION].all():
                raise ArgumentError("these turns belong to another view: some of them are not legal in this one")
            self._kernels.step(states, self._packed_rules, log, actions, SCORE)
        if states["laid"].any():
            raise ArgumentError("these turns belong to another view: some of them do not end the turn in this one")
        states["reserve"] = reserve
        states["legal"] = 0
        return self._kernels.observe(states, self._packed_rules, self._seats[turns.game], block)

    def best_actions(self, turns: Turns, values: Array) -> Array:
        """Return for each game the first action of its turn with the highest value, or 12 if it has no turn.

        Args:
            turns: What `turns` returned for this view.
            values: One number for each of these turns.
        """
        best, actions = turns.best(values), np.full(len(self), END_TURN)
        actions[turns.game[best]] = turns.actions[best, 0]
        return actions

    def sample(self, rng: np.random.Generator, *, hands: ArrayLike | None = None) -> "Games":
        """Return a complete game for each one in the view, with the unseen cards dealt at random.

        The past is dealt at random too: which cards each seat held at its earlier turns.

        Args:
            rng: Deals the cards.
            hands: (games, players, 4), as `Games.hands`: cards that the other seats are to hold now, in any order.
                NO_CARD leaves a card to chance. The entry for the view's own seat is ignored.
        """
        from fatfish_env.games import Games

        states = take(self._states, np.arange(len(self)))
        if hands is None:
            self._kernels.fill(states, self._packed_rules, self._seats, draw_keys(rng, len(self)))
            return Games._from_states(self, states)
        self._place_hands(states, hands)
        self._kernels.fill(states, self._packed_rules, self._seats, draw_keys(rng, len(self)))
        states["face_down"] = self._states["face_down"]
        is_stuck = (states["laid"] > 0) & (states["legal"] == 1 << END_TURN)
        if is_stuck.any():
            raise CardError(
                f"hands leaves the seat on turn in game {is_stuck.argmax()} no card that can follow, "
                "although its turn goes on"
            )
        return Games._from_states(self, states)

    def _place_hands(self, states: Array, hands: ArrayLike) -> None:
        """Write the given cards into the decks, and take them out of the cards that are still to be dealt."""
        rules = self.rules
        cards = np.asarray(hands)
        shape = (len(self), rules.players, SLOTS)
        if cards.shape != shape or cards.dtype.kind not in "iu" or ((cards < 0) | (cards > NO_CARD)).any():
            raise CardError(f"hands must be card codes from 0 to {NO_CARD} in the shape {shape}, not {shown(hands)}")
        cards = np.sort(cards)
        cards[np.arange(len(self)), self._seats] = NO_CARD
        games, seats, slots = np.nonzero(cards != NO_CARD)
        cards = cards[games, seats, slots].astype(np.int64)

        held = self.hand_sizes[games, seats]
        if (slots >= held).any():
            first = (slots >= held).argmax()
            raise CardError(f"hands gives seat {seats[first]} of game {games[first]} more than its {held[first]} cards")
        copies = np.bincount(games * CARDS + cards, minlength=len(self) * CARDS).reshape(-1, CARDS)
        if (is_too_often := copies > self.unseen).any():
            game, card = np.argwhere(is_too_often)[0]
            raise CardError(f"hands has more copies of {Card(card)} in game {game} than are unseen")
        states["deck"][games, rules.cards_each * (seats + 1) - self.cards_left[games, seats] + slots] = cards
        states["face_down"] -= copies
