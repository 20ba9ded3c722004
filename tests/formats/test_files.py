"""The plumbing that all parts share: the atomic write, the check of a number, and the count of cores."""

import math

import numpy as np
import pytest

from fatfish_env import ArgumentError
from fatfish_env.engine.threads import thread_count
from fatfish_env.utils.checks import real_number
from fatfish_env.utils.files import replacing
from fatfish_env.utils.machine import cpu_count


def test_two_writers_at_once_each_leave_a_whole_file(tmp_path):
    path = tmp_path / "result"
    with replacing(path) as slow:
        slow.write(b"slow ")
        slow.flush()
        with replacing(path) as quick:
            quick.write(b"a quicker writer")
        assert path.read_bytes() == b"a quicker writer"
        slow.write(b"one")
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("result", b"slow one")]


@pytest.mark.parametrize("value", [5, 5.0, np.int64(5), np.uint8(5), np.float32(5)])
def test_a_number_may_be_numpys(value):
    found = real_number("move_timeout", value, 0, exclusive=True)
    assert (type(found), found) == (float, 5)


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, 10**400, True, np.True_, "5", None])
def test_what_is_no_number_in_the_range_is_refused(value):
    with pytest.raises(ArgumentError, match="move_timeout must be a number above 0, not"):
        real_number("move_timeout", value, 0, exclusive=True)


def test_threads_follow_the_limit_that_joblib_finds(monkeypatch):
    monkeypatch.delenv("FATFISH_THREADS", raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 37)
    cpu_count.cache_clear()
    try:
        assert thread_count() == 37
    finally:
        cpu_count.cache_clear()
