"""The JAX game in the shape of Pgx's environments: a state, its observation and its rewards."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike
from scipy.special import softmax

from fatfish_env.actions import ACTIONS, END_TURN
from fatfish_env.batch import checked_reward
from fatfish_env.cards import CARDS, NO_CARD, Cards
from fatfish_env.deals import deck_codes, licence_places
from fatfish_env.engine.state import FINAL, POINTS_PER_REWARD
from fatfish_env.envs.jax import game as play
from fatfish_env.envs.jax.game import EACH_ROW, SEATS, Game, Setup, count, select
from fatfish_env.errors import ActionError, AgentError, ArgumentError, CardError, FatFishError, RulesError, shown
from fatfish_env.games import Reward, View
from fatfish_env.layout import CARD_NUMBERS, LICENCE_PARTS, PARTS, observation_layout, observation_size
from fatfish_env.licences import LicenceNames
from fatfish_env.rules import NOBODY, RulesLike, resolve_rules
from fatfish_env.utils.chance import draw_actions
from fatfish_env.utils.checks import flag, whole_number

_AGENT_BATCH = 256


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class JaxState:
    """One game of `jax_env`, with the fields of Pgx's states. Under `vmap` each has the games as its first axis."""

    observation: Array  # float32 (size,): what `current_player` sees
    legal_action_mask: Array  # bool (13,); a finished game allows all actions, and ignores them
    current_player: Array  # int32; 0 in a finished game
    rewards: Array  # float32 (players,): what the last action brought each seat
    terminated: Array
    truncated: Array  # false, unless a wrapper sets it
    _step_count: Array
    _game: Game

    @property
    def scores(self) -> Array:
        """int32 (players,): the running scores."""
        return self._game.scores[..., : self.rewards.shape[-1]]

    def replace(self, **fields: Any) -> "JaxState":
        """Return a copy with some fields changed."""
        return dataclasses.replace(self, **fields)


class JaxEnv:
    """What `jax_env` returns: pure functions of one game, for `jit`, `vmap` and `scan`.

    Beside its `rules` it has the sizes `num_players`, `num_actions` and `observation_shape`, as in Pgx.
    """

    def __init__(
        self, rules: RulesLike, *, reward: Reward = "margin", licence_block: bool | None = None, **rule_fields: Any
    ) -> None:
        self.rules = resolve_rules(rules, **rule_fields)
        if self.rules.illegal == "raise":
            raise RulesError('jax_env needs illegal="fiasco": compiled JAX code cannot raise an error at a mistake')
        self.reward = checked_reward(reward)
        self.licence_block = flag("licence_block", licence_block, self.rules.licence_count > 0)
        self.num_players = self.rules.players
        self.num_actions = ACTIONS
        self.observation_shape = (observation_size(self.licence_block),)
        self._setup = play.setup_of(self.rules)
        self._draws_licences = isinstance(self.rules.licences, int)

    def init(self, key: Array) -> JaxState:
        """Return a new game, whose cards and licences are drawn with a JAX key."""
        rules = self.rules
        box = jnp.array(np.repeat(np.arange(CARDS), rules.card_copies), jnp.int8)
        deck_key, licence_key = jax.random.split(key)
        deck = box[play.draw(deck_key, len(box), rules.deal_size)]
        if self._draws_licences:
            places = play.draw(licence_key, len(rules.licence_pool), rules.licence_count)
        else:
            places = self._places(None)
        return self._describe(play.start(self._setup, deck, places))

    def from_deck(self, cards: Cards | Array, licences: LicenceNames | Array | None = None) -> JaxState:
        """Return a new game with a given deal, as in `Game`. If the rules draw licences, name this deal's.

        Under `jit` or `vmap`, cards are codes and licences are places in ``rules.licence_pool``, as in `Games.decks`
        and `Games.licences`. Traced values cannot raise, so an impossible deal gives a finished game with NaN rewards.
        """
        if isinstance(cards, Tracer):
            deck = _integers("a deck", cards, (self.rules.deal_size,), CardError)
        else:
            deck = jnp.array(deck_codes(self.rules, [jax.device_get(cards)])[0, : self.rules.deal_size], jnp.int32)
        places = self._places(licences)
        copies = play.copies_among(deck)
        allowed = np.arange(len(self.rules.licence_pool)) if self._draws_licences else self._places(None)
        is_possible = (copies <= self._setup["copies"]).all() & (copies.sum() == len(deck))
        is_possible &= count((places[:, None] == allowed).any(0)) == len(places)
        game = play.start(self._setup, deck, places)
        state = self._describe(game._replace(seat=jnp.where(is_possible, game.seat, NOBODY)))
        return state.replace(rewards=jnp.where(is_possible, state.rewards, jnp.nan))

    def step(self, state: JaxState, action: ArrayLike, key: Array | None = None) -> JaxState:
        """Return the state after an action, 0 to 12. Play needs no `key`; Pgx's wrappers pass one.

        An illegal action brings the fiasco card. A finished game stays as it is, with rewards of zero. Traced values
        cannot raise, so a number that is no action leaves the game as it is, with NaN rewards.
        """
        action = _checked_index(state, "action", action, END_TURN, ActionError)
        before = state._game
        is_live = ~(state.terminated | state.truncated) & (before.seat != NOBODY)
        acts = is_live & (action >= 0) & (action <= END_TURN)
        game = select(acts, play.act(self._setup, before, action), before)
        paid = self._rewards(before, game, self.reward)
        after = self._describe(game)
        return after.replace(
            rewards=jnp.where(acts, paid, jnp.where(is_live, jnp.float32(jnp.nan), 0)),
            terminated=state.terminated | after.terminated,
            truncated=state.truncated,
            _step_count=state._step_count + acts,
        )

    def observe(self, state: JaxState, player_id: ArrayLike | None = None) -> Array:
        """Return what a seat sees, by default the one on turn. A traced number that is no seat sees NaN."""
        seat = state.current_player if player_id is None else player_id
        seat = _checked_index(state, "seat", seat, self.num_players - 1, ArgumentError)
        seen = observe(self._setup, state._game, seat, self.licence_block)
        return jnp.where((seat >= 0) & (seat < self.num_players), seen, jnp.nan)

    def agent(self, policy: Callable[..., Array], *, deterministic: bool = False, name: str = "jax") -> "JaxAgent":
        """Return an agent for `policy`, a function from observations (games, size) and masks (games, 13) to logits.

        It samples a legal action, or if `deterministic` takes the one with the highest logit. The function is called as
        it is, so it plays with the weights that it reads at that moment.
        """
        return JaxAgent(policy, self.licence_block, flag("deterministic", deterministic, False), name)

    def _places(self, licences: Any) -> Array:
        """Return where a deal's licences are in the pool, given their names or those places."""
        number = self.rules.licence_count
        if isinstance(licences, Tracer):
            return _integers("a deal's licences", licences, (number,), RulesError)
        if isinstance(licences, Array | np.ndarray | list | tuple) and np.asarray(licences).dtype.kind in "iu":
            pool = self.rules.licence_pool
            places = np.asarray(licences).tolist()
            licences = [pool[whole_number("a licence", place, 0, len(pool) - 1)] for place in places]
        return jnp.array(licence_places(self.rules, licences, 1)[0, :number], jnp.int32)

    def _rewards(self, before: Game, after: Game, kind: Reward) -> Array:
        """Return (players,): what the step between two states of a game brings each seat."""
        if not isinstance(kind, str):
            return jnp.asarray(sum(weight * self._rewards(before, after, part) for part, weight in kind.items()))
        players = self.num_players
        change = (after.scores - before.scores)[:players]
        if kind == "score":
            return _ratio(change, POINTS_PER_REWARD)
        if kind == "margin":
            return _ratio(players * change - change.sum(), (players - 1) * POINTS_PER_REWARD)
        wins = play.leaders(self._setup, after.scores)[:players]
        return jnp.where(after.seat == NOBODY, _ratio(players * wins - count(wins), players * count(wins)), 0)

    def _describe(self, game: Game) -> JaxState:
        """Return the state of a game, before any steps and rewards are counted."""
        is_over = game.seat == NOBODY
        seat = jnp.maximum(game.seat, 0)
        return JaxState(
            observation=observe(self._setup, game, seat, self.licence_block),
            legal_action_mask=game.legal | is_over,
            current_player=seat,
            rewards=jnp.zeros(self.num_players, jnp.float32),
            terminated=is_over,
            truncated=jnp.bool_(False),
            _step_count=jnp.int32(0),
            _game=game,
        )


@dataclasses.dataclass(eq=False)
class JaxAgent:
    """A batched JAX policy as an agent. The policy always gets batches of one size, so that it can be compiled once."""

    policy: Callable[..., Array]
    licence_block: bool
    deterministic: bool
    name: str

    def act(self, view: View, rng: np.random.Generator) -> np.ndarray:
        """Return one legal action for each game, and 12 where the seat is not on turn."""
        logits = self._logits(view)
        return np.asarray(logits.argmax(1)) if self.deterministic else draw_actions(logits, rng)

    def probabilities(self, view: View) -> np.ndarray:
        """Return (games, 13): how likely `act` is to choose each action."""
        logits = self._logits(view)
        return np.asarray(np.eye(ACTIONS)[logits.argmax(1)] if self.deterministic else softmax(logits, axis=1))

    def _logits(self, view: View) -> np.ndarray:
        observations = view.observe(licence_block=self.licence_block)
        masks = view.action_mask()
        masks[view.current_player != view.seat, END_TURN] = True
        logits = np.empty(masks.shape)
        for first in range(0, len(view), _AGENT_BATCH):
            games = np.arange(first, first + _AGENT_BATCH) % len(view)  # The last batch is filled up with repeats.
            answer = self.policy(jnp.asarray(observations[games]), jnp.asarray(masks[games]))
            if not isinstance(answer, Array) or answer.shape != (_AGENT_BATCH, ACTIONS):
                raise AgentError(f"a policy must return logits of shape (games, {ACTIONS}), not {shown(answer)}")
            logits[games] = answer
        logits[~masks] = -np.inf
        if not np.isfinite(logits.max(1)).all():
            raise AgentError("the policy's logits for the legal actions are NaN or infinite")
        return logits


def _integers(name: str, traced: Any, shape: tuple[int, ...], error: type[FatFishError]) -> Array:
    """Check what is known of a traced value: its type and shape."""
    if traced.shape != shape or not jnp.issubdtype(traced.dtype, jnp.integer):
        raise error(f"{name} must be integers of shape {shape}, not {traced.dtype} of shape {traced.shape}")
    return jnp.asarray(traced, jnp.int32)


def _checked_index(state: JaxState, name: str, value: ArrayLike, last: int, error: type[FatFishError]) -> Array:
    """Return the action or the seat that is given with the state of one game."""
    if state.terminated.ndim:
        raise ArgumentError("step and observe take one game: use jax.vmap for a batch")
    if isinstance(value, Tracer):
        return _integers(name, value, (), error)
    return jnp.array(whole_number(name, np.asarray(value).tolist(), 0, last, error), jnp.int32)


def _ratio(numerators: Array, denominator: ArrayLike) -> Array:
    """Divide as NumPy does. A constant divisor would become a product with its inverse, and change the last bit."""
    return numerators.astype(jnp.float32) / jnp.where(numerators == 0, 1, denominator).astype(jnp.float32)


@partial(jax.jit, static_argnames="licence_block")
def observe(setup: Setup, game: Game, seat: Array, licence_block: bool) -> Array:
    """Return the observation of one seat; `layout` names its parts."""
    is_seated = setup["players"] > SEATS
    around = jnp.where(seat + SEATS < setup["players"], seat + SEATS, seat + SEATS - setup["players"])
    is_there = is_seated[:, None] & (around[:, None] == SEATS)

    def from_seat(by_seat: Array) -> Array:
        return jnp.where(is_there, by_seat[..., None, :], 0).sum(-1, dtype=jnp.int32)

    hand = play.hand_of(game, seat)
    length = count(game.rows != NO_CARD)
    worth = 2 * play.top_values(game.rows).sum(1) - play.value_of(game.rows).sum(1)
    licences = game.licences
    holders = from_seat(game.holders)

    may_lay = game.legal[:END_TURN].reshape(-1, len(EACH_ROW)) & (seat == game.seat)
    is_full = length == setup["catch_size"] - 1
    catches = may_lay & is_full
    catch = play.split(game.rows, hand[:, None], is_full)
    won, _ = play.licences_won(game, game.rows, hand[:, None], catch)
    gain = jnp.where(won & catches[..., None] & (holders[:, 0] == 0), licences["points"], 0).sum(-1)
    what_if = [may_lay, may_lay * (catch.worth - worth), catches, catches * catch.worth, gain]

    numbers = {
        "row_length": length,
        "row_worth": worth,
        "on_turn": from_seat(game.seat == SEATS),
        "turn_row": game.row == EACH_ROW,
        "laid": count(game.is_laid),
        "mistakes": game.mistakes,
        "unseen": game.face_down - play.copies_among(hand),
        "seats": is_seated,
        "cards_left": from_seat(game.left),
        "reserve": game.reserve,
        "scores": from_seat(game.scores),
        "fiasco": from_seat(game.fiasco == SEATS),
        "licence_holders": holders,
        "licence_figures": game.figures,
        "licence_tallies": from_seat(game.tallies) * (licences["kind"] == FINAL)[:, None],
    }
    parts = {name: _scaled(part, PARTS[name].divisor) for name, part in numbers.items()}
    parts["hand"] = jnp.array(CARD_NUMBERS, jnp.float32)[hand]
    parts["rows"] = jnp.array(CARD_NUMBERS, jnp.float32)[game.rows]
    parts["what_if"] = jnp.stack(list(map(_scaled, what_if, np.array(PARTS["what_if"].divisor))), axis=-1)
    parts["licences"] = setup["traits"][licences["place"]]
    for name in LICENCE_PARTS:  # There is room for six licences.
        parts[name] = jnp.zeros(PARTS[name].shape, jnp.float32).at[: len(holders)].set(parts[name])
    return jnp.concatenate([parts[name].ravel() for name in observation_layout(licence_block=licence_block)])


def _scaled(numbers: Any, divisor: Any) -> Array:
    return jnp.divide(numbers.astype(jnp.float32), np.float32(divisor))
