"""Convolution with 3 x 3 kernels by Winograd's minimal filtering (Lavin and Gray 2016).

A tile of m x m outputs costs (m + 2)² products for each pair of channels, in place of 9 m². Every
step is a matrix product, so the gradients are as quick, which those of XLA's CPU convolution are
not. Accelerators have their own kernels, and do not use this.
"""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange

# Seven points allow tiles of up to six. Larger tiles lose too many of float32's digits.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
_KERNEL_TRAFFIC = 50  # Writing out a transformed weight takes as long as this many products.


def _evaluation(tile: int, n_terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at tile + 1 points and at infinity."""
    finite = np.vander(_POINTS[: tile + 1], n_terms, increasing=True)
    return np.vstack([finite, np.eye(n_terms)[-1]])


def _transforms(tile: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, the matrices from pixels to (point, tile) pairs and from those back.

    They also pad, cut into overlapping tiles and crop, all of which XLA would do more slowly.
    """
    n_tiles = -(-length // tile)
    forward = np.zeros((tile + 2, n_tiles, n_tiles * tile + 2), np.float32)
    back = np.zeros((n_tiles * tile, tile + 2, n_tiles), np.float32)
    for index, start in enumerate(range(0, length, tile)):
        forward[:, index, start : start + tile + 2] = np.linalg.inv(_evaluation(tile, tile + 2)).T
        back[start : start + tile, :, index] = _evaluation(tile, tile).T
    return forward[..., 1 : length + 1].reshape(-1, length), back[:length].reshape(length, -1)


def _along_both(down: np.ndarray, across: np.ndarray, x: jax.Array) -> jax.Array:
    """Multiplies the height and the width of (b, h, w, c) by a matrix each."""
    batch, height, width, channels = x.shape
    x = jnp.broadcast_to(down, (batch, *down.shape)) @ x.reshape(batch, height, -1)
    x = x.reshape(-1, width, channels)
    x = jnp.broadcast_to(across, (len(x), *across.shape)) @ x
    return x.reshape(batch, len(down), len(across), channels)


def cheapest_tile(batch: int, height: int, width: int, channels: int) -> int | None:
    """The tile that needs the fewest products, or None if direct convolution would be as quick."""

    def products(tile: int) -> float:
        rows, columns = (-(-length // tile) * (tile + 2) for length in (height, width))
        transforms = 3 * rows * width * (height + columns)  # Two, but thin products are slower.
        kernel = _KERNEL_TRAFFIC * (tile + 2) ** 2 * channels / batch
        return rows * columns * channels + transforms + kernel

    tile = min(range(2, len(_POINTS)), key=products)
    return tile if products(tile) < 9 * height * width * channels else None


def convolve(x: jax.Array, kernel: jax.Array, tile: int) -> jax.Array:
    """Correlates (b, h, w, c) with a (3, 3, c, d) kernel, at stride 1 and with zero padding."""
    (down, up), (across, back) = (_transforms(tile, length) for length in x.shape[1:3])
    taps = _evaluation(tile, 3).astype(np.float32)
    weights = (np.kron(taps, taps) @ kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])
    sizes = {"i": tile + 2, "j": tile + 2, "b": len(x), "r": len(down) // (tile + 2)}
    values = _along_both(down, across, x)
    values = rearrange(values, "b (i r) (j s) c -> (i j) (b r s) c", **sizes) @ weights
    return _along_both(up, back, rearrange(values, "(i j) (b r s) d -> b (i r) (j s) d", **sizes))
