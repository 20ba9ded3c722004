"""What the studies share: their size, ways to play many games, and wording that follows the figures."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fatfish_agents.analysis.estimates import columns
from fatfish_agents.arena.statistics import clipped, sample_interval
from fatfish_env import Games, Rules, make_agent
from fatfish_env.players.registry import AgentLike
from fatfish_env.players.seating import Seating
from fatfish_env.utils.arrays import Array

QUICK = "FATFISH_QUICK"
"""If this environment variable is set, the notebooks run at a fraction of their size."""

Line = Mapping[Any, Any] | pd.Series


def sized(count: int) -> int:
    """Return how many deals or steps a notebook uses where its full size is `count`."""
    return max(count // 25, 20) if os.environ.get(QUICK) else count


def deal(rules: Rules, deals: int, copies: int = 1, seed: int = 0) -> Games:
    """Return new games in which each deal comes `copies` times running. No training run has seen these deals."""
    return Games(rules, seed=seed, deal_ids=np.arange(deals).repeat(copies), stream="study")


def play(games: Games, agents: Sequence[AgentLike], line_up: Array | int = 0, seed: int = 0) -> Games:
    """Finish the games, with `line_up` giving the agent at each seat, and return them."""
    seating = Seating([make_agent(agent) for agent in agents])
    line_up = np.broadcast_to(line_up, (len(games), games.rules.players))
    seating.play(games, line_up, np.random.default_rng(seed))
    seating.end(games, line_up, games.done)
    return games


def in_every_seat(deals: int, players: int) -> Array:
    """Return bool (deals * players, players): one player's seat, which goes round as each deal is repeated."""
    return np.tile(np.eye(players, dtype=bool), (deals, 1))


def duel(agent: AgentLike, opponent: AgentLike, rules: Rules, deals: int, seed: int = 0) -> tuple[Array, Array]:
    """Return an agent's margin and share of wins in each deal. Unlike a match's totals, these can be paired."""
    own = in_every_seat(deals, rules.players)
    games = play(deal(rules, deals, rules.players, seed), [opponent, agent], own.astype(int), seed)
    return games.margins[own].reshape(deals, -1).mean(1), games.win_shares[own].reshape(deals, -1).mean(1)


def by_game(table: pd.DataFrame, groups: list[str], value: str, least: int = 2) -> pd.DataFrame:
    """Return the mean of a column in each group that occurs in `least` games or more.

    The entries of one game depend on each other, so the interval counts games (by the delta method for a ratio).
    """
    sums = table.astype({value: float}).groupby([*groups, "game"])[value].agg(["sum", "count"])
    entries = []
    for key, games in sums.reset_index().groupby(groups):
        if len(games) >= least:
            mean = games["sum"].sum() / games["count"].sum()
            residuals = (games["sum"] - mean * games["count"]) / games["count"].mean()
            interval = sample_interval(mean + residuals.to_numpy())
            if table[value].dtype == bool:
                interval = clipped(interval, 0, 1)
            entries.append(dict(zip(groups, key, strict=True)) | columns(value, mean, interval))
    return pd.DataFrame(entries, columns=[*groups, value, f"{value}_low", f"{value}_high"])


def lines_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return a table's entries as dicts, in which whole numbers stay whole."""
    return table.to_dict("records")


def figure(entry: Line, name: str, style: str = "+.1f") -> str:
    """Return a figure with its interval, such as ``+1.2 (+0.8 to +1.6)``."""
    return f"{entry[name]:{style}} ({entry[f'{name}_low']:{style}} to {entry[f'{name}_high']:{style}})"


def sign(entry: Line, name: str, par: float = 0) -> int:
    """Return 1 or -1 if a figure's interval lies above or below par, and otherwise 0."""
    return int(entry[f"{name}_low"] > par) - int(entry[f"{name}_high"] < par)


def verdict(entry: Line, name: str, above: str, below: str, unclear: str, par: float = 0) -> str:
    """Return the words that a figure's interval supports."""
    return {1: above, -1: below, 0: unclear}[sign(entry, name, par)]


def listed(words: Iterable[object], empty: str = "none") -> str:
    """Return the words as ``a, b and c``."""
    *most, last = [str(word) for word in words] or [empty]
    return f"{', '.join(most)} and {last}" if most else last


def bullets(sentences: Iterable[str]) -> str:
    """Return a Markdown list."""
    return "\n".join(f"- {sentence}" for sentence in sentences)


def markdown_table(entries: Iterable[Line]) -> str:
    """Return a Markdown table whose headings are the entries' keys."""
    table = pd.DataFrame(list(entries), dtype=object).fillna("")
    lines: list[Iterable[object]] = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def side_by_side(table: pd.DataFrame, down: list[str], across: str, value: str, style: str = "+.1f") -> str:
    """Return a Markdown table of one figure, with a column for each condition in `down` and each value of `across`."""
    entries: dict[tuple[object, ...], dict[str, object]] = {}
    for entry in lines_of(table):
        conditions = {name.replace("_", " "): entry[name] for name in down}
        cells = entries.setdefault(tuple(conditions.values()), conditions)
        cells[heading(across, entry[across])] = figure(entry, value, style)
    return markdown_table(entries.values())


def heading(column: str | None, value: object) -> str:
    """Return text as it is, and a number with its column's name, such as ``4 players``."""
    return value if isinstance(value, str) else f"{value} {column}"
