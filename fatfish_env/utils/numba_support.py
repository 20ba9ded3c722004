"""Whether compiled code can run here."""

import pkgutil
from functools import cache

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
