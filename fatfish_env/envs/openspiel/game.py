"""The game as OpenSpiel wants it: its parameters, its states, and what a seat observes of them.

Chance deals all the cards first, one a node, and then any drawn licences. Only legal actions are offered, so nobody
gets the fiasco card. A seat's return is its share of the win less ``1 / players``.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from math import prod
from typing import Any

import numpy as np
import pyspiel

from fatfish_env.actions import ACTIONS, END_TURN, decode_action, encode_action
from fatfish_env.cards import CARDS, NO_CARD, Card, card_text
from fatfish_env.errors import ActionError, ArgumentError
from fatfish_env.games import Game, View
from fatfish_env.layout import PARTS, observation_layout, observation_size
from fatfish_env.render.text import draw_text
from fatfish_env.rules import MAX_PLAYERS, MIN_PLAYERS, NOBODY, PRINTED_SIZES, Rules, resolve_rules
from fatfish_env.utils.arrays import Array

_NUMBER_PARAMETERS = ("players", *PRINTED_SIZES, "drawn_licences")
_NOT_GIVEN = dict.fromkeys(_NUMBER_PARAMETERS, 0) | dict.fromkeys(("rules", "copies", "licences", "position"), "")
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
    parameter_specification=_NOT_GIVEN,
)


class FatFishGame(pyspiel.Game):  # type: ignore[misc]
    """What ``pyspiel.load_game("python_fat_fish", params)`` returns.

    Its `position` is where every game starts, if not with the deal. The manual lists the parameters.
    """

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = _given(params or {})
        self.rules, self.position = _rules_and_position(params)
        players = self.rules.players
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=max(CARDS, len(self.rules.licence_pool)),
            num_players=players,
            min_utility=-1 / players,
            max_utility=1 - 1 / players,
            utility_sum=0.0,
            max_game_length=2 * self.rules.cards_each * players,
        )
        super().__init__(GAME_TYPE, info, params if self.position else params | {"players": players})

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)  # OpenSpiel keeps only the parameters.
        self.rules, self.position = _rules_and_position(_given(self.get_parameters()))

    @classmethod
    def with_rules(cls, rules: Rules) -> "FatFishGame":
        """Return a game of any rules, for use in this process: its parameters cannot spell licences of your own."""
        sizes = {name: getattr(rules, name) for name in ("players", *PRINTED_SIZES)}
        game = cls(sizes | {"copies": " ".join(map(str, rules.copies))})
        game.rules = rules
        return game

    def new_initial_state(self) -> "FatFishState":
        state = FatFishState(self)
        return state if self.position is None else state.begin(self.position.copy())

    def max_chance_nodes_in_history(self) -> int:
        drawn_licences = self.rules.licences if isinstance(self.rules.licences, int) else 0
        return self.rules.deal_size + drawn_licences if self.position is None else 0

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "Observation | None":
        """Return an observer of what one seat sees now, or of all that it has seen. Other kinds give None."""
        if params:
            raise ArgumentError("an observer takes no parameters")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        if kind.perfect_recall:
            return InformationState(self.rules)
        return Observation({name: PARTS[name].shape for name in observation_layout(self.rules)})


def _given(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value != _NOT_GIVEN.get(name)}


def _rules_and_position(params: dict[str, Any]) -> tuple[Rules, Game | None]:
    if "position" in params:
        if len(params) > 1:
            raise ArgumentError(f"a position has its own rules, so give it alone, and not among {', '.join(params)}")
        position = Game.from_text(params["position"])
        return position.rules, position
    settings = dict(params)
    if "drawn_licences" in settings:
        if "licences" in settings:
            raise ArgumentError("give the names of the licences or drawn_licences, not both")
        settings["licences"] = settings.pop("drawn_licences")
    if "copies" in settings:
        settings["copies"] = [int(word) if word.isdecimal() else word for word in settings["copies"].split()]
    return resolve_rules(settings.pop("rules", None), **settings), None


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
        return self.game is not None and self.game.done

    def returns(self) -> list[float]:
        players = self.rules.players
        if self.game is None or not self.game.done:
            return [0.0] * players
        shares = self.game.win_shares
        return [shares[self.seat_of(player)] - 1 / players for player in range(players)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Return each card that is still in the box, or each licence in the pool, with the chance that it is next."""
        if len(self.deck) < self.rules.deal_size:
            copies = self.rules.card_copies
            dealt = self.deck
        else:
            copies = (1,) * len(self.rules.licence_pool)
            dealt = list(self.licences)
        total = sum(copies) - len(dealt)
        return [(code, left / total) for code, count in enumerate(copies) if (left := count - dealt.count(code))]

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "FatFishState":
        """Return a state that `player` cannot tell from this one. It is made from the player's view and memory alone.

        It has a history of its own, unless the game starts from a position.
        """
        rng = np.random.default_rng([int(sampler() * 2**32) for _ in range(4)])
        seat = self.seat_of(player)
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
            state.public = self.public
            state.drawn[seat] = self.drawn[seat][:]
            state.slots[seat] = self.slots[seat][:]
        return state

    def replay(self, view: View, drawn: Sequence[int], slots: Sequence[int], rng: np.random.Generator) -> None:
        """Play from the initial state to one that fits the view of one game, with the unseen cards dealt at random.

        Mistakes are left out. `drawn` has the seat's first cards in the order in which it got them, and `slots` the
        slots of the first cards that it laid, as far as they are known. Other cards come from the first slot with them.
        """
        observer = int(view.seat[0])
        deck = view.sample(rng).decks[0].tolist()
        first = self.rules.cards_each * observer
        deck[first : first + len(drawn)] = drawn
        drawn_licences = view.licences[0].tolist() if isinstance(self.rules.licences, int) else []
        for outcome in deck + drawn_licences:
            self.apply_action(outcome)
        assert self.game is not None
        history = view.history
        own_slots = iter(slots)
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


class Observation:
    """Writes the observation of the other environments into `tensor`, of whose parts `dict` has shaped views."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        ends = list(accumulate(prod(shape) for shape in shapes.values()))
        self.tensor = np.zeros(ends[-1], np.float32)
        parts = zip(shapes.items(), np.split(self.tensor, ends[:-1]), strict=True)
        self.dict: dict[str, Array] = {name: part.reshape(shape) for (name, shape), part in parts}

    def set_from(self, state: Any, player: int) -> None:
        self.tensor[:] = 0 if state.game is None else state.game.observe(state.seat_of(player))

    def string_from(self, state: Any, player: int) -> str:
        return "" if state.game is None else draw_text(state.game, state.seat_of(player))


class InformationState(Observation):
    """All that a seat has seen and done. The tensor starts with its observation."""

    def __init__(self, rules: Rules) -> None:
        laid = rules.cards_each * rules.players
        shapes = {
            "observation": (observation_size(rules.licence_count > 0),),
            "seat": (rules.players,),
            "drawn": (rules.cards_each - rules.hand_size + 1, CARDS),  # the first hand, then a row a turn
            "slots": (rules.cards_each, rules.hand_size),
            "starters": (rules.catches, CARDS),
            "laid_card": (laid, CARDS),
            "laid_row": (laid, rules.rows),
            "laid_by": (laid, rules.players),
            "begins_turn": (laid,),
        }
        super().__init__(shapes)

    def set_from(self, state: Any, player: int) -> None:
        parts = self.dict
        seat = state.seat_of(player)
        self.tensor[:] = 0
        parts["seat"][seat] = 1
        if state.game is None:
            return
        view = state.game.view(seat)
        history = view.history
        parts["observation"][:] = view.observe()[0]
        for counts, codes in zip(parts["drawn"], state.drawn[seat], strict=False):
            np.add.at(counts, list(codes), 1)
        _one_hot(parts["slots"], state.slots[seat])
        _one_hot(parts["starters"], view.starters[view.starters != NO_CARD])
        for name, column in (("laid_card", history.card), ("laid_row", history.row), ("laid_by", history.seat)):
            _one_hot(parts[name], column[history.seat >= 0])
        parts["begins_turn"][:] = np.diff(history.turn[0], prepend=-1) > 0

    def string_from(self, state: Any, player: int) -> str:
        """Return the seat's draws and slots, then a line for each turn: the rows, the seat, its cards and row."""
        seat = state.seat_of(player)
        drawn = ", ".join(map(card_text, state.drawn[seat]))
        slots = "".join(map(str, state.slots[seat]))
        return f"seat {seat} drew {drawn}; used slots {slots}{state.public}"


def _one_hot(out: Array, places: Array | list[int]) -> None:
    out[np.arange(len(places)), places] = 1
