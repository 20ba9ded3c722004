"""Checks on arguments. Compiled code tests no bounds, so everything passes here first."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fatfish_env.errors import ArgumentError, FatFishError, shown, unknown
from fatfish_env.utils.memory import free_memory

Selection = int | slice | list[int] | list[bool] | NDArray[Any]
"""Some games of a batch: an index, a slice, a list of indices or a mask."""
_WORTH_CHECKING = 2**26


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


def one_of(what: str, value: object, known: Iterable[str], error: type[FatFishError] = ArgumentError) -> str:
    """Return the name in `known` that `value` spells, in any letter case."""
    if isinstance(value, str) and (name := value.strip().lower()) in known:
        return name
    raise error(unknown(what, value, known))


def integers(what: str, values: object, count: int, error: type[FatFishError] = ArgumentError) -> NDArray[Any]:
    """Return `values` as an array, if they are `count` integers."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        raise error(f"{what} must be {count} integers, not {shown(values)}") from None
    if array.shape != (count,):
        raise error(f"{what} must have shape ({count},), one for each game, not {array.shape}")
    if array.dtype.kind not in "iu" and count:
        raise error(f"{what} must be integers, not {array.dtype}: {shown(array.tolist())}")
    return array


def selected(selection: Selection, count: int) -> NDArray[np.intp]:
    """Return the indices that `selection` picks from a batch of `count` games."""
    if isinstance(selection, np.ndarray) and selection.dtype == bool and selection.shape == (count,):
        return np.asarray(selection).nonzero()[0]
    if type(selection) is int and 0 <= selection < count:
        return np.array([selection], np.intp)
    try:
        indices = np.atleast_1d(np.arange(count)[selection])
    except (IndexError, TypeError, ValueError, OverflowError) as cause:
        raise ArgumentError(f"cannot select {shown(selection)} from {count} games: {cause}") from None
    if indices.ndim != 1:
        raise ArgumentError(f"select games by index, slice, list or mask, not by {shown(selection)}")
    return np.ascontiguousarray(indices)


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
