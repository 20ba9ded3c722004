"""What each licence is worth, and how it changes play."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import columns, mean_of, rate_of
from fatfish_agents.studies.common import deal, figure, in_every_seat, lines_of, markdown_table, sign, verdict
from fatfish_env import Games, Licence, Rules, make_agent
from fatfish_env.players.agent import ask
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import resolve_rules
from fatfish_env.utils.arrays import Array

CHANGES = ("chance that it is won, in %", "worth of a catch", "number of cards in a turn")


def play_unaware(agent: AgentLike, rules: Rules, deals: int, aware: Array) -> Games:
    """Play games in which only some seats know of the licences. `aware` is bool (deals * copies, players).

    The other seats are shown a twin game, with the same cards and moves but no licences.
    """
    player = make_agent(agent)
    rng = np.random.default_rng(0)
    games = deal(rules, deals, copies=len(aware) // deals)
    twins = deal(resolve_rules(rules, licences=()), deals, copies=len(aware) // deals)
    while (live := ~games.done).any():
        actions = np.zeros(len(games), int)
        knows = aware[np.arange(len(games)), games.current_player]
        for shown, chosen in ((games, live & knows), (twins, live & ~knows)):
            if chosen.any():
                actions[chosen] = ask(player, shown.view(where=chosen), rng)
        games.step(actions)
        twins.step(actions)
    return games


def licence_study(
    agent: AgentLike, players: int, licences: Iterable[Licence], deals: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Lay out each licence alone, and return a table of its worth and one of the `CHANGES` that it brings to play.

    Its worth: how often it is ``won``, the ``holder``'s margin, and the ``gain`` of one seat that plays for it while
    the others do not. The changes compare a table at which all know of it with one at which nobody does.
    """
    worths = []
    changes = []
    own = in_every_seat(deals, players)
    everyone = np.ones((2 * deals, players), bool)
    for licence in licences:
        rules = Rules(players, licences=[licence])
        aware = play_unaware(agent, rules, 2 * deals, everyone)
        unaware = play_unaware(agent, rules, 2 * deals, ~everyone)
        gains = play_unaware(agent, rules, deals, own).margins[own].reshape(deals, -1).mean(1)
        holds = aware.licence_holders[:, 0]
        won = holds.any(1)
        holder_margins = (aware.margins * holds)[won].sum(1) / holds[won].sum(1)
        holder = mean_of("holder", holder_margins) if won.sum() > 1 else columns("holder", np.nan, (np.nan, np.nan))
        name = {"licence": f"{licence.name} (+{licence.points})"}
        worths.append(name | rate_of("won", won) | mean_of("gain", gains) | holder)
        for change, difference in zip(CHANGES, _measures(aware) - _measures(unaware), strict=True):
            changes.append(name | {"of": change} | mean_of("change", difference))
    return pd.DataFrame(worths), pd.DataFrame(changes)


def catch_worth(games: Games) -> Array:
    """Return the mean worth of a catch in each finished game."""
    return np.asarray(games.catches().worth.mean(1))


def _measures(games: Games) -> Array:
    """Return the figures that `CHANGES` names, for each game."""
    cards_a_turn = games.rules.cards_each * games.rules.players / (games.history.turn.max(1) + 1)
    return np.stack([100 * games.licence_holders.any((1, 2)), catch_worth(games), cards_a_turn])


def worth_answer(worths: pd.DataFrame) -> str:
    """Tabulate what each licence is worth, beginning with the one that best repays playing for it."""
    return markdown_table(
        {
            "licence": entry["licence"],
            "won in": f"{entry['won']:.0%}",
            "its holder's margin": "" if np.isnan(entry["holder"]) else figure(entry, "holder"),
            "playing for it": verdict(entry, "gain", "pays", "costs", "not clear"),
            "points a game": figure(entry, "gain"),
        }
        for entry in lines_of(worths.sort_values("gain", ascending=False))
    )


def change_answer(changes: pd.DataFrame) -> str:
    """Tabulate the changes whose intervals exclude 0. The other cells stay empty."""
    entries = {licence: {"licence": licence} for licence in changes["licence"]}
    for entry in lines_of(changes):
        style = "+.0f" if entry["of"] == CHANGES[0] else "+.2f"
        entries[entry["licence"]][entry["of"]] = figure(entry, "change", style) if sign(entry, "change") else ""
    return markdown_table(entries.values())
