"""What the estimators share: checking their input, and reporting broken constraints."""

import numbers
import warnings
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ccjax.base.errors import InputError
from ccjax.cluster.sparse_distances import symmetric
from ccjax.estimators import pairs as given
from ccjax.estimators.pairs import Feasible, Pairs

METRICS = ("euclidean", "precomputed")


class BrokenConstraintsWarning(UserWarning):
    """The labels do not keep every constraint. `broken_constraints_` lists them."""


class ConstrainedClusterer(ClusterMixin, BaseEstimator):
    """A clusterer under pairwise constraints.

    Attributes:
      labels_: (n,) each item's cluster.
      broken_constraints_: `(i, j, same)` for each given constraint that the labels break.
    """

    labels_: np.ndarray

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
        row_ids: ArrayLike | None = None,
    ) -> Self:
        """Clusters the rows of `X`.

        Args:
          X: (n, d) features, or (n, n) distances with `metric="precomputed"`, which may be sparse.
          y: (n,) the classes of some rows, and -1 for the others. Without any -1 it is ignored.
          must_link: pairs of row numbers that belong together.
          cannot_link: pairs of row numbers that belong apart.
          row_ids: (n,) the numbers by which the pairs name the rows, where `X` is part of a whole,
            as in cross-validation. Pairs that name another row are left out.

        Raises:
          InconsistentConstraints: the constraints cannot all hold. It names the pairs.
          SearchGaveUp: no clustering that keeps them was found, though one may exist.
        """
        return self._fitted(X, (y, must_link, cannot_link, row_ids), None)

    def fit_predict(self, X: ArrayLike, y: Any = None, **options: Any) -> np.ndarray:
        """`labels_` after `fit`."""
        return self.fit(X, y, **options).labels_

    def _fitted(self, X: ArrayLike, known: tuple[Any, ...], sample_weight: Any) -> Self:
        data = self._validated(X, reset=True)
        pairs = given.read(data.shape[0], *known)
        self._fit(data, pairs, _checked_weights(sample_weight, data.shape[0]))
        self.broken_constraints_ = pairs.broken_by(self.labels_)
        if self.broken_constraints_ and self._warns_of_broken():
            message = f"{len(self.broken_constraints_)} constraint(s) are not kept."
            warnings.warn(f"{message} See broken_constraints_.", BrokenConstraintsWarning, 3)
        return self

    def _fit(self, data: Any, pairs: Pairs, weights: np.ndarray | None) -> None:
        raise NotImplementedError

    def _warns_of_broken(self) -> bool:
        return True

    @property
    def _precomputed(self) -> bool:
        return getattr(self, "metric", None) == "precomputed"

    def _validated(self, X: ArrayLike, *, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        check_choice("metric", getattr(self, "metric", METRICS[0]), METRICS)
        try:
            formats, dtypes = self._precomputed and "csr", [np.float64, np.float32]
            data = validate_data(self, X, reset=reset, accept_sparse=formats, dtype=dtypes)
        except ValueError as error:
            raise InputError(str(error)) from None
        if self._precomputed:
            _check_distances(data, square=reset)
        return symmetric(data) if reset and sparse.issparse(data) else data

    def _note_convergence(self, converged: bool) -> None:
        self.converged_ = converged
        if not converged:
            warnings.warn("max_iter ended the fit before it converged.", ConvergenceWarning, 5)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed
        tags.input_tags.sparse = self._precomputed
        return tags


class WeightedClusterer(ConstrainedClusterer):
    """One in which a row can count more or less than the others."""

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
        row_ids: ArrayLike | None = None,
    ) -> Self:
        """As `ConstrainedClusterer.fit`. A row with a `sample_weight` of 2 counts as two rows."""
        return self._fitted(X, (y, must_link, cannot_link, row_ids), sample_weight)


def feasible(data: Any, pairs: Pairs, n_clusters: int) -> Feasible:
    check_cluster_count(n_clusters, data.shape[0])
    return given.feasible(data.shape[0], pairs, n_clusters, data)


def nearest_centre(data: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n,) the nearest of `centres` to each row, measured from their median to keep precision."""
    origin = np.quantile(centres.astype(float), 0.5, axis=0, method="closest_observation")
    scale = np.abs(centres - origin).max() or 1.0
    return pairwise_distances_argmin((data - origin) / scale, (centres - origin) / scale)


def generator(random_state: Any) -> np.random.Generator:
    """A generator from any of scikit-learn's forms of `random_state`."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def check_cluster_count(n_clusters: int, n_items: int) -> None:
    check_counts(n_clusters=n_clusters)
    if n_clusters > n_items:
        raise InputError(f"n_clusters={n_clusters} is more than n_samples={n_items}.")


def check_counts(**settings: Any) -> None:
    for name, value in settings.items():
        if not isinstance(value, numbers.Integral) or int(value) < 1:
            raise InputError(f"{name} must be a whole number from 1, not {value!r}.")


def check_positive(**settings: Any) -> None:
    for name, value in settings.items():
        if not isinstance(value, numbers.Real) or not 0 < float(value) < np.inf:
            raise InputError(f"{name} must be a positive number, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def _checked_weights(sample_weight: Any, n_items: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, float)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    if weights.shape not in ((), (n_items,)):
        raise InputError(f"sample_weight must have the shape ({n_items},), not {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("Each sample_weight must be finite and at least zero, and not all zero.")
    return np.broadcast_to(weights, n_items)


def _check_distances(data: Any, square: bool) -> None:
    if square and data.shape[0] != data.shape[1]:
        raise InputError(f"Precomputed distances must be square, not {data.shape}.")
    if data.min() < 0:
        raise InputError("Negative values in data: precomputed distances cannot be below zero.")
    if square and data.diagonal().max() > 1e-2 * data.max():
        raise InputError("Precomputed distances need a zero diagonal. Are these similarities?")
