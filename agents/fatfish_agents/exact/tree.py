"""A small game's deals, and its tree in sequence form, found by letting the engine take every action.

A *sequence* is a seat's own decisions so far, and an *information set* is a sequence together with the view at the
seat's next decision. Forced moves are left out. A *terminal history* is a deal together with a legal line of play.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from fatfish_env import AgentError, ArgumentError, Game, Games, Rules, View
from fatfish_env.actions import ACTIONS
from fatfish_env.cards import CARDS, count_copies
from fatfish_env.rules import NOBODY, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import mix
from fatfish_env.utils.checks import fits_in_memory

MAX_HISTORIES = 10**9
"""The most terminal histories that a game may have. Walking so many can take an hour."""
_HISTORIES_PER_PART = 100_000
_BYTES_PER_HISTORY = 60
_BYTES_PER_NODE = 1500
_SAMPLED_GAMES = 2048

Policy = Callable[[View], Array]
"""A function from the views of seats on turn to (games, 13): the probability of each action."""


class AllDeals:
    """The deals of a two-player game, in parts. A game that is too large is refused at once.

    A part holds all deals with certain first rows and licences. Every seat sees those, so no view occurs in two parts,
    and each part is a game of its own. Deals that differ only in the order of a first hand count as one.

    Args:
        keeps_trees: Whether the trees of all parts must fit in memory together.
    """

    def __init__(self, rules: Rules, *, keeps_trees: bool) -> None:
        if rules.players != 2:
            raise ArgumentError(f"exact answers need 2 players, not {rules.players}: try the rules tiny or small")
        histories = estimated_histories(rules)
        size = f"this game has about {histories:.0e} terminal histories"
        if histories > MAX_HISTORIES:
            raise ArgumentError(
                f"{size}, and exact answers stop at {MAX_HISTORIES:.0e}: "
                "try the rules tiny or small, or get a lower bound from exploit with the method search"
            )
        openings = _deal_on(rules, np.zeros((1, 0), np.int8), [False] * rules.rows)
        parts = min(math.ceil(histories / _licence_draws(rules) / _HISTORIES_PER_PART), len(openings))
        self.rules = rules
        self._openings = np.array_split(openings, parts)
        held_at_once = histories if keeps_trees else histories / len(self)
        fits_in_memory(f"{size}, and its tree", int(_BYTES_PER_HISTORY * held_at_once))

    def __len__(self) -> int:
        return len(self._openings) * _licence_draws(self.rules)

    def __iter__(self) -> Iterator[tuple[Games, Array]]:
        """Yield each part's games at their start, and the probability of each deal."""
        rules = self.rules
        own_cards = rules.players * rules.cards_each
        is_sorted = [0 < place < rules.hand_size for place in range(rules.cards_each)] * rules.players
        for openings in self._openings:
            starters, cards, reserve = np.split(
                _deal_on(rules, openings, is_sorted + [False] * rules.reserve_size),
                [rules.rows, rules.rows + own_cards],
                axis=1,
            )
            decks = np.hstack([cards, starters, reserve])
            probabilities = _deal_probabilities(rules, decks) / _licence_draws(rules)
            is_drawn = isinstance(rules.licences, int)
            for licences in permutations(rules.licence_pool, rules.licence_count) if is_drawn else [None]:
                yield Games.from_decks(rules, decks, licences=licences, seed=0), probabilities


def is_solvable(rules: Rules) -> bool:
    """Return whether a game is one for exact answers."""
    return rules.players == 2 and estimated_histories(rules) <= MAX_HISTORIES


def is_same_game(rules: Rules, other: Rules) -> bool:
    """Return whether two sets of rules differ at most in what a mistake leads to."""
    return rules == other or resolve_rules(rules, illegal=other.illegal) == other


def estimated_histories(rules: Rules) -> float:
    """Return about how many terminal histories the game has.

    This is Knuth's estimate: the mean, over random games, of one over the probability of the game that was played.
    """
    games = Games(rules, _SAMPLED_GAMES, seed=0)
    rng = np.random.default_rng(0)
    estimates = _licence_draws(rules) / _deal_probabilities(rules, games.decks)
    while not games.done.all():
        masks = games.action_mask()
        estimates *= masks.sum(1)
        games.step((rng.random(masks.shape) + masks).argmax(1))
    return float(estimates.mean())


def _licence_draws(rules: Rules) -> int:
    """Return in how many ways the licences can come to lie. An agent sees their order, so that counts."""
    return math.perm(len(rules.licence_pool), rules.licences) if isinstance(rules.licences, int) else 1


def _deal_on(rules: Rules, dealt: Array, is_sorted: list[bool]) -> Array:
    """Extend partial deals in every way by one card for each flag. A true flag keeps it from being below the last."""
    for keeps_order in is_sorted:
        fits = count_copies(dealt) < rules.card_copies
        if keeps_order:
            fits &= np.arange(CARDS) >= dealt[:, -1:]
        deals, cards = fits.nonzero()
        dealt = np.column_stack([dealt[deals], cards.astype(np.int8)])
    return dealt


def _deal_probabilities(rules: Rules, decks: Array) -> Array:
    """Return the probability of each deck, together with those that have its first hands in another order."""
    copies = np.array(rules.card_copies)
    probabilities = np.ones(len(decks))
    for place, cards in enumerate(decks.T):
        is_twin = decks[:, :place] == cards[:, None]
        probabilities *= (copies[cards] - is_twin.sum(1)) / (copies.sum() - place)
        seat, slot = divmod(place, rules.cards_each)
        if seat < rules.players and slot < rules.hand_size:
            probabilities *= (slot + 1) / (is_twin[:, place - slot :].sum(1) + 1)
    return probabilities


def view_keys(view: View, *more: Array) -> Array:
    """Return a 64-bit hash of all that each seat on turn knows, mistakes apart, and of any further columns.

    Saved equilibria hold these keys, so they must not change.
    """
    tokens = view.history_tokens(view.rules.deal_size)[0].reshape(len(view), -1).view(np.uint64)
    others = np.column_stack([view.hand, view.laid, view.licences, *more]).view(np.uint64)
    factors = _factors(tokens.shape[1] + others.shape[1])
    return np.asarray(tokens @ factors[: tokens.shape[1]] + others @ factors[tokens.shape[1] :])


@cache
def _factors(count: int) -> Array:
    return mix(np.zeros(1, np.uint64), np.arange(count))


def fiasco_stamps(view: View) -> Array:
    """Return the seat's cards left where the fiasco card has been taken, and else 0.

    The highest stamp of a game dates its first mistake: something that a seat may remember, and its view does not show.
    """
    cards_left = view.cards_left[np.arange(len(view)), view.seat]
    return np.where(view.fiasco == NOBODY, 0, cards_left).astype(np.uint8)


class Level(NamedTuple):
    """Information sets that the walk met at the same step. None of them leads to another.

    Attributes:
        sequences: The numbers of the sequences that they begin: one for each legal action, set after set.
        parents: The sequence that leads to each set.
        starts: Where each set's sequences start among `sequences`.
        sizes: How many it has.
        keys: The key of its view.
        weights: The summed weight of its nodes.
        fiasco_stamps: The `fiasco_stamps` of its view.
    """

    sequences: slice
    parents: Array
    starts: Array
    sizes: Array
    keys: Array
    weights: Array
    fiasco_stamps: Array


@dataclass
class Decisions:
    """All decisions of one seat. `count` is the number of its sequences, of which the first is the empty one."""

    count: int = 1
    levels: list[Level] = field(default_factory=list)

    def add(self, view: View, parents: Array, weights: Array) -> Array:
        """Add the information sets of some nodes, and return for each node the sequence of its first legal action."""
        keys = view_keys(view, view.fiasco, parents)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        distinct = view[firsts]
        sizes = distinct.action_mask().sum(1)
        starts = sizes.cumsum() - sizes
        sequences = slice(self.count, self.count + int(sizes.sum()))
        totals = np.bincount(places, weights)
        stamps = fiasco_stamps(distinct)
        self.levels.append(Level(sequences, parents[firsts], starts, sizes, view_keys(distinct), totals, stamps))
        self.count = sequences.stop
        return np.asarray(sequences.start + starts[places])

    def best_values(self, payoffs: Array) -> Array:
        """Return what each sequence is worth under the best play after it, given the payoffs that end with each."""
        values = payoffs.copy()
        for level in reversed(self.levels):
            np.add.at(values, level.parents, np.maximum.reduceat(values[level.sequences], level.starts))
        return values


class Tree(NamedTuple):
    """The decisions of the free seats, and the game's terminal histories.

    Attributes:
        sequences: (histories, free seats): each free seat's last sequence in each history.
        payoffs: For each history, its weight times the first free seat's share of the win.
    """

    decisions: list[Decisions]
    sequences: Array
    payoffs: Array


def walk(games: Games, weights: Array, free: list[int], policies: Mapping[Policy, float]) -> Tree:
    """Play some games in every possible way, and return their tree.

    Args:
        games: All at their start. They are not changed.
        weights: The probability of each game.
        free: The seats that try every legal action.
        policies: Play any other seat, which counts as chance: its probabilities go into the weights. Each policy has
            the probability with which it is drawn, unseen, for the whole game.
    """
    reach = np.outer(weights, list(policies.values()) or 1.0)  # (nodes, policies): how likely each gets to each node
    decisions = [Decisions() for _ in free]
    sequences = np.zeros((len(games), len(free)), np.int64)
    last_sequences = []
    payoffs = []
    while len(games):
        seats = games.current_player
        is_live = seats != NOBODY
        weights = reach.sum(1)
        last_sequences.append(sequences[~is_live])
        payoffs.append((weights * games.win_shares[:, free[0]])[~is_live])

        # Turns begin together in all games, so that all nodes of an information set are met at the same step.
        is_mid_turn = (games.laid > 0) | (games.mistakes > 0)
        moves = is_mid_turn if is_mid_turn.any() else is_live
        is_fixed = moves & ~np.isin(seats, free)
        one_branch = np.outer(is_live, np.arange(ACTIONS) == 0)  # for the games that wait
        is_branch = np.where(moves[:, None], games.action_mask(), one_branch)
        chances = _action_chances(list(policies), games, np.flatnonzero(is_fixed), reach)
        is_branch[is_fixed] = is_possible = chances.any(2)
        parents, actions = is_branch.nonzero()
        fits_in_memory("the tree of this game", len(parents) * _BYTES_PER_NODE)
        sizes = np.bincount(parents, minlength=len(games))
        nth_branch = np.arange(len(parents)) - (sizes.cumsum() - sizes)[parents]

        # After a mistake even a forced move counts, since its view may show who had the fiasco card then.
        decides = moves & ((sizes > 1) | (games.fiasco != NOBODY))
        for place, seat in enumerate(free):
            if (chosen := decides & (seats == seat)).any():
                view = games.view(where=chosen)
                sequences[chosen, place] = decisions[place].add(view, sequences[chosen, place], weights[chosen])
        sequences = sequences[parents] + nth_branch[:, None] * (seats[parents, None] == free)
        reach = reach[parents]
        reach[is_fixed[parents]] *= chances[is_possible]
        games = games[parents]
        games.step(actions, where=moves[parents])
    return Tree(decisions, np.concatenate(last_sequences), np.concatenate(payoffs))


def _action_chances(policies: list[Policy], games: Games, nodes: Array, reach: Array) -> Array:
    """Return (nodes, 13, policies): the probability of each action. A policy is asked only where it can get."""
    chances = np.zeros((len(nodes), ACTIONS, reach.shape[1]))
    for place, policy in enumerate(policies):
        is_reached = reach[nodes, place] > 0
        if len(asked := nodes[is_reached]):
            chances[is_reached, :, place] = _with_one_mistake(policy(games.view(where=asked)), games, asked)
    return chances


def _with_one_mistake(probabilities: Array, games: Games, chosen: Array) -> Array:
    """Move the probability of all illegal actions to the first of them. Every mistake has the same effect."""
    masks = games.action_mask()[chosen]
    mistakes = (probabilities * ~masks).sum(1)
    if not mistakes.any():
        return probabilities
    if games.rules.illegal == "raise":
        position = Game.from_games(games, int(chosen[mistakes.argmax()])).to_text()
        raise AgentError(f"the agent makes a mistake, which these rules do not allow. Position: {position}")
    probabilities = probabilities * masks
    probabilities[np.arange(len(masks)), masks.argmin(1)] += mistakes
    return probabilities
