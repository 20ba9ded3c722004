"""Hints, likely colours and reviews, for the terminal and the page. All rest only on what the seat in question knew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from fatfish_agents.analysis.story import PlayedTurn, play_turns
from fatfish_agents.arena.statistics import Interval, mean_interval, rate_interval
from fatfish_agents.play.controller import Roster
from fatfish_agents.search.analysis import Analysis, analyse
from fatfish_agents.search.beliefs import posterior
from fatfish_agents.search.guides import DEFAULT_AGENT, has_opinion
from fatfish_env import Agent, ArgumentError, Card, Record, View, decode_action
from fatfish_env.actions import END_TURN, NO_ACTION
from fatfish_env.cards import VALUES
from fatfish_env.contracts import Evaluating
from fatfish_env.errors import escaped
from fatfish_env.formats.turns import legal_turns
from fatfish_env.players.agent import AgentFailure, call
from fatfish_env.turns import Turn
from fatfish_env.utils.checks import whole_number

PLAYOUTS = 200
HINTED_TURNS = 3
COSTLY_POINTS = 2.0
MARGIN_NOTE = "A margin is a seat's final score less the average of the others' scores."

_EARLY_PLAYOUTS = (0, 32, 256, 2048)
"""The searches that a hint goes through before its full one."""
_SAMPLED_HANDS = 4096


@dataclass(frozen=True)
class RatedTurn:
    """A `turn` with its chance to `win`, its final `margin`, and their 95% intervals if it was searched."""

    turn: Turn
    win: float
    margin: float
    win_range: Interval | None
    margin_range: Interval | None


@dataclass(frozen=True)
class Opinion:
    """What a network makes of a position.

    Attributes:
        name: The agent.
        value: The training reward that it still expects.
        first_cards: Its policy: the probability of each first card and row, the likeliest first.
        turns: For each of the hint's turns, the probability that its policy plays it or one that leaves the same table.
    """

    name: str
    value: float
    first_cards: dict[Turn, float]
    turns: list[float]


@dataclass(frozen=True)
class Hint:
    """The distinct `turns`, best first by a search with `playouts`, and the networks' `opinions` and `failures`."""

    turns: list[RatedTurn]
    playouts: int
    opinions: list[Opinion]
    failures: list[str]


@dataclass(frozen=True)
class Verdict:
    """The rating of one turn. It prints as plain sentences.

    Attributes:
        margin: By how many points the seat could expect to finish above the others' average, after this turn.
        win_chance: Its chance to win then.
        rival: The judge's choice in words, or None if that is the turn played.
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
        outlook = f"a chance to win of {self.win_chance:.0%}, and an expected margin of {self.margin:+z.1f}"
        return f"{self.comparison()} The turn played leaves {outlook}."

    def comparison(self) -> str:
        """Return how the turn compares with the judge's choice, in a sentence."""
        if self.rival is None:
            return "The judge would have played the same."
        if self.better is None:
            return f"The judge's choice, {self.rival}, is not clearly better."
        spread = f" ({self.cost_low:.1f} to {self.cost_high:.1f})" if self.cost_high > self.cost_low else ""
        kind = "Costly" if self.is_costly else "A small slip"
        return f"{kind}: {self.rival} would have gained {self.cost:.1f} points{spread}."


class Adviser:
    """The `agent` of a `roster` that gives hints and reviews, with `playouts` behind each of a search's figures."""

    def __init__(self, roster: Roster, agent: str, playouts: int = PLAYOUTS, seed: int = 0) -> None:
        self.roster = roster
        self.agent = agent
        self.has_opinion = has_opinion(roster.agent(agent))
        self.playouts = 0 if playouts == 0 and self.has_opinion else whole_number("playouts", playouts, 2)
        self.seed = seed

    def hints(self, view: View, at_table: Iterable[str | None] = (), sharpening: bool = True) -> Iterator[Hint]:
        """Yield ever sharper hints for the seat on turn, or without `sharpening` only the last.

        Each has the opinions of the networks that were named on the command line or are `at_table`.
        """
        budgets = [each for each in _EARLY_PLAYOUTS if 2 * each < self.playouts and (each or self.has_opinion)]
        names = dict.fromkeys([*self.roster.named, *filter(None, at_table)])
        networks = [name for name in names if isinstance(self.roster.agent(name), Evaluating)]
        for playouts in [*budgets, self.playouts] if sharpening else [self.playouts]:
            with self.roster.using(self.agent, "hints") as agent:
                found = analyse(view, agent, playouts=playouts, seed=self.seed)
            hint = Hint([_rated(found, entry) for entry in found.order], playouts, [], [])
            for name in networks:
                try:
                    with self.roster.using(name, "hints") as network:
                        hint.opinions.append(_opinion(name, network, view, found))
                except AgentFailure as failure:  # It may not fit this table, which is no reason to give no hint.
                    hint.failures.append(escaped(f"{name} has no opinion: {failure.cause}"))
            yield hint

    def likely_colours(self, view: View) -> tuple[int, list[float], list[float]]:
        """Return the next seat with cards, and its chance to hold each colour: by its turns, and by a blind guess."""
        players = view.rules.players
        later = (view.seat[0] + np.arange(1, players)) % players
        holding = later[view.cards_left[0, later] > 0]
        if not len(holding):
            raise ArgumentError("no other seat has cards left")
        with self.roster.using(self.agent, "hints") as agent:
            belief = posterior(view, agent, seed=self.seed)
        seat = int(holding[0])
        hands = belief.sample(np.random.default_rng(0), np.zeros(_SAMPLED_HANDS, int)).hands[:, seat]
        chances = [float((hands // VALUES == colour).any(1).mean()) for colour in range(view.rules.colours)]
        size = int(view.hand_sizes[0, seat])
        unseen = view.unseen[0].reshape(-1, VALUES).sum(1).tolist()[: view.rules.colours]
        blind = [1 - comb(sum(unseen) - count, size) / comb(sum(unseen), size) for count in unseen]
        return seat, chances, blind

    def review(self, record: Record, seats: Sequence[int]) -> Iterator[tuple[int, Verdict]]:
        """Yield what `judge_turns` does, and let other reviews use the agent between two turns."""
        verdicts = judge_turns(record, seats, self.roster.agent(self.agent, "review"), self.playouts, self.seed)
        while True:
            with self.roster.using(self.agent, "review"):
                judged = next(verdicts, None)
            if judged is None:
                return
            yield judged

    @property
    def quick_judge(self) -> str:
        """The agent that rates whole files, which must have an opinion without search."""
        return self.agent if self.has_opinion else DEFAULT_AGENT

    def points_lost(self, records: Sequence[Record], seat: int | None) -> list[list[float | None]]:
        """Return what each seat of each game lost in the `quick_judge`'s opinion; None for all but `seat`, if given."""
        from fatfish_agents.analysis.review import review

        with self.roster.using(self.quick_judge, "file") as agent:
            turns = review(records, agent, playouts=0, seats=None if seat is None else [seat])
        sums = turns.groupby(["game", "seat"])["loss"].sum().to_dict()
        return [[sums.get((game, seat)) for seat in range(each.rules.players)] for game, each in enumerate(records)]


def judge_turns(
    record: Record, seats: Sequence[int], judge: Agent, playouts: int, seed: int
) -> Iterator[tuple[int, Verdict]]:
    """Yield the number of each whole turn of these seats, from 0, with its verdict. A verdict tells of the hand."""
    from fatfish_agents.analysis.review import review_turns  # pandas is slow to load, and a game can begin without it

    turns = list(play_turns(record.replay(0), record.actions))
    for rows in review_turns(record, judge, playouts=playouts, seats=seats, seed=seed):
        for row in rows.to_dict("records"):
            yield row["number"], _verdict(row, turns[row["number"]].before.view(), playouts)


def _verdict(row: Mapping[Any, Any], view: View, playouts: int) -> Verdict:
    """Return the verdict for a row of `review`. Its points are rounded here, so that every place shows the same."""
    if row["loss"] == row["win_loss"] == 0 and not row["loss_error"] > 0:  # also the same cards in another order
        return Verdict(row["margin"], row["win"], None, 0.0, 0.0, 0.0)
    ends = mean_interval(*_sums(playouts, row["loss"], row["loss_error"])) if playouts else [row["loss"]] * 2
    low, high = (round(float(end), 1) for end in ends)
    better = next(turn for turn in legal_turns(view) if str(turn) == row["best"]) if low > 0 else None
    return Verdict(row["margin"], row["win"], row["best"], round(row["loss"], 1), low, high, better)


def review_text(turns: Sequence[PlayedTurn], verdicts: Mapping[int, Verdict], seat: int, title: str) -> str:
    """Return the turns of a seat for which a better one was found, the worst first. Turns count from 1."""
    own = {number: verdict for number, verdict in verdicts.items() if turns[number].seat == seat}
    worst = sorted((number for number in own if own[number].better), key=lambda number: -own[number].cost)
    lines = [f"  Turn {number + 1}: {turns[number].told()}. {own[number].comparison()}" for number in worst]
    heading = f"{title}: {sum(verdict.is_costly for verdict in own.values())} of {len(own)} turns costly."
    return "\n".join([heading, *(lines or ["  No clearly better turn was found."])])


def _rated(found: Analysis, entry: int) -> RatedTurn:
    turn = Turn.from_turns(found.turns, entry)
    win = float(found.win[entry])
    margin = float(found.margin[entry])
    playouts = int(found.playouts[entry])
    if not playouts:
        return RatedTurn(turn, win, margin, None, None)
    win_range = rate_interval(*_sums(playouts, win, float(found.win_error[entry])))
    margin_range = mean_interval(*_sums(playouts, margin, float(found.margin_error[entry])))
    return RatedTurn(turn, win, margin, win_range, margin_range)


def _sums(count: int, mean: float, error: float) -> tuple[int, float, float]:
    """Return the count, the sum and the sum of squares of some values, from their mean and its standard error."""
    return count, count * mean, count * (mean**2 + (count - 1) * error**2)


def _opinion(name: str, network: Agent, view: View, found: Analysis) -> Opinion:
    policy, values = call(network, "evaluate", view)
    first_cards: dict[Turn, float] = defaultdict(float)
    for action in np.flatnonzero(view.action_mask()[0, :END_TURN]):
        slot, row = decode_action(action)
        first_cards[Turn(row, (Card(view.hand[0, slot]),))] += float(policy[0, action])
    likeliest = dict(sorted(first_cards.items(), key=lambda item: -item[1]))

    # A whole turn's probability is the product over its actions. No hidden card comes to light within a turn.
    legal = view.turns()
    games = view.sample(np.random.default_rng(0))[legal.game]
    products = np.ones(len(legal))
    for actions in legal.actions.T:
        if len(going_on := np.flatnonzero(actions != NO_ACTION)):
            policy, _ = call(network, "evaluate", games.view(where=going_on))
            products[going_on] *= policy[np.arange(len(going_on)), actions[going_on]]
            games.step(actions, where=going_on)
    entries = [found.entry(0, actions[actions != NO_ACTION]) for actions in legal.actions]
    totals = np.bincount(entries, products, len(found.turns))
    return Opinion(name, float(values[0]), likeliest, totals[found.order].tolist())
