"""A first clustering, before any question, and one typical item of each cluster."""

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from ccjax.models.default.posterior import SPARE_DIRECTIONS
from ccjax.models.default.space import Space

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
    points = normalize(np.asarray(space.factor, float)[: len(space)])
    tree = hierarchy.ward(squareform(euclidean_distances(points), checks=False))
    modularity = _modularities(tree, space.graph)
    most = len(space) // 4
    counts = np.unique(np.geomspace(2, most, 120).astype(int))
    count = int(counts[(modularity[counts] - _PARSIMONY * np.log(counts)).argmax()])
    heights = tree[::-1, 2][:most] + 1e-6
    first = max(count, _MANY)
    steps = heights[first - 1 : -1] / heights[first:]
    return first + 1 + int(steps.argmax()) if steps.max(initial=0) > _CLEAR_STEP else count


def _modularities(tree: np.ndarray, graph: sparse.csr_array) -> np.ndarray:
    """(m + 1,) the graph's modularity when the tree is cut into at most 0, 1, ... m clusters."""
    edges, size, heights = graph.tocoo(), len(tree) + 1, tree[:, 2]
    weights = edges.data / edges.data.sum()
    joined_at = squareform(hierarchy.cophenet(tree))[edges.row, edges.col]
    gains = np.bincount(np.searchsorted(heights, joined_at), weights, len(tree))
    volumes = np.bincount(edges.row, weights, size).tolist()
    by_chance = [np.dot(volumes, volumes)]
    for a, b in tree[:, :2].astype(int).tolist():
        by_chance.append(2 * volumes[a] * volumes[b])
        volumes.append(volumes[a] + volumes[b])
    after_merge = np.cumsum(gains) - _RESOLUTION * np.cumsum(by_chance)[1:]
    # Merges of equal height, as among copies, cannot be told apart and happen together.
    after_merge = after_merge[np.searchsorted(heights, heights, side="right") - 1]
    return np.concatenate([[-np.inf], after_merge[::-1], [-np.inf]])
