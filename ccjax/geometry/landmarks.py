"""A few thousand items that stand for a large collection, its rare parts included."""

from collections.abc import Callable

import jax
import numpy as np

from ccjax.geometry.distances import nearest
from ccjax.geometry.padding import pad

_UNIFORM_SHARE = 0.75
_ROUNDS = 8
_BLOCK = 4096
# Beyond so many times the ninth decile of the squared distances, the odds grow much faster.
_FAR, _URGENCY = 2.0, 4.0
# Candidates for the places that are not drawn uniformly. A kind of ten in a million has two here.
_POOL = 200_000


def choose(
    order: np.ndarray, count: int, locate: Callable[[np.ndarray], np.ndarray], seed: int
) -> np.ndarray:
    """The first items of `order`, and others drawn by their squared distance from all before them.

    That is the seeding of k-means++, in a few rounds. It adds little where a uniform sample covers
    the data, and finds what lies far from that sample.

    Args:
      order: distinct items, in random order.
      count: how many to choose, at most.
      locate: gives the (m, d) points of (m,) items, near the origin.
      seed: for the draws.

    Returns:
      The chosen items, in the order of `order`.
    """
    if len(order) <= count:
        return order
    rng, pool = np.random.default_rng(seed), order[:_POOL]
    points = np.concatenate([locate(pool[at : at + _BLOCK]) for at in range(0, len(pool), _BLOCK)])
    per_round = int(count * (1 - _UNIFORM_SHARE)) // _ROUNDS
    fresh = np.arange(count - _ROUNDS * per_round)
    is_chosen, gaps = np.arange(len(pool)) < len(fresh), np.full(len(pool), np.inf)
    for _ in range(_ROUNDS if per_round else 0):
        gaps = np.minimum(gaps, closest(points, points[fresh])[0])
        logs = np.log(gaps + 1e-12)
        logs += _URGENCY * np.maximum(logs - np.quantile(logs, 0.9) - np.log(_FAR), 0)
        keys = np.where(is_chosen, -np.inf, logs + rng.gumbel(size=len(pool)))
        fresh = np.argpartition(-keys, per_round)[:per_round]
        is_chosen[fresh] = True
    return pool[is_chosen]


def closest(points: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n,) each point's squared distance to its nearest landmark, and which that is."""
    blocks = (pad(points[at : at + _BLOCK], _BLOCK) for at in range(0, len(points), _BLOCK))
    found = [jax.device_get(nearest(*jax.device_put((b, landmarks)), 1)) for b in blocks]
    gaps, which = (np.concatenate(parts)[: len(points), 0] for parts in zip(*found, strict=True))
    return gaps, which
