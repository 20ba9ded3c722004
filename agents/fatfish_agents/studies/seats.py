"""What each seat is worth, and how much of a result is luck."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import columns, mean_of, rate_of
from fatfish_agents.studies.common import bullets, deal, figure, lines_of, listed, play, sign
from fatfish_env import Rules
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import margins
from fatfish_env.utils.arrays import Array

CAUSES = ("who plays", "the deal", "how play falls out")
_RESAMPLES = 200


def seat_values(agent: AgentLike, tables: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Return each seat's margin and win rate when one agent plays all seats."""
    lines = []
    for rules in tables:
        games = play(deal(rules, deals), [agent])
        for seat, (margin, wins) in enumerate(zip(games.margins.T, games.win_shares.T, strict=True)):
            lines.append(
                {"players": rules.players, "seat": seat, **mean_of("margin", margin), **rate_of("win_rate", wins)}
            )
    return pd.DataFrame(lines)


def seat_answer(values: pd.DataFrame) -> str:
    """Say which seats are best and worst."""
    sentences = []
    for players, seats in values.groupby("players"):
        worst, *_, best = lines_of(seats.sort_values("margin"))
        if sign(best, "margin") == sign(worst, "margin") == 0:
            sentences.append(f"**{players} players:** no seat is clearly better than another.")
        else:
            sentences.append(
                f"**{players} players:** seat {best['seat']} does best, with a margin of {figure(best, 'margin')} and"
                f" {best['win_rate']:.1%} of the wins; seat {worst['seat']} does worst, with {figure(worst, 'margin')}"
                f" and {worst['win_rate']:.1%}."
            )
    return bullets(sentences)


def luck_and_skill(field: Sequence[AgentLike], tables: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Split the variance of a seat's margin between the `CAUSES`, at tables drawn at random from a field of agents.

    Each deal is played twice, by line-ups drawn apart. Skill is what a fit of one strength for each agent explains;
    the deal is what the two games' residuals have in common. The intervals come from resampling deals.
    """
    rng, lines = np.random.default_rng(0), []
    for rules in tables:
        line_up = rng.integers(len(field), size=(2 * deals, rules.players))
        margin = play(deal(rules, deals, 2), field, line_up).margins
        edges = np.stack([margins(1.0 * (line_up == index)).ravel() for index in range(len(field))], axis=1)
        skill = (edges @ np.linalg.lstsq(edges, margin.ravel())[0]).reshape(margin.shape)
        total, rest = margin.reshape(deals, 2, -1), (margin - skill).reshape(deals, 2, -1)
        moments = np.stack([(total**2).mean((1, 2)), (rest**2).mean((1, 2)), rest.prod(1).mean(1)])
        resampled = _shares(moments[:, rng.integers(deals, size=(_RESAMPLES, deals))].mean(2))
        for cause, share, spread in zip(CAUSES, _shares(moments.mean(1)), resampled, strict=True):
            low, high = np.quantile(spread, [0.025, 0.975])
            lines.append({"players": rules.players, "cause": cause, **columns("share", share, (low, high))})
    return pd.DataFrame(lines)


def _shares(moments: Array) -> Array:
    total, unexplained, common = moments
    return np.asarray(np.stack([total - unexplained, common, unexplained - common]) / total)


def luck_answer(shares: pd.DataFrame) -> str:
    """Say how much is skill, and over how many games it explains half of the variance of a player's mean margin.

    Averaging n games leaves the variance due to skill as it is, and divides the rest by n.
    """
    skill, cards = (lines_of(shares[shares["cause"] == cause]) for cause in CAUSES[:2])
    sentences = []
    for own, dealt in zip(skill, cards, strict=True):
        games = "no number of games that these figures can tell"
        if own["share_low"] > 0:
            fewest, most = (max((1 - share) / share, 1) for share in (own["share_high"], own["share_low"]))
            games = f"{fewest:.1f} to {most:.1f} games"
        sentences.append(
            f"**{own['players']} players:** skill explains {figure(own, 'share', '.0%')} of the variance of one game's"
            f" margin, and the deal {figure(dealt, 'share', '.0%')}. It explains half of the variance of a player's"
            f" mean margin over {games}."
        )
    mostly_luck = [line["players"] for line in skill if sign(line, "share", 0.5) < 0]
    return f"{bullets(sentences)}\n\nThe player counts at which one game is mostly luck: {listed(mostly_luck)}."
