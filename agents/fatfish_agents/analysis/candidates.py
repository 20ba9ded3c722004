"""The turns that the responder tries."""

from typing import NamedTuple

import numpy as np

from fatfish_agents.exact.tree import ask_once
from fatfish_agents.networks.player import NetworkAgent
from fatfish_env import View
from fatfish_env.actions import NO_ACTION
from fatfish_env.cards import COLOUR_OF
from fatfish_env.utils.arrays import Array

_SHORTLIST, _UNGUIDED_SHORTLIST = 10, 24
_LEAST_PROBABILITY = 1e-6
"""A turn that the network finds less likely than this is not tried."""


class Candidates(NamedTuple):
    """Some turns of each game, likeliest first.

    Attributes:
        actions: (games, turns, 4), padded with NO_ACTION.
        log_probabilities: (games, turns), by the network. Minus infinity marks an unused place.
    """

    actions: Array
    log_probabilities: Array


def shortlist(view: View, network: NetworkAgent | None, rng: np.random.Generator) -> Candidates:
    """Return the turns that the network finds likeliest, or without one the shortest.

    Turns that leave the same cards in the row, with the same colour at its end, count as one.
    """
    turns, size = view.turns(), _UNGUIDED_SHORTLIST
    probabilities = np.ones(len(turns))
    if network is not None:
        games, size = view.sample(rng)[turns.game], _SHORTLIST  # Any sample will do: a turn shows no new card.
        for actions in turns.actions.T:
            if (goes_on := (actions != NO_ACTION) & (probabilities > _LEAST_PROBABILITY)).any():
                policy = ask_once(lambda view: network.evaluate(view)[0], games.view(where=goes_on))
                probabilities[goes_on] *= policy[np.arange(len(policy)), actions[goes_on]]
                games.step(actions, where=goes_on)
    ends = np.where(turns.catches, -1, COLOUR_OF[turns.cards[np.arange(len(turns)), turns.length - 1]])
    results = np.column_stack([turns.game, turns.row, ends, np.sort(turns.cards, axis=1)])
    _, firsts, twins = np.unique(results, axis=0, return_index=True, return_inverse=True)
    summed = np.bincount(twins.ravel(), probabilities)
    order = np.lexsort((firsts, -summed, turns.game[firsts]))
    owners = turns.game[firsts[order]]
    ranks = np.arange(len(order)) - np.searchsorted(owners, owners)
    is_kept = (ranks < size) & (summed[order] > _LEAST_PROBABILITY)
    kept, places = order[is_kept], (owners[is_kept], ranks[is_kept])
    chosen, log_probabilities = np.zeros((len(view), size), int), np.full((len(view), size), -np.inf)
    chosen[places], log_probabilities[places] = firsts[kept], np.log(summed[kept])
    return Candidates(turns.actions[chosen], log_probabilities)
