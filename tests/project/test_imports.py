"""Heavy libraries load only when they are needed, and compiled code is cached under all that it imports."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from fatfish_agents import compiler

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


def test_the_cache_of_the_agents_kernels_is_named_by_every_file_that_they_import():
    package = Path(compiler.__file__).parent
    imported = {
        file: re.findall(r"^from fatfish_agents\.(\S+) import", file.read_text("utf-8"), re.MULTILINE)
        for file in package.rglob("*.py")
    }
    with_kernels = [file for file, modules in imported.items() if "compiler" in modules]
    modules = {module for file in with_kernels for module in imported[file]} - {"compiler"}
    reached = {package / f"{module.replace('.', '/')}.py" for module in modules}
    assert len(with_kernels) > 10
    assert reached.union(with_kernels) <= set(compiler.SOURCES)
