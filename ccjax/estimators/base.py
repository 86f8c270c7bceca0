"""What the estimators share: checking input, and accounting for every constraint."""

import numbers
import warnings
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ccjax.base.errors import InconsistentConstraints, InputError
from ccjax.cluster.assign import checked
from ccjax.constraints import Answer, Constraints, Links, contract, inconsistent
from ccjax.constraints.colouring import colour_anyhow
from ccjax.constraints.links import as_pairs

METRICS = ("euclidean", "precomputed")


class Pairs(NamedTuple):
    """Constraints as the user gave them: (m, 2) item numbers of each kind."""

    must_link: np.ndarray
    cannot_link: np.ndarray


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
    ) -> Self:
        """Clusters the rows of `X`.

        Args:
          X: (n, d) features, or (n, n) distances with `metric="precomputed"`.
          y: ignored.
          must_link: pairs of row numbers that belong together.
          cannot_link: pairs of row numbers that belong apart.

        Raises:
          InconsistentConstraints: the constraints cannot all hold. It names the pairs.
          SearchGaveUp: no clustering that keeps them was found, though one may exist.
        """
        data = self._validated(X, reset=True)
        pairs = Pairs(
            as_pairs(must_link, len(data), "must_link"),
            as_pairs(cannot_link, len(data), "cannot_link"),
        )
        self._fit(data, pairs)
        self.broken_constraints_ = _broken(self.labels_, pairs)
        if self.broken_constraints_ and self._warns_of_broken():
            message = f"{len(self.broken_constraints_)} constraint(s) are not kept."
            warnings.warn(f"{message} See broken_constraints_.", BrokenConstraintsWarning, 2)
        return self

    def _fit(self, data: np.ndarray, pairs: Pairs) -> None:
        raise NotImplementedError

    def _warns_of_broken(self) -> bool:
        return True

    @property
    def _precomputed(self) -> bool:
        return getattr(self, "metric", None) == "precomputed"

    def _validated(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        if not reset:
            check_is_fitted(self)
        check_choice("metric", getattr(self, "metric", METRICS[0]), METRICS)
        try:
            data = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        except ValueError as error:
            raise InputError(str(error)) from None
        if self._precomputed:
            _check_distances(data, square=reset)
        return data

    def _note_convergence(self, converged: bool) -> None:
        self.converged_ = converged
        if not converged:
            warnings.warn("max_iter ended the fit before it converged.", ConvergenceWarning, 4)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed
        return tags


def feasible_links(n_items: int, pairs: Pairs, n_clusters: int) -> Links:
    """The pairs as `Links`, once it is certain that `n_clusters` non-empty clusters keep them."""
    check_cluster_count(n_clusters, n_items)
    links = contract(n_items, *pairs)
    if links.n_groups < n_clusters:
        raise inconsistent(
            f"n_clusters={n_clusters}, but only {links.n_groups} groups exist after these",
            [(i, j, True) for i, j in pairs.must_link.tolist()],
        )
    try:
        checked(colour_anyhow(links.n_groups, n_clusters, links.apart), links.apart, n_clusters)
    except InconsistentConstraints as clash:
        problem = f"These constraints are impossible with n_clusters={n_clusters}"
        raise inconsistent(problem, _behind(clash, links, pairs)) from None
    return links


def nearest_centre(data: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n,) the nearest of `centres` to each row, measured from their mean to keep precision."""
    origin = centres.mean(axis=0)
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


def _check_distances(data: np.ndarray, square: bool) -> None:
    if square and data.shape[0] != data.shape[1]:
        raise InputError(f"Precomputed distances must be square, not {data.shape}.")
    if data.min() < 0:
        raise InputError("Negative values in data: precomputed distances cannot be below zero.")
    if square and data.diagonal().max() > 1e-2 * data.max():
        raise InputError("Precomputed distances need a zero diagonal. Are these similarities?")


def _broken(labels: np.ndarray, pairs: Pairs) -> list[tuple[int, int, bool]]:
    broken = []
    for ends, same in zip(pairs, (True, False), strict=True):
        a, b = labels[ends.T]
        broken += [(i, j, same) for i, j in ends[(a == b) != same].tolist()]
    return broken


def _behind(
    clash: InconsistentConstraints, links: Links, pairs: Pairs
) -> list[tuple[int, int, bool]]:
    """The user's own pairs behind a clash between groups."""
    wanted = {(a, b) for a, b, _ in clash.pairs}
    groups = list({group for pair in wanted for group in pair})
    witnesses: dict[tuple[int, ...], list[int]] = {}
    for pair in pairs.cannot_link[np.isin(links.group_of[pairs.cannot_link], groups).all(axis=1)]:
        witnesses.setdefault(tuple(sorted(links.group_of[pair].tolist())), pair.tolist())
    apart = [pair for ends, pair in witnesses.items() if ends in wanted]
    inside = pairs.must_link[np.isin(links.group_of[pairs.must_link[:, 0]], groups)].tolist()
    known = Constraints(len(links.group_of), answers=[Answer(i, j, True) for i, j in inside])
    first: dict[int, int] = {}
    chains = [
        known.explain(first.setdefault(known.group_of(item), item), item)
        for pair in apart
        for item in pair
    ]
    joined = dict.fromkeys((answer.i, answer.j, True) for chain in chains for answer in chain)
    return [*joined, *((i, j, False) for i, j in apart)]
