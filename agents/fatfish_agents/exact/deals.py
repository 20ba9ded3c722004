"""Every deal of a small game with its probability, and an estimate of a game's size."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from fatfish_env import ArgumentError, Games, Rules
from fatfish_env.cards import CARDS
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import fits_in_memory

MAX_ENDS = 10**9
"""The size of the largest game that is walked, which can take an hour."""
_ENDS_A_PART = 100_000
_TREE_BYTES_AN_END = 60
_SAMPLED_GAMES = 2048


class AllDeals:
    """The deals of a two-player game, in parts. A game that is too large is refused at once.

    A part holds all deals with certain first rows and licences. Every seat sees those, so no view occurs in two parts,
    and each part is a game of its own. Deals that differ only in the order of a first hand count as one.

    Args:
        rules: The rules.
        keeps_trees: Whether the trees of all parts must fit in memory together.
    """

    def __init__(self, rules: Rules, *, keeps_trees: bool) -> None:
        if rules.players != 2:
            raise ArgumentError(f"exact answers need 2 players, not {rules.players}: try the rules tiny or small")
        ends = estimated_ends(rules)
        size = f"this game has about {ends:.0e} ends"
        if ends > MAX_ENDS:
            raise ArgumentError(
                f"{size}, and exact answers stop at {MAX_ENDS:.0e}: "
                "try the rules tiny or small, or get a lower bound from exploit with the method search"
            )
        openings = _deal_on(rules, np.zeros((1, 0), np.int8), [False] * rules.rows)
        parts = min(math.ceil(ends / _licence_draws(rules) / _ENDS_A_PART), len(openings))
        self.rules, self._openings = rules, np.array_split(openings, parts)
        fits_in_memory(f"{size}, and its tree", int(_TREE_BYTES_AN_END * ends / (1 if keeps_trees else len(self))))

    def __len__(self) -> int:
        return len(self._openings) * _licence_draws(self.rules)

    def __iter__(self) -> Iterator[tuple[Games, Array]]:
        """Yield each part's games at their start, and the probability of each deal."""
        rules, own_cards = self.rules, self.rules.players * self.rules.cards_each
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
    return rules.players == 2 and estimated_ends(rules) <= MAX_ENDS


def card_counts(cards: Array) -> Array:
    """Return (lines, 30): how often each line of codes has each card. NO_CARD is left out."""
    cells = cards + (CARDS + 1) * np.arange(len(cards))[:, None]
    return np.bincount(cells.ravel(), minlength=(CARDS + 1) * len(cards)).reshape(-1, CARDS + 1)[:, :CARDS]


def estimated_ends(rules: Rules) -> float:
    """Return about how many ends the game has: its pairs of a deal and a legal line of play.

    This is Knuth's estimate: the mean, over random games, of one over the probability of the game that was played.
    """
    games, rng = Games(rules, _SAMPLED_GAMES, seed=0), np.random.default_rng(0)
    ends = _licence_draws(rules) / _deal_probabilities(rules, games.decks)
    while not games.done.all():
        masks = games.action_mask()
        ends *= masks.sum(1)
        games.step((rng.random(masks.shape) + masks).argmax(1))
    return float(ends.mean())


def _licence_draws(rules: Rules) -> int:
    """Return in how many ways the licences can come to lie. An agent sees their order, so that counts."""
    return math.perm(len(rules.licence_pool), rules.licences) if isinstance(rules.licences, int) else 1


def _deal_on(rules: Rules, dealt: Array, is_sorted: list[bool]) -> Array:
    """Return each way to add a card to each line for each flag. With a true flag it is not below the card before."""
    for keeps_order in is_sorted:
        fits = card_counts(dealt) < rules.card_copies
        if keeps_order:
            fits &= np.arange(CARDS) >= dealt[:, -1:]
        lines, cards = fits.nonzero()
        dealt = np.column_stack([dealt[lines], cards.astype(np.int8)])
    return dealt


def _deal_probabilities(rules: Rules, decks: Array) -> Array:
    """Return the probability of each deck, together with those that have its first hands in another order."""
    copies, probabilities = np.array(rules.card_copies), np.ones(len(decks))
    for place, cards in enumerate(decks.T):
        is_twin = decks[:, :place] == cards[:, None]
        probabilities *= (copies[cards] - is_twin.sum(1)) / (copies.sum() - place)
        seat, slot = divmod(place, rules.cards_each)
        if seat < rules.players and slot < rules.hand_size:
            probabilities *= (slot + 1) / (is_twin[:, place - slot :].sum(1) + 1)
    return probabilities
