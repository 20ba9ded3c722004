"""A batch that the process could not hold is refused, whichever limit is the tightest."""

import psutil
import pytest

from fatfish_env import ArgumentError, Games, Rules
from fatfish_env.utils import machine

MIB = 2**20


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces these limits")
@pytest.mark.parametrize(("name", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_processs_own_limit(name, used):
    process, resource = psutil.Process(), getattr(psutil, name)
    usual = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), used) + 200 * MIB, usual[1]))
    try:
        with pytest.raises(ArgumentError, match=r"and (19\d|20\d) MiB are free"):
            Games(Rules(), 200_000)
    finally:
        process.rlimit(resource, usual)


@pytest.mark.parametrize(
    ("own", "folder", "limit", "unlimited", "statistic"),
    [
        ("0::/job/step", "job", "memory.max", "max", "anon"),
        ("5:cpu:/\n4:memory:/job/step", "memory/job", "memory.limit_in_bytes", 2**63 - 4096, "total_rss"),
    ],
)
def test_a_containers_limit_less_what_it_holds(tmp_path, monkeypatch, own, folder, limit, unlimited, statistic):
    (tmp_path / folder / "step").mkdir(parents=True)
    files = {
        "own": own,
        f"{folder}/step/{limit}": unlimited,
        f"{folder}/{limit}": 100 * MIB,
        f"{folder}/memory.stat": f"file {60 * MIB}\n{statistic} {30 * MIB}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n", encoding="ascii")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert machine.free_memory() == 70 * MIB
