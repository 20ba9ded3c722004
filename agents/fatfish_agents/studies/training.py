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
    lines = []
    for name, agent in agents.items():
        result = match(agent, opponent, players=players, deals=deals, progress=False)
        wins = columns("win_rate", result.win_rate, result.win_rate_interval)
        lines.append({"agent": name, **wins, **columns("margin", result.margin, result.margin_interval)})
    return pd.DataFrame(lines)


def standing_answer(table: pd.DataFrame, opponent: str, players: int) -> str:
    """Say who beats the opponent."""
    words = {1: "beats", 0: "cannot be told from", -1: "loses to"}
    return bullets(
        f"**{line['agent']}** {words[sign(line, 'win_rate', 1 / players)]} `{opponent}`: it wins"
        f" {figure(line, 'win_rate', '.1%')} of the games, where par is {1 / players:.0%}."
        for line in lines_of(table)
    )


def cross_table(agents: Mapping[str, AgentLike], deals: int) -> pd.DataFrame:
    """Return the win rate of each agent against each other one, at two players."""
    lines = []
    for first, second in combinations(agents, 2):
        (own,) = lines_of(standings({first: agents[first]}, agents[second], 2, deals))
        rate, low, high = own["win_rate"], own["win_rate_low"], own["win_rate_high"]
        lines.append({"agent": first, "opponent": f"against {second}", **columns("win_rate", rate, (low, high))})
        lines.append(
            {"agent": second, "opponent": f"against {first}", **columns("win_rate", 1 - rate, (1 - high, 1 - low))}
        )
    return pd.DataFrame(lines)


def cross_answer(table: pd.DataFrame) -> str:
    """Rank the agents, and say which results are clear."""
    sentences = []
    for agent in table.groupby("agent")["win_rate"].mean().sort_values(ascending=False).index:
        own = lines_of(table[table["agent"] == agent])
        beaten, level = (
            [line["opponent"].removeprefix("against ") for line in own if sign(line, "win_rate", 0.5) == side]
            for side in (1, 0)
        )
        sentences.append(
            f"**{agent}** beats {listed(beaten, 'nobody')}"
            + f", and cannot be told from {listed(level)}" * bool(level)
            + "."
        )
    return bullets(sentences)


def curves(metrics: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the learning curves of some runs as one table."""
    table = pd.concat(each.assign(run=name) for name, each in metrics.items()).dropna(subset="win_rate")
    return table.assign(thousand_steps=table["steps"] / 1000).reset_index(drop=True)


def curve_answer(table: pd.DataFrame, marks: Mapping[str, float]) -> str:
    """Say when each run first clearly passes some win rates."""
    sentences = []
    for name, run in table.groupby("run", sort=False):
        passes = []
        for what, mark in marks.items():
            steps = run.loc[run["win_rate_low"] > mark, "steps"].min()
            passes.append(
                f"never clearly passes {what}" if pd.isna(steps) else f"passes {what} within {steps:,.0f} steps"
            )
        last = lines_of(run)[-1]
        sentences.append(
            f"**{name}** {listed(passes)}. After {last['steps']:,.0f} steps it wins {figure(last, 'win_rate', '.1%')}."
        )
    return bullets(sentences)
