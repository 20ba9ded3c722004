"""Indexing that moves a field's last axis as one item, which NumPy does several times faster than number by number."""

import numpy as np

from fatfish_env.utils.arrays import Array


def get_lines(field: Array, *index: Array | slice) -> Array:
    """Return ``field[index]``, where the index covers every axis but the last."""
    return np.ascontiguousarray(_as_items(field)[index])[..., None].view(field.dtype)


def set_lines(field: Array, index: tuple[Array | slice, ...], lines: Array | int) -> None:
    """Do ``field[index] = lines``, where the index covers every axis but the last."""
    if isinstance(lines, int):
        lines = np.full(field.shape[-1], lines)
    _as_items(field)[index] = _as_items(np.ascontiguousarray(lines, field.dtype))


def batch_last(field: Array) -> Array:
    """Return a copy with the batch as its last axis, so that operations run along long, contiguous lines."""
    return field.transpose(*range(1, field.ndim), 0).copy()


def _as_items(field: Array) -> Array:
    size = field.itemsize * field.shape[-1]
    return field.view(np.uint32 if size == 4 else f"V{size}")[..., 0]
