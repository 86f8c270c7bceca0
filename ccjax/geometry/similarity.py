"""Dense similarities between a few thousand points."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg
from scipy import sparse

from ccjax.geometry.distances import matmul, squared_distances, top_k
from ccjax.geometry.padding import capacity, pad

_NEIGHBOURS = 20
_SCALE_NEIGHBOURS = 10
_FALL_OFF = 4.5
_MUTUAL_SHARE = 0.6
_LEAK = 0.05
# (share, sharpness) of Gaussians, whose widths are relative to the median distance.
_GAUSSIANS = ((2 / 3, 3.0), (1 / 3, 1.0))
_DIRECT_INVERSE = 512
_FUSED_COLUMNS = 16
_CACHED_ROWS = 64


@functools.partial(jax.jit, static_argnames="city_block")
def relative_distances(points: jax.Array, count: int, city_block: bool = False) -> jax.Array:
    """(m, m) squared distances as multiples of their median; infinite for padding.

    Args:
      points: (m, d) points near the origin, in random order. Rows past `count` are padding.
      city_block: sum the columns' differences, so that no single column decides.
    """
    squared = _city_block(points) ** 2 if city_block else squared_distances(points, points)
    real = jnp.arange(len(points)) < count
    sample = jnp.where(real[:64, None] & real[:256], squared[:64, :256], jnp.nan)
    median = jnp.nanquantile(sample, 0.5, method="higher") + 1e-9
    return jnp.where(real & real[:, None], squared / median, jnp.inf)


def _city_block(points: jax.Array) -> jax.Array:
    """(m, m) summed differences. Written out for a few columns, they fuse into one pass."""

    def add(total: jax.Array, columns: jax.Array) -> tuple[jax.Array, None]:
        def differences() -> jax.Array:
            return sum((abs(column[:, None] - column) for column in columns), total)

        return jax.lax.cond(columns.any(), differences, lambda: total), None

    groups = jnp.pad(points.T, ((0, -points.shape[1] % _FUSED_COLUMNS), (0, 0)))
    groups = groups.reshape(-1, _FUSED_COLUMNS, len(points))
    return jax.lax.scan(add, jnp.zeros((len(points),) * 2), groups)[0]


def neighbour_graph(distances: jax.Array) -> sparse.csr_array:
    """Symmetric weights that join each point to its nearest others, most of all if mutually."""
    weights, columns = jax.device_get(_neighbours(distances))
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    graph = sparse.csr_array((weights.flatten(), columns.flatten(), starts), distances.shape)
    graph.eliminate_zeros()
    graph.sort_indices()
    return (1 - _MUTUAL_SHARE) * (graph + graph.T) / 2 + _MUTUAL_SHARE * graph.minimum(graph.T)


@jax.jit
def _neighbours(distances: jax.Array) -> tuple[jax.Array, jax.Array]:
    """(m, k) weights and indices of neighbours, by distance relative to the neighbour's own scale.

    Without that, points in dense places are everyone's neighbours and join unrelated classes.
    """
    points = jnp.arange(len(distances))

    def nearest(scale: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
        def one_row(point: jax.Array) -> tuple[jax.Array, jax.Array]:
            return top_k(jnp.where(points == point, -jnp.inf, -distances[point] * scale), count)

        return jax.lax.map(one_row, points, batch_size=_CACHED_ROWS)

    closest = -nearest(jnp.ones(()), _SCALE_NEIGHBOURS)[0]
    scale = jnp.where(jnp.isfinite(closest), closest, 0).mean(axis=1) + 1e-3
    negated, columns = nearest(jax.lax.rsqrt(scale), _NEIGHBOURS)
    found = jnp.isfinite(negated)
    radius = jnp.where(found, -negated, 0).max(axis=1, keepdims=True)
    return jnp.exp(_FALL_OFF * negated / (radius + 1e-12)), columns


def kernel(
    distances: jax.Array, graph: sparse.csr_array, graph_share: float, city_block: bool = False
) -> jax.Array:
    """(m, m) a blend of diffusion on the graph and plain closeness, zero for padding.

    Diffusion follows a class along any shape. Closeness joins pieces that the graph leaves apart,
    and is the better guide where neighbours are mostly noise.
    """
    scale = sparse.diags_array(1 / np.sqrt(graph.sum(axis=1) + 1e-12))
    laplacian = (1 + _LEAK) * sparse.eye_array(len(distances)) - scale @ graph @ scale
    laplacian = laplacian.astype(np.float32)
    square = (laplacian @ laplacian).tocoo()
    places, size = square.row * len(distances) + square.col, capacity(square.nnz, 1 << 16)
    entries = pad(places, size, fill=distances.size), pad(square.data, size)
    precision = _dense(*jax.device_put(entries), len(distances))
    return _blend(distances, precision, *jax.device_put((graph_share, city_block)))


@functools.partial(jax.jit, static_argnames="size")
def _dense(places: jax.Array, values: jax.Array, size: int) -> jax.Array:
    return (
        jnp.zeros(size * size, values.dtype).at[places].set(values, mode="drop").reshape(size, -1)
    )


@functools.partial(jax.jit, donate_argnames="precision")
def _blend(
    distances: jax.Array, precision: jax.Array, graph_share: float, city_block: bool
) -> jax.Array:
    # Gaussians of squared city-block distances would not be positive definite.
    distances = jnp.where(city_block, jnp.sqrt(distances) / 2, distances)
    diffusion = _invert(precision)
    scale = jax.lax.rsqrt(jnp.diag(diffusion))
    closeness = sum(share * jnp.exp(-sharpness * distances) for share, sharpness in _GAUSSIANS)
    blend = graph_share * diffusion * scale * scale[:, None] + (1 - graph_share) * closeness
    return blend * jnp.isfinite(distances)


def _invert(matrix: jax.Array) -> jax.Array:
    """Inverts a positive definite matrix by Schur complements, which are all matrix products."""
    if len(matrix) <= _DIRECT_INVERSE:
        return linalg.cho_solve(linalg.cho_factor(matrix), jnp.eye(len(matrix)))
    half = len(matrix) // 2
    top = _invert(matrix[:half, :half])
    solved = matmul(top, matrix[:half, half:])
    bottom = _invert(matrix[half:, half:] - matmul(matrix[half:, :half], solved))
    corner = -matmul(solved, bottom)
    return jnp.block([[top - matmul(corner, solved.T), corner], [corner.T, bottom]])
