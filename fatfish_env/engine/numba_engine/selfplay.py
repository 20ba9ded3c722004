"""Stepping and observing in one pass, so that each game is fetched from memory once."""

from typing import Any

import numpy as np

from fatfish_env.actions import NO_ACTION
from fatfish_env.engine.compiler import Shortcut, int64, lean_kernel, uint8
from fatfish_env.engine.numba_engine.chance import choose
from fatfish_env.engine.numba_engine.dealing import BLANK, set_up, shuffle_deal
from fatfish_env.engine.numba_engine.following import write_mask
from fatfish_env.engine.numba_engine.observation import write_observation
from fatfish_env.engine.numba_engine.play import act, step_game
from fatfish_env.engine.numba_engine.vectors import CACHE_LINE, prefetch
from fatfish_env.engine.state import MAX_BOX, Deals, Outputs
from fatfish_env.engine.threads import run_split
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array

_BLOCK = 64
"""So many games are stepped, and then observed while the processor's first cache still holds them."""
_PREFETCH_DISTANCE = 2
"""The memory of an observation is fetched so many games before it is written."""
_GAMES_PER_THREAD = 1024


def advance(
    states: Array, packed_rules: Array, log: Array, actions: Array, reward: int, deals: Deals, out: Outputs
) -> None:
    """Step, start the next episode of each finished game, and describe it all for the seats on turn."""
    key, deal_ids, episodes = deals
    run_split(
        _advance_part, _GAMES_PER_THREAD, (states, log, actions, deal_ids, episodes, *out), packed_rules, reward, key
    )


def _advance_part(*arguments: Any) -> None:
    _advance_shortcut.call(*arguments, BLANK, np.empty(MAX_BOX, np.int8))  # Each thread shuffles in a pool of its own.


@lean_kernel
def _advance(
    states: Array,
    log: Array,
    actions: Array,
    deal_ids: Array,
    episodes: Array,
    observations: Array,
    masks: Array,
    seats: Array,
    rewards: Array,
    done: Array,
    final_scores: Array,
    legal: Array,
    packed_rules: Array,
    reward: int,
    key: np.uint64,
    blank: Array,
    pool: Array,
) -> None:
    rules = packed_rules[0]
    for place in range(rewards.size):
        rewards.flat[place] = final_scores.flat[place] = 0
    for first in range(0, len(states), _BLOCK):
        block = range(np.uint64(first), np.uint64(min(first + _BLOCK, len(states))))
        for index in block:
            game = states[index]
            step_game(game, rules, int64(actions[index]), log[index], rewards[index], reward)
            done[index] = game.seat == NOBODY
            if game.seat == NOBODY:
                for seat in range(rules.players):
                    final_scores[index, seat] = game.scores[seat]
                episodes[index] += 1
                states[index] = blank[0]
                shuffle_deal(game.deck, game.licences, rules, key, deal_ids[index], int64(episodes[index]), pool)
                set_up(game, rules)
        for index in block:
            game = states[index]
            out = observations[index]
            for offset in range(_PREFETCH_DISTANCE * out.nbytes, (_PREFETCH_DISTANCE + 1) * out.nbytes, CACHE_LINE):
                prefetch(out, offset)
            seats[index] = game.seat
            legal[index] = game.legal
            write_mask(masks[index], game)
            write_observation(out, game, rules, int64(uint8(game.seat)))


_advance_shortcut = Shortcut(_advance)


def observe_replay(states: Array, packed_rules: Array, actions: Array, starts: Array, out: Array) -> None:
    """Play each game's actions, and observe the seat on turn before each."""
    run_split(_observe_replay, 64, (states, actions, starts), out, packed_rules)


@lean_kernel
def _observe_replay(states: Array, actions: Array, starts: Array, observations: Array, packed_rules: Array) -> None:
    for index in range(len(states)):
        game = states[index]
        for number in range(actions.shape[1]):
            if actions[index, number] != NO_ACTION:
                out = observations[starts[index] + number]
                for offset in range(_PREFETCH_DISTANCE * out.nbytes, (_PREFETCH_DISTANCE + 1) * out.nbytes, CACHE_LINE):
                    prefetch(out, offset)
                write_observation(out, game, packed_rules[0], int64(uint8(game.seat)))
                act(game, packed_rules[0], int64(actions[index, number]))


def random_actions(legal: Array, key: np.uint64) -> Array:
    """Return one uniformly chosen action from each set of bits."""
    actions = np.empty(len(legal), np.int64)
    _random_actions(legal, key, actions)
    return actions


@lean_kernel
def _random_actions(legal: Array, key: np.uint64, actions: Array) -> None:
    for index in range(len(legal)):
        actions[index] = choose(legal[index], key, index)
