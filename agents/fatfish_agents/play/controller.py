"""Games between people and agents: who plays, the turns, and the file that keeps them. Terminal and page share this."""

import logging
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fatfish_agents.analysis.story import PlayedTurn, is_between_turns, play_turns
from fatfish_env import Agent, ArgumentError, FatFishError, Game, Record, make_agent
from fatfish_env.errors import error_context, escaped, unknown
from fatfish_env.formats.records import encoded_records, record_line
from fatfish_env.games import MAX_NAME
from fatfish_env.players.agent import FunctionAgent, ask, guard
from fatfish_env.players.registry import registered
from fatfish_env.players.seating import Seating
from fatfish_env.rules import NOBODY
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import sole_writer, write_atomically

PERSON = "human"
DEFAULT_OPPONENT = "ppo"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Player:
    """The `name` that a seat goes by, the `agent` that plays it or None for a person, and who played it `before`."""

    name: str
    agent: str | None = None
    before: tuple[str, ...] = ()

    def handed_to(self, name: str, agent: str | None) -> "Player":
        """Return the player who goes on at this seat."""
        before = self.before if name == self.name else (*self.before, self.name or "unknown")
        return Player(name, agent, before)


def read_players(texts: Iterable[str]) -> list[Player]:
    """Return a person for ``human`` or ``human:Name``, and otherwise an agent. If none is a person, one sits first."""
    players = []
    for text in map(str.strip, texts):
        kind, _, name = text.partition(":")
        players.append(Player(name.strip() or PERSON) if kind.lower() == PERSON else Player(text, text))
    return players if any(player.agent is None for player in players) else [Player(PERSON), *players]


def fill_seats(named: Sequence[Player], players: int) -> list[Player]:
    """Return who sits where. The last agent named, or else the default one, takes the seats that are left."""
    if len(named) > players:
        raise ArgumentError(f"{len(named)} seats are named, people included, for a table of {players}")
    filler = next((player for player in reversed(named) if player.agent), Player(DEFAULT_OPPONENT, DEFAULT_OPPONENT))
    return [*named, *[filler] * (players - len(named))]


def new_seed() -> int:
    """Return a seed that nobody can foresee, and that is short enough to type."""
    return secrets.randbelow(10**9)


class Roster:
    """The agents on offer: the `named` ones, which are made at once, and the shipped ones, made when first needed.

    No other name reaches `make_agent`, so neither a page nor a record can have code loaded. Each *job*, such as play
    or hints, has its own copy of an agent, so that no job waits for another.
    """

    def __init__(self, named: Iterable[str]) -> None:
        self.named = list(dict.fromkeys(named))
        shipped = [name for name, entry in registered().items() if entry.module.startswith("fatfish_agents.")]
        self.names = list(dict.fromkeys([*self.named, *shipped]))
        self._agents = {(name, "play"): make_agent(name) for name in self.named}
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)

    def agent(self, name: str, job: str = "play") -> Agent:
        """Return the copy of an agent that does a job."""
        if name not in self.names:
            raise ArgumentError(f"{unknown('agent', name, self.names)}, or name it on the command line")
        if (name, job) not in self._agents:
            self._agents.setdefault((name, job), make_agent(name))
        return self._agents[name, job]

    @contextmanager
    def using(self, name: str, job: str = "play") -> Iterator[Agent]:
        """Keep an agent to this thread for a while, since agents need not be thread-safe."""
        agent = self.agent(name, job)
        # A name for a user's function or object gives the same one to every job.
        with self._locks[id(agent.function if isinstance(agent, FunctionAgent) else agent)]:
            yield agent


@dataclass(frozen=True)
class Origin:
    """Where a what-if game leaves the real one: at its `first_turn`, from 0, and whether the hidden cards changed."""

    first_turn: int
    is_redealt: bool

    def __str__(self) -> str:
        cards = ", hidden cards dealt anew" if self.is_redealt else ""
        return f"variation from turn {self.first_turn + 1}{cards}"


@dataclass(eq=False)
class Controller:
    """A game, who plays it, and its turns so far. It reads and prints nothing.

    Attributes:
        game: The game now. Each change makes a new object, so another thread may go on reading the old one.
        players: Who sits where.
        roster: The agents on offer, among them the players'.
        seed: Fixes the agents' choices.
        origin: For a what-if game, where it begins.
        turns: The turns played here. The last is not whole while its seat is still on turn after a mistake.
    """

    game: Game
    players: list[Player]
    roster: Roster
    seed: int
    origin: Origin | None = None
    turns: list[PlayedTurn] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)
        self._seatings = self._seat_agents()

    def _seat_agents(self) -> dict[int, Seating]:
        """Return a seating for each agent's seat, in which an agent with memory starts afresh."""
        return {seat: Seating([self.roster.agent(each.agent)]) for seat, each in enumerate(self.players) if each.agent}

    @property
    def names(self) -> list[str]:
        """The name of whoever plays each seat now."""
        return [player.name for player in self.players]

    @property
    def people(self) -> list[int]:
        """The seats of people."""
        return [seat for seat, player in enumerate(self.players) if player.agent is None]

    @property
    def agent_on_turn(self) -> str | None:
        """The agent that must play next; None if a person must, or the game is over."""
        return None if self.game.done else self.players[self.game.current_player].agent

    @property
    def first_turn(self) -> int:
        """How many turns the game had before those in `turns`."""
        return self.origin.first_turn if self.origin else 0

    def record(self) -> Record:
        """Return the record of the game so far. Its names tell of all who played a seat, and mark a what-if game."""
        mark = f" ({self.origin})" if self.origin else ""
        credits = (", then ".join([*player.before, player.name]) + mark for player in self.players)
        return self.game.record([credit[-MAX_NAME:] for credit in credits])

    def position(self, number: int) -> Game:
        """Return the game before a turn, counted from 0. The number after the last turn gives the game now."""
        whole_number("the turn's number", number, 0, len(self.turns))
        return self.turns[number].before if number < len(self.turns) else self.game

    def play(self, actions: Sequence[int]) -> None:
        """Take actions for whoever is on turn. After an error nothing has changed."""
        earlier = self.turns.copy()
        game = self.game.copy()
        if earlier and not earlier[-1].is_whole:
            begun = earlier.pop()
            game = begun.before.copy()
            actions = [*begun.actions, *actions]
        self.turns = [*earlier, *play_turns(game, actions)]
        self.game = game

    def ask_agent(self) -> list[int]:
        """Return the whole turn of the agent on turn, for `play`. This may take long, and leaves the game as it is."""
        game = self.game.copy()
        seat = game.current_player
        seating = self._seatings[seat]
        name = self.players[seat].name
        actions: list[int] = []
        with self.roster.using(name):
            while not actions or not is_between_turns(game):
                view = game.view()
                actions.append(int(ask(seating.at_seat(0, seat), view, self._rng)[0]))
                with guard(name, "act", view):  # The rules may allow no mistake.
                    game.step(actions[-1])
        return actions

    def tell_agents_the_end(self) -> None:
        """Call `end` of the agents that have it, once the game is over."""
        games = self.game.to_games()
        for seat, seating in self._seatings.items():
            line_up = np.where(np.arange(len(self.players)) == seat, 0, NOBODY)
            with self.roster.using(self.players[seat].name):
                seating.end(games, line_up[None], games.done)

    def replace_agent(self, seat: int, agent: str) -> None:
        """Give a seat to another agent."""
        self._seatings[seat] = Seating([self.roster.agent(agent)])
        self.players[seat] = self.players[seat].handed_to(agent, agent)

    def undo(self) -> PlayedTurn:
        """Take back the latest turn of the person on turn, with the agents' turns since then, and return it."""
        seat = self.game.current_player
        if not any(turn.seat == seat for turn in self.turns):
            raise ArgumentError("you have not played a turn yet")
        number = max(number for number, turn in enumerate(self.turns) if turn.seat in self.people)
        turn = self.turns[number]
        if turn.seat != seat:
            raise ArgumentError("another person has played since your last turn")
        self.game = turn.before
        self.turns = self.turns[:number]
        self._seatings = self._seat_agents()
        return turn

    def branch(self, number: int, viewer: int | None, person: str, stand_in: str) -> "Controller":
        """Return a what-if game that goes on from before a turn, for one person to play.

        Args:
            number: The turn, counted from 0.
            viewer: The person's seat, if they know only what that seat knew. The cards that it could not see are then
                dealt anew, so that playing on reveals nothing of this game. With None they take the seat on turn.
            person: Their name.
            stand_in: The agent for the seats that no agent on offer played.
        """
        if self.position(number).done:
            raise ArgumentError("the game is over here, so there is no turn to try")
        if not is_between_turns(self.position(number)):
            number -= 1
        game = self.position(number)
        if viewer is not None:
            game = Game.from_games(game.view(viewer).sample(np.random.default_rng()))
        seat = game.current_player if viewer is None else viewer
        players = [player if player.agent else player.handed_to(stand_in, stand_in) for player in self.players]
        players[seat] = self.players[seat].handed_to(person, None)
        have_played = set(game.view().history.seat[0].tolist())
        players = [each if seat in have_played else replace(each, before=()) for seat, each in enumerate(players)]
        is_redealt = viewer is not None or (self.origin is not None and self.origin.is_redealt)
        return Controller(game, players, self.roster, new_seed(), Origin(self.first_turn + number, is_redealt))


class SavedGames:
    """The file of ``--save``. It is replaced in one step after every turn, so no way of ending loses a game.

    What it held before stays until a person has played a turn.

    Attributes:
        games: The games that it keeps.
        failure: Why the latest attempt to save them failed, or None.
        is_untouched: Whether it still has what it held before.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.games: list[Controller] = []
        self.failure: str | None = None
        self.is_untouched = False
        self._lock = threading.Lock()

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        """Keep other writers out. At the end save once more and say so, or else print the records and raise."""
        with ExitStack() as stack:
            with error_context(f"cannot write {self.path}"):
                if self.path.exists() and not self.path.is_file():
                    raise ArgumentError("it is no regular file")
                stack.enter_context(sole_writer(self.path))
                self.is_untouched = self.path.exists() and self.path.stat().st_size > 0
                if self.is_untouched and not overwrite:
                    raise ArgumentError("it exists already: choose another name, or replace it with --overwrite")
            try:
                yield
            finally:
                self.save()
                if self.failure:
                    print(*(record_line(game.record()) for game in self.games), sep="", end="")
                    raise FatFishError(f"{self.failure}. The games are printed above, one a line: copy them to a file")
        saved = f"Saved {len(self.games)} {'game' if len(self.games) == 1 else 'games'} in {self.path}"
        print(f"No person has played a turn, so {self.path} stays as it was" if self.is_untouched else saved)

    def save(self) -> None:
        """Write every game as it stands. A failure is reported once, and does not end the games."""
        with self._lock:
            has_begun = any(turn.seat in game.people for game in self.games for turn in game.turns)
            try:
                if has_begun or (self.games and not self.is_untouched):
                    write_atomically(self.path, encoded_records(self.path, [game.record() for game in self.games]))
                    self.is_untouched = False
                self.failure = None
            except FatFishError as error:
                if not self.failure:
                    _log.error("Not saved: %s", escaped(str(error)))
                self.failure = str(error)
