"""Stepping and observing together: a step of self-play, and a replay of whole games."""

import numpy as np

from fatfish_env.actions import NO_ACTION
from fatfish_env.engine.numpy_engine.dealing import shuffle, start
from fatfish_env.engine.numpy_engine.following import action_mask
from fatfish_env.engine.numpy_engine.observation import write_observations
from fatfish_env.engine.numpy_engine.play import act, step
from fatfish_env.engine.state import MASKS, Deals, Outputs, take
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose


def advance(
    states: Array, packed_rules: Array, log: Array, actions: Array, reward: int, deals: Deals, out: Outputs
) -> None:
    """Step, start the next episode of each finished game, and describe it all for the seats on turn."""
    out.rewards[:] = step(states, packed_rules, log, actions, reward)
    out.done[:] = states["seat"] == NOBODY
    out.final_scores[:] = 0
    if len(over := np.flatnonzero(out.done)):
        key, deal_ids, episodes = deals
        out.final_scores[over] = states["scores"][over, : packed_rules[0]["players"]]
        episodes[over] += 1
        start(states, packed_rules, over, *shuffle(packed_rules, key, deal_ids[over], episodes[over]))
    out.seat[:] = states["seat"]
    out.legal[:] = states["legal"]
    out.action_mask[:] = action_mask(states)
    write_observations(out.observation, states, packed_rules, states["seat"].copy())


def observe_replay(states: Array, packed_rules: Array, actions: Array, starts: Array, out: Array) -> None:
    """Play each game's actions, and observe the seat on turn before each."""
    for number, taken in enumerate(actions.T):
        games = np.flatnonzero(taken != NO_ACTION)
        acting = take(states, games)
        seen = np.empty((len(games), out.shape[1]), np.float32)
        write_observations(seen, acting, packed_rules, acting["seat"].copy())
        out[starts[games] + number] = seen
        act(states, packed_rules[0], games, taken[games])


def random_actions(legal: Array, key: np.uint64) -> Array:
    """Return one uniformly chosen action from each set of bits."""
    return choose(MASKS.take(legal, axis=0), np.array([key]), np.arange(len(legal)))
