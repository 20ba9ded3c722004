"""Writing numbers: one, or a fixed count of them with the processor's vector instructions.

Numba unrolls a short loop into single moves, since it cannot rule out that its arrays overlap. The observation is
mostly such loops, so they are given to LLVM as vectors here. Arrays must be contiguous, and `count` must be a constant.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fatfish_env.engine.compiler import inner
from fatfish_env.layout import SCALES
from fatfish_env.utils.arrays import Array

_intrinsic: Callable[[Any], Any] = intrinsic(prefer_literal=True)
CACHE_LINE = 64


@inner
def put(out: Array, start: int, offset: int, number: int) -> None:
    """Write one whole number into an observation, at an offset from `start` and scaled like the number there."""
    out[np.uint64(start + offset)] = np.float32(number) * SCALES[np.uint64(start)]


@_intrinsic
def copy_numbers(_: Any, out: Any, start: Any, numbers: Any, count: Any) -> Any:
    """Do ``out[start : start + count] = numbers[:count]``, for arrays of one dtype."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = _pointers(context, builder, signature, arguments)
        builder.store(builder.load(source, align=1), target, align=1)

    return types.none(out, types.intp, numbers, count), generate


@_intrinsic
def scale_numbers(_: Any, out: Any, start: Any, numbers: Any, count: Any, scale: Any) -> Any:
    """Do ``out[start : start + count] = numbers[:count] * scale``, from signed integers to float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = _pointers(context, builder, signature, arguments)
        floats = scales = builder.sitofp(
            builder.load(source, align=1), ir.VectorType(ir.FloatType(), count.literal_value)
        )
        for place in range(count.literal_value):
            scales = builder.insert_element(scales, arguments[-1], ir.IntType(32)(place))
        builder.store(builder.fmul(floats, scales), target, align=1)

    return types.none(out, types.intp, numbers, count, types.float32), generate


@_intrinsic
def add_weighted_rows(_: Any, out: Any, start: Any, matrix: Any, count: Any, rows: Any, weights: Any, used: Any) -> Any:
    """Do ``out[start : start + count] += weights[:used] @ matrix[rows[:used], start : start + count]`` in float32.

    The sum stays in registers and runs in the order of `rows`, with fused multiply-adds if the processor has them.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def array(argument: int) -> Any:
            return context.make_array(signature.args[argument])(context, builder, arguments[argument])

        vector = ir.VectorType(ir.FloatType(), count.literal_value)
        lanes = ir.VectorType(ir.IntType(32), count.literal_value)
        target = _pointers(context, builder, signature, arguments)[1]
        total = cgutils.alloca_once_value(builder, builder.load(target, align=1))  # type: ignore[no-untyped-call]
        width = builder.extract_value(array(2).shape, 1)
        with cgutils.for_range(builder, arguments[6]) as loop:
            row = builder.zext(builder.load(builder.gep(array(4).data, [loop.index])), width.type)
            first = builder.gep(array(2).data, [builder.add(builder.mul(row, width), arguments[1])])
            numbers = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
            weight = builder.load(builder.gep(array(5).data, [loop.index]))
            in_one_lane = builder.insert_element(vector(None), weight, ir.IntType(32)(0))
            in_all_lanes = builder.shuffle_vector(in_one_lane, in_one_lane, lanes(None))
            product = builder.fmul(numbers, in_all_lanes, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), target, align=1)

    return types.none(out, types.intp, matrix, count, rows, weights, types.intp), generate


@_intrinsic
def positive_bits(_: Any, numbers: Any, start: Any) -> Any:
    """Return one bit for each of the 64 float32 numbers from `start` on that is above 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), 64)
        first = builder.gep(context.make_array(numbers)(context, builder, arguments[0]).data, [arguments[1]])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
        return builder.bitcast(builder.fcmp_ordered(">", loaded, vector(None)), ir.IntType(64))

    return types.int64(numbers, types.intp), generate


@_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask the processor to fetch the memory at an offset in bytes into an array. Any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        number = ir.IntType(32)
        data = builder.bitcast(context.make_array(array)(context, builder, arguments[0]).data, byte)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[number] * 3])
        )
        for_writing = number(1)
        keep_in_cache = number(3)
        is_data = number(1)
        builder.call(function, [builder.gep(data, [arguments[1]]), for_writing, keep_in_cache, is_data])

    return types.none(array, types.intp), generate


def _pointers(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Return the start of `numbers` and the place `start` of `out`, each as a pointer to a vector."""

    def pointer(argument: int, offset: Any) -> Any:
        array = signature.args[argument]
        data = context.make_array(array)(context, builder, arguments[argument]).data
        vector = ir.VectorType(context.get_data_type(array.dtype), signature.args[3].literal_value)
        return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())

    return pointer(2, ir.IntType(32)(0)), pointer(0, arguments[1])
