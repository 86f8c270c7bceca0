"""Dense similarities between a few thousand points."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy import linalg

from ccjax.geometry.distances import matmul, squared_distances

_NEIGHBOURS = 10
_LEAK = 0.05


def neighbour_graph(squared: jax.Array, real: jax.Array) -> jax.Array:
    """The degree-normalised graph that joins each point to its nearest neighbours.

    Args:
      squared: (m, m) squared distances.
      real: (m,) False for padding, which gets no edges.
    """
    rows = jnp.arange(len(real))[:, None]
    others = real & real[:, None] & (rows != rows.T)
    negated, columns = jax.lax.top_k(jnp.where(others, -squared, -jnp.inf), _NEIGHBOURS)
    found = jnp.isfinite(negated)
    radius = jnp.where(found, -negated, 0).max(axis=1, keepdims=True)
    weights = jnp.where(found, jnp.exp(2 * negated / (radius + 1e-12)), 0)
    graph = jnp.zeros_like(squared).at[rows, columns].add(weights).at[columns, rows].add(weights)
    scale = jax.lax.rsqrt(graph.sum(axis=1) + 1e-12)
    return graph * scale * scale[:, None]


def diffusion(graph: jax.Array) -> jax.Array:
    """How well connected each two points are, through paths of any length. Unit diagonal."""
    identity = jnp.eye(len(graph))
    spread = linalg.cho_solve(linalg.cho_factor((1 + _LEAK) * identity - graph), identity)
    spread /= jnp.linalg.norm(spread, axis=1, keepdims=True)
    return matmul(spread, spread.T)


@jax.jit
def kernel(points: jax.Array, real: jax.Array) -> jax.Array:
    """(m, m) a blend of diffusion on the neighbour graph and plain closeness."""
    squared = squared_distances(points, points)
    closeness = jnp.exp(-squared / 2)
    return (
        (0.7 * diffusion(neighbour_graph(squared, real)) + 0.3 * closeness) * real * real[:, None]
    )


@functools.partial(jax.jit, static_argnames="rank")
def leading_factor(key: jax.Array, matrix: jax.Array, rank: int) -> jax.Array:
    """(m, rank) leading eigenvectors times the roots of their eigenvalues, by subspace iteration."""
    basis = jax.random.normal(key, (len(matrix), rank))
    basis = jax.lax.fori_loop(0, 5, lambda _, v: jnp.linalg.qr(matmul(matrix, v))[0], basis)
    values, vectors = jnp.linalg.eigh(matmul(basis.T, matmul(matrix, basis)))
    return matmul(basis, vectors * jnp.sqrt(jnp.maximum(values, 0)))[:, ::-1]
