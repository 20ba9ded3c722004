"""How far the findings move with the assumed deck."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of, rate_of
from fatfish_agents.studies.common import bullets, deal, duel, lines_of, listed, play, sign
from fatfish_agents.studies.licences import catch_worth
from fatfish_agents.studies.thumb import ThumbPlayer
from fatfish_env import Rules
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import DEFAULT_COPIES, MAX_LICENCES

DECKS = {
    "assumed": DEFAULT_COPIES,
    "more 1s and 6s": (4, 3, 3, 3, 3, 4),
    "more 3s and 4s": (1, 3, 6, 6, 3, 1),
    "more low cards": (5, 4, 4, 3, 2, 2),
    "more high cards": (2, 2, 3, 4, 4, 5),
}
"""The copies of each value in a colour. All have the published 100 cards."""


def deck_findings(agent: AgentLike, players: int, decks: Mapping[str, Sequence[int]], deals: int) -> pd.DataFrame:
    """Measure four findings, all in points, again with each deck."""
    lines = []
    for name, copies in decks.items():
        rules = Rules(players, copies=copies)
        games = play(deal(rules, deals * 2 * players), [agent])
        thumbs, beginner = (duel(player, agent, rules, deals)[0] for player in (ThumbPlayer(), ThumbPlayer(())))
        findings = {
            "worth of a catch": catch_worth(games),
            "first seat's margin": games.margins[:, 0],
            "margin over greedy": duel(agent, "greedy", rules, deals)[0],
            "gain from rules of thumb": thumbs - beginner,
        }
        lines += [{"deck": name, "finding": finding, **mean_of("points", each)} for finding, each in findings.items()]
    return pd.DataFrame(lines)


def deck_licences(agent: AgentLike, players: int, decks: Mapping[str, Sequence[int]], deals: int) -> pd.DataFrame:
    """Return how often each licence for a catch is won with each deck, in games with six drawn at random."""
    lines = []
    for name, copies in decks.items():
        games = play(deal(Rules(players, copies=copies, licences=MAX_LICENCES), deals), [agent])
        won, places = np.asarray(games.licence_holders.any(2)), games.licences
        for place in np.unique(places):
            if (licence := games.rules.licence_pool[place]).kind != "final":
                lines.append({"deck": name, "licence": licence.name, **rate_of("won", won[places == place])})
    return pd.DataFrame(lines)


def deck_answer(findings: pd.DataFrame, licences: pd.DataFrame) -> str:
    """Say which findings stand with every deck."""
    sentences = []
    for finding, part in findings.groupby("finding", sort=False):
        signs = {sign(line, "points") for line in lines_of(part)}
        lowest, *_, highest = lines_of(part.sort_values("points"))
        stands = (
            "changes its sign" if signs >= {1, -1}
            else "is not clearly different from 0 with any deck" if signs == {0}
            else "is clearly different from 0 with only some decks" if 0 in signs
            else "keeps its sign with every deck"
        )  # fmt: skip
        moves = (
            "more than chance explains"
            if lowest["points_high"] < highest["points_low"]
            else "no more than chance may bring"
        )
        sentences.append(
            f"The **{finding}** {stands}. It runs from {lowest['points']:+.1f} ({lowest['deck']}) to"
            f" {highest['points']:+.1f} ({highest['deck']}), which is {moves}."
        )
    spans = licences.groupby("licence").agg(
        least=("won", "min"), most=("won", "max"), floor=("won_low", "max"), ceiling=("won_high", "min")
    )
    moved = lines_of(spans[spans["floor"] > spans["ceiling"]].reset_index())
    ranges = listed(f"`{line['licence']}` ({line['least']:.0%} to {line['most']:.0%})" for line in moved)
    return bullets([*sentences, f"The licences whose chance of being won clearly depends on the deck: {ranges}."])
