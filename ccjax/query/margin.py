"""Active learning with class labels: logistic regression, and the items of least margin."""

import itertools
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin

from ccjax.models import baselines
from ccjax.query.neighbourhoods import furthest_first, neighbourhoods, placing
from ccjax.state import Question, State

_INVERSE_PENALTY = 100.0
# While a class may be missing, one question in so many goes to an item far from all labels.
_EXPLORE_EVERY = 4


def logistic(state: State) -> np.ndarray:
    """A clusterer: each item's likeliest known class, or k-means until two are known."""
    chances = _chances(state)
    return chances.argmax(axis=1) if chances.shape[1] > 1 else baselines.kmeans(state)


def least_margin(
    state: State, most_others: int | None = None
) -> Iterator[Question | tuple[int, int]]:
    """The centres of k-means, and then the items whose two likeliest classes are closest.

    Where only pairs may be asked, an item is compared with an example of each class in turn.
    """
    found, chances = neighbourhoods(state), _chances(state)
    seen = [*(item for members in found for item in members), *state.log.labelled]
    is_complete = len(found) == state.n_clusters
    if len(found) == 1 or not (is_complete or len(set(seen)) % _EXPLORE_EVERY):
        ranked = furthest_first(state, seen)
    else:
        second, first = np.sort(chances, axis=1)[:, -2:].T
        ranked = iter(np.argsort(first - second, kind="stable"))
    items = itertools.chain(_centres(state), ranked)
    if most_others:
        return (Question(int(item), ()) for item in items)
    return placing(state, found, items, chances.__getitem__)


def _chances(state: State) -> np.ndarray:
    """(n, classes) by logistic regression on the items whose class is known."""
    if "class chances" not in state.memo:
        found, chances = neighbourhoods(state), np.ones((len(state.points), 1))
        if len(found) > 1:
            classes = np.repeat(np.arange(len(found)), [len(members) for members in found])
            model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
            with warnings.catch_warnings(action="ignore"):  # Of many classes with one item each.
                model.fit(state.points[np.concatenate(found)], classes)
            chances = model.predict_proba(state.points)
        state.memo["class chances"] = chances
    return state.memo["class chances"]


def _centres(state: State) -> np.ndarray:
    """The items nearest the centres of k-means. Without a count there are about √n."""
    if "centres" not in state.per_fit:
        count = state.n_clusters or round(len(state.points) ** 0.5)
        model = KMeans(count, n_init=3, random_state=state.seed)
        centres = model.fit(state.points).cluster_centers_
        state.per_fit["centres"] = pairwise_distances_argmin(centres, state.points)
    return state.per_fit["centres"]
