"""From a `Situation` to views that agents can play on. Only this module of the analysis knows the engine's arrays.

A situation does not say how it came about, and need not be one that legal play reaches. So a past is made up: a real
deal, whose cards the engine's own `lay` puts on the rows without asking whether they follow colour.
"""

import numpy as np

from fatfish_agents.analysis.situation import Situation
from fatfish_env import NO_CARD, Games, View
from fatfish_env.cards import CARDS, COLOURS
from fatfish_env.engine.numpy_engine.following import update_legal
from fatfish_env.engine.numpy_engine.play import lay
from fatfish_env.rules import CATCH, DEALT_PER_PLAYER, NO_ROW, OWN_CARDS, ROWS, SLOTS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys


def stage(situation: Situation, count: int, rng: np.random.Generator) -> View:
    """Return seat 0's view of some games in this situation. They differ in the caught cards that were not named."""
    rules, held = situation.rules, situation.holders
    decks, past = _make_up_past(situation, count, rng)
    games = Games.from_decks(rules, decks, licences=situation.licences, seed=0)
    (states, packed_rules), every = games._engine_arrays(), np.arange(count)
    for seat, row, place in past:
        states["seat"], states["hands"][:, seat, 0] = seat, decks[:, place]
        lay(states, packed_rules[0], every, np.full(count, row))
        states["row"], states["laid"] = NO_ROW, 0

    states["seat"] = 0
    states["hands"][:, 0] = [card.code for card in situation.hand] + [NO_CARD] * (SLOTS - len(situation.hand))
    states["scores"][:, : rules.players] = situation.scores
    for place, licence in enumerate(situation.licences):
        holder, figure = held.get(licence.name, (None, 0))
        states["holders"][:, place], states["figure"][:, place] = 0 if holder is None else 1 << holder, figure
    update_legal(states, every)
    return games.view(0)


def _make_up_past(situation: Situation, count: int, rng: np.random.Generator) -> tuple[Array, list[tuple[int, ...]]]:
    """Return the deals, and for each card laid so far its seat, its row and its place in the deal."""
    players, rows = situation.rules.players, situation.rows
    closed = [row for row in range(ROWS) if not rows[row]]
    caught_rows = [n % ROWS for n in range(situation.catches - len(closed))] + closed
    seats = iter(_who_laid(situation))
    next_own = [OWN_CARDS * seat for seat in range(players)]
    starters = iter(range(OWN_CARDS * players, DEALT_PER_PLAYER * players))
    lying = [[next(starters)] for _ in range(ROWS)]
    caught: list[int] = []
    past: list[tuple[int, ...]] = []
    tails = [row for row in range(ROWS) for _ in rows[row][1:]]
    for row in [*np.repeat(np.array(caught_rows, int), CATCH - 1).tolist(), *tails]:
        seat = next(seats)
        past.append((seat, row, next_own[seat]))
        lying[row].append(next_own[seat])
        next_own[seat] += 1
        if len(lying[row]) == CATCH:
            caught += lying[row]
            starter = next(starters, None)
            lying[row] = [] if starter is None else [starter]

    shown = [place for row in lying for place in row] + [next_own[0] + n for n in range(len(situation.hand))]
    codes = np.array([card.code for cards in (*rows, situation.hand, situation.seen) for card in cards])
    spare = np.tile(situation.rules.copies, len(COLOURS)) - np.bincount(codes, minlength=CARDS)
    cards = np.hstack([np.tile(codes, (count, 1)), _shuffled(np.repeat(np.arange(CARDS), spare), count, rng)])
    hidden = np.setdiff1d(np.arange(DEALT_PER_PLAYER * players), shown + caught)
    places = np.hstack(
        [np.tile(shown, (count, 1)), _shuffled(np.array(caught, int), count, rng), np.tile(hidden, (count, 1))]
    )
    return np.take_along_axis(cards, places.argsort(1), 1), past


def _who_laid(situation: Situation) -> list[int]:
    """Return the seat that laid each card, such that the catches are shared out evenly."""
    laid = [OWN_CARDS - left for left in situation.left]
    in_rounds = [seat for nth in range(OWN_CARDS) for seat, count in enumerate(laid) if nth < count]
    catchers, seats = in_rounds[: situation.catches], in_rounds[situation.catches :]
    for nth, catcher in enumerate(catchers, 1):
        seats.insert((CATCH - 1) * nth - 1, catcher)
    return seats


def _shuffled(items: Array, count: int, rng: np.random.Generator) -> Array:
    return np.asarray(items[draw_keys(rng, count * len(items)).reshape(count, len(items)).argsort(1)])
