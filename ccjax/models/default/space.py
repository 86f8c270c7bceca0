"""The similarities that beliefs rest on, kept for a bounded number of representative items."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse

from ccjax.base import blas, progress
from ccjax.base.caching import cached
from ccjax.geometry import similarity
from ccjax.geometry.kriging import interpolation
from ccjax.geometry.metric import discriminant
from ccjax.geometry.padding import capacity, pad
from ccjax.geometry.projection import Projection, fit_projection

MOST_REPRESENTATIVES = 3328
_ROW_STEP = 256
_LEARNED_SHARE = 0.78
_STAND_INS = 7
_SMALL_BLOCK, _LARGE_BLOCK = 64, 8192


class StandIns(NamedTuple):
    """For each of n items, the (n, s) rows of representatives, the nearest first, and weights."""

    rows: np.ndarray
    weights: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Space:
    """Representatives and their similarities. Every other item borrows from its nearest ones.

    Attributes:
      features: (n, d) the features of all items.
      items: (m,) the representatives, in random order. No two are identical.
      row_of: (n,) the row of `items` that each item is, or is identical to; -1 if there is none.
      projection: from features to points, before any learned metric.
      metric: (e, e) the learned linear metric on those points.
      graph: the neighbour graph under that metric.
      plain_kernel: (M, M) similarities without the metric, padded with zeros.
      kernel: (M, M) the similarities in use.
      factor: (M, r) a low-rank factor of `kernel`, strongest direction first.
    """

    features: np.ndarray
    items: np.ndarray
    row_of: np.ndarray
    projection: Projection
    metric: np.ndarray
    graph: sparse.csr_array
    plain_kernel: jax.Array
    kernel: jax.Array
    factor: jax.Array

    def __len__(self) -> int:
        return len(self.items)

    def embed(self, features: np.ndarray) -> np.ndarray:
        """(n, e) where rows of features lie under the learned metric."""
        return self.projection(features) @ self.metric

    def rows(self, items: Sequence[int] | np.ndarray) -> np.ndarray:
        """The row of each item's nearest representative."""
        items = np.asarray(items, int)
        if len(unknown := items[self._nearest_row[items] < 0]):
            self._nearest_row[unknown] = self.stand_ins(self.features, unknown).rows[:, 0]
        return self._nearest_row[items]

    @blas.one_thread()
    def stand_ins(self, features: np.ndarray, which: np.ndarray) -> StandIns:
        """The representatives that speak for `features[which]`, found a block at a time."""
        shape = len(which), min(_STAND_INS, len(self))
        rows, weights = np.empty(shape, np.int32), np.empty(shape, np.float32)
        step = _SMALL_BLOCK if len(which) <= 16 * _SMALL_BLOCK else _LARGE_BLOCK
        for start in progress.bar("Placing", range(0, len(which), step), unit="block"):
            block = self.embed(features[which[start : start + step]])
            found = interpolation(pad(block, step), self._points, shape[1])
            here = slice(start, start + step)
            rows[here], weights[here] = (np.asarray(array)[: len(block)] for array in found)
        return StandIns(rows, weights)

    @cached
    def outsiders(self) -> tuple[np.ndarray, StandIns]:
        """The items that have no row, and their stand-ins."""
        items = np.flatnonzero(self.row_of < 0)
        return items, self.stand_ins(self.features, items)

    @cached
    def _points(self) -> np.ndarray:
        return self.embed(self.features[self.items])

    @cached
    def _nearest_row(self) -> np.ndarray:
        return self.row_of.copy()  # Filled in as items are looked up.


def support(
    stand_ins: StandIns, labels: np.ndarray, sure: np.ndarray, proposed: np.ndarray
) -> np.ndarray:
    """(n,) how far stand-ins with `labels` (m,), each so `sure`, back the `proposed` (n,)."""
    rows, weights = stand_ins
    return (weights * sure[rows] * (labels[rows] == proposed[:, None])).sum(axis=1)


def vote(
    stand_ins: StandIns, labels: np.ndarray, sure: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The label (n,) with the most `support`, and that support."""
    candidates = labels[stand_ins.rows]
    backing = np.stack([support(stand_ins, labels, sure, column) for column in candidates.T])
    return candidates[np.arange(len(candidates)), backing.argmax(axis=0)], backing.max(axis=0)


def choose_representatives(order: np.ndarray, wanted: Sequence[int] | np.ndarray) -> np.ndarray:
    """The first items of `order`, with room made for those `wanted`, up to half of all places."""
    is_wanted = np.isin(order, wanted)
    is_wanted &= is_wanted.cumsum() <= MOST_REPRESENTATIVES // 2
    fills = (~is_wanted).cumsum() <= MOST_REPRESENTATIVES - is_wanted.sum()
    return order[is_wanted | fills]


def build(features: np.ndarray, items: np.ndarray, original: np.ndarray, rank: int) -> Space:
    """The space of the representatives `items`, with no metric learned.

    Args:
      features: (n, d).
      items: (m,) distinct rows of `features`, in random order.
      original: (n,) the first item identical to each item.
      rank: at least this many directions are kept in the low-rank factor.
    """
    row_of = np.full(len(features), -1)
    row_of[items] = np.arange(len(items))
    projection = fit_projection(features[items])
    points = _padded(projection(features[items]))
    distances = similarity.relative_distances(points, len(items), projection.keeps_columns)
    graph = similarity.neighbour_graph(distances)
    kernel = similarity.kernel(distances, graph, projection.keeps_columns)
    metric = np.eye(projection.basis.shape[1], points.shape[1], dtype=np.float32)
    factor = _factor(kernel, rank)
    return Space(
        features, items, row_of[original], projection, metric, graph, kernel, kernel, factor
    )


def learn_metric(space: Space, classes: np.ndarray, trust: np.ndarray, rank: int) -> Space:
    """The same representatives, under the metric that best separates their `classes` (m,)."""
    plain = space.projection(space.features[space.items])
    points = _padded(plain)
    members = sparse.csr_array((trust, (classes, np.arange(len(space)))))
    means = members @ points[: len(space)] / (members.sum(axis=1)[:, None] + 1e-12)
    class_means, weights = (pad(a.astype(np.float32), len(points)) for a in (means[classes], trust))
    metric = np.asarray(discriminant(points, class_means, weights, space.projection.keeps_columns))
    return with_metric(space, metric[: plain.shape[1]], rank)


def with_metric(space: Space, metric: np.ndarray, rank: int) -> Space:
    """The same representatives, under a metric that was learned."""
    points = _padded(space.projection(space.features[space.items]))
    distances = similarity.relative_distances(points @ pad(metric, points.shape[1]), len(space))
    graph = similarity.neighbour_graph(distances)
    kernel = _mix(similarity.kernel(distances, graph), space.plain_kernel)
    return dataclasses.replace(
        space,
        metric=metric,
        graph=graph,
        kernel=kernel,
        factor=_factor(kernel, rank),
    )


@jax.jit
def _mix(learned: jax.Array, plain: jax.Array) -> jax.Array:
    return _LEARNED_SHARE * learned + (1 - _LEARNED_SHARE) * plain


def _factor(kernel: jax.Array, rank: int) -> jax.Array:
    factor = similarity.leading_factor(kernel, min(capacity(rank, 64), len(kernel)))
    return factor.block_until_ready()  # While the caller still keeps LAPACK to one thread.


def _padded(points: np.ndarray) -> np.ndarray:
    n_rows = -(-len(points) // _ROW_STEP) * _ROW_STEP
    return pad(points - points.mean(axis=0), n_rows, capacity(points.shape[1], 64))
