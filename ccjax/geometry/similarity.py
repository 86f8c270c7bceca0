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

# Of a symmetric matrix: the upper left, upper right and lower right.
Blocks = tuple[jax.Array, jax.Array, jax.Array]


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
    and is the better guide where neighbours are mostly noise. This uses up `distances`, whose
    memory the result takes.
    """
    scale = sparse.diags_array(1 / np.sqrt(graph.sum(axis=1) + 1e-12))
    laplacian = (1 + _LEAK) * sparse.eye_array(len(distances)) - scale @ graph @ scale
    laplacian = laplacian.astype(np.float32)
    half = len(distances) // 2
    top, bottom = laplacian[:half], laplacian[half:]
    squares = (top @ laplacian[:, :half], top @ laplacian[:, half:], bottom @ laplacian[:, half:])
    blocks = _invert_blocks(*map(_upload, squares))
    return _blend(distances, blocks, *jax.device_put((graph_share, city_block)))


def _upload(matrix: sparse.csr_array) -> jax.Array:
    """Sends the entries alone, and makes the matrix dense on the device."""
    entries, size = matrix.tocoo(), capacity(matrix.nnz, 1 << 16, 4)
    rows, columns = (pad(index, size, fill=max(matrix.shape)) for index in entries.coords)
    return _dense(*jax.device_put((rows, columns, pad(entries.data, size))), matrix.shape)


@functools.partial(jax.jit, static_argnames="shape")
def _dense(
    rows: jax.Array, columns: jax.Array, values: jax.Array, shape: tuple[int, int]
) -> jax.Array:
    return jnp.zeros(shape, values.dtype).at[rows, columns].set(values, mode="drop")


@functools.partial(jax.jit, donate_argnames="distances")
def _blend(distances: jax.Array, blocks: Blocks, graph_share: float, city_block: bool) -> jax.Array:
    # Gaussians of squared city-block distances would not be positive definite.
    distances = jnp.where(city_block, jnp.sqrt(distances) / 2, distances)
    diffusion = _joined(*blocks)
    scale = jax.lax.rsqrt(jnp.diag(diffusion))
    closeness = sum(share * jnp.exp(-sharpness * distances) for share, sharpness in _GAUSSIANS)
    blend = graph_share * diffusion * scale * scale[:, None] + (1 - graph_share) * closeness
    return blend * jnp.isfinite(distances)


def _invert(matrix: jax.Array) -> jax.Array:
    """Inverts a positive definite matrix by Schur complements, which are all matrix products."""
    if len(matrix) <= _DIRECT_INVERSE:
        return linalg.cho_solve(linalg.cho_factor(matrix), jnp.eye(len(matrix)))
    half = len(matrix) // 2
    return _joined(
        *_invert_blocks(matrix[:half, :half], matrix[:half, half:], matrix[half:, half:])
    )


@jax.jit
def _invert_blocks(top: jax.Array, corner: jax.Array, bottom: jax.Array) -> Blocks:
    top = _invert(top)
    solved = matmul(top, corner)
    bottom = _invert(bottom - matmul(corner.T, solved))
    corner = -matmul(solved, bottom)
    return top - matmul(corner, solved.T), corner, bottom


def _joined(top: jax.Array, corner: jax.Array, bottom: jax.Array) -> jax.Array:
    return jnp.block([[top, corner], [corner.T, bottom]])
