"""How fast PPO learns, and where it ends up among the scripted agents."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from fatfish_agents.analysis.estimates import columns
from fatfish_agents.arena.matches import match
from fatfish_agents.studies.common import bullets, figure, lines_of, listed, sign
from fatfish_env.players.registry import AgentLike


def standings(agents: Mapping[str, AgentLike], opponent: AgentLike, players: int, deals: int) -> pd.DataFrame:
    """Return each agent's win rate and margin against a table of one opponent."""
    rows = []
    for name, agent in agents.items():
        result = match(agent, opponent, players=players, deals=deals, progress=False)
        wins = columns("win_rate", result.win_rate, result.win_rate_interval)
        rows.append({"agent": name, **wins, **columns("margin", result.margin, result.margin_interval)})
    return pd.DataFrame(rows)


def standing_answer(table: pd.DataFrame, opponent: str, players: int) -> str:
    """Say who beats the opponent."""
    words = {1: "beats", 0: "cannot be told from", -1: "loses to"}
    return bullets(
        f"**{row['agent']}** {words[sign(row, 'win_rate', 1 / players)]} `{opponent}`: it wins"
        f" {figure(row, 'win_rate', '.1%')} of the games, where par is {1 / players:.0%}."
        for row in lines_of(table)
    )


def cross_table(agents: Mapping[str, AgentLike], deals: int) -> pd.DataFrame:
    """Return the win rate of each agent against each other one, at two players."""
    rows = []
    for first, second in combinations(agents, 2):
        result = match(agents[first], agents[second], players=2, deals=deals, progress=False)
        low, high = result.win_rate_interval
        wins = columns("win_rate", result.win_rate, (low, high))
        losses = columns("win_rate", 1 - result.win_rate, (1 - high, 1 - low))
        rows.append({"agent": first, "opponent": f"against {second}"} | wins)
        rows.append({"agent": second, "opponent": f"against {first}"} | losses)
    return pd.DataFrame(rows)


def cross_answer(table: pd.DataFrame) -> str:
    """Rank the agents, and say which results are clear."""
    sentences = []
    for agent in table.groupby("agent")["win_rate"].mean().sort_values(ascending=False).index:
        own = lines_of(table[table["agent"] == agent])
        beaten, level = (
            [row["opponent"].removeprefix("against ") for row in own if sign(row, "win_rate", 0.5) == side]
            for side in (1, 0)
        )
        unclear = f", and cannot be told from {listed(level)}" if level else ""
        sentences.append(f"**{agent}** beats {listed(beaten, 'nobody')}{unclear}.")
    return bullets(sentences)


def curves(metrics: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the learning curves of some runs as one table."""
    table = pd.concat(each.assign(run=name) for name, each in metrics.items()).dropna(subset="win_rate")
    return table.assign(thousand_steps=table["steps"] / 1000).reset_index(drop=True)


def curve_answer(table: pd.DataFrame, marks: Mapping[str, float]) -> str:
    """Say when each run's interval first lies above some win rates. A run with several seeds is told seed by seed."""
    sentences = []
    for name, run in table.groupby("run", sort=False):
        has_seeds = "seed" in run and run["seed"].notna().all()
        seeds = [curve for _, curve in run.groupby("seed")] if has_seeds else [run]
        passes = []
        for what, mark in marks.items():
            firsts = [curve.loc[curve["win_rate_low"] > mark, "steps"].min() for curve in seeds]
            steps = [f"{first:,.0f}" for first in firsts if not pd.isna(first)]
            misses = f" (but not in {len(seeds) - len(steps)} of the seeds)" if len(steps) < len(seeds) else ""
            passes.append(
                f"passes {what} within {listed(steps)} steps{misses}" if steps else f"never clearly passes {what}"
            )
        ends = listed(figure(lines_of(curve)[-1], "win_rate", ".1%") for curve in seeds)
        extent = f"over {len(seeds)} seeds" if len(seeds) > 1 else "in its one seed"
        sentences.append(f"**{name}**, {extent}, {listed(passes)}. At the end it wins {ends}.")
    return bullets(sentences)
