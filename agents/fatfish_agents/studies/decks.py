"""How far the findings move with the assumed deck."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of, rate_of
from fatfish_agents.studies.common import deal, duel, lines_of, markdown_table, play, sign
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
"""Each deck gives the copies of the values 1 to 6 in a colour. All have the published 100 cards."""


def deck_findings(agent: AgentLike, players: int, decks: Mapping[str, Sequence[int]], deals: int) -> pd.DataFrame:
    """Measure four findings, all in points, again with each deck."""
    entries = []
    for name, copies in decks.items():
        rules = Rules(players, copies=copies)
        games = play(deal(rules, deals * 2 * players), [agent])
        taught, _ = duel(ThumbPlayer(), agent, rules, deals)
        beginner, _ = duel(ThumbPlayer(()), agent, rules, deals)
        findings = {
            "worth of a catch": catch_worth(games),
            "first seat's margin": games.margins[:, 0],
            "margin over greedy": duel(agent, "greedy", rules, deals)[0],
            "gain from rules of thumb": taught - beginner,
        }
        for finding, points in findings.items():
            entries.append({"deck": name, "finding": finding, **mean_of("points", points)})
    return pd.DataFrame(entries)


def deck_licences(agent: AgentLike, players: int, decks: Mapping[str, Sequence[int]], deals: int) -> pd.DataFrame:
    """Return how often each licence for a catch is won with each deck, in games with six drawn at random."""
    entries = []
    for name, copies in decks.items():
        games = play(deal(Rules(players, copies=copies, licences=MAX_LICENCES), deals), [agent])
        won = np.asarray(games.licence_holders.any(2))
        for place in np.unique(games.licences):
            if (licence := games.rules.licence_pool[place]).kind != "final":
                entries.append({"deck": name, "licence": licence.name, **rate_of("won", won[games.licences == place])})
    return pd.DataFrame(entries)


def deck_answer(findings: pd.DataFrame, licences: pd.DataFrame) -> str:
    """Tabulate which findings stand with every deck, and how far the licences' chances move."""
    signs = []
    for finding, decks in findings.groupby("finding", sort=False):
        found = {sign(entry, "points") for entry in lines_of(decks)}
        stands = "yes" if found in ({1}, {-1}) else "no" if found >= {1, -1} else "not clear"
        signs.append({"finding": finding, "keeps its sign": stands, **_extremes(decks, "points", "+.1f")})
    chances = [{"licence": name, **_extremes(decks, "won", ".0%")} for name, decks in licences.groupby("licence")]
    return f"{markdown_table(signs)}\nHow often a licence is won:\n\n{markdown_table(chances)}"


def _extremes(decks: pd.DataFrame, value: str, style: str) -> dict[str, str]:
    ranked = lines_of(decks.sort_values(value))
    ends = {"lowest": ranked[0], "highest": ranked[-1]}
    is_clear = ranked[0][f"{value}_high"] < ranked[-1][f"{value}_low"]
    cells = {name: f"{entry[value]:{style}} ({entry['deck']})" for name, entry in ends.items()}
    return cells | {"clearly differ": "yes" if is_clear else "no"}
