"""Gaussian process regression from the answered landmarks, the anchors, to all the others."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

from ccjax.geometry.distances import matmul

Array = np.ndarray | jax.Array

NOISE = 0.03
# What a score of zero is still worth.
FLOOR = 0.03


class Anchors(NamedTuple):
    """What the regression is told. Padding has the group -1.

    Attributes:
      rows: (A,) landmarks.
      targets: (A, G) their shares of each cluster.
      noise: (A,) the variance of those.
      groups: (A,) numbers below A. Anchors that share one are left out together.
    """

    rows: Array
    targets: Array
    noise: Array
    groups: Array


class Link(NamedTuple):
    """How scores become logits: `slope * log(score) + closeness + offset` for a cluster.

    Attributes:
      slope: a number.
      closeness: (G, M) what a cluster gains from the landmark's distance to its centroids.
      offsets: (G,) minus infinity for padding.
      novelty: (M,) the logit of a kind that has no cluster.
    """

    slope: np.float32
    closeness: Array
    offsets: Array
    novelty: Array


class Regression(NamedTuple):
    """Its result, for the M landmarks and then for the A anchors, each without its own group.

    Attributes:
      scores: (M + A, G) near 1 for the item's cluster and near 0 for the others.
      chances: (M + A, 1 + G) of a kind that has no cluster, and of each cluster.
      nearest: (M,) the similarity to the nearest anchor.
      unmix: (A, A) the inverse of the Cholesky factor of the anchors' noisy Gram matrix.
    """

    scores: jax.Array
    chances: jax.Array
    nearest: jax.Array
    unmix: jax.Array


@jax.jit
def regress(kernel: jax.Array, anchors: Anchors, link: Link) -> Regression:
    """Regresses the anchors' clusters onto all landmarks, under the (M, M) kernel."""
    used, size = anchors.groups >= 0, len(anchors.rows)
    to_anchors = kernel[anchors.rows] * used[:, None]
    gram = kernel[anchors.rows[:, None], anchors.rows] * used * used[:, None]
    root = jnp.linalg.cholesky(gram + jnp.diag(jnp.where(used, anchors.noise, 1)))
    unmix = linalg.solve_triangular(root, jnp.eye(size), lower=True) * used
    coefficients = matmul(unmix.T, matmul(unmix, jnp.asarray(anchors.targets)))
    # The mask keeps XLA from folding the transpose into the product, which slows it tenfold.
    present = jnp.isfinite(link.offsets)
    scores = jnp.where(present[:, None], matmul(coefficients.T, to_anchors), 0).T

    # The leave-one-out identity, for a shift that all of a group's members share.
    pull = jax.ops.segment_sum(coefficients, anchors.groups, size)
    precision = (jax.ops.segment_sum(unmix.T, anchors.groups, size) ** 2).sum(axis=1)
    left_out = anchors.targets - (pull / (precision[:, None] + 1e-12))[anchors.groups]

    scores = jnp.concatenate([scores, left_out])
    rows = jnp.concatenate([jnp.arange(len(kernel)), anchors.rows])
    logits = link.slope * jnp.log(jnp.maximum(scores, 0) + FLOOR) + link.closeness.T[rows]
    chances = jax.nn.softmax(jnp.column_stack([link.novelty[rows], logits + link.offsets]))
    return Regression(scores, chances, to_anchors.max(axis=0), unmix)


@jax.jit
def influence(
    kernel: jax.Array, rows: jax.Array, unmix: jax.Array, candidates: jax.Array
) -> jax.Array:
    """(C, M) how far each landmark's scores would follow an answer about each candidate.

    Args:
      kernel: (M, M).
      rows: (A,) the anchors.
      unmix: (A, A) from `regress`.
      candidates: (C,) landmarks.
    """
    direct = kernel[candidates]
    weights = matmul(matmul(direct[:, rows], unmix.T), unmix)
    covariance = direct - matmul(weights, kernel[rows])
    variance = jnp.maximum(covariance[jnp.arange(len(candidates)), candidates], 0)
    return jnp.minimum(jnp.abs(covariance) / (variance[:, None] + NOISE), 1)
