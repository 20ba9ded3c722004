"""OpenSpiel's policies and bots as our agents. Each state that they get is made from a view, with sampled secrets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyspiel

from fatfish_env.actions import ACTIONS, END_TURN, decode_action
from fatfish_env.cards import NO_CARD
from fatfish_env.envs.openspiel.game import FatFishGame
from fatfish_env.envs.openspiel.state import FatFishState
from fatfish_env.errors import AgentError
from fatfish_env.rules import MAX_PLAYERS, Rules, resolve_rules
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.chance import draw_actions
from fatfish_env.view import View

_game_of = lru_cache(maxsize=16)(FatFishGame.with_rules)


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
            self.episode, self.drawn, self.slots = int(view.episode[0]), [], []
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
        self.player, self.name, self.repeatable = player, player.name, isinstance(player, PolicyPlayer)
        self._memories: dict[tuple[int, int], _Memory] = {}

    def spawn(self) -> "RememberingAgent":
        """Return a copy for one seat, with no memory yet."""
        return RememberingAgent(self.player)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view; 12 off turn."""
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
        self.policy, self.name = policy, type(policy).__name__
        self.rules: Rules | None = getattr(getattr(policy, "game", None), "rules", None)

    @property
    def needs_memory(self) -> bool:
        """Whether a seat may draw cards, or hold two that are alike."""
        return self.rules is None or self.rules.cards_each > self.rules.hand_size or max(self.rules.copies) > 1

    def choose(self, state: FatFishState, rng: np.random.Generator) -> int:
        """Draw an action."""
        with np.errstate(divide="ignore"):
            return int(draw_actions(np.log(self._probabilities(state))[None], rng)[0])

    def probabilities(self, view: View) -> Array:
        """Return (games, 13): the probability with which `act` takes each action."""
        probabilities, rng = np.eye(ACTIONS)[np.full(len(view), END_TURN)], np.random.default_rng(0)
        for index in np.flatnonzero(view.current_player == view.seat).tolist():
            probabilities[index] = self._probabilities(_Memory().state(view[index], rng))
        return np.asarray(probabilities)

    def act(self, view: View, rng: np.random.Generator) -> Array:
        """Return one action for each game of the view; 12 off turn."""
        with np.errstate(divide="ignore"):
            return draw_actions(np.log(self.probabilities(view)), rng)

    def _probabilities(self, state: FatFishState) -> Array:
        rules = self.rules or state.rules
        if rules != state.rules and rules != resolve_rules(state.rules, illegal=rules.illegal):
            raise AgentError(f"{self.name} is a policy for {rules}, and cannot play {state.rules}")
        chosen, probabilities = dict(self.policy.action_probabilities(state)), np.zeros(ACTIONS)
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
        self.bots, self.name = list(bots), type(bots[0]).__name__
        self._players = [_player_of(bot) for bot in bots]

    def choose(self, state: FatFishState, rng: np.random.Generator) -> int:
        """Let the bot step. One that is tied to a player sees the seats renumbered, so that it is on turn."""
        seat, players = state.current_player(), state.rules.players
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
