"""However an agent misbehaves, and wherever it is called, the result is a failure that names it."""

import asyncio
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fatfish_agents import AgentFailure
from fatfish_agents.cli import main
from fatfish_env import FatFishError, Game, Games, Rules, make_agent
from fatfish_env.players.agent import ask, call
from helpers import DATA, advance

FAILING = """
import sys
def leave(observation, mask): sys.exit(0)
def end_of_input(observation, mask): raise EOFError
class LeaveAtOnce:
    def __init__(self): sys.exit(0)
"""
NOISY = """
import os, sys
print("loading")
def play(observation, mask):
    print("thinking"), print("past print", file=sys.__stdout__), os.write(1, b"as compiled code would")
    return mask.argmax()
"""
EVEN = np.full((2, 13), 1 / 13)


@pytest.mark.parametrize("error", [SystemExit(0), EOFError(), asyncio.CancelledError(), KeyError("x")])
def test_a_failure_has_the_position_that_caused_it_without_its_secrets(rng, error):
    def act(view, rng):
        if 5 in view.game_id:
            raise error
        return view.action_mask().argmax(1)

    games = advance(Games(Rules(4, licences=2), 9, seed=1), rng, 17)
    with pytest.raises(AgentFailure, match=f"agent mine failed: {type(error).__name__}") as caught:
        ask(SimpleNamespace(name="mine", act=act), games.view(), rng)
    game = Game.from_text(pickle.loads(pickle.dumps(caught.value)).position)
    assert game.observe().tolist() == games.observe()[5].tolist() and game.deck != Game.from_games(games, 5).deck
    assert caught.value.__cause__ is error


def test_ctrl_c_is_no_failure(rng):
    def act(view, rng):
        raise KeyboardInterrupt

    agent, view = SimpleNamespace(act=act), Game().view()
    for ask_somehow in (lambda: ask(agent, view, rng), lambda: call(agent, "act", view, rng)):
        with pytest.raises(KeyboardInterrupt):
            ask_somehow()


@pytest.mark.parametrize(
    ("method", "good", "bad", "message"),
    [
        ("decide", ([0, 1], {}), [0, 1], "a dict of extras"),
        ("decide", ([0, 1], {}), ([0, 13], {}), "chose 13"),
        ("probabilities", EVEN, EVEN[:, 1:], r"shape \(2, 13\)"),
        ("probabilities", EVEN, EVEN * 2, "add up to 1"),
        ("probabilities", EVEN, EVEN * np.nan, "add up to 1"),
        ("evaluate", (EVEN, [0, 0]), (EVEN, [[0], [0]]), r"values with the shape \(2,\)"),
        ("spawn", SimpleNamespace(act=lambda view, rng: None), None, "must return an agent"),
    ],
)
def test_an_answer_of_the_wrong_form_is_a_failure(method, good, bad, message):
    view = Games(Rules(), 2, seed=0).view()
    call(SimpleNamespace(**{method: lambda view: good}), method, view)
    with pytest.raises(AgentFailure, match=rf"in {method}\(\), .*{message}"):
        call(SimpleNamespace(**{method: lambda view: bad}), method, view)


@pytest.mark.parametrize("function", ["leave", "end_of_input"])
@pytest.mark.parametrize(
    "command",
    [
        "match AGENT --deals 1",
        "compare greedy AGENT --deals 1",
        "tournament AGENT --deals 1",
        "advise --hand R3,B6 --rows R1/B2/G1 --agent AGENT --playouts 2",
        "play AGENT human",
        "replay GAMES --judge AGENT --playouts 2",
        "exploit AGENT --method exact --rules tiny",
        "exploit AGENT --method search --rules tiny --deals 2",
    ],
)
def test_every_command_names_the_agent_that_fails(tmp_path, capsys, command, function):
    (tmp_path / "mine.py").write_text(FAILING, "ascii")
    names = {"AGENT": f"{tmp_path / 'mine.py'}:{function}", "GAMES": str(DATA / "v1" / "records.jsonl")}
    assert main([names.get(word, word) for word in command.split()]) == 2
    cause = "SystemExit: 0" if function == "leave" else "EOFError"
    assert f"{function} failed: {cause}" in capsys.readouterr().err


def test_an_agent_that_exits_while_it_is_made_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text(FAILING, "ascii")
    with pytest.raises(FatFishError, match=r"cannot make agent .*LeaveAtOnce: SystemExit"):
        make_agent(f"{tmp_path / 'mine.py'}:LeaveAtOnce")


def test_what_an_agent_prints_stays_out_of_json(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY, "ascii")
    command = [sys.executable, "-m", "fatfish_agents", "match", "noisy.py:play", "--deals", "1", "--json"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(printed.stdout)["deals"] == 1
    assert all(text in printed.stderr for text in ("loading", "thinking", "past print", "as compiled code would"))


def test_a_function_says_which_observation_it_reads(rng):
    sizes = []

    def play(observation, mask):
        sizes.append(len(observation))
        return mask.argmax()

    plain, licensed = Game(Rules()), Game(Rules(licences=3))
    for game, option in ((plain, None), (licensed, None), (licensed, False), (plain, True)):
        make_agent(play, licence_block=option).act(game.view(), rng)
    assert sizes == [len(game.observe()) for game in (plain, licensed, plain, licensed)] and sizes[0] < sizes[1]
    with pytest.raises(FatFishError, match="did you mean 'licence_block'"):
        make_agent(play, license_block=False)
