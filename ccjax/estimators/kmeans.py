"""Constrained k-means as an estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ccjax.cluster.kmeans import Means, kmeans, soft_kmeans
from ccjax.cluster.precision import points_of
from ccjax.constraints import contract
from ccjax.estimators import base

# Of the mean weight. A row without any weight still has a nearest centre.
_LEAST_WEIGHT = 1e-12


class ConstrainedKMeans(base.WeightedClusterer):
    """COP-KMeans (Wagstaff et al. 2001) without its dead ends, and a soft form of it.

    Args:
      n_clusters: k. No cluster is empty.
      mode: "hard" keeps every constraint. "soft" is for constraints that may be wrong or clash:
        it pays `penalty` for each that it breaks, and lists them in `broken_constraints_`.
      penalty: that price, in mean squared distances from item to centre without constraints.
      n_init: the number of k-means++ starts, of which the best is kept.
      max_iter: the most iterations of each.
      random_state: a seed.

    Attributes:
      cluster_centers_: (k, d).
      inertia_: the summed squared distance from items to their centres, plus any penalties.
      inertia_history_: the inertia after each iteration. It never rises.
      n_iter_: the number of those iterations.
      converged_: False if `max_iter` ended the fit.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        mode: str = "hard",
        penalty: float = 0.5,
        n_init: int = 10,
        max_iter: int = 300,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.mode = mode
        self.penalty = penalty
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, data: np.ndarray, pairs: base.Pairs, weights: np.ndarray | None) -> None:
        base.check_cluster_count(self.n_clusters, len(data))
        base.check_counts(n_init=self.n_init, max_iter=self.max_iter)
        base.check_choice("mode", self.mode, ("hard", "soft"))
        base.check_positive(penalty=self.penalty)
        unit = 1.0 if weights is None else weights.mean()
        weights = None if weights is None else np.maximum(weights / unit, _LEAST_WEIGHT)
        with points_of(data) as (points, centre, scale):
            fit = self._means(points, pairs, weights)
        self.labels_ = fit.labels
        self.cluster_centers_ = (centre + scale * fit.centres.astype(float)).astype(data.dtype)
        self.inertia_history_ = unit * scale * scale * fit.losses
        self.inertia_, self.n_iter_ = float(self.inertia_history_[-1]), len(fit.losses)
        self._note_convergence(fit.converged)

    def _means(self, points: np.ndarray, pairs: base.Pairs, weights: np.ndarray | None) -> Means:
        k, soft = self.n_clusters, self.mode == "soft"
        links, witness = (contract(len(points)), None) if soft else base.feasible(points, pairs, k)
        fit = kmeans(
            points,
            links,
            k,
            base.generator(self.random_state),
            weights=weights,
            witness=witness,
            n_init=self.n_init,
            max_iter=self.max_iter,
        )
        if not soft:
            return fit
        price = self.penalty * fit.losses[-1] / len(points)
        return soft_kmeans(points, *pairs, fit, price, self.max_iter, weights)

    def _warns_of_broken(self) -> bool:
        return self.mode != "soft"

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The nearest centre's cluster. Constraints bind only the rows that were fitted."""
        return base.nearest_centre(self._validated(X, reset=False), self.cluster_centers_)
