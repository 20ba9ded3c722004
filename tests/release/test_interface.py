"""A program written against the first release keeps working: its names, arguments, flags and seeded results stay."""

import importlib
import json
import subprocess
import sys
from functools import reduce

import pytest

from fatfish_env import make_agent
from fatfish_env.utils.moved import MOVED
from helpers import DATA
from release_fixtures import agent_options, flags, own_members, parameters, seeded_actions

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def pinned(part):
    return json.loads((DATA / "release-1" / f"{part}.json").read_text("ascii"))


def breaks(old, new):
    """The ways in which a call that fitted the `old` parameters does not fit the `new` ones."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    kinds = {kind for _, kind, _ in new}
    problems = []
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR_"):
            problems += [f"{kind} is gone"] * (kind not in kinds)
        elif name not in now:
            problems += [f"{name} is gone"] * (kind in POSITIONAL or "VAR_KEYWORD" not in kinds)
        elif kind in POSITIONAL and now[name][:2] != (place, kind):
            problems.append(f"{name} has moved")
        # None stands for "as usual, or as stored", which the seeded results hold to the old value.
        elif default != "required" and now[name][2] not in (default, "None"):
            problems.append(f"the default of {name} has changed")
    known = {name for name, *_ in old}
    added = [name for name, kind, default in new if name not in known and not kind.startswith("VAR_")]
    return problems + [f"{name} is newly required" for name in added if now[name][2] == "required"]


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        (lambda a, *, c=2: 0, "b is gone"),
        (lambda a, *, b=1, c=2: 0, "b has moved"),
        (lambda a, b=1, *, c=3: 0, "the default of c has changed"),
        (lambda a, b=1, *, c=2, d: 0, "d is newly required"),
    ],
)
def test_a_break_is_noticed(changed, problem):
    assert breaks(parameters(lambda a, b=1, *, c=2: 0), parameters(changed)) == [problem]


def test_every_name_takes_the_arguments_that_it_took():
    problems = []
    for reference, old in pinned("names").items():
        module, _, path = reference.partition(":")
        *owners, name = path.split(".")
        owner = reduce(getattr, owners, importlib.import_module(module))
        if not hasattr(owner, name) and not (owners and name in own_members(owner)):
            problems.append(f"{reference} is gone")
        elif old:
            problems += [f"{reference}: {problem}" for problem in breaks(old, parameters(getattr(owner, name)))]
    assert problems == []


def test_every_command_has_its_flags():
    now = flags()
    for command, old in pinned("flags").items():
        assert old.items() <= now[command].items(), command


def test_every_agent_has_its_options():
    now = agent_options()
    for agent, old in pinned("agents").items():
        assert set(old) <= set(now[agent]), agent


@pytest.mark.parametrize(("name", "actions"), pinned("seeded").items())
def test_the_shipped_agents_play_as_they_did(name, actions):
    assert seeded_actions(make_agent(name)) == actions


def test_each_old_module_path_is_a_second_name_of_the_new_module():
    assert [old for old, new in MOVED.items() if importlib.import_module(old) is not importlib.import_module(new)] == []


def test_an_old_path_can_be_a_programs_first_import():
    program = "from fatfish_agents.ppo import settings; import fatfish_agents.arena.workers; print(settings.__name__)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert output.strip() == "fatfish_agents.training.settings"
