"""Dense similarities between a few thousand points."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg
from scipy import sparse

from ccjax.geometry.distances import matmul, neighbours, squared_distances

_NEIGHBOURS = 10
_LEAK = 0.05
_GRAPH_SHARE = 0.55
# (share, sharpness) of Gaussians, whose widths are relative to the median distance.
_GAUSSIANS = ((2 / 3, 3.0), (1 / 3, 1.0))
_DIRECT_INVERSE = 512


def neighbour_graph(points: np.ndarray, count: int) -> sparse.csr_array:
    """Symmetric weights that join each of the first `count` points to its nearest others.

    Args:
      points: (m, d) points near the origin. Rows past `count` are padding and get no edges.
    """
    real = np.arange(len(points)) < count
    far = 10 * np.linalg.norm(points, axis=1).max() + 1
    squared, columns = map(
        np.asarray, neighbours(np.where(real[:, None], points, far), _NEIGHBOURS)
    )
    found = real[:, None] & real[columns]
    radius = np.where(found, squared, 0).max(axis=1, keepdims=True)
    weights = np.exp(-2 * squared / (radius + 1e-12))[found]
    graph = sparse.csr_array((weights, (np.nonzero(found)[0], columns[found])), (len(points),) * 2)
    return (graph + graph.T) / 2


def kernel(points: np.ndarray, count: int, graph: sparse.csr_array) -> jax.Array:
    """(m, m) a blend of diffusion on the graph and plain closeness, zero for padding.

    Diffusion follows a class along any shape. Closeness joins pieces that the graph leaves apart,
    and is the better guide where neighbours are mostly noise.
    """
    scale = sparse.diags_array(1 / np.sqrt(graph.sum(axis=1) + 1e-12))
    laplacian = (1 + _LEAK) * sparse.eye_array(len(points)) - scale @ graph @ scale
    precision = (laplacian @ laplacian).astype(np.float32).toarray()
    return _blend(points, np.arange(len(points)) < count, precision)


@jax.jit
def _blend(points: jax.Array, real: jax.Array, precision: jax.Array) -> jax.Array:
    diffusion = _invert(precision)
    scale = jax.lax.rsqrt(jnp.diag(diffusion))
    squared = squared_distances(points, points)
    sample = jnp.where(real[:64, None] & real[:256], squared[:64, :256], jnp.nan)
    relative = squared / (jnp.nanquantile(sample, 0.5, method="higher") + 1e-9)
    closeness = sum(share * jnp.exp(-sharpness * relative) for share, sharpness in _GAUSSIANS)
    blend = _GRAPH_SHARE * diffusion * scale * scale[:, None] + (1 - _GRAPH_SHARE) * closeness
    return blend * (real & real[:, None])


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


@functools.partial(jax.jit, static_argnames="rank")
def leading_factor(matrix: jax.Array, rank: int) -> jax.Array:
    """(m, rank) the leading eigenvectors, each times the root of its eigenvalue."""
    # Points come in random order, so the first columns are a random start.
    basis = jax.lax.fori_loop(
        0, 4, lambda _, v: jnp.linalg.qr(matmul(matrix, v))[0], matrix[:, :rank]
    )
    values, vectors = jnp.linalg.eigh(matmul(basis.T, matmul(matrix, basis)))
    return matmul(basis, vectors * jnp.sqrt(jnp.maximum(values, 0)))[:, ::-1]
