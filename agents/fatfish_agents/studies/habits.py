"""How an agent plays: what it is seen to do, and what it loses when it is made to do otherwise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of
from fatfish_agents.analysis.tables import Tables, tables
from fatfish_agents.studies.common import by_game, deal, duel, lines_of, markdown_table, play, side_by_side
from fatfish_env import Agent, Rules, View, make_agent
from fatfish_env.actions import END_TURN
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import SLOTS
from fatfish_env.utils.arrays import Array

POOR = 6
"""A catch worth no more than this is poor."""


def watch(agent: AgentLike, rules: Iterable[Rules], deals: int) -> Tables:
    """Return the tables of games that one agent plays in all seats."""
    return tables(record for each in rules for record in play(deal(each, deals), [agent]).records())


def catch_rates(turns: pd.DataFrame) -> pd.DataFrame:
    """Return how often a catch is made when it could be avoided, by the best worth on offer and the stage.

    The stage says whether the seat still has a pile, and whether the reserve still starts new rows.
    """
    free = turns[turns["best_catch"].notna() & ~turns["must_catch"]]
    free = free.assign(
        worth_on_offer=free["best_catch"].clip(-4, 22) // 2 * 2,
        pile=np.where(free["cards_left"] > SLOTS, "has cards", "is empty"),
        reserve=np.where(free["reserve"] > 0, "has cards", "is empty"),
    )
    rates = by_game(free, ["players", "pile", "reserve", "worth_on_offer"], "caught", least=30)
    return rates.assign(stage="pile " + rates["pile"] + ", reserve " + rates["reserve"])


def catch_threshold(curve: pd.DataFrame) -> float | None:
    """Return the lowest worth from which most catches are clearly taken, given the `catch_rates` of one stage.

    The intervals of that bin and the next must lie above one half, and no later bin's rate below it.
    """
    is_clear = curve["caught_low"] > 0.5
    stays_above = curve["caught"][::-1].cummin()[::-1] >= 0.5
    worths = curve.loc[is_clear & is_clear.shift(-1, fill_value=False) & stays_above, "worth_on_offer"]
    return float(worths.min()) if len(worths) else None


def catch_answer(rates: pd.DataFrame, turns: pd.DataFrame) -> str:
    """Tabulate from which worth on most catches are taken, and how the poor ones come about."""
    thresholds = []
    for (players, pile, reserve), curve in rates.groupby(["players", "pile", "reserve"]):
        worth = catch_threshold(curve)
        stage = {"players": players, "its pile": pile, "the reserve": reserve}
        thresholds.append(stage | {"takes most catches from a worth of": "not clear" if worth is None else int(worth)})
    catches = turns[turns["caught"]]
    poor = catches[catches["worth"] <= POOR]
    shares = {
        f"catches worth {POOR} or less": poor.groupby("players").size() / catches.groupby("players").size(),
        "of those, forced": poor.groupby("players")["must_catch"].mean(),
        "of those, with one card": (poor["count"] == 1).groupby(poor["players"]).mean(),
    }
    percentages = pd.DataFrame(shares).map("{:.0%}".format).reset_index()
    return f"{markdown_table(thresholds)}\n{markdown_table(lines_of(percentages))}"


def cards_laid(turns: pd.DataFrame) -> pd.DataFrame:
    """Return the share of turns that lay one to four cards, for turns that catch and those that do not."""
    full = turns[turns["cards_left"] >= SLOTS]
    full = full.assign(kind=np.where(full["caught"], "with a catch", "without a catch"))
    counted = pd.concat(full.assign(cards_laid=n, share=full["count"] == n) for n in range(1, SLOTS + 1))
    return by_game(counted, ["players", "kind", "cards_laid"], "share")


def cards_answer(shares: pd.DataFrame, turns: pd.DataFrame) -> str:
    """Tabulate how many cards turns lay, and the mean worth of a catch by the cards spent on it."""
    catches = turns[turns["caught"]].rename(columns={"count": "cards_spent"})
    worths = by_game(catches, ["players", "cards_spent"], "worth")
    return (
        f"Share of the turns:\n\n{side_by_side(shares, ['kind', 'cards_laid'], 'players', 'share', '.1%')}\n"
        f"Mean worth of a catch:\n\n{side_by_side(worths, ['cards_spent'], 'players', 'worth', '.1f')}"
    )


def finishing(games: pd.DataFrame) -> pd.DataFrame:
    """Return the margin of the seats that run out of cards first, second and so on."""
    ranked = games.assign(out_of_cards=games["finish_order"].astype(int) + 1)
    return by_game(ranked, ["players", "out_of_cards"], "margin")


def finishing_answer(order: pd.DataFrame) -> str:
    """Tabulate the margin of the last seat to run out of cards."""
    last = order[order["out_of_cards"] == order["players"]]
    return side_by_side(last.assign(margin_of="whoever lays the last card"), ["margin_of"], "players", "margin")


Order = Callable[[View, Array], Array]
"""An order changes the actions that an agent wants, in games where it is on turn, into those that it must take."""


@dataclass(frozen=True)
class Overruled:
    """This agent plays as another does, except where an order changes its action."""

    agent: Agent
    order: Order

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return the agent's actions, as the order changes them."""
        return self.order(view, self.agent.act(view, rng))


def take_every_gain(view: View, wanted: Array) -> Array:
    """Make the best catch whenever it is worth more than nothing."""
    turns = view.turns()
    best = turns.best(np.where(turns.catches, turns.worth, -np.inf))
    return np.where(turns.catches[best] & (turns.worth[best] > 0), turns.actions[best, 0], wanted)


def shun_poor_rows(view: View, wanted: Array) -> Array:
    """In place of a card that makes a poor catch, spend as few cards as possible without one."""
    turns = view.turns()
    is_poor = turns.catches & (turns.worth <= POOR)
    wants_poor = is_poor & (turns.count == 1) & (turns.actions[:, 0] == wanted[turns.game])
    other = turns.best(np.where(is_poor, -np.inf, -turns.count - turns.length / 10))
    is_overruled = np.isin(np.arange(len(view)), turns.game[wants_poor]) & ~is_poor[other]
    return np.where(is_overruled, turns.actions[other, 0], wanted)


def shed_cards(view: View, wanted: Array) -> Array:
    """In place of ending the turn, go on laying cards, short of a catch."""
    turns = view.turns()
    longest = turns.best(np.where(turns.catches, -np.inf, turns.count - turns.worth / 100))
    return np.where(wanted == END_TURN, turns.actions[longest, 0], wanted)


def hurry_to_finish(view: View, wanted: Array) -> Array:
    """Shed cards, but only once the pile is empty."""
    return np.where(has_no_pile(view), shed_cards(view, wanted), wanted)


def has_no_pile(view: View) -> Array:
    """Return whether the seat on turn has drawn its last card."""
    return np.asarray(view.cards_left[np.arange(len(view)), view.seat] + view.laid <= view.rules.hand_size)


ORDERS: dict[str, Order] = {
    "take every catch worth more than 0": take_every_gain,
    f"refuse catches worth {POOR} or less": shun_poor_rows,
    "lay more cards in turns without a catch": shed_cards,
    "hurry to finish once its pile is empty": hurry_to_finish,
}


def order_effects(agent: AgentLike, rules: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Return the margin of the agent under each of the `ORDERS`, against free copies of itself. Par is 0."""
    player = make_agent(agent)
    entries = []
    for each in rules:
        for name, order in ORDERS.items():
            margins, _ = duel(Overruled(player, order), player, each, deals)
            entries.append({"players": each.players, "order": name, **mean_of("margin", margins)})
    return pd.DataFrame(entries)


def order_answer(effects: pd.DataFrame) -> str:
    """Tabulate the margin under each order."""
    return side_by_side(effects, ["order"], "players", "margin")
