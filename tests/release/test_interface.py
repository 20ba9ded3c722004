"""A program written against the first release keeps working: its flags, agents' options and seeded results stay."""

import importlib
import inspect
import json
from importlib.metadata import entry_points

import pytest

from fatfish_agents.cli import fatfish
from fatfish_env import make_agent
from helpers import DATA
from release_fixtures import seeded_actions

EXPORTED = {
    "fatfish_env": "END_TURN NO_CARD TOKEN_COLUMNS ActionError Agent AgentError ArgumentError Card CardError "
    "FatFishError FormatError Game Games IllegalActionError Licence Record RecordWriter Rollout Rules RulesError "
    "SelfPlayEnv Turns View aec_env collect decode_action encode_action make_agent observation_layout parallel_env "
    "read_records sb3_env transitions write_records",
    "fatfish_env.envs.openspiel": "AgentPolicy",
    "fatfish_env.render.raster": "draw_rgb",
    "fatfish_env.render.text": "draw_text",
    "fatfish_agents": "AgentFailure TextAgent advise compare describe exploit exploitability features match "
    "parse_turn read_result replay solve tables tournament train",
    "fatfish_agents.cli": "main",
}


def pinned(part):
    return json.loads((DATA / "release-1" / f"{part}.json").read_text("ascii"))


@pytest.mark.parametrize("module", EXPORTED)
def test_the_names_that_the_docs_showed_are_there(module):
    if module.endswith("openspiel"):
        pytest.importorskip("pyspiel")
    imported = importlib.import_module(module)
    assert [name for name in EXPORTED[module].split() if not hasattr(imported, name)] == []


@pytest.mark.parametrize(("command", "takes_value"), pinned("flags").items())
def test_a_command_has_its_flags(command, takes_value):
    options = [each for each in fatfish.get_command(None, command).params if each.param_type_name == "option"]
    now = {flag: not each.is_flag for each in options for flag in each.opts + each.secondary_opts}
    assert takes_value.items() <= now.items()


@pytest.mark.parametrize(("agent", "options"), pinned("agents").items())
def test_an_agent_has_its_options(agent, options):
    assert set(options) <= set(inspect.signature(entry_points(group="fatfish.agents")[agent].load()).parameters)


@pytest.mark.parametrize(("name", "actions"), pinned("seeded").items())
def test_the_shipped_agents_play_as_they_did(name, actions):
    assert seeded_actions(make_agent(name)) == actions
