"""Rules of thumb that a person can follow at the table, and a player that follows them to the letter."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of, rate_of
from fatfish_agents.studies.common import bullets, duel, figure, lines_of, sign, verdict
from fatfish_agents.studies.habits import has_no_pile
from fatfish_env import Rules, View
from fatfish_env.cards import COLOUR_OF, VALUE_OF
from fatfish_env.players.registry import AgentLike
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_keys

PRICE = 2
RULES_OF_THUMB = {
    "price": f"A card costs {PRICE} points: take the catch that beats the price of its cards by most, or else none",
    "spoil": "When you do not catch, spoil a row with a colour that already lies in it",
    "variety": "When you do not catch, keep many colours: lay one that you hold twice",
    "low": "When you do not catch, give away your lowest card",
}
"""Where several say which card to lay, the earlier one decides and the later ones break ties."""
TEMPTING = {"hoard": f"Hold cards back to finish last: once your pile is empty, a card costs {2 * PRICE} points"}
"""Tested like the rules of thumb, but not one of them."""
_ALL = "all but hoard"


@dataclass(frozen=True)
class ThumbPlayer:
    """A beginner who takes the best catch worth more than 0, or else lays one card at random, but for some `rules`."""

    rules: Collection[str] = tuple(RULES_OF_THUMB)
    name: str = "rules of thumb"

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view, in all of which the seat must be on turn."""
        turns = view.turns()
        card = turns.cards[np.arange(len(turns)), turns.length - 1]
        in_row, in_hand = (
            (COLOUR_OF[cards] == COLOUR_OF[card, None]).sum(1) for cards in (turns.cards, view.hand[turns.game])
        )
        dislikes = {"spoil": 100 * (in_row < 2), "variety": 10 * (in_hand < 2), "low": VALUE_OF[card]}
        hoards = has_no_pile(view)[turns.game] & ("hoard" in self.rules)
        price = np.where(hoards, 2 * PRICE, PRICE * ("price" in self.rules))
        chance = draw_keys(rng, len(turns)) / 2.0**65
        quiet = -1e6 * turns.count - sum(dislikes[rule] for rule in self.rules if rule in dislikes) - chance
        gain = turns.worth - price * turns.count - chance
        values = np.where(turns.catches, gain + np.where(gain > 0, 1e8, -1e8), quiet)
        return np.asarray(turns.actions[turns.best(values), 0])


def thumb_tests(opponent: AgentLike, tables: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Return what each rule gains on the same deals: for the beginner alone, and on top of the other rules."""
    return pd.DataFrame(
        {"players": rules.players, **line} for rules in tables for line in _tests(opponent, rules, deals)
    )


def _tests(opponent: AgentLike, rules: Rules, deals: int) -> Iterator[dict[str, object]]:
    @cache
    def played(followed: frozenset[str]) -> tuple[Array, Array]:
        return duel(ThumbPlayer(followed), opponent, rules, deals)

    none, every = frozenset[str](), frozenset(RULES_OF_THUMB)
    for rule in RULES_OF_THUMB | TEMPTING:
        for test, others in (("alone", none), ("on top of the others", every - {rule})):
            yield {"rule": rule, "test": test, **mean_of("gain", played(others | {rule})[0] - played(others)[0])}
    wins = rate_of("win_rate", played(every)[1]) | rate_of("beginner", played(none)[1])
    yield {"rule": _ALL, "test": "alone", **mean_of("gain", played(every)[0] - played(none)[0]), **wins}


def thumb_answer(tests: pd.DataFrame) -> str:
    """Say which rules hold, and what all together bring."""
    sentences = []
    for rule, words in (RULES_OF_THUMB | TEMPTING).items():
        own = tests[tests["rule"] == rule]
        alone, on_top = lines_of(own[own["test"] == "alone"]), lines_of(own[own["test"] != "alone"])
        signs = {sign(line, "gain") for line in alone}
        hurts = any(sign(line, "gain") < 0 for line in alone + on_top)
        judged = "Holds" if signs == {1} and not hurts else "Holds only in part" if 1 in signs else "Not borne out"
        details = "; ".join(
            f"with {line['players']} players {figure(line, 'gain')}, and on top of the others it"
            f" {verdict(extra, 'gain', 'helps', 'hurts', 'adds nothing clear')}"
            for line, extra in zip(alone, on_top, strict=True)
        )
        sentences.append(f"**{words}.** {judged}. Points gained: {details}.")
    totals = (
        f"With {line['players']} players, the first {len(RULES_OF_THUMB)} together take the beginner from"
        f" {line['beginner']:.0%} of the wins to {figure(line, 'win_rate', '.0%')};"
        f" par is {1 / line['players']:.0%}."
        for line in lines_of(tests[tests["rule"] == _ALL])
    )
    return f"{bullets(sentences)}\n\n{' '.join(totals)}"
