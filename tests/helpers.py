"""Ways to set up and play games that many tests share."""

from collections import Counter
from pathlib import Path

import numpy as np

from fatfish_env import Card, Game, Licence, Rules

DATA = Path(__file__).parent / "data"
ENGINES = ("numpy", "numba")
CUSTOM = (
    Licence("reds", kind="roaming", measure="count", colour="red", at_least=2, points=7),
    Licence("blue_threes", kind="instant", measure="count", colour="B", value=3, at_least=1, points=3),
    Licence("best_catch", kind="roaming", measure="worth", record="highest", points=9),
    Licence("smallest", kind="roaming", measure="total", record="lowest", at_most=18, points=100),
    Licence("rich", kind="final", measure="plus_points", goes_to="most", points=4),
    Licence("lazy", kind="final", measure="catches", goes_to="fewest", points=6),
)
MANY_RULES = (
    Rules(2),
    Rules(3, licences=3),
    Rules(4, licences=CUSTOM),
    Rules(5, copies=(15, 0, 0, 1, 0, 20), licences=("one_kind", "modest")),
    Rules(6, licences=6),
    Rules(6, copies=(3,) * 6),
)
SMALL_RULES = (
    Rules.tiny(),
    Rules(
        3, colours=2, cards_each=7, hand_size=3, rows=2, catch_size=4, licences=("light_net", "one_kind", *CUSTOM[2:])
    ),
    Rules(6, colours=4, copies=(9, 0, 0, 0, 1, 6), cards_each=5, hand_size=1, rows=1, catch_size=3),
)


def some_actions(games, rng, mistakes=0.0):
    """Random legal actions, of which a share is replaced by any of the 13."""
    legal = (rng.random((len(games), 13)) * games.action_mask()).argmax(1)
    return np.where(rng.random(len(games)) < mistakes, rng.integers(13, size=len(games)), legal)


def midgame(rules):
    """A number of steps for `advance` that leaves games at all stages, some of them finished."""
    return 17 * rules.players * rules.cards_each // 12


def advance(games, rng, steps, mistakes=0.0):
    """Play each game on for a random number of steps up to `steps`, and return the batch."""
    stops = rng.integers(steps + 1, size=len(games))
    for step in range(steps):
        games.step(some_actions(games, rng, mistakes), where=step < stops)
    return games


def arranged(rows, *piles, reserve="", rules=None, **options):
    """A game with these three starters, whose seats' cards and reserve begin as given."""
    rules = rules or Rules(2)
    parts = [pile.split() for pile in (*piles, *[""] * (rules.players - len(piles)), rows, reserve)]
    box = Counter({str(Card(code)): rules.copies[code % 6] for code in range(30)})
    spare = (box - Counter(card for part in parts for card in part)).elements()
    sizes = [12] * rules.players + [3, 3 * (rules.players - 1)]
    deck = [card for part, size in zip(parts, sizes, strict=True) for card in _filled(part, size, spare)]
    return Game(rules, deck=deck, **options)


def _filled(cards, size, spare):
    return cards + [next(spare) for _ in range(size - len(cards))]


def action_for(game, card, row):
    """The action that lays a named card of the seat on turn."""
    return 3 * [str(each) for each in game.slots(game.current_player)].index(card) + row


def play_turn(game, cards, row):
    """Lay named cards on a row, and end the turn unless it has ended by itself."""
    for card in cards.split():
        action = action_for(game, card, row)
        assert action in game.legal_actions(), f"{card} may not go on row {row}"
        game.step(action)
    if 12 in game.legal_actions():
        game.step(12)
