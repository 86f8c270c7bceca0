"""Weights that carry what is known of some points over to another one near them."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy import linalg

from ccjax.base import devices
from ccjax.geometry.distances import nearest, squared_distances

_NEIGHBOURS = 16
_CACHED = 256  # Points whose neighbours stay in the cache.
# (share, sharpness) of Gaussians, whose widths are relative to the furthest neighbour. The narrow
# one acts as noise, except that a copy of a point follows that point alone.
_GAUSSIANS = ((1.0, 0.5), (0.1, 50.0))


@functools.partial(jax.jit, static_argnames="count")
def interpolation(x: jax.Array, y: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """For each row of `x`, the `count` rows of `y` that say most about it, the nearest first.

    A Gaussian process on its neighbours lets those that huddle together share one voice, so it
    follows a boundary more closely than weights by distance do.

    Returns:
      Their indices, and positive weights that sum to one, both (n, count).
    """

    def weigh(y: jax.Array, query: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        point, rows = query
        offsets = y[rows] - point
        squared = jnp.sum(offsets**2, axis=1)
        reach = squared.max() + 1e-12
        gram = _kernel(squared_distances(offsets, offsets) / reach) + 1e-3 * jnp.eye(len(rows))
        weights = linalg.cho_solve(linalg.cho_factor(gram), _kernel(squared / reach))
        kept = jax.lax.top_k(weights.at[0].set(jnp.inf), count)[1]
        weights = jnp.maximum(weights[kept], 1e-6)
        return rows[kept], weights / weights.sum()

    def weigh_all(y: jax.Array, queries: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, ...]:
        return jax.lax.map(functools.partial(weigh, y), queries, batch_size=_CACHED)

    _, neighbours = nearest(x, y, min(_NEIGHBOURS, len(y)))
    return devices.split_rows(weigh_all, y, (x, neighbours))


def _kernel(squared: jax.Array) -> jax.Array:
    return jnp.asarray(sum(share * jnp.exp(-sharp * squared) for share, sharp in _GAUSSIANS))
