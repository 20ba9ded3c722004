"""OpenSpiel's policies and bots as our agents, and our agents as its policies.

Each state that one of its players gets is made from a view, with sampled secrets.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python.policy import Policy

from fatfish_env.actions import ACTIONS, END_TURN, decode_action
from fatfish_env.cards import NO_CARD
from fatfish_env.contracts import Stochastic, has_memory, is_repeatable
from fatfish_env.envs.openspiel.game import FatFishGame, FatFishState
from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.games import View
from fatfish_env.players.agent import agent_name, ask, call
from fatfish_env.players.registry import AgentLike, make_agent
from fatfish_env.rules import MAX_PLAYERS, Rules, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_from

_game_of = lru_cache(maxsize=16)(FatFishGame.with_rules)
_TRIES = 3
"""How often an agent without probabilities is asked about a state, to notice a generator of its own."""
_UNSTATED_CHANCE = (
    "chooses at random without giving its probabilities, and one sample of its play would be more exploitable than it "
    "is: add probabilities(view)"
)


@dataclass
class _Memory:
    """What an information state has beyond the view: the order of the seat's draws, and the slots that it used."""

    episode: int = 0
    drawn: list[int] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)

    def state(self, view: View, rng: np.random.Generator) -> FatFishState:
        """Note the cards that are new in the view of one game, and return a state that fits view and memory."""
        laid = view.history.card[view.history.seat == view.seat].tolist()
        own = Counter(laid + view.hand[view.hand != NO_CARD].tolist())
        if not laid or view.episode[0] != self.episode or Counter(self.drawn) - own:
            self.episode = int(view.episode[0])
            self.drawn = []
            self.slots = []
        if not self.drawn:  # In a game that is joined late, the cards are taken to have come in the order of play.
            self.drawn = laid[:]
        self.drawn.extend((own - Counter(self.drawn)).elements())
        del self.slots[len(laid) :]  # A mistake takes cards back.
        state = _game_of(view.rules).new_initial_state()
        state.replay(view, self.drawn, self.slots, rng)
        self.slots = state.slots[int(view.seat[0])][:]
        return state


class RememberingAgent:
    """Plays by an OpenSpiel policy or by bots, and remembers for each game what their information states need."""

    def __init__(self, player: "PolicyPlayer | BotPlayer") -> None:
        self.player = player
        self.name = player.name
        self.repeatable = isinstance(player, PolicyPlayer)
        self._memories: dict[tuple[int, int], _Memory] = {}

    def spawn(self) -> "RememberingAgent":
        return RememberingAgent(self.player)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        actions = np.full(len(view), END_TURN)
        for index in np.flatnonzero(view.current_player == view.seat).tolist():
            memory = self._memories.setdefault((int(view.game_id[index]), int(view.seat[index])), _Memory())
            actions[index] = self.player.choose(memory.state(view[index], rng), rng)
            if actions[index] != END_TURN:
                memory.slots.append(decode_action(actions[index])[0])
        return actions


class PolicyPlayer:
    """An OpenSpiel policy. Where a view tells the whole information state, this is an agent without memory."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.name = type(policy).__name__
        self.rules: Rules | None = getattr(getattr(policy, "game", None), "rules", None)

    @property
    def needs_memory(self) -> bool:
        """Whether a seat may draw cards, or hold two that are alike."""
        return self.rules is None or self.rules.cards_each > self.rules.hand_size or max(self.rules.copies) > 1

    def choose(self, state: FatFishState, rng: np.random.Generator) -> int:
        return int(draw_from(self._probabilities(state)[None], rng)[0])

    def act(self, view: View, rng: np.random.Generator) -> Array:
        return draw_from(self.probabilities(view), rng)

    def probabilities(self, view: View) -> Array:
        probabilities: Array = np.eye(ACTIONS)[np.full(len(view), END_TURN)]
        rng = np.random.default_rng(0)
        for index in np.flatnonzero(view.current_player == view.seat).tolist():
            probabilities[index] = self._probabilities(_Memory().state(view[index], rng))
        return probabilities

    def _probabilities(self, state: FatFishState) -> Array:
        rules = self.rules or state.rules
        if rules != state.rules and rules != resolve_rules(state.rules, illegal=rules.illegal):
            raise AgentError(f"{self.name} is a policy for {rules}, and cannot play {state.rules}")
        chosen = dict(self.policy.action_probabilities(state))
        probabilities = np.zeros(ACTIONS)
        probabilities[list(chosen)] = list(chosen.values())
        if not probabilities.sum() > 0:
            raise AgentError(f"{self.name} gives no action for {state.information_state_string()!r}")
        return np.asarray(probabilities)


class BotPlayer:
    """One OpenSpiel bot for all seats, or one for each seat."""

    def __init__(self, bots: Sequence[Any]) -> None:
        for bot in bots:
            if isinstance(bot, pyspiel.ISMCTSBot | pyspiel.MCTSBot):
                name = type(bot).__name__
                raise AgentError(f"OpenSpiel's C++ {name} crashes on games written in Python: use its Python {name}")
        self.bots = list(bots)
        self.name = type(bots[0]).__name__
        self._players = [_player_of(bot) for bot in bots]

    def choose(self, state: FatFishState, rng: np.random.Generator) -> int:
        """Let the bot step. One that is tied to a player sees the seats renumbered, so that it is on turn."""
        seat = state.current_player()
        players = state.rules.players
        if len(self.bots) not in (1, players):
            raise AgentError(f"give one bot, or one for each of the {players} seats, and not {len(self.bots)}")
        if len(legal := state.legal_actions()) == 1:  # Its PolicyBot gives no action if 0 is the only one.
            return int(legal[0])
        place = seat % len(self.bots)
        if (player := self._players[place]) is not None:
            if player >= players:
                raise AgentError(f"{self.name} is a bot for player {player}, and this game has {players} players")
            state.first_seat = (seat - player) % players
        return _step(self.bots[place], state)


class _Asked(Exception):
    """Stops a bot when it asks for a player's actions. The argument is that player."""


class _ProbeState(FatFishState):
    """A state in which all players seem to be on turn."""

    def current_player(self) -> int:
        return int(pyspiel.PlayerId.SIMULTANEOUS)

    def _legal_actions(self, player: int) -> list[int]:
        if player >= 0:
            raise _Asked(player)
        return [END_TURN]


class _ProbeGame(FatFishGame):
    def new_initial_state(self) -> FatFishState:
        return _ProbeState(self)


def _player_of(bot: Any) -> int | None:
    """Return the player that a bot is tied to, if any. Plain C++ bots do not tell, and crash when it is off turn."""
    if callable(getattr(bot, "player_id", None)):
        return int(bot.player_id())
    if type(bot) is pyspiel.Bot:
        try:
            _step(bot, _ProbeGame({"players": MAX_PLAYERS}).new_initial_state())
        except _Asked as question:
            return int(question.args[0])
    return None


def _step(bot: Any, state: FatFishState) -> int:
    """Return a bot's action. One that keeps track of the game starts anew, since each state has other hidden cards."""
    if type(bot) is pyspiel.Bot or type(bot).restart_at is not pyspiel.Bot.restart_at:
        bot.restart_at(state)
    return int(bot.step(state))


class AgentPolicy(Policy):  # type: ignore[misc]
    """An agent as an OpenSpiel ``Policy`` for all players. It is shown only the view of the player on turn.

    The agent may have no memory, and if it chooses at random, it needs `probabilities`.
    """

    def __init__(self, game: Any, agent: AgentLike) -> None:
        if not isinstance(game, FatFishGame):
            raise ArgumentError(f"game must be a python_fat_fish game without a wrapper, not {shown(game)}")
        super().__init__(game, list(range(game.num_players())))
        self.name = agent_name(agent)
        self.agent = make_agent(agent)
        if has_memory(self.agent):
            raise AgentError(f"agent {self.name} has memory, and a policy is asked about states in any order")
        if not is_repeatable(self.agent) and not isinstance(self.agent, Stochastic):
            raise AgentError(f"agent {self.name} {_UNSTATED_CHANCE}")

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        """Return the probability of each legal action; none unless the player is on turn."""
        if state.current_player() < 0 or player_id not in (None, state.current_player()):
            return {}
        view = state.game.view()
        legal = state.legal_actions()
        if isinstance(self.agent, Stochastic):
            probabilities = call(self.agent, "probabilities", view)[0]
        else:
            probabilities = np.eye(ACTIONS)[self._sure_action(view)]
        if np.delete(probabilities, legal).any():
            raise AgentError(f"agent {self.name} makes a mistake, which OpenSpiel does not allow. Position: {state}")
        return dict(zip(legal, (probabilities[legal] / probabilities.sum()).tolist(), strict=True))

    def _sure_action(self, view: View) -> int:
        """Return the agent's action, unless it draws from the generator or gives different answers."""
        rng = np.random.default_rng(0)
        untouched = rng.bit_generator.state
        actions = {int(ask(self.agent, view, rng)[0]) for _ in range(_TRIES)}
        if len(actions) > 1 or rng.bit_generator.state != untouched:
            raise AgentError(f"agent {self.name} {_UNSTATED_CHANCE}")
        return actions.pop()
