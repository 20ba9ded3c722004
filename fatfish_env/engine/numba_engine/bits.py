"""Sets as the bits of a whole number. Each function is one instruction of the processor."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

_intrinsic: Callable[[Any], Any] = intrinsic


@_intrinsic
def lowest(_: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


@_intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """Return how many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])
