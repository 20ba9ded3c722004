"""A step: laying a card, catching, mistakes, the end of a turn and of the game."""

import numpy as np

from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.numpy_engine.catches import score_catch, score_final_licences
from fatfish_env.engine.numpy_engine.following import action_mask, update_legal
from fatfish_env.engine.numpy_engine.lines import batch_last, get_lines, set_lines
from fatfish_env.engine.numpy_engine.table import clear_row, extend_row, sort_hands, start_row
from fatfish_env.engine.state import LOG_BITS, MARGIN, POINTS_PER_REWARD, SCORE, Struct, take
from fatfish_env.rules import (
    CATCH,
    FIASCO_POINTS,
    MAX_MISTAKES,
    MAX_PLAYERS,
    NO_ROW,
    NOBODY,
    ROWS,
    SLOTS,
    margins,
)
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose

_ONLY_END = 1 << END_TURN


def step(states: Array, packed_rules: Array, log: Array, actions: Array, reward: int) -> Array:
    """Take and log one action in each live game, unless it is NO_ACTION, and return the rewards."""
    rules = packed_rules[0]
    before = states["scores"][:, : rules["players"]].T.copy()
    acts = (actions != NO_ACTION) & (states["seat"] != NOBODY)
    games = np.flatnonzero(acts)
    taken = actions[games]
    steps = states["steps"][games]
    places = games * log.shape[1] + (steps >> 1)
    is_second = (steps & 1).astype(np.uint8)
    log.put(places, log.take(places) * is_second | taken.view(np.uint8) << (LOG_BITS * is_second))
    states["steps"][games] = steps + 1
    act(states, rules, games, taken)
    return rewards(states, rules, before, acts, reward)


def play_out(states: Array, packed_rules: Array, log: Array, keys: Array) -> None:
    """Finish every game with uniformly chosen legal actions."""
    while (live := states["seat"] != NOBODY).any():
        actions = np.where(live, choose(action_mask(states), keys, states["steps"]), NO_ACTION)
        step(states, packed_rules, log, actions.astype(np.int8), SCORE)


def act(states: Array, rules: Struct, games: Array, actions: Array) -> None:
    """Take one action, legal or not, in each of these games."""
    is_legal = states["legal"][games] >> actions & 1 == 1
    lays = is_legal & (actions != END_TURN)
    ends = is_legal & (actions == END_TURN)
    if not is_legal.all():
        make_mistake(states, games[~is_legal])
        forced = states["mistakes"][games] == MAX_MISTAKES
        actions = np.where(forced, action_mask(states)[games].argmax(1), actions)
        lays |= forced
        ends |= forced
    laying = np.flatnonzero(lays)
    ends[laying] |= lay(states, rules, games[laying], actions[laying])
    end_turn(states, rules, games.compress(ends))


def lay(states: Array, rules: Struct, games: Array, actions: Array) -> Array:
    """Lay a legal card in each of these games, and return where that ends the turn."""
    seats, laid, played = (states[field][games].astype(np.intp) for field in ("seat", "laid", "played"))
    slots = (actions // ROWS).astype(np.intp)
    rows = actions - ROWS * slots
    cards = states["hands"][games, seats, slots]
    states["hands"][games, seats, slots] = NO_CARD
    states["left"][games, seats] -= 1
    states["face_down"][games, cards] -= 1
    states["history"][games, played] = ((laid * MAX_PLAYERS + seats) * ROWS + rows) * CARDS + cards
    states["played"][games] = played + 1
    states["laid"][games] = laid + 1
    states["row"][games] = rows

    ends = states["length"][games, rows] == rules["catch_size"] - 1
    catches = np.flatnonzero(ends)
    stays = np.flatnonzero(~ends)
    catch(states, rules, games[catches], rows[catches], cards[catches])
    games = games[stays]
    extend_row(states, games, rows[stays], cards[stays])
    ends[stays] = update_legal(states, games) == _ONLY_END
    return np.asarray(ends)


def catch(states: Array, rules: Struct, games: Array, rows: Array, cards: Array) -> None:
    """Take a row with its last card. The reserve starts a new one, as long as it lasts."""
    score_catch(states, rules, games, np.column_stack([get_lines(states["rows"], games, rows), cards]))
    clear_row(states, games, rows)
    restarts = states["reserve"][games] > 0
    games = games[restarts]
    rows = rows[restarts]
    start_row(states, games, rows, rules["deal_size"] - states["reserve"][games])
    states["reserve"][games] -= 1


def make_mistake(states: Array, games: Array) -> None:
    """Hand the fiasco card to the seats on turn, and start their turns again."""
    seats = states["seat"][games]
    holders = states["fiasco"][games]
    states["scores"][games, holders] += FIASCO_POINTS * (holders != NOBODY)
    states["scores"][games, seats] -= FIASCO_POINTS
    states["fiasco"][games] = seats
    states["mistakes"][games] += 1
    take_back(states, games[states["laid"][games] > 0])
    update_legal(states, games)


def take_back(states: Array, games: Array) -> None:
    """Return this turn's cards to the hand, as if they had never been shown."""
    seats = states["seat"][games]
    rows = states["row"][games]
    laid = states["laid"][games]
    cards = states["rows"][games, rows]
    length = states["length"][games, rows]
    hands = sort_hands(states["hands"][games, seats])
    clear_row(states, games, rows)
    for place in range(CATCH - 1):
        stays = place < length - laid
        extend_row(states, games[stays], rows[stays], cards[stays, place])
        returns = ~stays & (place < length)
        back = games[returns]
        hands[returns, SLOTS - length[returns] + place] = cards[returns, place]
        states["face_down"][back, cards[returns, place]] += 1
        states["played"][back] -= 1
        states["history"][back, states["played"][back]] = 0
    states["hands"][games, seats] = sort_hands(hands)
    states["left"][games, seats] += laid
    states["row"][games] = NO_ROW
    states["laid"][games] = 0


def end_turn(states: Array, rules: Struct, games: Array) -> None:
    """Refill the hand, and pass the turn to the next seat that has cards, or end the game."""
    seats = states["seat"][games].astype(np.intp)
    hands = batch_last(get_lines(states["hands"], games, seats))
    gaps = hands == NO_CARD
    pile = states["left"][games, seats] - (SLOTS - gaps.sum(0, dtype=np.int8))
    for slot in range(rules["hand_size"]):
        top = states["deck"][games, rules["cards_each"] * (seats + 1) - pile]
        draws = gaps[slot] & (pile > 0)
        hands[slot] += draws * (top - NO_CARD)
        pile -= draws
    set_lines(states["hands"], (games, seats), sort_hands(hands.T))
    states["row"][games] = NO_ROW
    states["laid"][games] = 0
    states["mistakes"][games] = 0

    is_over = states["played"][games] == rules["cards_each"] * rules["players"]
    waiting = games[~is_over]
    seats = seats[~is_over]
    while len(waiting):
        seats = (seats + 1) * (seats + 1 < rules["players"])
        states["seat"][waiting] = seats
        is_out = states["left"][waiting, seats] == 0
        waiting = waiting[is_out]
        seats = seats[is_out]
    update_legal(states, games[~is_over])

    over = games[is_over]
    states["seat"][over] = NOBODY
    states["legal"][over] = _ONLY_END
    if rules["licence_count"]:
        score_final_licences(states, rules, over)


def win_shares(states: Array, players: int) -> Array:
    """Return (games, players): each seat's share of the win; zeros while a game lasts."""
    scores = states["scores"][:, :players].T.copy()
    wins = scores == scores.max(0)
    return np.ascontiguousarray((wins * ((states["seat"] == NOBODY) / wins.sum(0))).T)


def rewards(states: Array, rules: Struct, before: Array, acted: Array, reward: int) -> Array:
    """Return (games, players): the rewards for a step, given the scores `before` it (players, games)."""
    players = int(rules["players"])
    change = states["scores"][:, :players].T.copy() - before
    if reward == SCORE:
        paid = change / POINTS_PER_REWARD
    elif reward == MARGIN:
        paid = margins(change.T).T / POINTS_PER_REWARD
    else:
        paid = np.zeros(change.shape)
        ended = np.flatnonzero(acted & (states["seat"] == NOBODY))
        paid[:, ended] = win_shares(take(states, ended), players).T - 1 / players
    return np.ascontiguousarray(paid.T, np.float32)
