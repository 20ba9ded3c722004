"""An agent as the search consults it: its opinion of each turn, and how likely it is to play a given one.

There is one class for agents that rate turns, one for those with a policy and a value, and one for all others.
"""

from collections.abc import Callable

import numpy as np

from fatfish_agents.networks.player import WIN_SCALE, WIN_WEIGHT
from fatfish_agents.networks.td import TDAgent
from fatfish_env import Agent, Games, View, make_agent
from fatfish_env.actions import ACTIONS, END_TURN, NO_ACTION
from fatfish_env.contracts import Evaluating, Stochastic, TurnRating, has_memory
from fatfish_env.errors import ArgumentError
from fatfish_env.players.agent import agent_name, call
from fatfish_env.players.registry import AgentLike
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY, ROWS, SLOTS
from fatfish_env.turns import Turns
from fatfish_env.utils.arrays import Array

DEFAULT_AGENT = "td"
SEARCH_WIN_WEIGHT = 0.7
"""How much the win counts beside the margin, unless the caller says otherwise. `td` ranks its turns in the same way."""
POINTS_PER_UTILITY = 10

_TEMPERATURE = 0.05
"""A player who is roughly like a turn-rating agent chooses a turn e times less often if it loses this much utility."""
_UTILITY_PER_NAT = 0.03
"""What a turn is taken to lose for each unit by which its log-probability under a policy trails the favourite's."""
_LEAST_PROBABILITY = 1e-30
_POINTS_PER_LOGIT = 5.5
"""A lead of so many points in the expected margin multiplies the odds of a win by e."""
_MARGINS = np.arange(-300.0, 301.0)


def utility(win: Array, margin: Array, players: int, win_weight: float = SEARCH_WIN_WEIGHT) -> Array:
    """Return the mix of a win chance and a margin that `train` uses as its reward. An even game is worth 0."""
    return (1 - win_weight) * margin / POINTS_PER_UTILITY + WIN_SCALE * win_weight * (win - 1 / players)


def earned(view: View, win_weight: float) -> Array:
    """Return the part of that reward which each seat has had so far, in games that are not over."""
    return np.asarray((1 - win_weight) * view.margins[np.arange(len(view)), view.seat] / POINTS_PER_UTILITY)


def has_opinion(agent: Agent) -> bool:
    """Return whether an agent can rate turns without playouts."""
    return isinstance(agent, TurnRating | Evaluating)


def take_turns(games: Games, actions: Array) -> None:
    """Take each game's actions (games, 4) in order. Those that are NO_ACTION or not legal are skipped."""
    every = np.arange(len(games))
    for column in actions.T[(actions != NO_ACTION).any(0)]:
        games.step(column, where=(column != NO_ACTION) & games.action_mask()[every, column])


def actions_for(hands: Array, rows: Array, cards: Array) -> Array:
    """Return the actions (games, 4) that lay `cards` from `hands` on `rows`, and then end the turn.

    Both `cards` and `hands` are (games, 4). `cards` is padded with -1, and a game without a card gives no action.
    """
    every = np.arange(len(hands))
    unused = hands.copy()
    actions = np.full((len(hands), SLOTS), NO_ACTION)
    counts = (cards >= 0).sum(1)
    for place in range(counts.max(initial=0)):
        slots = (unused == cards[:, place, None]).argmax(1)
        unused[every, slots] = -1
        actions[:, place] = np.where(place < counts, ROWS * slots + rows, NO_ACTION)
    actions[(np.arange(SLOTS) == counts[:, None]) & (counts[:, None] > 0)] = END_TURN
    return actions


def find_turns(view: View, turns: Turns, games: Array, actions: Array) -> Array:
    """Return for some actions (count, 4) the index of the equivalent one among `turns`, or -1 if there is none.

    Args:
        view: The games.
        turns: Its distinct turns.
        games: The place in the view of the game that each turn in `actions` is for.
        actions: Whole turns, padded with NO_ACTION. A closing action 12 makes no difference.
    """
    legal = view.turns()
    found = _places(_action_keys(legal.game, legal.actions), _action_keys(games, actions))
    return np.append(_places(turns.outcomes(), legal.outcomes()), -1)[found]


def _action_keys(games: Array, actions: Array) -> Array:
    digits = np.where(actions == NO_ACTION, END_TURN, actions)
    return np.asarray(games * ACTIONS ** actions.shape[1] + digits @ ACTIONS ** np.arange(actions.shape[1]))


def _places(keys: Array, wanted: Array) -> Array:
    """Return the index in `keys` of each wanted one, or -1."""
    order = np.append(np.argsort(keys), -1)
    found = order[np.searchsorted(keys[order[:-1]], wanted)]
    return np.where(np.append(keys, -1)[found] == wanted, found, -1)


class Guide:
    """An agent that only acts. It has no opinion, so all that is known of a turn comes from playing on."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def rate(self, view: View) -> tuple[Turns, Array, Array]:
        """Return the distinct turns, and the agent's opinion of the win chance and the final margin after each."""
        turns = view.turns().distinct()
        return turns, np.full(len(turns), np.nan), np.full(len(turns), np.nan)

    def probability(self, games: Games, actions: Array, rng: np.random.Generator) -> Array:
        """Return how likely the agent is to lay the cards that each game's `actions` lay, and to stop there.

        For an agent that does not state its probabilities, this is 1 or 0 by one trial.
        """
        return _product(games, actions, lambda games, asked: self._choices(games, asked, rng))

    def plausibility(self, games: Games, actions: Array, rng: np.random.Generator) -> Array:
        """Return the same for a player who is only roughly like the agent."""
        return self.probability(games, actions, rng)

    def _choices(self, games: Games, asked: Array, rng: np.random.Generator) -> Array:
        if isinstance(self.agent, Stochastic) and not has_memory(self.agent):
            return np.asarray(call(self.agent, "probabilities", games.view(where=asked)))
        line_up = np.where(asked, 0, NOBODY)[:, None].repeat(games.rules.players, axis=1)
        return np.eye(ACTIONS)[Seating([self.agent]).act(games, line_up, rng)[asked]]


class RatingGuide(Guide):
    """An agent with `rate_turns`."""

    def rate(self, view: View) -> tuple[Turns, Array, Array]:
        """Return what the agent's `rate_turns` does."""
        turns, win, margin = call(self.agent, "rate_turns", view)
        return turns, np.array(win, float), np.array(margin, float)

    def choose(self, games: Games) -> tuple[Array, Array, Array]:
        """Return the actions (games, 4) of the best turn of each seat on turn, with its win chance and margin."""
        turns, win, margin = self.rate(games.view())
        best = turns.best(utility(win, margin, games.rules.players))
        return turns.actions[best], win[best], margin[best]

    def plausibility(self, games: Games, actions: Array, rng: np.random.Generator) -> Array:
        """Return 1 for the best turn, and the less for another the more it loses."""
        return np.asarray(np.exp(-np.maximum(self._losses(games, actions), 0) / _TEMPERATURE))

    def _losses(self, games: Games, actions: Array) -> Array:
        view = games.view()
        turns, win, margin = self.rate(view)
        values = utility(win, margin, view.rules.players)
        played = find_turns(view, turns, np.arange(len(view)), actions)
        return np.where(played >= 0, values[turns.best(values)] - values[played], np.inf)


class TDGuide(RatingGuide):
    """A `td` network, which finds its best turn several times faster than it lists and rates them all."""

    agent: TDAgent

    def choose(self, games: Games) -> tuple[Array, Array, Array]:
        """Return what the agent's `best_turns` does."""
        return self.agent.best_turns(games)

    def _losses(self, games: Games, actions: Array) -> Array:
        _, win, margin = self.agent.best_turns(games)
        players = games.rules.players
        losses = utility(win, margin, players) - utility(*self.agent.value_turns(games, actions), players)
        return np.where(np.isnan(losses), np.inf, losses)  # A turn that is not legal has no value.


class PolicyGuide(Guide):
    """An agent with `evaluate`. Its value rates its favourite turn, and its policy says how far the others trail.

    Args:
        agent: The network.
        win_weight: That of the reward which its values predict. By default its attribute of this name, or else 0.5.
    """

    def __init__(self, agent: Agent, win_weight: float | None = None) -> None:
        super().__init__(agent)
        self.win_weight: float = getattr(agent, "win_weight", WIN_WEIGHT) if win_weight is None else win_weight

    def rate(self, view: View) -> tuple[Turns, Array, Array]:
        """Return the distinct turns, with the figures that the policy and the value imply."""
        legal = view.turns()
        turns = legal.distinct()
        if not len(turns):
            return turns, np.empty(0), np.empty(0)
        twins = _places(turns.outcomes(), legal.outcomes())
        probabilities = np.bincount(twins, self.turn_probabilities(view, legal))
        nats = np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
        top = np.full(len(view), -np.inf)
        np.maximum.at(top, turns.game, nats)
        totals = self._evaluate(view)[1][turns.game] - _UTILITY_PER_NAT * (top[turns.game] - nats)
        return turns, *self._win_and_margin(totals, view.rules.players)

    def choose(self, games: Games) -> tuple[Array, Array, Array]:
        """Return the likeliest action (games, 1) of each seat on turn, with that seat's win chance and margin."""
        policy, totals = self._evaluate(games.view())
        actions = np.where(games.action_mask(), policy, -1).argmax(1)
        return actions[:, None], *self._win_and_margin(totals, games.rules.players)

    def plausibility(self, games: Games, actions: Array, rng: np.random.Generator) -> Array:
        """Return the probability of each turn under the policy, whatever the temperature that the agent plays at."""
        return _product(games, actions, lambda games, asked: self._evaluate(games.view(where=asked))[0])

    def _evaluate(self, view: View) -> tuple[Array, Array]:
        """Return the policy, and the reward of the whole game that each seat expects."""
        policy, values = call(self.agent, "evaluate", view)
        if not np.isfinite(values).all():
            raise ArgumentError(f"the values of the network {agent_name(self.agent)} are NaN or infinite")
        return policy, values + earned(view, self.win_weight)

    def _win_and_margin(self, totals: Array, players: int) -> tuple[Array, Array]:
        """Split expected rewards into a win chance and a margin, along the usual curve between the two."""
        odds = np.exp(_MARGINS / _POINTS_PER_LOGIT)
        wins = odds / (odds + players - 1)
        curve = utility(wins, _MARGINS, players, self.win_weight)
        return np.interp(totals, curve, wins), np.interp(totals, curve, _MARGINS)

    def turn_probabilities(self, view: View, turns: Turns) -> Array:
        """Return the product of the policy over each turn's actions. Turns that begin alike share their questions."""
        games = view.sample(np.random.default_rng(0))[turns.game]  # Any sample will do: a turn shows no new card.
        probabilities = np.ones(len(turns))
        for place, actions in enumerate(turns.actions.T):
            if len(live := np.flatnonzero(actions != NO_ACTION)):
                beginnings = _action_keys(turns.game[live], turns.actions[live, :place])
                _, firsts, shared = np.unique(beginnings, return_index=True, return_inverse=True)
                policy, _ = self._evaluate(games.view(where=live[firsts]))
                probabilities[live] *= policy[shared, actions[live]]
                games.step(actions, where=live)
        return probabilities


def make_guide(agent: AgentLike | Guide, win_weight: float | None = None) -> Guide:
    """Return the guide that suits an agent. `win_weight` is that of a `PolicyGuide`."""
    if isinstance(agent, Guide):
        return agent
    made = make_agent(agent)
    if type(made) is TDAgent:  # A subclass may rate turns in a way of its own.
        return TDGuide(made)
    if isinstance(made, TurnRating):
        return RatingGuide(made)
    return PolicyGuide(made, win_weight) if isinstance(made, Evaluating) else Guide(made)


def _product(games: Games, actions: Array, policy: Callable[[Games, Array], Array]) -> Array:
    """Return the probability of whole turns under a policy, which is asked about the games in a mask.

    It counts as the same turn if a card comes from another slot that holds a copy of it.
    """
    games = games.copy()
    every = np.arange(len(games))
    probabilities = np.ones(len(games))
    for column in actions.T:
        acts = (column != NO_ACTION) & games.action_mask()[every, column]
        if (asked := acts & (probabilities > _LEAST_PROBABILITY)).any():
            slots, rows = np.divmod(column[asked], ROWS)
            hands = games.view(where=asked).hand
            is_same_card = hands == np.take_along_axis(hands, slots[:, None] % SLOTS, axis=1)
            is_same_row = np.arange(ROWS) == rows[:, None]
            is_same = (is_same_card[:, :, None] & is_same_row[:, None]).reshape(-1, END_TURN)
            choices = policy(games, asked)
            laying = (choices[:, :END_TURN] * is_same).sum(1)
            probabilities[asked] *= np.where(column[asked] == END_TURN, choices[:, END_TURN], laying)
        games.step(column, where=acts)
    return probabilities
