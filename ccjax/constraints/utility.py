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

    Each pair is a segment, and two agree if neither's projection on the other overlaps it. In many
    dimensions nearly every projection lands on the middle of the other segment, so this is near 0
    and `mean_overlap` tells more. NaN without constraints of both kinds.
    """
    return 1 - _overall(features, must_link, cannot_link)[0]


def mean_overlap(features: np.ndarray, must_link: np.ndarray, cannot_link: np.ndarray) -> float:
    """Incoherence by degree: how much of a segment one of the other kind covers, from 0 to 1."""
    return _overall(features, must_link, cannot_link)[1]


def overlaps(segments: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(m, 2) for each of `segments` (m, 2, d): the share of `others` it overlaps, and how far."""
    padded = (pad(array, capacity(len(array), 256, growth=4)) for array in (segments, others))
    return np.asarray(_summed_overlaps(*padded))[: len(segments)] / max(len(others), 1)


def _overall(features: np.ndarray, must_link: np.ndarray, cannot_link: np.ndarray) -> list[float]:
    if not len(must_link) or not len(cannot_link):
        return [np.nan, np.nan]
    points = normalise(features)[0]
    return overlaps(points[must_link], points[cannot_link]).mean(axis=0, dtype=float).tolist()


@jax.jit
def _summed_overlaps(segments: jax.Array, others: jax.Array) -> jax.Array:
    """Padding has no length, and such a segment overlaps nothing."""

    def covered(caster: jax.Array, ground: jax.Array) -> jax.Array:
        direction = ground[1] - ground[0]
        along = matmul(caster, direction) - matmul(ground[0], direction)
        along = jnp.clip(along / jnp.maximum(matmul(direction, direction), 1e-30), 0, 1)
        return jnp.abs(along[1] - along[0])

    def totals(segment: jax.Array) -> jax.Array:
        shares = jax.vmap(lambda other: covered(segment, other) + covered(other, segment))(others)
        return jnp.stack([jnp.sum(shares > 0), shares.sum() / 2])

    return jax.lax.map(totals, segments, batch_size=256)
