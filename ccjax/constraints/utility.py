"""Two measures of what a set of constraints is worth (Davidson, Wagstaff and Basu 2006)."""

import jax
import jax.numpy as jnp
import numpy as np

from ccjax.geometry.distances import matmul, normalise
from ccjax.geometry.padding import capacity, pad


def informativeness(labels: np.ndarray, must_link: np.ndarray, cannot_link: np.ndarray) -> float:
    """The share of the pairs (m, 2) that `labels`, found without them, break. NaN if none."""
    together = [np.equal(*labels[pairs.T]) for pairs in (must_link, cannot_link)]
    broken = np.concatenate([~together[0], together[1]])
    return float(broken.mean()) if len(broken) else np.nan


def coherence(features: np.ndarray, must_link: np.ndarray, cannot_link: np.ndarray) -> float:
    """The share of (must-link, cannot-link) combinations that do not pull on the same stretch.

    Each pair is a segment, and two agree if neither's projection on the other overlaps it. NaN
    without constraints of both kinds.
    """
    if not len(must_link) or not len(cannot_link):
        return np.nan
    points = normalise(features)[0]
    return float(agreement(points[must_link], points[cannot_link]).mean())


def agreement(segments: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of `segments` (m, 2, d), the share of `others` that it does not overlap."""
    padded = (pad(array, capacity(len(array), 256, growth=4)) for array in (segments, others))
    return 1 - np.asarray(_count_overlaps(*padded))[: len(segments)] / max(len(others), 1)


@jax.jit
def _count_overlaps(segments: jax.Array, others: jax.Array) -> jax.Array:
    """Padding has no length, and such a segment overlaps nothing."""

    def shadows(caster: jax.Array, ground: jax.Array) -> jax.Array:
        direction = ground[1] - ground[0]
        along = matmul(caster, direction) - matmul(ground[0], direction)
        return jnp.minimum(along.max(), matmul(direction, direction)) > jnp.maximum(along.min(), 0)

    def count(segment: jax.Array) -> jax.Array:
        return jax.vmap(lambda other: shadows(segment, other) | shadows(other, segment))(
            others
        ).sum()

    return jax.lax.map(count, segments, batch_size=256)
