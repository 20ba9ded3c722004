"""A short, seeded run of each fuzz target: mangled input raises our own error, never another."""

import json
import random

import pytest

from fatfish_agents import read_result
from fatfish_agents.arena.results import SuiteResult
from fatfish_env.errors import FormatError
from fuzz.targets import TARGETS, is_accepted


@pytest.mark.parametrize("name", TARGETS)
def test_mangled_input_is_read_or_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target, rng = TARGETS[name](), random.Random(0)
    assert {is_accepted(target, target.make(rng)) for _ in range(300)} == {True, False}


def test_a_suites_result_without_tables_is_refused(tmp_path):
    empty = SuiteResult("standard-v1", "greedy", 0.5, (0.25, 0.75), (), False, (), 0, {})
    (tmp_path / "result.json").write_text(json.dumps(empty.to_dict()), "utf-8")
    with pytest.raises(FormatError, match="it has no tables"):
        read_result(tmp_path)
