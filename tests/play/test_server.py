"""The server's routes, through Flask's test client, and once as the real command."""

import json
import re
import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from fatfish_agents.analysis.story import play_turns
from fatfish_agents.play.server import MAX_REQUEST_BYTES, listen, make_app
from fatfish_env import FatFishError, Game, Games, Rules, read_records
from fatfish_env.formats.turns import legal_turns, parse_turn
from helpers import CUSTOM, SMALL_RULES

ANN, BOT = {"person": "Ann"}, {"agent": "heuristic"}


class Table:
    """One game on a server, as a page would use it."""

    def __init__(self, client, game_id):
        self.client, self.path = client, f"/games/{game_id}"

    @classmethod
    def deal(cls, lobby, seats=(ANN, BOT), licences=0):
        client = make_app(lobby).test_client()
        return cls(client, client.post("/games", json={"seats": seats, "licences": licences}).json["id"])

    def post(self, what, **body):
        return self.client.post(f"{self.path}/{what}", json=body)

    def get(self, rest=""):
        return self.client.get(self.path + rest)

    def settled(self):
        state = self.get().json
        while state["live"]["is_busy"]:
            state = self.get(f"?after={state['live']['version']}").json
        return state

    def play_first_choice(self):
        state = self.settled()
        choice = state["live"]["choices"][0]
        return self.post("turn", number=len(state["turns"]), turn=f"{' '.join(choice['cards'])} {choice['row']}")

    def finish(self):
        while not (state := self.settled())["live"]["is_stopped"]:
            assert self.play_first_choice().status_code == 200
        return state

    def explore(self, number):
        return Table(self.client, self.post("explore", number=number).json["id"])


def refusal(response):
    return response.status_code, response.json["error"]


@pytest.mark.parametrize("rules", [Rules(4, licences=CUSTOM), *SMALL_RULES], ids=repr)
def test_a_whole_game_ends_with_its_scores_review_and_record(make_lobby, tmp_path, rules):
    kept = []
    lobby = make_lobby(rules, kept.append)
    offer = make_app(lobby).test_client().get("/offer").json
    table = Table.deal(lobby, [BOT, ANN, *[BOT] * (offer["players"] - 2)], offer["licences"])
    state = table.finish()
    (tmp_path / "game.jsonl").write_bytes(table.get("/record").data)
    assert list(read_records(tmp_path / "game.jsonl")) == kept
    assert kept[0].deck == tuple(Game(rules, seed=state["live"]["seed"]).deck)
    parts = [sum(map(seat.get, ("plus", "minus", "licences", "fiasco"))) for seat in state["frames"][-1]["seats"]]
    assert parts == kept[0].replay().scores
    assert all(turn["verdict"] for turn in state["turns"])


def test_no_response_depends_on_a_hidden_card(make_lobby, roster, monkeypatch, rng):
    def responses(record):
        """All that seat 0 can get from the server, in a game whose opponents do what the record says."""
        turns = list(play_turns(record.replay(0), record.actions))
        script = (action for turn in turns if turn.seat for action in turn.actions)
        monkeypatch.setattr("fatfish_agents.play.lobby.Game", lambda rules, seed: record.replay(0))
        monkeypatch.setattr(roster["heuristic"], "act", lambda view, rng: [next(script)])
        table, seen = Table.deal(make_lobby(record.rules), [ANN, BOT, BOT], 3), []
        for number, turn in list(enumerate(turns))[::3]:
            table.settled()
            answers = [table.post("hint", number=number), table.post("hint", number=max(number - 1, 0))]
            seen.append(table.settled())
            answers += [table.get(rest) for rest in ("?seat=0", "?seat=1", "?seat=-1", "/record")]
            answers += [table.post("turn", number=number, turn=f"{card} {card} {card} 9") for card in ("R1", "P6")]
            answers += [table.post(what, number=number, seat=1, turn="R1 0") for what in ("turn", "hint", "explore")]
            answers += [table.client.get("/"), table.client.get("/offer")]
            seen += [answer.text.replace(table.path[-16:], "") for answer in answers]
            assert table.post("turn", number=number, turn=str(turn.turn)).status_code == 200
        return [*seen, table.settled()]

    game, texts = Game(Rules(3, licences=3), seed=4), []
    for _ in range(9):
        texts.append(str([*legal_turns(game.view())][-1]))
        for action in parse_turn(game.view(), texts[-1]):
            game.step(action)
    drawn = 12 - game.view().cards_left[0, 0] + 4  # A sample does not keep the order in which the seat drew them.
    deck = game.deck[:drawn] + Game.from_games(game.view(0).sample(rng)).deck[drawn:]
    twin = Game(game.rules, deck=deck, licences=game.licences)
    for text in texts:
        for action in parse_turn(twin.view(), text):
            twin.step(action)
    assert twin.hand(1) != game.hand(1)
    seen = responses(game.record())
    assert seen == responses(twin.record())
    assert seen[-1]["frames"][-1]["seats"][0]["hand"] == list(map(str, game.hand(0)))
    assert all(hint["turns"] for hint in seen[-1]["live"]["hints"].values())


def test_a_what_if_game_shows_nothing_of_a_game_that_is_under_way(make_lobby):
    table = Table.deal(make_lobby(Rules(6)), [ANN, *[BOT] * 5])
    hidden = table.explore(0)
    for each in (table, hidden):
        each.post("stop")
    hands = [[seat["hand"] for seat in each.get().json["frames"][0]["seats"]] for each in (table, hidden)]
    assert hands[0][0] == hands[1][0]
    assert hands[0][1:] != hands[1][1:]
    assert hidden.get().json["live"]["seed"] is None
    table.explore(0).play_first_choice()
    assert table.get().json["turns"] == []


def test_a_record_can_be_explored_as_one_seat_saw_it_and_loads_no_agent(make_lobby, rng, tmp_path):
    (code := tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", "utf-8")
    games = Games(Rules(2), 1, seed=0)
    games.play_out(rng)
    lobby, (record,) = make_lobby(Rules(2)), games.records([f"{code}:agent", "heuristic"])
    table = Table(make_app(lobby).test_client(), lobby.show(record, 1))
    state = table.settled()
    assert {card for frame in state["frames"] for card in frame["seats"][0]["hand"]} == {None}
    assert {turn["seat"] for turn in state["turns"] if turn["verdict"]} == {1}
    assert table.get("/record").status_code == table.post("hint", number=0).status_code == 400
    assert table.explore(2).finish()["names"] == ["greedy", "human"]
    assert not (tmp_path / "ran").exists()


def test_people_at_one_screen_get_one_hand_at_a_time(make_lobby):
    table = Table.deal(make_lobby(Rules(2)), [ANN, {"person": "Ben"}])
    table.post("hint", number=0)
    table.play_first_choice()
    states = [table.get(f"?seat={seat}").json for seat in (0, 1)]
    assert [[all(seat["hand"]) for seat in state["frames"][-1]["seats"]] for state in states] == [[1, 0], [0, 1]]
    assert [(bool(state["live"]["hints"]), bool(state["live"]["choices"])) for state in states] == [(1, 0), (0, 1)]
    assert refusal(table.post("turn", number=1, seat=0, turn="R1 0")) == (400, "it is not your turn")


@pytest.mark.parametrize(
    ("headers", "status", "reason"),
    [
        ({"Host": "other.example"}, 400, "only to the hosts"),
        ({"Host": "127.0.0.1.other.example"}, 400, "only to the hosts"),
        ({"Origin": "http://other.example"}, 403, "no other origin"),
        ({"Origin": "http://localhost:1"}, 403, "no other origin"),
        ({"Origin": "null"}, 403, "no other origin"),
        ({"Sec-Fetch-Site": "cross-site"}, 403, "no other origin"),
    ],
)
def test_other_hosts_and_origins_are_refused(make_lobby, headers, status, reason):
    client = make_app(lobby := make_lobby(Rules(2))).test_client()
    for response in (
        *(client.get(path, headers=headers) for path in ("/", "/offer")),
        client.post("/games", json={"seats": [ANN, BOT]}, headers=headers),
    ):
        assert response.status_code == status
        assert reason in response.json["error"]
    assert lobby.offer()["games"] == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"seats": [ANN, {"agent": "os:getcwd"}]}, "name it on the command line"),
        ({"seats": [ANN, {"agent": "search?playouts=5"}]}, "name it on the command line"),
        ({"seats": [BOT, BOT]}, "a person must take"),
        ({"seats": [ANN]}, "players"),
        ({"seats": [ANN] * 7}, "players"),
        ({"seats": [{"person": "x" * 1001}, BOT]}, "up to 1000 characters"),
        ({"seats": [ANN, None]}, "a seat needs"),
        ({"seats": "Ann"}, "seats must be a list"),
        ({"seats": [ANN, BOT], "licences": 7}, "licences"),
        ({"seats": [ANN, BOT], "licences": ["rainbo"]}, "did you mean 'rainbow'"),
        ({"seats": [ANN, BOT], "licences": [{"name": "mine"}]}, "a list of names"),
        ([], "one JSON object"),
    ],
)
def test_a_game_that_is_not_on_offer_is_refused_with_the_reason(make_lobby, body, reason):
    status, error = refusal(make_app(make_lobby(Rules(2))).test_client().post("/games", json=body))
    assert status == 400
    assert reason in error


def test_bad_requests_leave_the_game_as_it_is(make_lobby):
    table = Table.deal(make_lobby(Rules(2)))
    before, path = table.settled(), f"{table.path}/turn"
    for response, status, reason in (
        (table.post("turn", number=0, turn="R9 0"), 400, "not a card"),
        (table.post("turn", number=1, turn="R1 0"), 400, "moved on"),
        (table.post("turn", number=True, turn="R1 0"), 400, "must be a whole number"),
        (table.post("hint", number=10**30), 400, "the turn's number"),
        (table.post("explore", number=-1), 400, "the turn's number"),
        (table.post("agent", number=0, take_over=True), 400, "no agent has failed"),
        (table.post("turn", number=0, turn="x" * MAX_REQUEST_BYTES), 413, f"at most {MAX_REQUEST_BYTES} bytes"),
        (table.client.post(path, data="[" * 20_000, content_type="application/json"), 400, "one JSON object"),
        (table.client.post(f"{table.path}/stop", data="{}"), 400, "application/json"),
        (table.client.get("/games/none"), 404, "no such game"),
    ):
        assert response.status_code == status
        assert reason in response.json["error"]
    assert table.settled() == before


def test_the_number_of_games_is_limited_and_closing_one_makes_room(make_lobby, monkeypatch):
    monkeypatch.setattr("fatfish_agents.play.lobby.MAX_GAMES", 2)
    table = Table.deal(make_lobby(Rules(2)))
    other = table.explore(0)
    for response in (table.post("explore", number=0), table.client.post("/games", json={"seats": [ANN, BOT]})):
        assert refusal(response) == (429, "this server holds 2 games already: close one under Games")
    table.client.delete(other.path)
    assert (other.get().status_code, table.post("explore", number=0).status_code) == (404, 200)


@pytest.mark.parametrize("error", [SystemExit, EOFError])
def test_a_failing_agent_can_be_asked_again_and_its_message_is_kept_from_the_page(
    make_lobby, roster, monkeypatch, caplog, error
):
    def fail(view, rng):
        raise error("my hand is secret")

    with monkeypatch.context() as patch:
        patch.setattr(roster["heuristic"], "act", fail)
        table = Table.deal(make_lobby(Rules.tiny()), [BOT, ANN])
        assert table.settled()["live"]["failure"]
    assert "my hand is secret" in caplog.text
    assert "my hand is secret" not in table.get().text
    table.post("agent", number=0, take_over=False)
    assert table.finish()["names"] == ["heuristic", "Ann"]


def test_a_hanging_agent_blocks_no_request_and_its_late_answer_is_dropped(make_lobby, roster, hang):
    table = Table.deal(make_lobby(Rules(2)), [BOT, ANN])
    assert table.get().json["live"]["is_slow"]
    table.post("agent", number=0, take_over=True)
    state = table.settled()
    assert (state["names"], len(state["turns"])) == (["heuristic, then greedy", "Ann"], 1)
    hang.set()
    with roster.using("heuristic"):
        assert table.settled()["turns"] == state["turns"]


def test_a_failing_adviser_costs_only_the_hint_and_the_review(make_lobby, roster, monkeypatch):
    monkeypatch.setattr(roster["greedy"], "act", lambda view, rng: sys.exit(0))
    table = Table.deal(make_lobby(Rules(2)))
    table.post("hint", number=0)
    state = table.finish()
    assert state["live"]["hints"]["0"]["failure"] == state["review"]["failure"] == "SystemExit: 0"
    assert table.get("/record").status_code == 200


def test_the_server_listens_on_this_computer_alone_and_names_a_busy_port(make_lobby):
    with listen(lobby := make_lobby(Rules(2))) as server:
        assert (server.socket.family, server.socket.getsockname()) == (socket.AF_INET, ("127.0.0.1", server.port))
        with pytest.raises(FatFishError, match="choose another --port"):
            listen(lobby, server.port)


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot catch its termination there")
def test_the_command_serves_its_table_and_saves_an_unfinished_game_when_it_is_ended(tmp_path):
    arguments = "play --web greedy heuristic --licences 3 --hints greedy --no-browser --save games.jsonl"
    command, client = [sys.executable, "-m", "fatfish_agents", *arguments.split()], build_opener(ProxyHandler({}))
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            offer = json.load(client.open(f"{address}offer"))
            body = json.dumps({"seats": [ANN, BOT]}).encode()
            client.open(Request(f"{address}games", body, {"Content-Type": "application/json"})).close()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.stdout.read() == "Saved 1 game in games.jsonl\n"
    assert (process.returncode, offer["players"], offer["licences"]) == (0, 3, 3)
    assert [seat["name"] for seat in offer["seats"][:3]] == ["human", "greedy", "heuristic"]
    assert next(read_records(tmp_path / "games.jsonl")).agents == ("Ann", "heuristic")
