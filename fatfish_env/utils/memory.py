"""How much more memory this process can get."""

from collections.abc import Iterator
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CGROUP_VERSIONS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
"""By controller: the file with a group's limit, and the statistic of what it holds apart from cached files."""


def free_memory() -> int:
    """Return the bytes that are left under the machine's memory, ``ulimit`` and a container's or job's limit."""
    import psutil

    room, process = [psutil.virtual_memory().available, *_room_in_cgroups()], psutil.Process()
    if psutil.LINUX:
        used = process.memory_info()
        for resource, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - size)
    return max(int(min(room)), 0)


def _room_in_cgroups() -> Iterator[int]:
    """Yield what is left in each control group that the process is in, from its own up to the root."""
    for line in OWN_CGROUPS.read_text("utf-8").splitlines() if OWN_CGROUPS.is_file() else ():
        _, controller, own = line.split(":", 2)
        if controller in _CGROUP_VERSIONS:
            (limit_name, statistic), group = _CGROUP_VERSIONS[controller], Path(own.lstrip("/"))
            for folder in (CGROUPS / controller / each for each in (group, *group.parents)):
                if (folder / limit_name).is_file() and (limit := _words(folder / limit_name)[0]).isdigit():
                    statistics = _words(folder / "memory.stat") if (folder / "memory.stat").is_file() else []
                    held = dict(zip(statistics[::2], statistics[1::2], strict=True)).get(statistic, 0)
                    yield int(limit) - int(held)


def _words(path: Path) -> list[str]:
    return path.read_text("ascii").split()
