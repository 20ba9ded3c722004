"""Rules of thumb that a person can follow at the table, and a player that follows them to the letter."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of, rate_of
from fatfish_agents.studies.common import duel, figure, lines_of, markdown_table, side_by_side
from fatfish_agents.studies.habits import has_no_pile
from fatfish_env import Rules, View
from fatfish_env.cards import COLOUR_OF, VALUE_OF
from fatfish_env.players.registry import AgentLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys

PRICE = 4
RULES_OF_THUMB = {
    "price": f"Take {PRICE} points off a catch's worth for each card after the first; catch only if something is left",
    "finish": f"Add {PRICE} points to a catch that uses up your last cards",
    "spoil": "Lay a colour that already lies in the row",
    "variety": "Lay a colour that you hold twice",
    "low": "Lay your lowest card",
}
"""The first two rules choose a catch. Without one, the others choose a card, and later rules only break ties."""
TEMPTING = {"hoard": f"Hold cards back to finish last: once your pile is empty, each card costs {PRICE} points more"}
"""This rule is tested like the rules of thumb, but is not one of them."""
_ALL = "all but hoard"
_ON_TOP = "on top of the others"


@dataclass(frozen=True)
class ThumbPlayer:
    """This beginner takes the best catch worth more than 0, or else lays one card at random, but for some `rules`."""

    rules: Collection[str] = tuple(RULES_OF_THUMB)
    name: str = "rules of thumb"

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        turns = view.turns()
        card = turns.cards[np.arange(len(turns)), turns.length - 1]
        colour = COLOUR_OF[card, None]
        cards_left = view.cards_left[turns.game, view.seat[turns.game]]
        cards_spent = turns.count + view.laid[turns.game]
        costs = {
            "price": PRICE * (cards_spent - 1),
            "finish": -PRICE * (turns.count == cards_left),
            "hoard": PRICE * cards_spent * has_no_pile(view)[turns.game],
        }
        dislikes = {
            "spoil": 100 * ((COLOUR_OF[turns.cards] == colour).sum(1) < 2),
            "variety": 10 * ((COLOUR_OF[view.hand[turns.game]] == colour).sum(1) < 2),
            "low": VALUE_OF[card],
        }
        tie_break = draw_keys(rng, len(turns)) / 2.0**65
        gain = turns.worth - sum(costs.get(rule, 0) for rule in self.rules) - tie_break
        dislike = 1e6 * turns.count + sum(dislikes.get(rule, 0) for rule in self.rules) + tie_break
        return view.best_actions(turns, np.where(turns.catches, gain + np.where(gain > 0, 1e8, -1e8), -dislike))


def thumb_tests(opponent: AgentLike, rules: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Return what each rule gains on the same deals: for the beginner alone, and on top of the other rules."""
    return pd.DataFrame({"players": each.players, **entry} for each in rules for entry in _tests(opponent, each, deals))


def _tests(opponent: AgentLike, rules: Rules, deals: int) -> Iterator[dict[str, object]]:
    @cache
    def played(followed: frozenset[str]) -> tuple[Array, Array]:
        return duel(ThumbPlayer(followed), opponent, rules, deals)

    def gain(followed: frozenset[str], before: frozenset[str]) -> dict[str, float]:
        return mean_of("gain", played(followed)[0] - played(before)[0])

    none = frozenset[str]()
    every = frozenset(RULES_OF_THUMB)
    for rule in RULES_OF_THUMB | TEMPTING:
        yield {"rule": rule, "test": "alone", **gain(frozenset([rule]), none)}
        yield {"rule": rule, "test": _ON_TOP, **gain(every | {rule}, every - {rule})}
    wins = rate_of("win_rate", played(every)[1]) | rate_of("beginner", played(none)[1])
    yield {"rule": _ALL, "test": "alone", **gain(every, none), **wins}


def thumb_answer(tests: pd.DataFrame) -> str:
    """Tabulate the points that each rule adds to the others, and what all together bring."""
    on_top = tests[tests["test"] == _ON_TOP]
    worded = on_top.assign(rule=on_top["rule"].map(RULES_OF_THUMB | TEMPTING))
    totals = (
        {
            "players": entry["players"],
            "points gained": figure(entry, "gain"),
            "wins without the rules": figure(entry, "beginner", ".0%"),
            "wins with them": figure(entry, "win_rate", ".0%"),
        }
        for entry in lines_of(tests[tests["rule"] == _ALL])
    )
    return f"{side_by_side(worded, ['rule'], 'players', 'gain')}\n{markdown_table(totals)}"
