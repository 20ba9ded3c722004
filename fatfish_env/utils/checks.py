"""Checks on arguments. Compiled code tests no bounds, so everything passes here first."""

import math
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fatfish_env.errors import ArgumentError, FatFishError, FormatError, shown, unknown
from fatfish_env.utils.machine import free_memory

Selection = int | slice | list[int] | list[bool] | NDArray[Any]
"""Some games of a batch: an index, a slice, a list of indices or a mask."""
_WORTH_CHECKING = 2**26
_MANY = 4096
"""In a larger batch, listing all indices costs more than checking the selected ones."""


def whole_number(
    what: str, value: object, low: int, high: int | None = None, error: type[FatFishError] = ArgumentError
) -> int:
    """Return `value` as an int, if it is an integer from `low` to `high`."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    allowed = f"of {low} or more" if high is None else f"from {low} to {high}"
    raise error(f"{what} must be a whole number {allowed}, not {shown(value)}")


def real_number(what: str, value: object, low: float, high: float = math.inf, *, exclusive: bool = False) -> float:
    """Return `value` as a float, if it is a finite number from `low` to `high`. `exclusive` refuses those two."""
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):  # of a huge integer
            number = float(value)
            is_inside = low < number < high if exclusive else low <= number <= high
            if is_inside and math.isfinite(number):
                return number
    if low == -math.inf and high == math.inf:
        allowed = "that is finite"
    elif high == math.inf:
        allowed = f"above {low:g}" if exclusive else f"of {low:g} or more"
    else:
        allowed = f"above {low:g} and below {high:g}" if exclusive else f"from {low:g} to {high:g}"
    raise ArgumentError(f"{what} must be a number {allowed}, not {shown(value)}")


def one_of(what: str, value: object, known: Iterable[str], error: type[FatFishError] = ArgumentError) -> str:
    """Return the name in `known` that `value` spells, in any letter case."""
    if isinstance(value, str) and (name := value.strip().lower()) in known:
        return name
    raise error(unknown(what, value, known))


def integers(
    what: str, values: object, shape: tuple[int, ...], error: type[FatFishError] = ArgumentError
) -> NDArray[Any]:
    """Return `values` as an array, if they are integers in this shape, which begins with the games."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        raise error(f"{what} must be integers of shape {shape}, not {shown(values)}") from None
    if array.shape != shape:
        raise error(f"{what} must have shape {shape}, with an entry for each game, not {array.shape}")
    if array.dtype.kind not in "iu" and array.size:
        raise error(f"{what} must be integers, not {array.dtype}: {shown(array.tolist())}")
    return array


def indices(
    what: str, values: object, shape: tuple[int, ...], last: int, error: type[FatFishError] = ArgumentError
) -> NDArray[Any]:
    """Return `values` as `integers` does, if each is from 0 to `last`."""
    array = integers(what, values, shape, error)
    if len(outside := array[(array < 0) | (array > last)]):
        raise error(f"{what} holds {outside[0]}, which is not from 0 to {last}")
    return array


def selected(selection: Selection, count: int, what: str = "games") -> NDArray[np.intp]:
    """Return the indices that `selection` picks from `count` games, or other things."""
    if isinstance(selection, np.ndarray) and selection.dtype == bool and selection.shape == (count,):
        return np.asarray(selection).nonzero()[0]
    if type(selection) is int and 0 <= selection < count:
        return np.array([selection], np.intp)
    if count > _MANY and (few := _few_indices(selection, count)) is not None:
        return few
    try:
        chosen = np.atleast_1d(np.arange(count)[selection])
    except (IndexError, TypeError, ValueError, OverflowError) as cause:
        raise ArgumentError(f"cannot select {shown(selection)} from {count} {what}: {cause}") from None
    if chosen.ndim != 1:
        raise ArgumentError(f"select {what} by index, slice, list or mask, not by {shown(selection)}")
    return np.ascontiguousarray(chosen)


def _few_indices(selection: Selection, count: int) -> NDArray[np.intp] | None:
    """Return the indices of a slice or of valid integers, in a time that does not grow with `count`."""
    with suppress(TypeError, ValueError):
        if isinstance(selection, slice):
            return np.arange(*selection.indices(count))
        chosen = np.asarray(selection)
        if chosen.ndim == 1 and chosen.dtype.kind in "iu" and chosen.min() >= 0 and chosen.max() < count:
            return chosen.astype(np.intp)
    return None


def fits_in_memory(what: str, size: int) -> None:
    """Refuse `what` at once if its `size` in bytes is more than this process can still get."""
    if size >= _WORTH_CHECKING and size > (free := free_memory()):
        raise ArgumentError(f"{what} would need {size >> 20:,} MiB of memory, and {free >> 20:,} MiB are free")


def flag(what: str, value: object, default: bool) -> bool:
    """Return `value` if it is True or False, and `default` if it is None."""
    if value is None:
        return default
    if not isinstance(value, bool | np.bool_):
        raise ArgumentError(f"{what} must be True, False or None, not {shown(value)}")
    return bool(value)


def check_version(what: str, version: object, newest: int) -> None:
    """Refuse a format version that this release cannot read."""
    if type(version) is not int or version < 1:
        raise FormatError(f"the format version must be a whole number such as {newest}, not {shown(version)}")
    if version > newest:
        raise FormatError(
            f"{what} format version {shown(version)} is newer than this release reads (version {newest}): "
            "upgrade fatfish-env"
        )
