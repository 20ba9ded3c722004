"""The server's routes, through Flask's test client, and once as the real command."""

import json
import re
import signal
import socket
import subprocess
import sys
import threading
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from flask.testing import FlaskClient

from fatfish_agents import review
from fatfish_agents.analysis.story import play_turns
from fatfish_agents.play.controller import SavedGames
from fatfish_agents.play.listing import PAGE_SIZE
from fatfish_agents.play.server import MAX_REQUEST_BYTES, listen, make_app
from fatfish_env import FatFishError, FormatError, Game, Games, Rules, read_records
from fatfish_env.formats.turns import legal_turns, parse_turn
from helpers import CUSTOM, SMALL_RULES

ANN, BOT = {"person": "Ann"}, {"agent": "heuristic"}


def client_of(lobby):
    """A test client that adds the lobby's token to each request."""

    class Client(FlaskClient):
        def open(self, path, **options):
            return super().open(f"{path}{'&' if '?' in path else '?'}token={lobby.token}", **options)

    return Client(app := make_app(lobby), app.response_class)


class Table:
    """One game on a server, as a page would use it."""

    def __init__(self, client, game_id):
        self.client, self.path = client, f"/games/{game_id}"

    @classmethod
    def deal(cls, lobby, seats=(ANN, BOT), licences=0):
        client = client_of(lobby)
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
    lobby = make_lobby(rules, SavedGames(tmp_path / "saved.jsonl.gz"))
    offer = client_of(lobby).get("/offer").json
    table = Table.deal(lobby, [BOT, ANN, *[BOT] * (offer["players"] - 2)], offer["licences"])
    state = table.finish()
    (tmp_path / "game.jsonl").write_bytes(table.get("/record").data)
    kept = list(read_records(tmp_path / "saved.jsonl.gz"))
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
        monkeypatch.setattr("fatfish_agents.play.server.Game", lambda rules, seed: record.replay(0))
        monkeypatch.setattr(roster.agent("heuristic"), "act", lambda view, rng: [next(script)])
        table, seen = Table.deal(make_lobby(record.rules), [ANN, BOT, BOT], 3), []
        for number, turn in list(enumerate(turns))[::3]:
            table.settled()
            answers = [
                table.post("ask", question="hint", number=number),
                table.post("ask", question="hint", number=max(number - 1, 0)),
            ]
            answers.append(table.post("ask", question="colours", number=number))
            seen.append(table.settled())
            answers += [table.get(rest) for rest in ("?seat=0", "?seat=1", "?seat=-1", "/record")]
            answers += [table.post("turn", number=number, turn=f"{card} {card} {card} 9") for card in ("R1", "P6")]
            as_other = {"number": number, "seat": 1, "turn": "R1 0", "question": "hint"}
            answers += [table.post(what, **as_other) for what in ("turn", "ask", "explore")]
            answers += [table.client.get("/"), table.client.get("/offer")]
            seen += [re.sub(rf'{table.path[-16:]}|"began":[\d.]+', "", answer.text) for answer in answers]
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
    assert [len(hint["turns"]) for hint in seen[-1]["live"]["answers"]["hint"].values()] == [3] * 3
    assert [len(each["chances"]) for each in seen[-1]["live"]["answers"]["colours"].values()] == [5] * 3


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
    table = Table(client_of(make_lobby(Rules(2), records=games.records([f"{code}:agent", "heuristic"]), seat=1)), 0)
    state = table.settled()
    assert {card for frame in state["frames"] for card in frame["seats"][0]["hand"]} == {None}
    assert {turn["seat"] for turn in state["turns"] if "verdict" in turn} == {1}
    assert table.get("/record").status_code == table.post("ask", question="hint", number=0).status_code == 400
    assert table.explore(2).finish()["names"] == ["greedy", "human"]
    assert not (tmp_path / "ran").exists()


def test_people_at_one_screen_get_one_hand_at_a_time_and_none_unasked(make_lobby):
    table = Table.deal(make_lobby(Rules(2)), [ANN, {"person": "Ben"}])
    table.post("ask", question="hint", number=0, seat=0)
    choice = table.get("?seat=0").json["live"]["choices"][0]
    table.post("turn", number=0, seat=0, turn=f"{choice['cards'][0]} {choice['row']}")
    states = [table.get(query).json for query in ("?seat=0", "?seat=1", "")]
    shown = [[any(seat["hand"]) for seat in state["frames"][-1]["seats"]] for state in states]
    assert shown == [[True, False], [False, True], [False, False]]
    extras = [(bool(state["live"]["answers"]["hint"]), bool(state["live"]["choices"])) for state in states]
    assert extras == [(True, False), (False, True), (False, False)]
    assert not any(frame["unseen"] for frame in states[-1]["frames"])
    assert refusal(table.post("turn", number=1, seat=0, turn="R1 0")) == (400, "it is not your turn")
    assert table.post("explore", number=0).status_code == 400

    what_if = Table(table.client, table.post("explore", number=0, seat=0).json["id"])
    what_if.post("stop")
    assert not any(any(seat["hand"]) for seat in what_if.get().json["frames"][0]["seats"])
    assert (what_if.get("/record").status_code, what_if.get("/record?seat=0").status_code) == (400, 200)


def test_only_the_token_opens_the_server_and_the_browsers_ticket_works_once(make_lobby):
    lobby = make_lobby(Rules(2))
    game = Table.deal(lobby).path
    client = make_app(lobby).test_client()
    for query in ("", "?token=", "?token=%C3%A9", f"?token={make_lobby(Rules(2)).token}", f"?token={lobby.ticket}"):
        responses = [client.get(path + query) for path in ("/", "/offer", "/file", game, f"{game}/record")]
        responses += [client.post(f"{game}/stop{query}", json={}), client.delete(game + query)]
        assert {response.status_code for response in responses} == {403}
    assert lobby.offer()["games"][0]["stage"] == "under way"
    entry = f"/?ticket={lobby.ticket}"
    assert [client.get(entry).location, client.get(entry).status_code] == [f"/?token={lobby.token}", 403]


def test_a_full_disk_is_shown_and_loses_no_game_once_there_is_room(make_lobby, tmp_path, full_disk):
    lobby = make_lobby(Rules.tiny(), saved := SavedGames(tmp_path / "saved.jsonl"))
    first = Table.deal(lobby)
    assert "No space left" in first.finish()["live"]["unsaved"]
    assert not lobby.offer()["games"][0]["is_saved"]
    first.client.delete(first.path)
    with pytest.raises(FatFishError, match="No space left"), saved.claimed(overwrite=False):
        pass
    full_disk.set()
    assert Table.deal(lobby).finish()["live"]["unsaved"] is None
    assert [record.replay().done for record in read_records(saved.path)] == [True, True]


def test_an_older_file_outlasts_games_in_which_no_person_has_played(make_lobby, tmp_path):
    (path := tmp_path / "saved.jsonl").write_text("older games", "ascii")
    lobby = make_lobby(Rules(2), saved := SavedGames(path))
    with saved.claimed(overwrite=True):
        table = Table.deal(lobby, [BOT, ANN])
        assert len(table.settled()["turns"]) == 1
    assert (path.read_text("ascii"), lobby.offer()["games"][0]["is_saved"]) == ("older games", False)
    table.play_first_choice()
    assert next(read_records(path)).agents == ("heuristic", "Ann")


def test_opponents_do_not_wait_for_a_hint_by_the_same_agent(make_lobby, roster):
    table = Table.deal(make_lobby(Rules(2), judge="heuristic"))
    with roster.using("heuristic", "hints"):
        table.post("ask", question="hint", number=0)
        choice = (state := table.get().json)["live"]["choices"][0]
        table.post("turn", number=0, turn=f"{choice['cards'][0]} {choice['row']}")
        for _ in range(60):  # Each request waits for up to a second, and only a blocked opponent uses them all.
            if len((state := table.get(f"?after={state['live']['version']}").json)["turns"]) == 2:
                break
        assert (len(state["turns"]), state["live"]["answers"]["hint"]["0"]["is_done"]) == (2, False)


def listed(client, query):
    page = client.get(f"/file?{query}").json
    while page["is_busy"]:
        page = client.get(f"/file?{query}&after={page['version']}").json
    return page


def test_a_files_list_is_sorted_by_each_column(make_lobby, rng):
    games = Games(Rules(2), PAGE_SIZE + 10, seed=0)
    games.play_out(rng)
    records = games.records([[f"run-{index * 7 % 60:02}", "greedy"] for index in range(len(games))])
    client = client_of(make_lobby(Rules(2), records=records))
    assert [line["game"] for line in listed(client, "start=55")["games"]] == list(range(50, 60))

    lost = review(records, "td").groupby(["game", "seat"])["loss"].sum().unstack()
    keys = {
        "players": lambda game: records[game].agents,
        "-result": lambda game: -abs(records[game].scores[0] - records[game].scores[1]),
        "-lost": lambda game: -lost.loc[game].max(),
    }
    for sort, key in keys.items():
        order = sorted(range(60), key=key)
        lines = listed(client, f"sort={sort}")["games"]
        assert [line["game"] for line in lines] == order[:PAGE_SIZE]
        assert client.get(f"/file/{order[0]}?sort={sort}").json == {"previous": None, "next": order[1], "list": 0}
    assert lines[0]["lost"] == pytest.approx(lost.loc[order[0]].tolist(), abs=1e-3)
    for path in ("/file?sort=luck", "/file/60", "/games/60"):
        assert client.get(path).status_code == 400


def test_a_list_is_there_before_its_file_is_read_and_keeps_the_games_before_a_bad_line(make_lobby, monkeypatch):
    def read_slowly(path):
        yield from [record] * PAGE_SIZE
        goes_on.wait()
        yield record
        raise FormatError("line 52 is bad")

    record = Game(Rules(2), seed=0).record()
    goes_on = threading.Event()
    monkeypatch.setattr("fatfish_agents.play.listing.read_records", read_slowly)
    client = client_of(make_lobby(Rules(2), records=[record]))
    assert client.get(f"/games/{PAGE_SIZE - 1}").status_code == 200
    assert [client.get("/file").json[key] for key in ("count", "is_read")] == [PAGE_SIZE, False]
    goes_on.set()
    assert [listed(client, "")[key] for key in ("count", "failure")] == [PAGE_SIZE + 1, "line 52 is bad"]


@pytest.mark.parametrize(
    ("headers", "status", "reason"),
    [
        ({"Host": "other.example"}, 400, "is not trusted"),
        ({"Host": "127.0.0.1.other.example"}, 400, "is not trusted"),
        ({"Origin": "http://other.example"}, 403, "no other origin"),
        ({"Origin": "http://localhost:1"}, 403, "no other origin"),
        ({"Origin": "null"}, 403, "no other origin"),
        ({"Sec-Fetch-Site": "cross-site"}, 403, "no other origin"),
    ],
)
def test_other_hosts_and_origins_are_refused(make_lobby, headers, status, reason):
    client = client_of(lobby := make_lobby(Rules(2)))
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
        ({"seats": [ANN, BOT], "licences": [{"name": "mine"}]}, "licence"),
        ([], "one JSON object"),
    ],
)
def test_a_game_that_is_not_on_offer_is_refused_with_the_reason(make_lobby, body, reason):
    status, error = refusal(client_of(make_lobby(Rules(2))).post("/games", json=body))
    assert status == 400
    assert reason in error


def test_bad_requests_leave_the_game_as_it_is(make_lobby):
    table = Table.deal(make_lobby(Rules(2)))
    before, path = table.settled(), f"{table.path}/turn"
    for response, status, reason in (
        (table.post("turn", number=0, turn="R9 0"), 400, "not a card"),
        (table.post("turn", number=1, turn="R1 0"), 400, "moved on"),
        (table.post("turn", number=True, turn="R1 0"), 400, "must be a whole number"),
        (table.post("ask", question="hint", number=10**30), 400, "the turn's number"),
        (table.post("explore", number=-1), 400, "the turn's number"),
        (table.post("agent", number=0, take_over=True), 400, "no agent has failed"),
        (table.post("turn", number=0, turn="x" * MAX_REQUEST_BYTES), 413, "exceeds the capacity limit"),
        (table.client.post(path, data="[" * 20_000, content_type="application/json"), 400, "one JSON object"),
        (table.client.post(f"{table.path}/stop", data="{}"), 400, "application/json"),
        (table.post("ask", question="hand", number=0), 400, "question"),
        (table.client.get("/games/none"), 404, "no such game"),
        (table.client.get("/file"), 404, "reviews no file"),
    ):
        assert response.status_code == status
        assert reason in response.json["error"]
    assert table.settled() == before


def test_the_number_of_games_is_limited_and_closing_one_makes_room(make_lobby, monkeypatch):
    monkeypatch.setattr("fatfish_agents.play.server.MAX_GAMES", 2)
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
        patch.setattr(roster.agent("heuristic"), "act", fail)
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
    assert (state["names"], len(state["turns"])) == (["greedy", "Ann"], 1)
    hang.set()
    with roster.using("heuristic"):
        assert table.settled()["turns"] == state["turns"]
    table.post("stop")
    assert table.get("/record").text.count('"agents":["heuristic, then greedy","Ann"]') == 1


def test_a_failing_adviser_costs_only_the_hint_and_the_review(make_lobby, roster, monkeypatch):
    monkeypatch.setattr(type(roster.agent("greedy")), "act", lambda *_: sys.exit(0))
    table = Table.deal(make_lobby(Rules(2)))
    table.post("ask", question="hint", number=0)
    state = table.finish()
    assert state["live"]["answers"]["hint"]["0"]["failure"] == state["review"]["failure"] == "SystemExit: 0"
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
            address, token = re.search(r"(http://127\.0\.0\.1:\d+/)(\?token=\w+)", process.stdout.readline()).groups()
            offer = json.load(client.open(f"{address}offer{token}"))
            body = json.dumps({"seats": [ANN, BOT]}).encode()
            client.open(Request(f"{address}games{token}", body, {"Content-Type": "application/json"})).close()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.stdout.read() == "Saved 1 game in games.jsonl\n"
    assert (process.returncode, offer["players"], offer["licences"]) == (0, 3, 3)
    assert [seat["name"] for seat in offer["seats"][:3]] == ["human", "greedy", "heuristic"]
    assert next(read_records(tmp_path / "games.jsonl")).agents == ("Ann", "heuristic")
