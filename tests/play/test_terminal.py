import io
import os
import re
import signal

import pytest

from fatfish_agents.cli import main
from fatfish_agents.play.adviser import Adviser
from fatfish_agents.play.controller import Controller, Player, Roster
from fatfish_agents.play.terminal import Terminal
from fatfish_env import Game, Rules, make_agent, read_records
from fatfish_env.formats.turns import legal_turns
from helpers import arranged

ANN, BEN, GREEDY = Player("Ann"), Player("Ben"), Player("greedy", "greedy")
QUICK = ["--hints=greedy", "--playouts=4"]


def table():
    return arranged("R1 Y4 B2", "R3 G2 B6 B6", "P1 P2 P5 P6")


def sit(monkeypatch, typed, players=(ANN, GREEDY), fiasco=True, game=None, hints="greedy"):
    """Type until the input ends, and return the game then."""
    controller = Controller(game or table(), list(players), roster := Roster([hints]), 0)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with pytest.raises(EOFError):
        Terminal(controller, Adviser(roster, hints, 16), fiasco=fiasco, colour=False).run()
    return controller.game


@pytest.mark.parametrize(
    "text", ["B6 B6 2", "b6,b6 on row 2", "2: B6 b6", "\ufeff B6  B6 @2\r", "I lay B6 and B6 > 2."]
)
def test_a_turn_can_be_typed_in_many_ways(monkeypatch, text):
    assert sit(monkeypatch, f"{text}\n").record().actions[:3] == (8, 11, 12)


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "name at least one card"), ("X9 1", "not a card"), ("P1 0", "hold no P1"), ("G2 3", "one open row")],
)
def test_typing_errors_say_what_is_wrong(monkeypatch, capsys, text, reason):
    sit(monkeypatch, f"{text}\n")
    assert re.search(f"Try again: .*{reason}", capsys.readouterr().out)


def test_undo_takes_back_a_turn_with_its_answer_or_a_mistake(monkeypatch, capsys):
    game = sit(monkeypatch, "undo\nG2 0\nundo\nR3 2\nUNDO\nB6 2\n")
    assert game.to_text() == sit(monkeypatch, "B6 2\n").to_text()
    text = capsys.readouterr().out
    assert "No undo: you have not played a turn yet." in text
    assert re.findall("Taken back: (.*?)\\.", text) == ["lays G2 on row 0", "takes the fiasco card for 1 mistake"]


def test_seen_counts_the_hand_and_the_table(monkeypatch, capsys):
    sit(monkeypatch, "seen\n")
    text = capsys.readouterr().out
    seen = {card: count for card, count in re.findall(r"(\w\d) (\d/\d)", text) if count[0] != "0"}
    assert seen == {"R1": "1/3", "R3": "1/4", "Y4": "1/4", "G2": "1/3", "B2": "1/3", "B6": "2/3"}
    assert "93 cards are unseen" in text


def test_the_review_in_mid_game_blames_the_gift_and_judges_no_other_seat(monkeypatch, capsys):
    game = arranged("R6 R1 R2", "Y6 G6 B6 R3", "P6 R3 R3 R4")
    sit(monkeypatch, "Y6 G6 B6 0\nreview\n", game=game, hints="heuristic")
    review = capsys.readouterr().out.partition("Review by heuristic")[2]
    assert "Seat 0 (Ann): 1 of 1 turns costly.\n  Turn 1: lays Y6 G6 B6 on row 0. Costly: " in review
    assert "Seat 1" not in review


def test_a_hint_gives_a_networks_value_and_policy(monkeypatch, capsys):
    sit(monkeypatch, "hint\n", (ANN, Player("ppo", "ppo")))
    assert re.search(r"\nppo: value [+-]\d\.\d\d; first card \w\d on row \d \(\d+%\)", capsys.readouterr().out)


def test_an_adviser_that_exits_does_not_end_the_game(monkeypatch, capsys, tmp_path):
    (path := tmp_path / "mine.py").write_text("def leave(observation, mask): raise SystemExit(0)", "ascii")
    assert sit(monkeypatch, "hint\nG2 0\n", hints=f"{path}:leave").record().actions
    assert "No hint: agent leave failed: SystemExit: 0" in capsys.readouterr().out


def test_a_game_is_saved_when_an_opponent_fails(monkeypatch, capsys, tmp_path):
    (path := tmp_path / "mine.py").write_text("def ask(observation, mask): raise EOFError", "ascii")
    assert main(["play", "greedy", f"{path}:ask", "human", f"--save={tmp_path / 'game.jsonl'}", *QUICK]) == 2
    assert "agent ask failed: EOFError" in capsys.readouterr().err
    assert next(read_records(tmp_path / "game.jsonl")).actions


def test_a_small_game_is_played_to_its_review(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("seen\nhint\nR2 G3 0\n"))
    assert main(["play", "--rules=tiny", "--seed=1", "--playouts=8"]) == 0
    text = capsys.readouterr().out
    assert "Card number 3 catches" in text
    assert "G1 0/1   G2 0/1   G3 1/1\nSeat 0" in text
    assert text.index("catches 4") < text.index("Game over") < text.index("0 of 1 turns costly")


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


def test_a_shared_screen_is_wiped_before_an_agent_thinks(monkeypatch, capsys):
    def act(self, view, rng):
        screens.append(capsys.readouterr().out.rpartition("\x1b[2J")[2])
        return view.action_mask().argmax(1)

    screens = []
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setattr(type(make_agent("greedy")), "act", act)
    game = arranged("R1 Y4 B2", "R3 G2 B6 B6", "P1 P2 P5 P6", "Y1 Y1 G1 G1", rules=Rules(3))
    sit(monkeypatch, "\nG2 0\n", (ANN, GREEDY, BEN), game=game)
    assert "lays G2" in screens[0]
    assert "B6" not in screens[0]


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
        *QUICK,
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


@pytest.mark.parametrize(
    "arguments",
    [
        "gredy",
        "human human human --players=2",
        "--save=no/such/folder/game.jsonl",
        "--playouts=1",
        "--port=8000",
        "--web --colour",
    ],
)
def test_a_bad_command_fails_before_the_game(capsys, arguments):
    assert main(["play", *arguments.split()]) == 2
    assert capsys.readouterr().out == ""


def test_a_saved_game_under_the_home_folder_is_not_replaced(tmp_path, monkeypatch, capsys):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "game.jsonl").write_text("mine", "ascii")
    assert main(["play", "greedy", "--save=~/game.jsonl"]) == 2
    assert "exists already" in capsys.readouterr().err


@pytest.fixture(params=[name for name in ("SIGINT", "SIGHUP", "SIGTERM") if name in signal.Signals.__members__])
def ending(request):
    """A signal that ends a program, with the usual handler even if the tests run in the background."""
    number = signal.Signals[request.param]
    before = signal.signal(number, signal.default_int_handler)
    yield number
    signal.signal(number, before)


@pytest.mark.parametrize("input_ends_first", [False, True])
def test_no_signal_loses_the_game_not_even_while_it_is_written(monkeypatch, tmp_path, ending, input_ends_first):
    class Closing(io.StringIO):
        """A closed terminal ends the input and sends its signal, in either order and more than once."""

        def readline(self):
            monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(ending))
            return "" if input_ends_first else signal.raise_signal(ending)

    monkeypatch.setattr("sys.stdin", Closing())
    assert main(["play", "greedy", "human", f"--save={tmp_path / 'game.jsonl'}", *QUICK]) == 130
    assert next(read_records(tmp_path / "game.jsonl")).actions
    assert (signal.getsignal(ending), os.listdir(tmp_path)) == (signal.default_int_handler, ["game.jsonl"])


def test_a_signal_that_is_ignored_as_under_nohup_does_not_end_the_server(monkeypatch, ending):
    signal.signal(ending, signal.SIG_IGN)
    monkeypatch.setattr("fatfish_agents.play.server.serve", lambda *_: signal.raise_signal(ending))
    assert main(["play", "--web", "greedy", *QUICK]) == 0


def first_turn(rules):
    return next(iter(legal_turns(Game(rules, seed=0).view())))


@pytest.mark.parametrize("seats", ["human greedy", "greedy human"])
def test_an_older_file_stays_until_a_person_has_played(monkeypatch, capsys, tmp_path, seats):
    (path := tmp_path / "game.jsonl").write_text("older games", "ascii")
    options = ["--seed=0", f"--save={path}", "--overwrite", *QUICK]
    monkeypatch.setattr("sys.stdin", io.StringIO("seen\nquit\n"))
    assert main(["play", *seats.split(), *options]) == 0
    assert path.read_text("ascii") == "older games"
    assert capsys.readouterr().out.endswith(f"so {path} stays as it was\n")

    monkeypatch.setattr("sys.stdin", io.StringIO(f"{first_turn(Rules(2))}\nquit\n"))
    assert main(["play", "human", "greedy", *options]) == 0
    assert next(read_records(path)).actions
    assert capsys.readouterr().out.endswith(f"Saved 1 game in {path}\n")


def test_on_a_full_disk_the_game_goes_on_and_is_printed_with_an_error(monkeypatch, capsys, tmp_path, full_disk):
    (path := tmp_path / "game.jsonl").write_text("older games", "ascii")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{first_turn(Rules(3))}\n"))
    assert main(["play", "human", "greedy", "human", "--seed=0", f"--save={path}", "--overwrite", *QUICK]) == 2
    out, err = capsys.readouterr()
    assert "No space left on device. The games are printed above" in err
    assert path.read_text("ascii") == "older games"
    path.write_text(out.splitlines()[-1], "ascii")
    assert next(read_records(path)).replay().current_player == 2
