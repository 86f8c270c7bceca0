"""A few fixed sizes for arrays that grow, so that growing compiles nothing."""

import numpy as np


def capacity(size: int, smallest: int = 16, growth: int = 2) -> int:
    """The first of `smallest`, `smallest * growth`, ... that holds `size`."""
    while smallest < size:
        smallest *= growth
    return smallest


def pad(array: np.ndarray, *shape: int, fill: float | np.ndarray = 0) -> np.ndarray:
    """Extends the leading axes of `array` to `shape`."""
    padded = np.full(shape + array.shape[len(shape) :], fill, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def snug_capacity(size: int, unit: int) -> int:
    """The first of 1, 2, 3, 4, 6, 8, 12, ... times `unit` that holds `size`, for cubic costs."""
    return min(capacity(size, unit), capacity(size, 3 * unit))
