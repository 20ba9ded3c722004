"""Waiting for another thread without sleeping, and without the GIL. A wait gives up after about 0.3 ms."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from fatfish_env.engine.compiler import lean_kernel
from fatfish_env.utils.arrays import Array

_intrinsic: Any = intrinsic
_TRIES = 1_000_000
_EXTRA_TRIES = 40_000
"""Further tries once a part has come. They let its sender release the GIL, since waiting for that means sleeping."""


@lean_kernel
def spin(counter: Array, wanted: int) -> None:
    """Wait until another thread has raised a counter to `wanted`."""
    for _ in range(_TRIES):
        if _read(counter) >= wanted:
            break


@lean_kernel
def report_and_spin(finished: Array, count: int, sent: Array) -> None:
    """Say that `count` parts are finished, and wait until a further one has been sent."""
    finished[0] = count
    spin(sent, count + 1)
    for _ in range(_EXTRA_TRIES):
        _read(sent)


@_intrinsic  # type: ignore[untyped-decorator]
def _read(_: Any, counter: Any) -> Any:
    """Read an int64 from memory. The compiler would move a plain read out of its loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(context.make_array(counter)(context, builder, arguments[0]).data, "acquire", 8)

    return types.int64(counter), generate
