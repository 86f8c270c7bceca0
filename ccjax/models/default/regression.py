"""Gaussian process regression from the answered landmarks, the anchors, to all the others.

The Cholesky factor of their Gram matrix is made in two blocks. The first, the base, holds the
anchors that the last refit had seen placed. It is made once, so an answer pays only for the rest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

from ccjax.geometry.distances import matmul

NOISE = 0.03
# What a score of zero is still worth.
FLOOR = 0.03


class Base(NamedTuple):
    """The first B anchors, which have the least noise, and are each left out alone.

    Attributes:
      unmix: (B, B) the inverse of the Cholesky factor of their noisy Gram matrix.
      precision: (B,) the diagonal of that matrix's inverse.
      whitened: (M, B) each landmark's similarities to them, unmixed.
      weights: (M, B) how far each landmark would follow each of them, were there no others.
      nearest: (M,) the highest of those similarities.
    """

    unmix: jax.Array
    precision: jax.Array
    whitened: jax.Array
    weights: jax.Array
    nearest: jax.Array


class Anchors(NamedTuple):
    """What the regression is told about the B anchors of the base, and about N more.

    Attributes:
      rows: (B + N,) landmarks.
      targets: (B + N, G) their shares of each cluster, after a column of zeros.
      noise: (N,) the variance of those.
      groups: (N,) numbers below N, or -1 for padding. Those that share one are left out together.
    """

    rows: np.ndarray
    targets: np.ndarray
    noise: np.ndarray
    groups: np.ndarray


class Link(NamedTuple):
    """How scores become logits: `slope * log(score) + terrain + offset`.

    The first column is for a kind that has no cluster, and so has no score.

    Attributes:
      slope: a number.
      terrain: (M, G) what follows from where each landmark lies.
      offsets: (G,) minus infinity for padding.
    """

    slope: np.float32
    terrain: jax.Array
    offsets: np.ndarray


class Regression(NamedTuple):
    """Its result.

    Attributes:
      scores: (M, G) near 1 for the landmark's cluster and near 0 for the others.
      chances: (M, G) of a kind that has no cluster, and of each cluster.
      left_out: (B + N, G) the same for each anchor, without its own group.
      nearest: (M,) the similarity to the nearest anchor.
      rows: (N,) the anchors beyond the base.
      to_anchors: (N, M) their rows of the kernel.
      unmix: (N, N) as the base's, for what the base leaves unexplained of them.
    """

    scores: jax.Array
    chances: jax.Array
    left_out: jax.Array
    nearest: jax.Array
    rows: jax.Array
    to_anchors: jax.Array
    unmix: jax.Array


@jax.jit
def settle(kernel: jax.Array, rows: jax.Array) -> Base:
    """The base of these (B,) landmarks, under the (M, M) kernel."""
    to_anchors = kernel[:, rows]
    unmix = _unmix(to_anchors[rows] + NOISE * jnp.eye(len(rows)))
    whitened, nearest = matmul(to_anchors, unmix.T), to_anchors.max(axis=1, initial=0)
    return Base(unmix, (unmix**2).sum(axis=0), whitened, matmul(whitened, unmix), nearest)


@jax.jit
def regress(kernel: jax.Array, base: Base, anchors: Anchors, link: Link) -> Regression:
    """Regresses the anchors' clusters onto all landmarks."""
    used, size, first = anchors.groups >= 0, len(anchors.groups), len(base.unmix)
    rows = jnp.where(used, anchors.rows[first:], anchors.rows[0])
    to_anchors, explained, targets = kernel[rows], base.whitened[rows], jnp.asarray(anchors.targets)
    gram = (to_anchors[:, rows] - matmul(explained, explained.T)) * used * used[:, None]
    unmix = _unmix(gram + jnp.diag(jnp.where(used, anchors.noise, 1))) * used
    whitened = matmul(base.unmix, targets[:first])
    coefficients = matmul(unmix.T, matmul(unmix, targets[first:] - matmul(explained, whitened)))
    whitened -= matmul(explained.T, coefficients)
    scores = _transposed(matmul(_transposed(coefficients), to_anchors))
    scores += matmul(base.whitened, whitened)

    # The leave-one-out identity, for a shift that all of a group's members share.
    precision = base.precision + (matmul(unmix, base.weights[rows]) ** 2).sum(axis=0)
    pull = _transposed(matmul(_transposed(whitened), base.unmix))
    group_pull = jax.ops.segment_sum(coefficients, anchors.groups, size)
    group_precision = (jax.ops.segment_sum(unmix.T, anchors.groups, size) ** 2).sum(axis=1)
    shifts = (group_pull / (group_precision[:, None] + 1e-12))[anchors.groups]
    left_out = targets - jnp.concatenate([pull / precision[:, None], shifts])

    def chances(scores: jax.Array, terrain: jax.Array) -> jax.Array:
        slopes = link.slope * (jnp.arange(len(link.offsets)) > 0)
        logits = slopes * jnp.log(jnp.maximum(scores, 0) + FLOOR) + terrain + link.offsets
        return jax.nn.softmax(logits)

    terrain = jnp.asarray(link.terrain)
    found = chances(scores, terrain), chances(left_out, terrain[anchors.rows])
    nearest = jnp.maximum(base.nearest, to_anchors.max(axis=0))
    return Regression(scores, *found, nearest, rows, to_anchors, unmix)


def influence(
    kernel: jax.Array, base: Base, result: Regression, candidates: jax.Array
) -> jax.Array:
    """(C, M) how far each landmark's scores would follow an answer about each of (C,) landmarks."""
    direct, whitened = kernel[candidates], base.whitened[candidates]
    explained, unmix = base.whitened[result.rows], result.unmix
    weights = matmul(matmul(direct[:, result.rows] - matmul(whitened, explained.T), unmix.T), unmix)
    whitened -= matmul(weights, explained)
    covariance = direct - matmul(weights, result.to_anchors)
    covariance -= _transposed(matmul(base.whitened, _transposed(whitened)))
    variance = jnp.maximum(covariance[jnp.arange(len(candidates)), candidates], 0)
    return jnp.clip(covariance / (variance[:, None] + NOISE), 0, 1)


def _transposed(small: jax.Array) -> jax.Array:
    """Hides a transpose from XLA, which would move it to the larger factor of a product."""
    return jnp.where(small == 0, 0, small).T


def _unmix(gram: jax.Array) -> jax.Array:
    return linalg.solve_triangular(jnp.linalg.cholesky(gram), jnp.eye(len(gram)), lower=True)
