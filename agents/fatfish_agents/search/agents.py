"""`search` and `champion`: two settings of `analyse` that play."""

import os
from functools import partial

import numpy as np

from fatfish_agents.baselines.scripted import HeuristicAgent
from fatfish_agents.baselines.weights import POINT
from fatfish_agents.networks.player import WIN_WEIGHT
from fatfish_agents.search.analysis import MAX_PLAYOUTS, USUAL_CANDIDATES, Analysis, Budget, Evaluator, analyse
from fatfish_agents.search.beliefs import Inference
from fatfish_agents.search.guides import (
    DEFAULT_AGENT,
    SEARCH_WIN_WEIGHT,
    Guide,
    earned,
    has_opinion,
    make_guide,
    utility,
)
from fatfish_env import View, make_agent
from fatfish_env.actions import END_TURN
from fatfish_env.errors import ArgumentError
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike, takes_trust
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, real_number, whole_number
from fatfish_env.utils.machine import require_numba

PLAYING_TO_WIN = 0.85
"""The win weight of a search that is judged by its wins alone. A little of the margin makes its playouts less noisy."""


class SearchingAgent:
    """An agent that searches anew for each action.

    Args:
        playouts: The most playouts for one action. With it the choice depends only on the view and the generator.
        ms: Or a budget of time for one action, in milliseconds.
    """

    name: str
    usual_playouts: int

    def __init__(self, playouts: int | None = None, ms: float | None = None) -> None:
        require_numba(f"agent {self.name}")
        if playouts is not None and ms is not None:
            raise ArgumentError(f"give {self.name} a budget of playouts or of ms, not both")
        playouts = self.usual_playouts if playouts is None else playouts
        self.playouts = whole_number("playouts", playouts, 1, MAX_PLAYOUTS)
        self.seconds = None if ms is None else real_number("ms", ms, 0.01, 1e9) / 1000

    @property
    def repeatable(self) -> bool:
        """Whether the same view and generator always give the same action, which a budget of time does not."""
        return self.seconds is None

    def _budget(self, choosing: int, limit: int, rating: int = 0) -> Budget:
        return Budget(choosing, rating, limit, ms=None if self.seconds is None else self.seconds * 1000)


class SearchAgent(SearchingAgent):
    """Tries the favourite turns of `heuristic` on uniform deals, with `heuristic` in every seat. It learns nothing."""

    name = "search"
    usual_playouts = 1000
    _MOST_CANDIDATES = 16
    _PLAYOUTS_PER_CANDIDATE = 40
    _PRIOR_WEIGHT = 2.0
    """A point in the heuristic's eyes is a head start of this utility, divided by the budget of playouts."""
    _ROUNDS = 2
    """How many times round the table an early playout runs. Playing on to the end would add mostly noise."""
    _CARDS_PLAYED_OUT = 6
    """With this many cards a seat still to come, or fewer, playouts run to the end."""
    _SOLVED_CARDS = 6
    """With this many cards still to be laid, or fewer, all turns are tried, and each world is solved."""
    _SOLVED_PLAYOUTS = 256

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        mask = view.action_mask()
        actions = np.where(mask.any(1), mask.argmax(1), END_TURN)
        for index in np.flatnonzero(mask.sum(1) > 1).tolist():  # Seeded choices need one game after the other.
            actions[index] = self._choose(view[index], rng)
        return actions

    def _choose(self, view: View, rng: np.random.Generator) -> int:
        from fatfish_agents.search.kernels import play_out, solve

        players = view.rules.players
        to_come = int(view.cards_left.sum())
        evaluator: Evaluator
        if to_come <= self._SOLVED_CARDS:
            evaluator = solve
            playouts = min(self.playouts, self._SOLVED_PLAYOUTS)
        else:
            is_late = to_come <= self._CARDS_PLAYED_OUT * players
            evaluator = partial(play_out, turns=to_come if is_late else self._ROUNDS * players)
            playouts = self.playouts
        found = analyse(
            view,
            Guide(HeuristicAgent()),
            candidates=self._head_starts,
            belief="uniform",
            evaluator=evaluator,
            budget=self._budget(playouts, playouts),
            seed=rng,
        )
        return int(found.action[0])

    def _head_starts(self, view: View, turns: Turns, opinion: Array) -> Array:
        from fatfish_agents.search.kernels import heuristic_values

        if view.cards_left.sum() <= self._SOLVED_CARDS:
            return np.zeros(len(turns))
        values = heuristic_values(view, turns)
        count = min(max(self.playouts // self._PLAYOUTS_PER_CANDIDATE, 2), self._MOST_CANDIDATES)
        head_starts = values / POINT * self._PRIOR_WEIGHT / self.playouts
        head_starts[np.argsort(-values, kind="stable")[count:]] = -np.inf
        return head_starts


class ChampionAgent(SearchingAgent):
    """A network proposes turns, reads the next seat's hand, plays every seat in the playouts, and values their ends.

    Args:
        playouts: The most playouts for one action. It spends an eighth of them for each candidate turn.
        ms: Or a budget of time for one action, in milliseconds.
        network: Any agent with ``rate_turns`` or ``evaluate``, or its name or folder.
        win_weight: That of the reward which the values of ``evaluate`` predict, as in `train`. By default it is the
            network's own attribute of this name, which a run has, or else 0.5.
        trust: Allow the code that the network's checkpoint names.
    """

    name = "champion"
    usual_playouts = 512
    _PARTICLES_PER_PLAYOUT = 0.375
    _PARTICLES_PER_SECOND = 10_000
    _FEWEST_PARTICLES = 32
    """Fewer would add more noise than knowledge, so a smaller budget deals the hidden cards uniformly."""
    _MOST_PARTICLES = 8192
    _VALUE_SHARE = 16
    """For the value that `decide` returns, each candidate gets this part of the budget in fresh playouts."""

    def __init__(
        self,
        playouts: int | None = None,
        ms: float | None = None,
        *,
        network: AgentLike | None = None,
        win_weight: float | None = None,
        trust: bool = False,
    ) -> None:
        super().__init__(playouts, ms)
        network = DEFAULT_AGENT if network is None else network
        is_named = isinstance(network, str | os.PathLike)
        is_trusted = flag("trust", trust, False) and is_named and takes_trust(agent_name(network))
        self.network = make_agent(network, trust=True) if is_trusted else make_agent(network)
        if win_weight is None:
            win_weight = getattr(self.network, "win_weight", WIN_WEIGHT)
        self.win_weight = real_number("win_weight", win_weight, 0, 1)
        if not has_opinion(self.network):
            raise ArgumentError(
                "network must be an agent with rate_turns(view) or evaluate(view), such as ppo-v2 or a run's folder; "
                f"{agent_name(network)} has no such method"
            )

    @property
    def weights(self) -> dict[str, Array] | None:
        """The weights of its network, whose hash a result names."""
        return getattr(self.network, "weights", None)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        return self._analyse(view, rng, rating=0).action

    def decide(self, view: View, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
        """Return the actions, with the `policy` and the `value` of the search, as targets for expert iteration.

        Like the values of ``evaluate``, this one leaves out the reward that the seat has earned so far.
        """
        found = self._analyse(view, rng, rating=max(self.playouts // self._VALUE_SHARE, 2))
        utilities = utility(found.win, found.margin, view.rules.players)
        value = np.append(utilities, np.nan)[found.best] - earned(view, SEARCH_WIN_WEIGHT)
        return found.action, {"policy": found.policy.astype(np.float32), "value": value.astype(np.float32)}

    def _analyse(self, view: View, rng: np.random.Generator, rating: int) -> Analysis:
        guide = make_guide(self.network, self.win_weight)
        if self.seconds is None:
            particles = int(self.playouts * self._PARTICLES_PER_PLAYOUT)
        else:
            particles = int(self.seconds * self._PARTICLES_PER_SECOND)
        inference = Inference(guide, min(particles, self._MOST_PARTICLES), seats=1)
        budget = self._budget(max(self.playouts // USUAL_CANDIDATES, 1), self.playouts, rating)
        belief = inference if particles >= self._FEWEST_PARTICLES else "uniform"
        return analyse(view, guide, belief=belief, budget=budget, win_weight=PLAYING_TO_WIN, seed=rng)
