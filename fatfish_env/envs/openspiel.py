"""Fat Fish for OpenSpiel. Importing this registers ``python_fat_fish``, whose parameter is ``players``.

Chance deals all the cards first, one a node. Only legal actions are offered, so nobody gets the fiasco card.
A seat's return is its share of the win less ``1 / players``.
"""

from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import pyspiel

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.cards import CARDS, VALUES, Card, card_text
from fatfish_env.envs.openspiel_observers import InformationState, Observation
from fatfish_env.errors import ActionError, ArgumentError
from fatfish_env.game import Game
from fatfish_env.rules import DEALT_PER_PLAYER, MAX_PLAYERS, MIN_PLAYERS, OWN_CARDS, ROWS, Rules

_DEFAULTS = {"players": Rules().players}
GAME_TYPE = pyspiel.GameType(
    short_name="python_fat_fish",
    long_name="Python Fat Fish",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=MIN_PLAYERS,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_DEFAULTS,
)


class FatFishGame(pyspiel.Game):  # type: ignore[misc]
    """The base game for a number of players."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = _DEFAULTS | (params or {})
        players = Rules(params["players"]).players
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=CARDS,
            num_players=players,
            min_utility=-1 / players,
            max_utility=1 - 1 / players,
            utility_sum=0.0,
            max_game_length=2 * OWN_CARDS * players,
        )
        super().__init__(GAME_TYPE, info, params)

    def new_initial_state(self) -> "FatFishState":
        """Return the state before the first card is dealt."""
        return FatFishState(self)

    def max_chance_nodes_in_history(self) -> int:
        """Return the number of cards in a deal."""
        return int(DEALT_PER_PLAYER * self.num_players())

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> Observation | InformationState:
        """Return an observer of what one seat sees now, or with perfect recall of all that it has seen."""
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if params or not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            raise ArgumentError("an observer takes no parameters, and shows the public state and one seat's own cards")
        return InformationState(self.num_players()) if kind.perfect_recall else Observation()


class FatFishState(pyspiel.State):  # type: ignore[misc]
    """A game with what each seat remembers of it.

    Attributes:
        rules: The rules of the deal.
        deck: The codes of the cards dealt so far.
        game: None until the deal is complete.
        public: What everyone has seen, as text.
        drawn: For each seat, the sorted codes of its first hand and of what it drew after each turn.
        slots: For each seat, the slot of each card that it laid.
    """

    def __init__(self, game: FatFishGame) -> None:
        super().__init__(game)
        self.rules = Rules(game.num_players())
        self.deck: list[int] = []
        self.game: Game | None = None
        self.public = ""
        self.drawn: list[list[tuple[int, ...]]] = [[] for _ in range(self.rules.players)]
        self.slots: list[list[int]] = [[] for _ in range(self.rules.players)]

    def begin(self, game: Game) -> "FatFishState":
        """Go on from `game`. Each seat's memory starts with its hand and the rows."""
        self.game = game
        self.public = _between_turns(game)
        self.drawn = [[tuple(card.code for card in game.hand(seat))] for seat in range(self.rules.players)]
        return self

    def current_player(self) -> int:
        """Return the seat on turn, or OpenSpiel's mark for chance or for the end."""
        if self.game is None:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL) if self.game.done else self.game.current_player

    def is_terminal(self) -> bool:
        """Return whether the game has ended."""
        return self.game is not None and self.game.done

    def returns(self) -> list[float]:
        """Return each seat's share of the win less an equal share; zeros while the game lasts."""
        if self.game is None or not self.game.done:
            return [0.0] * self.rules.players
        return [share - 1 / self.rules.players for share in self.game.win_shares]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Return each card that is still in the box, with the chance that it is dealt next."""
        box = Counter({code: self.rules.copies[code % VALUES] for code in range(CARDS)}) - Counter(self.deck)
        total = box.total()
        return [(code, copies / total) for code, copies in box.items()]

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "FatFishState":
        """Return a state, with a history of its own, that `player` cannot tell from this one.

        It is made from the player's view and memory alone.
        """
        rng = np.random.default_rng([int(sampler() * 2**32) for _ in range(4)])
        state: FatFishState = self.get_game().new_initial_state()
        if self.game is None:
            deck = [card.code for card in Game(self.rules, seed=int(rng.integers(2**63))).deck[: len(self.deck)]]
        else:
            deck = self.game.view(player).sample(rng).decks[0].tolist()
            own = list(chain.from_iterable(self.drawn[player]))
            deck[OWN_CARDS * player : OWN_CARDS * player + len(own)] = own
        for code in deck:
            state.apply_action(code)
        if self.game is not None:
            state._repeat(self.game, player, self.slots[player])
        return state

    def _repeat(self, original: Game, player: int, slots: list[int]) -> None:
        """Lay the cards of another game's public history: the player's from its own slots."""
        assert self.game is not None
        seen, own_slots = original.view(player), iter(slots)
        history = seen.history
        laid = np.stack([history.seat[0], history.card[0], history.row[0], history.turn[0]], 1)[history.seat[0] >= 0]
        turns = [*laid[:, -1].tolist(), laid[-1, -1] if seen.laid[0] else None]
        for (seat, code, row, turn), next_turn in zip(laid.tolist(), turns[1:], strict=True):
            slot = next(own_slots) if seat == player else self.game.slots(seat).index(Card(code))
            self.apply_action(ROWS * slot + row)
            if next_turn != turn and END_TURN in self.game.legal_actions():
                self.apply_action(END_TURN)

    def _legal_actions(self, player: int) -> list[int]:
        return [] if self.game is None else self.game.legal_actions()

    def _apply_action(self, action: int) -> None:
        if self.game is None:
            card = Card(action)
            if self.deck.count(card.code) == self.rules.copies[card.value - 1]:
                raise ActionError(f"the box holds no further {card} to deal")
            self.deck.append(card.code)
            if len(self.deck) == DEALT_PER_PLAYER * self.rules.players:
                self.begin(Game(self.rules, deck=self.deck, seed=0))
        elif action in (legal := self.game.legal_actions()):
            self._play(self.game, action)
        else:
            raise ActionError(f"action {action} is not legal; the legal actions are {legal}")

    def _play(self, game: Game, action: int) -> None:
        seat = game.current_player
        kept = game.slots(seat)
        if action != END_TURN:
            slot, row = divmod(action, ROWS)
            self.slots[seat].append(slot)
            self.public += f" {kept.pop(slot)}>{row}"
        game.step(action)
        if not game._games.laid.item():
            self.public += _between_turns(game)
            drawn = Counter(game.hand(seat)) - Counter(filter(None, kept))
            self.drawn[seat].append(tuple(card.code for card in drawn.elements()))

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            return f"deal {Card(action)}"
        return "end turn" if action == END_TURN else f"slot {action // ROWS} to row {action % ROWS}"

    def __str__(self) -> str:
        return f"dealing {card_text(self.deck)}" if self.game is None else self.game.to_text()


def _between_turns(game: Game) -> str:
    rows = " / ".join(map(card_text, game._games.rows[0].tolist()))
    return f"\n{rows}, seat {game.current_player}:"


pyspiel.register_game(GAME_TYPE, FatFishGame)
