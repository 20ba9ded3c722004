"""The local server behind ``--web``: its games, its routes, and whom it refuses."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import click
from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import PERSON, Controller, Player, SavedGames, fill_seats, new_seed
from fatfish_agents.play.hosted import HostedGame
from fatfish_agents.play.listing import HostedFile
from fatfish_agents.play.page import Data, licence_data, page_html, rule_sizes
from fatfish_env import ArgumentError, FatFishError, Game, Rules, RulesError
from fatfish_env.errors import shown
from fatfish_env.formats.records import record_line
from fatfish_env.rules import MAX_LICENCES, MAX_PLAYERS, MIN_PLAYERS, resolve_rules
from fatfish_env.utils.checks import whole_number

HOST = "127.0.0.1"
MAX_GAMES = 50
MAX_REQUEST_BYTES = 32 * 1024
MAX_NAME = 1000

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(eq=False)
class Lobby:
    """Deals, finds and closes games. A game of the file has its place there as its id, and any other a random one.

    Attributes:
        rules: The rules of every new game, but for the number of players and the licences, which are only proposed.
        players: The proposed line-up.
        adviser: Gives hints and reviews. Its roster has the agents on offer.
        seed: The seed of the first deal; later ones count up from it. With None, each deal has a seed of its own.
        saved: The file that keeps the games dealt here.
        file: The file whose games are reviewed.
        token: The secret that every request must bring, so that no other user of this computer gets in.
        ticket: A secret that gets the token, once. Others can read the command line that starts a browser.
    """

    rules: Rules
    players: Sequence[Player]
    adviser: Adviser
    seed: int | None = None
    saved: SavedGames | None = None
    file: HostedFile | None = None

    def __post_init__(self) -> None:
        self.token = secrets.token_hex(16)
        self.ticket = secrets.token_hex(16)
        self._seeds = iter(new_seed, None) if self.seed is None else count(self.seed)
        self._games: dict[str, HostedGame] = {}
        self._recorded: dict[str, HostedGame] = {}
        self._lock = threading.Lock()

    def __getitem__(self, game_id: str) -> HostedGame:
        if self.file and game_id.isdecimal() and len(game_id) < 10:
            return self._recorded_game(self.file, game_id)
        if (game := self._games.get(game_id)) is None:
            abort(404, "there is no such game: it was closed, or the server has been started anew")
        return game

    def offer(self) -> Data:
        """Return what the start screen shows."""
        rules = self.rules
        sizes = []
        for size in range(MIN_PLAYERS, MAX_PLAYERS + 1):
            with suppress(RulesError):  # A small box, or a small game's sizes, may not do for every table.
                sizes.append(resolve_rules(rules, players=size).players)
        return {
            "rules": rule_sizes(rules),
            "sizes": sizes,
            "players": rules.players,
            "seats": [vars(player) for player in fill_seats(self.players, max(sizes))],
            "agents": self.adviser.roster.names,
            "licences": rules.licences or 0,
            "most_licences": min(MAX_LICENCES, len(rules.licence_pool)),
            "pool": [licence_data(licence) for licence in rules.licence_pool],
            "has_file": self.file is not None,
            "games": [game.summary() | {"id": game_id} for game_id, game in reversed(self._games.copy().items())],
        }

    def deal(self, players: list[Player], licences: int | list[str]) -> str:
        """Start a game, and return its id."""
        rules = resolve_rules(self.rules, players=len(players), licences=licences)
        if all(player.agent for player in players):
            raise ArgumentError("a person must take at least one seat")
        for player in players:
            if player.agent:
                self.adviser.roster.agent(player.agent)  # A refusal must not use up a seed.
        seed = next(self._seeds)
        controller = Controller(Game(rules, seed=seed), players, self.adviser.roster, seed)
        seats = [{"agent": player.agent} if player.agent else {"person": player.name} for player in players]
        facts = {"table": {"seats": seats, "licences": licences}}
        return self._start(HostedGame(controller, self.adviser, facts, saved=self.saved))

    def explore(self, game_id: str, seat: int | None, number: int) -> str:
        """Start a what-if game that goes on from before a turn of another, and return its id."""
        parent = self[game_id]
        facts = {"way_back": {"game": game_id, "turn": number}}
        return self._start(HostedGame(parent.branch(seat, number), self.adviser, facts, parent))

    def close(self, game_id: str) -> Data:
        """Forget a game. The file of ``--save`` still keeps it."""
        self[game_id].close()
        self._games.pop(game_id, None)
        self._recorded.pop(game_id, None)
        return {}

    def close_all(self) -> None:
        """Give up all work in the background."""
        for each in filter(None, [self.file, *self._games.copy().values(), *self._recorded.copy().values()]):
            each.close()

    def _start(self, game: HostedGame) -> str:
        with self._lock:
            if len(self._games) >= MAX_GAMES:
                abort(429, f"this server holds {MAX_GAMES} games already: close one under Games")
            game_id = secrets.token_hex(8)
            self._games[game_id] = game
        if game.saved:
            game.saved.games.append(game.controller)
        game.go_on()
        return game_id

    def _recorded_game(self, file: HostedFile, game_id: str) -> HostedGame:
        """Return a game of the file, and begin its review if it was not among the latest that were asked for."""
        record = file.record(int(game_id))
        with self._lock:
            if game_id not in self._recorded:
                seat = None if file.seat is None else whole_number("seat", file.seat, 0, record.rules.players - 1)
                roster = self.adviser.roster
                players = [Player(name, name if name in roster.names else None) for name in record.agents]
                controller = Controller(record.replay(0), players, roster, 0)
                controller.play(record.actions)
                if len(self._recorded) >= MAX_GAMES:
                    self._recorded.pop(next(iter(self._recorded))).close()
                game = HostedGame(controller, self.adviser, {"file_game": int(game_id)}, only_seat=seat)
                game.stop()
                self._recorded[game_id] = game
            return self._recorded[game_id]


def make_app(lobby: Lobby) -> Flask:
    """Return the application that serves the page and the lobby's games."""
    app = Flask(__name__, static_folder=None)
    _add_guards(app, lobby)
    app.get("/")(page_html)
    app.get("/offer")(lobby.offer)
    app.delete("/games/<game_id>")(lobby.close)

    @app.post("/games")
    def deal() -> Data:
        body = _body()
        if not isinstance(seats := body.get("seats"), list):
            raise ArgumentError(f"seats must be a list, not {shown(seats)}")
        return {"id": lobby.deal([_player(seat) for seat in seats], body.get("licences", 0))}

    @app.get("/games/<game_id>")
    def state(game_id: str) -> Data:
        return lobby[game_id].state(request.args.get("seat", type=int), request.args.get("after", type=int))

    @app.post("/games/<game_id>/<action>")
    def act(game_id: str, action: str) -> Data:
        game = lobby[game_id]
        body = _body()
        seat = None if body.get("seat") is None else whole_number("seat", body["seat"], 0)
        number = whole_number("the turn's number", body.get("number", 0), 0)
        match action:
            case "turn":
                game.play(seat, number, body.get("turn", ""))
            case "ask":
                game.ask(body.get("question", ""), seat, number)
            case "agent":
                game.ask_again(number, bool(body.get("take_over")))
            case "stop":
                game.stop()
            case "explore":
                return {"id": lobby.explore(game_id, seat, number)}
            case _:
                abort(404)
        return {}

    @app.get("/games/<game_id>/record")
    def record(game_id: str) -> Response:
        game = lobby[game_id]
        name = f"fatfish-{'variation' if game.controller.origin else 'game'}-{game_id[:9]}.jsonl"
        line = record_line(game.record(request.args.get("seat", type=int)))
        return Response(line, mimetype="text/plain", headers={"Content-Disposition": f"attachment; filename={name}"})

    @app.get("/file")
    @app.get("/file/<int:game>")
    def file(game: int | None = None) -> Data:
        if lobby.file is None:
            abort(404, "this server reviews no file: fatfish replay FILE --web does")
        sort = request.args.get("sort", "game")
        if game is not None:
            return lobby.file.neighbours(game, sort)
        return lobby.file.page(sort, request.args.get("start", 0, int), request.args.get("after", type=int))

    return app


def _add_guards(app: Flask, lobby: Lobby) -> None:
    # Other host names are how a foreign site reaches a local server, through a name that it points to 127.0.0.1.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)

    @app.before_request
    def refuse_strangers() -> ResponseReturnValue | None:
        own = request.host_url.removesuffix("/")
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        is_link_to_page = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        if request.headers.get("Origin", own) != own or (is_foreign and not is_link_to_page):
            abort(403, "this server answers only its own page, and no other origin")
        if _brings("ticket", lobby.ticket):
            lobby.ticket = secrets.token_hex(16)
            return redirect(f"/?token={lobby.token}")
        if not _brings("token", lobby.token):
            abort(403, "the token is missing or out of date: open the address that fatfish printed when it started")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(FatFishError, lambda error: ({"error": str(error)}, 400))


def _brings(name: str, secret: str) -> bool:
    return secrets.compare_digest(request.args.get(name, "").encode(), secret.encode())


def _body() -> Data:
    try:
        body = request.get_json(silent=True)
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise ArgumentError("a request must be one JSON object, sent as application/json")
    return body


def _player(seat: object) -> Player:
    match seat:
        case {"agent": str(name)} if name:
            return Player(name, name)
        case {"person": str(name)} if len(name) <= MAX_NAME:
            return Player(name.strip() or PERSON)
    raise ArgumentError(f"a seat needs an agent, or a person's name of up to {MAX_NAME} characters, not {shown(seat)}")


def listen(lobby: Lobby, port: int = 0) -> BaseWSGIServer:
    """Return a server that is bound to this computer alone; with port 0, to any free port."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # It would print each request.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise ArgumentError(f"cannot listen on port {port}: {error.strerror}; choose another --port") from None
    with listener:
        return make_server(HOST, listener.getsockname()[1], make_app(lobby), threaded=True, fd=listener.fileno())


def serve(lobby: Lobby, port: int, opens_browser: bool, screen: str = "") -> None:
    """Serve the page until Ctrl-C. `screen` is where it opens, such as ``#game=3``; by default the start screen."""
    server = listen(lobby, port)
    address = f"http://{HOST}:{server.port}/"
    try:
        click.echo(f"The table is at {address}?token={lobby.token}{screen}  (Ctrl-C ends the server)")
        if opens_browser:  # in a thread, since a browser in the terminal does not return
            entry = f"{address}?ticket={lobby.ticket}{screen}"
            threading.Thread(target=webbrowser.open, args=[entry], daemon=True).start()
        server.serve_forever()
    finally:
        lobby.close_all()
