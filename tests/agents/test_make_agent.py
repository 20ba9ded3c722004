import numpy as np
import pytest

from fatfish_env import FatFishError, Games, Rules, make_agent
from fatfish_env.players.registry import runs_code

SOURCE = """
import numpy as np

def lowest(observation, mask):
    return mask.argmax()

class Fixed:
    def __init__(self, action=3):
        self.action = action

    def act(self, view, rng):
        return np.full(len(view), self.action)

instance = Fixed(4)

def factory(action=5):
    return Fixed(action)

number = 7
"""


@pytest.fixture
def view():
    return Games(Rules(2), 3, seed=0).view()


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_own_bots.py").write_text(SOURCE, encoding="utf-8")
    return tmp_path / "my_own_bots.py"


@pytest.mark.parametrize(("suffix", "action"), [("Fixed", 3), ("instance", 4), ("factory", 5), ("Fixed?action=6", 6)])
def test_references_to_code(source, suffix, action, view, rng):
    for name in (f"my_own_bots:{suffix}", f"{source}:{suffix}"):
        assert make_agent(name).act(view, rng).tolist() == [action] * 3
        assert runs_code(name)


def test_functions_are_agents(source, view, rng):
    for function in (f"{source}:lowest", lambda observation, mask: int(mask.argmax()), lambda *args: args[1].argmax()):
        np.testing.assert_array_equal(make_agent(function).act(view, rng), view.action_mask().argmax(1))


def test_names_and_options_as_people_type_them():
    assert make_agent(" Search?Playouts = 50 ").playouts == 50
    assert make_agent("search?ms=1e+3").seconds == 1
    assert make_agent("search?Playouts=50", playouts=70).playouts == 70
    assert make_agent("heuristic?licences=False").licences is False
    agent = make_agent("greedy")
    assert make_agent(agent) is agent
    assert not runs_code("greedy")
    assert runs_code("model.zip?trust=true")


def test_a_registered_name_comes_before_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "greedy").mkdir()
    assert make_agent("greedy").name == "greedy"
    with pytest.raises(FatFishError, match="holds no checkpoint"):
        make_agent("./greedy")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gredy", "did you mean 'greedy'"),
        ("", "unknown agent"),
        ("runs/nowhere", "no such file or folder"),
        ("greedy?depth=2", "takes no options"),
        ("search?playout=5", "did you mean 'playouts'"),
        ("search?playouts=many", "playouts must be a whole number"),
        ("search?playouts=5&ms=5", "not both"),
        ("search?playouts=5&playouts=6", "twice"),
        ("search?playouts", "cannot read the options"),
        ("ppo?temperature=-1", "temperature must be a number"),
        ("no_such_module_here:Agent", "No module named"),
        ("my_own_bots:Missing", "no attribute 'Missing'"),
        ("my_own_bots:number", "is no agent"),
        ("builtins:dict", "is no agent"),
        (None, "is no agent"),
    ],
)
def test_errors_name_the_cause(source, name, message):
    with pytest.raises(FatFishError, match=message):
        make_agent(name)
