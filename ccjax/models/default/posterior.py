"""Gaussian process regression from a few placed items to all representatives."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import linalg

from ccjax.geometry.distances import matmul, squared_distances

NOISE = 0.03
# Clusters are sought among the kernel's strongest directions: one per class, and a few more.
SPARE_DIRECTIONS = 5
_CENTROID_WEIGHT = 0.65
_CENTROID_SOFTNESS = 0.3
_MEMBER_SOFTNESS = 0.15
_CANDIDATES = 64


class Posterior(NamedTuple):
    """What the anchors say about every representative.

    Attributes:
      scores: (M, G) near 1 for a representative's class and near 0 for the others.
      margin: (M,) the lead of the best class over the next.
      rows: (A,) the anchors' rows in the kernel.
      unmix: (A, A) a root of `precision`, with zeros for padding.
      precision: (A, A) the inverse of the anchors' noisy Gram matrix.
      coefficients: (A, G) `precision` times the anchors' residuals.
      territory: (A,) how many representatives follow each anchor.
    """

    scores: jax.Array
    margin: jax.Array
    rows: jax.Array
    unmix: jax.Array
    precision: jax.Array
    coefficients: jax.Array
    territory: jax.Array


@jax.jit
def infer(kernel: jax.Array, factor: jax.Array, rows: jax.Array, targets: jax.Array) -> Posterior:
    """Regresses the anchors' classes twice: from nothing, then from what centroids predict.

    The first pass knows only the anchors, which are few and mostly borderline. The clusters that
    it finds have centroids that average over everything, and the second pass corrects those.

    Args:
      kernel: (M, M).
      factor: (M, r) its leading directions.
      rows: (A,) the anchors.
      targets: (A, G) their shares of each class, summing to one; zero for padding.
    """
    used, present = targets.any(axis=1), targets.any(axis=0)
    to_anchors, identity = kernel[rows], jnp.eye(len(rows))
    gram = kernel[rows[:, None], rows] * used * used[:, None] + NOISE * identity
    unmix = linalg.solve_triangular(jnp.linalg.cholesky(gram), identity, lower=True) * used
    precision = matmul(unmix.T, unmix)

    def extend(coefficients: jax.Array) -> jax.Array:
        # The mask keeps XLA from folding the transpose into the product, which slows it tenfold.
        return jnp.where(present[:, None], matmul(coefficients.T, to_anchors), 0).T

    plain = extend(matmul(precision, targets))
    prior = _CENTROID_WEIGHT * _by_centroids(factor, plain, present)
    coefficients = matmul(precision, targets - prior[rows])
    scores = prior + extend(coefficients)

    both = jnp.where(present, (scores + plain) / 2, 0)
    runner_up = jnp.where(jnp.arange(len(present)) == both.argmax(axis=1)[:, None], 0, both)
    margin = both.max(axis=1) - runner_up.max(axis=1)
    territory = matmul(precision, to_anchors.sum(axis=1))
    return Posterior(scores, margin, rows, unmix, precision, coefficients, territory)


def _by_centroids(factor: jax.Array, scores: jax.Array, present: jax.Array) -> jax.Array:
    """(M, G) soft assignment to the centroids of the clusters that `scores` suggest."""
    embedding = factor * (jnp.arange(factor.shape[1]) < present.sum() + SPARE_DIRECTIONS)
    norms = jnp.linalg.norm(embedding, axis=1, keepdims=True)
    embedding /= norms + 1e-12
    shares = jnp.maximum(scores, 0) + 1e-6
    members = jax.nn.softmax(
        shares / shares.sum(axis=1, keepdims=True) / _MEMBER_SOFTNESS, where=present
    )
    members *= norms > 1e-6
    centroids = matmul(members.T, embedding) / (members.sum(axis=0)[:, None] + 1e-12)
    squared = squared_distances(embedding, centroids)
    spread = (squared * members).sum() / members.sum() + 1e-6
    return jax.nn.softmax(-squared / (_CENTROID_SOFTNESS * spread), where=present)


@jax.jit
def question_scores(
    kernel: jax.Array, factor: jax.Array, posterior: Posterior, favour: jax.Array, spread: float
) -> jax.Array:
    """(M,) how much placing each representative is expected to improve all the others.

    This is the knowledge gradient: placing one moves each other's margin by an amount that their
    covariance sets, and that matters where it could change the sign. A cheap guess picks the
    candidates, which score one more than their gain. The rest keep its order, below one.

    Args:
      kernel: (M, M).
      factor: (M, r) its leading directions.
      posterior: the present beliefs.
      favour: (M,) multiplies the guess; zero for those not to be asked about.
      spread: how far a margin may be from its mean, in posterior standard deviations.
    """
    whitened = matmul(posterior.unmix, kernel[posterior.rows])
    variance = jnp.maximum(jnp.diag(kernel) - (whitened**2).sum(axis=0), 0)
    doubt = jnp.exp(-(posterior.margin**2) / (2 * spread**2 * variance + 1e-6))
    guess = favour * (doubt * jnp.sqrt(variance) * jnp.linalg.norm(factor, axis=1) + 1e-20)
    _, candidates = jax.lax.top_k(guess, _CANDIDATES)

    covariance = kernel[candidates] - matmul(whitened[:, candidates].T, whitened)
    shift = spread * jnp.abs(covariance) * jax.lax.rsqrt(variance[candidates, None] + NOISE)
    z = posterior.margin / (shift + 1e-6)
    # The expected excess of a standard normal over z, relative to that over 0, within 2%.
    gain = (shift * jnp.exp(-z * (1.25 + 0.35 * z))).sum(axis=1)
    return (guess / (guess.max() + 1e-30)).at[candidates].set(1 + gain) * (favour > 0)
