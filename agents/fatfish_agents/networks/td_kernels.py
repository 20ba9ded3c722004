"""The network of `td`, compiled: valuing afterstates, choosing a turn, and self-play that yields TD(λ) targets.

A game's values are the same in any batch and thread. Only self-play reads a hidden card, as a label to learn from.
"""

from typing import NamedTuple

import numpy as np

from fatfish_agents.compiler import inner, kernel, lean_kernel
from fatfish_agents.inputs.afterstates import INPUT_COUNT, INPUTS, OUTLOOK, encode, summarise
from fatfish_agents.inputs.next_hand import CLUES_SHAPE, READING, add_reading_gradient, read_next_hand
from fatfish_agents.networks.player import MAX_WIDTH
from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import CARDS, COLOUR_OF, NO_COLOUR, SLOTS
from fatfish_env.engine.compiled import (
    MAX_TURNS,
    POINTS_PER_REWARD,
    STATE,
    TURN,
    Struct,
    act,
    add_weighted_rows,
    end_turn,
    engine_arrays,
    int64,
    is_on_turn,
    lay,
    list_turns,
    lowest,
    margin,
    mix,
    positive_bits,
    run_split,
    win_share,
)
from fatfish_env.public import PublicState
from fatfish_env.rules import MAX_PLAYERS, NOBODY
from fatfish_env.utils.arrays import Array

WIDTH_STEP = 64
"""The first layer is summed so many units at a time, and its width is a multiple of this."""
SECOND_WIDTH = 32
POINTS_PER_WIN = 70
"""A turn's utility is its chance of the win plus its final margin over this."""
WIN, MARGIN = range(2)
"""The network's outputs: the logit of the win, and the margin that is still to come, in tens of points."""
_SECOND_UNITS = np.arange(SECOND_WIDTH, dtype=np.uint16)
_ENDGAME_CARDS = 6

Actions = tuple[int, int, int, int]
"""The actions of a turn, padded with NO_ACTION."""


class Layers(NamedTuple):
    """The weights. The first two units of the second layer also go straight to the outputs."""

    log_likelihoods: Array  # of the hand reader
    first: Array  # (inputs, width)
    second: Array  # (width, SECOND_WIDTH)
    second_bias: Array
    heads: Array  # (SECOND_WIDTH, 2)


def layer_shapes(width: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of the `Layers`, by its name."""
    shapes = CLUES_SHAPE, (INPUT_COUNT, width), (width, SECOND_WIDTH), (SECOND_WIDTH,), (SECOND_WIDTH, 2)
    return dict(zip(Layers._fields, shapes, strict=True))


_ROOM = np.dtype(
    [
        ("hidden", "f4", (MAX_WIDTH,)),
        ("activations", "f4", (MAX_WIDTH,)),
        ("active_units", "u2", (MAX_WIDTH,)),
        ("second", "f4", (SECOND_WIDTH,)),
        ("outputs", "f4", (2,)),
        ("values", "f4", (MAX_TURNS, 2)),  # of the candidates
        ("outcomes", "i8", (MAX_TURNS,)),  # equal for candidates that leave the same table and hand
        ("turns", TURN, (MAX_TURNS,)),
        ("states", STATE, (2,)),
        ("reading", READING),
        ("outlook", OUTLOOK),
        ("inputs", INPUTS),
    ],
    align=True,
)
"""What one thread works in. A record does not keep its array alive, so a kernel takes it anew for each game."""


@inner
def _first_layer(first: Array, inputs: Struct, hidden: Array) -> None:
    for start in range(0, first.shape[1], WIDTH_STEP):
        for unit in range(WIDTH_STEP):
            hidden[np.uint64(start + unit)] = 0
        add_weighted_rows(hidden, start, first, WIDTH_STEP, inputs.places, inputs.weights, int64(inputs.count))


@inner
def _forward(layers: Layers, inputs: Struct, room: Struct) -> tuple[float, float]:
    hidden = room.hidden
    second = room.second
    _first_layer(layers.first, inputs, hidden)
    count = 0
    for start in range(0, len(layers.second), WIDTH_STEP):  # The ReLU leaves few units on, so only those are listed.
        waiting = positive_bits(hidden, start)
        while waiting:
            active = np.uint64(start + lowest(waiting))
            waiting &= waiting - 1
            room.active_units[np.uint64(count)] = active
            room.activations[np.uint64(count)] = hidden[active]
            count += 1
    for unit in range(SECOND_WIDTH):
        second[unit] = layers.second_bias[unit]
    add_weighted_rows(second, 0, layers.second, SECOND_WIDTH, room.active_units, room.activations, count)
    outputs = room.outputs
    outputs[WIN] = second[WIN]
    outputs[MARGIN] = second[MARGIN]
    for unit in range(SECOND_WIDTH):
        second[unit] = max(second[unit], np.float32(0))
    add_weighted_rows(outputs, 0, layers.heads, 2, _SECOND_UNITS, second, SECOND_WIDTH)
    return outputs[WIN], outputs[MARGIN]


@inner
def _actions(array: Array) -> Actions:
    return array[0], array[1], array[2], array[3]


@lean_kernel
def _read_next_seat(game: Struct, rules: Struct, layers: Layers, room: Struct) -> None:
    """Write into `room` what is expected of the next seat's hand, which no turn of the seat on turn changes."""
    read_next_hand(game, rules, layers.log_likelihoods, room.reading, room.states)
    summarise(room.reading, room.outlook)


@lean_kernel
def _value(game: Struct, rules: Struct, actions: Actions, layers: Layers, room: Struct) -> tuple[float, float]:
    """Return the chance of the win and the final margin after a turn. Its afterstate and inputs stay in `room`."""
    room.states[0] = game
    after = room.states[0]
    seat = int64(game.seat)
    after.reserve = 0  # so that a catch turns up no card
    for action in actions:
        if not NO_ACTION < action < END_TURN:
            break
        lay(after, rules, int64(action))
    after.reserve = game.reserve
    if after.played == rules.cards_each * rules.players:
        end_turn(after, rules)
        room.inputs.count = 0
        return win_share(after, rules, seat), margin(after, rules, seat)
    encode(after, rules, room.outlook, room.inputs)
    logit, to_come = _forward(layers, room.inputs, room)
    return 1 / (1 + np.exp(-logit)), margin(after, rules, seat) + POINTS_PER_REWARD * to_come


@lean_kernel
def _list_candidates(game: Struct, rules: Struct, room: Struct, prunes: bool | np.bool_) -> int:
    """Move one of each set of equivalent turns to the front of `room.turns`, and return how many those are.

    Pruning drops the turns that spend several cards without a catch, unless the game is about to end. They are
    hardly ever the best, and more than half of the work.
    """
    turns = room.turns
    hand = game.hands[game.seat]
    prunes &= rules.cards_each * rules.players - game.played + game.laid > _ENDGAME_CARDS
    twins = 0  # two bits for each slot: how many cards of the hand are lower than its own
    for slot in range(SLOTS):
        for other in range(SLOTS):
            twins += (hand[other] < hand[slot]) << 2 * slot
    first, stop = list_turns(game, rules, turns, prunes)  # The order of a catch's cards makes no difference.
    count = 0
    for index in range(first, stop):
        turn = turns[np.uint64(index)]
        lacks = rules.catch_size - turn.length
        if prunes and (lacks > 0) & (turn.count > 0) & (turn.count + game.laid > 1):
            continue
        laid = 0
        for slot in range(SLOTS):  # a count of three bits for each different card
            laid += (turn.slots >> slot & 1) << 3 * (twins >> 2 * slot & 3)
        end = COLOUR_OF[turn.cards[turn.length - 1]] if lacks else NO_COLOUR
        outcome = laid << 5 | end << 2 | turn.row
        is_new = True
        for earlier in range(count):
            is_new &= room.outcomes[earlier] != outcome
        room.outcomes[count] = outcome
        turns[count] = turn
        count += is_new
    return count


@inner
def _utility(values: Array, index: int) -> float:
    return float(values[index, WIN] + values[index, MARGIN] / POINTS_PER_WIN)


@inner
def _rate_candidates(game: Struct, rules: Struct, layers: Layers, room: Struct, count: int) -> int:
    """Write the candidates' values into `room.values`, and return the place of the best."""
    _read_next_seat(game, rules, layers, room)
    best = 0
    for index in range(count):
        actions = _actions(room.turns[index].actions)
        room.values[index, WIN], room.values[index, MARGIN] = _value(game, rules, actions, layers, room)
        if _utility(room.values, index) > _utility(room.values, best):
            best = index
    return best


@inner
def _is_legal_turn(game: Struct, rules: Struct, actions: Actions, room: Struct) -> bool:
    """Return whether the seat on turn may lay these cards and stop. Nothing else may be handed to `_value`."""
    if not is_on_turn(game):
        return False
    room.states[0] = game
    after = room.states[0]
    after.reserve = 0
    has_stopped = False
    for action in actions:
        if not NO_ACTION < action < END_TURN:
            has_stopped = True
        elif has_stopped or not after.legal >> action & 1:
            return False
        else:
            has_stopped = lay(after, rules, int64(action))
    return bool(after.laid > 0)


def choose(batch: PublicState, actions: Array, values: Array, layers: Layers, needs_values: bool) -> None:
    """Write the best turn of each seat on turn and its values, which are left out for a forced turn unless needed."""
    states, packed_rules = engine_arrays(batch)
    run_split(_choose, 32, (states, actions, values), packed_rules, layers, needs_values)


@kernel
def _choose(
    states: Array, actions: Array, values: Array, packed_rules: Array, layers: Layers, needs_values: bool
) -> None:
    rules = packed_rules[0]
    rooms = np.empty(1, _ROOM)
    for index in range(len(states)):
        game = states[index]
        room = rooms[0]
        if is_on_turn(game):
            count = _list_candidates(game, rules, room, np.bool_(True))
            best = 0
            if count > 1 or needs_values:
                best = _rate_candidates(game, rules, layers, room, count)
                values[index, WIN] = room.values[best, WIN]
                values[index, MARGIN] = room.values[best, MARGIN]
            for place in range(SLOTS):
                actions[index, place] = room.turns[best].actions[place]


def rate(batch: PublicState, games: Array, actions: Array, values: Array, layers: Layers) -> None:
    """Write the values of turns, each given by its game and its int8 actions. Those of illegal turns are left alone."""
    run_split(_rate, 256, (games, actions, values), *engine_arrays(batch), layers)


@kernel
def _rate(games: Array, actions: Array, values: Array, states: Array, packed_rules: Array, layers: Layers) -> None:
    rules = packed_rules[0]
    rooms = np.empty(1, _ROOM)
    last_read = -1
    for index in range(len(games)):
        game = states[games[index]]
        room = rooms[0]
        turn = _actions(actions[index])
        if _is_legal_turn(game, rules, turn, room):
            if games[index] != last_read:
                _read_next_seat(game, rules, layers, room)
                last_read = games[index]
            values[index, WIN], values[index, MARGIN] = _value(game, rules, turn, layers, room)


def read_hands(batch: PublicState, copies: Array, layers: Layers) -> None:
    """Write the copies of each card that each seat on turn expects in the next seat's hand."""
    _read_hands(*engine_arrays(batch), copies, layers)


@kernel
def _read_hands(states: Array, packed_rules: Array, copies: Array, layers: Layers) -> None:
    rooms = np.empty(1, _ROOM)
    for index in range(len(states)):
        room = rooms[0]
        if is_on_turn(states[index]):
            _read_next_seat(states[index], packed_rules[0], layers, room)
            for card in range(CARDS):
                copies[index, card] = room.reading.held * room.reading.chance[card]


@inner
def _uniform(key: np.uint64, counter: int) -> float:
    return float(((mix(key, counter) >> np.uint64(12)) + 0.5) / 2**52)


@inner
def _explore(values: Array, count: int, best: int, temperature: float, key: np.uint64) -> int:
    """Return a candidate from the softmax of the utilities, drawn by adding Gumbel noise."""
    chosen = best
    highest = -np.inf
    for index in range(count):
        advantage = (_utility(values, index) - _utility(values, best)) / max(temperature, 1e-12)
        if advantage > -8:
            noisy = advantage - np.log(-np.log(_uniform(key, index)))
            if noisy > highest:
                chosen = index
                highest = noisy
    return chosen


@kernel
def self_play(
    states: Array,
    keys: Array,
    packed_rules: Array,
    layers: Layers,
    temperature: float,
    random_share: float,
    trace: float,
    inputs: Array,
    targets: Array,
    reader_gradient: Array,
) -> tuple[int, int]:
    """Finish the games, and write each chosen afterstate's inputs with the outputs that it should have had.

    A target is the λ-return along the seat's own afterstates. It goes on from the best next turn, corrected by
    `trace` times the error of the turn that was chosen, so exploring does not lower it.

    Returns:
        How many afterstates were written, and how many steps were played.
    """
    rules = packed_rules[0]
    rooms = np.empty(1, _ROOM)
    longest = rules.cards_each * rules.players
    seats = np.empty(longest, np.int64)
    margins = np.empty(longest, np.float32)
    chosen_values = np.empty((longest, 2), np.float32)
    best_values = np.empty((longest, 2), np.float32)
    returns = np.empty((MAX_PLAYERS, 2), np.float32)
    written = steps = 0
    for index in range(len(states)):
        game = states[index]
        room = rooms[0]
        turns = 0
        while game.seat != NOBODY:
            key = mix(keys[index], turns)
            is_random = _uniform(key, MAX_TURNS) < random_share
            count = _list_candidates(game, rules, room, not is_random)
            best = _rate_candidates(game, rules, layers, room, count)
            chosen = _explore(room.values, count, best, 1e9 if is_random else temperature, key)
            reading = room.reading
            add_reading_gradient(reading, game.hands[reading.seat], reader_gradient)

            actions = _actions(room.turns[chosen].actions)
            _value(game, rules, actions, layers, room)
            inputs[written + turns] = room.inputs
            seats[turns] = game.seat
            margins[turns] = margin(room.states[0], rules, int64(game.seat))
            for output in range(2):
                chosen_values[turns, output] = room.values[chosen, output]
                best_values[turns, output] = room.values[best, output]
            for action in actions:
                if action != NO_ACTION:
                    act(game, rules, int64(action))
                    steps += 1
            turns += 1

        for seat in range(rules.players):
            returns[seat, WIN] = win_share(game, rules, seat)
            returns[seat, MARGIN] = margin(game, rules, seat)
        for turn in range(turns - 1, -1, -1):
            seat = seats[turn]
            targets[written + turn, WIN] = returns[seat, WIN]
            targets[written + turn, MARGIN] = (returns[seat, MARGIN] - margins[turn]) / POINTS_PER_REWARD
            for output in range(2):
                error = returns[seat, output] - chosen_values[turn, output]
                returns[seat, output] = best_values[turn, output] + trace * error
        written += turns - 1  # The last turn's value is exact, and needs no learning.
    return written, steps


@kernel
def first_layer(inputs: Array, hidden: Array, first: Array) -> None:
    """Write the first layer's sums for some afterstates."""
    for index in range(len(inputs)):
        _first_layer(first, inputs[index], hidden[index])


@kernel
def add_first_gradient(inputs: Array, hidden_gradient: Array, gradient: Array) -> None:
    """Add the gradient of the first layer's weights, given that of its sums."""
    for index in range(len(inputs)):
        on = inputs[index]
        for nth in range(on.count):
            place = on.places[nth]
            weight = on.weights[nth]
            for unit in range(gradient.shape[1]):
                gradient[place, unit] += weight * hidden_gradient[index, unit]
