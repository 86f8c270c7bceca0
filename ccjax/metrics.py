"""How well clusters agree with true classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

HOW_TO_LABEL = (
    "Name a table's with --label_column, put media in a folder per class, or add an array y to a"
    " .npz."
)


class Scores(NamedTuple):
    """Measures of agreement, each 1 when the clusters are the classes.

    Attributes:
      ari: The Rand index adjusted for chance, so that random clusters score about 0.
      purity: The share of items in their cluster's commonest class. It rewards extra clusters.
      nmi: Mutual information, over the mean of the two entropies.
      rand: The share of pairs that are together in both or apart in both.
      f_measure: The harmonic mean of precision and recall over the pairs put together.
    """

    ari: float
    purity: float
    nmi: float
    rand: float
    f_measure: float


def checkpoints(budget: int) -> list[int]:
    """The numbers of questions at which a run is scored."""
    return [*range(0, min(budget, 100), 10), *range(100, budget, 50), budget]


def has_class(classes: np.ndarray | None, n_items: int) -> np.ndarray:
    """Which items have a true class. An empty cell or a NaN is none."""
    if classes is None:
        return np.zeros(n_items, bool)
    return ~np.isnan(classes) if classes.dtype.kind == "f" else classes.astype(str) != ""


def purity(classes: ArrayLike, clusters: ArrayLike) -> float:
    """The share of items that belong to their cluster's commonest class."""
    from sklearn import metrics

    counts = metrics.cluster.contingency_matrix(classes, clusters, sparse=True)
    return float(counts.max(axis=0).sum() / counts.sum())


def pair_f_measure(classes: ArrayLike, clusters: ArrayLike) -> float:
    """The F1 score of "these two are together", over all pairs."""
    from sklearn import metrics

    (_, joined_wrongly), (split_wrongly, joined) = metrics.pair_confusion_matrix(classes, clusters)
    wrong = joined_wrongly + split_wrongly
    return float(2 * joined / (2 * joined + wrong)) if wrong else 1.0


def score(classes: ArrayLike, clusters: ArrayLike) -> Scores:
    """Every measure, for (n,) true classes and (n,) cluster numbers."""
    from sklearn import metrics

    classes = np.unique(classes, return_inverse=True)[1]  # Names are slow to compare.
    return Scores(
        ari=float(metrics.adjusted_rand_score(classes, clusters)),
        purity=purity(classes, clusters),
        nmi=float(metrics.normalized_mutual_info_score(classes, clusters)),
        rand=float(metrics.rand_score(classes, clusters)),
        f_measure=pair_f_measure(classes, clusters),
    )
