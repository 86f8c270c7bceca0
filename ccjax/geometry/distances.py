"""Euclidean distances, whole or in blocks of rows."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.base import devices
from ccjax.geometry.padding import pad

# Entries of the distance matrix held at once: 16 MB.
_BLOCK_ENTRIES = 1 << 22
# Rows whose distances to a few thousand others stay in the cache until they have been ranked.
_CACHED = 256
_HEAT = 16  # Entries of a row that compete before the best of each heat are ranked.


def normalise(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Centres features and scales them to unit mean square norm, as float32.

    Distances from dot products lose all precision far from the origin, and squares overflow at
    huge scales, so every kernel here expects features that went through this.

    Returns:
      `(points, centre, scale)`, with `features = centre + scale * points`.
    """
    centre = features.mean(axis=0, dtype=np.float64)
    extent = float(
        max((features.max(axis=0) - centre).max(), (centre - features.min(axis=0)).max())
    )
    extent = extent or 1.0
    points = np.empty(features.shape, np.float32)
    rows = max(_BLOCK_ENTRIES // features.shape[1], 1)
    energy = 0.0
    for start in range(0, len(features), rows):
        block = (features[start : start + rows] - centre) / extent
        points[start : start + rows] = block
        energy += float(np.vdot(block, block))
    norm = (energy / len(features)) ** 0.5 or 1.0
    points /= norm
    return points, centre, extent * norm


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """A product in full float32, which GPUs and TPUs do not give by default."""
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def squared_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """(n, m) squared distances between the rows of `x` (n, d) and `y` (m, d)."""
    norms = jnp.sum(x**2, axis=-1)[:, None] + jnp.sum(y**2, axis=-1)
    return jnp.maximum(norms - 2 * matmul(x, y.T), 0)


def map_distances(row_fn: Callable[..., Any], x: jax.Array, y: jax.Array, *per_row: Any) -> Any:
    """Maps `row_fn(squared distances to y, *per_row)` over the rows of `x`, in bounded memory."""

    def one_row(row: tuple[jax.Array, ...]) -> Any:
        return row_fn(squared_distances(row[0][None], y)[0], *row[1:])

    return jax.lax.map(one_row, (x, *per_row), batch_size=max(_BLOCK_ENTRIES // len(y), 1))


def top_k(values: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """`jax.lax.top_k` of a long (m,) row. The best lie in the heats that have the best winners."""
    if len(values) % _HEAT or len(values) < 4 * _HEAT * count:
        return jax.lax.top_k(values, count)
    heats = values.reshape(_HEAT, -1)
    finalists = jax.lax.top_k(heats.max(axis=0), count)[1]
    best, places = jax.lax.top_k(heats[:, finalists].ravel(), count)
    return best, finalists[places % count] + places // count * heats.shape[1]


@functools.partial(jax.jit, static_argnames="count")
def nearest(x: jax.Array, y: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """For each row of `x`, its `count` nearest rows of `y`, nearest first.

    Returns:
      Their squared distances and their indices, both (n, count).
    """

    def search(y: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        # With the lengths as one more column, the product alone ranks them. Padding comes last.
        lifted = jnp.pad(y.T, ((0, 1), (0, -len(y) % _HEAT))).at[-1].set(jnp.finfo(y.dtype).min)
        lifted = lifted.at[-1, : len(y)].set(-jnp.sum(y**2, axis=-1) / 2)

        def one_row(row: jax.Array) -> tuple[jax.Array, jax.Array]:
            scores, indices = top_k(matmul(jnp.append(row, 1), lifted), count)
            return jnp.maximum(jnp.sum(row**2) - 2 * scores, 0), indices

        return jax.lax.map(one_row, x, batch_size=min(max(_BLOCK_ENTRIES // len(y), 1), _CACHED))

    return devices.split_rows(search, y, x)


def neighbours(data: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The (n, count) distances to each row's nearest other rows, and their indices."""
    points, _, scale = normalise(data)
    padded = pad(points, len(points) + -len(points) % jax.device_count())
    found = np.asarray(nearest(padded, points, count + 1)[1])[: len(points)]
    # Differences are exact where dot products are not: for near copies, and for the row itself.
    lengths = np.stack([np.linalg.norm(points[column] - points, axis=1) for column in found.T], 1)
    lengths[found == np.arange(len(points))[:, None]] = -1
    order = lengths.argsort(axis=1, kind="stable")[:, 1:]
    return scale * np.take_along_axis(lengths, order, 1).astype(float), np.take_along_axis(
        found, order, 1
    )
