"""What each seat is worth, and how much of a result is luck."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import columns, mean_of, rate_of
from fatfish_agents.studies.common import deal, figure, lines_of, listed, markdown_table, play, sign
from fatfish_env import Rules
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import margins
from fatfish_env.utils.arrays import Array

CAUSES = ("who plays", "the deal", "how play falls out")
_RESAMPLES = 200


def seat_values(agent: AgentLike, rules: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Return each seat's margin and win rate when one agent plays all seats."""
    entries = []
    for each in rules:
        games = play(deal(each, deals), [agent])
        for seat in range(each.players):
            figures = mean_of("margin", games.margins[:, seat]) | rate_of("win_rate", games.win_shares[:, seat])
            entries.append({"players": each.players, "seat": seat} | figures)
    return pd.DataFrame(entries)


def seat_answer(values: pd.DataFrame) -> str:
    """Tabulate the best and the worst seat, where their margins clearly differ from 0."""
    entries = []
    for players, seats in values.groupby("players"):
        worst, *_, best = lines_of(seats.sort_values("margin"))
        words = "seat {seat}: {0}, with {win_rate:.1%} of the wins"
        cells = {
            name: words.format(figure(seat, "margin"), **seat) if sign(seat, "margin") else "none is clear"
            for name, seat in (("best seat, and its margin", best), ("worst seat", worst))
        }
        entries.append({"players": players} | cells)
    return markdown_table(entries)


def luck_and_skill(field: Sequence[AgentLike], rules: Iterable[Rules], deals: int) -> pd.DataFrame:
    """Split the variance of a seat's margin between the `CAUSES`, at tables drawn at random from a field of agents.

    Each deal is played twice, by line-ups drawn apart. Skill is what a fit of one strength for each agent explains;
    the deal is what the two games' residuals have in common. The intervals come from resampling deals.
    """
    rng = np.random.default_rng(0)
    entries = []
    for each in rules:
        line_up = rng.integers(len(field), size=(2 * deals, each.players))
        margin = play(deal(each, deals, 2), field, line_up).margins.reshape(deals, 2, -1)
        predictors = np.stack([margins(1.0 * (line_up == agent)).ravel() for agent in range(len(field))], axis=1)
        strengths = np.linalg.lstsq(predictors, margin.ravel())[0]
        residuals = margin - (predictors @ strengths).reshape(margin.shape)
        moments = np.stack([(margin**2).mean((1, 2)), (residuals**2).mean((1, 2)), residuals.prod(1).mean(1)])
        resampled = _shares(moments[:, rng.integers(deals, size=(_RESAMPLES, deals))].mean(2))
        for cause, share, spread in zip(CAUSES, _shares(moments.mean(1)), resampled, strict=True):
            low, high = np.quantile(spread, [0.025, 0.975])
            entries.append({"players": each.players, "cause": cause, **columns("share", share, (low, high))})
    return pd.DataFrame(entries)


def _shares(moments: Array) -> Array:
    total, unexplained, common = moments
    return np.asarray(np.stack([total - unexplained, common, unexplained - common]) / total)


def luck_answer(shares: pd.DataFrame) -> str:
    """Tabulate how much is skill, and over how many games it explains half of the variance of a player's mean margin.

    Averaging n games leaves the variance due to skill as it is, and divides the rest by n.
    """
    skills = lines_of(shares[shares["cause"] == CAUSES[0]])
    entries = []
    for skill in skills:
        games = "unknown"
        if skill["share_low"] > 0:
            games = " to ".join(f"{max(1 / skill[end] - 1, 1):.1f}" for end in ("share_high", "share_low"))
        share = figure(skill, "share", ".0%")
        entries.append({"players": skill["players"], "skill in one game": share, "games until it is half": games})
    mostly_luck = [skill["players"] for skill in skills if sign(skill, "share", 0.5) < 0]
    return f"{markdown_table(entries)}\nThe player counts at which one game is mostly luck: {listed(mostly_luck)}."
