"""Losses that pull items of a kind together and push the kinds apart, within one batch."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from ccjax.geometry.distances import squared_distances

SAME, UNKNOWN, DIFFERENT = 1, 0, -1


class Targets(NamedTuple):
    """What a batch of b points should look like.

    Attributes:
      relations: (b, b) SAME, DIFFERENT or UNKNOWN. The diagonal is UNKNOWN.
      labels: (b,) each point's cluster.
      centres: (c, d) a direction for each cluster, and zeros for numbers not in use.
      margin: How much further, in squared distance, other kinds should be than one's own.
    """

    relations: jax.Array
    labels: jax.Array
    centres: jax.Array
    margin: float


def standardise(points: jax.Array) -> jax.Array:
    """Centres (b, d) points and scales them to unit mean square norm, as the loop will.

    One margin then suits every encoder, and shrinking everything cannot lower a loss.
    """
    centred = points - points.mean(axis=0)
    return centred * jax.lax.rsqrt(jnp.mean(jnp.sum(centred**2, axis=1)) + 1e-12)


def _mean_where(values: jax.Array, mask: jax.Array) -> jax.Array:
    return jnp.sum(values, where=mask) / jnp.maximum(mask.sum(), 1)


def mine_triplets(
    distances: jax.Array, relations: jax.Array, hardest: bool
) -> tuple[jax.Array, jax.Array]:
    """Picks a negative for each anchor and positive.

    Args:
      distances: (b, b) between the points.
      relations: (b, b) as in `Targets`.
      hardest: Take the anchor's nearest negative. Otherwise take the semi-hard one (Schroff et al.
        2015): the nearest that is further than the positive, or failing that the furthest. A wrong
        answer makes a very hard triplet, so that choice is the safer.

    Returns:
      The (b, b) negative for each (anchor, positive), and whether that is a triplet at all.
    """
    negative = relations == DIFFERENT
    usable = (relations == SAME) & negative.any(axis=1, keepdims=True)
    if hardest:
        nearest = jnp.where(negative, distances, jnp.inf).argmin(axis=1)
        return jnp.broadcast_to(nearest[:, None], usable.shape), usable
    beyond = negative[:, None] & (distances[:, None] > distances[:, :, None])
    nearest_beyond = jnp.where(beyond, distances[:, None], jnp.inf).argmin(axis=2)
    furthest = jnp.where(negative, distances, -jnp.inf).argmax(axis=1)
    return jnp.where(beyond.any(axis=2), nearest_beyond, furthest[:, None]), usable


def triplet_loss(points: jax.Array, targets: Targets, hardest: bool = False) -> jax.Array:
    """The mean of `max(0, d²(anchor, positive) - d²(anchor, negative) + margin)`, or 0."""
    distances = squared_distances(points, points)
    negatives, usable = mine_triplets(jax.lax.stop_gradient(distances), targets.relations, hardest)
    gaps = distances - jnp.take_along_axis(distances, negatives, axis=1)
    return _mean_where(jax.nn.relu(gaps + targets.margin), usable)


def hardest_triplet_loss(points: jax.Array, targets: Targets) -> jax.Array:
    """`triplet_loss` against each anchor's nearest negative."""
    return triplet_loss(points, targets, hardest=True)


def contrastive_terms(distances: jax.Array, same: jax.Array, margin: float) -> jax.Array:
    """For each squared distance, d² if the pair is the same, else `max(0, margin - d)²`."""
    # Without the floor, the root's gradient is NaN for two identical points.
    shortfalls = jax.nn.relu(margin - jnp.sqrt(jnp.maximum(distances, 1e-12)))
    return jnp.where(same, distances, shortfalls**2)


def contrastive_loss(points: jax.Array, targets: Targets) -> jax.Array:
    """The mean term of same pairs plus that of different ones (Hadsell et al. 2006).

    The margin is √2, the root mean square distance between standardised points.
    """
    same, different = targets.relations == SAME, targets.relations == DIFFERENT
    terms = contrastive_terms(squared_distances(points, points), same, 2**0.5)
    return _mean_where(terms, same) + _mean_where(terms, different)


def centre_loss(points: jax.Array, targets: Targets) -> jax.Array:
    """Cross-entropy of the clusters under a softmax of cosines to their centres, smoothed."""
    sharpness, smoothing = 10, 0.1

    def directions(vectors: jax.Array) -> jax.Array:
        return vectors / optax.safe_norm(vectors, 1e-6, axis=1, keepdims=True)

    in_use = jnp.any(targets.centres != 0, axis=1)
    logits = sharpness * directions(points) @ directions(targets.centres).T
    log_probabilities = jnp.where(in_use, jax.nn.log_softmax(jnp.where(in_use, logits, -1e9)), 0)
    wanted = (1 - smoothing) * jax.nn.one_hot(targets.labels, len(in_use))
    wanted += smoothing / jnp.maximum(in_use.sum(), 1)
    return -jnp.mean(jnp.sum(wanted * log_probabilities, axis=1))


Loss = Callable[[jax.Array, Targets], jax.Array]
LOSSES: dict[str, Loss] = {
    "triplet": triplet_loss,
    "hardest_triplet": hardest_triplet_loss,
    "contrastive": contrastive_loss,
    "centre": centre_loss,
}
