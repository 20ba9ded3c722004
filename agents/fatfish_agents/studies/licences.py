"""What each licence is worth, and how it changes play."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import mean_of, rate_of
from fatfish_agents.studies.common import bullets, deal, figure, in_every_seat, lines_of, listed, sign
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
    player, rng, copies = make_agent(agent), np.random.default_rng(0), len(aware) // deals
    games, twins = deal(rules, deals, copies), deal(resolve_rules(rules, licences=()), deals, copies)
    while (live := ~games.done).any():
        actions, knows = np.zeros(len(games), int), aware[np.arange(len(games)), games.current_player]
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
    worths, changes, own = [], [], in_every_seat(deals, players)
    for licence in licences:
        rules, everyone = Rules(players, licences=[licence]), np.ones((2 * deals, players), bool)
        keen, blind = (play_unaware(agent, rules, 2 * deals, aware) for aware in (everyone, ~everyone))
        gain = play_unaware(agent, rules, deals, own).margins[own].reshape(deals, -1).mean(1)
        holds = keen.licence_holders[:, 0]
        won = holds.any(1)
        holder = (keen.margins * holds)[won].sum(1) / holds[won].sum(1)
        name = {"licence": f"{licence.name} (+{licence.points})"}
        worths.append(
            name | rate_of("won", won) | mean_of("gain", gain) | (mean_of("holder", holder) if len(holder) > 1 else {})
        )
        for change, difference in zip(CHANGES, _style(keen) - _style(blind), strict=True):
            changes.append(name | {"of": change} | mean_of("change", difference))
    return pd.DataFrame(worths), pd.DataFrame(changes)


def catch_worth(games: Games) -> Array:
    """Return the mean worth of a catch in each finished game."""
    return np.asarray(games.catches().worth.mean(1))


def _style(games: Games) -> Array:
    cards_a_turn = games.rules.cards_each * games.rules.players / (games.history.turn.max(1) + 1)
    return np.stack([100 * games.licence_holders.any((1, 2)), catch_worth(games), cards_a_turn])


def worth_answer(worths: pd.DataFrame) -> str:
    """Say which licences decide games, and which repay playing for them."""
    lines = lines_of(worths.sort_values("gain", ascending=False))
    held = lines_of(worths.dropna().sort_values("holder"))
    pays, costs = (
        [f"`{line['licence']}`, {figure(line, 'gain')}" for line in lines if sign(line, "gain") == side]
        for side in (1, -1)
    )
    unclear = (f"`{line['licence']}`" for line in lines if not sign(line, "gain"))
    rare = (f"`{line['licence']}` ({line['won']:.0%})" for line in lines if sign(line, "won", 0.5) < 0)
    return bullets(
        [
            f"The holder of `{held[-1]['licence']}` ends furthest ahead, by {figure(held[-1], 'holder')}. The holder of"
            f" `{held[0]['licence']}` does worst, with {figure(held[0], 'holder')}.",
            f"Won in fewer than half of the games: {listed(rare)}.",
            f"Playing for it clearly pays, in points a game: {'; '.join(pays) or 'none'}.",
            f"Playing for it clearly costs this agent points: {'; '.join(costs) or 'none'}.",
            f"No clear effect: {listed(unclear)}.",
        ]
    )


def change_answer(changes: pd.DataFrame) -> str:
    """Name the largest clear changes of each kind."""
    sentences = []
    for what, part in changes.groupby("of", sort=False):
        clear = sorted((line for line in lines_of(part) if sign(line, "change")), key=lambda line: -abs(line["change"]))
        style = "+.0f" if what == CHANGES[0] else "+.2f"
        largest = "; ".join(f"`{line['licence']}`, {figure(line, 'change', style)}" for line in clear[:3])
        sentences.append(
            f"The **{what}** changes clearly with {len(clear)} of {len(part)} licences"
            + f". Most: {largest}" * bool(clear)
            + "."
        )
    return bullets(sentences)
