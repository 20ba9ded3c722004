"""The rules in JAX, for one game; `vmap` makes a batch of it. Tests hold every step to the NumPy engine.

Nothing here branches: each outcome of a step is computed, and `select` keeps the one that applies. Arrays have the
printed game's widths, as in the other engines, so the sizes of a game are plain data.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fatfish_env.actions import END_TURN
from fatfish_env.cards import CARDS, COLOURS, NO_CARD, NO_COLOUR, VALUES
from fatfish_env.engine.state import FINAL, ROAMING, pack_rules
from fatfish_env.licences import MAX_POOL
from fatfish_env.rules import CATCH, FIASCO_POINTS, MAX_MISTAKES, MAX_PLAYERS, NO_ROW, NOBODY, ROWS, SLOTS, Rules

Setup = dict[str, Any]
"""The rules as numbers, constant or traced, under the names of `engine.state.PACKED_RULES`."""
SEATS = np.arange(MAX_PLAYERS, dtype=np.int32)
EACH_SLOT = np.arange(SLOTS, dtype=np.int32)
EACH_ROW = np.arange(ROWS, dtype=np.int32)
EACH_COLOUR = np.arange(len(COLOURS), dtype=np.int32)
_LANES = 32
"""A shuffle works on a multiple of so many places, which fills a processor's vector registers."""


class Game(NamedTuple):
    """All there is to know about one game, hidden cards included."""

    deck: Array  # the deal, never changed by play
    hands: Array  # (6, 4): as they were when this turn began
    left: Array  # (6,): cards in hand and pile
    rows: Array  # (3, 4): the last card first; a closed row has none
    reserve: Array  # cards left in it
    face_down: Array  # (30,): copies of each card in hands, piles, the reserve and the box
    licences: dict[str, Array]  # the entries of the rules' pool for those on the table
    holders: Array  # (licences, 6)
    figures: Array  # (licences,): the measure of the catch that won each
    tallies: Array  # (licences, 6): each seat's amount of what a final licence compares
    scores: Array  # (6,)
    fiasco: Any = np.int32(NOBODY)  # its holder
    seat: Any = np.int32(0)  # on turn, or NOBODY once the game is over
    mistakes: Any = np.int32(0)  # made in this turn

    # The turn under way, which `begin_turn` sets up.
    row: Any = None  # where its cards go, or NO_ROW
    is_laid: Any = None  # (4,): the slots whose cards it has laid
    rows_before: Any = None  # a mistake restores them
    face_down_before: Any = None  # likewise
    legal: Any = None  # (13,)


class Catch(NamedTuple):
    """How a row and one more card divide into plus and minus."""

    colours: Array
    total: Array
    plus_cards: Array
    plus_points: Array
    worth: Array


def setup_of(rules: Rules) -> Setup:
    """Return the rules as the functions here read them. In ``counted``, a licence has one bit for each card."""
    packed = pack_rules(rules)[0]
    sizes = ("players", "cards_each", "hand_size", "rows", "catch_size", "reserve_size", "deal_size")
    pool = {name: packed[name].astype(np.int32) for name in ("kind", "measure", "low", "high", "points", "direction")}
    pool["counted"] = packed["counted"] @ (1 << np.arange(CARDS + 1, dtype=np.int32))
    pool["place"] = np.arange(MAX_POOL, dtype=np.int32)
    tables = {"pool": pool, "copies": packed["copies"].astype(np.int32), "traits": packed["traits"]}
    return {name: getattr(rules, name) for name in sizes} | tables


def select(condition: Array, if_true: Game, if_false: Game) -> Game:
    """Return one of two games."""
    return Game(*jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false))


def count(flags: Array, axis: int = -1) -> Array:
    """Return how many flags are set along an axis."""
    return flags.sum(axis, dtype=jnp.int32)


# Cards and rows


def colour_of(cards: Array) -> Array:
    """Return the colour of each card, and NO_COLOUR for NO_CARD."""
    return jax.lax.div(cards, jnp.int32(VALUES))


def value_of(cards: Array) -> Array:
    """Return the value of each card, and 0 for NO_CARD."""
    return jnp.where(cards == NO_CARD, 0, cards - VALUES * colour_of(cards) + 1)


def copies_among(cards: Array) -> Array:
    """Return (30,): how often each card occurs."""
    return count(cards.reshape(-1, 1) == np.arange(CARDS, dtype=np.int32), axis=0)


def sort_hands(hands: Array) -> Array:
    """Return hands (..., 4) sorted, gaps last. Counting the lower cards beats a general sort."""
    keys = SLOTS * hands + EACH_SLOT
    places = count(keys[..., None] > keys[..., None, :])
    return jnp.where(places[..., None] == EACH_SLOT, hands[..., None], 0).max(-2)


def hand_of(game: Game, seat: Array) -> Array:
    """Return (4,): the cards that a seat holds now, with gaps where it has laid one."""
    is_held = (seat == SEATS)[:, None] & ~(game.is_laid & (seat == game.seat))
    return jnp.where(is_held, game.hands, NO_CARD).min(0)  # XLA would repeat a plain look-up at each of its uses.


def top_values(rows: Array) -> Array:
    """Return (..., 5): the top value of each colour in rows (..., 4), or 0."""
    has_colour = colour_of(rows)[..., None] == EACH_COLOUR
    return jnp.where(has_colour, value_of(rows)[..., None], 0).max(-2)


def split(rows: Array, cards: Array, is_caught: Array) -> Catch:
    """Divide rows (..., 4), each with one more card (...). The shapes broadcast.

    The top card of each colour is plus. If cards of one colour are caught, the top two are.
    """
    values = value_of(rows)
    value = value_of(cards)
    tops = top_values(rows)
    rival = jnp.where(colour_of(cards)[..., None] == colour_of(rows), values, 0).max(-1)  # the top of its colour
    colours = count(tops > 0) + (rival == 0)
    first, second = np.triu_indices(CATCH - 1, 1)
    top_two = jnp.maximum((values[..., first] + values[..., second]).max(-1), rival + value)

    takes_two = is_caught & (colours == 1)
    total = values.sum(-1, dtype=jnp.int32) + value
    plus_points = jnp.where(takes_two, top_two, tops.sum(-1, dtype=jnp.int32) + jnp.maximum(value - rival, 0))
    return Catch(colours, total, colours + takes_two, plus_points, worth=2 * plus_points - total)


def update_legal(game: Game) -> Game:
    """Work out the actions of the seat on turn: a colour that ends some row may go only on such a row."""
    colours = colour_of(hand_of(game, game.seat))[:, None]
    ends = colour_of(game.rows[:, 0])
    matches = colours == ends
    follows = matches | ~matches.any(1, keepdims=True)
    is_open = (ends != NO_COLOUR) & ((game.row == NO_ROW) | (game.row == EACH_ROW))
    may_lay = follows & is_open & (colours != NO_COLOUR)
    return game._replace(legal=jnp.append(may_lay, game.row != NO_ROW))


def begin_turn(game: Game) -> Game:
    """Start a turn on the table as it lies, with no card laid and no row chosen."""
    game = game._replace(rows_before=game.rows, face_down_before=game.face_down)
    return update_legal(game._replace(row=jnp.int32(NO_ROW), is_laid=jnp.zeros(SLOTS, bool)))


# Licences


def licences_won(game: Game, rows: Array, cards: Array, catch: Catch) -> tuple[Array, Array]:
    """Return (..., licences): whether the next card (...) wins each by catching a row (..., 4), and its figure."""
    licences = game.licences
    counted = count(licences["counted"] >> rows[..., None] & 1, axis=-2) + (licences["counted"] >> cards[..., None] & 1)
    measures = [measure[..., None] for measure in (catch.worth, catch.total, catch.colours, count(game.is_laid) + 1)]
    figures = pick(licences["measure"], [*measures, counted])  # in the order of CATCH_MEASURES

    meets = (licences["kind"] != FINAL) & (licences["low"] <= figures) & (figures <= licences["high"])
    is_free = ~game.holders.any(1)
    beats = (licences["direction"] == 0) | (licences["direction"] * (figures - game.figures) > 0)
    return meets & (is_free | (licences["kind"] == ROAMING) & beats), figures


def pick(places: Array, options: list[Array]) -> Array:
    """Return the option at each place. The shapes broadcast."""
    return jax.lax.select_n(*jnp.broadcast_arrays(places, *options))


def hand_over(game: Game, moves: Array, holders: Array) -> Game:
    """Pass each licence for which `moves` is set, and its points, to the seats that `holders` marks."""
    holders = jnp.where(moves[:, None], holders, game.holders)
    change = game.licences["points"][:, None] * (holders.astype(jnp.int32) - game.holders)
    return game._replace(holders=holders, scores=game.scores + change.sum(0, dtype=jnp.int32))


def leaders(setup: Setup, standing: Array) -> Array:
    """Return (..., 6): which of the seats at the table stand highest."""
    standing = jnp.where(setup["players"] > SEATS, standing, np.iinfo(np.int32).min)
    return standing == standing.max(-1, keepdims=True)


# Dealing


def scramble(bits: Array) -> Array:
    """Hash 32 bits, with the finaliser of MurmurHash3. That is far faster than `jax.random.randint`."""
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16


def draw(key: Array, size: int, number: int) -> Array:
    """Return so many different places below `size`, each order being equally likely.

    Each draw first counts only the places that are still free, and then steps over the earlier draws: this decodes a
    Lehmer code. It needs no sort, which matters since a batch that resets its games deals all of them at every step.
    """
    order = np.arange(math.ceil(number / _LANES) * _LANES, dtype=np.min_scalar_type(size))
    free = size - order.astype(np.uint32)
    first, second = jax.random.bits(key, (2,), jnp.uint32)
    bits = scramble(scramble(first + order) ^ second)
    scaled = ((bits >> 16) * free + ((bits & 0xFFFF) * free >> 16)) >> 16  # bits * free / 2**32, without 64 bits
    ranks = scaled.astype(order.dtype)

    def step_over(places: Array, earlier: tuple[Array, Array]) -> tuple[Array, None]:
        when, rank = earlier
        return places + ((order > when) & (places >= rank)), None

    places, _ = jax.lax.scan(step_over, ranks, (jnp.array(order[:number]), ranks[:number]), reverse=True)
    return places[:number].astype(jnp.int32)


@jax.jit
def start(setup: Setup, deck: Array, licences: Array) -> Game:
    """Set up a game from its deal, and the places of its licences in the pool."""
    is_seated = setup["players"] > SEATS
    hands = cards_at(deck, setup["cards_each"] * SEATS[:, None] + EACH_SLOT)
    hands = jnp.where(is_seated[:, None] & (setup["hand_size"] > EACH_SLOT), hands, NO_CARD)
    starters = cards_at(deck, setup["cards_each"] * setup["players"] + EACH_ROW)
    rows = new_rows(jnp.where(setup["rows"] > EACH_ROW, starters, NO_CARD))
    game = Game(
        deck=deck.astype(jnp.int8),
        hands=sort_hands(hands),
        left=jnp.asarray(is_seated * setup["cards_each"], jnp.int32),
        rows=rows,
        reserve=jnp.int32(setup["reserve_size"]),
        face_down=setup["copies"] - copies_among(rows[:, 0]),
        licences={name: column[licences] for name, column in setup["pool"].items()},
        scores=jnp.zeros(MAX_PLAYERS, jnp.int32),
        holders=jnp.zeros((len(licences), MAX_PLAYERS), bool),
        figures=jnp.zeros(len(licences), jnp.int32),
        tallies=jnp.zeros((len(licences), MAX_PLAYERS), jnp.int32),
    )
    return begin_turn(game)


def cards_at(deck: Array, places: jax.typing.ArrayLike) -> Array:
    """Return the cards at some places of a deal. A place beyond its end gives the last card."""
    return jnp.take(deck, places, mode="clip").astype(jnp.int32)


def new_rows(starters: Array) -> Array:
    """Return (..., 4): rows that hold only their starters. NO_CARD makes a closed row."""
    return jnp.where(np.arange(CATCH - 1) == 0, starters[..., None], NO_CARD)


# Playing


@jax.jit
def act(setup: Setup, game: Game, action: Array) -> Game:
    """Take one action, legal or not, in a game that is not over."""
    is_legal = game.legal[action]
    game = select(is_legal, game, make_mistake(game))
    is_forced = game.mistakes == MAX_MISTAKES
    action = jnp.where(is_forced, jax.lax.argmax(game.legal, 0, jnp.int32), action)

    lays = is_forced | is_legal & (action != END_TURN)
    after_laying, must_stop = lay(setup, game, action)
    game = select(lays, after_laying, game)

    ends = is_forced | is_legal & ((action == END_TURN) | must_stop)
    return select(ends, end_turn(setup, game), game)


def make_mistake(game: Game) -> Game:
    """Hand the fiasco card to the seat on turn, which takes this turn's cards back and starts again."""
    is_mover = game.seat == SEATS
    game = game._replace(
        scores=game.scores + FIASCO_POINTS * ((game.fiasco == SEATS).astype(jnp.int32) - is_mover),
        fiasco=game.seat,
        mistakes=game.mistakes + 1,
        left=game.left + is_mover * count(game.is_laid),
        rows=game.rows_before,
        face_down=game.face_down_before,
    )
    return begin_turn(game)


def lay(setup: Setup, game: Game, action: Array) -> tuple[Game, Array]:
    """Lay a legal card. Return the game, and whether the turn is over: after a catch, or if no card may follow."""
    slot, row = jnp.divmod(action, ROWS)
    card = game.hands[game.seat, slot]
    cards = game.rows[row]
    catches = count(cards != NO_CARD) == setup["catch_size"] - 1
    game = select(catches, score_catch(setup, game, cards, card), game)

    starter = jnp.where(game.reserve > 0, cards_at(game.deck, setup["deal_size"] - game.reserve), NO_CARD)
    cards = jnp.where(catches, new_rows(starter), jnp.append(card, cards[:-1]))
    game = game._replace(
        rows=jnp.where((row == EACH_ROW)[:, None], cards, game.rows),
        face_down=game.face_down - copies_among(card) - catches * copies_among(starter),
        reserve=game.reserve - (catches & (game.reserve > 0)),
        left=game.left - (game.seat == SEATS),
        row=row,
        is_laid=game.is_laid | (slot == EACH_SLOT),
    )
    game = update_legal(game)
    return game, catches | ~game.legal[:END_TURN].any()


def score_catch(setup: Setup, game: Game, row: Array, card: Array) -> Game:
    """Give a row with its last card, and the licences that they win, to the seat on turn."""
    is_mover = game.seat == SEATS
    catch = split(row, card, jnp.bool_(True))
    won, figures = licences_won(game, row, card, catch)
    minus_cards = setup["catch_size"] - catch.plus_cards
    minus_points = catch.total - catch.plus_points
    gains = [jnp.int32(1), catch.plus_cards, minus_cards, catch.plus_points, minus_points]  # in the order of TALLIES
    game = game._replace(
        scores=game.scores + is_mover * catch.worth,
        figures=jnp.where(won, figures, game.figures),
        tallies=game.tallies + is_mover * pick(game.licences["measure"], gains)[:, None],
    )
    return hand_over(game, won, is_mover)


def end_turn(setup: Setup, game: Game) -> Game:
    """Refill the hand, and pass the turn to the next seat that has cards, or end the game with its final licences."""
    hand = hand_of(game, game.seat)
    pile = game.left[game.seat] - count(hand != NO_CARD)
    earlier_gaps = count(game.is_laid & np.tri(SLOTS, k=-1, dtype=bool))
    drawn = cards_at(game.deck, setup["cards_each"] * (game.seat + 1) - pile + earlier_gaps)
    hand = sort_hands(jnp.where(game.is_laid & (earlier_gaps < pile), drawn, hand))

    is_over = ~game.left.any()
    order = jnp.where(game.seat < SEATS, SEATS, SEATS + MAX_PLAYERS)  # the later seats first
    next_seat = jnp.where(game.left > 0, order, 2 * MAX_PLAYERS).min() % MAX_PLAYERS
    game = game._replace(
        hands=jnp.where((game.seat == SEATS)[:, None], hand, game.hands),
        seat=jnp.where(is_over, NOBODY, next_seat),
        mistakes=jnp.int32(0),
    )
    winners = leaders(setup, game.tallies * game.licences["direction"][:, None])
    return begin_turn(hand_over(game, is_over & (game.licences["kind"] == FINAL), winners))
