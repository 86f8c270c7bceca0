"""Convolutions as matrix products, for CPUs.

XLA's own convolution does not multiply in bfloat16 there, and its gradients are slow.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange

from ccjax.encoders import precision

_TILE = 4
# With infinity, the six points. These magnify rounding less than the usual whole numbers.
_POINTS = (0, 0.65, -0.65, 1.5, -1.5)


def taps(x: jax.Array, size: int, stride: int) -> list[jax.Array]:
    """What each place of a square window sees of (b, h, w, c), which is padded with zeros."""
    (_, height, width, _), margin = x.shape, (size // 2, size // 2)
    x = jnp.pad(x, ((0, 0), margin, margin, (0, 0)))
    return [
        x[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(size, size)
    ]


def direct(x: jax.Array, kernel: jax.Array, stride: int, dtype: Any) -> jax.Array:
    """Correlates (b, h, w, c) with a (k, k, c, d) kernel."""
    windows = jnp.concatenate(taps(x, len(kernel), stride), axis=-1)
    return precision.product(windows, kernel.reshape(-1, kernel.shape[-1]), dtype)


def _evaluation(n_terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, n_terms, increasing=True), np.eye(n_terms)[-1]])


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 2))
def _combine(matrix: np.ndarray, terms: list[jax.Array], axis: int) -> jax.Array:
    """Multiplies terms by a small matrix, into a new axis, in a form that XLA makes one loop."""
    columns = matrix.T.reshape(len(terms), -1, *[1] * (terms[0].ndim - axis))
    return _weighted_sum(columns, [jnp.expand_dims(term, axis) for term in terms])


def _weighted_sum(weights: np.ndarray, terms: Sequence[jax.Array]) -> jax.Array:
    return functools.reduce(jnp.add, map(jnp.multiply, weights.astype(np.float32), terms))


# JAX would derive reductions, which take ten times as long as these sums.
_combine.defvjp(
    lambda matrix, terms, axis: (_combine(matrix, terms, axis), None),
    lambda matrix, axis, _, slopes: (
        [_weighted_sum(column, jnp.unstack(slopes, axis=axis)) for column in matrix.T],
    ),
)


@functools.partial(jax.jit, static_argnums=1)
def transform(kernel: jax.Array, dtype: Any) -> jax.Array:
    """A (3, 3, c, d) kernel as the (36, c, d) factors that `winograd` takes."""
    down = _combine(_evaluation(3), list(kernel), 1)
    values = _combine(_evaluation(3), list(down), 0)
    return precision.factor(values, dtype).reshape(-1, *kernel.shape[2:])


@jax.jit
def winograd(x: jax.Array, weights: jax.Array) -> jax.Array:
    """`direct` at stride 1, by minimal filtering (Lavin and Gray 2016).

    A tile of 4 x 4 outputs costs 36 products for each pair of channels, in place of 144.
    """
    _, height, width, channels = x.shape
    values = _at_points(_at_points(x, axis=1), axis=3)  # (across, down, b, rows, columns, c)
    sums = precision.product(values.reshape(len(weights), -1, channels), weights, weights.dtype)
    back = _evaluation(_TILE).T.astype(np.float32)
    # As a product, this is worked out once, where a sum would be repeated for each row.
    across = jnp.matmul(back, sums.reshape(len(values), -1)).reshape(_TILE, *values.shape[1:-1], -1)
    y = _combine(back, list(rearrange(across, "j p b r s c -> p b r s j c")), 2)
    return rearrange(y, "b r i s j c -> b (r i) (s j) c")[:, :height, :width]


def _at_points(x: jax.Array, axis: int) -> jax.Array:
    """Cuts an axis into overlapping tiles, and gives their six values along a new first axis."""
    length = x.shape[axis]
    covered = length + -length % _TILE
    x = jnp.pad(x, [(1, covered + 1 - length) if a == axis else (0, 0) for a in range(x.ndim)])
    places = [jax.lax.slice_in_dim(x, i, i + covered - _TILE + 1, _TILE, axis) for i in range(6)]
    return _combine(np.linalg.inv(_evaluation(_TILE + 2)).T, places, 0)
