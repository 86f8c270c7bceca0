"""A linear metric under which classes are tight and far apart."""

import jax
import jax.numpy as jnp

from ccjax.geometry.distances import matmul

# The wider the points, the less their scatter is trusted: up to this share is made round. This and
# the weight of the scatter between classes run from the most timid metric to the boldest.
_MOST_SHRINKAGE, _BETWEEN_WEIGHT = (0.62, 0.24), (0.4, 1.3)
_HALF_SHRINKAGE_WIDTH = 25
_RELEVANCE_POWER = 0.7
_LEAST_RELEVANCE = 0.05
# Variances further than this from the median one come from the columns' units, and say nothing.
_MOST_IMBALANCE = 6.0


@jax.jit
def discriminant(
    points: jax.Array, class_means: jax.Array, weights: jax.Array, by_column: bool, boldness: float
) -> jax.Array:
    """The (d, d) map that whitens the scatter within classes and stretches that between them.

    Args:
      points: (m, d) centred points. Columns of zeros are padding.
      class_means: (m, d) the mean of each point's class.
      weights: (m,) how far each point's class is trusted; zero for padding.
      by_column: also scale each column by how well it tells the classes apart.
      boldness: from 0 to 1, how far the classes as a whole are trusted.
    """
    most_shrinkage, between_weight = (
        a + boldness * (b - a) for a, b in (_MOST_SHRINKAGE, _BETWEEN_WEIGHT)
    )
    weights = weights / weights.sum()
    live = (points != 0).any(axis=0)

    def scatter(rows: jax.Array) -> jax.Array:
        return matmul(rows.T * weights, rows)

    def average(per_column: jax.Array) -> jax.Array:
        return per_column.sum() / jnp.maximum(live.sum(), 1) + 1e-12

    variances = matmul(weights, points**2)
    typical = jnp.nanmedian(jnp.where(live, variances, jnp.nan))
    wanted = jnp.clip(variances, typical / _MOST_IMBALANCE, typical * _MOST_IMBALANCE)
    units = jnp.where(by_column & (variances > 0) & (wanted > 0), jnp.sqrt(wanted / variances), 1)
    points, class_means = points * units, class_means * units

    within = scatter(points - class_means)
    between = scatter(class_means - matmul(weights, class_means))
    total = jnp.diag(within + between)
    relevance = jnp.diag(between) / (total + _LEAST_RELEVANCE * average(total))
    stretch = (relevance / average(relevance) + _LEAST_RELEVANCE) ** (_RELEVANCE_POWER * by_column)
    within *= stretch * stretch[:, None]

    shrinkage = most_shrinkage * (live.sum() + 1) / (live.sum() + _HALF_SHRINKAGE_WIDTH)
    floor = shrinkage * (average(jnp.diag(within)) + 1e-4 * average(total))
    values, vectors = jnp.linalg.eigh((1 - shrinkage) * within + floor * jnp.eye(len(within)))
    whiten = stretch[:, None] * vectors * jax.lax.rsqrt(values)

    separation, directions = jnp.linalg.eigh(matmul(whiten.T, matmul(between, whiten)))
    rotate = matmul(whiten, directions)
    energy = (matmul(points, rotate) ** 2).sum(axis=0)
    separates = separation > 1e-4 * separation.max()
    bonus = between_weight**2 * separates / ((energy * separates).sum() + 1e-12)
    return units[:, None] * rotate * jnp.sqrt((1 / (energy.sum() + 1e-12) + bonus) * len(points))
