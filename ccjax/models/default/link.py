"""What tells an item's cluster besides its scores, and how much each sign counts."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from ccjax.geometry.padding import pad
from ccjax.models.default.regression import Anchors, Link
from ccjax.models.default.space import indicator

if TYPE_CHECKING:
    from ccjax.models.default.posterior import Posterior

# A multinomial regression on the logarithm of a score and on the signs below, in their order,
# fitted as in experiments/calibration.py.
WEIGHTS = np.array([0.67, -0.35, 1.95, -0.44, -0.55, -3.1, -0.46, -1.1, -0.6, 1.1])
# Past this log ratio of anchors, a cluster with few would win items for which it has no score.
_MOST_CROWDING = 3.0
# Junk lies anywhere, so it takes this many such items for their neighbours to follow in full.
_MUCH_JUNK = 60
# Until a refit has learned from questions, few anchors trace a piece, so its members stick to it.
_LOYALTY = 2.5


class Signs(NamedTuple):
    """Those that are the same for all landmarks. `Fit.spread` has the others.

    Attributes:
      many: multiplies the logarithm of a score, which tells more among many clusters.
      factors: three that multiply `closeness`.
      crowding: (g,) the logarithm of each cluster's anchors, which raise its scores everywhere.
      novelty: three signs of a kind that has no cluster, which answers make rarer. A landmark's
        clumping and remoteness are two more.
    """

    many: float
    factors: tuple[float, float, float]
    crowding: np.ndarray
    novelty: tuple[float, float, float]


def signs(posterior: "Posterior", anchors: Anchors) -> Signs:
    count, n_heads = len(posterior.clusters), len(posterior.heads)
    many, maturity = np.log(count + 1), np.log(np.sum(anchors.targets.any(axis=1)) / n_heads)
    crowding = np.log(anchors.targets.sum(axis=0)[1 : 1 + n_heads] + 0.5)
    crowding = np.maximum(crowding, crowding.max() - _MOST_CROWDING)
    return Signs(many, (1, posterior.fit.cohesion, many), crowding, (1, np.log(count), maturity))


def closeness(posterior: "Posterior") -> np.ndarray:
    """(c, m) to the nearest centroid of each cluster that has pieces."""
    of_piece, by_piece = posterior.clusters.of_piece, posterior.fit.spread.closeness
    result = np.full((len(posterior.clusters), by_piece.shape[1]), -np.inf, np.float32)
    for cluster, row in zip(of_piece.tolist(), by_piece, strict=True):
        np.maximum(result[cluster], row, out=result[cluster])
    return result


def link(posterior: "Posterior", anchors: Anchors) -> Link:
    """Its `terrain` is on the device, where it stays while the pieces form the same clusters."""
    fit, clusters, evidence = posterior.fit, posterior.clusters, posterior.evidence
    found, width = signs(posterior, anchors), anchors.targets.shape[1]
    (slope,), centroids, (crowding,), novelty, strangeness = np.split(
        fit.calibration.sharpness * WEIGHTS, [1, 4, 5, 8]
    )

    def terrain() -> jax.Array:
        old = closeness(posterior) * np.float32(centroids @ found.factors)
        if posterior.is_loyal:
            neighbours = indicator(clusters.of_piece, len(clusters)) @ fit.neighbours
            old += np.float32(_LOYALTY * fit.cohesion**2) * neighbours
        new = strangeness @ [fit.spread.clumping, fit.spread.remoteness]
        logits = np.vstack([new, old], dtype=np.float32)
        return jax.device_put(pad(logits.T, len(fit.space.kernel), width))

    offsets = np.full(width, -np.inf, np.float32)
    offsets[0] = novelty @ found.novelty + min(fit.calibration.novelty, 0)
    offsets[1 : 1 + len(found.crowding)] = crowding * found.crowding
    if junk := evidence.log.junk:
        cluster = posterior.cluster_of[evidence.group(junk[0])]
        offsets[1 + cluster] += np.log(min(len(junk) / _MUCH_JUNK, 1))
    key = "terrain", clusters.of_piece.tobytes(), width, posterior.is_loyal
    return Link(np.float32(slope * found.many), fit.recent.get(key, terrain), offsets)
