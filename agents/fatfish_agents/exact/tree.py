"""A game's tree in sequence form, found by letting the engine take every action.

A *sequence* is a seat's own decisions so far, and an *information set* is a sequence together with the view at the
seat's next decision. Forced moves are left out.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fatfish_agents.exact.views import Policy, view_keys
from fatfish_env import AgentError, Game, Games, View
from fatfish_env.actions import ACTIONS
from fatfish_env.rules import NOBODY
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory

_BYTES_A_NODE = 1500


class Level(NamedTuple):
    """Information sets that the walk met at the same step. None of them leads to another.

    Attributes:
        sequences: The numbers of the sequences that they begin: one for each legal action, set after set.
        parents: The sequence that leads to each set.
        starts: Where each set's sequences start among `sequences`.
        sizes: How many it has.
        keys: The key of its view.
        weights: The summed weight of its nodes.
    """

    sequences: slice
    parents: Array
    starts: Array
    sizes: Array
    keys: Array
    weights: Array


@dataclass
class Decisions:
    """All decisions of one seat. `count` is the number of its sequences, of which the first ones are the roots."""

    count: int
    levels: list[Level] = field(default_factory=list)

    def add(self, view: View, parents: Array, weights: Array) -> Array:
        """Add the information sets of some nodes, and return for each node the sequence of its first legal action."""
        keys = view_keys(view, view.fiasco, parents)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        distinct = view[firsts]
        sizes = distinct.action_mask().sum(1)
        starts, sequences = sizes.cumsum() - sizes, slice(self.count, self.count + int(sizes.sum()))
        self.levels.append(
            Level(sequences, parents[firsts], starts, sizes, view_keys(distinct), np.bincount(places, weights))
        )
        self.count = sequences.stop
        return np.asarray(sequences.start + starts[places])

    def best_values(self, payoffs: Array) -> Array:
        """Return what each sequence is worth under the best play after it, given the payoffs that end with each."""
        values = payoffs.copy()
        for level in reversed(self.levels):
            np.add.at(values, level.parents, np.maximum.reduceat(values[level.sequences], level.starts))
        return values


class Tree(NamedTuple):
    """The decisions of the free seats, and the game's ends.

    Attributes:
        decisions: Of each free seat.
        sequences: (ends, free seats): the last sequence of each.
        payoffs: For each end, its weight times the first free seat's share of the win.
    """

    decisions: list[Decisions]
    sequences: Array
    payoffs: Array

    def best_response(self) -> Array:
        """Return the weighted wins of the only free seat after each of its sequences, if it then plays its best."""
        (decisions,) = self.decisions
        return decisions.best_values(np.bincount(self.sequences[:, 0], self.payoffs, decisions.count))


def walk(games: Games, weights: Array, free: list[int], policy: Policy | None, roots: Array | None = None) -> Tree:
    """Play some games to every end, and return their tree.

    Args:
        games: All at the start of a turn. They are not changed.
        weights: The probability of each game.
        free: The seats that try every legal action.
        policy: Plays the other seats, which count as chance: their probabilities go into the weights.
        roots: For each game, the number of the sequence from which it goes on; by default all share sequence 0.
    """
    roots = np.zeros(len(games), np.int64) if roots is None else roots
    decisions = [Decisions(int(roots.max()) + 1) for _ in free]
    sequences, ends, payoffs = np.tile(roots[:, None], len(free)), [], []
    while len(games):
        seats, masks = games.current_player, games.action_mask()
        is_live = seats != NOBODY
        ends.append(sequences[~is_live])
        payoffs.append((weights * games.win_shares[:, free[0]])[~is_live])

        # Turns begin together in all games, so that all nodes of an information set are met at the same step.
        is_mid_turn = (games.laid > 0) | (games.mistakes > 0)
        moves = is_mid_turn if is_mid_turn.any() else is_live
        branches = np.where(moves[:, None], masks, np.outer(is_live, np.arange(ACTIONS) == 0)).astype(float)
        if policy is not None and (is_fixed := moves & ~np.isin(seats, free)).any():
            branches[is_fixed] = _with_one_mistake(policy(games.view(where=is_fixed)), games, is_fixed)
        parents, actions = branches.nonzero()
        fits_in_memory("the tree of this game", len(parents) * _BYTES_A_NODE)
        sizes = np.bincount(parents, minlength=len(games))
        nth_branch = np.arange(len(parents)) - (sizes.cumsum() - sizes)[parents]

        # After a mistake even a forced move counts, since its view may show who had the fiasco card then.
        decides = moves & ((sizes > 1) | (games.fiasco != NOBODY))
        for place, seat in enumerate(free):
            if (chosen := decides & (seats == seat)).any():
                view = games.view(where=chosen)
                sequences[chosen, place] = decisions[place].add(view, sequences[chosen, place], weights[chosen])
        sequences = sequences[parents] + nth_branch[:, None] * (seats[parents, None] == free)
        games, weights = games[parents], weights[parents] * branches[parents, actions]
        games.step(actions, where=moves[parents])
    return Tree(decisions, np.concatenate(ends), np.concatenate(payoffs))


def _with_one_mistake(probabilities: Array, games: Games, chosen: Array) -> Array:
    """Move the probability of all illegal actions to the first of them. Every mistake has the same effect."""
    masks = games.action_mask()[chosen]
    mistakes = (probabilities * ~masks).sum(1)
    if not mistakes.any():
        return probabilities
    if games.rules.illegal == "raise":
        position = Game.from_games(games, int(np.flatnonzero(chosen)[mistakes.argmax()])).to_text()
        raise AgentError(f"the agent makes a mistake, which these rules do not allow. Position: {position}")
    probabilities = probabilities * masks
    probabilities[np.arange(len(masks)), masks.argmin(1)] += mistakes
    return probabilities
