"""Crops a clip's frames to where things move, and holds a moving camera still."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

_GRID = 64
_MOST_SHIFT = _GRID // 4
_CLEAR_GAIN = 0.8
_LEAST_SIDE, _MARGIN = 0.6, 1.3  # Of the short side, and of the moving part.
_MOST_SQUEEZE = 0.75


def around_motion(frames: Sequence[Image.Image], size: int) -> list[np.ndarray]:
    """(size, size, 3) uint8 squares that hold the moving part, or the whole of a still scene."""
    grey = np.array(
        [f.convert("L").resize((_GRID, _GRID), Image.Resampling.BOX) for f in frames], float
    )
    shifts = np.array([_camera_shift(frame, grey[len(grey) // 2]) for frame in grey])
    aligned = np.array([np.roll(g, -shift, (0, 1)) for g, shift in zip(grey, shifts, strict=True)])
    change = ((aligned - np.median(aligned, axis=0)) ** 2).mean(axis=0)
    # What wrapped round the edges is no motion, and neither is the noise that is everywhere.
    low, high = np.maximum(-shifts.min(axis=0), 0), _GRID - np.maximum(shifts.max(axis=0), 0)
    inside = np.zeros_like(change)
    inside[low[0] : high[0], low[1] : high[1]] = 1
    change = inside * (np.maximum(change - np.quantile(change, 0.6), 0) + 1e-6)

    spans = [
        np.searchsorted(np.cumsum(change.sum(axis)) / change.sum(), [0.05, 0.95]) for axis in (0, 1)
    ]
    squares = []
    for frame, shift in zip(frames, shifts, strict=True):
        whole = np.array(frame.size, float)
        extent = np.clip(
            _MARGIN * (np.ptp(spans, axis=1) + 1) * whole / _GRID, _LEAST_SIDE * whole.min(), whole
        )
        extent = np.minimum(np.maximum(extent, _MOST_SQUEEZE * extent.max()), whole)
        middle = (np.mean(spans, axis=1) + 0.5 + shift[::-1]) * whole / _GRID
        corner = np.clip(middle - extent / 2, 0, whole - extent)
        left, top, right, bottom = np.append(corner, np.minimum(corner + extent, whole)).tolist()
        squares.append(
            np.asarray(
                frame.resize((size, size), Image.Resampling.BICUBIC, (left, top, right, bottom))
            )
        )
    return squares


def _camera_shift(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The rows and columns by which most of the picture has moved, by phase correlation."""
    cross = np.fft.rfft2(frame) * np.fft.rfft2(reference).conj()
    peak = np.unravel_index(np.fft.irfft2(cross / (np.abs(cross) + 1e-9)).argmax(), frame.shape)
    shift = (np.array(peak) + _GRID // 2) % _GRID - _GRID // 2
    before, after = (
        np.median(np.abs(np.roll(frame, -s, (0, 1)) - reference)) for s in (0 * shift, shift)
    )
    return shift * (np.abs(shift).max() <= _MOST_SHIFT and after < _CLEAR_GAIN * before)
