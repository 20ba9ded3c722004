"""The games on a server, and what a page may choose for a new one."""

import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count

from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import Controller, new_seed
from fatfish_agents.play.hosted import HostedGame
from fatfish_agents.play.page_data import Data, licence_data, rules_data
from fatfish_agents.play.players import Player, fill_seats
from fatfish_env import ArgumentError, FatFishError, Game, Record, Rules, RulesError
from fatfish_env.render.visible import printable
from fatfish_env.rules import MAX_LICENCES, MAX_PLAYERS, MIN_PLAYERS, resolve_rules
from fatfish_env.utils.checks import whole_number

MAX_GAMES = 50


class NoSuchGame(FatFishError):
    """An id that this server never gave out, or whose game was closed."""


class TooManyGames(FatFishError):
    """The server holds `MAX_GAMES` games."""


class Lobby:
    """Deals, finds and closes games.

    Args:
        rules: The rules of every new game, but for the number of players and the licences, which are only proposed.
        players: The proposed line-up.
        adviser: Gives hints and reviews. Its roster has the agents on offer.
        seed: Of the first deal; later ones count up from it. With None, each deal has a seed of its own.
        keep: Is given the record of each dealt game when that stops.
    """

    def __init__(
        self,
        rules: Rules,
        players: Sequence[Player],
        adviser: Adviser,
        seed: int | None = None,
        keep: Callable[[Record], None] | None = None,
    ) -> None:
        self._rules, self._players, self._adviser, self._keep = rules, players, adviser, keep
        self._seeds = iter(new_seed, None) if seed is None else count(seed)
        self._games: dict[str, HostedGame] = {}
        self._lock, self._keeping = threading.Lock(), threading.Lock()

    def __getitem__(self, game_id: str) -> HostedGame:
        if (game := self._games.get(game_id)) is None:
            raise NoSuchGame("there is no such game: it was closed, or the server has been started anew")
        return game

    def offer(self) -> Data:
        """Return what the start screen shows."""
        rules, sizes = self._rules, []
        for size in range(MIN_PLAYERS, MAX_PLAYERS + 1):
            with suppress(RulesError):  # A small box, or a small game's sizes, may not do for every table.
                sizes.append(resolve_rules(rules, players=size).players)
        return {
            "rules": rules_data(rules),
            "sizes": sizes,
            "players": rules.players,
            "seats": [vars(player) for player in fill_seats(self._players, max(sizes))],
            "agents": self._adviser.roster.names,
            "licences": rules.licences or 0,
            "most_licences": min(MAX_LICENCES, len(rules.licence_pool)),
            "pool": [licence_data(licence) for licence in rules.licence_pool],
            "games": [_summary(game_id, game) for game_id, game in reversed(self._games.copy().items())],
        }

    def deal(self, players: Sequence[Player], licences: int | list[str]) -> str:
        """Start a game, and return its id."""
        rules = resolve_rules(self._rules, players=len(players), licences=licences)
        if all(player.agent for player in players):
            raise ArgumentError("a person must take at least one seat")
        for player in players:
            if player.agent:
                self._adviser.roster[player.agent]  # A refusal must not use up a seed.
        seed = next(self._seeds)
        controller = Controller(Game(rules, seed=seed), players, self._adviser.roster, seed)
        game = HostedGame(controller, self._adviser, seed=seed, keep=self._keep_record)
        game_id = self._add(game)
        game.start()
        return game_id

    def explore(self, game_id: str, seat: int | None, number: int) -> str:
        """Start a game that goes on from before a turn of another, and return its id."""
        parent = self[game_id]
        first_turn = number + (parent.origin["first_turn"] if parent.origin else 0)
        origin = {"id": game_id, "number": number, "first_turn": first_turn}
        game = HostedGame(parent.branch(seat, number), self._adviser, origin=origin)
        branch_id = self._add(game)
        game.start()
        return branch_id

    def show(self, record: Record, seat: int | None) -> str:
        """Put up a recorded game for review, as `seat` saw it or with every hand open, and return its id."""
        seat = None if seat is None else whole_number("seat", seat, 0, record.rules.players - 1)
        roster = self._adviser.roster
        players = [Player(name, name if name in roster.names else None) for name in record.agents]
        controller = Controller(record.replay(0), players, roster, 0)
        controller.play(record.actions)
        game = HostedGame(controller, self._adviser, only_seat=seat)
        game.stop()
        return self._add(game)

    def close(self, game_id: str) -> None:
        """Stop a game and forget it."""
        self[game_id].close()
        self._games.pop(game_id, None)

    def close_all(self) -> None:
        """Stop every game, so that the unfinished ones are kept too."""
        for game in self._games.copy().values():
            game.close()

    def _add(self, game: HostedGame) -> str:
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                raise TooManyGames(f"this server holds {MAX_GAMES} games already: close one under Games")
            game_id = secrets.token_hex(8)
            self._games[game_id] = game
        return game_id

    def _keep_record(self, record: Record) -> None:
        with self._keeping:
            if self._keep:
                self._keep(record)


def _summary(game_id: str, game: HostedGame) -> Data:
    controller = game.controller
    stage = "finished" if controller.game.done else "stopped" if game.is_stopped else "under way"
    status = f"{'A what-if game, ' if game.origin else ''}{stage}; scores {', '.join(map(str, controller.game.scores))}"
    return {"id": game_id, "names": [printable(name) for name in controller.names], "status": status.capitalize()}
