import errno
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

from fatfish_agents import exploitability, match, solve
from fatfish_agents.cli import main
from fatfish_env import END_TURN, AgentError, ArgumentError, FormatError, Games, Rules, make_agent
from fatfish_env.rules import resolve_rules
from fatfish_env.utils.files import sole_writer

WITH_PILE = Rules(2, colours=2, copies=(2, 0, 1, 0, 0, 1), cards_each=3, hand_size=2, rows=2, catch_size=4)


@pytest.fixture(scope="module")
def tiny():
    return solve("tiny")


def test_tiny_has_the_size_and_value_that_a_separate_solver_found(tiny):
    assert tiny.ends == 352_512
    assert tiny.exploitability <= 0.0001
    assert tiny.value_bounds[0] <= 0.444048 + 5e-7 <= tiny.value_bounds[1] + 1e-6
    assert tiny.value == pytest.approx(0.444048, abs=0.0002)


def test_the_curve_runs_from_uniform_play_to_the_result(tiny):
    curve = tiny.curve
    assert curve.exploitability.iloc[[0, -1]].tolist() == pytest.approx([0.182226, tiny.exploitability], abs=5e-7)
    assert curve.seconds.is_monotonic_increasing
    assert curve.iterations.iloc[-1] == tiny.iterations


def test_the_agent_is_as_exploitable_as_the_solver_says_though_it_forgets_its_draws():
    solution = solve(WITH_PILE, iterations=6)
    assert solution.iterations == 6
    low, high = solution.value_bounds
    assert exploitability(solution.agent, WITH_PILE).best_response == pytest.approx((high, 1 - low), abs=1e-6)


def test_a_game_without_choices():
    solution = solve(Rules(2, colours=2, copies=(1, 1, 0, 0, 0, 0), cards_each=1, hand_size=1, rows=1, catch_size=3))
    assert (solution.value, solution.exploitability, solution.ends) == (0, 0, 24)
    assert solution.agent.act(Games(solution.agent.rules, 1).view(), np.random.default_rng(0)).tolist() == [0]


def test_the_agent_plays_on_after_mistakes_and_waits_off_turn(tiny, rng):
    class Clumsy:
        def act(self, view, rng):
            return rng.integers(13, size=len(view))

    result = match(tiny.agent, Clumsy(), rules="tiny", deals=200, progress=False)
    assert result.mistakes == 0 < result.opponent_figures.mistakes
    assert (tiny.agent.act(Games(Rules.tiny(), 3).view(1), rng) == END_TURN).all()


def test_a_saved_agent_is_the_same_and_refuses_other_rules(tiny, tmp_path, rng):
    tiny.agent.save(path := tmp_path / "tiny.equilibrium")
    view = Games(resolve_rules("tiny", illegal="raise"), 200, seed=0).view()
    for agent in (make_agent(path), make_agent(str(path)), pickle.loads(pickle.dumps(tiny.agent))):
        np.testing.assert_array_equal(agent.probabilities(view), tiny.agent.probabilities(view))
    with pytest.raises(AgentError, match=r"tiny.equilibrium is an equilibrium of .*cards_each=2.*cannot play"):
        make_agent(path).act(Games(Rules.small(), 1).view(), rng)
    with pytest.raises(ArgumentError, match=r"must end in \.equilibrium"):
        tiny.agent.save(tmp_path / "tiny.json")


def test_the_keys_of_saved_files_stay():
    from fatfish_agents.exact.tree import view_keys

    games = Games.from_decks(Rules.tiny(), ["R1 Y2 G3 R3 Y1 G2"])
    games.step([0])
    assert view_keys(games.view()).tolist() == [921205862244422193]


def test_a_damaged_file_is_refused(tiny, tmp_path):
    tiny.agent.save(path := tmp_path / "tiny.equilibrium")
    content = path.read_bytes()
    with safetensors.safe_open(path, "numpy") as stored:
        description, arrays = stored.metadata(), safetensors.numpy.load(content)
    for damaged, problem in [
        (content[:-9], "damaged"),
        (safetensors.numpy.save(arrays), "its format is not"),
        (safetensors.numpy.save(arrays, description | {"version": "2"}), "version"),
        (safetensors.numpy.save(arrays, description | {"rules": "[1]"}), "rules cannot be read"),
        (safetensors.numpy.save(arrays | {"weights": -arrays["weights"]}, description), "no table of probabilities"),
    ]:
        (other := tmp_path / f"{len(damaged)}-{problem}.equilibrium").write_bytes(damaged)
        with pytest.raises(FormatError, match=f"equilibrium.*{problem}"):
            make_agent(other)


@pytest.fixture
def rules(tmp_path):
    (path := tmp_path / "rules.toml").write_text(
        "players = 2\ncolours = 3\ncopies = [1, 1, 0, 0, 0, 0]\ncards_each = 2\nhand_size = 2\nrows = 2\ncatch_size = 3"
    )
    return path


@pytest.fixture
def command(rules, tmp_path):
    return ["solve", "--rules", str(rules), "--out", str(tmp_path / "six.equilibrium"), "--json"]


def test_a_second_writer_is_refused_before_it_solves(command, tmp_path, capsys):
    with sole_writer(tmp_path / "six.equilibrium"):
        assert main([*command, "--overwrite"]) != 0
    printed = capsys.readouterr()
    assert not printed.out
    assert "another writer" in printed.err


def test_a_full_disk_costs_neither_the_figures_nor_the_old_file(command, tmp_path, capsys, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "six.equilibrium").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    assert main([*command, "--overwrite"]) != 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["exploitability"] <= 0.0001
    assert "No space left" in printed.err
    assert (tmp_path / "six.equilibrium").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rules.toml", "six.equilibrium"]


def test_the_command_saves_and_overwrites_nothing(command, rules, tmp_path, capsys):
    assert main(command) == 0
    printed = json.loads(capsys.readouterr().out)
    measured = exploitability(tmp_path / "six.equilibrium", rules).exploitability
    assert measured == pytest.approx(printed["exploitability"], abs=1e-6)
    assert main(command) == 2
    assert "exists already" in capsys.readouterr().err
