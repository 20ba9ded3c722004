"""A short, seeded run of each fuzz target: mangled input raises our own error, never another."""

import random

import pytest

from fuzz.targets import TARGETS, is_accepted


@pytest.mark.parametrize("name", TARGETS)
def test_mangled_input_is_read_or_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target, rng = TARGETS[name](), random.Random(0)
    assert {is_accepted(target, target.make(rng)) for _ in range(300)} == {True, False}
