"""Compiles kernels with Numba, and caches them in the user's cache folder.

Numba's own cache misses a change to a callee in another file, so the folder is named by a hash of all the
sources that a kernel can reach. Nothing is written beside the package, which may be read-only.
"""

import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

int8, int64, uint8 = cast(tuple[Callable[[Any], int], ...], (np.int8, np.int64, np.uint8))
"""Casts for compiled code. Arguments of one type keep a function from being compiled again for each other type."""

_PACKAGE = Path(__file__).parents[1]
_ENGINE_SOURCES = (
    *(
        _PACKAGE / name
        for name in ("actions.py", "cards.py", "layout.py", "licences.py", "rules.py", "utils/chance.py")
    ),
    *sorted(_PACKAGE.glob("engine/**/*.py")),
)
_config: Any = numba.config
_event: Any = event
_FunctionCache: Any = caching.FunctionCache
_config_lock = threading.Lock()


class Compiler:
    """Decorators for kernels that reach the engine's sources and, beyond them, only `sources`."""

    def __init__(self, *sources: Path) -> None:
        digest = hashlib.blake2b(digest_size=8)
        for source in (*_ENGINE_SOURCES, *sources):
            digest.update(source.read_bytes())
        self._folder = _cache_folder(digest.hexdigest())

    def inner(self, function: Function) -> Function:
        """Compile a function that only kernels call. It allocates nothing, so it counts no references."""
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
        return cast(Function, _njit(function, **options))

    def kernel(self, function: Function) -> Function:
        """Compile a function that Python calls. It releases the GIL and is cached on disk."""
        return self._cached(function)

    def lean_kernel(self, function: Function) -> Function:
        """Compile a kernel that allocates nothing. It counts no references, so it is quicker to call and to run."""
        return self._cached(function, _nrt=False)

    def _cached(self, function: Function, **options: Any) -> Function:
        dispatcher = _njit(function, no_cfunc_wrapper=True, nogil=True, **options)
        if self._folder:
            with _config_lock, suppress(RuntimeError):  # Numba reads this setting once, when it makes a cache.
                usual = _config.CACHE_DIR
                _config.CACHE_DIR = self._folder
                try:
                    dispatcher._cache = _ForgivingCache(function)
                finally:
                    _config.CACHE_DIR = usual
        return cast(Function, dispatcher)


class Shortcut:
    """Calls a kernel without Numba's look at the argument types, which costs more than the work on a small batch.

    The first call fixes the types. Later ones are checked for each array's dimensions and item size only.
    """

    def __init__(self, kernel: Callable[..., None]) -> None:
        self._kernel: Any = kernel
        self.call: Callable[..., None] = self._first_call

    def _first_call(self, *arguments: object) -> None:
        self._kernel(*arguments)
        self.call = self._kernel.get_overload(tuple(map(self._kernel.typeof_pyval, arguments)))


class _ForgivingCache(_FunctionCache):  # type: ignore[misc]
    """A damaged file or a full disk costs a compilation, and not the user's run."""

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def _njit(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(error_model="numpy", **options)(function)


def _cache_folder(name: str) -> str | None:
    """Return a folder that can be written to, if there is one."""
    try:
        base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fatfish", appauthor=False)
        folder = Path(base, f"kernels-{name}").absolute()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):  # the second if there is no home folder
        return None
    return str(folder)


@cache
def _announce() -> None:
    print("fatfish: compiling for this machine; this takes some seconds, on first use only", file=sys.stderr)


class _Notice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("fatfish_"):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


_event.register("numba:compile", _Notice())
_engine_compiler = Compiler()
inner = _engine_compiler.inner
kernel = _engine_compiler.kernel
lean_kernel = _engine_compiler.lean_kernel
