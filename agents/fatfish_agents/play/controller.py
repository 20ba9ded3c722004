"""One game between people and agents. The terminal and the page both drive it; it reads and prints nothing."""

import secrets
from collections.abc import Sequence

import numpy as np

from fatfish_agents.analysis.story import PlayedTurn, is_between_turns, play_turns
from fatfish_agents.play.players import PERSON, Player, Roster
from fatfish_env import ArgumentError, Game, Record
from fatfish_env.players.agent import ask, guard
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.checks import whole_number


def new_seed() -> int:
    """Return a seed that nobody can foresee, and that is short enough to type."""
    return secrets.randbelow(10**9)


class Controller:
    """A game, who plays it, and its turns so far.

    Args:
        game: The game, at the start of a turn.
        players: Who sits where.
        roster: Has their agents.
        seed: Fixes the agents' choices.

    Attributes:
        game: The game now. Each change makes a new object, so another thread may go on reading the old one.
        turns: The turns played here. The last is not whole while its seat is still on turn after a mistake.
    """

    def __init__(self, game: Game, players: Sequence[Player], roster: Roster, seed: int) -> None:
        self.game, self.players, self.roster = game, list(players), roster
        self.turns: list[PlayedTurn] = []
        self._rng = np.random.default_rng(seed)
        self._seatings = self._seat_agents()

    def _seat_agents(self) -> dict[int, Seating]:
        """Return a seating for each agent's seat, in which an agent with memory starts afresh."""
        return {seat: Seating([self.roster[player.agent]]) for seat, player in enumerate(self.players) if player.agent}

    @property
    def names(self) -> list[str]:
        """The name at each seat."""
        return [player.name for player in self.players]

    @property
    def people(self) -> list[int]:
        """The seats of people."""
        return [seat for seat, player in enumerate(self.players) if player.agent is None]

    @property
    def agent_on_turn(self) -> str | None:
        """The agent that must play next; None if a person must, or the game is over."""
        return None if self.game.done else self.players[self.game.current_player].agent

    def record(self) -> Record:
        """Return the record of the game so far."""
        return self.game.record(self.names)

    def position(self, number: int) -> Game:
        """Return the game before a turn, counted from 0. The number after the last turn gives the game now."""
        whole_number("the turn's number", number, 0, len(self.turns))
        return self.turns[number].before if number < len(self.turns) else self.game

    def play(self, actions: Sequence[int]) -> None:
        """Take actions for whoever is on turn. After an error nothing has changed."""
        game, turns = self.game, self.turns
        if turns and not turns[-1].is_whole:
            game, actions, turns = turns[-1].before, [*turns[-1].actions, *actions], turns[:-1]
        game = game.copy()
        self.turns, self.game = [*turns, *play_turns(game, actions)], game

    def ask_agent(self) -> list[int]:
        """Return the whole turn of the agent on turn, for `play`. This may take long, and leaves the game as it is."""
        game, actions = self.game.copy(), list[int]()
        seat = game.current_player
        seating, name = self._seatings[seat], str(self.players[seat].agent)
        with self.roster.using(name):
            while not actions or not is_between_turns(game):
                view = game.view()
                actions.append(int(ask(seating.at_seat(0, seat), view, self._rng)[0]))
                with guard(name, "act", view):  # The rules may allow no mistake.
                    game.step(actions[-1])
        return actions

    def tell_agents_the_end(self) -> None:
        """Call `end` of the agents that have it, once the game is over."""
        games, seats = self.game.to_games(), np.arange(len(self.players))
        for seat, seating in self._seatings.items():
            with self.roster.using(str(self.players[seat].agent)):
                seating.end(games, np.where(seats == seat, 0, NOBODY)[None], games.done)

    def replace_agent(self, seat: int, agent: str) -> None:
        """Give a seat to another agent. Its name then tells of both."""
        self._seatings[seat] = Seating([self.roster[agent]])
        self.players[seat] = Player(f"{self.players[seat].name}, then {agent}", agent)

    def undo(self) -> PlayedTurn:
        """Take back the latest turn of the person on turn, with the agents' turns since then, and return it."""
        seat = self.game.current_player
        by_people = [number for number, turn in enumerate(self.turns) if turn.seat in self.people]
        if not any(turn.seat == seat for turn in self.turns):
            raise ArgumentError("you have not played a turn yet")
        turn = self.turns[by_people[-1]]
        if turn.seat != seat:
            raise ArgumentError("another person has played since your last turn")
        self.game, self.turns, self._seatings = turn.before, self.turns[: by_people[-1]], self._seat_agents()
        return turn

    def branch(self, number: int, viewer: int | None, stand_in: str) -> "Controller":
        """Return a game that goes on from before a turn, for one person to play.

        Args:
            number: The turn, counted from 0.
            viewer: The person's seat, if they know only what that seat knew. The cards that it could not see are then
                dealt anew, so that playing on reveals nothing of this game. With None they take the seat on turn.
            stand_in: The agent for the seats that no agent on offer played.
        """
        game = self.position(number)
        if game.done:
            raise ArgumentError("the game is over here, so there is no turn to try")
        if not is_between_turns(game):
            game = self.turns[-1].before
        if viewer is not None:
            game = Game.from_games(game.view(viewer).sample(np.random.default_rng()))
        players = [player if player.agent else Player(stand_in, stand_in) for player in self.players]
        seat = game.current_player if viewer is None else viewer
        players[seat] = Player(PERSON if self.players[seat].agent else self.names[seat])
        return Controller(game, players, self.roster, new_seed())
