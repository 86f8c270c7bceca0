"""A first clustering, before any question, and one typical item of each cluster."""

import warnings

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from ccjax.beliefs.posterior import SPARE_DIRECTIONS
from ccjax.beliefs.space import Space

_RESTARTS = 10
# Modularity alone counts every tight clump, such as the clips cut from one video, as a class.
_RESOLUTION, _PARSIMONY = 1.3, 0.07
_MANY, _CLEAR_STEP = 10, 1.3


def seeds(space: Space, count: int, seed: int) -> list[int]:
    """The most central item of each cluster that spectral k-means finds."""
    factor = np.asarray(space.factor)[: len(space)]
    count = min(count, len(space))
    restarts = _RESTARTS if count <= 128 else 1
    # OpenMP's threads spin against XLA's, and the problem is small.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        kmeans = KMeans(count, n_init=restarts, random_state=seed)
        clusters = kmeans.fit_predict(normalize(factor[:, : count + SPARE_DIRECTIONS]))
    members = clusters[:, None] == np.unique(clusters)
    centrality = np.where(members, factor @ (factor.T @ members), -np.inf)
    return space.items[centrality.argmax(axis=0)].tolist()


def guess_count(space: Space) -> int:
    """The number of clusters at which a hierarchy best fits the neighbour graph's communities.

    That favours few, so a clear step in the hierarchy at a higher number overrules it.
    """
    if len(space) < 8:
        return min(len(space), 2)
    tree = hierarchy.ward(normalize(np.asarray(space.factor)[: len(space)]))
    edges = space.graph.tocoo()
    weights = edges.data / edges.data.sum()

    def modularity(count: int) -> float:
        clusters = hierarchy.fcluster(tree, count, "maxclust")
        a, b = clusters[edges.row], clusters[edges.col]
        by_chance = (np.bincount(a, weights) ** 2).sum()
        return weights[a == b].sum() - _RESOLUTION * by_chance - _PARSIMONY * np.log(count)

    most = len(space) // 4
    count = max(np.unique(np.geomspace(2, most, 120).astype(int)).tolist(), key=modularity)
    heights = tree[::-1, 2][:most] + 1e-6
    first = max(count, _MANY)
    steps = heights[first - 1 : -1] / heights[first:]
    return first + 1 + int(steps.argmax()) if steps.max(initial=0) > _CLEAR_STEP else count
