"""Constrained k-medoids as an estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ccjax.cluster import sparse_distances
from ccjax.cluster.kmedoids import Medoids, kmedoids
from ccjax.cluster.precision import points_of
from ccjax.estimators import base


class ConstrainedKMedoids(base.ConstrainedClusterer):
    """Clusters around k of the items, with the least summed distance, keeping every constraint.

    >>> model = ConstrainedKMedoids(n_clusters=2, random_state=0)
    >>> labels = model.fit([[0], [10], [5]], cannot_link=[(0, 2), (1, 2)]).labels_
    >>> bool(labels[0] == labels[1] != labels[2])
    True

    Args:
      n_clusters: k. No cluster is empty, and each holds its medoid.
      metric: "euclidean", or "precomputed" if `X` holds distances.
      method: "swap" exchanges medoids for other items as FasterPAM does. "alternate" only moves
        each medoid within its cluster: quicker, and a few per cent worse.
      n_init: the number of random starts, of which the best is kept.
      max_iter: the most alternations, and the most passes of swaps.
      random_state: a seed.

    Attributes:
      medoid_indices_: (k,) the row of each cluster's medoid.
      cluster_centers_: (k, d) those rows of `X`; None with precomputed distances.
      inertia_: the summed distance from items to their medoids.
      inertia_history_: the inertia after each step. It never rises.
      n_iter_: the number of those steps.
      converged_: False if `max_iter` ended the fit.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        method: str = "swap",
        n_init: int = 1,
        max_iter: int = 100,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.method = method
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, data: Any, pairs: base.Pairs, weights: np.ndarray | None) -> None:
        base.check_counts(n_init=self.n_init, max_iter=self.max_iter)
        base.check_choice("method", self.method, ("swap", "alternate"))
        data = sparse_distances.path_lengths(data) if sparse.issparse(data) else data
        if self._precomputed:
            scale = float(data.max()) or 1.0
            best = self._best(np.divide(data, scale, out=np.empty(data.shape, np.float32)), pairs)
            self._to_medoids = data[:, best.medoids]
        else:
            with points_of(data) as (points, _, scale):
                best = self._best(points, pairs)
        self.labels_, self.medoid_indices_ = best.labels, best.medoids
        self.cluster_centers_ = None if self._precomputed else data[best.medoids]
        self.inertia_history_ = scale * best.losses
        self.inertia_, self.n_iter_ = float(self.inertia_history_[-1]), len(best.losses)
        self._note_convergence(best.converged)

    def _best(self, points: np.ndarray, pairs: base.Pairs) -> Medoids:
        links, witness = base.feasible(points, pairs, self.n_clusters)
        rng = base.generator(self.random_state)
        fits = (
            kmedoids(
                points,
                links,
                self.n_clusters,
                rng,
                witness=witness,
                swaps=self.method == "swap",
                precomputed=self._precomputed,
                max_iter=self.max_iter,
            )
            for _ in range(self.n_init)
        )
        return min(fits, key=lambda fit: fit.losses[-1])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The nearest medoid's cluster. Precomputed distances are from new rows to fitted ones."""
        data = self._validated(X, reset=False)
        if sparse.issparse(data):
            return sparse_distances.nearest_by_path(data, self._to_medoids)
        if self.cluster_centers_ is None:
            return data[:, self.medoid_indices_].argmin(axis=1)
        return base.nearest_centre(data, self.cluster_centers_)
