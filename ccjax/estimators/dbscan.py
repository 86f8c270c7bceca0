"""Constrained DBSCAN as an estimator."""

from typing import Any

import numpy as np
from scipy import sparse

from ccjax.cluster import sparse_distances
from ccjax.cluster.dbscan import dbscan
from ccjax.constraints import contract
from ccjax.estimators import base
from ccjax.geometry.graphs import neighbour_index, within


class ConstrainedDBSCAN(base.WeightedClusterer):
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

    def _fit(self, data: Any, pairs: base.Pairs, weights: np.ndarray | None) -> None:
        base.check_positive(eps=self.eps)
        base.check_counts(min_samples=self.min_samples)
        links = contract(data.shape[0], *pairs)
        if sparse.issparse(data):
            near = sparse_distances.within(data, self.eps)
        else:
            near = within(neighbour_index(data, self._precomputed), self.eps)
        self.labels_, is_core = dbscan(near, links, self.min_samples, weights)
        self.core_sample_indices_ = np.flatnonzero(is_core)
