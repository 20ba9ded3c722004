"""Hints and reviews, for the terminal and the page. Both rest only on what the seat in question knew."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fatfish_agents.analysis.judge import PLAYOUTS, Verdict, judge_turns
from fatfish_agents.analysis.playouts import outcome
from fatfish_agents.analysis.story import PlayedTurn
from fatfish_agents.play.players import Roster
from fatfish_env import Agent, Card, View, decode_action
from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import parse_cards
from fatfish_env.formats.notation import Turn
from fatfish_env.players.agent import AgentFailure, call
from fatfish_env.render.visible import printable
from fatfish_env.utils.checks import whole_number

if TYPE_CHECKING:
    from fatfish_agents.analysis.advice import Advice

HINTED_TURNS = 3


@dataclass(frozen=True)
class Opinion:
    """What a network makes of a position.

    Attributes:
        name: The agent.
        value: The training reward that it still expects.
        first_cards: Its policy: the probability of each first card and row, the likeliest first.
        turns: For each of the hint's turns, the probability that its policy plays it or one with its `outcome`.
    """

    name: str
    value: float
    first_cards: dict[Turn, float]
    turns: list[float]


@dataclass(frozen=True)
class Hint:
    """The `advice` for a position, its `turns` in the same order, the networks' `opinions`, and their `failures`."""

    advice: "Advice"
    turns: list[Turn]
    opinions: list[Opinion]
    failures: list[str]


@dataclass(frozen=True)
class Adviser:
    """The `agent` of a `roster` that plays games out for hints and reviews, `playouts` times for each turn."""

    roster: Roster
    agent: str
    playouts: int = PLAYOUTS
    seed: int = 0

    def __post_init__(self) -> None:
        whole_number("playouts", self.playouts, 2)

    def hint(self, view: View, at_table: Iterable[str | None] = ()) -> Hint:
        """Rank the turns of the seat on turn, and ask the networks among the agents named and those `at_table`."""
        from fatfish_agents.analysis.advice import advise  # pandas is slow to load, and many games need no hint

        with self.roster.using(self.agent) as agent:
            advice = advise(view, agent=agent, playouts=self.playouts, seed=self.seed)
        lines = zip(advice.turns["row"], advice.turns["cards"], strict=True)
        turns = [Turn(int(row), tuple(parse_cards(cards))) for row, cards in lines]
        opinions, failures = [], []
        for name in dict.fromkeys([*self.roster.named, *filter(None, at_table)]):
            if hasattr(self.roster[name], "evaluate"):
                try:
                    with self.roster.using(name) as network:
                        opinions.append(_opinion(name, network, view, turns))
                except AgentFailure as failure:  # It may not fit this table, which is no reason to give no hint.
                    failures.append(printable(f"{name} has no opinion: {failure.cause}"))
        return Hint(advice, turns, opinions, failures)

    def review(self, turns: Sequence[PlayedTurn], seats: Container[int]) -> Iterator[Verdict | None]:
        """Yield what `judge_turns` does, and let others use the agent between two turns."""
        verdicts = judge_turns(turns, seats, self.roster[self.agent], self.playouts, self.seed)
        for _ in turns:
            with self.roster.using(self.agent):
                verdict = next(verdicts)
            yield verdict


def _opinion(name: str, network: Agent, view: View, turns: Sequence[Turn]) -> Opinion:
    policy, values = call(network, "evaluate", view)
    first_cards: dict[Turn, float] = defaultdict(float)
    for action in np.flatnonzero(view.action_mask()[0, :END_TURN]):
        slot, row = decode_action(action)
        first_cards[Turn(row, (Card(view.hand[0, slot]),))] += float(policy[0, action])

    # A whole turn's probability is the product over its actions. No hidden card comes to light within a turn.
    legal = view.turns()
    games, products = view.sample(np.random.default_rng(0))[legal.game], np.ones(len(legal))
    for actions in legal.actions.T:
        if len(going_on := np.flatnonzero(actions != NO_ACTION)):
            policy, _ = call(network, "evaluate", games.view(where=going_on))
            products[going_on] *= policy[np.arange(len(going_on)), actions[going_on]]
            games.step(actions, where=going_on)
    totals = defaultdict[Hashable, float](float)
    for index, product in enumerate(products.tolist()):
        totals[outcome(view, Turn.from_turns(legal, index))] += product
    likeliest = dict(sorted(first_cards.items(), key=lambda item: -item[1]))
    return Opinion(name, float(values[0]), likeliest, [totals[outcome(view, turn)] for turn in turns])
