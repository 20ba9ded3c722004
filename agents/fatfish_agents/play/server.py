"""The local server behind ``--web``: its routes, and whom it refuses."""

import logging
import socket
import threading
import webbrowser
from typing import Any, TypeVar

import click
from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, SecurityError
from werkzeug.serving import BaseWSGIServer, make_server

from fatfish_agents.play.lobby import Lobby, NoSuchGame, TooManyGames
from fatfish_agents.play.page_data import Data
from fatfish_agents.play.page_file import page_html
from fatfish_agents.play.players import PERSON, Player
from fatfish_env import ArgumentError, FatFishError
from fatfish_env.errors import shown
from fatfish_env.formats.record_files import record_line

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 32 * 1024
MAX_NAME = 1000

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_KINDS = {int: "a whole number", str: "text", bool: "true or false", list: "a list"}
Kind = TypeVar("Kind")


def make_app(lobby: Lobby) -> Flask:
    """Return the application that serves the page and the lobby's games."""
    app, page = Flask(__name__, static_folder=None), page_html()
    _add_guards(app)

    @app.get("/")
    def index() -> str:
        return page

    @app.get("/offer")
    def offer() -> Data:
        return lobby.offer()

    @app.post("/games")
    def deal() -> Data:
        players, licences = [_player(seat) for seat in _field("seats", list)], _body().get("licences", 0)
        if not (type(licences) is int or (type(licences) is list and all(type(name) is str for name in licences))):
            raise ArgumentError(f"licences must be a number or a list of names, not {shown(licences)}")
        return {"id": lobby.deal(players, licences)}

    @app.get("/games/<game_id>")
    def state(game_id: str) -> Data:
        return lobby[game_id].state(request.args.get("seat", type=int), request.args.get("after", type=int))

    @app.delete("/games/<game_id>")
    def close(game_id: str) -> Data:
        lobby.close(game_id)
        return {}

    @app.post("/games/<game_id>/turn")
    def turn(game_id: str) -> Data:
        lobby[game_id].play(_seat(), _field("number", int), _field("turn", str))
        return {}

    @app.post("/games/<game_id>/hint")
    def hint(game_id: str) -> Data:
        lobby[game_id].hint(_seat(), _field("number", int))
        return {}

    @app.post("/games/<game_id>/agent")
    def ask_again(game_id: str) -> Data:
        lobby[game_id].ask_again(_field("number", int), _field("take_over", bool))
        return {}

    @app.post("/games/<game_id>/stop")
    def stop(game_id: str) -> Data:
        _body()
        lobby[game_id].stop()
        return {}

    @app.post("/games/<game_id>/explore")
    def explore(game_id: str) -> Data:
        return {"id": lobby.explore(game_id, _seat(), _field("number", int))}

    @app.get("/games/<game_id>/record")
    def record(game_id: str) -> Response:
        line, name = record_line(lobby[game_id].record()), f"fatfish-{game_id[:6]}.jsonl"
        return Response(line, mimetype="text/plain", headers={"Content-Disposition": f"attachment; filename={name}"})

    return app


def _add_guards(app: Flask) -> None:
    # Other host names are how a foreign site reaches a local server, through a name that it points to 127.0.0.1.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)

    @app.before_request
    def refuse_other_origins() -> None:
        own = request.host_url.removesuffix("/")
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        is_link_to_page = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        if request.headers.get("Origin", own) != own or (is_foreign and not is_link_to_page):
            abort(403, "this server answers only its own page, and no other origin")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refuse_request(error: HTTPException) -> tuple[Response, int]:
        plainer: dict[type, str] = {
            SecurityError: f"this server answers only to the hosts {HOST} and localhost",
            RequestEntityTooLarge: f"a request may have at most {MAX_REQUEST_BYTES} bytes",
        }
        return jsonify(error=plainer.get(type(error), error.description)), error.code or 500

    @app.errorhandler(FatFishError)
    def refuse_input(error: FatFishError) -> tuple[Response, int]:
        statuses: dict[type, int] = {NoSuchGame: 404, TooManyGames: 429}
        return jsonify(error=str(error)), statuses.get(type(error), 400)


def _body() -> dict[str, Any]:
    try:
        body = request.get_json(silent=True)
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise ArgumentError("a request must be one JSON object, sent as application/json")
    return body


def _field(name: str, kind: type[Kind]) -> Kind:
    value = _body().get(name)
    if type(value) is not kind:
        raise ArgumentError(f"{name} must be {_KINDS[kind]}, not {shown(value)}")
    return value


def _seat() -> int | None:
    return None if _body().get("seat") is None else _field("seat", int)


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


def serve(lobby: Lobby, port: int, opens_browser: bool, game_id: str | None = None) -> None:
    """Serve the page, at a game or at the start screen, until Ctrl-C."""
    server = listen(lobby, port)
    address = f"http://{HOST}:{server.port}/" + (f"#game={game_id}" if game_id else "")
    try:
        click.echo(f"The table is at {address}  (Ctrl-C ends the server)")
        if opens_browser:  # in a thread, since a browser in the terminal does not return
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    finally:
        lobby.close_all()
