"""Constrained DBSCAN as an estimator."""

import numpy as np

from ccjax.cluster.dbscan import dbscan
from ccjax.constraints import contract
from ccjax.estimators import base
from ccjax.geometry.graphs import neighbour_index, within


class ConstrainedDBSCAN(base.ConstrainedClusterer):
    """Clusters by density, keeping every constraint. Without any it is DBSCAN.

    Noise has the label -1. Noise that is must-linked, or cannot-linked to other noise, forms small
    clusters of its own, so that the labels show the constraint.

    Args:
      eps: the distance within which two items are neighbours.
      min_samples: how many neighbours, itself included, make an item a core item.
      metric: "euclidean", or "precomputed" if `X` holds distances.

    Attributes:
      core_sample_indices_: the rows of the core items.
    """

    def __init__(
        self, eps: float = 0.5, *, min_samples: int = 5, metric: str = "euclidean"
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric

    def _fit(self, data: np.ndarray, pairs: base.Pairs) -> None:
        base.check_positive(eps=self.eps)
        base.check_counts(min_samples=self.min_samples)
        links = contract(len(data), *pairs)
        near = within(neighbour_index(data, self._precomputed), self.eps)
        self.labels_, is_core = dbscan(near, links, self.min_samples)
        self.core_sample_indices_ = np.flatnonzero(is_core)
