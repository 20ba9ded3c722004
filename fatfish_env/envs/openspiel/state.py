"""A game in progress, as OpenSpiel wants it.

Chance deals all the cards first, one a node, and then any drawn licences. Only legal actions are offered, so nobody
gets the fiasco card. A seat's return is its share of the win less ``1 / players``.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyspiel

from fatfish_env.actions import END_TURN, decode_action, encode_action
from fatfish_env.cards import Card, card_text
from fatfish_env.errors import ActionError
from fatfish_env.game import Game
from fatfish_env.rules import NOBODY, Rules
from fatfish_env.view import View


class FatFishState(pyspiel.State):  # type: ignore[misc]
    """A game with what each seat remembers of it.

    Attributes:
        rules: The rules of the deal.
        deck: The codes of the cards dealt so far.
        licences: The licences drawn so far, as places in the pool.
        game: None until the deal is complete.
        public: What everyone has seen, as text.
        drawn: For each seat, the sorted codes of its first hand and of what it drew after each turn.
        slots: For each seat, the slot of each card that it laid.
        first_seat: The seat of OpenSpiel's player 0. A bot that is tied to one player plays other seats through it.
    """

    licences: tuple[int, ...] = ()
    first_seat = 0

    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self.rules: Rules = game.rules
        self.deck: list[int] = []
        self.game: Game | None = None
        self.public = ""
        self.drawn: list[list[tuple[int, ...]]] = [[] for _ in range(self.rules.players)]
        self.slots: list[list[int]] = [[] for _ in range(self.rules.players)]

    def begin(self, game: Game) -> "FatFishState":
        """Go on from `game`. Each seat's memory starts with its hand, the licences and the rows."""
        self.game = game
        self.public = "".join(f"; {licence.name}" for licence in game.licences) + _between_turns(game)
        self.drawn = [[tuple(card.code for card in game.hand(seat))] for seat in range(self.rules.players)]
        return self

    def seat_of(self, player: int) -> int:
        """Return the seat of one of OpenSpiel's players."""
        return (player + self.first_seat) % self.rules.players

    def current_player(self) -> int:
        """Return the player on turn, or OpenSpiel's mark for chance or for the end."""
        if self.game is None:
            return int(pyspiel.PlayerId.CHANCE)
        seat = self.game.current_player
        return int(pyspiel.PlayerId.TERMINAL) if seat == NOBODY else (seat - self.first_seat) % self.rules.players

    def is_terminal(self) -> bool:
        """Return whether the game has ended."""
        return self.game is not None and self.game.done

    def returns(self) -> list[float]:
        """Return each player's share of the win less an equal share; zeros while the game lasts."""
        players = self.rules.players
        if self.game is None or not self.game.done:
            return [0.0] * players
        shares = self.game.win_shares
        return [shares[self.seat_of(player)] - 1 / players for player in range(players)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Return each card that is still in the box, or each licence in the pool, with the chance that it is next."""
        if len(self.deck) < self.rules.deal_size:
            copies, dealt = self.rules.card_copies, self.deck
        else:
            copies, dealt = (1,) * len(self.rules.licence_pool), list(self.licences)
        total = sum(copies) - len(dealt)
        return [(code, left / total) for code, count in enumerate(copies) if (left := count - dealt.count(code))]

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "FatFishState":
        """Return a state that `player` cannot tell from this one. It is made from the player's view and memory alone.

        It has a history of its own, unless the game starts from a position.
        """
        rng, seat = np.random.default_rng([int(sampler() * 2**32) for _ in range(4)]), self.seat_of(player)
        state: FatFishState = self.get_game().new_initial_state()
        state.first_seat = self.first_seat
        if self.game is None:
            unseen = Game(self.rules, seed=int(rng.integers(2**63))).deck[: len(self.deck)]
            for outcome in (*(card.code for card in unseen), *self.licences):
                state.apply_action(outcome)
        elif state.game is None:
            state.replay(self.game.view(seat), list(chain.from_iterable(self.drawn[seat])), self.slots[seat], rng)
        else:
            state.begin(Game.from_games(self.game.view(seat).sample(rng)))
            state.public, state.drawn[seat], state.slots[seat] = self.public, self.drawn[seat][:], self.slots[seat][:]
        return state

    def replay(self, view: View, drawn: Sequence[int], slots: Sequence[int], rng: np.random.Generator) -> None:
        """Play from the initial state to one that fits the view of one game, with the unseen cards dealt at random.

        Args:
            view: Its mistakes are left out.
            drawn: The seat's first cards in the order in which it got them, as far as that is known.
            slots: The slots of the first cards that it laid. Otherwise a card comes from the first slot that holds it.
            rng: Deals the unseen cards.
        """
        observer, deck = int(view.seat[0]), view.sample(rng).decks[0].tolist()
        first = self.rules.cards_each * observer
        deck[first : first + len(drawn)] = drawn
        for outcome in deck + view.licences[0].tolist() * isinstance(self.rules.licences, int):
            self.apply_action(outcome)
        assert self.game is not None
        history, own_slots = view.history, iter(slots)
        laid = np.stack([history.seat[0], history.card[0], history.row[0], history.turn[0]], 1)[history.seat[0] >= 0]
        ends_turn = np.diff(laid[:, -1], append=laid[-1:, -1] + (view.laid == 0)) > 0
        for (seat, code, row, _), is_last in zip(laid.tolist(), ends_turn, strict=True):
            holding = [slot for slot, card in enumerate(self.game.slots(seat)) if card == Card(code)]
            slot = next(own_slots, None) if seat == observer else None
            self.apply_action(encode_action(slot if slot is not None and slot in holding else holding[0], row))
            if is_last and END_TURN in self.game.legal_actions():
                self.apply_action(END_TURN)

    def _legal_actions(self, player: int) -> list[int]:
        return [] if self.game is None else self.game.legal_actions()

    def _apply_action(self, action: int) -> None:
        if self.game is None:
            self._deal(action)
        elif action in (legal := self.game.legal_actions()):
            self._play(self.game, action)
        else:
            raise ActionError(f"action {action} is not legal; the legal actions are {legal}")

    def _deal(self, outcome: int) -> None:
        rules = self.rules
        if len(self.deck) < rules.deal_size:
            if self.deck.count(outcome) == rules.card_copies[(card := Card(outcome)).code]:
                raise ActionError(f"the box holds no further {card} to deal")
            self.deck.append(card.code)
        elif outcome in dict(self.chance_outcomes()):
            self.licences += (outcome,)
        else:
            raise ActionError(f"the pool holds no further licence {outcome} to draw")
        if len(self.deck) + len(self.licences) == self.get_game().max_chance_nodes_in_history():
            licences = [rules.licence_pool[place] for place in self.licences] or None
            self.begin(Game(rules, deck=self.deck, licences=licences, seed=0))

    def _play(self, game: Game, action: int) -> None:
        seat = game.current_player
        kept = game.slots(seat)
        if action != END_TURN:
            slot, row = decode_action(action)
            self.slots[seat].append(slot)
            self.public += f" {kept.pop(slot)}>{row}"
        game.step(action)
        if END_TURN not in game.legal_actions():  # No turn is under way.
            self.public += _between_turns(game)
            drawn = Counter(game.hand(seat)) - Counter(filter(None, kept))
            self.drawn[seat].append(tuple(card.code for card in drawn.elements()))

    def _action_to_string(self, player: int, action: int) -> str:
        if player != pyspiel.PlayerId.CHANCE:
            return "end turn" if action == END_TURN else "slot {} to row {}".format(*decode_action(action))
        draws_licence = self.game is None and len(self.deck) == self.rules.deal_size
        return f"draw {self.rules.licence_pool[action].name}" if draws_licence else f"deal {Card(action)}"

    def __str__(self) -> str:
        if self.game is not None:
            return self.game.to_text()
        return " ".join(["dealing", card_text(self.deck), *(self.rules.licence_pool[at].name for at in self.licences)])


def _between_turns(game: Game) -> str:
    rows = " / ".join(" ".join(map(str, row)) for row in game.rows)
    return f"\n{rows}, seat {game.current_player}:"
