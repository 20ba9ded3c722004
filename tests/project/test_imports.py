"""Heavy libraries load only when they are needed."""

import subprocess
import sys

import pytest

PLAY = """
import gymnasium, fatfish_env
env = gymnasium.make("FatFish-v0")
env.reset()
env.step(0)
fatfish_env.aec_env().reset()
"""
HELP = """
from fatfish_agents.cli import COMMANDS, main
assert main(["--help"]) == 0
assert all(main([command, "--help"]) == 0 for command in COMMANDS)
"""


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("import fatfish_env", {"torch", "matplotlib", "pandas", "numba", "pettingzoo", "fatfish_agents"}),
        (PLAY, {"torch", "matplotlib", "pandas"}),
        (HELP, {"numpy", "torch", "fatfish_env"}),
    ],
    ids=["import", "play", "help"],
)
def test_nothing_heavy_is_loaded(program, unwanted):
    command = [sys.executable, "-c", f"{program}\nimport sys\nprint(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split()
    assert "sys" in loaded
    assert not unwanted.intersection(loaded)
