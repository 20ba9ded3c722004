"""Dealing and stepping a batch of games, on which everything else stands. Input is checked before an engine sees it."""

import math
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import NO_CARD, Cards
from fatfish_env.deals import deck_codes, licence_places
from fatfish_env.engine import engine_name
from fatfish_env.engine.state import DECK, LOG_BITS, POINTS_PER_REWARD, REWARDS, STATE, WIN, Outputs, new_states, take
from fatfish_env.errors import ActionError, ArgumentError, IllegalActionError, RulesError, shown
from fatfish_env.layout import CARD_NUMBERS, CARD_SIZE, HIGH, LOW, observation_size
from fatfish_env.licences import LicenceNames
from fatfish_env.public import PublicState, state_field
from fatfish_env.rules import MAX_PLAYERS, MAX_RESERVE, NOBODY, OWN_CARDS, SLOTS, Rules, margins
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys, stream_key
from fatfish_env.utils.checks import (
    Selection,
    fits_in_memory,
    flag,
    indices,
    integers,
    one_of,
    real_number,
    selected,
    whole_number,
)

Reward = str | Mapping[str, float]
"""``"margin"``, ``"score"`` or ``"win"``, or a weighted sum of them such as ``{"margin": 0.5, "win": 2}``."""
_LOG_BYTES = 56
_HIDDEN_CARDS = MAX_PLAYERS * OWN_CARDS + MAX_RESERVE
"""The places for cards in a full state."""

# Ready-made arguments for one game, since making an array costs as much as a compiled step. Nothing writes to them.
ONLY_GAME = np.zeros(1, np.intp)
ONE_NUMBER = list(np.arange(END_TURN + 1, dtype=np.int8)[:, None])


class Batch(PublicState):
    """The complete state of many games, and all that changes it. `Games` adds their views and records."""

    steps = state_field("steps", "How many actions each game has taken.")
    hands = state_field("hands", "(games, players, 4): the card in each slot, or NO_CARD.", "players")
    decks = state_field("deck", "(games, rules.deal_size): the deals.", "deal_size")

    def __init__(
        self,
        rules: Rules,
        count: int | None = None,
        *,
        seed: int | None = None,
        engine: str | None = None,
        reward: Reward = "margin",
        deal_ids: ArrayLike | None = None,
        stream: str = "play",
        licence_block: bool | None = None,
    ) -> None:
        if count is None and isinstance(deal_ids, Sequence | np.ndarray):
            count = deal_ids.size if isinstance(deal_ids, np.ndarray) else len(deal_ids)
        count = whole_number("the number of games", count, 1)
        has_block = flag("licence_block", licence_block, checked_rules(rules).licence_count > 0)
        # Two observations are alive at a time in any loop: the last one and the next.
        game_bytes = STATE.itemsize + 2 * DECK + _LOG_BYTES + 2 * 4 * observation_size(has_block)
        fits_in_memory(f"a batch of {shown(count)} games with their observations", count * game_bytes)
        self._adopt(rules, engine_name(engine), has_block, new_states(count))
        seed = secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)
        self._begin_bookkeeping(seed, stream, reward)
        if deal_ids is not None:
            self._deal_ids = indices("deal_ids", deal_ids, (count,), 2**63 - 1).astype(np.int64)
        self._deal(np.arange(len(self)))

    @classmethod
    def from_decks(
        cls,
        rules: Rules,
        decks: Iterable[Cards],
        *,
        licences: LicenceNames | Iterable[LicenceNames] | None = None,
        seed: int | None = None,
        engine: str | None = None,
        reward: Reward = "margin",
        licence_block: bool | None = None,
    ) -> Self:
        """Return games with given deals, and for each the licences drawn. `seed` decides the deals after a reset."""
        codes = deck_codes(checked_rules(rules), decks)
        places = licence_places(rules, licences, len(codes))
        games = cls(rules, len(codes), seed=seed, engine=engine, reward=reward, licence_block=licence_block)
        games._kernels.start(games._states, games._packed_rules, np.arange(len(codes)), codes, places)
        return games

    @classmethod
    def _from_states(cls, like: PublicState, states: Array) -> Self:
        """Return games that go on from `states`, with no log of how they got there."""
        games = cls.__new__(cls)
        games._adopt_from(like, states)
        games._begin_bookkeeping(0, "sample", "margin")
        games._logged_from = (states["played"] > 0) | (states["fiasco"] != NOBODY)
        return games

    def _begin_bookkeeping(self, seed: int, stream: str, reward: Reward) -> None:
        self.reward = checked_reward(reward)
        if not isinstance(stream, str):
            raise ArgumentError(f"stream must be a name, not {shown(stream)}")
        self._key = stream_key(seed, stream)
        self._deal_ids = np.arange(len(self), dtype=np.int64)
        self._episodes = np.zeros(len(self), np.int32)
        self._log = np.zeros((len(self), _LOG_BYTES), np.uint8)
        self._log_room = 0  # steps that every game's log is known to have room for
        self._logged_from: Array | None = None  # the first episode whose log is whole, if not 0

    def __repr__(self) -> str:
        return f"<Games: {len(self)} of {self.rules}>"

    def __getitem__(self, selection: Selection) -> Self:
        """Return an independent copy of some games. An index may repeat."""
        games = selected(selection, len(self))
        part = type(self).__new__(type(self))
        vars(part).update(vars(self))
        part._states = take(self._states, games)
        part._deal_ids = self._deal_ids[games]
        part._episodes = self._episodes[games]
        part._log = self._log[games]
        part._logged_from = None if self._logged_from is None else self._logged_from[games]
        return part

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def copy(self) -> Self:
        """Return an independent copy."""
        return self[:]

    __copy__ = copy

    def rewound(self) -> Self:
        """Return games with the same deals and licences, before their first turn."""
        states = new_states(len(self))
        decks, licences = (self._states[name].copy() for name in ("deck", "licences"))
        self._kernels.start(states, self._packed_rules, np.arange(len(self)), decks, licences)
        return self._from_states(self, states)

    def step(self, actions: ArrayLike, *, where: Selection | None = None) -> Array:
        """Take one action in each game, and return the rewards, float32 (games, players).

        Finished games, and those that `where` leaves out, ignore their action. After an error no game has changed.
        """
        return self._apply(self._checked_actions(actions, where))

    def _checked_actions(self, actions: ArrayLike, where: Selection | None) -> Array:
        """Return int8 actions that are in range, or NO_ACTION."""
        actions = integers("actions", actions, (len(self),), ActionError)
        if where is None and _are_actions(actions):
            return actions.astype(np.int8)
        acts = self._states["seat"] != NOBODY
        if where is not None:
            is_chosen = np.zeros(len(self), bool)
            is_chosen[selected(where, len(self))] = True
            acts &= is_chosen
        if (is_bad := acts & ((actions < 0) | (actions > END_TURN))).any():
            game = is_bad.argmax()
            raise ActionError(f"action {actions[game]} in game {game} is not one of 0 to {END_TURN}")
        return np.where(acts, actions.astype(np.int8), np.int8(NO_ACTION))

    def _apply(self, actions: Array) -> Array:
        """Step with checked actions."""
        if self._log_room < 1 or self.rules.illegal == "raise":  # This spares a single game's step a call.
            self._prepare_step(actions)
        self._log_room -= 1
        if isinstance(self.reward, str):
            return self._kernels.step(self._states, self._packed_rules, self._log, actions, REWARDS.index(self.reward))
        return self._weighted_step(self._states, actions, self.reward)

    def _weighted_step(self, states: Array, actions: Array, weights: Mapping[str, float]) -> Array:
        """Step `states`, and return a weighted sum of rewards. A step pays one kind, so a copy shows the wins."""
        rules = self._packed_rules
        paid = {"win": np.zeros((len(states), self.rules.players), np.float32)}
        last_card = self.rules.players * self.rules.cards_each - 1
        if "win" in weights and len(ending := (states["played"] == last_card).nonzero()[0]):
            copies = take(states, ending)
            paid["win"][ending] = self._kernels.step(copies, rules, self._log[ending], actions[ending], WIN)
        first = "score" if "score" in weights else "margin"
        paid[first] = self._kernels.step(states, rules, self._log, actions, REWARDS.index(first))
        if first == "score" and "margin" in weights:
            points = np.rint(paid["score"] * POINTS_PER_REWARD)
            paid["margin"] = (margins(points) / POINTS_PER_REWARD).astype(np.float32)
        return reduce(np.add, [weight * paid[kind] for kind, weight in weights.items()])

    def _advance(self, actions: Array, out: Outputs) -> None:
        """Step with checked actions, deal finished games anew, and write what follows into `out`."""
        self._prepare_step(actions)
        self._log_room -= 1
        deals = (self._key, self._deal_ids, self._episodes)
        if isinstance(self.reward, str):
            kind = REWARDS.index(self.reward)
            self._kernels.advance(self._states, self._packed_rules, self._log, actions, kind, deals, out)
        else:
            # The kernel deals finished games anew, so a copy shows the rewards. Both log the same actions.
            paid = self._weighted_step(take(self._states, np.arange(len(self))), actions, self.reward)
            self._kernels.advance(self._states, self._packed_rules, self._log, actions, 0, deals, out)
            out.rewards[:] = paid

    def _observe_past(self, starts: Array, out: Array) -> None:
        """Write what the seat on turn saw before each logged action into `out`, each game from its start on."""
        self._kernels.observe_replay(self.rewound()._states, self._packed_rules, self._logged_actions(), starts, out)

    def _prepare_step(self, actions: Array) -> None:
        if self.rules.illegal == "raise":
            self._refuse_mistakes(actions)
        self._make_log_room(1)

    def _refuse_mistakes(self, actions: Array) -> None:
        mask = self.action_mask()
        is_mistake = (actions != NO_ACTION) & ~self.done & ~mask[np.arange(len(self)), actions]
        if is_mistake.any():
            game = is_mistake.argmax()
            where = f" in game {game}" if len(self) > 1 else ""
            legal = np.flatnonzero(mask[game]).tolist()
            raise IllegalActionError(f"action {actions[game]}{where} is a mistake; the legal actions are {legal}")

    def _make_log_room(self, steps: int) -> None:
        if self._log_room < steps:
            longest = int(self._states["steps"].max(initial=0))
            if (missing := longest + steps - 2 * self._log.shape[1]) > 0:
                self._log = np.hstack([self._log, np.zeros((len(self), missing // 2 + 8), np.uint8)])
            self._log_room = 2 * self._log.shape[1] - longest

    def play_out(self, rng: np.random.Generator) -> None:
        """Finish every game with uniformly chosen legal actions. No observation is made, so this is fast."""
        keys = draw_keys(rng, len(self))
        most_cards = self.rules.cards_each * self.rules.players - int(self._states["played"].min(initial=DECK))
        self._make_log_room(2 * most_cards + 1)
        self._log_room = 0
        self._kernels.play_out(self._states, self._packed_rules, self._log, keys)

    def reset(self, games: Selection | None = None) -> None:
        """Deal the chosen games, by default all, anew."""
        chosen = selected(slice(None) if games is None else games, len(self))
        if len(chosen):
            self._episodes[chosen] += 1
            self._deal(chosen)

    def _deal(self, games: Array) -> None:
        deals = self._kernels.shuffle(self._packed_rules, self._key, self._deal_ids[games], self._episodes[games])
        self._kernels.start(self._states, self._packed_rules, games, *deals)

    def observe(self, seats: ArrayLike | None = None, *, licence_block: bool | None = None) -> Array:
        """Return float32 (games, size) for one seat of each game: by default the one on turn, or 0 at the end."""
        block = flag("licence_block", licence_block, self.licence_block)
        return self._kernels.observe(self._states, self._packed_rules, self._seats(seats), block)

    def _seats(self, seats: ArrayLike | None) -> Array:
        if seats is None:
            return np.asarray(np.maximum(self._states["seat"], np.int8(0)))
        last = self.rules.players - 1
        if isinstance(seats, int | np.integer):
            return np.full(len(self), whole_number("seat", seats, 0, last), np.int8)
        return indices("seats", seats, (len(self),), last).astype(np.int8)

    def full_state(self) -> Array:
        """Return float32 (games, size) with the hidden cards too, for a critic and never for an agent.

        It is the observation of the seat on turn, then each seat's slots and pile, then the reserve. Seats are counted
        from the one on turn; piles and the reserve run from the top. Cards look as in the hand.
        """
        count = len(self)
        players = self.rules.players
        cards_each = self.rules.cards_each
        hands = self.hands
        decks = self.decks
        dealt = decks[:, : players * cards_each].reshape(count, players, cards_each)
        piles = _last_cards(dealt, self.cards_left - (hands != NO_CARD).sum(2), OWN_CARDS - SLOTS)
        seats = (np.maximum(self.current_player, 0)[:, None] + np.arange(players)) % players
        own_cards = np.concatenate([hands, piles], 2)[np.arange(count)[:, None], seats]
        cards = np.full((count, _HIDDEN_CARDS), NO_CARD)
        cards[:, : players * OWN_CARDS] = own_cards.reshape(count, players * OWN_CARDS)
        cards[:, -MAX_RESERVE:] = _last_cards(decks, self.reserve, MAX_RESERVE)
        return np.concatenate([self.observe(), CARD_NUMBERS[cards].reshape(count, _HIDDEN_CARDS * CARD_SIZE)], axis=1)

    def _logged_actions(self) -> Array:
        """Return int8 (games, steps): each game's actions, padded with NO_ACTION."""
        steps = self.steps
        log = self._log[:, : steps.max(initial=0) // 2 + 1]
        actions = np.dstack([log & ((1 << LOG_BITS) - 1), log >> LOG_BITS]).reshape(len(self), 2 * log.shape[1])
        return np.where(np.arange(actions.shape[1]) < steps[:, None], actions.view(np.int8), np.int8(NO_ACTION))


def checked_rules(rules: object) -> Rules:
    """Return `rules`, if it is a `Rules` object."""
    if not isinstance(rules, Rules):
        raise RulesError(f"rules must be a Rules object, such as Rules(players=4), not {shown(rules)}")
    return rules


def checked_reward(reward: Reward) -> str | dict[str, float]:
    """Return the argument ``reward=`` as the name of one kind, or as the weight of each."""
    if not isinstance(reward, Mapping) or not reward:
        return one_of("reward", reward, REWARDS)
    return {
        one_of("reward", kind, REWARDS): real_number(f"the weight of the reward {shown(kind)}", weight, -math.inf)
        for kind, weight in reward.items()
    }


def full_state_bounds(licence_block: bool) -> tuple[Array, Array]:
    """Return the lowest and the highest values that the full state can hold."""
    size = observation_size(licence_block)
    highest = np.tile(HIGH[:CARD_SIZE], _HIDDEN_CARDS)
    return np.append(LOW[:size], np.zeros_like(highest)), np.append(HIGH[:size], highest)


def _last_cards(cards: Array, sizes: Array, width: int) -> Array:
    """Return the last `sizes` cards along the last axis, padded to `width`."""
    padded = np.pad(cards, [(0, 0)] * (cards.ndim - 1) + [(0, width)], constant_values=NO_CARD)
    return np.take_along_axis(padded, cards.shape[-1] - sizes[..., None] + np.arange(width), axis=-1)


def _are_actions(numbers: Array) -> bool:
    if len(numbers) == 1:  # a reduction costs more than a whole compiled step
        return bool(0 <= numbers.item() <= END_TURN)
    return bool(len(numbers) and numbers.min() >= 0 and numbers.max() <= END_TURN)
