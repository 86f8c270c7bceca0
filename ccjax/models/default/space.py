"""The landmarks, their similarities, and how every other item borrows from them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse

from ccjax.base import blas, progress
from ccjax.base.caching import cached
from ccjax.geometry import similarity
from ccjax.geometry.kriging import interpolation
from ccjax.geometry.landmarks import closest
from ccjax.geometry.metric import discriminant
from ccjax.geometry.padding import capacity, pad
from ccjax.geometry.projection import Projection
from ccjax.models.default.settings import Settings

_ROW_STEP = 128
_STAND_INS = 7
_SMALL_BLOCK, _LARGE_BLOCK = 64, 8192
_MOST_COUNTED = 16384
# So many times the ninth decile of the squared lengths is far out.
_FAR = 20.0
_EDGES = 512  # Whose ends stay in the cache.
_FETCHED_ROWS = 512
# By how much the lengths of so many edges must change against each other, as a share.
_LEAST_STRAIN, _PROBES = 0.03, 2000


class StandIns(NamedTuple):
    """The (n, s) rows of those that speak for each of n items, nearest first, and weights."""

    rows: np.ndarray
    weights: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Space:
    """Landmarks and their similarities.

    Attributes:
      features: (n, d) the features of all items.
      landmarks: (m,) distinct items, in random order.
      row_of: (n,) the row of `landmarks` that each item is, or is identical to; -1 if none.
      mass: (m,) how many items each landmark stands for.
      is_far: (m,) whether a landmark has extreme values, which the projection has pulled in.
      projection: from features to points.
      projected: (m, e) the landmarks' points.
      metric: (e, f) the learned linear metric on those points, if any.
      graph: (m, m) the neighbour graph under that metric, with a mean degree of one.
      plain_kernel: (M, M) similarities without the metric, padded with zeros.
      kernel: (M, M) the similarities in use. Both stay on the device.
    """

    features: np.ndarray
    landmarks: np.ndarray
    row_of: np.ndarray
    mass: np.ndarray
    is_far: np.ndarray
    projection: Projection
    projected: np.ndarray
    metric: np.ndarray | None
    graph: sparse.csr_array
    plain_kernel: jax.Array
    kernel: jax.Array

    def __len__(self) -> int:
        return len(self.landmarks)

    def embed(self, features: np.ndarray) -> np.ndarray:
        """(n, f) where rows of features lie under the learned metric."""
        return self._under_metric(self.projection(features))

    @cached
    def located(self) -> np.ndarray:
        """(m, f) where the landmarks do."""
        return self._under_metric(self.projected)

    @cached
    def points(self) -> np.ndarray:
        """(m, f) the landmarks, centred and with a mean squared length of one."""
        points = self.located - self.located.mean(axis=0)
        return points / np.float32(np.sqrt((points**2).sum(axis=1).mean()) + 1e-12)

    def likeness(self, row: int) -> np.ndarray:
        """(m,) a row of the kernel."""
        return self._fetch(int(row))

    def pooled(self, labels: np.ndarray, count: int) -> np.ndarray:
        """(count, m) the kernel's rows, summed by the landmarks' `labels` (m,); -1 is none."""
        labels = jax.device_put(pad(labels, len(self.kernel), fill=-1))
        sums = _pool(self.kernel, labels, capacity(count, 128, 4))
        return jax.device_get(sums)[:count, : len(self)].copy()

    @cached
    def lengths(self) -> sparse.csr_array:
        """(m, m) half the squared length of each edge of the graph."""
        edges = self.graph.tocoo()
        halves = np.empty(edges.nnz, np.float32)
        for at in (slice(start, start + _EDGES) for start in range(0, edges.nnz, _EDGES)):
            offsets = self.points[edges.row[at]] - self.points[edges.col[at]]
            halves[at] = np.einsum("ef,ef->e", offsets, offsets) / 2
        return sparse.csr_array((halves, self.graph.indices, self.graph.indptr), edges.shape)

    @cached
    def degrees(self) -> np.ndarray:
        return self.graph.sum(axis=1) + 1e-9

    @cached
    def reach(self) -> np.ndarray:
        """(m,) the weighted mean of `lengths` at each landmark."""
        return (self.graph * self.lengths).sum(axis=1) / self.degrees + 1e-4

    @cached
    def gaps(self) -> np.ndarray:
        """(m,) the least of `lengths` at each landmark."""
        gaps = np.ones(len(self), np.float32)
        np.minimum.at(gaps, self.lengths.indices, self.lengths.data)
        return gaps + 1e-4

    @cached
    def looseness(self) -> np.ndarray:
        """(m,) the log ratio of `reach` to its median. It is high for junk."""
        return np.log(self.reach / np.median(self.reach))

    def rows(self, items: Sequence[int] | np.ndarray) -> np.ndarray:
        """The row of each item's nearest landmark."""
        items = np.asarray(items, int)
        if len(unknown := items[self._nearest_row[items] < 0]):
            # Blocks of one size, so that an item's row does not depend on who is looked up with it.
            found = self.stand_ins(self.features, unknown, self.located, _SMALL_BLOCK)
            self._nearest_row[unknown] = found.rows[:, 0]
        return self._nearest_row[items]

    @blas.one_thread()
    def stand_ins(
        self, features: np.ndarray, which: np.ndarray, voters: np.ndarray, step: int = 0
    ) -> StandIns:
        """The embedded `voters` (v, f) that speak for `features[which]`, a block at a time."""
        shape = len(which), min(_STAND_INS, len(voters))
        rows, weights = np.empty(shape, np.int32), np.empty(shape, np.float32)
        on_device = jax.device_put(voters)
        step = step or (_SMALL_BLOCK if len(which) <= 16 * _SMALL_BLOCK else _LARGE_BLOCK)
        for start in progress.bar("Placing", range(0, len(which), step), unit="block"):
            block = features[which[start : start + step]]
            located = jax.device_put(self.embed(pad(block, step, fill=block[0])))
            found = jax.device_get(interpolation(located, on_device, shape[1]))
            here = slice(start, start + step)
            rows[here], weights[here] = (array[: len(block)] for array in found)
        return StandIns(rows, weights)

    def _under_metric(self, points: np.ndarray) -> np.ndarray:
        return self.projection.plain(points) if self.metric is None else points @ self.metric

    @cached
    def _fetch(self) -> Callable[[int], np.ndarray]:
        kernel, count = self.kernel, len(self)
        return functools.lru_cache(_FETCHED_ROWS)(
            lambda row: jax.device_get(_row(kernel, jax.device_put(row)))[:count]
        )

    @cached
    def _nearest_row(self) -> np.ndarray:
        return self.row_of.copy()  # Filled in as items are looked up.


def build(
    features: np.ndarray,
    projection: Projection,
    landmarks: np.ndarray,
    original: np.ndarray,
    settings: Settings,
) -> Space:
    """The space of some landmarks, with no metric. `original` (n,) is each item's first copy."""
    row_of = np.full(len(features), -1)
    row_of[landmarks] = np.arange(len(landmarks))
    row_of = row_of[original]
    projected = projection(features[landmarks])
    points = projection.plain(projected)
    mass = np.bincount(row_of[row_of >= 0], minlength=len(landmarks)).astype(float)
    if len(others := np.flatnonzero(row_of < 0)):
        sample = others[:: 1 + len(others) // _MOST_COUNTED]
        nearest = closest(projection.plain(projection(features[sample])), points)[1]
        mass += np.bincount(nearest, minlength=len(landmarks)) * len(others) / len(sample)
    graph, kernel = _similarities(points, settings, projection.keeps_columns)
    squared = np.square(projection.scaled(features[landmarks]), dtype=float).sum(axis=1)
    is_far = squared > _FAR * np.quantile(squared, 0.9)
    return Space(
        features,
        landmarks,
        row_of,
        mass,
        is_far,
        projection,
        projected,
        None,
        graph,
        kernel,
        kernel,
    )


def best_metric(
    space: Space, classes: np.ndarray, trust: np.ndarray, boldness: float
) -> np.ndarray:
    """(e, f) the metric that best separates the landmarks' `classes` (m,), each so far trusted."""
    points = _padded(space.projected)
    members = sparse.csr_array((trust, (classes, np.arange(len(space)))))
    means = members @ points[: len(space)] / (members.sum(axis=1)[:, None] + 1e-12)
    class_means, weights = (pad(a.astype(np.float32), len(points)) for a in (means[classes], trust))
    inputs = jax.device_put(
        (points, class_means, weights, space.projection.keeps_columns, boldness)
    )
    return jax.device_get(discriminant(*inputs))[: space.projected.shape[1]]


def is_worth_changing(space: Space, metric: np.ndarray) -> bool:
    """Whether a metric is far enough from the one in use to repay a new kernel."""
    if space.metric is None:
        return True
    edges = np.stack(space.graph.nonzero())[:, :: 1 + space.graph.nnz // _PROBES]
    offsets = space.projected[edges[0]] - space.projected[edges[1]]
    old, new = (np.linalg.norm(offsets @ each, axis=1) + 1e-12 for each in (space.metric, metric))
    return bool(len(offsets) and np.log(new / old).std() > _LEAST_STRAIN)


def with_metric(space: Space, metric: np.ndarray, settings: Settings) -> Space:
    """The same landmarks under a metric."""
    graph, learned = _similarities(space.projected @ metric, settings, city_block=False)
    kernel = _mix(learned, space.plain_kernel, jax.device_put(settings.learned_share))
    return dataclasses.replace(space, metric=metric, graph=graph, kernel=kernel)


def indicator(labels: np.ndarray, count: int) -> sparse.csc_array:
    """(count, len(labels)) ones where a column has the row's label. Negative labels have none."""
    rows, starts = labels[labels >= 0], np.concatenate([[0], np.cumsum(labels >= 0)])
    return sparse.csc_array((np.ones(len(rows), np.float32), rows, starts), (count, len(labels)))


def _similarities(
    points: np.ndarray, settings: Settings, city_block: bool
) -> tuple[sparse.csr_array, jax.Array]:
    count = len(points)
    distances = similarity.relative_distances(*jax.device_put((_padded(points), count)), city_block)
    graph = similarity.neighbour_graph(distances)
    kernel = similarity.kernel(distances, graph, settings.graph_share, city_block)
    graph = graph[:count, :count] * (count / (graph.sum() or 1))
    # While the caller still keeps LAPACK to one thread.
    return graph.astype(np.float32), kernel.block_until_ready()


@jax.jit
def _row(kernel: jax.Array, row: jax.Array) -> jax.Array:
    return kernel[row]


_pool = jax.jit(jax.ops.segment_sum, static_argnums=2)


@functools.partial(jax.jit, donate_argnames="learned")
def _mix(learned: jax.Array, plain: jax.Array, share: float) -> jax.Array:
    return share * learned + (1 - share) * plain


def _padded(points: np.ndarray) -> np.ndarray:
    n_rows = -(-len(points) // _ROW_STEP) * _ROW_STEP
    return pad(points - points.mean(axis=0), n_rows, capacity(points.shape[1], 64))
