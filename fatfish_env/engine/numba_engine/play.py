"""A step: laying a card, catching, mistakes, the end of a turn and of the game."""

import numpy as np

from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import CARDS, NO_CARD
from fatfish_env.engine.compiler import Shortcut, inner, int8, int64, lean_kernel, uint8
from fatfish_env.engine.numba_engine.bits import lowest
from fatfish_env.engine.numba_engine.catches import catch_of, score_catch, score_final_licences
from fatfish_env.engine.numba_engine.chance import choose
from fatfish_env.engine.numba_engine.following import update_legal
from fatfish_env.engine.numba_engine.table import clear_row, extend_row, sort_hand, start_row
from fatfish_env.engine.state import LOG_BITS, MARGIN, POINTS_PER_REWARD, WIN, Struct
from fatfish_env.engine.threads import run_split
from fatfish_env.rules import (
    FIASCO_POINTS,
    MAX_MISTAKES,
    MAX_PLAYERS,
    NO_ROW,
    NOBODY,
    ROWS,
    SLOTS,
)
from fatfish_env.utils.arrays import Array

_ONLY_END = 1 << END_TURN
_ROWS = uint8(ROWS)


def step(states: Array, packed_rules: Array, log: Array, actions: Array, reward: int) -> Array:
    """Take and log one action in each live game, unless it is NO_ACTION, and return the rewards."""
    rewards = np.zeros((len(states), packed_rules["players"].item()), np.float32)
    if len(states) == 1:
        _step_one.call(states, log, actions, rewards, packed_rules, reward)
    else:
        run_split(_step, 8192, (states, log, actions, rewards), packed_rules, reward)
    return rewards


def play_out(states: Array, packed_rules: Array, log: Array, keys: Array) -> None:
    """Finish every game with uniformly chosen legal actions."""
    run_split(_play_out, 64, (states, log, keys), packed_rules)


@lean_kernel
def _step(states: Array, log: Array, actions: Array, rewards: Array, packed_rules: Array, reward: int) -> None:
    for index in range(len(states)):
        step_game(states[index], packed_rules[0], int64(actions[index]), log[index], rewards[index], reward)


_step_one = Shortcut(_step)


@lean_kernel
def _play_out(states: Array, log: Array, keys: Array, packed_rules: Array) -> None:
    for index in range(len(states)):
        game = states[index]
        while game.seat != NOBODY:
            action = choose(game.legal, keys[index], int64(game.steps))
            _write_log(game, log[index], action)
            act(game, packed_rules[0], action)


@inner
def step_game(game: Struct, rules: Struct, action: int, log: Array, rewards: Array, reward: int) -> None:
    """Take and log an action, unless it is NO_ACTION or the game is over. `rewards` must hold zeros."""
    if action != NO_ACTION and game.seat != NOBODY:
        before = _scores(game)
        _write_log(game, log, action)
        act(game, rules, action)
        if _scores(game) != before or game.seat == NOBODY:
            _write_rewards(game, rules, before, rewards, reward)


@inner
def _write_log(game: Struct, log: Array, action: int) -> None:
    place = np.uint16(game.steps >> 1)
    is_second = game.steps & 1
    log[place] = log[place] * is_second | action << (LOG_BITS * is_second)
    game.steps += 1


@inner
def act(game: Struct, rules: Struct, action: int) -> None:
    """Take one action, legal or not."""
    is_forced = False
    if not game.legal >> action & 1:
        make_mistake(game)
        if game.mistakes < MAX_MISTAKES:
            return
        action = lowest(game.legal)
        is_forced = True
    if action == END_TURN or lay(game, rules, action) or is_forced:
        end_turn(game, rules)


@inner
def lay(game: Struct, rules: Struct, action: int) -> bool:
    """Lay a legal card, and return whether that ends the turn."""
    seat = uint8(game.seat)
    slot = uint8(action) // _ROWS
    row = uint8(action) % _ROWS
    card = uint8(game.hands[seat, slot])
    game.hands[seat, slot] = NO_CARD
    game.left[seat] -= 1
    game.face_down[card] -= 1
    game.history[uint8(game.played)] = ((game.laid * MAX_PLAYERS + seat) * ROWS + row) * CARDS + card
    game.played += 1
    game.laid += 1
    game.row = row
    if game.length[row] == rules.catch_size - 1:
        catch(game, rules, int64(row), int8(card))
        return True
    extend_row(game, int64(row), int8(card))
    update_legal(game)
    return bool(game.legal == _ONLY_END)


@inner
def catch(game: Struct, rules: Struct, row: int, card: int) -> None:
    """Take a row with its last card. The reserve starts a new one, as long as it lasts."""
    score_catch(game, rules, catch_of(game.rows[row], card))
    clear_row(game, row)
    if game.reserve > 0:
        start_row(game, row, rules.deal_size - game.reserve)
        game.reserve -= 1


@inner
def make_mistake(game: Struct) -> None:
    """Hand the fiasco card to the seat on turn, and start its turn again."""
    if game.fiasco != NOBODY:
        game.scores[game.fiasco] += FIASCO_POINTS
    game.scores[game.seat] -= FIASCO_POINTS
    game.fiasco = game.seat
    game.mistakes += 1
    if game.laid > 0:
        take_back(game)
    update_legal(game)


@inner
def take_back(game: Struct) -> None:
    """Return this turn's cards to the hand, as if they had never been shown."""
    seat = int64(game.seat)
    row = int64(game.row)
    cards = catch_of(game.rows[row], game.rows[row, 0])
    length = game.length[row]
    sort_hand(game, seat)
    clear_row(game, row)
    for place in range(length):
        if place < length - game.laid:
            extend_row(game, row, cards[place])
        else:
            game.hands[seat, SLOTS - length + place] = cards[place]
            game.face_down[cards[place]] += 1
            game.played -= 1
            game.history[game.played] = 0
    sort_hand(game, seat)
    game.left[seat] += game.laid
    game.row = NO_ROW
    game.laid = 0


@inner
def end_turn(game: Struct, rules: Struct) -> None:
    """Refill the hand, and pass the turn to the next seat that has cards, or end the game."""
    seat = game.seat & 7  # which tells the compiler that it is not negative
    pile = game.left[seat] + game.laid - rules.hand_size
    for slot in range(SLOTS):
        card = game.hands[seat, slot]
        draws = (card == NO_CARD) & (pile > 0) & (slot < rules.hand_size)
        top = game.deck[uint8(rules.cards_each * (seat + 1) - pile)]
        game.hands[seat, slot] = top if draws else card
        pile -= draws
    sort_hand(game, seat)
    game.row = NO_ROW
    game.laid = 0
    game.mistakes = 0

    if game.played == rules.cards_each * rules.players:
        game.seat = NOBODY
        game.legal = _ONLY_END
        score_final_licences(game, rules)
        return
    while True:
        seat = seat + 1 if seat + 1 < rules.players else 0
        if game.left[seat] > 0:
            break
    game.seat = seat
    update_legal(game)


@inner
def margin(game: Struct, rules: Struct, seat: int) -> float:
    """Return a seat's score less the mean of the other seats' scores."""
    lead = 0
    for other in range(rules.players):
        lead += game.scores[seat] - game.scores[other]
    return float(lead / (rules.players - 1))


@inner
def win_share(game: Struct, rules: Struct, seat: int) -> float:
    """Return a seat's share of the win in a game that is over."""
    winners = 0
    for other in range(rules.players):
        if game.scores[other] > game.scores[seat]:
            return 0.0
        winners += game.scores[other] == game.scores[seat]
    return 1 / winners


@inner
def _scores(game: Struct) -> tuple[int, ...]:
    scores = game.scores
    return scores[0], scores[1], scores[2], scores[3], scores[4], scores[5]


@inner
def _write_rewards(game: Struct, rules: Struct, before: tuple[int, ...], rewards: Array, reward: int) -> None:
    """Write each seat's reward for a step, given the scores `before` it."""
    players = int64(rules.players)
    total = 0
    for seat in range(MAX_PLAYERS):  # A constant bound is unrolled; indexing a tuple by a variable would be a jump.
        total += game.scores[seat] - before[seat]
    for seat in range(MAX_PLAYERS):
        if seat < players and reward != WIN:
            change = game.scores[seat] - before[seat]
            lead, others = (players * change - total, players - 1) if reward == MARGIN else (change, 1)
            rewards[seat] = lead / (POINTS_PER_REWARD * others)
    if reward == WIN and game.seat == NOBODY:
        for seat in range(players):
            rewards[seat] = win_share(game, rules, seat) - 1 / players
