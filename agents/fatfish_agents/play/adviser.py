"""Hints, likely colours and reviews, as plain data. All rest only on what the seat in question knew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import comb
from operator import itemgetter

import numpy as np

from fatfish_agents.analysis.estimates import interval_around
from fatfish_agents.analysis.story import PLAYOUTS, Verdict, judge_turns
from fatfish_agents.play.controller import Player, Roster
from fatfish_agents.play.page import Data, tried
from fatfish_agents.search.analysis import Analysis, analyse
from fatfish_agents.search.beliefs import posterior
from fatfish_agents.search.guides import DEFAULT_AGENT, PolicyGuide, find_turns, has_opinion
from fatfish_env import Agent, ArgumentError, Game, Record, View
from fatfish_env.cards import VALUES
from fatfish_env.contracts import Evaluating
from fatfish_env.errors import escaped
from fatfish_env.players.agent import AgentFailure, call, guard
from fatfish_env.turns import Turn
from fatfish_env.utils.checks import whole_number

HINTED_TURNS = 3

_EARLY_PLAYOUTS = (0, 32, 256, 2048)
_SAMPLED_HANDS = 4096


class Adviser:
    """The `agent` of a `roster` that gives hints and reviews, with `playouts` behind each of a search's figures.

    Attributes:
        budgets: The playouts of the ever sharper hints that the page shows.
        quick_judge: The agent that rates whole files, which must have an opinion without search.
    """

    def __init__(self, roster: Roster, agent: str, playouts: int = PLAYOUTS, seed: int = 0) -> None:
        needs_search = not has_opinion(roster.agent(agent))
        self.roster = roster
        self.agent = agent
        self.playouts = whole_number("playouts", playouts, 2) if playouts or needs_search else 0
        self.seed = seed
        early = _EARLY_PLAYOUTS[1:] if needs_search else _EARLY_PLAYOUTS
        self.budgets = [*(each for each in early if 2 * each < playouts), playouts]
        self.quick_judge = DEFAULT_AGENT if needs_search else agent

    def hint(self, game: Game, playouts: int, at_table: Iterable[Player] = ()) -> Data:
        """Return the best turns of the seat on turn, and the opinions of the networks at the table or on offer by name.

        A network's favourite turn is listed too, after the best ones.
        """
        with self.roster.using(self.agent, "hints") as agent:
            found = analyse(game.view(), agent, playouts=playouts, seed=self.seed)
        networks: list[Data] = []
        failures = []
        for name in dict.fromkeys([*self.roster.named, *(player.agent for player in at_table if player.agent)]):
            if isinstance(self.roster.agent(name), Evaluating):
                try:
                    with self.roster.using(name, "hints") as network:
                        networks.append({"name": escaped(name)} | opinion(network, found))
                except AgentFailure as failure:  # It may not fit this table, which is no reason to give no hint.
                    failures.append(escaped(f"{name} has no opinion: {failure.cause}"))
        favourites = [network["turns"].argmax() for network in networks]
        entries = [entry for rank, entry in enumerate(found.order) if rank < HINTED_TURNS or entry in favourites]
        return {
            "turns": [tried(game, Turn.from_turns(found.turns, entry)) | _figures(found, entry) for entry in entries],
            "playouts": playouts,
            "networks": [network | {"turns": network["turns"][entries].tolist()} for network in networks],
            "network_failures": failures,
        }

    def likely_colours(self, view: View) -> Data:
        """Return the next seat with cards, and its chance to hold each colour: by its turns, and by a blind guess."""
        later = np.roll(np.arange(view.rules.players), -view.seat[0])[1:]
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
        return {"seat": seat, "chances": chances, "blind": blind}

    def review(self, record: Record, seat: int | None) -> Iterator[tuple[int, Verdict]]:
        """Yield what `judge_turns` does, and let other reviews use the agent between two turns."""
        verdicts = judge_turns(record, seat, self.roster.agent(self.agent, "review"), self.playouts, self.seed)
        while True:
            with self.roster.using(self.agent, "review"):
                judged = next(verdicts, None)
            if judged is None:
                return
            yield judged

    def points_lost(self, records: Sequence[Record], seat: int | None) -> list[list[float | None]]:
        """Return what each seat of each game lost in the `quick_judge`'s opinion; None for all but `seat`, if given."""
        from fatfish_agents.analysis.review import review

        with self.roster.using(self.quick_judge, "file") as agent:
            turns = review(records, agent, seats=None if seat is None else [seat])
        sums = turns.groupby(["game", "seat"])["loss"].sum().to_dict()
        return [[sums.get((game, seat)) for seat in range(each.rules.players)] for game, each in enumerate(records)]


def _figures(found: Analysis, entry: int) -> Data:
    """Return a turn's chance to win and its margin, with their 95% intervals if it was searched."""
    win = float(found.win[entry])
    margin = float(found.margin[entry])
    count = int(found.playouts[entry])
    win_range = interval_around(win, found.win_error[entry], count, is_rate=True) if count else None
    margin_range = interval_around(margin, found.margin_error[entry], count) if count else None
    return {"win": win, "margin": margin, "win_range": win_range, "margin_range": margin_range}


def opinion(network: Agent, found: Analysis) -> Data:
    """Return a network's value of an analysed position, and its probability for each first card and distinct turn."""
    view = found.view
    _, values = call(network, "evaluate", view)
    legal = view.turns()
    with guard(network, "evaluate", view):
        shares = PolicyGuide(network).turn_probabilities(view, legal)
    firsts: dict[tuple[str, int], float] = defaultdict(float)
    for index, share in enumerate(shares.tolist()):
        row, cards = Turn.from_turns(legal, index)
        firsts[str(cards[0]), row] += share
    first_cards = [{"card": card, "row": row, "probability": share} for (card, row), share in firsts.items()]
    return {
        "value": float(values[0]),
        "first_cards": sorted(first_cards, key=itemgetter("probability"), reverse=True),
        "turns": np.bincount(find_turns(view, found.turns, legal.game, legal.actions), shares),
    }
