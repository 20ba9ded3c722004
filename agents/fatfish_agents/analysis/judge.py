"""Reviews a game: each turn played is compared with the best other one, by an agent's playouts."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fatfish_agents.analysis.estimates import mean_of
from fatfish_agents.analysis.playouts import options, outcome, play_out
from fatfish_agents.analysis.story import PlayedTurn
from fatfish_env import Agent
from fatfish_env.formats.notation import Turn

COSTLY_POINTS = 2.0
PLAYOUTS = 200
MARGIN_NOTE = "A margin is a seat's final score less the average of the others' scores."

_SELECTION = ((3, 8), (1, 2))
"""The rounds that pick the best other turn: how many turns each keeps, and by what it divides the playouts."""
_NOTICEABLE = 0.1
"""Points are given to one decimal place, so a smaller difference counts as none."""


@dataclass(frozen=True)
class Verdict:
    """The rating of one turn. It prints as plain sentences.

    Attributes:
        margin: By how many points the seat could expect to finish above the others' average, after this turn.
        win_chance: Its chance to win then.
        rival: The best other turn in words, or None if there was no other.
        cost, cost_low, cost_high: How many points of margin `rival` would have gained, with a 95% interval.
        better: That turn, if it is better beyond chance.
    """

    margin: float
    win_chance: float
    rival: str | None
    cost: float
    cost_low: float
    cost_high: float
    better: Turn | None = None

    @property
    def is_costly(self) -> bool:
        """Whether the loss is both large and beyond chance."""
        return self.cost >= COSTLY_POINTS and self.cost_low > 0

    def __str__(self) -> str:
        lead = f"{abs(self.margin):.1f} points {'above' if self.margin > 0 else 'below'}"
        if abs(self.margin) < _NOTICEABLE:
            lead = "level with"
        finish = f"an expected finish {lead} the others' average (the margin)"
        return f"{self.comparison()} The turn played leaves a win chance of {self.win_chance:.0%}, and {finish}."

    def comparison(self) -> str:
        """Return how the turn compares with the best other one, in a sentence."""
        if self.rival is None:
            return "There was no other turn to play."
        if self.cost_low * self.cost_high <= 0 or abs(self.cost) < _NOTICEABLE:
            return f"The best other turn, {self.rival}, is not clearly better or worse."
        low, high = sorted(map(abs, (self.cost_low, self.cost_high)))
        spread = "" if high - low < _NOTICEABLE else f" (likely {low:.1f} to {high:.1f})"
        points = f"{abs(self.cost):.1f} points{spread}"
        if self.cost < 0:
            return f"Well played: the best other turn, {self.rival}, would have lost {points}."
        return f"{'Costly' if self.is_costly else 'A small slip'}: {self.rival} would have gained {points}."


def judge_turn(turn: PlayedTurn, agent: Agent, playouts: int, rng: np.random.Generator) -> Verdict:
    """Rate a whole turn from what its seat knew.

    The best of many noisy ratings is too high, and would make every turn look costly. So the best other turn is picked
    on some hidden cards, and compared with the played one on fresh ones.
    """
    view = turn.before.view()
    played = outcome(view, turn.turn)
    rivals = [each for each in options(view) if turn.mistakes or outcome(view, each.turn) != played]
    for keep, divisor in _SELECTION:
        if len(rivals) > keep:
            margin, _ = play_out(view, [each.actions for each in rivals], agent, max(playouts // divisor, 1), rng)
            rivals = [rivals[index] for index in np.argsort(-margin.mean(1), kind="stable")[:keep]]
    margin, wins = play_out(view, [turn.actions, *(each.actions for each in rivals)], agent, playouts, rng)
    rival, cost = rivals[0].turn if rivals else None, mean_of("cost", margin[-1] - margin[0])
    is_better = cost["cost_low"] > 0 and cost["cost"] >= _NOTICEABLE
    words = None if rival is None else str(rival)
    return Verdict(float(margin[0].mean()), float(wins[0].mean()), words, **cost, better=rival if is_better else None)


def judge_turns(
    turns: Sequence[PlayedTurn], seats: Container[int], agent: Agent, playouts: int, seed: int
) -> Iterator[Verdict | None]:
    """Yield a verdict for each whole turn of these seats, and None for any other. A verdict tells of the hand."""
    rng = np.random.default_rng(seed)
    for turn in turns:
        yield judge_turn(turn, agent, playouts, rng) if turn.is_whole and turn.seat in seats else None


def review_text(turns: Sequence[PlayedTurn], verdicts: Sequence[Verdict | None], seat: int, title: str) -> str:
    """Return the turns of a seat for which a better one was found, the worst first. Turns count from 1."""
    judged = [
        (number, turn, verdict)
        for number, (turn, verdict) in enumerate(zip(turns, verdicts, strict=True), 1)
        if verdict and turn.seat == seat
    ]
    lines = [
        f"  Turn {number}: {turn.told()}. {verdict.comparison()}"
        for number, turn, verdict in sorted(judged, key=lambda entry: -entry[-1].cost)
        if verdict.better
    ]
    heading = f"{title}: {sum(verdict.is_costly for *_, verdict in judged)} of {len(judged)} turns costly."
    return "\n".join([heading, *(lines or ["  No clearly better turn was found."])])
