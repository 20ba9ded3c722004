"""How an agent plays: what it is seen to do, and what it loses when it is made to do otherwise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of
from fatfish_agents.analysis.tables import Tables, tables
from fatfish_agents.studies.common import bullets, by_game, deal, duel, figure, lines_of, play, verdict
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
    cards = np.where(free["cards_left"] > SLOTS, "with a pile", "on its last hand")
    rows = np.where(free["reserve"] > 0, " while the reserve lasts", " once rows close")
    free = free.assign(worth_on_offer=free["best_catch"].clip(-4, 22) // 2 * 2, stage=cards + rows)
    return by_game(free, ["players", "stage", "worth_on_offer"], "caught", least=30)


def catch_threshold(curve: pd.DataFrame) -> float | None:
    """Return the lowest worth from which most catches are clearly taken, given the `catch_rates` of one stage.

    The intervals of that bin and the next must lie above one half, and no later bin's rate below it.
    """
    is_clear = curve["caught_low"] > 0.5
    stays_above = curve["caught"][::-1].cummin()[::-1] >= 0.5
    worths = curve.loc[is_clear & is_clear.shift(-1, fill_value=False) & stays_above, "worth_on_offer"]
    return float(worths.min()) if len(worths) else None


def catch_answer(rates: pd.DataFrame, turns: pd.DataFrame) -> str:
    """Say from which worth on catches are taken, and how the poor ones come about."""
    sentences = []
    for players, own in turns.groupby("players"):
        stages = []
        for stage, curve in rates[rates["players"] == players].groupby("stage"):
            worth = catch_threshold(curve)
            stages.append(f"{stage}, {'from no clear worth' if worth is None else f'from a worth of {worth:.0f}'}")
        caught = own[own["caught"]]
        poor = caught[caught["worth"] <= POOR]
        sentences.append(
            f"**{players} players:** it takes most of the catches on offer: {'; '.join(stages)}."
            f" {len(poor) / len(caught):.0%} of its catches are worth {POOR} or less. Of those,"
            f" {poor['must_catch'].mean():.0%} are forced, and {(poor['count'] == 1).mean():.0%} cost a single card."
        )
    return bullets(sentences)


def cards_laid(turns: pd.DataFrame) -> pd.DataFrame:
    """Return the share of turns that lay one to four cards, for turns that catch and those that do not."""
    full = turns[turns["cards_left"] >= SLOTS]
    full = full.assign(kind=np.where(full["caught"], "with a catch", "without a catch"))
    counted = pd.concat(full.assign(cards_laid=n, share=full["count"] == n) for n in range(1, SLOTS + 1))
    return by_game(counted, ["players", "kind", "cards_laid"], "share")


def cards_answer(shares: pd.DataFrame, turns: pd.DataFrame) -> str:
    """Say when one card is laid, and when four."""
    sentences = []
    for players, own in turns.groupby("players"):
        quiet = lines_of(shares[(shares["players"] == players) & (shares["kind"] == "without a catch")])[0]
        worths = own[own["caught"]].groupby("count")["worth"].mean()
        prices = ", ".join(f"{worth:.1f} with {count}" for count, worth in worths.items())
        sentences.append(
            f"**{players} players:** {figure(quiet, 'share', '.1%')} of the turns without a catch lay a single card."
            f" Four cards, which always catch, are laid in {(own['count'] == SLOTS).mean():.0%} of all turns. The mean"
            f" worth of a catch, by the cards spent on it: {prices}."
        )
    return bullets(sentences)


def finishing(games: pd.DataFrame) -> pd.DataFrame:
    """Return the margin of the seats that run out of cards first, second and so on."""
    return by_game(
        games.assign(out_of_cards=games["finish_order"].astype(int) + 1), ["players", "out_of_cards"], "margin"
    )


def finishing_answer(order: pd.DataFrame) -> str:
    """Say how the last seat to run out of cards fares."""
    return bullets(
        f"**{last['players']} players:** whoever lays the last card ends"
        f" {verdict(last, 'margin', 'ahead', 'behind', 'about level')}, with a margin of {figure(last, 'margin')}."
        for last in lines_of(order[order["out_of_cards"] == order["players"]])
    )


Order = Callable[[View, Array], Array]
"""Turns the actions that an agent wants, in games where it is on turn, into those that it must take."""


@dataclass(frozen=True)
class Overruled:
    """An agent under an order."""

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
    return np.where(
        np.isin(np.arange(len(view)), turns.game[wants_poor]) & ~is_poor[other], turns.actions[other, 0], wanted
    )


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
    return pd.DataFrame(
        {
            "players": each.players,
            "order": name,
            **mean_of("margin", duel(Overruled(player, order), player, each, deals)[0]),
        }
        for each in rules
        for name, order in ORDERS.items()
    )


def order_answer(effects: pd.DataFrame) -> str:
    """Say which orders cost points."""
    return bullets(
        f"Made to **{order}**, it "
        + "; ".join(
            f"{verdict(line, 'margin', 'gains', 'loses', 'does about as well')} with {line['players']} players,"
            f" {figure(line, 'margin')}"
            for line in lines_of(lines)
        )
        + "."
        for order, lines in effects.groupby("order", sort=False)
    )
