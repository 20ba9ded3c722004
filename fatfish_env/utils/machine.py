"""What this process can use: cores, memory and Numba."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from fatfish_env.errors import AgentError

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_VERSIONS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
"""By controller: the file with a group's limit, and the statistic of what it holds apart from cached files."""
_PRIVATE_NAMES = (
    "numba.core.base:BaseContext.get_data_type",
    "numba.core.base:BaseContext.make_array",
    "numba.core.caching:FunctionCache.load_overload",
    "numba.core.caching:FunctionCache.save_overload",
    "numba.core.caching:FunctionCache.flush",
    "numba.core.config:CACHE_DIR",
    "numba.core.cpu:CPUTargetOptions._nrt",
    "numba.core.cpu:CPUTargetOptions.no_cfunc_wrapper",
    "numba.core.cpu:CPUTargetOptions.no_cpython_wrapper",
    "numba.core.dispatcher:Dispatcher.get_overload",
    "numba.core.dispatcher:Dispatcher.typeof_pyval",
    "numba.core.event:Listener",
    "numba.core.event:register",
)
"""What the engine uses of Numba beyond its stable interface."""


@cache
def cpu_count() -> int:
    """Return how many cores the process may use, within its affinity and a container's or job's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def free_memory() -> int:
    """Return the bytes that are left under the machine's memory, ``ulimit`` and a container's or job's limit."""
    import psutil

    room = [psutil.virtual_memory().available, *_room_in_cgroups()]
    process = psutil.Process()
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
            (limit_name, statistic) = _CGROUP_VERSIONS[controller]
            group = Path(own.lstrip("/"))
            for folder in (CGROUPS / controller / each for each in (group, *group.parents)):
                if (folder / limit_name).is_file() and (limit := _words(folder / limit_name)[0]).isdigit():
                    statistics = _words(folder / "memory.stat") if (folder / "memory.stat").is_file() else []
                    held = dict(zip(statistics[::2], statistics[1::2], strict=True)).get(statistic, 0)
                    yield int(limit) - int(held)


def _words(path: Path) -> list[str]:
    return path.read_text("ascii").split()


@cache
def numba_problem() -> str | None:
    """Return why Numba cannot be used, or None if it can."""
    try:
        import numba
    except (ImportError, OSError):  # llvmlite raises the second if its library does not load
        return "Numba cannot be imported"
    if getattr(numba.config, "DISABLE_JIT", False):
        return "NUMBA_DISABLE_JIT turns Numba off"
    for name in _PRIVATE_NAMES:
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            return f"Numba {numba.__version__} lacks {name}"
    return None


def has_numba() -> bool:
    """Return whether Numba can be used."""
    return numba_problem() is None


def require_numba(what: str) -> None:
    """Refuse what exists only as compiled code, where Numba cannot be imported."""
    if not has_numba():
        raise AgentError(f"{what} needs Numba, which cannot be imported; the scripted agents and the mlp policy do not")
