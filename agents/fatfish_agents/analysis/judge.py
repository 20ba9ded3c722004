"""What a turn that was played cost, in an agent's eyes."""

from dataclasses import dataclass

import numpy as np

from fatfish_agents.analysis.estimates import mean_of
from fatfish_agents.analysis.playouts import options, outcome, play_out
from fatfish_agents.analysis.story import PlayedTurn
from fatfish_env import Agent

COSTLY_POINTS = 2.0
_SHORTLIST = 3


@dataclass(frozen=True)
class Verdict:
    """The rating of one turn.

    Attributes:
        margin, win_chance: What the seat could expect after it.
        rival: The best other turn, or None if there was no other.
        cost, cost_low, cost_high: How many points of margin `rival` would have gained, with a 95% interval.
    """

    margin: float
    win_chance: float
    rival: str | None
    cost: float
    cost_low: float
    cost_high: float

    @property
    def is_costly(self) -> bool:
        """Whether the loss is both large and beyond chance."""
        return self.cost >= COSTLY_POINTS and self.cost_low > 0

    def __str__(self) -> str:
        outlook = f"Expects margin {self.margin:+.1f}, win {self.win_chance:.0%}."
        if self.rival is None:
            return f"{outlook} There was no choice."
        gap = f"{abs(self.cost):.1f} +-{self.cost_high - self.cost:.1f} points {'better' if self.cost > 0 else 'worse'}"
        return f"{outlook} Best other turn: {self.rival}, {gap}."


def judge_turn(turn: PlayedTurn, agent: Agent, playouts: int, rng: np.random.Generator) -> Verdict:
    """Rate a whole turn from what its seat knew.

    The best of many noisy ratings is too high, and would make every turn look costly. So the rival is picked on some
    hidden cards, and compared with the turn on fresh ones.
    """
    view = turn.before.view()
    played = outcome(turn.cards, turn.row, turn.worth)
    rivals = [each for each in options(view) if turn.mistakes or outcome(each.cards, each.row, each.worth) != played]
    for keep, share in ((_SHORTLIST, 8), (1, 2)):
        if len(rivals) > keep:
            margin, _ = play_out(view, [each.actions for each in rivals], agent, max(playouts // share, 1), rng)
            rivals = [rivals[index] for index in np.argsort(-margin.mean(1), kind="stable")[:keep]]
    margin, wins = play_out(view, [turn.actions, *(each.actions for each in rivals)], agent, playouts, rng)
    rival = str(rivals[0]) if rivals else None
    return Verdict(float(margin[0].mean()), float(wins[0].mean()), rival, **mean_of("cost", margin[-1] - margin[0]))
