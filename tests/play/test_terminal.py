import io
import re
import signal

import pytest

from fatfish_agents.cli import main
from fatfish_agents.play.terminal import Player, Sitting
from fatfish_env import FatFishError, Game, Rules, make_agent, read_records
from fatfish_env.formats.turns import read_turn
from helpers import arranged

ANN, BEN, GREEDY = Player("Ann", True), Player("Ben", True), Player("greedy", False)


def table():
    return arranged("R1 Y4 B2", "R3 G2 B6 B6", "P1 P2 P5 P6")


def sit(monkeypatch, typed, players=(ANN, GREEDY), fiasco=True):
    game = table()
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with pytest.raises(EOFError):
        Sitting(game, players, adviser="greedy", fiasco=fiasco, colour=False, seed=0).run()
    return game


@pytest.mark.parametrize("text", ["B6 B6 2", "b6,b6 on row 2", "2: B6 b6", "\ufeff B6  B6 @2\r"])
def test_a_turn_can_be_typed_in_many_ways(text):
    assert read_turn(text, table()) == ([8, 11, 12], "")


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "name one to four"), ("X9 1", "not a card"), ("P1 0", "hold no P1"), ("G2 G2 0", "only 1 G2")]
    + [(text, "one open row") for text in ("G2", "G2 3", "G2 0 1")],
)
def test_typing_errors_say_what_is_wrong(text, reason):
    with pytest.raises(FatFishError, match=reason):
        read_turn(text, table())


def test_cards_beyond_the_catch_are_a_typing_error():
    game = arranged("R1 Y4 B2", "R2", "R3 R4 R5 R6")
    for action in read_turn("R2 0", game).actions:
        game.step(action)
    with pytest.raises(FatFishError, match="room for only 3"):
        read_turn("R3 R4 R5 R6 0", game)


def test_a_typing_error_costs_nothing(monkeypatch, capsys):
    game = sit(monkeypatch, "R9 0\nnonsense\n\nhelp\ntable\nhint\n")
    text = capsys.readouterr().out
    assert game.record().actions == ()
    assert text.count("Try again") == 3
    assert "win chance" in text


@pytest.mark.parametrize("typed", ["R3 2", "B6 R3 2", "B6 B6 G2 R3 2"])
@pytest.mark.parametrize("fiasco", [True, False])
def test_a_breach_is_explained_and_earns_the_fiasco_card(monkeypatch, capsys, typed, fiasco):
    game = sit(monkeypatch, f"{typed}\n", fiasco=fiasco)
    assert "red is at the end of row 0" in capsys.readouterr().out
    assert (game.scores, game.current_player, game.rows) == ([-5 * fiasco, 0], 0, table().rows)


def test_the_third_breach_lays_a_card(monkeypatch, capsys):
    sit(monkeypatch, "R3 2\n" * 3)
    assert "(Ann) takes the fiasco card for 3 mistakes, must lay R3 on row 0." in capsys.readouterr().out


def test_people_who_share_a_screen_never_see_each_others_hand(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    sit(monkeypatch, "\nG2 0\n\n", (ANN, BEN))
    first, second = capsys.readouterr().out.split("\x1b[2J\x1b[3J")
    assert "R3 G2 B6 B6" in first
    assert "P5" not in first
    assert "B6" not in second
    assert second.index("lays G2") < second.index("press Enter") < second.index("P1 P2 P5 P6")


def test_a_turn_typed_at_the_change_of_places_is_not_lost(monkeypatch):
    game = sit(monkeypatch, "G2 0\nP1 1\nq\nB6 2\n", (ANN, BEN))
    assert str(game.rows) == "[[R1, G2], [Y4, P1], [B2]]"


class Typist(io.StringIO):
    """Types seat 0's turns in a game that `heuristic` plays in all seats, and then presses Ctrl-C."""

    def __init__(self, game, turns, rng):
        lines, agent = [], make_agent("heuristic")
        while not game.done:
            action = int(agent.act(game.view(), rng)[0])
            if game.current_player == 0 and action != 12:
                start = [] if game.view().laid[0] else [f"\n{action % 3}"]
                lines += [*start, f" {game.slots(0)[action // 3]}"]
            game.step(action)
        super().__init__("\n".join("".join(lines).split("\n")[1 : turns + 1]) + "\n")

    def readline(self):
        if not (line := super().readline()):
            raise KeyboardInterrupt
        return line


@pytest.mark.parametrize(("turns", "status"), [(12, 0), (2, 130)])
def test_a_game_is_saved_finished_or_interrupted(monkeypatch, capsys, tmp_path, rng, turns, status):
    expected, path = Game(Rules(3, licences=2), seed=5), tmp_path / "game.jsonl"
    monkeypatch.setattr("sys.stdin", Typist(expected, turns, rng))
    command = [
        "play",
        "human:Zoë",
        "heuristic",
        "--players=3",
        "--licences=2",
        "--seed=5",
        f"--save={path}",
        "--colour",
    ]
    assert main(command) == status
    (record,) = read_records(path)
    text = capsys.readouterr().out
    assert record.agents == ("Zoë", "heuristic", "heuristic")
    assert (list(record.scores) == expected.scores) == record.replay().done == ("Game over" in text) == (status == 0)
    assert len(re.findall(r"\(Zoë\) lays \x1b", text)) >= 2

    assert main(command) == 2
    assert "exists already" in capsys.readouterr().err
    assert list(read_records(path)) == [record]


def test_end_of_input_leaves_cleanly_and_house_rules_apply(monkeypatch, capsys, tmp_path):
    (rules := tmp_path / "house.toml").write_text('players = 5\nlicences = ["modest"]\n')
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert main(["play", "greedy", "human", f"--rules={rules}", f"--save={tmp_path / 'game.jsonl'}"]) == 0
    (record,) = read_records(tmp_path / "game.jsonl")
    assert (record.agents, record.licences) == (("greedy", "human", *["greedy"] * 3), ("modest",))
    assert record.actions
    assert "\x1b" not in capsys.readouterr().out


@pytest.mark.parametrize("arguments", ["gredy", "human human human --players=2", "--save=no/such/folder/game.jsonl"])
def test_a_bad_command_fails_before_the_game(capsys, arguments):
    assert main(["play", *arguments.split()]) == 2
    assert capsys.readouterr().out == ""


def test_a_saved_game_under_the_home_folder_is_not_replaced(tmp_path, monkeypatch, capsys):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "game.jsonl").write_text("mine", "ascii")
    assert main(["play", "greedy", "--save=~/game.jsonl"]) == 2
    assert "exists already" in capsys.readouterr().err


@pytest.mark.parametrize("name", [name for name in ("SIGHUP", "SIGTERM") if hasattr(signal, name)])
def test_a_closed_terminal_saves_the_game(monkeypatch, tmp_path, name):
    class Closed(io.StringIO):
        def readline(self):
            signal.raise_signal(number)

    number = getattr(signal, name)
    usual = signal.getsignal(number)
    monkeypatch.setattr("sys.stdin", Closed())
    assert main(["play", "greedy", "human", f"--save={tmp_path / 'game.jsonl'}"]) == 130
    assert next(read_records(tmp_path / "game.jsonl")).actions
    assert signal.getsignal(number) == usual


def test_the_example_after_a_typing_error_is_a_legal_turn():
    for seed in range(30):
        with pytest.raises(FatFishError, match="like") as error:
            read_turn("", game := Game(Rules(2), seed=seed))
        assert not read_turn(str(error.value).partition("like")[2], game).breach
