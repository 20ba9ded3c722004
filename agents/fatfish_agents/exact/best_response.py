"""`exploitability`: the exact best response to an agent in a small game."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fatfish_agents.exact.tree import AllDeals, Decisions, Policy, fiasco_stamps, is_same_game, view_keys, walk
from fatfish_agents.runs.folder import rules_data
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import END_TURN, Agent, AgentError, Games, Mixture, Rules, View, make_agent
from fatfish_env.actions import ACTIONS
from fatfish_env.contracts import Stochastic, has_memory, is_repeatable
from fatfish_env.errors import escaped
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.registry import AgentLike
from fatfish_env.rules import RulesLike, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import choose, draw_keys

_TIE = 1e-12
"""Actions whose values differ by less than this part of the best count as equally good."""
_BATCH = 8192
_TRIAL_GAMES = 32
_CHECKED_ONE_IN = 32
"""On one in so many views, and at least on so many, `act` is compared with `probabilities`."""
_MAX_DEVIATIONS = 6
"""An agent that plays by its probabilities strays this many standard deviations from them once in a billion times."""


@dataclass(frozen=True)
class Exploitability:
    """How beatable an agent is, exactly.

    Attributes:
        agent: Its name.
        rules: The game.
        best_response: The win rate of the best response to it, in seat 0 and in seat 1. A tie counts half.
        response: That best response, as an agent for either seat.
    """

    agent: str
    rules: Rules
    best_response: tuple[float, float]
    response: Agent = field(repr=False, compare=False)

    @property
    def exploitability(self) -> float:
        """The best response's win rate, averaged over the two seats, less one half. It is 0 for an equilibrium."""
        return max(sum(self.best_response) / 2 - 0.5, 0.0)  # Only rounding can make it negative.

    @property
    def gain(self) -> float:
        """The exploitability, under the name that it has in an `ExploitabilityBound`."""
        return self.exploitability

    @property
    def gain_interval(self) -> tuple[float, float]:
        """The exploitability twice, since an exact figure has no error."""
        return self.exploitability, self.exploitability

    def to_dict(self) -> dict[str, Any]:
        """Return what ``fatfish exploit --method exact --json`` prints."""
        return {
            "format": "fatfish-exploitability",
            "version": 1,
            "agent": self.agent,
            "exploitability": self.exploitability,
            "best_response": list(self.best_response),
            "is_lower_bound": False,
            "rules": rules_data(self.rules),
        }

    def __str__(self) -> str:
        first, second = self.best_response
        return (
            f"The exploitability of {escaped(self.agent)} is exactly {self.exploitability:z.6f}.\n"
            f"The best response wins {first:.4%} in seat 0 and {second:.4%} in seat 1."
        )


def exploitability(agent: AgentLike, rules: RulesLike, *, progress: bool = False) -> Exploitability:
    """Compute the exact best response to an agent, by walking every deal of a small two-player game.

    Args:
        agent: Anything that `make_agent` takes. If it draws at random, it needs ``probabilities(view)``.
            A `Mixture` of such agents is measured too.
        rules: `Rules`, ``"tiny"``, ``"small"`` or a file of rules.
        progress: Show a progress bar on standard error.

    Raises:
        AgentError: The agent has memory, or draws at random without giving its probabilities.
        ArgumentError: The game is too large, or has more than two players.
    """
    rules = resolve_rules(rules)
    name = agent_name(agent)
    deals = AllDeals(rules, keeps_trees=False)
    policies = _exact_policies(make_agent(agent), name, rules)
    wins = [0.0, 0.0]
    tables = [(np.zeros(0, np.uint64), np.zeros(0, np.uint8))]  # A game may have no choices at all.
    needs_memory = False
    with progress_bar("Best response", progress) as show:
        for number, (games, probabilities) in enumerate(deals, 1):
            for seat in range(rules.players):
                tree = walk(games, probabilities, [seat], policies)
                (decisions,) = tree.decisions
                values = decisions.best_values(np.bincount(tree.sequences[:, 0], tree.payoffs, decisions.count))
                wins[seat] += float(values[0])
                tables += _best_choices(decisions, values)
                needs_memory |= any(level.fiasco_stamps.any() for level in decisions.levels)
            show(number / len(deals), "")
    keys, choices = map(np.concatenate, zip(*tables, strict=True))
    response = BestResponse(rules, keys, choices, f"best response to {name}")
    return Exploitability(name, rules, (wins[0], wins[1]), _WatchingMistakes(response) if needs_memory else response)


def _exact_policies(agent: Agent, name: str, rules: Rules) -> dict[Policy, float]:
    """Return the policies by which an agent may play a whole game, each with its probability.

    Only a `Mixture` has several. Averaging them would be wrong, since a member's earlier turns tell who was drawn.
    """
    if not isinstance(agent, Mixture):
        return {ExactPolicy(agent, name, rules): 1.0}
    return {
        policy: share * inner_share
        for member, member_name, share in zip(agent.members, agent.member_names, agent.shares, strict=True)
        for policy, inner_share in _exact_policies(member, member_name, rules).items()
    }


def _best_choices(decisions: Decisions, values: Array) -> list[tuple[Array, Array]]:
    """Return for each level the keys at which the first legal action is not the best, and the best one's place.

    Information sets with one key differ only in when the seat drew which of its cards, so they have the same best
    actions. A key is that of the view, plus the date of the game's first mistake.
    """
    tables = []
    stamp_after = np.zeros(decisions.count, np.uint8)  # each sequence
    for level in decisions.levels:
        stamps = np.maximum(stamp_after[level.parents], level.fiasco_stamps)
        stamp_after[level.sequences] = stamps.repeat(level.sizes)
        action_values = values[level.sequences]
        enough = (1 - _TIE) * np.maximum.reduceat(action_values, level.starts)
        best = np.flatnonzero(action_values >= enough.repeat(level.sizes))
        choices = (best[np.searchsorted(best, level.starts)] - level.starts).astype(np.uint8)
        tables.append(((level.keys + stamps)[choices > 0], choices[choices > 0]))
    return tables


class BestResponse:
    """Plays a best response from a table. Where its opponent would never lead, it takes the first legal action.

    Args:
        rules: The only rules that it plays.
        keys: The keys of the views in which it does not take the first legal action.
        choices: For each, the place of its action among the legal ones.
    """

    def __init__(self, rules: Rules, keys: Array, choices: Array, name: str) -> None:
        self.rules = rules
        self.name = name
        self._keys, firsts = np.unique(keys, return_index=True)
        self._choices = choices[firsts]

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view."""
        return self.actions(view)

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): 1 for the action that `act` takes."""
        return np.eye(ACTIONS)[self.actions(view)]

    def actions(self, view: View, stamps: Array | int = 0) -> Array:
        """Return the actions, given the highest of the `fiasco_stamps` in each game so far."""
        if not is_same_game(view.rules, self.rules):
            raise AgentError(f"agent {self.name} was computed for {self.rules}, and cannot play {view.rules}")
        choices = np.zeros(len(view), int)
        if len(self._keys) and len(view):
            keys = view_keys(view) + stamps
            places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            choices = np.where(self._keys[places] == keys, self._choices[places], 0)
        actions = (view.action_mask().cumsum(1) > choices[:, None]).argmax(1)
        return np.where(view.current_player == view.seat, actions, END_TURN)


class _WatchingMistakes:
    """The best response to an agent that makes mistakes. It remembers when the first was, which is a clue."""

    def __init__(self, response: BestResponse) -> None:
        self.name = response.name
        self._response = response
        self._stamps: dict[int, int] = {}

    def spawn(self) -> "_WatchingMistakes":
        return _WatchingMistakes(self._response)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        games = view.game_id.tolist()
        earlier = np.array([self._stamps.get(game, 0) for game in games], np.uint8)
        stamps = fiasco_stamps(view)
        stamps = np.where(stamps > 0, np.maximum(stamps, earlier), stamps)  # With no fiasco yet, a new game has begun.
        self._stamps.update(zip(games, stamps.tolist(), strict=True))
        return self._response.actions(view, stamps)


class ExactPolicy:
    """Gives the probabilities of an agent's actions, and keeps checking that the agent plays by them."""

    def __init__(self, agent: Agent, name: str, rules: Rules) -> None:
        self.agent = agent
        self.name = name
        self._rng = np.random.default_rng(0)
        self._surplus = 0.0  # how much more often than expected it has taken its likeliest action
        self._variance = 0.0  # of that count
        if has_memory(agent):
            raise self._refusal("it has memory (spawn or end), so its play depends on more than the view")
        if not is_repeatable(agent) and not isinstance(agent, Stochastic):
            raise self._refusal("it says that it does not repeat itself, and has no probabilities(view)")
        self._check_memory(rules)

    def __call__(self, view: View) -> Array:
        """Return (games, 13): the probability of each action, for views of seats on turn. Equal ones count once."""
        keys = view_keys(view, view.fiasco, view.mistakes)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(self._in_batches(view[firsts])[places])

    def _check_memory(self, rules: Rules) -> None:
        """Show the agent some games from start to end, and then backwards. It must give the same answers."""
        games = Games(rules, _TRIAL_GAMES, seed=0)
        answers = []
        while not games.done.all():
            view = games.view(where=~games.done)
            answers.append((view, self._in_batches(view)))
            games.step(choose(games.action_mask(), draw_keys(self._rng, len(games))))
        if not all(np.allclose(self._in_batches(view), answer) for view, answer in reversed(answers)):
            raise self._refusal("its play depends on the views that it was shown before, so it has memory")

    def _in_batches(self, view: View) -> Array:
        read = self._stated if isinstance(self.agent, Stochastic) else self._observed
        return np.concatenate([read(view[first : first + _BATCH]) for first in range(0, len(view), _BATCH)])

    def _observed(self, view: View) -> Array:
        """Return the actions of an agent that seems to be deterministic, one-hot."""
        before = self._rng.bit_generator.state
        actions = ask(self.agent, view[:], self._rng).copy()
        if self._rng.bit_generator.state != before:
            raise self._refusal("it draws random numbers without giving its probabilities: add probabilities(view)")
        backwards = np.arange(len(view))[::-1]  # An agent may seed a generator of its own anew for each batch.
        if (ask(self.agent, view[backwards], self._rng) != actions[backwards]).any():
            raise self._refusal(
                "it chose different actions for the same view, so it has memory or draws at random; "
                "in the second case, add probabilities(view)"
            )
        return np.eye(ACTIONS)[actions]

    def _stated(self, view: View) -> Array:
        probabilities: Array = call(self.agent, "probabilities", view)
        probabilities = probabilities / probabilities.sum(1, keepdims=True)
        checked = max(len(view) // _CHECKED_ONE_IN, _CHECKED_ONE_IN)
        self._check_act(view[self._rng.integers(len(view), size=checked)])
        return np.asarray(probabilities)

    def _check_act(self, view: View) -> None:
        probabilities = call(self.agent, "probabilities", view).copy()
        if not np.allclose(call(self.agent, "probabilities", view), probabilities):
            raise self._refusal("it gave different probabilities for the same view, so it has memory or draws them")
        actions = ask(self.agent, view, self._rng)
        top = probabilities.max(1).clip(max=1)
        self._surplus += ((actions == probabilities.argmax(1)) - top).sum()
        self._variance += (top * (1 - top)).sum()
        is_impossible = probabilities[np.arange(len(view)), actions] == 0
        if is_impossible.any() or abs(self._surplus) > _MAX_DEVIATIONS * (self._variance**0.5 + 1):
            raise self._refusal("act(view, rng) does not choose with the probabilities that probabilities(view) gives")

    def _refusal(self, reason: str) -> AgentError:
        return AgentError(f"agent {self.name} cannot be measured exactly: {reason}")
